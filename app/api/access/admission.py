"""Admission control: requests beyond a process's limits get a quick 503, before memory runs out or queues grow.

Only the event loop's thread runs this code, so the counts need no lock.
"""

import asyncio
from dataclasses import dataclass
from typing import get_args

from fastapi import HTTPException

from likelens.app import limits
from likelens.app.schemas.keys import Role
from likelens.app.settings import Settings
from likelens.app.tracing import Stage
from likelens.core.threads import usable_cores

_UNCOUNTED_BYTES = 256 * 1024
"""Smaller bodies are always admitted, so that large uploads never leave a search without room."""


class Load:
    """The requests in flight in one process, the memory of their bodies, and the limits on both."""

    def __init__(self, settings: Settings) -> None:
        self.requests = 0
        self.body_bytes = 0
        self.max_requests = settings.max_requests
        self.max_body_bytes = settings.max_bodies_mib * limits.MEBIBYTE
        self.picture_queues = {
            role: asyncio.Semaphore(min(2 * usable_cores(), 16)) for role in get_args(Role)
        }
        """Requests with pictures leave threads for the others. One per role, so no query waits behind uploads."""
        self.write_queue = asyncio.Semaphore(8)
        """Without it, writes that wait behind a long one would take every thread."""


@dataclass(slots=True)
class Slot:
    """One request's part of the load. A request does not count while it waits for its client."""

    load: Load
    queue: asyncio.Semaphore | None
    """Requests that queue leave a quarter of the slots to those that do not."""
    body_bytes: int = 0
    _counted_bytes: int = 0
    _is_counted: bool = False
    _holds_queue: bool = False

    def acquire(self) -> None:
        """Count the request, or reject it if the process is full."""
        limit = self.load.max_requests
        if self.load.requests >= (limit - limit // 4 if self.queue else limit):
            raise HTTPException(503, "The service has as many calls as it can take. Try again shortly.")
        self.load.requests += 1
        self._is_counted = True

    def pause(self) -> None:
        """Stop counting the request until the next `acquire`."""
        self.load.requests -= self._is_counted
        self._is_counted = False

    async def wait_in_queue(self) -> None:
        """Wait until the request's queue, if it has one, lets it run."""
        if self.queue:
            with Stage("queue"):
                self._holds_queue = await self.queue.acquire()

    def reserve(self, size: int) -> None:
        """Count `size` more bytes of the body, or reject the request. The only large body always fits."""
        self.body_bytes += size
        if self.body_bytes > _UNCOUNTED_BYTES:
            others = self.load.body_bytes - self._counted_bytes
            if others and others + self.body_bytes > self.load.max_body_bytes:
                raise HTTPException(
                    503, "The service holds as many large calls as it can. Try again shortly."
                )
            self._counted_bytes = self.body_bytes
            self.load.body_bytes = others + self.body_bytes

    def release(self) -> None:
        """Give back everything that the request holds."""
        self.pause()
        self.load.body_bytes -= self._counted_bytes
        if self.queue and self._holds_queue:
            self.queue.release()
