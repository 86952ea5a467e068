"""Which indexes a process keeps in memory."""

import numpy as np

from likelens.app.index import loaded
from tests.support.service import Service, ids

LENSES = ["a", "b", "c", "d"]


def test_lenses_share_a_transform_and_are_unloaded_by_size_and_when_idle(tmp_path, monkeypatch):
    def in_memory():
        return [
            name for name in ["default", *LENSES] if indexes.loaded(service.runtime.collection("c", name))
        ]

    def search(lens):
        return ids(service.search(like=["7"], lens=lens))

    monkeypatch.setattr(loaded, "_OVERHEAD_BYTES", 0)
    service = Service(data_dir=tmp_path)
    vectors = np.random.default_rng(0).normal(size=(120, 8))
    vectors[:, 0] = 0.1 * vectors[:, 0] + 0.5 * (np.arange(120) % 2)
    service.create("vectors", dimensions=8)
    service.put({str(n): vector for n, vector in enumerate(vectors)}, lambda id: {"kind": int(id) % 2})
    for name in LENSES:
        assert service.job("retrain", lens=name, field="kind")["result"]["went_live"]
    indexes = service.runtime.indexes
    spaces = [indexes.snapshot(service.runtime.collection("c", name))[0] for name in LENSES]
    assert len({id(space.transform) for space in spaces}) == 1

    expected = search("a")
    size = indexes.loaded(service.runtime.collection("c", "a")).parts[0].segment.memory_bytes
    service.settings = service.settings.model_copy(update={"lens_indexes_mib": 3.5 * size / 2**20})
    service.restart()
    indexes = service.runtime.indexes
    for name in ["default", "a", "b", "c", "a", "d"]:
        search(name)
    assert in_memory() == ["default", "a", "c", "d"]
    monkeypatch.setattr(loaded, "IDLE_SECONDS", 0)
    indexes.prune()
    assert in_memory() == ["default"]
    assert search("a") == expected
    service.stop()
