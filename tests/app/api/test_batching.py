import asyncio
import threading

import pytest

from likelens.app import tracing
from likelens.app.api.batching import RequestBatcher
from tests.support.service import PATIENCE


@pytest.mark.parametrize("may_wait", [False, True])
def test_each_call_gets_its_own_answer_and_a_share_of_the_time(may_wait):
    batches, traces = [], [tracing.Trace("request", str(n)) for n in range(5)]

    def work(topic, items):
        batches.append((topic, items))
        tracing.current.get().seconds["rank"] = 6
        return [ValueError() if item < 0 else item // topic for item in items]

    async def call(trace, topic, item):
        tracing.current.set(trace)
        try:
            return await together(topic, item)
        except Exception as error:
            return type(error)

    async def calls():
        return await asyncio.gather(*map(call, traces, [2, 0, 2, 2, 0], [10, 1, -1, 20, 2]))

    together = RequestBatcher(work, may_wait=may_wait)
    assert asyncio.run(calls()) == [5, ZeroDivisionError, ValueError, 10, ZeroDivisionError]
    assert sorted(batches) == [(0, [1, 2]), (2, [10, -1, 20])]
    assert [trace.seconds["rank"] for trace in traces] == [2, 3, 2, 2, 3]


def test_work_that_hangs_does_not_hold_up_later_calls():
    began, may_end = threading.Event(), threading.Event()

    def work(_, items):
        if items == ["hangs"]:
            began.set()
            may_end.wait(PATIENCE)
        return [may_end.is_set()]

    async def calls():
        together = RequestBatcher(work, may_wait=True)
        hanging = asyncio.create_task(together("topic", "hangs"))
        await asyncio.to_thread(began.wait)
        later = await together("topic", "later")
        may_end.set()
        return later, await hanging

    assert asyncio.run(calls()) == (False, True)


def test_a_call_never_joins_work_that_has_begun_and_a_cancelled_one_spoils_nothing():
    began, may_end, stored = threading.Event(), threading.Event(), ["old"]

    def work(_, items):
        seen = stored[-1]
        began.set()
        may_end.wait()
        return [seen] * len(items)

    async def calls():
        together = RequestBatcher(work, may_wait=True)
        cancelled, early = (asyncio.create_task(together("topic", n)) for n in range(2))
        await asyncio.to_thread(began.wait)
        stored.append("new")
        late = asyncio.create_task(together("topic", 2))
        cancelled.cancel()
        await asyncio.sleep(0)
        may_end.set()
        return await early, await late

    assert asyncio.run(calls()) == ("old", "new")
