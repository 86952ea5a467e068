"""Reading a request's body, with limits on its size and memory, and a timeout for stalled clients."""

import asyncio
import gc
from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any

from fastapi import HTTPException, Request, params
from pydantic_core import from_json
from starlette.datastructures import FormData, MutableHeaders, UploadFile
from starlette.types import Message

from likelens.app import limits
from likelens.app.api.access.admission import Slot
from likelens.app.api.access.credentials import authorization
from likelens.app.api.parameters import declared_names, unknown_or_repeated
from likelens.app.tracing import Stage

_BYTES_PER_VALUE = 48
"""What Python needs for a number in a list, once parsed and once validated."""
_SMALL_BYTES = 32 * 1024
_DEFAULT_TYPES = ("", "application/x-www-form-urlencoded", "text/plain")
"""What curl, urllib and fetch send when they are given no content type."""
_JSON_FIELDS = ("options", "metadata", "items")


class BoundedRequest(Request):
    """A request whose body counts towards the process's load as it arrives, and may not exceed `max_bytes`."""

    def __init__(
        self,
        request: Request,
        slot: Slot,
        max_bytes: int,
        stall_seconds: float,
        on_arrival: Callable[[], Awaitable[None]],
    ) -> None:
        """`on_arrival` runs once the whole body is there and the request has had its turn in the queue."""
        super().__init__(request.scope, self._receive_chunk)
        self._source = request.receive
        self._on_arrival = on_arrival
        self._slot = slot
        self._max_bytes = max_bytes
        self._stall_seconds = stall_seconds
        declared = request.headers.get("content-length", "")
        self._check_size(int(declared) if declared.isdecimal() else 0)

    @cached_property
    def headers(self) -> MutableHeaders:
        """Return the headers in a form that `body` can change."""
        return MutableHeaders(scope=self.scope)

    async def body(self) -> bytes:
        """Read the body of a JSON route. With an API key, a client's default content type counts as JSON.

        With the cookie the type must be right, since any site's form could send the default ones.
        """
        content_type = self.headers.get("content-type", "").partition(";")[0].strip().lower()
        if content_type in _DEFAULT_TYPES and authorization(self, "bearer"):
            self.headers["content-type"] = "application/json"
        return await super().body()

    async def form(self, **form_limits: Any) -> FormData:  # type: ignore[override]  # FastAPI only awaits it
        """Parse the form, and reject unknown or repeated fields.

        A JSON field may come as a file, as it does from a Blob or from `curl -F options=@query.json`.
        """
        form = await super().form(**form_limits)
        parts = form.multi_items()
        known = declared_names(self.scope["endpoint"], params.Form)
        if message := unknown_or_repeated((name for name, _ in parts), known, "field"):
            await form.close()
            raise HTTPException(422, message)
        for position, (name, part) in enumerate(parts):
            if name in _JSON_FIELDS and isinstance(part, UploadFile):
                parts[position] = name, await _read_text(name, part)
        return FormData(parts)

    async def json(self) -> Any:
        """Parse the body, after reserving the memory that the result will take."""
        body = (await self.body()).removeprefix(BOM_UTF8)
        values = _count_values(body) if len(body) > _SMALL_BYTES else 0
        if values > limits.JSON_VALUES:
            raise HTTPException(
                413, f"The body holds more than {limits.JSON_VALUES:,} values. Send smaller batches."
            )
        self._slot.reserve(_BYTES_PER_VALUE * values)
        gc.disable()  # collecting while millions of lists are made would take several times as long as parsing them
        try:
            return from_json(body)  # it holds the interpreter lock, so a thread would not free the event loop
        except ValueError as error:
            raise HTTPException(400, f"The body is not JSON: {error}.") from error
        finally:
            gc.enable()

    async def _receive_chunk(self) -> Message:
        self._slot.pause()
        try:
            with Stage("body"):
                async with asyncio.timeout(self._stall_seconds):
                    message = await self._source()
        except TimeoutError as error:
            detail = f"No more of the request's body came for {self._stall_seconds:g} seconds."
            raise HTTPException(408, detail, {"Connection": "close"}) from error
        size = len(message.get("body", b""))
        self._check_size(self._slot.body_bytes + size)
        self._slot.reserve(size)
        if message["type"] == "http.request" and not message.get("more_body"):
            self._slot.acquire()
            await self._slot.wait_in_queue()
            await self._on_arrival()
        return message

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            limit = self._max_bytes // limits.MEBIBYTE
            raise HTTPException(413, f"The request's body is too large: this call takes up to {limit} MiB.")


def _count_values(body: bytes) -> int:
    """Estimate the values in a JSON text. Parsed, a body of tiny values takes up to 30 times its size."""
    return body.count(b",") + 2 * sum(map(body.count, (b'"', b"[", b"{")))


async def _read_text(name: str, part: UploadFile) -> str:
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
