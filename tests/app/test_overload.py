"""Too many calls, and clients that stall, against a real server."""

import json
import signal
import sqlite3
from contextlib import ExitStack, closing, contextmanager, suppress

import numpy as np
import psutil
import pytest
from PIL import Image

from likelens.app import limits
from tests.app.ledger import require_no_errors, scrape
from tests.app.library import fill
from tests.app.pictures import jpeg, saved
from tests.app.service import C, Server, Service, eventually, ids, ok, refused
from tests.app.wire import Wire

SEARCH = json.dumps({"like": ["0"]}).encode()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("overload")
    with Server(folder / "log", data_dir=folder / "data", max_requests=4, max_bodies_mib=2) as running:
        running.data = folder / "data"
        fill(running, 3)
        running.search(like=["0"])
        yield running
        value = eventually(lambda: (value := scrape(running))("body_bytes") == 0 and value)
        assert value("calls") == 0
        require_no_errors(running)


@contextmanager
def writes_held_up(data):
    with closing(sqlite3.connect(data / "likelens.db", isolation_level=None)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def upload(wire, data):
    head = b'--x\r\nContent-Disposition: form-data; name="file"; filename="f"\r\n\r\n'
    return wire.request(
        "POST", f"{C}/images", head + data + b"\r\n--x--", kind="multipart/form-data; boundary=x"
    )


def test_overload_is_refused_at_once_and_checks_still_answer(server):
    with ExitStack() as wires:
        with writes_held_up(server.data):
            uploads = [upload(wires.enter_context(Wire(server)), jpeg(n)) for n in range(3)]
            eventually(lambda: scrape(server)("calls") == 3)
            refused(server.upload(jpeg(9)), 503)  # the last quarter is kept for calls without pictures
            search = wires.enter_context(Wire(server)).request("POST", f"{C}/search", SEARCH)
            eventually(lambda: scrape(server)("calls") == 4)
            response = server.http.get(C)
            refused(response, 503, "as many calls")
            assert response.headers["Retry-After"] == "1"
            ok(server.http.get("/healthz"))
            ok(server.http.get("/readyz"))
        assert [wire.status() for wire in (*uploads, search)] == [201, 201, 201, 200]
    assert server.count() == 6


def test_stalled_clients_take_no_ones_place(server):
    with ExitStack() as wires:
        stalled = [wires.enter_context(Wire(server)) for _ in range(200)]
        for wire in stalled[:100]:
            wire.request("POST", f"{C}/search", SEARCH[:5], length=len(SEARCH))
        for wire in stalled[100:150]:
            wire.send(b"GET /healthz HTTP/1.1\r\nHo")
        assert ids(server.search(like=["0"]))
        assert stalled[0].send(SEARCH[5:]).status() == 200


def test_large_bodies_share_a_bound_that_small_ones_pass(server):
    large = SEARCH + b" " * 1_500_000
    with Wire(server).request("POST", f"{C}/search", large[:-1], length=len(large)) as first:
        eventually(lambda: scrape(server)("body_bytes") == len(large) - 1)
        with Wire(server).request("POST", f"{C}/search", large) as second:
            assert (second.status(), second.headers["Retry-After"]) == (503, "1")
        server.search(like=["0"])
        assert first.send(large[-1:]).status() == 200
    with Wire(server).request("POST", f"{C}/search", large + b" " * 1_500_000) as alone:
        assert alone.status() == 200


def test_endless_headers_are_cut_off(server):
    with Wire(server).send(b"GET /healthz HTTP/1.1\r\nX: " + b"x" * limits.HEAD_BYTES) as wire:
        assert wire.status() == 400
    ok(server.http.get("/healthz", headers={"X": "x" * (limits.HEAD_BYTES - 1_000)}))


def test_silent_clients_are_dropped(tmp_path):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (2_500, 2_500, 3), np.uint8))
    service = Service(data_dir=tmp_path / "data")
    service.create()
    ok(service.upload(saved(noise, "BMP"), "large"), 201)
    service.stop()
    with (
        Server(tmp_path / "log", data_dir=tmp_path / "data", stall_seconds=0.5) as server,
        ExitStack() as wires,
    ):
        mute, half_a_head, half_a_body, deaf = (wires.enter_context(Wire(server)) for _ in range(4))
        half_a_head.send(b"GET /healthz HTTP/1.1\r\nHo")
        half_a_body.request("POST", f"{C}/search", b"{", length=2)
        deaf.request("GET", f"{C}/images/large/original")
        assert half_a_body.status() == 408
        assert all(wire.was_dropped() for wire in (mute, half_a_head, half_a_body))
        process = psutil.Process(server.process.pid)
        eventually(lambda: all(each.status == "LISTEN" for each in process.net_connections()))
        require_no_errors(server)


def test_sigterm_finishes_the_calls_under_way(tmp_path):
    def is_closed():
        with suppress(ConnectionError), Wire(server):
            return False
        return True

    with Server(tmp_path / "log", data_dir=tmp_path / "data") as server:
        fill(server, 2)
        with Wire(server) as working, Wire(server) as sending:
            with writes_held_up(tmp_path / "data"):
                sending.request("POST", f"{C}/search", SEARCH[:5], length=len(SEARCH))
                upload(working, jpeg(5))
                eventually(lambda: scrape(server)("calls") == 1)
                server.process.send_signal(signal.SIGTERM)
                eventually(is_closed)
            assert working.status() == 201
            assert sending.send(SEARCH[5:]).status() == 200
        assert server.process.wait(60) == 0
    service = Service(data_dir=tmp_path / "data")
    assert service.count() == 3
    service.stop()
