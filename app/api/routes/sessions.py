"""Routes that sign the web page in and out."""

from fastapi import APIRouter, Request, Response

from likelens.app.api.credentials import authorization, cookie_name
from likelens.app.api.guard import router, runtime_of
from likelens.app.api.openapi import requires
from likelens.app.api.problems import ERROR_RESPONSES
from likelens.app.errors import Unauthenticated
from likelens.app.services.auth import tickets

unguarded = APIRouter(tags=["sessions"], responses=ERROR_RESPONSES)
guarded = router("search", "sessions", only_reads=True)
ROUTERS = (unguarded, guarded)


@unguarded.post("/v1/session", status_code=204, openapi_extra=requires("search"))
def sign_in(request: Request, response: Response) -> None:
    """Set the web page's session cookie.

    In place of an API key, this takes `Authorization: Ticket TICKET` from the link that `serve` prints.
    """
    runtime, link = runtime_of(request), authorization(request, "ticket")
    secret = tickets.redeem(runtime, "link", link) if link else authorization(request, "bearer")
    if not secret:
        raise Unauthenticated("Sign in with `Authorization: Bearer KEY`.")
    _set_cookie(request, response, tickets.issue(runtime, "session", secret), tickets.SECONDS["session"])


@guarded.delete("/v1/session", status_code=204)
def sign_out(request: Request, response: Response) -> None:
    """Remove the session cookie from this browser."""
    _set_cookie(request, response, "", 0)


def _set_cookie(request: Request, response: Response, value: str, seconds: int) -> None:
    # Origin shows HTTPS that ends at a proxy. Without a path the browser takes /v1, under any proxy's prefix.
    secure = request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(
        cookie_name(request), value, seconds, path=None, secure=secure, httponly=True, samesite="strict"
    )
    response.headers["Cache-Control"] = "no-store"
