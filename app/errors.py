"""The service's errors, beside those of the core."""

from likelens.core.errors import LikelensError, Unavailable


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
