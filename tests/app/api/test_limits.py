"""At each limit a call works, and past it the refusal names it: on a real server, under caps on memory and CPU."""

import json
import os
import resource
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest
from PIL import Image

from likelens.app import limits
from likelens.app.limits import MEBIBYTE
from tests.support.ledger import require_no_errors
from tests.support.library import fill
from tests.support.pictures import jpeg, saved
from tests.support.service import C, Server, ids, ok, refused
from tests.support.wire import Wire

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="caps need Linux")

V = "/v1/collections/v"
JSON = {"Content-Type": "application/json"}


@contextmanager
def warm_server(folder):
    """Start a warmed-up server on two cores at most, since each adds threads whose stacks count against a cap."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:2])
    try:
        running = Server(folder / "log", data_dir=folder / "data")
    finally:
        os.sched_setaffinity(0, cores)
    with running:
        fill(running, 3)
        running.feedback(running.search(like=["0"]), relevant=["1"], irrelevant=["2"])
        yield running
        require_no_errors(running)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A server with too little data for background tasks, which would use up a tight cap."""
    with warm_server(tmp_path_factory.mktemp("limits")) as running:
        yield running


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    with warm_server(tmp_path_factory.mktemp("limits")) as running:
        new = {"name": "v", "features": "vectors", "dimensions": 2}
        ok(running.http.post("/v1/collections", json=new), 201)
        ok(running.http.put(f"{V}/vectors", json=vectors(limits.ITEMS_A_BATCH)))
        ok(search(running))
        yield running


@contextmanager
def capped(server, mib, cpu_seconds):
    """Cap the server's further memory and CPU time. Past the first it cannot allocate; past the second it dies."""
    process = psutil.Process(server.process.pid)
    caps = {
        resource.RLIMIT_DATA: process.memory_info().data + mib * MEBIBYTE,
        resource.RLIMIT_CPU: int(sum(process.cpu_times()[:2])) + 1 + cpu_seconds,
    }
    usual = {kind: process.rlimit(kind) for kind in caps}
    for kind, cap in caps.items():
        process.rlimit(kind, (cap, usual[kind][1]))
    try:
        yield
    finally:
        for kind in caps:
            process.rlimit(kind, usual[kind])


def names(count):
    return [str(n) for n in range(count)]


def vectors(count):
    return {"items": [{"id": id, "vector": [1, int(id)]} for id in names(count)]}


def nested(depth):
    return {"a": nested(depth - 1)} if depth > 1 else {"a": 1}


def search(server, **query):
    return server.http.post(f"{V}/search", json={"like": ["0"], **query})


def mark(server, count):
    """Give one search `count` marks, the last in a request of its own."""
    search_id, marked = ok(search(server, like=None, vector=[1, 1]))["search_id"], names(count - 1)
    ok(server.http.put(f"{V}/vectors", json={"items": [{"id": "last", "vector": [2, 1]}]}))
    ok(server.http.post(f"{V}/feedback", json={"search_id": search_id, "irrelevant": marked}))
    return server.http.post(f"{V}/feedback", json={"search_id": search_id, "relevant": ["last"]})


