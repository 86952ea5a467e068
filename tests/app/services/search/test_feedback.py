import csv
import io
import time

import numpy as np
import pytest

from likelens.app.services.jobs import LeaseLost, claim
from likelens.app.services.search.store import expire_searches
from likelens.app.storage.recent_searches import recent_searches
from likelens.app.worker import run_job
from tests.support.pictures import COLOURS, PATTERNS, jpeg
from tests.support.service import C, ForkedServer, Service, bearer, eventually, ids, ok, refused

ADMIN = "/v1/admin/collections/c"


def kind(id):
    return int(id) % 4


def fill(service):
    """Vectors whose kind lies in four dimensions of low variance, among twelve of noise."""
    service.create("vectors", dimensions=16)
    rng = np.random.default_rng(0)
    vectors = np.c_[
        0.1 * rng.normal(size=(400, 4)) + np.eye(4)[np.arange(400) % 4], rng.normal(size=(400, 12))
    ]
    service.put({str(n): vector for n, vector in enumerate(vectors)}, lambda id: {"kind": kind(id)})


def mark(service, page, is_relevant):
    relevant = [id for id in ids(page) if is_relevant(id)]
    return service.feedback(
        page, relevant=relevant, irrelevant=[id for id in ids(page) if id not in relevant]
    )


def teach(service, **options):
    for query in range(16):
        mark(
            service,
            service.search(like=[str(query)], k=30, **options),
            lambda id, q=query: kind(id) == kind(q),
        )


def precision(service, **options):
    queries = range(100, 120)
    return np.mean(
        [kind(id) == kind(q) for q in queries for id in ids(service.search(like=[str(q)], **options))]
    )


@pytest.mark.parametrize("method", ["boosted", "paper"])
def test_marks_steer_the_results(service, method):
    fill(service)
    first = page = service.search(like=["0"], method=method)
    seen = []
    for _ in range(3):
        seen += ids(page)
        page = mark(service, page, lambda id: kind(id) == 0)
    assert len(set(seen + ids(page))) == 80
    assert sum(kind(id) == 0 for id in ids(first)) < 14 < 17 < sum(kind(id) == 0 for id in ids(page))
    service.restart()
    assert service.feedback(page)["results"] == page["results"]


def test_marks_on_an_upload_teach_colour_and_explain_themselves(sqlite_service):
    service = sqlite_service
    service.create()
    colours = {str(n): list(COLOURS)[n % 4] for n in range(72)}
    for id, colour in colours.items():
        ok(service.upload(jpeg(int(id), colour, PATTERNS[int(id) % 3]), id), 201)
    page = ok(
        service.http.post(f"{C}/search/upload", files={"file": jpeg(99, "red")}, data={"options": '{"k": 8}'})
    )
    page = service.feedback(page, relevant=["0", "4", "8"], irrelevant=["1", "2", "3", "5"], explain=True)
    assert {colours[id] for id in ids(page)} == {"red"}
    assert "colour" in page["learned"]["text"]
    for result in page["results"]:
        for parts in result["explanation"].values():
            assert sum(entry["part"] for entry in parts) == pytest.approx(result["score"], abs=1e-3)
        named = {entry["id"] for entry in result["explanation"]["examples"] if entry["kind"] == "relevant"}
        assert named == {"0", "4", "8"}


def test_a_later_mark_replaces_an_earlier_and_can_be_taken_back(service):
    fill(service)
    first = service.search(like=["0"])
    service.feedback(first, relevant=["1", "2"], irrelevant=["3"])
    service.feedback(first, irrelevant=["1"], unmark=["3"])
    bad = {"search_id": first["search_id"], "relevant": ["4", "nobody"]}
    refused(service.http.post(f"{C}/feedback", json=bad), 404, "nobody")
    refused(
        service.http.post(f"{C}/feedback", json=bad | {"relevant": ["4"], "filter": {"a": []}}), 422, "list"
    )
    stored = ok(service.http.get(f"{C}/searches/{first['search_id']}"))
    assert (stored["like"], stored["relevant"], stored["irrelevant"]) == (["0"], ["2"], ["1"])
    assert service.feedback(first, unmark=["1", "2"])["results"] == first["results"]


