"""Routes that sign the web page in and out."""

from fastapi import APIRouter, Request, Response

from likelens.app.api.access.credentials import authorization, cookie_name
from likelens.app.api.access.guard import router, runtime_of
from likelens.app.api.openapi import requires
from likelens.app.api.problems import ERROR_RESPONSES
from likelens.app.errors import Unauthenticated
from likelens.app.services.auth import sign_ins
from likelens.app.services.auth.keys import authenticate

unguarded = APIRouter(tags=["sessions"], responses=ERROR_RESPONSES)
guarded = router("search", "sessions", only_reads=True)
ROUTERS = (unguarded, guarded)


@unguarded.post("/v1/session", status_code=204, openapi_extra=requires("search"))
def sign_in(request: Request, response: Response) -> None:
    """Set the web page's session cookie.

    In place of an API key, this takes `Authorization: Ticket TICKET` from a sign-in link, which works once.
    """
    runtime = runtime_of(request)
    if link := authorization(request, "ticket"):
        token = sign_ins.redeem_link(runtime, link)
    elif secret := authorization(request, "bearer"):
        token = sign_ins.issue_token(runtime, "session", authenticate(runtime, secret))
    else:
        raise Unauthenticated("Sign in with `Authorization: Bearer KEY`.")
    _replace_cookie(request, response, token, sign_ins.SECONDS["session"])


@guarded.delete("/v1/session", status_code=204)
def sign_out(request: Request, response: Response) -> None:
    """End the session, so that its cookie works nowhere, and remove the cookie from this browser."""
    _replace_cookie(request, response, "", 0)


def _replace_cookie(request: Request, response: Response, value: str, seconds: int) -> None:
    if earlier := request.cookies.get(cookie_name(request)):
        sign_ins.end_session(runtime_of(request), earlier)
    # Origin shows HTTPS that ends at a proxy. Without a path the browser takes /v1, under any proxy's prefix.
    secure = request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(
        cookie_name(request), value, seconds, path=None, secure=secure, httponly=True, samesite="strict"
    )
    response.headers["Cache-Control"] = "no-store"
