"""Uvicorn's HTTP protocol, with two limits that it lacks: the size of the headers, and a timeout for stalled clients.

Uvicorn has no public hook for either, so this reads its internals, and pyproject.toml bounds its version.
"""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from likelens.app import limits


def bounded_protocol(stall_seconds: float) -> type[asyncio.Protocol]:
    """Make the protocol class for uvicorn's `http` option."""

    class BoundedProtocol(HttpToolsProtocol):
        _header_bytes = 0
        _drains = 0

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._abort_if_stalled(None)

        def connection_lost(self, exc: Exception | None) -> None:
            self._stall_timer.cancel()
            super().connection_lost(exc)

        def data_received(self, data: bytes) -> None:
            self._header_bytes += len(data)
            super().data_received(data)
            if self._header_bytes > limits.HEAD_BYTES and not self.transport.is_closing():
                self.send_400_response(f"The URL and headers take more than {limits.HEAD_BYTES:,} bytes.")

        def on_headers_complete(self) -> None:
            self._header_bytes = 0
            super().on_headers_complete()

        def on_body(self, body: bytes) -> None:
            self._header_bytes = 0
            super().on_body(body)

        def resume_writing(self) -> None:
            self._drains += 1
            super().resume_writing()

        def _abort_if_stalled(self, before: object) -> None:
            """Drop a client that has neither finished its headers nor read any response since the last check."""
            is_idle = self.cycle is None or self.cycle.response_complete
            now = (self.cycle, is_idle, self._drains, self.transport.get_write_buffer_size())
            if now == before and (is_idle or self.flow.write_paused):
                self.transport.abort()
            self._stall_timer: asyncio.TimerHandle = self.loop.call_later(
                stall_seconds, self._abort_if_stalled, now
            )

    return BoundedProtocol
