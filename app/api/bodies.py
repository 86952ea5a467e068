"""Reading a request's body, within bounds on its size, its memory and its client's silence."""

import asyncio
from typing import Any

import pydantic_core
from fastapi import HTTPException, Request
from starlette.types import Message

from likelens.app import limits
from likelens.app.api.admission import Share
from likelens.app.tracing import Stage

_BYTES_A_VALUE = 48
"""What Python needs for a number in a list, once parsed and once validated."""


class BoundedRequest(Request):
    def __init__(self, request: Request, share: Share, most_bytes: int, stall_seconds: float) -> None:
        super().__init__(request.scope, self._next_piece)
        self._source = request.receive
        self._share = share
        self._most_bytes = most_bytes
        self._stall_seconds = stall_seconds
        declared = request.headers.get("content-length", "")
        self._require_within(int(declared) if declared.isdecimal() else 0)

    async def json(self) -> Any:
        body = await self.body()
        # Parsed, a body of tiny values takes up to 30 times its size, so they are counted first.
        values = body.count(b",") + 2 * (body.count(b'"') + body.count(b"[") + body.count(b"{"))
        if values > limits.JSON_VALUES:
            raise HTTPException(
                413, f"The body holds more than {limits.JSON_VALUES:,} values. Send smaller batches."
            )
        self._share.grow(_BYTES_A_VALUE * values)
        try:
            return pydantic_core.from_json(body)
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
