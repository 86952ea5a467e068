"""Signing the page in and out."""

from fastapi import APIRouter, Request, Response

from likelens.app.api.credentials import cookie_name, presented
from likelens.app.api.guard import router, runtime_of
from likelens.app.api.problems import DOCUMENTED
from likelens.app.errors import Unauthenticated
from likelens.app.services.auth import tickets

entering = APIRouter(tags=["sessions"], responses=DOCUMENTED)
leaving = router("search", "sessions", only_reads=True)
ROUTERS = (entering, leaving)


@entering.post("/v1/session", status_code=204)
def sign_in(request: Request, response: Response) -> None:
    """Trade `Authorization: Bearer KEY`, or `Ticket TICKET` from the printed link, for the page's cookie."""
    runtime, link = runtime_of(request), presented(request, "ticket")
    secret = tickets.redeem(runtime, "link", link) if link else presented(request, "bearer")
    if not secret:
        raise Unauthenticated("Sign in with `Authorization: Bearer KEY`.")
    _set_cookie(request, response, tickets.issue(runtime, "session", secret), tickets.SECONDS["session"])


@leaving.delete("/v1/session", status_code=204)
def sign_out(request: Request, response: Response) -> None:
    """Remove the cookie from this browser."""
    _set_cookie(request, response, "", 0)


def _set_cookie(request: Request, response: Response, value: str, seconds: int) -> None:
    # Origin shows HTTPS that ends at a proxy. Without a path the browser takes /v1, under any proxy's prefix.
    secure = request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(
        cookie_name(request), value, seconds, path=None, secure=secure, httponly=True, samesite="strict"
    )
    response.headers["Cache-Control"] = "no-store"