def test_suggestions_are_unmarked_images_nearer_the_decision_boundary_than_the_results(sqlite_service):
    fill(sqlite_service)
    first = sqlite_service.search(like=["0"])
    page = sqlite_service.feedback(mark(sqlite_service, first, lambda id: kind(id) == 0), suggest=10)
    suggested = {each["id"]: each["score"] for each in page["suggestions"]}
    assert len(suggested) == 10 and not suggested.keys() & {"0", *ids(first)}
    assert np.mean(list(suggested.values())) < np.mean([each["score"] for each in page["results"][:10]])


def test_a_filter_on_feedback_holds_for_that_call_and_its_cursor(service):
    fill(service)
    first = service.search(like=["0"], filter={"kind": 1})
    other = service.feedback(first, relevant=["4"], filter={"kind": 2})
    assert set(map(kind, ids(other) + ids(service.search(cursor=other["next_cursor"])))) == {2}
    assert set(map(kind, ids(service.feedback(first)))) == {1}


def test_a_lens_helps_unmarked_searches_survives_and_rolls_back(service):
    fill(service)
    before = precision(service)
    teach(service)
    paged = service.search(like=["0"], k=200)
    job = service.job("retrain")
    assert (job["state"], job["progress"], job["result"]["went_live"]) == ("done", 1, True)
    assert len(set(ids(paged) + ids(service.search(cursor=paged["next_cursor"])))) == 399
    after = precision(service)
    assert after > before + 0.2
    service.restart()
    assert precision(service) == after
    [lens] = ok(service.http.get(f"{C}/lenses"))["items"]
    assert (lens["live"], lens["marks"], len(lens["versions"])) == (1, 480, 1)
    assert ok(service.http.post(f"{ADMIN}/lenses/default/rollback"))["live"] == 0
    assert precision(service) == before
    ok(service.http.post(f"{ADMIN}/lenses/default/rollback", json={"version": 1}))
    assert precision(service) == after
    refused(service.http.post(f"{ADMIN}/lenses/default/rollback", json={"version": 7}), 404, "version 7")


def test_marks_at_random_put_no_lens_live(sqlite_service):
    fill(sqlite_service)
    rng = np.random.default_rng(0)
    for query in range(16):
        mark(sqlite_service, sqlite_service.search(like=[str(query)], k=30), lambda id: rng.random() < 0.5)
    result = sqlite_service.job("retrain")["result"]
    assert (result["went_live"], result["version"]) == (False, 0)
    assert "held-out" in result["reason"]


def test_marks_count_towards_the_lens_that_their_search_used(service):
    fill(service)
    before = precision(service)
    assert not service.job("retrain", lens="kind")["result"]["went_live"]
    teach(service, lens="kind")
    assert not service.job("retrain")["result"]["went_live"]
    assert service.job("retrain", lens="kind")["result"]["went_live"]
    assert precision(service, lens="kind") - 0.2 > precision(service) == before
    ok(service.http.delete(f"{ADMIN}/lenses/kind"), 204)
    assert ok(service.http.get(f"{C}/marks"))["items"] == []


def test_a_lens_learns_from_a_field_or_from_pairs(service):
    fill(service)
    before = precision(service)
    refused(service.http.post(f"{ADMIN}/retrain", json={"field": "Kind"}), 422, "'Kind'")
    assert service.job("retrain", lens="field", field="kind")["result"]["went_live"]
    ends = np.random.default_rng(0).integers(0, 400, (600, 2))
    table = "First;Second;Similar\n" + "".join(
        f"{a};{b};{'yes' if kind(a) == kind(b) else 'no'}\n" for a, b in ends
    )
    ok(
        service.http.post(f"{ADMIN}/retrain/pairs", files={"file": table.encode()}, data={"lens": "pairs"}),
        202,
    )
    service.run_jobs()
    assert min(precision(service, lens="field"), precision(service, lens="pairs")) > before + 0.2
    wrong = service.http.post(
        f"{ADMIN}/retrain/pairs", files={"file": b"first,second,similar\n1,2,1\n1,x,0\n"}
    )
    refused(wrong, 422, "line 3", "'x'")


