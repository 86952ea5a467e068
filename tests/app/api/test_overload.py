"""Overload and stalled clients, against a real server."""

import json
import signal
import sqlite3
from contextlib import ExitStack, closing, contextmanager, suppress

import numpy as np
import psutil
import pytest
from PIL import Image

from likelens.app import limits
from likelens.app.runtime import Runtime
from likelens.app.settings import Settings
from tests.support.ledger import require_no_errors, scrape
from tests.support.library import fill
from tests.support.pictures import jpeg, saved
from tests.support.service import PATIENCE, C, ForkedServer, Server, Service, eventually, ids, ok, refused
from tests.support.wire import Wire

SEARCH = json.dumps({"like": ["0"]}).encode()


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    folder = tmp_path_factory.mktemp("overload")
    bounds = {"max_requests": 4, "max_bodies_mib": 2, "stall_seconds": PATIENCE}
    with ForkedServer(folder / "log", "--no-worker", data_dir=folder / "data", **bounds) as running:
        running.data = folder / "data"
        fill(running, 3)
        running.search(like=["0"])
        yield running
        require_no_errors(running)


@pytest.fixture
def server(started):
    """The shared server. After each test, all its slots must be released."""
    yield started
    eventually(lambda: (value := scrape(started))("body_bytes") == value("calls") == 0)


@contextmanager
def writes_blocked(data, file="likelens.db"):
    with closing(sqlite3.connect(data / file, isolation_level=None)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def upload(wire, data):
    head = b'--x\r\nContent-Disposition: form-data; name="file"; filename="f"\r\n\r\n'
    return wire.request(
        "POST", f"{C}/images", head + data + b"\r\n--x--", kind="multipart/form-data; boundary=x"
    )


def test_overload_is_refused_at_once_and_checks_still_answer(server):
    with ExitStack() as wires:
        with writes_blocked(server.data):
            uploads = [upload(wires.enter_context(Wire(server)), jpeg(n)) for n in range(3)]
            eventually(lambda: scrape(server)("calls") == 3)
            refused(server.upload(jpeg(9)), 503)  # the last quarter is kept for calls that only read
            refused(server.http.delete(f"{C}/images/1"), 503)
            with writes_blocked(server.data, "likelens.db-searches"):
                search = wires.enter_context(Wire(server))
                search.request("POST", f"{C}/search", b'{"like": ["0"], "filter": {"seed": 1}}')
                eventually(lambda: scrape(server)("calls") == 4)
                response = server.http.get(C)
                refused(response, 503, "as many calls")
                assert response.headers["Retry-After"] == "1"
                ok(server.http.get("/healthz"))
                ok(server.http.get("/readyz"))
        assert [wire.status() for wire in (*uploads, search)] == [201, 201, 201, 200]
    assert server.count() == 6


def test_writers_that_wait_leave_threads_for_readers(place, tmp_path):
    with (
        ForkedServer(tmp_path / "log", "--no-worker", **place) as server,
        Runtime(Settings(**place)) as other,
        ExitStack() as wires,
    ):
        fill(server, 3)
        feedback = json.dumps(
            {"search_id": server.search(like=["0"])["search_id"], "relevant": ["1"]}
        ).encode()
        writes = [
            ("PATCH", f"{C}/images/1", b'{"metadata": {"a": 1}}'),
            ("POST", f"{C}/feedback", feedback),
            ("DELETE", f"{C}/marks?image_id=2"),
        ]
        with other.database.write():
            waiting = [wires.enter_context(Wire(server)).request(*write) for write in writes * 32]
            eventually(lambda: scrape(server)("calls") == 96)
            refused(server.http.delete(f"{C}/images/2"), 503, "as many calls")
            assert ids(server.search(like=["0"], filter={"seed": 2})) == ["2"]
            assert server.http.get(f"{C}/images/1/thumbnail").status_code == 200
        assert {wire.status() for wire in waiting} == {200}


def test_stalled_clients_hold_no_slots(server):
    with ExitStack() as wires:
        stalled = [wires.enter_context(Wire(server)) for _ in range(200)]
        for wire in stalled[:100]:
            wire.request("POST", f"{C}/search", SEARCH[:5], length=len(SEARCH))
        for wire in stalled[100:150]:
            wire.send(b"GET /healthz HTTP/1.1\r\nHo")
        assert ids(server.search(like=["0"]))
        assert stalled[0].send(SEARCH[5:]).status() == 200


def test_large_bodies_share_a_memory_limit_that_small_ones_bypass(server):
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
    with Wire(server).send(b"GET /healthz HTTP/1.1\r\nX: ".ljust(limits.HEAD_BYTES + 1, b"x")) as wire:
        assert wire.status() == 400
    ok(server.http.get("/healthz", headers={"X": "x" * (limits.HEAD_BYTES - 1_000)}))


def test_stalled_clients_are_dropped(tmp_path):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (2_500, 2_500, 3), np.uint8))
    service = Service(data_dir=tmp_path / "data")
    service.create()
    ok(service.upload(saved(noise, "BMP"), "large"), 201)
    service.stop()
    with (
        ForkedServer(
            tmp_path / "log", "--no-worker", data_dir=tmp_path / "data", stall_seconds=0.5
        ) as server,
        ExitStack() as wires,
    ):

        def opened(begin):
            """Connect and call `begin`, with retries: a busy machine may itself stall between the two."""

            def attempt():
                with suppress(ConnectionError):
                    wire = wires.enter_context(Wire(server))
                    return begin(wire) and wire

            return eventually(attempt)

        mute = opened(lambda wire: True)
        half_the_headers = opened(lambda wire: wire.send(b"GET /healthz HTTP/1.1\r\nHo"))
        opened(lambda wire: wire.request("GET", f"{C}/images/large/original").socket.recv(1))
        half_a_body = opened(lambda wire: wire.request("POST", f"{C}/search", b"{", length=2).status())
        assert json.loads(half_a_body.body)["status"] == 408
        assert all(wire.was_dropped() for wire in (mute, half_the_headers, half_a_body))
        process = psutil.Process(server.process.pid)
        eventually(lambda: all(each.status == "LISTEN" for each in process.net_connections()))
        require_no_errors(server)


def test_sigterm_finishes_the_requests_in_flight(tmp_path):
    def is_closed():
        """Check the server's own sockets, since another program may take the port once it is free."""
        return all(each.status != "LISTEN" for each in psutil.Process(server.process.pid).net_connections())

    with Server(tmp_path / "log", data_dir=tmp_path / "data") as server:
        fill(server, 2)
        with Wire(server) as working, Wire(server) as sending:
            with writes_blocked(tmp_path / "data"):
                sending.request("POST", f"{C}/search", SEARCH[:5], length=len(SEARCH))
                upload(working, jpeg(5))
                eventually(lambda: scrape(server)("calls") == 1)
                server.process.send_signal(signal.SIGTERM)
                eventually(is_closed)
            assert working.status() == 201
            assert sending.send(SEARCH[5:]).status() == 200
        assert server.process.wait(PATIENCE) == 0
    service = Service(data_dir=tmp_path / "data")
    assert service.count() == 3
    service.stop()
