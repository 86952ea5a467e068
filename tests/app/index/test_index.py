"""Large collections, at a size that tests can afford: the limit for exact search is lowered."""

import errno
import shutil
import sqlite3
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from likelens.app.index import background, registry, transforms
from likelens.app.index.local import files, follower
from likelens.app.services.images.uploads import put_vectors
from likelens.app.services.imports import vector_files
from likelens.core.arrays import unit_rows
from likelens.core.errors import Unavailable
from tests.support.library import sql
from tests.support.service import C, ids, ok

COUNT, WIDTH = 6_000, 96


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(follower, "EXACT_ROWS", 1_000)
    monkeypatch.setattr(registry, "REFIT_AT_ONCE", 1_000)


def clustered(count, seed):
    spread = np.arange(1, WIDTH + 1) ** -0.8
    centres = np.random.default_rng(0).normal(size=(60, WIDTH))
    rng = np.random.default_rng(seed)
    return unit_rows((centres[np.arange(count) % 60] + 0.5 * rng.normal(size=(count, WIDTH))) * spread)


def put(service, vectors, first=0):
    numbers = range(first, first + len(vectors))
    metadata = [{"half": n % 2, "rare": n % 500} for n in numbers]
    put_vectors(service.runtime, service.runtime.collection("c"), list(map(str, numbers)), vectors, metadata)


def fill(service, vectors):
    service.create("vectors", dimensions=WIDTH)
    put(service, vectors)
    return vectors


def recall(service, vectors, queries, allowed=slice(None), **options):
    numbers, shares = np.arange(len(vectors))[allowed], []
    for query in queries:
        best = numbers[np.argsort(-vectors[allowed] @ query)[:20]]
        found = list(map(int, ids(service.search(vector=query.tolist(), **options))))
        assert len(set(found)) == len(best) and set(found) <= set(numbers)
        shares.append(np.isin(best, found).mean())
    return np.mean(shares)


def parts(service):
    return service.runtime.indexes.snapshot(service.runtime.collection("c"))[1].parts


def index_files(service):
    return {path: path.stat().st_mtime_ns for path in (service.runtime.data_dir / "index").glob("*/*/*-*/*")}


def test_the_prefilter_finds_the_nearest_with_and_without_filters(service):
    vectors, queries = fill(service, clustered(COUNT, 1)), clustered(15, 2)
    assert parts(service)[0].segment.prefilter.projections.depth < COUNT / 20
    assert recall(service, vectors, queries) >= 0.97
    assert recall(service, vectors, queries, np.s_[::2], filter={"half": 0}) >= 0.97
    assert recall(service, vectors, queries, np.s_[::500], filter={"rare": 0}) == 1


def test_data_that_no_projection_can_capture_is_still_searched_well(sqlite_service):
    rng = np.random.default_rng(0)
    vectors = fill(sqlite_service, unit_rows(rng.normal(size=(COUNT, WIDTH))))
    assert recall(sqlite_service, vectors, rng.normal(size=(15, WIDTH))) >= 0.97


def test_a_filter_that_takes_the_querys_own_cluster_away_keeps_the_recall(sqlite_service):
    sqlite_service.create("vectors", dimensions=WIDTH)
    vectors, others = clustered(3 * COUNT, 1), np.arange(3 * COUNT) % 2 == 1
    put(sqlite_service, vectors)
    assert recall(sqlite_service, vectors, clustered(30, 2)[::2], others, filter={"half": 1}) >= 0.95


def test_pages_reach_every_image_once(sqlite_service):
    fill(sqlite_service, clustered(COUNT, 1))
    page = sqlite_service.search(like=["0"], k=30)
    seen = ids(page)
    while page["next_cursor"]:
        page = sqlite_service.search(cursor=page["next_cursor"], k=min(len(seen), 2_000))
        seen += ids(page)
    assert sorted(map(int, seen)) == list(range(1, COUNT))


