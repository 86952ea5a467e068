"""What the client raises."""

from likelens.core.errors import LikelensError


class ClientError(LikelensError):
    """The base of the client's errors."""


class Unreachable(ClientError):
    """No answer came."""


class TimedOut(Unreachable, TimeoutError):
    """No answer came in time, or a job did not end in time. The service may still be at work on it."""


class JobFailed(ClientError):
    """A job that was waited for ended in an error."""


class ServiceError(ClientError):
    """The service answered with an error."""

    def __init__(self, detail: str, status: int) -> None:
        super().__init__(detail, status)
        self.detail = detail
        self.status = status

    def __str__(self) -> str:
        return self.detail


class BadRequest(ServiceError):
    """400, 413, 415 or 422: what was sent cannot be used."""


class Unauthenticated(ServiceError):
    """401: no key, or one that is unknown or revoked."""


class Forbidden(ServiceError):
    """403: the key is good, but not for this."""


class NotFound(ServiceError):
    """404."""


class Conflict(ServiceError):
    """409: what is stored does not allow the call."""


class Unavailable(ServiceError):
    """429, 502, 503 or 504: the same call may work later."""


BY_STATUS: dict[int, type[ServiceError]] = {
    **dict.fromkeys((400, 413, 415, 422), BadRequest),
    401: Unauthenticated,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    **dict.fromkeys((429, 502, 503, 504), Unavailable),
}
