"""Uvicorn's HTTP protocol, with the bounds that it lacks: on a request's head, and on a client's silence."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from likelens.app import limits


def bounded_protocol(stall_seconds: float) -> type[asyncio.Protocol]:
    class Bounded(HttpToolsProtocol):
        _head_bytes = 0
        _drains = 0

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._watch(None)

        def connection_lost(self, exc: Exception | None) -> None:
            self._watching.cancel()
            super().connection_lost(exc)

        def data_received(self, data: bytes) -> None:
            self._head_bytes += len(data)
            super().data_received(data)
            if self._head_bytes > limits.HEAD_BYTES and not self.transport.is_closing():
                self.send_400_response(f"The URL and headers take more than {limits.HEAD_BYTES:,} bytes.")

        def on_headers_complete(self) -> None:
            self._head_bytes = 0
            super().on_headers_complete()

        def on_body(self, body: bytes) -> None:
            self._head_bytes = 0
            super().on_body(body)

        def resume_writing(self) -> None:
            self._drains += 1
            super().resume_writing()

        def _watch(self, before: object) -> None:
            """Hangs up on a client that, between two looks, has neither finished a head nor read on."""
            is_idle = self.cycle is None or self.cycle.response_complete
            now = (self.cycle, is_idle, self._drains, self.transport.get_write_buffer_size())
            if now == before and (is_idle or self.flow.write_paused):
                self.transport.abort()
            self._watching: asyncio.TimerHandle = self.loop.call_later(stall_seconds, self._watch, now)

    return Bounded