def test_a_restart_reads_the_stored_index_and_the_changes_since(service):
    vectors = fill(service, clustered(COUNT, 1))
    first, second, *_ = ids(service.search(like=["0"]))
    built = index_files(service)
    ok(service.http.delete(f"{C}/images/{first}"), 204)
    service.put({second: -vectors[0], "twin": vectors[0]})
    before = ids(service.search(like=["0"]))
    assert before[0] == "twin" and not {first, second} & set(before)
    service.restart()
    assert ids(service.search(like=["0"])) == before
    assert index_files(service) == built != {}


@pytest.mark.parametrize("name", ["rows", "near", "arrays", "manifest.json"])
@pytest.mark.parametrize("harm", ["deleted", "cut", "overwritten"])
def test_a_damaged_index_is_built_again(sqlite_service, name, harm):
    fill(sqlite_service, clustered(1_200, 1))
    before = sqlite_service.search(like=["0"])["results"]
    [path] = (path for path in index_files(sqlite_service) if path.name == name)
    sqlite_service.stop()
    data = path.read_bytes()
    path.unlink()
    if harm != "deleted":
        path.write_bytes(
            data[: len(data) // 2] + (bytes(len(data) - len(data) // 2) if harm != "cut" else b"")
        )
    sqlite_service.start()
    assert sqlite_service.search(like=["0"])["results"] == before
    assert path.read_bytes() != data[: len(data) // 2]


def test_an_index_from_another_history_is_not_used(sqlite_service, tmp_path):
    service, database = sqlite_service, sqlite_service.runtime.data_dir / "likelens.db"
    vectors = fill(service, clustered(COUNT, 1))
    service.search(like=["0"])
    with closing(sqlite3.connect(database)) as live, closing(sqlite3.connect(tmp_path / "backup")) as backup:
        live.backup(backup)
    put(service, clustered(1_200, 2), COUNT)
    service.search(like=["0"])
    service.stop()
    shutil.copy(tmp_path / "backup", database)
    service.start()
    put(service, others := clustered(1_200, 3), COUNT)
    assert recall(service, np.vstack([vectors, others]), clustered(10, 4)) >= 0.97


def test_growth_is_merged_and_refitted_while_searches_stay_right(service):
    vectors = clustered(COUNT, 1)
    fill(service, vectors[:1_500])
    service.search(like=["0"])
    first_transform = service.runtime.collection("c").transform_id
    for start in range(1_500, COUNT, 300):
        put(service, vectors[start : start + 300], start)
        for _ in range(2):  # the second runs beside the merging that the first began
            assert ids(service.search(vector=vectors[start].tolist(), k=1)) == [str(start)]
        service.runtime.indexes.wait()  # so that the segments are the same on every run
    for _ in range(2):
        service.runtime.indexes.wait()
        assert recall(service, vectors, clustered(10, 2)) >= 0.97
    assert len(parts(service)) <= 3
    assert sum(part.size for part in parts(service)) == COUNT
    assert service.runtime.collection("c").transform_id != first_transform


def test_a_load_takes_small_steps_only_while_the_collection_is_searched(
    sqlite_service, tmp_path, monkeypatch
):
    service, steps = sqlite_service, []
    np.save(tmp_path / "v.npy", np.random.default_rng(0).normal(size=(450, 1_000)))

    def put_and_count(runtime, collection, ids, *more):
        steps.append(len(ids))
        return put_vectors(runtime, collection, ids, *more)

    monkeypatch.setattr(vector_files, "put_vectors", put_and_count)
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    for expected in ([450], [101, 101, 101, 101, 46]):
        steps.clear()
        loaded = vector_files.load_vectors(service.runtime, "c", tmp_path / "v.npy", None, lambda *_: None)
        assert (steps, loaded.added + loaded.replaced, service.count()) == (expected, 450, 450)
        service.search(like=["0"])


@pytest.mark.parametrize("code", [-9, None])
def test_a_build_that_killed_its_subprocess_is_not_repeated_in_the_serving_one(sqlite_service, code):
    service, vectors, indexes = sqlite_service, clustered(4_000, 1), sqlite_service.runtime.indexes
    fill(service, vectors[:1_500])
    service.search(like=["0"])
    transform = service.runtime.collection("c").transform_id
    indexes.build_in_subprocess = lambda *_: code
    put(service, vectors[1_500:], 1_500)
    assert ids(service.search(vector=vectors[-1].tolist(), k=1)) == ["3999"]
    indexes.wait()
    assert indexes.loaded(service.runtime.collection("c")).parts[0].size == 1_500
    assert service.runtime.collection("c").transform_id == transform


def test_processes_that_see_the_same_drift_fit_and_build_once(sqlite_service, monkeypatch):
    service, vectors, fitted = sqlite_service, clustered(4_000, 1), []
    fill(service, vectors[:1_500])
    service.search(like=["0"])
    put(service, vectors[1_500:], 1_500)
    store_transform, runtime = transforms.store_transform, service.runtime
    monkeypatch.setattr(
        transforms, "store_transform", lambda *given: fitted.append(store_transform(*given)) or fitted[-1]
    )
    drifted = runtime.collection("c")
    several = [registry.Indexes(runtime.database, runtime.data_dir / "index") for _ in range(3)]
    for indexes in several:
        indexes.with_transform(drifted)
    for indexes in several:
        indexes.wait()
    assert [each.transform_id for each in fitted] == [runtime.collection("c").transform_id]


def test_a_refit_that_finds_no_room_leaves_nothing_and_backs_off(sqlite_service, monkeypatch):
    def full(*_):
        tries.append(now)
        raise OSError(errno.ENOSPC, "No space left on device")

    service, vectors, tries, now = sqlite_service, clustered(4_000, 1), [], 0
    fill(service, vectors[:1_500])
    service.search(like=["0"])
    put(service, vectors[1_500:], 1_500)
    indexes, before = service.runtime.indexes, service.runtime.collection("c")
    monkeypatch.setattr(background, "time", SimpleNamespace(monotonic=lambda: now))
    with monkeypatch.context() as patch:
        patch.setattr(files, "store", full)
        for now in range(20):  # noqa: B007
            indexes.with_transform(before)
            indexes.wait()
    assert tries == [0, 5, 15]
    assert sql(service, "SELECT id FROM transforms") == [(before.transform_id,)]
    assert len(list(service.runtime.data_dir.glob("index/*/*"))) == 1
    with pytest.raises(Unavailable, match="disk is full"):
        indexes.update(before)
    now = 35
    indexes.update(before)
    assert service.runtime.collection("c").transform_id != before.transform_id


@pytest.mark.parametrize(("count", "size"), [(900, 1e10), (900, 1e14), (2_000, 1e10)])
def test_wild_vectors_spoil_no_euclidean_search_while_they_are_there_or_after(sqlite_service, count, size):
    service, vectors = sqlite_service, clustered(count, 1)
    vectors[:3] *= np.float32([[size], [-size], [2 * size]])
    service.create("vectors", dimensions=WIDTH, normalise=False)
    put(service, vectors)
    for first in (0, 3):
        shares = []
        for query in clustered(20, 2):
            nearest = first + np.linalg.norm(vectors[first:] - query.astype(float), axis=1).argsort()[:10]
            found = ids(service.search(vector=query.tolist(), k=10))
            shares.append(np.isin(nearest, list(map(int, found))).mean())
        assert np.mean(shares) >= (1 if count <= follower.EXACT_ROWS else 0.98)
        assert len(service.feedback(service.search(like=["5"]), relevant=["65", str(first)])["results"]) == 20
        ok(service.http.post(f"{C}/images/delete", json={"ids": ["0", "1", "2"]}))


def test_a_small_import_joins_the_graph_once_the_collection_is_quiet(sqlite_service, monkeypatch):
    service, indexes = sqlite_service, sqlite_service.runtime.indexes
    fill(service, clustered(1_500, 1))
    service.search(like=["0"])
    before = service.runtime.collection("c").transform_id
    put(service, clustered(60, 2), first=1_500)
    indexes.update(service.runtime.collection("c"))
    assert service.runtime.collection("c").transform_id == before
    monkeypatch.setattr(registry, "_QUIET_SECONDS", -1)
    assert ids(service.search(vector=clustered(60, 2)[7].tolist()))[0] == "1507"
    indexes.wait()
    assert indexes.search_space(service.runtime.collection("c")).transform.size == 1_560
