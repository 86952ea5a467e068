"""The service's exceptions, in addition to those of the core."""

import errno

from likelens.core.errors import LikelensError, Unavailable

_FILE_ERRNOS = (errno.EIO, errno.EROFS, errno.EACCES, errno.EMFILE, errno.ENFILE, errno.ENOMEM)


class NotFound(LikelensError):
    """No such collection, image, search, lens, job or key."""


class Conflict(LikelensError):
    """The request is well formed, but the stored state does not allow it."""


class Unauthenticated(LikelensError):
    """No API key, or one that is unknown or revoked."""


class Forbidden(LikelensError):
    """The API key is valid, but does not allow this."""


class RateLimited(LikelensError):
    """A public key has made too many calls, and may make the next after `seconds`."""

    def __init__(self, message: str, seconds: int) -> None:
        super().__init__(message)
        self.seconds = seconds


class DiskFull(Unavailable):
    """A write found no disk space, and was rolled back."""


class DatabaseDown(Unavailable):
    """The database cannot be reached just now."""


class DatabaseDamaged(Unavailable):
    """The database's file is corrupt."""


def as_user_error(error: BaseException | None) -> LikelensError | None:
    """Convert an exception to an error with a message for users, or return None if it is a bug."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return DiskFull("The service's disk is full. Make room, and try again.")
    if isinstance(error, OSError) and error.errno in _FILE_ERRNOS:
        return Unavailable(f"The service cannot use its own files ({error.strerror}).")
    if isinstance(error, MemoryError):
        return Unavailable("The service is out of memory. Try again shortly, or send less at once.")
    return error if isinstance(error, LikelensError) else None
