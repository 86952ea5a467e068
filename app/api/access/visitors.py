"""Requests with a public key: their origin, their rate, and the thumbnails' URLs in their answers."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv6Address
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from likelens.app.errors import Forbidden
from likelens.app.schemas.search import Page
from likelens.app.services.auth.rates import count_calls
from likelens.app.services.results.thumbnails import sign_thumbnails


def visitor_of(request: Request) -> str:
    """Return a hash of the caller's address and API key. An IPv6 network of 64 bits counts as one address."""
    address = request.client.host if request.client else ""
    with suppress(ValueError):
        parsed = IPv6Address(address)
        address = str(parsed.ipv4_mapped or parsed.packed[:8].hex())
    secret = request.app.state.runtime.installation
    return hashlib.sha256(f"{secret} {request.state.api_key.id} {address}".encode()).hexdigest()[:16]


async def admit_visitor(request: Request) -> None:
    """Refuse a public key's request if it comes from a page of another origin than the key's, or too often."""
    api_key, origin = request.state.api_key, request.headers.get("origin")
    if origin is not None and not api_key.allows_origin(origin):
        raise Forbidden(f"{origin[:200]!r} is not among this key's `origins`.")
    await charge_visitor(request, 1)


async def charge_visitor(request: Request, calls: int) -> None:
    """Count calls against a public key's rate limits, or raise `RateLimited`."""
    runtime, api_key = request.app.state.runtime, request.state.api_key
    await run_in_threadpool(lambda: count_calls(runtime, api_key, visitor_of(request), calls))


def add_thumbnail_urls(request: Request, name: str, pages: Sequence[Page]) -> None:
    """Give each result for a public key its `thumbnail_url`."""
    if not (api_key := request.state.api_key).is_public:
        return
    results = [result for page in pages for result in (*page["results"], *page.get("suggestions", ()))]
    signed = sign_thumbnails(request.app.state.runtime, name, api_key.id, [result.id for result in results])
    start = f"{_base_url(request)}/v1/collections/{name}/thumbnails"
    for result in results:
        if result.id in signed:
            result.thumbnail_url = f"{start}/{signed[result.id][0]}?id={quote(result.id, safe='')}"


def _base_url(request: Request) -> str:
    """Return the service's address as the caller reaches it. False headers mislead only whoever sends them."""
    if configured := request.app.state.runtime.settings.public_url:
        return str(configured).rstrip("/")

    def forwarded(name: str, default: str) -> str:
        return request.headers.get(f"x-forwarded-{name}", default).partition(",")[0].strip().strip("/")

    parts = forwarded("host", request.url.netloc), forwarded("prefix", request.scope.get("root_path", ""))
    return f"{forwarded('proto', request.url.scheme)}://{'/'.join(parts)}".rstrip("/")
