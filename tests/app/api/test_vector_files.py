"""Vectors as .npy over the REST API."""

import io
import json

import numpy as np
import pytest

from tests.support.service import C, ok, refused


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def with_header(text):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode()


def shaped(shape):
    return with_header(str({"descr": "<f4", "fortran_order": False, "shape": shape}))


def put(service, data):
    items = json.dumps([{"id": "a"}, {"id": "b", "metadata": {"x": 1}}])
    return service.http.put(f"{C}/vectors/npy", files={"file": ("v.npy", data)}, data={"items": items})


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "f8", "f2", "i1", "u8", "?"])
def test_numbers_of_any_type_go_in_and_pages_of_float32_come_out(sqlite_service, dtype):
    sqlite_service.create("vectors", dimensions=3)
    matrix = np.array([[1, 0, 1], [0, 1, 1]], dtype, order="F")
    assert ok(put(sqlite_service, npy(matrix))) == {"added": 2, "replaced": 0}
    cursor = "0"
    for id, row in zip("ab", matrix, strict=True):
        page = np.load(io.BytesIO(sqlite_service.http.get(f"{C}/vectors?limit=1&cursor={cursor}").content))
        assert (page["ids"].tolist(), page["vectors"].tobytes()) == ([id], row.astype(np.float32).tobytes())
        cursor = str(page["next_cursor"])
    assert cursor == ""


def test_a_bad_file_is_refused_and_stores_nothing(sqlite_service):
    sqlite_service.create("vectors", dimensions=3)
    good = npy(np.ones((2, 3)))
    for data, words in [
        (b"", "not a .npy"),
        (good[:20], "not a .npy"),
        (with_header("{'descr': ("), "not a .npy"),
        (with_header("-" * 5_000 + "1"), "not a .npy"),
        (with_header("{[]: 1}"), "not a .npy"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "not a .npy"),
        (good[:-1], "announces"),
        (good + b"\0", "announces"),
        (shaped((10**9, 10**9)), "announces"),
        (shaped((-2, -3)) + bytes(24), "shape"),
        (shaped((10**30, 0)), "shape"),
        (npy(np.array([[{}] * 3] * 2)), "object"),
        (npy(np.ones((2, 3), complex)), "complex"),
        (npy(np.ones(6)), "shape"),
        (npy(np.ones((3, 3))), "3 vectors but 2 items"),
        (npy(np.ones((2, 0))), "0 dimensions"),
        (npy(np.array([[1, 1, 1], [1, np.nan, 1]])), "'b' holds NaN"),
    ]:
        refused(put(sqlite_service, data), 422, words)
    assert sqlite_service.count() == 0