def test_a_worker_that_lost_its_lease_changes_nothing(service):
    fill(service)
    teach(service)
    job_id = ok(service.http.post(f"{ADMIN}/retrain"), 202)["job_id"]
    silent = claim(service.runtime)
    assert claim(service.runtime) is None
    silent.renew(0)
    successor = claim(service.runtime)
    with pytest.raises(LeaseLost):
        run_job(silent)
    assert ok(service.http.get(f"{C}/lenses"))["items"][0]["versions"] == []
    run_job(successor)
    assert ok(service.http.get(f"/v1/jobs/{job_id}"))["result"]["went_live"]


def test_the_job_of_a_killed_server_is_taken_up_by_the_next(place, tmp_path):
    with ForkedServer(tmp_path / "log", **place, lease_seconds=1) as server:
        fill(server)
        teach(server)
        job = "/v1/jobs/" + ok(server.http.post(f"{ADMIN}/retrain"), 202)["job_id"]
        eventually(lambda: "job started" in server.log.read_text(), pause=0.005)
    with ForkedServer(tmp_path / "log", **place) as server:
        assert eventually(lambda: ok(server.http.get(job))["result"])["went_live"]
        assert len(ok(server.http.get(f"{C}/lenses"))["items"][0]["versions"]) == 1


def test_marks_are_listed_exported_and_deleted_by_key(service):
    service.create("vectors", dimensions=2)
    service.put({"q": [1, 0], "=1+1": [1, 1], "b": [1, 2], "c": [1, 3]})
    key = ok(service.http.post("/v1/admin/keys", json={"role": "search"}), 201)
    page = service.feedback(service.search(like=["q"]), relevant=["=1+1"], irrelevant=["b"])
    own = {"headers": bearer(key["key"])}
    ok(service.http.post(f"{C}/feedback", json={"search_id": page["search_id"], "relevant": ["c"]}, **own))
    assert [mark["image_id"] for mark in ok(service.http.get(f"{C}/marks", **own))["items"]] == ["c"]
    first = ok(service.http.get(f"{C}/marks", params={"limit": 2}))
    assert len(ok(service.http.get(f"{C}/marks", params={"cursor": first["next_cursor"]}))["items"]) == 1
    rows = csv.DictReader(io.StringIO(service.http.get(f"{C}/marks.csv").text))
    assert [(row["image_id"], row["relevant"]) for row in rows] == [
        ("'=1+1", "True"),
        ("b", "False"),
        ("c", "True"),
    ]
    refused(service.http.delete(f"{C}/marks"), 422, "which marks")
    refused(service.http.delete(f"{C}/marks", params={"key_id": "configured"}, **own), 403)
    assert ok(service.http.delete(f"{C}/marks", params={"key_id": key["id"]})) == {"deleted": 1}
    assert len(ok(service.http.get(f"{C}/marks"))["items"]) == 2


def test_only_searches_without_marks_expire(service, monkeypatch):
    service.create()
    ok(service.upload(jpeg(1), "a"), 201)
    marked, unmarked = (
        ok(service.http.post(f"{C}/search/upload", files={"file": jpeg(2)})) for _ in range(2)
    )
    service.feedback(marked, relevant=["a"])
    pictures = [f"{C}/searches/{page['search_id']}/picture" for page in (marked, unmarked)]
    expire_searches(service.runtime)
    assert [service.http.get(url).status_code for url in pictures] == [200, 200]
    later = time.time() + 8 * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    expire_searches(service.runtime)
    assert [service.http.get(url).status_code for url in pictures] == [200, 404]
    assert ok(service.http.get(f"{C}/searches/{marked['search_id']}"))["relevant"] == ["a"]


