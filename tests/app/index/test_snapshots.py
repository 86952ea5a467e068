"""Snapshots of made-up segments, against a plain dictionary."""

from dataclasses import replace

import numpy as np
import pytest

from likelens.app.index.building import in_memory
from likelens.app.index.snapshot import Snapshot

KEYS = np.arange(12)


def versions(history, until):
    """The change that last wrote each image. A change says of each key that it touches whether it is kept."""
    last = {
        key: (number, kept) for number, step in enumerate(history[:until], 1) for key, kept in step.items()
    }
    return {key: number for key, (number, kept) in last.items() if kept}


def segment(history, after, until):
    rows = [
        (key, number, str(key), f'{{"v":{number}}}', "null", 0.0, np.float32(number).tobytes())
        for key, number in versions(history, until).items()
        if number > after
    ]
    removed = [key for step in history[after:until] for key, kept in step.items() if after and not kept]
    return replace(in_memory([rows], None, 1), after=after, until=until, removed=np.array(removed, np.int64))


def require_right(snapshot, history):
    expected = versions(history, snapshot.change)
    assert snapshot.keys().tolist() == sorted(expected)
    keys, rows = snapshot.rows(KEYS)
    assert dict(zip(keys.tolist(), rows[:, 0].tolist(), strict=True)) == expected
    assert {key: record.metadata["v"] for key, record in snapshot.records(KEYS).items()} == expected


@pytest.mark.parametrize("most_rows", [0, 8, 30])
def test_joining_and_merging_in_the_background_change_nothing_that_a_search_sees(most_rows):
    rng = np.random.default_rng(most_rows)
    for _ in range(60):
        history = [{int(key): rng.random() < 0.6 for key in rng.choice(KEYS, 3)} for _ in range(30)]
        snapshot, merged = Snapshot(1), None
        for number in range(1, len(history) + 1):
            if rng.random() < 0.5:
                snapshot = snapshot.extended(segment(history, snapshot.change, number)).with_tail_joined(
                    most_rows
                )
            if merged is None and snapshot.parts and rng.random() < 0.5:
                after = snapshot.parts[rng.integers(len(snapshot.parts))].segment.after
                merged = snapshot.extended(segment(history, after, number))
            elif merged and rng.random() < 0.3:
                reached = max(snapshot.change, merged.change)
                snapshot, merged = merged.followed_by(snapshot), None
                assert snapshot.change == reached
            require_right(snapshot, history)


def test_a_thousand_small_changes_leave_a_few_segments():
    history, snapshot = [{key: True} for key in range(1_000)], Snapshot(1)
    for number in range(1, 1_001):
        snapshot = snapshot.extended(segment(history, number - 1, number)).with_tail_joined(10_000)
    assert len(snapshot.parts) <= 7 and snapshot.size == 1_000
