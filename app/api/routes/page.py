"""The web page and the API reference: static files, which need no API key and hold no data."""

import re
from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from starlette.staticfiles import StaticFiles

files = APIRouter(include_in_schema=False)
ROUTERS = (files,)

_FILES = StaticFiles(
    directory=Path(__file__).parents[2] / "web", packages=[("fastapi_swagger", "resources")], check_dir=False
)
_MEDIA_TYPES = {  # a Windows registry may call a script plain text, which no browser runs
    "html": "text/html; charset=utf-8",
    "js": "text/javascript; charset=utf-8",
    "css": "text/css; charset=utf-8",
    "svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'; style-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)
_PAGE_POLICY = f"{_POLICY}; script-src 'self'; img-src 'self' blob:; require-trusted-types-for 'script'"


@files.api_route("/", methods=["GET", "HEAD"])
async def get_page(request: Request) -> Response:
    """Serve the web page."""
    return await get_file(request, "index.html")


@files.get("/docs")
async def get_docs() -> Response:
    """Serve Swagger UI. Its URLs are relative, so that it works under a proxy's path prefix."""
    page = get_swagger_ui_html(
        title="REST API · likelens",
        openapi_url="openapi.json",
        swagger_js_url="web/swagger-ui-bundle.js",
        swagger_css_url="web/swagger-ui.css",
        swagger_favicon_url="web/icon.svg",
        swagger_ui_parameters={"validatorUrl": None, "showExtensions": False},
    )
    [script] = re.findall(rb"<script>(.*?)</script>", page.body, re.DOTALL)
    allowed = f"'sha256-{b64encode(sha256(script).digest()).decode()}'"
    page.headers["Content-Security-Policy"] = (
        f"{_POLICY}; script-src 'self' {allowed}; img-src 'self' blob: data:"
    )
    return page


@files.get("/web/{path:path}")
async def get_file(request: Request, path: str) -> Response:
    """Serve a file of the web page or of Swagger UI."""
    media_type = _MEDIA_TYPES.get(path.rpartition(".")[2])
    if media_type is None:
        raise HTTPException(404)
    response = await _FILES.get_response(path, request.scope)
    response.headers.update(
        {"Content-Type": media_type, "Content-Security-Policy": _PAGE_POLICY, "Cache-Control": "no-cache"}
    )
    return response
