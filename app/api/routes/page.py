"""The web page and the API's documentation: static files, which need no key and hold no data."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from starlette.staticfiles import StaticFiles

files = APIRouter(include_in_schema=False)
ROUTERS = (files,)

_FILES = StaticFiles(directory=Path(__file__).parents[2] / "web", check_dir=False)
_MEDIA_TYPES = {  # a Windows registry may call a script plain text, which no browser runs
    "html": "text/html; charset=utf-8",
    "js": "text/javascript; charset=utf-8",
    "css": "text/css; charset=utf-8",
    "svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)


@files.api_route("/", methods=["GET", "HEAD"])
async def get_page(request: Request) -> Response:
    return await get_file(request, "index.html")


@files.get("/docs")
async def get_docs(request: Request) -> Response:
    return await get_file(request, "docs.html")


@files.get("/web/{path:path}")
async def get_file(request: Request, path: str) -> Response:
    media_type = _MEDIA_TYPES.get(path.rpartition(".")[2])
    if media_type is None:
        raise HTTPException(404)
    response = await _FILES.get_response(path, request.scope)
    response.headers.update(
        {"Content-Type": media_type, "Content-Security-Policy": _POLICY, "Cache-Control": "no-cache"}
    )
    return response
