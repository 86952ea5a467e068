"""The errors of the Python API, which are the same for a data folder and a server."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from likelens.app.errors import as_user_error
from likelens.app.schemas.inputs import describe_faults
from likelens.app.schemas.problems import status_of
from likelens.core.errors import LikelensError


class ClientError(LikelensError):
    """The base of the Python API's errors."""


class Unreachable(ClientError):
    """The server did not answer."""


class TimedOut(Unreachable, TimeoutError):
    """The server did not answer in time, or a job did not end in time. The work may still be going on."""


class JobFailed(ClientError):
    """A job that was waited for ended in an error."""


class ServiceError(ClientError):
    """A call was refused or failed. `status` is the REST API's status code, and `detail` says why."""

    def __init__(self, detail: str, status: int) -> None:
        super().__init__(detail, status)
        self.detail = detail
        self.status = status

    def __str__(self) -> str:
        return self.detail


class BadRequest(ServiceError):
    """400, 413, 415 or 422: the input is invalid or too large."""


class Unauthenticated(ServiceError):
    """401: the API key is missing, unknown or revoked."""


class Forbidden(ServiceError):
    """403: the API key is valid, but does not permit this call."""


class NotFound(ServiceError):
    """404: there is no such collection, image, search, lens, job, API key or folder."""


class Conflict(ServiceError):
    """409: what is stored does not allow the call."""


class Unavailable(ServiceError):
    """429, 502, 503 or 504: the same call may work later."""


_BY_STATUS: dict[int, type[ServiceError]] = {
    **dict.fromkeys((400, 413, 415, 422), BadRequest),
    401: Unauthenticated,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    **dict.fromkeys((429, 502, 503, 504), Unavailable),
}


def service_error(detail: str, status: int) -> ServiceError:
    """Return the error of the class that goes with a status code."""
    return _BY_STATUS.get(status, ServiceError)(detail, status)


@contextmanager
def as_service_errors() -> Iterator[None]:
    """Raise the errors of the services as a server's answer would have them raised. The original is the cause."""
    try:
        yield
    except ClientError:
        raise
    except ValidationError as error:
        raise BadRequest(describe_faults(error.errors()), 422) from error
    except Exception as error:
        if (known := as_user_error(error)) is None:
            raise
        raise service_error(str(known), status_of(known)) from error
