"""Storing the searches that the event loop answers at one time in one transaction."""

import asyncio
from dataclasses import dataclass, field

from likelens.app.runtime import Runtime
from likelens.app.services.search_store import Use, jot_uses


@dataclass
class _Batch:
    uses: list[Use] = field(default_factory=list)
    error: Exception | None = None


class Jotter:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._open = _Batch()

    async def jot(self, use: Use) -> None:
        """Stored when this returns. It lets the calls that are ready come first, but waits for none."""
        batch = self._open
        batch.uses.append(use)
        await asyncio.sleep(0)
        if batch is self._open:
            self._open = _Batch()
            try:
                jot_uses(self._runtime, batch.uses)
            except Exception as error:
                batch.error = error
        if batch.error:
            raise batch.error
