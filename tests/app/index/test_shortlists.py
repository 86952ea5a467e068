"""One suite for both places that a shortlist can come from.

Qdrant is its embedded engine, or the server at LIKELENS_TEST_QDRANT_URL.
"""

import itertools
import json
import operator
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from qdrant_client import models

from likelens.app.index.local import follower
from likelens.app.index.qdrant import calls, range_indexes
from likelens.app.index.qdrant import follower as qdrant_follower
from likelens.app.index.snapshot import Snapshot
from likelens.app.runtime import Runtime
from likelens.app.services.check.checking import check
from likelens.app.settings import Settings
from likelens.core.arrays import unit_rows
from likelens.core.errors import Unavailable
from tests.support.ledger import require_down
from tests.support.qdrant import EdgeClient
from tests.support.service import C, Service, ids, ok, refused

COUNT = 1_600
QDRANT = os.environ.get("LIKELENS_TEST_QDRANT_URL")


def metadata(id):
    n = int(id)
    fields = {
        "n": n,
        "kind": n % 4,
        "root": n**0.5,
        "tiny": n * 1.1e-30,
        "nanoseconds": 2**60 + n,
        "day": f"2020-{n % 12 + 1:02}-15T12:00:00",
        "sent": ["2019-12-31T23:00:00-05:00", "2020-01-01T01:00:00+05:00"][n % 2],
        "tags": [f"t{n % 3}", n % 2 == 0],
    }
    return fields | ({"a.b c": 1.0} if n % 400 == 0 else {})


@pytest.fixture
def filled(shortlisting):
    service = shortlisting
    rng = np.random.default_rng(0)
    kinds = 0.1 * rng.normal(size=(COUNT, 4)) + np.eye(4)[np.arange(COUNT) % 4]
    service.vectors = unit_rows(np.c_[kinds, rng.normal(size=(COUNT, 12))])
    service.create("vectors", dimensions=16)
    service.put({str(n): vector for n, vector in enumerate(service.vectors)}, metadata)
    _, snapshot = service.runtime.indexes.snapshot(service.runtime.collection("c"))
    assert (
        not isinstance(snapshot, Snapshot)
        if service.settings.qdrant_url
        else snapshot.parts[0].segment.prefilter
    )
    return service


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
    ({"absent": {"gt": 0}}, lambda n: False),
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
    del best[7 % 4]  # the query's own
    first = filled.search(like=["7"], group_by="kind", k=2)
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


@pytest.mark.parametrize("shortlisting", ["qdrant"], indirect=True)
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


@pytest.mark.parametrize("shortlisting", ["qdrant"], indirect=True)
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


def listed(service, conditions):
    page = ok(service.http.get(f"{C}/images", params={"filter": json.dumps(conditions), "limit": 9}))
    assert page["total"] == len(page["items"])
    return [item["id"] for item in page["items"]]


@pytest.mark.parametrize("shortlisting", ["qdrant"], indirect=True)
def test_ranges_in_qdrant_are_exact_to_the_last_digit_and_its_indexes_are_bounded(filled, monkeypatch):
    monkeypatch.setattr(range_indexes, "MOST_INDEXES", 5)
    assert listed(filled, {f"absent{n}": {"gt": 0} for n in range(8)}) == []
    edges = [0.3, 0.1 + 0.2, 0.29999999999999993, -0.3, 5e-324, 0, 1.7976931348623157e308, 2**62 + 1]
    filled.put({f"e{n}": filled.vectors[n] for n in range(8)}, lambda id: {"edge": edges[int(id[1:])]})
    for bound, name in itertools.product(edges, ["gt", "gte", "lt", "lte"]):
        compare = getattr(operator, name.replace("te", "e"))
        expected = [f"e{n}" for n, value in enumerate(edges) if compare(value, bound)]
        assert listed(filled, {"edge": {name: bound}}) == expected, (name, bound)
    for field, numbers in {"root": range(40), "tiny": range(40), "n": [5], "nanoseconds": [5]}.items():
        for id in map(str, numbers):
            value = metadata(id)[field]
            assert listed(filled, {field: {"gte": value, "lte": value}}) == [id]
    assert ids(filled.search(like=["7"], filter={"n": {"lt": 1}})) == ["0"]
    name = filled.runtime.indexes.loaded(filled.runtime.collection("c")).name
    assert len(filled.runtime.qdrant.client.get_collection(name).payload_schema) == 5


@pytest.mark.parametrize("shortlisting", ["qdrant"], indirect=True)
def test_large_metadata_and_filters_stay_within_qdrants_limit_on_a_request(filled, monkeypatch):
    monkeypatch.setattr(calls, "CALL_BYTES", calls.CALL_BYTES // 100)
    monkeypatch.setattr(EdgeClient, "most_bytes", EdgeClient.most_bytes // 100)
    filled.put({f"new{n}": filled.vectors[n] for n in range(40)}, lambda id: {"many": list(range(500))})
    found = filled.search(like=list(map(str, range(30))), filter={"many": {"in": list(range(5_000))}}, k=50)
    assert len(ids(found)) == 40


@pytest.mark.parametrize(("replicas", "needed"), [(1, 1), (2, 1), (3, 2)])
def test_a_write_to_qdrant_needs_no_more_copies_than_a_lost_node_leaves(
    tmp_path, monkeypatch, replicas, needed
):
    engine = EdgeClient(tmp_path / "qdrant")
    monkeypatch.setattr(qdrant_follower, "QdrantClient", lambda *_, **__: engine)
    monkeypatch.setattr(follower, "EXACT_ROWS", 2)
    service = Service(data_dir=tmp_path, qdrant_url="embedded", qdrant_replicas=replicas)
    service.create("vectors", dimensions=2)
    service.put({"a": [1, 0], "b": [1, 1], "c": [0, 1]})
    assert ids(service.search(like=["a"])) == ["b", "c"]
    assert (engine.options["replication_factor"], engine.options["write_consistency_factor"]) == (
        replicas,
        needed,
    )
    service.stop()


@pytest.mark.parametrize(
    ("url", "port"),
    [("https://localhost", 443), ("https://localhost:6333", 6333), ("http://localhost", 6333)],
)
def test_qdrants_port_follows_the_url(url, port):
    qdrant = qdrant_follower.Qdrant(Settings(qdrant_url=url), None, None)
    assert qdrant.client._client._client.rest_uri.endswith(f"://localhost:{port}")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (["drop", 503, 200], None),
        ([429, 200], None),
        ([429, 429, 429], "status 429"),
        ([403], "LIKELENS_QDRANT_API_KEY"),
        ([400], "status 400: Its own words.$"),
    ],
)
def test_a_call_to_qdrant_is_retried_only_after_transient_errors(tmp_path, monkeypatch, script, message):
    left, refusal = list(script), b'{"status": {"error": "Its own words"}}'

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if (status := left.pop(0)) != "drop":
                self.send_response_only(status)
                self.send_header("Retry-After", "1")
                self.end_headers()
                self.wfile.write(b'{"result": {"exists": true}}' if status == 200 else refusal)

    monkeypatch.setattr(calls, "time", SimpleNamespace(sleep=lambda _: None, monotonic=lambda: 0))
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
