"""The body of an error response."""

from typing import Annotated

from pydantic import BaseModel

from likelens.app.errors import Conflict, DiskFull, Forbidden, NotFound, RateLimited, Unauthenticated
from likelens.app.schemas.fields import doc
from likelens.core.errors import BadInput, LikelensError, TooLarge, Unavailable

_STATUSES: dict[type, int] = {
    Unauthenticated: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    BadInput: 422,
    RateLimited: 429,
    DiskFull: 507,
    Unavailable: 503,
    LikelensError: 500,
}


class Problem(BaseModel):
    """An error, as in RFC 9457."""

    type: Annotated[str, doc("Always `about:blank`.")] = "about:blank"
    title: Annotated[str, doc("The HTTP status in words.", "Not Found")]
    status: Annotated[int, doc("The HTTP status.", 404)]
    detail: Annotated[str, doc("What is wrong, and what to do about it.", "There is no collection 'photo'.")]


def status_of(error: LikelensError) -> int:
    """Return the HTTP status of an error. The Python API reports the same one without a server."""
    return next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)
