"""Finding the key that a request carries."""

from starlette.requests import Request

from likelens.app.errors import Unauthenticated
from likelens.app.runtime import Runtime
from likelens.app.services.keys import Key, authenticate


def identify(request: Request, runtime: Runtime) -> Key:
    """Reads headers only, and may wait for the database."""
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthenticated(
            "Send a key as `Authorization: Bearer KEY`. `likelens keys admin` prints the admin key."
        )
    return authenticate(runtime, secret.strip())
