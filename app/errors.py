"""The service's errors, beside those of the core."""

import errno

from likelens.core.errors import LikelensError, Unavailable

_TROUBLE_WITH_FILES = (errno.EIO, errno.EROFS, errno.EACCES, errno.EMFILE, errno.ENFILE, errno.ENOMEM)


class NotFound(LikelensError):
    """No such collection, image, search, lens, job or key."""


class Conflict(LikelensError):
    """The call is well formed, but what is stored does not allow it."""


class Unauthenticated(LikelensError):
    """No key, or one that is unknown or revoked."""


class Forbidden(LikelensError):
    """The key is good, but not for this."""


class DiskFull(Unavailable):
    """A write found no room, and was undone."""


class DatabaseDown(Unavailable):
    """The database cannot be reached just now."""


class DatabaseDamaged(Unavailable):
    """The database's file is not what was written to it."""


def explained(error: BaseException | None) -> LikelensError | None:
    """The error as a user should hear it, unless it is a fault of the program."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return DiskFull("The service's disk is full. Make room, and try again.")
    if isinstance(error, OSError) and error.errno in _TROUBLE_WITH_FILES:
        return Unavailable(f"The service cannot use its own files ({error.strerror}).")
    if isinstance(error, MemoryError):
        return Unavailable("The service is out of memory. Try again shortly, or send less at once.")
    return error if isinstance(error, LikelensError) else None
