"""How much a process takes on at once. What is more gets a quick 503, before memory or patience runs out.

Only the event loop's thread comes here, so the counts need no lock.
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
"""So that large uploads never leave a search without room."""


class Load:
    def __init__(self, settings: Settings) -> None:
        self.calls = 0
        self.body_bytes = 0
        self.most_calls = settings.max_requests
        self.most_body_bytes = settings.max_bodies_mib * limits.MEBIBYTE
        self.picture_queues = {
            role: asyncio.Semaphore(min(2 * usable_cores(), 16)) for role in get_args(Role)
        }
        """Calls with pictures leave threads for the others, and a query does not wait behind uploads."""
        self.write_queue = asyncio.Semaphore(8)
        """Behind one long write, the others would else take every thread."""


@dataclass(slots=True)
class Share:
    """One call's part of the load. A call does not count while it waits for its client."""

    load: Load
    queue: asyncio.Semaphore | None
    """Calls that queue leave a quarter of the places to those that do not."""
    body_bytes: int = 0
    _counted_bytes: int = 0
    _is_counted: bool = False
    _has_turn: bool = False

    def enter(self) -> None:
        most = self.load.most_calls
        if self.load.calls >= (most - most // 4 if self.queue else most):
            raise HTTPException(503, "The service has as many calls as it can take. Try again shortly.")
        self.load.calls += 1
        self._is_counted = True

    def pause(self) -> None:
        self.load.calls -= self._is_counted
        self._is_counted = False

    async def resume(self) -> None:
        """For when the whole body is there."""
        self.enter()
        await self.take_turn()

    async def take_turn(self) -> None:
        if self.queue:
            with Stage("queue"):
                self._has_turn = await self.queue.acquire()

    def grow(self, size: int) -> None:
        """A body that is alone always fits."""
        self.body_bytes += size
        if self.body_bytes > _UNCOUNTED_BYTES:
            others = self.load.body_bytes - self._counted_bytes
            if others and others + self.body_bytes > self.load.most_body_bytes:
                raise HTTPException(
                    503, "The service holds as many large calls as it can. Try again shortly."
                )
            self._counted_bytes = self.body_bytes
            self.load.body_bytes = others + self.body_bytes

    def leave(self) -> None:
        self.pause()
        self.load.body_bytes -= self._counted_bytes
        if self.queue and self._has_turn:
            self.queue.release()
