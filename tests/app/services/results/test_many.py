"""Batches of searches, and everyone's neighbours: both give what single searches give."""

import csv
import io
from collections import defaultdict

import numpy as np
import pytest

from likelens.core.retrieval import neighbours
from tests.support.service import C, bearer, ids, ok, refused


def fill(service, count):
    """Vectors of four kinds, which a lens can learn, in products of three."""
    rng, kinds = np.random.default_rng(0), np.arange(count) % 4
    vectors = np.c_[np.eye(4)[kinds] + 0.1 * rng.normal(size=(count, 4)), rng.normal(size=(count, 8))]
    service.create("vectors", dimensions=12)

    def metadata(id):
        return {"kind": int(id) % 4, "n": int(id)} | ({"product": int(id) // 3} if int(id) % 10 else {})

    service.put({str(at): vector for at, vector in enumerate(vectors)}, metadata)
    return vectors


def table(service, **options):
    response = service.http.post(f"{C}/neighbours", json=options)
    assert response.status_code == 200, response.text
    found = defaultdict(dict)
    for row in csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))):
        found[row["id"]][row["neighbour"]] = float(row["score"])
        assert int(row["rank"]) == len(found[row["id"]])
    return found


def batch(service, queries, **request):
    return service.http.post(f"{C}/search/batch", json={"queries": queries}, **request)


def test_a_batch_gives_the_pages_of_single_searches(sqlite_service):
    service, vectors = sqlite_service, fill(sqlite_service, 300)
    service.search(like=["0"])
    service.put({"7": vectors[8], "new": vectors[9] + 0.1})  # a second segment
    queries = [{"like": [str(at)], "k": 3} for at in range(130)]
    queries[1:8] = [
        {"vector": vectors[9].tolist(), "filter": {"kind": 1}},
        {"like": ["8"], "group_by": "kind", "explain": True},
        {"like": ["1", "2"], "unlike": ["3"]},
        {"cursor": service.search(like=["5"], k=2)["next_cursor"]},
        {"keywords": "new"},
        {"like": ["8"], "measure": "l1"},
        {"like": ["8"], "filter": {"kind": 9}},
    ]
    pages = ok(batch(service, queries))["pages"]
    for at in (*range(10), 129):
        assert pages[at]["results"] == service.search(**queries[at])["results"]
    assert ids(pages[0]) + ids(service.search(cursor=pages[0]["next_cursor"])) == ids(
        service.search(like=["0"], k=6)
    )
    assert "1" not in ids(service.feedback(pages[129], relevant=["1"]))
    assert ok(batch(service, [])) == {"pages": []}
    refused(batch(service, [queries[0], {"like": ["nobody"]}]), 404, "queries.1", "'nobody'")
    refused(batch(service, [queries[0], {"like": ["0"], "k": 0}]), 422, "queries.1")
    refused(batch(service, [{"like": ["0"], "k": 2000}] * 51), 413, "100,000")
    cursor = {"cursor": service.search(like=["0"], k=100)["next_cursor"]}
    refused(batch(service, [cursor] * 30 + [{"like": ["0"], "k": 2000}] * 49), 413, "100,000")


def test_a_public_keys_batch_is_confined_and_counts_each_query(sqlite_service):
    fill(sqlite_service, 40)
    wanted = {"role": "public", "filter": {"kind": 0}, "fields": ["product"], "visitor_rate_limit": 10}
    headers = bearer(ok(sqlite_service.http.post("/v1/admin/keys", json=wanted), 201)["key"])
    refused(batch(sqlite_service, [{"like": ["1"]}], headers=headers), 404)
    refused(batch(sqlite_service, [{"like": ["0"], "filter": {"n": 4}}], headers=headers), 403)
    refused(batch(sqlite_service, [{"like": ["0"]}] * 101, headers=headers), 413)
    for page in ok(batch(sqlite_service, [{"like": ["0"], "filter": {}}] * 9, headers=headers))["pages"]:
        assert set(ids(page)) == set(map(str, range(4, 40, 4)))
        assert {field for each in page["results"] for field in each["metadata"]} == {"product"}
    refused(batch(sqlite_service, [{"like": ["0"]}], headers=headers), 429)


def assert_like_searches(service, **options):
    found = table(service, of={"n": {"lt": 12}}, **options)
    pages = ok(batch(service, [{"like": [str(at)], "k": 10, **options} for at in range(12)]))["pages"]
    expected = {str(at): page["results"] for at, page in enumerate(pages) if page["results"]}
    assert {id: list(own) for id, own in found.items()} == {
        id: [r["id"] for r in own] for id, own in expected.items()
    }
    for id, own in expected.items():
        assert list(found[id].values()) == pytest.approx([each["score"] for each in own], abs=1e-4)


def test_neighbours_are_those_of_searches(shortlisting):
    fill(shortlisting, 120)
    assert len(table(shortlisting)) == 120
    for options in ({}, {"group_by": "product", "filter": {"kind": {"in": [0, 1]}}}, {"group_by": "kind"}):
        assert_like_searches(shortlisting, **options)
    assert_like_searches(shortlisting, filter={"n": 3}, k=2)
    assert table(shortlisting, filter={"n": -1}) == table(shortlisting, filter={"n": -1}, of={"n": -1}) == {}
    refused(shortlisting.http.post(f"{C}/neighbours", json={"group_by": "Product"}), 422, "'Product'")
    refused(shortlisting.http.post(f"{C}/neighbours", json={"lens": "none"}), 404, "'none'")


def test_neighbours_follow_a_lens(sqlite_service):
    fill(sqlite_service, 240)
    assert sqlite_service.job("retrain", lens="kinds", field="kind")["result"]["went_live"]
    assert_like_searches(sqlite_service, lens="kinds")
    assert table(sqlite_service, lens="kinds") != table(sqlite_service)


@pytest.mark.parametrize("options", [{}, {"group_by": "kind", "k": 5}])
def test_shared_candidates_hold_nearly_all_true_neighbours(sqlite_service, monkeypatch, options):
    monkeypatch.setattr(neighbours, "EXACT_PAIRS", 0)
    monkeypatch.setattr(neighbours, "_BLOCK_ROWS", 32)
    fill(sqlite_service, 1_200)
    found, exact = table(sqlite_service, **options), table(sqlite_service, exact=True, **options)
    assert [len(found[id]) for id in exact] == list(map(len, exact.values()))
    assert np.mean([each in found[id] for id, own in exact.items() for each in own]) > 0.985
