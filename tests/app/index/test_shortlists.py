"""One suite for both places that a shortlist can come from.

Qdrant is its client's local mode, or the server at LIKELENS_TEST_QDRANT_URL.
"""

import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from qdrant_client import models

from likelens.app.index import registry
from likelens.app.index.local import follower
from likelens.app.index.qdrant import retries
from likelens.app.index.snapshot import Snapshot
from likelens.app.runtime import Runtime
from likelens.app.services.check.checking import check
from likelens.app.settings import Settings
from likelens.core.arrays import unit_rows
from likelens.core.errors import Unavailable
from tests.support.ledger import require_down
from tests.support.service import C, Service, ids, ok, refused

pytestmark = pytest.mark.filterwarnings("ignore:.*local:UserWarning", "ignore:.*Local mode:UserWarning")

COUNT = 1_600
QDRANT = os.environ.get("LIKELENS_TEST_QDRANT_URL", ":memory:")


def metadata(id):
    n = int(id)
    fields = {
        "n": n,
        "kind": n % 4,
        "nanoseconds": 2**60 + n,
        "day": f"2020-{n % 12 + 1:02}-15T12:00:00",
        "sent": ["2019-12-31T23:00:00-05:00", "2020-01-01T01:00:00+05:00"][n % 2],
        "tags": [f"t{n % 3}", n % 2 == 0],
    }
    return fields | ({"a.b c": 1.0} if n % 400 == 0 else {})


@pytest.fixture(params=["faiss", "qdrant"])
def filled(request, tmp_path, monkeypatch):
    monkeypatch.setattr(follower, "EXACT_ROWS", 100)
    monkeypatch.setattr(registry, "REFIT_AT_ONCE", 1_000)
    service = Service(data_dir=tmp_path, qdrant_url=QDRANT if request.param == "qdrant" else None)
    rng = np.random.default_rng(0)
    kinds = 0.1 * rng.normal(size=(COUNT, 4)) + np.eye(4)[np.arange(COUNT) % 4]
    service.vectors = unit_rows(np.c_[kinds, rng.normal(size=(COUNT, 12))])
    service.create("vectors", dimensions=16)
    service.put({str(n): vector for n, vector in enumerate(service.vectors)}, metadata)
    _, snapshot = service.runtime.indexes.snapshot(service.runtime.collection("c"))
    assert (
        snapshot.parts[0].segment.prefilter
        if request.param == "faiss"
        else not isinstance(snapshot, Snapshot)
    )
    yield service
    service.http.delete(C)
    service.stop()


def nearest(service, query, passes=lambda n: True):
    return [str(n) for n in np.argsort(-service.vectors @ service.vectors[query]) if n != query and passes(n)]


def agreement(found, expected):
    assert len(found) == len(expected)
    return np.isin(found, expected).mean()


FILTERS = [
    ({}, lambda n: True),
    ({"kind": 1, "tags": "t2"}, lambda n: n % 12 == 5),
    ({"tags": True}, lambda n: n % 2 == 0),
    ({"kind": {"not_in": [0, 1.0]}, "n": {"gte": 100, "lt": 900}}, lambda n: n % 4 > 1 and 100 <= n < 900),
    ({"a.b c": 1}, lambda n: n % 400 == 0),
    ({"a.b c": None, "n": {"lte": 5}}, lambda n: 0 < n <= 5),
    ({"day": {"gte": "2020-03", "lte": "2020-04-15"}}, lambda n: n % 12 in (2, 3)),
    ({"day": {"prefix": "2020-11"}}, lambda n: n % 12 == 10),
    ({"sent": {"gte": "2020-01-01T00:00:00Z"}}, lambda n: n % 2 == 0),
    ({"sent": {"lt": "2019-12-31T22:00:00Z", "gt": "0001-01-01T00:00Z"}}, lambda n: n % 2 == 1),
    ({"nanoseconds": {"gt": 2**60 + 1, "lt": 2**60 + 5}}, lambda n: 1 < n < 5),
    ({"kind": {"in": []}}, lambda n: False),
]


def test_searches_and_listings_obey_every_kind_of_filter(filled):
    for conditions, passes in FILTERS:
        found, expected = ids(filled.search(like=["7"], filter=conditions)), nearest(filled, 7, passes)[:20]
        assert all(passes(int(id)) for id in found)
        assert found == expected or agreement(found, expected) >= 0.95, conditions
        passing = [str(n) for n in range(COUNT) if passes(n)]
        first = ok(filled.http.get(f"{C}/images", params={"filter": json.dumps(conditions), "limit": 3}))
        assert ([item["id"] for item in first["items"]], first["total"]) == (passing[:3], len(passing))
        if first["next_cursor"]:
            more = {"filter": json.dumps(conditions), "cursor": first["next_cursor"], "limit": 3}
            assert [
                item["id"] for item in ok(filled.http.get(f"{C}/images", params=more))["items"]
            ] == passing[3:6]


def test_a_few_large_groups_each_give_their_best(filled):
    best = {}
    for id in nearest(filled, 7):
        best.setdefault(int(id) % 4, id)
    first = filled.search(like=["7"], group_by="kind", k=3)
    second = filled.search(cursor=first["next_cursor"])
    assert (ids(first) + ids(second), second["next_cursor"]) == (list(best.values()), None)