CALLS = {
    "ITEMS_A_BATCH": lambda server, n: server.http.put(f"{V}/vectors", json=vectors(n)),
    "FILES_A_BATCH": lambda server, n: server.http.post(f"{C}/images/batch", files=[("files", b"x")] * n),
    "DIMENSIONS": lambda server, n: server.http.post(
        "/v1/collections", json={"name": "wide", "features": "vectors", "dimensions": n}
    ),
    "RESULTS": lambda server, n: search(server, k=n),
    "EXAMPLES": lambda server, n: search(server, like=names(n)),
    "MARKS_A_SEARCH": mark,
    "PAIR_LINES": lambda server, n: server.http.post(
        "/v1/admin/collections/v/retrain/pairs",
        files={"file": b"first,second,similar\n0,1,1" + b"\n" * (n - 1)},
    ),
    "ID_CHARACTERS": lambda server, n: server.upload(jpeg(1), "é" * n),
    "METADATA_BYTES": lambda server, n: server.upload(jpeg(1), "m", {"a": "x" * (n - len('{"a":""}'))}),
    "METADATA_DEPTH": lambda server, n: server.upload(jpeg(1), "m", nested(n)),
    "FILTER_FIELDS": lambda server, n: search(server, filter=dict.fromkeys(names(n))),
    "FILTER_VALUES": lambda server, n: search(server, filter={"a": {"not_in": names(n)}}),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_works_at_a_limit_and_is_refused_past_it(filled, name):
    limit = getattr(limits, name)
    with capped(filled, mib=512, cpu_seconds=90):
        response = CALLS[name](filled, limit)
        assert response.is_success, response.text
        response = CALLS[name](filled, limit + 1)
    assert response.status_code in (400, 413, 422), response.text
    assert str(limit) in response.json()["detail"].replace(",", "")


def test_a_text_past_its_limit_is_refused(server):
    refused(search(server, text="x" * (limits.TEXT_CHARACTERS + 1)), 422, str(limits.TEXT_CHARACTERS))


@pytest.mark.parametrize(
    ("method", "path", "limit"),
    [
        ("POST", f"{C}/images", limits.FILE_BYTES),
        ("POST", f"{C}/search/upload", limits.FILE_BYTES),
        ("PUT", f"{V}/vectors", limits.BATCH_BODY_BYTES),
        ("PATCH", f"{V}/images/0", limits.BODY_BYTES),
        ("POST", f"{C}/search", limits.BODY_BYTES),
    ],
)
def test_a_body_that_is_declared_too_large_is_not_waited_for(server, method, path, limit):
    with Wire(server).request(method, path, length=limit + 1) as wire:
        assert wire.status() == 413
        assert f"{limit // MEBIBYTE} MiB" in json.loads(wire.body)["detail"]


def test_a_body_of_no_declared_size_is_refused_as_it_passes_the_limit(server):
    with (
        capped(server, mib=64, cpu_seconds=10),
        Wire(server).request("POST", f"{C}/search", length="chunked") as wire,
    ):
        wire.send(b"%x\r\n" % 2**40 + b" " * (limits.BODY_BYTES + 1))
        assert wire.status() == 413


@pytest.mark.parametrize(
    ("make", "status", "words"),
    [
        (lambda: b'{"items":[' + b"{}," * 20_000_000 + b"{}]}", 413, "values"),
        (lambda: b'{"items":[' + b"0," * 1_000_000 + b"0]}", 422, "items"),
        (lambda: json.dumps(dict.fromkeys(names(500_000))).encode(), 422, "500,000 fields"),
        (lambda: b"[" * 1_000_000, 400, "recursion"),
        (lambda: b'{"items":' + b"9" * 1_000_000 + b"}", 400, "not JSON"),
    ],
)
def test_json_that_expands_in_memory_is_refused_cheaply(server, make, status, words):
    body = make()
    with capped(server, mib=256, cpu_seconds=10):
        refused(server.http.put(f"{V}/vectors", content=body, headers=JSON), status, words)


def blank_png(width, height, rows):
    """Make a PNG that holds only its first `rows`."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes((3 * width + 1) * rows), 1))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def test_a_picture_with_too_many_pixels_is_refused_unread(server):
    with capped(server, mib=64, cpu_seconds=10):
        for side in (11_000, 60_000):
            refused(server.upload(blank_png(side, side, rows=1)), 413, "megapixels")


def test_many_large_pictures_at_once_fit_into_bounded_memory(server):
    phone = saved(Image.new("L", (16_320, 12_240), 90))
    scan = blank_png(7_000, 6_000, rows=6_000)  # 168 MB as pixels
    with capped(server, mib=900, cpu_seconds=90), ThreadPoolExecutor(12) as pool:
        uploads = [pool.submit(server.upload, data) for data in [phone] * 4 + [scan] * 8]
        assert ids(server.search(like=["0"]))
        widths = [ok(upload.result(), 201)["file"]["width"] for upload in uploads]
    assert widths == [16_320] * 4 + [7_000] * 8
