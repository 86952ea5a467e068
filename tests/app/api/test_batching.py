"""The request batcher."""

import asyncio
import threading

from likelens.app import tracing
from likelens.app.api.batching import RequestBatcher
from tests.support.service import PATIENCE


def test_each_request_gets_its_own_result_and_a_share_of_the_time():
    batches, traces = [], [tracing.Trace("request", str(n)) for n in range(5)]

    def work(group, items):
        batches.append((group, items))
        tracing.current.get().seconds["rank"] = 6
        return [ValueError() if item < 0 else item // group for item in items]

    async def call(trace, group, item):
        tracing.current.set(trace)
        try:
            return await batcher(group, item)
        except Exception as error:
            return type(error)

    async def calls():
        return await asyncio.gather(*map(call, traces, [2, 0, 2, 2, 0], [10, 1, -1, 20, 2]))

    batcher = RequestBatcher(work)
    assert asyncio.run(calls()) == [5, ZeroDivisionError, ValueError, 10, ZeroDivisionError]
    assert sorted(batches) == [(0, [1, 2]), (2, [10, -1, 20])]
    assert [trace.seconds["rank"] for trace in traces] == [2, 3, 2, 2, 3]


def test_a_batch_that_hangs_does_not_block_later_requests():
    began, may_end = threading.Event(), threading.Event()

    def work(_, items):
        if items == ["hangs"]:
            began.set()
            may_end.wait(PATIENCE)
        return [may_end.is_set()]

    async def calls():
        batcher = RequestBatcher(work)
        hanging = asyncio.create_task(batcher("group", "hangs"))
        await asyncio.to_thread(began.wait)
        later = await batcher("group", "later")
        may_end.set()
        return later, await hanging

    assert asyncio.run(calls()) == (False, True)


def test_a_request_never_joins_a_started_batch_and_a_cancelled_one_affects_no_other():
    began, may_end, stored = threading.Event(), threading.Event(), ["old"]

    def work(_, items):
        seen = stored[-1]
        began.set()
        may_end.wait()
        return [seen] * len(items)

    async def calls():
        batcher = RequestBatcher(work)
        cancelled, early = (asyncio.create_task(batcher("group", n)) for n in range(2))
        await asyncio.to_thread(began.wait)
        stored.append("new")
        late = asyncio.create_task(batcher("group", 2))
        cancelled.cancel()
        await asyncio.sleep(0)
        may_end.set()
        return await early, await late

    assert asyncio.run(calls()) == ("old", "new")