def test_it_follows_writes_and_a_restart(filled):
    first, second, third, *rest = nearest(filled, 7)
    ok(filled.http.delete(f"{C}/images/{first}"), 204)
    filled.put({second: -filled.vectors[7], "9999": filled.vectors[7]}, metadata)
    ok(filled.http.patch(f"{C}/images/{third}", json={"metadata": {"new": "yes"}}))
    for _ in range(2):
        assert ids(filled.search(like=["7"], k=3)) == ["9999", third, rest[0]]
        assert ids(filled.search(like=["7"], filter={"new": "yes"})) == [third]
        filled.restart()


def test_pages_reach_every_image_once(filled):
    first = filled.search(like=["7"], k=50)
    rest = filled.search(cursor=first["next_cursor"], k=2_000)
    assert (sorted(ids(first) + ids(rest)), rest["next_cursor"]) == (sorted(nearest(filled, 7)), None)


def test_feedback_and_lenses_steer_the_shortlist(filled):
    def right(page):
        return sum(int(id) % 4 == 3 for id in ids(page))

    page = filled.search(like=["7"], k=40)
    liked = [id for id in ids(page) if int(id) % 4 == 3]
    assert right(page) < 30
    assert right(filled.feedback(page, relevant=liked, irrelevant=sorted(set(ids(page)) - set(liked)))) > 36
    assert filled.job("retrain", lens="kind", field="kind")["result"]["went_live"]
    page = filled.search(like=["7"], k=40, lens="kind")
    assert right(page) == right(filled.feedback(page, relevant=ids(page)[:3], irrelevant=["0"])) == 40


@pytest.mark.parametrize("filled", ["qdrant"], indirect=True)
def test_qdrant_is_rebuilt_when_it_has_lost_its_collection_and_emptied_with_ours(filled):
    before, client = ids(filled.search(like=["7"])), filled.runtime.qdrant.client
    name = filled.runtime.indexes.loaded(filled.runtime.collection("c")).name
    client.delete_collection(name)
    filled.put({"9999": -filled.vectors[7]}, metadata)
    assert ids(filled.search(like=["7"])) == before
    ok(filled.http.delete(C), 204)
    assert not client.collection_exists(name)


def test_a_qdrant_that_does_not_answer_is_a_503_and_loses_no_write(tmp_path, monkeypatch):
    monkeypatch.setattr(follower, "EXACT_ROWS", 2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        service = Service(data_dir=tmp_path, qdrant_url=f"http://127.0.0.1:{silent.getsockname()[1]}")
        service.create("vectors", dimensions=2)
        service.put({"a": [1, 0], "b": [1, 1], "c": [0, 1]})
        refused(service.http.post(f"{C}/search", json={"like": ["a"]}), 503, "Qdrant")
        assert service.count() == 3
        require_down(service, "qdrant")
        service.stop()


@pytest.mark.parametrize("filled", ["qdrant"], indirect=True)
def test_check_finds_and_repairs_wrong_points_in_qdrant_but_ignores_lag(filled):
    def faults(repair=False):
        return [(fault.detail, fault.repaired) for fault in check(filled.runtime, repair).faults]

    client = filled.runtime.qdrant.client
    name = filled.runtime.indexes.loaded(filled.runtime.collection("c")).name
    ok(filled.http.delete(f"{C}/images/1000"), 204)
    ok(filled.http.patch(f"{C}/images/1001", json={"metadata": {"n": -1}}))
    filled.put({"9999": -filled.vectors[7]}, metadata)
    assert faults() == []

    lost, changed = client.scroll(name, limit=2, with_vectors=True)[0]
    client.delete(name, [lost.id], wait=True)
    client.upsert(name, [models.PointStruct(id=10**6, vector=lost.vector, payload=lost.payload)], wait=True)
    client.set_payload(name, {"is": []}, [changed.id], wait=True)
    detail = "Its index in Qdrant disagrees with the database on 3 images."
    assert [faults(), faults(repair=True), faults()] == [[(detail, False)], [(detail, True)], []]
    assert sorted(ids(filled.search(like=["7"], filter={"n": {"in": [0, 1]}}))) == ["0", "1"]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (["drop", 503, 200], None),
        ([429, 200], None),
        ([429, 429, 429], "status 429"),
        ([403], "LIKELENS_QDRANT_API_KEY"),
    ],
)
def test_a_call_to_qdrant_is_retried_only_after_transient_errors(tmp_path, monkeypatch, script, message):
    left = list(script)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if (status := left.pop(0)) != "drop":
                self.send_response_only(status)
                self.send_header("Retry-After", "1")
                self.end_headers()
                self.wfile.write(b'{"result": {"exists": true}}')

    monkeypatch.setattr(retries, "time", SimpleNamespace(sleep=lambda _: None, monotonic=lambda: 0))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        with Runtime(Settings(data_dir=tmp_path, qdrant_url=url)) as runtime:
            if message:
                with pytest.raises(Unavailable, match=message):
                    runtime.qdrant.require_answer()
            else:
                assert runtime.qdrant.client.collection_exists("any") is True
        server.shutdown()
    assert left == []
