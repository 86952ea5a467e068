import io
import tracemalloc

import numpy as np
import pytest

from likelens.app.errors import Conflict
from likelens.app.services.imports import vector_files
from likelens.core.errors import BadInput
from tests.support.library import listed
from tests.support.service import C, ids, ok

VECTORS = np.array([[1, 0], [1, 1], [0, 1]], np.float32)


def npy(array):
    data = io.BytesIO()
    np.save(data, array)
    return data.getvalue()


@pytest.fixture
def load(tmp_path):
    def run(service, vectors=VECTORS, name=None, items=""):
        (tmp_path / "v.npy").write_bytes(vectors if isinstance(vectors, bytes) else npy(vectors))
        if name:
            (tmp_path / name).write_bytes(items if isinstance(items, bytes) else items.encode())
        file = name and tmp_path / name
        return vector_files.load_vectors(service.runtime, "c", tmp_path / "v.npy", file, lambda *_: None)

    return run


@pytest.mark.parametrize(
    ("name", "items", "last"),
    [
        ("i.jsonl", '{"id": "a"}\n{"id": "007", "n": 1}\n\n{"id": 3, "metadata": {"n": 2.5}}\n', {"n": 2.5}),
        ("i.csv", "\ufeffID;n\r\na;\r\n007;1\r\n3;2,5\r\n", {"n": 2.5}),
        ("i.txt", "a\r\n007\r\n3", {}),
        ("i.npy", npy(np.array(["a", "007", "3"])), {}),
    ],
)
def test_ids_and_metadata_come_from_each_kind_of_file(sqlite_service, load, name, items, last):
    load(sqlite_service, VECTORS, name, items)
    assert ids(sqlite_service.search(vector=[1, 0.1])) == ["a", "007", "3"]
    assert [image["metadata"] for image in listed(sqlite_service)][::2] == [{}, last]


def test_loading_again_replaces_by_id_whatever_the_numbers_are_stored_as(service, load):
    assert vars(load(service)) == {"added": 3, "replaced": 0, "notes": []}
    for dtype in (">f8", "f2", "i1"):
        assert vars(load(service, np.asfortranarray(-VECTORS.astype(dtype)))) == {
            "added": 0,
            "replaced": 3,
            "notes": [],
        }
        assert ok(service.http.get(f"{C}/images/0?vector=true"))["features"] == {"embedding": [-1, 0]}
    with pytest.raises(BadInput, match="3 dimensions"):
        load(service, np.ones((2, 3)))


@pytest.mark.parametrize(
    ("vectors", "name", "items", "cause"),
    [
        (npy(VECTORS)[:-4], None, "", "not a whole"),
        (npy(np.array([{}, {}])), None, "", "not a whole"),
        (b"", None, "", "not a whole"),
        (np.ones(3), None, "", "a row a vector"),
        (np.array([[1, 0], [1, 1], [np.nan, 1]]), None, "", "'2' holds NaN"),
        (VECTORS, "i.txt", "a\nb", "only 2 ids"),
        (VECTORS, "i.txt", "id\na\nb\nc", "more ids"),
        (VECTORS, "i.txt", "a\nb\na", "'a' is given more than once"),
        (VECTORS, "i.csv", "id,n\na,1\nb,2\n,3", "id '' cannot"),
        (VECTORS, "i.jsonl", '{"id": 1}\n{"id": 2}\n{"id": 3', "line 3 is not JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_in_the_last_batch_stores_nothing(
    sqlite_service, load, monkeypatch, vectors, name, items, cause
):
    monkeypatch.setattr(vector_files, "_NUMBERS_PER_BATCH", 2)
    with pytest.raises(BadInput, match=cause):
        load(sqlite_service, vectors, name, items)
    assert not sqlite_service.runtime.has_collection("c")


def test_a_collection_of_pictures_takes_no_vectors(sqlite_service, load):
    sqlite_service.create()
    with pytest.raises(Conflict, match="classic"):
        load(sqlite_service)


def test_memory_does_not_grow_with_the_file(sqlite_service, load, monkeypatch):
    monkeypatch.setattr(vector_files, "_NUMBERS_PER_BATCH", 100_000)
    data = npy(np.ones((2_000, 2_048), np.float32))
    tracemalloc.start()
    try:
        assert load(sqlite_service, data).added == 2_000
        assert tracemalloc.get_traced_memory()[1] < len(data) / 4
    finally:
        tracemalloc.stop()
