"""Batching concurrent requests, so that they share one thread and their round trips to the database."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, NamedTuple, TypeVar

from starlette.concurrency import run_in_threadpool

from likelens.app import tracing

Group = TypeVar("Group", bound=Hashable)
Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_WAIT_SECONDS = 0.5
"""A batch waits no longer than this for the previous one, whose database connection may hang."""


class _Request(NamedTuple, Generic[Item, Result]):
    item: Item
    result: asyncio.Future[Result | Exception]
    trace: tracing.Trace | None


class RequestBatcher(Generic[Group, Item, Result]):
    """A callable that hands the waiting items of a group to `work`, which returns a result or an error for each.

    `work` runs in a thread. No request waits for others to arrive, and none joins a batch that has started,
    so each sees what was written before it.
    """

    def __init__(self, work: Callable[[Group, list[Item]], Sequence[Result | Exception]]) -> None:
        self._work = work
        self._waiting: dict[Group, list[_Request[Item, Result]]] = {}
        self._dispatchers: dict[Group, asyncio.Task[None]] = {}
        self._running: set[asyncio.Task[None]] = set()  # the loop holds tasks only weakly

    async def __call__(self, group: Group, item: Item) -> Result:
        request: _Request[Item, Result] = _Request(item, asyncio.Future(), tracing.current.get())
        self._waiting.setdefault(group, []).append(request)
        if group not in self._dispatchers:
            self._dispatchers[group] = asyncio.create_task(self._dispatch(group))
        if isinstance(result := await request.result, Exception):
            raise result
        return result

    async def _dispatch(self, group: Group) -> None:
        try:
            while batch := self._waiting.pop(group, None):
                self._running.add(task := asyncio.create_task(self._run(group, batch)))
                task.add_done_callback(self._running.discard)
                await asyncio.wait([task], timeout=_MAX_WAIT_SECONDS)
        finally:
            del self._dispatchers[group]

    async def _run(self, group: Group, batch: list[_Request[Item, Result]]) -> None:
        first = batch[0].trace
        shared = tracing.Trace("request", first.id if first else "")
        tracing.current.set(shared)
        try:
            results = await run_in_threadpool(self._work, group, [request.item for request in batch])
        except Exception as error:
            results = [error] * len(batch)
        for request, result in zip(batch, results, strict=True):
            if request.trace:
                request.trace.add(shared, share=1 / len(batch))
            if not request.result.cancelled():
                request.result.set_result(result)
