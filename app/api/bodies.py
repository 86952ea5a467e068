"""Reading a request's body, within bounds on its size, its memory and its client's silence."""

import asyncio
from codecs import BOM_UTF8
from typing import Any

from fastapi import HTTPException, Request
from pydantic_core import from_json
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, MutableHeaders, UploadFile
from starlette.types import Message

from likelens.app import limits
from likelens.app.api.admission import Share
from likelens.app.api.credentials import presented
from likelens.app.api.large_json import PIECE_BYTES, parse_in_pieces
from likelens.app.api.parameters import dropped
from likelens.app.tracing import Stage

_BYTES_A_VALUE = 48
"""What Python needs for a number in a list, once parsed and once validated."""
_SMALL_BYTES = 32 * 1024
_UNCHOSEN_TYPES = ("", "application/x-www-form-urlencoded", "text/plain")
"""What curl, urllib and fetch send when they are given no content type."""
_JSON_FIELDS = ("options", "metadata", "items")


class BoundedRequest(Request):
    def __init__(self, request: Request, share: Share, most_bytes: int, stall_seconds: float) -> None:
        super().__init__(request.scope, self._next_piece)
        self._source = request.receive
        self._share = share
        self._most_bytes = most_bytes
        self._stall_seconds = stall_seconds
        declared = request.headers.get("content-length", "")
        self._require_within(int(declared) if declared.isdecimal() else 0)

    async def body(self) -> bytes:
        """Only a call that takes JSON reads its body so.

        With the cookie the type must still be right, since any site's form could send the others.
        """
        kind = self.headers.get("content-type", "").partition(";")[0].strip().lower()
        if kind in _UNCHOSEN_TYPES and presented(self, "bearer"):
            self._headers = MutableHeaders(raw=self.headers.raw)
            self._headers["content-type"] = "application/json"
        return await super().body()

    async def _get_form(self, **bounds: Any) -> FormData:
        """A field of JSON may come as a file, as it does from a Blob or from `curl -F options=@query.json`."""
        form = await super()._get_form(**bounds)
        known = [field.alias for field in self.scope["route"].dependant.body_params]
        if fault := dropped((name for name, _ in form.multi_items()), known, "field"):
            await form.close()
            raise HTTPException(422, fault)
        parts = form.multi_items()
        for at, (name, part) in enumerate(parts):
            if name in _JSON_FIELDS and isinstance(part, UploadFile):
                parts[at] = name, await _as_text(name, part)
        return FormData(parts)

    async def json(self) -> Any:
        body = (await self.body()).removeprefix(BOM_UTF8)
        is_large, values = len(body) > PIECE_BYTES, 0
        if len(body) > _SMALL_BYTES:
            values = await run_in_threadpool(_count_values, body) if is_large else _count_values(body)
        if values > limits.JSON_VALUES:
            raise HTTPException(
                413, f"The body holds more than {limits.JSON_VALUES:,} values. Send smaller batches."
            )
        self._share.grow(_BYTES_A_VALUE * values)
        try:
            return await run_in_threadpool(parse_in_pieces, body) if is_large else from_json(body)
        except ValueError as error:
            raise HTTPException(400, f"The body is not JSON: {error}.") from error

    async def _next_piece(self) -> Message:
        self._share.pause()
        try:
            with Stage("body"):
                async with asyncio.timeout(self._stall_seconds):
                    message = await self._source()
        except TimeoutError as error:
            silence = f"No more of the request's body came for {self._stall_seconds:g} seconds."
            raise HTTPException(408, silence, {"Connection": "close"}) from error
        size = len(message.get("body", b""))
        self._require_within(self._share.body_bytes + size)
        self._share.grow(size)
        if message["type"] == "http.request" and not message.get("more_body"):
            await self._share.resume()
        return message

    def _require_within(self, size: int) -> None:
        if size > self._most_bytes:
            most = self._most_bytes // limits.MEBIBYTE
            raise HTTPException(413, f"The request's body is too large: this call takes up to {most} MiB.")


def _count_values(body: bytes) -> int:
    """Parsed, a body of tiny values takes up to 30 times its size, so they are counted first."""
    pieces = (body[start : start + PIECE_BYTES] for start in range(0, len(body), PIECE_BYTES))
    return sum(each.count(b",") + 2 * sum(map(each.count, (b'"', b"[", b"{"))) for each in pieces)


async def _as_text(name: str, part: UploadFile) -> str:
    data = await part.read(limits.BODY_BYTES + 1)
    await part.close()
    if len(data) > limits.BODY_BYTES:
        raise HTTPException(
            413, f"`{name}` is too large: it takes up to {limits.BODY_BYTES // limits.MEBIBYTE} MiB."
        )
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise HTTPException(422, f"`{name}` is not JSON in UTF-8.") from error
