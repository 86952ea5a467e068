import io
import json
from functools import partial

import numpy as np
import pytest
import sqlalchemy as sa
from PIL import Image

from likelens.app.runtime import Runtime
from likelens.app.schemas.keys import Key
from likelens.app.schemas.search import Query
from likelens.app.services.results import searching
from likelens.app.services.results.searching import search_batched
from likelens.app.services.search import ranking
from likelens.app.storage import recent_searches
from tests.support.library import spy
from tests.support.pictures import draw, jpeg, saved
from tests.support.service import C, Service, ids, ok, refused


def random_vectors(count, dimensions=8, seed=0):
    return {
        str(n): vector
        for n, vector in enumerate(np.random.default_rng(seed).normal(size=(count, dimensions)))
    }


def by_cosine(vectors, query):
    return sorted(vectors, key=lambda id: -vectors[id] @ query / np.linalg.norm(vectors[id]))


@pytest.fixture
def vectors(service):
    service.create("vectors", dimensions=8)
    stored = random_vectors(60)
    service.put(stored, lambda id: {"n": int(id), "product": int(id) // 4})
    return stored


def test_without_marks_vectors_rank_by_cosine(service, vectors):
    query = vectors["0"]
    assert ids(service.search(vector=query.tolist(), k=60)) == by_cosine(vectors, query)
    page = service.search(like=["0"], k=1_000)
    assert ids(page) == by_cosine(vectors, query)[1:]
    best = vectors[ids(page)[0]]
    cosine = best @ query / np.linalg.norm(best) / np.linalg.norm(query)
    assert page["results"][0]["score"] == pytest.approx(cosine, abs=1e-5)
    assert page["next_cursor"] is None


def test_a_fixed_measure_ranks_the_vectors_as_they_were_given(service, vectors):
    expected = sorted(vectors, key=lambda id: np.abs(vectors[id] - vectors["0"]).sum())
    assert ids(service.search(like=["0"], measure="l1", k=59)) == expected[1:]
    refused(service.http.post(f"{C}/search", json={"like": ["0"], "measure": "l9"}), 422, "l9", "cosine")


def test_unlike_steers_away_and_is_left_out(service):
    service.create("vectors", dimensions=3)
    service.put({"query": [1, 0, 0], "near": [1, 0.5, 0], "far": [1, -0.6, 0], "bad": [1, 0.7, 0]})
    assert ids(service.search(like=["query"]))[:2] == ["near", "far"]
    assert ids(service.search(like=["query"], unlike=["bad"])) == ["far", "near"]


def test_a_filter_that_passes_only_the_farthest_still_fills_the_page(sqlite_service):
    sqlite_service.create("vectors", dimensions=8)
    stored = random_vectors(5_000)
    ranked = by_cosine(stored, stored["0"])
    sqlite_service.put(stored, lambda id: {"far": id in ranked[-20:]})
    assert ids(sqlite_service.search(like=["0"], k=10, filter={"far": True})) == ranked[-20:-10]


def test_tied_scores_are_paged_once_each_while_the_collection_changes(service):
    service.create("vectors", dimensions=2)
    service.put({str(n): [1, 1] for n in range(25)})
    first = service.search(vector=[1, 0], k=10)
    service.put({"new": [1, 0], ids(first)[0]: [1, 0.1]})
    ok(service.http.delete(f"{C}/images/{ids(first)[1]}"), 204)
    service.restart()
    second = service.search(cursor=first["next_cursor"])
    assert ids(service.search(cursor=first["next_cursor"])) == ids(second)
    third = service.search(vector=[1, 0], cursor=second["next_cursor"])
    assert sorted(ids(first) + ids(second) + ids(third)) == sorted([*map(str, range(25)), "new"])
    assert third["next_cursor"] is None


def test_a_search_goes_on_after_its_own_image_is_deleted(service, vectors):
    first = service.search(like=["0"], k=10)
    ok(service.http.delete(f"{C}/images/0"), 204)
    rest = service.search(cursor=first["next_cursor"], k=100)
    assert sorted(ids(first) + ids(rest)) == sorted(set(vectors) - {"0"})
    assert ids(service.feedback(first, irrelevant=ids(first)[-1:]))[0] == ids(first)[0]


def test_blanks_from_typed_clients_count_as_left_out(sqlite_service):
    sqlite_service.create("vectors", dimensions=2)
    sqlite_service.put({"a": [1, 0], "b": [1, 1], "c": [0, 1]})
    page = sqlite_service.search(
        like=["a"], text="", vector=[], cursor="", unlike=None, k=None, min_score=0.5
    )
    assert ids(page) == ["b"]
    assert ids(sqlite_service.feedback(page, relevant=None, irrelevant=["b"])) == ["c"]


def test_batched_searches_each_get_their_own_page_or_error(service, monkeypatch):
    service.create("vectors", dimensions=8)
    service.put(random_vectors(30))
    bodies = [{"like": ["0"]}, {"like": ["?"]}, {"vector": [1] * 8, "k": 3}, {"vector": [1]}, {"like": ["7"]}]
    requests = [(Query(**body), Key(id="configured", name="admin", role="admin")) for body in bodies]
    batched = partial(search_batched, service.runtime, ("c", None, "configured"), requests)
    built = spy(monkeypatch, searching, "new_search")
    assert (batched(), built) == ([None] * 5, [])  # the index is behind, so `search` will build them
    alone = [service.http.post(f"{C}/search", json=body).json() for body in bodies]
    for answer, expected in zip(batched(), alone, strict=True):
        if "detail" in expected:
            assert str(answer) == expected["detail"]
        else:
            results = [result.model_dump(exclude_none=True) for result in answer["results"]]
            assert results == expected["results"] == service.feedback(answer)["results"]
    assert ["detail" in each for each in alone] == [False, True, False, True, False]


def test_searching_and_paging_wait_for_no_writer(service):
    service.create("vectors", dimensions=8)
    service.put(random_vectors(30))
    expected = ids(service.search(like=["0"], k=10))
    with Runtime(service.settings) as other:
        for writer in (service.runtime, other):
            with writer.database.write():
                first = service.search(like=["0"], k=5)
                assert ids(first) + ids(service.search(cursor=first["next_cursor"])) == expected


def test_grouping_gives_each_value_once_over_all_pages(service, vectors):
    best = {}
    for id in by_cosine(vectors, vectors["0"])[1:]:
        best.setdefault(int(id) // 4, id)
    del best[0]  # the query's own
    first = service.search(like=["0"], k=8, group_by="product")
    second = service.search(cursor=first["next_cursor"])
    assert (ids(first) + ids(second), second["next_cursor"]) == (list(best.values()), None)


@pytest.mark.parametrize("seed", range(4))
def test_large_groups_of_any_values_are_found_without_reading_their_members(
    sqlite_service, monkeypatch, seed
):
    service, rng, vectors = sqlite_service, np.random.default_rng(seed), random_vectors(2_000)
    values = [1, 1.0, True, "1", [1], [1, 2], {"a": 1, "b": 2}, {"b": 2, "a": 1}, [], None]
    same_as = [0, 0, 2, 3, 4, 5, 6, 6, 8]
    shares = rng.permutation(0.3 ** np.arange(9))
    kinds = {id: rng.choice(9, p=shares / shares.sum()) if int(id) % 700 else 9 for id in vectors}
    service.create("vectors", dimensions=8)
    service.put(vectors, lambda id: {"group": values[kinds[id]]})
    best = {}
    for id in by_cosine(vectors, vectors["0"])[1:]:
        best.setdefault(id if kinds[id] == 9 else same_as[kinds[id]], id)
    assert kinds["0"] == 9  # so the query is a group of its own, and no other is left out
    read = spy(monkeypatch, ranking, "records_of")
    pages = [service.search(like=["0"], group_by="group", k=2)]
    while pages[-1]["next_cursor"]:
        pages.append(service.search(cursor=pages[-1]["next_cursor"]))
    assert [id for page in pages for id in ids(page)] == list(best.values())
    assert max(len(hits) for (hits,) in read) < 100


def test_pages_store_a_filter_only_where_it_changes(service, vectors):
    def page(after, **options):
        return service.search(cursor=after["next_cursor"], **options)

    order = by_cosine(vectors, vectors["0"])[1:]
    first = service.search(like=["0"], k=2, filter={"product": {"not_in": [True]}})
    third = page(page(first))
    fourth = page(third, filter={"product": {"not_in": [1]}}, k=20)
    rest = [id for id in order[6:] if int(id) // 4 != 1]
    assert (ids(third), ids(fourth), ids(page(page(fourth)))) == (order[4:6], rest[:20], rest[40:])
    assert ids(page(third)) == order[6:8]
    with service.runtime.recent_database.read() as connection:
        assert sum(map(bool, connection.scalars(sa.select(recent_searches.pages.c.options)))) == 1


def test_only_the_options_that_were_given_are_stored(sqlite_service):
    service = sqlite_service
    service.create("vectors", dimensions=2)
    service.put({id: [1, n] for n, id in enumerate("abcd")})
    first = service.search(like=["a"], k=1, measure="l1", explain=None)
    service.search(cursor=first["next_cursor"], method="paper")
    with service.runtime.recent_database.read() as connection:
        stored = "SELECT options FROM recent_searches UNION ALL SELECT options FROM pages"
        assert sorted(connection.scalars(sa.text(stored))) == [
            "null",
            '{"k":1,"measure":"l1"}',
            '{"k":1,"measure":null,"method":"paper"}',
        ]


def test_a_cut_off_ends_the_results(service, vectors):
    everything = service.search(like=["0"], k=59)["results"]
    page = service.search(like=["0"], min_score=0.3)
    assert page["results"] == [result for result in everything if result["score"] >= 0.3]
    assert 0 < len(page["results"]) < 20
    assert page["next_cursor"] is None


def test_ids_stay_right_after_deleting_adding_and_restarting(service):
    service.create("vectors", dimensions=8)
    stored, query = random_vectors(20), np.ones(8)
    service.put(stored)
    for id in ids(service.search(vector=query.tolist(), k=5)):
        ok(service.http.delete(f"{C}/images/{id}"), 204)
        del stored[id]
    stored["late"] = query
    service.put({"late": query})
    for _ in range(2):
        assert ids(service.search(vector=query.tolist(), k=10)) == by_cosine(stored, query)[:10]
        service.restart()


def test_what_another_process_wrote_shows_in_the_next_search(service, vectors, place):
    other, query = Service(**place), vectors["5"].tolist()
    page = service.search(vector=query, k=1)
    other.put({"twin": query, "5": -vectors["5"]})
    assert ids(service.search(vector=query, k=1)) == ["twin"]
    ok(other.http.delete(f"{C}/images/twin"), 204)
    assert "twin" not in ids(service.search(vector=query))
    assert ids(other.feedback(page, relevant=["7"])) == ids(service.feedback(page))
    other.stop()


def test_a_region_finds_the_picture_that_it_shows(service):
    service.create()
    left, right = draw(1, "red", "discs"), draw(2, "blue", "bars")
    both = Image.new("RGB", (192, 72))
    both.paste(left, (0, 0))
    both.paste(right, (96, 0))
    for id, picture in {"left": left, "right": right, "both": both}.items():
        ok(service.upload(saved(picture, "PNG"), id), 201)
    options = json.dumps({"crop": {"x": 0.5, "y": 0, "width": 0.5, "height": 1}})
    page = ok(service.http.post(f"{C}/search/upload", files={"file": saved(both)}, data={"options": options}))
    assert ids(page)[0] == "right"
    cropped = service.search(like=["both"], crop=[0, 0, 0.5, 1])
    assert ids(cropped) == ["left", "right"]
    picture = f"{C}/searches/{cropped['search_id']}/picture"
    assert Image.open(io.BytesIO(service.http.get(picture).content)).size == (96, 72)
    ok(service.http.delete(f"{C}/images/both"), 204)
    refused(service.http.get(picture), 404)
    refused(
        service.http.post(f"{C}/search", json={"like": ["left"], "crop": [10, 0, 50, 50]}), 422, "fractions"
    )


def test_a_text_search_without_a_text_model_says_how_to_switch(sqlite_service):
    sqlite_service.create()
    ok(sqlite_service.upload(jpeg(1)), 201)
    refused(
        sqlite_service.http.post(f"{C}/search", json={"text": "a dog"}), 409, "collections features c siglip"
    )


@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [
        ({}, 422, "nothing to search by"),
        ({"like": ["nobody"]}, 404, "nobody"),
        ({"like": ["0"], "k": 0}, 422, "k"),
        ({"like": ["0"], "lens": "stile"}, 404, "default"),
        ({"like": ["0"], "fliter": {}}, 422, "fliter"),
        ({"like": ["0"], "filter": {"n": {"near": 1}}}, 422, "near"),
        ({"like": ["0"], "unlike": ["0"]}, 422, "both"),
        ({"cursor": "made-up"}, 422, "cursor"),
    ],
)
def test_a_bad_search_names_its_cause(sqlite_service, query, status, cause):
    sqlite_service.create("vectors", dimensions=2)
    sqlite_service.put({"0": [1, 0]})
    refused(sqlite_service.http.post(f"{C}/search", json=query), status, cause)