def test_the_oldest_searches_expire_early_when_they_take_too_much_room(place, monkeypatch):
    service, start, pages = Service(**place, search_store_mib=0.1), time.time(), []
    service.create("vectors", dimensions=8_000)
    service.put({"a": [1] * 8_000})
    for minute in range(7):
        monkeypatch.setattr(time, "time", lambda minute=minute: start + 60 * minute)
        pages.append(service.search(vector=np.random.default_rng(minute).normal(size=8_000).tolist()))
    service.feedback(pages[0], relevant=["a"])
    monkeypatch.setattr(time, "time", lambda: start + 3_600)
    service.feedback(pages[1])
    expire_searches(service.runtime)
    found = [service.http.get(f"{C}/searches/{page['search_id']}").status_code for page in pages]
    assert found == [200, 200, 404, 404, 200, 200, 200]  # marked, in use, and the three that fit
    service.stop()


def test_cursors_count_towards_that_room(service, monkeypatch):
    service.create("vectors", dimensions=2)
    service.put({id: [1, n] for n, id in enumerate("abcd")})
    old = service.search(like=["a"], k=1)
    later = time.time() + 3_600
    monkeypatch.setattr(time, "time", lambda: later)
    new = service.search(like=["a"], k=1)
    service.feedback(new, filter={"a": {"not_in": np.random.default_rng(0).random(20_000).tolist()}})
    service.runtime.settings = service.settings.model_copy(update={"search_store_mib": 0.1})
    expire_searches(service.runtime)
    refused(service.http.post(f"{C}/search", json={"cursor": old["next_cursor"]}), 404)
    assert ids(service.search(cursor=new["next_cursor"])) == ["c"]


def test_unmarked_searches_go_with_their_collection(service):
    service.create()
    ok(service.upload(jpeg(1), "a"), 201)
    page = ok(service.http.post(f"{C}/search/upload", files={"file": jpeg(2)}))
    ok(service.http.delete(C), 204)
    with service.runtime.recent_database.read() as connection:
        assert connection.execute(recent_searches.select()).all() == []
    service.create()
    refused(service.http.post(f"{C}/feedback", json={"search_id": page["search_id"]}), 404, "no search")


def test_marks_outlive_the_file_of_recent_searches(sqlite_service):
    service = sqlite_service
    service.create("vectors", dimensions=2)
    service.put({"a": [1, 0], "b": [1, 1], "c": [0, 1]})
    page = service.feedback(service.search(vector=[1, 0.1]), relevant=["c"])
    service.stop()
    (file := service.runtime.data_dir / "likelens.db-searches").write_bytes(b"damaged" * 1_000)
    service.start()
    refused(service.http.post(f"{C}/search", json={"like": ["a"]}), 503, "-searches")
    service.stop()
    file.unlink()
    service.start()
    assert service.feedback(page)["results"] == page["results"]


def test_creating_a_lens_under_a_taken_name_changes_nothing(sqlite_service):
    service = sqlite_service
    service.create("vectors", dimensions=2)
    service.put({"a": [1, 0], "b": [1, 1], "c": [0, 1]}, lambda id: {"kind": id})

    def create(rows):
        file = {"file": b"first,second,similar\n" + rows}
        return service.http.post(f"{ADMIN}/retrain/pairs", files=file, data={"lens": "mine", "new": True})

    ok(create(b"a,b,1\na,c,0\n"), 202)
    refused(create(b"b,c,1\n"), 409, "already a lens")
    refused(service.http.post(f"{ADMIN}/retrain", json={"lens": "mine", "field": "kind", "new": True}), 409)
    mine = ok(service.http.get(f"{C}/lenses"))["items"][1]
    assert (mine["pairs"], mine["field"]) == (2, None)
