"""Working on calls that are ready at one time as one, so that they share their trips to the database."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, NamedTuple, TypeVar

from starlette.concurrency import run_in_threadpool

from likelens.app import tracing

Topic = TypeVar("Topic", bound=Hashable)
Item = TypeVar("Item")
Answer = TypeVar("Answer")

_PATIENCE_SECONDS = 0.5
"""Later calls wait no longer than this for earlier ones, whose connection may hang."""


class _Call(NamedTuple, Generic[Item, Answer]):
    item: Item
    answer: asyncio.Future[Answer | Exception]
    trace: tracing.Trace | None


class RequestBatcher(Generic[Topic, Item, Answer]):
    """`work` gives an answer or an error for each item of a topic. Without `may_wait` it runs on the event loop.

    No call waits for others to come. None joins work that has begun, so each sees what was written before it.
    """

    def __init__(
        self, work: Callable[[Topic, list[Item]], Sequence[Answer | Exception]], *, may_wait: bool
    ) -> None:
        self._work = work
        self._may_wait = may_wait
        self._waiting: dict[Topic, list[_Call[Item, Answer]]] = {}
        self._tasks: dict[Topic, asyncio.Task[None]] = {}
        self._working: set[asyncio.Task[None]] = set()

    async def __call__(self, topic: Topic, item: Item) -> Answer:
        call: _Call[Item, Answer] = _Call(item, asyncio.Future(), tracing.current.get())
        self._waiting.setdefault(topic, []).append(call)
        if topic not in self._tasks:
            self._tasks[topic] = asyncio.create_task(self._work_off(topic))
        if isinstance(answer := await call.answer, Exception):
            raise answer
        return answer

    async def _work_off(self, topic: Topic) -> None:
        try:
            while calls := self._waiting.pop(topic, None):
                if self._may_wait:
                    self._working.add(task := asyncio.create_task(self._work_on(topic, calls)))
                    task.add_done_callback(self._working.discard)
                    await asyncio.wait([task], timeout=_PATIENCE_SECONDS)
                else:
                    await self._work_on(topic, calls)
        finally:
            del self._tasks[topic]

    async def _work_on(self, topic: Topic, calls: list[_Call[Item, Answer]]) -> None:
        first = calls[0].trace
        shared = tracing.Trace("request", first.id if first else "")
        tracing.current.set(shared)
        answers = await self._answers(topic, [call.item for call in calls])
        for call, answer in zip(calls, answers, strict=True):
            if call.trace:
                call.trace.add(shared, share=1 / len(calls))
            if not call.answer.cancelled():
                call.answer.set_result(answer)

    async def _answers(self, topic: Topic, items: list[Item]) -> Sequence[Answer | Exception]:
        try:
            if self._may_wait:
                return await run_in_threadpool(self._work, topic, items)
            return self._work(topic, items)
        except Exception as error:
            return [error] * len(items)
