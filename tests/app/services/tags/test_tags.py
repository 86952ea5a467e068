"""Tags through the REST API: deciding, counting, following the collection, and who may change them."""

import json

import numpy as np

from likelens.app.services.backup.exporting import export
from likelens.app.services.backup.restoring import RestoreOptions, restore
from likelens.app.worker import run_maintenance
from tests.app.api.test_ownership import Caller
from tests.support.library import sql
from tests.support.pictures import jpeg
from tests.support.service import C, Service, ids, ok, refused

CENTRES = np.random.default_rng(0).normal(size=(8, 24))


def points(numbers):
    """Eight clusters. An id starts with the number of its cluster."""
    return {f"{n % 8}-{n}": CENTRES[n % 8] + np.random.default_rng(n).normal(0, 0.5, 24) for n in numbers}


def fill(service, metadata=lambda id: {}):
    service.create("vectors", dimensions=24)
    service.put(points(range(400)), metadata)


def put(service, name, status=201, **body):
    return ok(service.http.put(f"{C}/tags/{name}", json=body), status)


def get(service, name):
    return ok(service.http.get(f"{C}/tags/{name}"))


def tagged(service, wanted):
    listed = service.http.get(f"{C}/images", params={"filter": json.dumps({"$tag": wanted}), "limit": 1000})
    return {image["id"] for image in ok(listed)["items"]}


def judge(service, page):
    """Mark a page for the cluster 0."""
    marks = {
        "relevant": [id for id in ids(page) if id[0] == "0"],
        "irrelevant": [id for id in ids(page) if id[0] != "0"],
    }
    return service.feedback(page, **marks)


def review(service, *tags, **body):
    return ok(service.http.post(f"{C}/review", json={"tags": tags, **body}))["items"]


def test_a_tag_decides_counts_and_follows_marks_and_images(service):
    fill(service)
    page = service.search(like=["0-0"], k=10)
    judge(service, page)
    first = put(service, "zero", search_id=page["search_id"])
    assert put(service, "zero", 200, search_id=page["search_id"]) == first
    drawn = ok(service.http.post(f"{C}/tags/zero/sample", json={"k": 40}))
    assert len(set(ids(drawn)) - {"0-0", *ids(page)}) == 40
    judge(service, drawn)

    tag, members = get(service, "zero"), {id for id in points(range(400)) if id[0] == "0"}
    left = tag["remaining"]
    assert left["low"] - 3 <= 50 - tag["relevant"] <= left["high"] + 3
    assert left["high"] - left["low"] < first["remaining"]["high"] - first["remaining"]["low"]
    assert len(tagged(service, "zero") ^ members) <= 2 and tag["count"] == len(tagged(service, "zero"))
    assert len(tagged(service, {"not_in": ["zero"]})) == 400 - tag["count"]

    service.put(points(range(400, 416)))
    gone = max(members - {"0-0", *ids(page), *ids(drawn)} or members)
    ok(service.http.delete(f"{C}/images/{gone}"), 204)
    now = tagged(service, "zero")
    assert (
        now - members >= {"0-400", "0-408"} and gone not in now and get(service, "zero")["count"] == len(now)
    )
    service.restart()
    assert tagged(service, "zero") == now

    service.feedback(page, relevant=["3-3"], irrelevant=["0-400"])
    assert tagged(service, "zero") & {"3-3", "0-400", "0-408"} == {"3-3", "0-408"}
    [score] = ok(service.http.get(f"{C}/images/3-3/tags"))["tags"]
    assert score == {"name": "zero", "probability": 1, "applies": True, "marked": True}
    assert {item["id"] for item in review(service, "zero", order="suspect", k=2)} == {"3-3", "0-400"}
    assert set(ids(service.search(like=["3-11"], filter={"$tag": "zero"}, k=99))) == tagged(service, "zero")
    assert ok(service.http.get(f"{C}/images/3-3"))["metadata"] == {}


def test_a_field_teaches_a_tag_which_points_out_wrong_labels(shortlisting):
    service, wrong = shortlisting, {"0-8": 1, "1-9": 0}
    fill(service, lambda id: {"kind": wrong.get(id, int(id[0]))} if int(id[2:]) < 240 else {})
    for kind in (0, 1):
        tag = put(service, f"kind {kind}", field="kind", value=kind)
        assert (tag["relevant"], tag["irrelevant"]) == (30, 210) and abs(tag["count"] - 50) <= 2
        assert tag["remaining"]["low"] <= 20 <= tag["remaining"]["high"] + 1
    assert {item["id"] for item in review(service, "kind 0", "kind 1", order="suspect", k=2)} == set(wrong)
    doubtful = review(service, "kind 0", "kind 1", k=500)
    assert len(doubtful) == 160 and sorted(doubtful, key=lambda item: -item["score"]) == doubtful

    service.feedback(get(service, "kind 1"), relevant=["0-8"])
    suspects = {item["id"] for item in review(service, "kind 1", order="suspect")}
    assert suspects & set(wrong) == {"1-9"}

    ok(service.http.patch(f"{C}/images/0-8", json={"metadata": {"kind": 0}}))
    service.feedback(get(service, "kind 0"), irrelevant=["1-9"])
    assert tagged(service, "kind 0") & set(wrong) == {"0-8"}
    refused(service.http.put(f"{C}/tags/x", json={"field": "kind", "value": "0"}), 422, "No image")


def test_an_album_holds_its_picks_and_teaches_no_lens(sqlite_service):
    service = sqlite_service
    fill(service)
    album = put(service, "Größe 42", album=["0-0", "5-5"])
    service.feedback(album, relevant=["6-6"], unmark=["0-0"])
    assert tagged(service, "Größe 42") == {"5-5", "6-6"}
    assert service.job("retrain")["result"]["report"]["learned_from"]["marks"] == 0
    refused(service.http.post(f"{C}/tags/Größe 42/sample"), 409, "album")
    refused(service.http.put(f"{C}/tags/Größe 42", json={"album": [], "new": True}), 409)
    refused(service.http.put(f"{C}/tags/Größe 42", json={"album": ["gone"]}), 404)
    assert ok(service.http.patch(f"{C}/tags/Größe 42", json={"name": "b"}))["count"] == 2
    refused(service.http.post(f"{C}/search", json={"like": ["0-0"], "filter": {"$tag": "a"}}), 422, "no tag")
    ok(service.http.delete(f"{C}/tags/b"), 204)
    assert sql(service, "SELECT * FROM searches") == []


def test_a_bad_definition_is_refused(sqlite_service):
    for name, body in [
        ("a", {}),
        ("a", {"like": ["0"], "album": []}),
        ("a", {"field": "kind"}),
        ("a", {"search_id": "x", "lens": "default"}),
        ("a%2Fb", {"album": []}),
        ("a" * 101, {"album": []}),
    ]:
        refused(sqlite_service.http.put(f"{C}/tags/{name}", json=body), 422)


def test_a_tag_outlives_expiry_a_change_of_features_a_damaged_model_and_a_restore(tmp_path):
    def verdicts(service):
        answers = (
            service.http.post(f"{C}/classify", files={"file": jpeg(20, each)}) for each in ("red", "blue")
        )
        return [ok(answer)["tags"][0]["applies"] for answer in answers]

    service = Service(data_dir=tmp_path / "data", search_expiry_hours=1e-9)
    service.create()
    for n in range(10):
        ok(service.upload(jpeg(n, "red" if n < 5 else "blue"), str(n)), 201)
    page = ok(service.http.post(f"{C}/search/upload", files={"file": jpeg(30, "red")}))
    put(service, "red", search_id=page["search_id"])
    run_maintenance(service.runtime)
    ok(service.http.post(f"{C}/tags/red/sample", json={"k": 10}))
    service.feedback(page, relevant=["0", "1", "2"], irrelevant=["5", "6", "7"])
    assert verdicts(service) == [True, False] and service.count() == 10
    before = get(service, "red")
    sql(service, "UPDATE tag_models SET model = substr(model, 1, 999)")
    service.restart()
    assert get(service, "red") == before

    export(service.runtime, tmp_path / "a.tar")
    restore(service.runtime, tmp_path / "a.tar", RestoreOptions(replace=True))
    assert get(service, "red") == before
    assert service.job("features", features="shape")["state"] == "done"
    assert tagged(service, "red") >= {"0", "1", "2"} and len(verdicts(service)) == 2
    ok(service.http.delete(C), 204)
    assert sql(service, "SELECT * FROM tags") == sql(service, "SELECT * FROM draws") == []
    service.stop()


def test_roles_decide_who_reads_and_changes_searches_and_tags(service):
    def seen(caller):
        return ok(caller("GET", f"/searches/{id}"))["relevant"]

    def listed(caller):
        return [each["search_id"] for each in ok(caller("GET", "/searches"))["items"]]

    fill(service)
    owner, guest, editor, admin = (
        Caller(service, role=role) for role in ("search", "search", "write", "admin")
    )
    id = owner.search(like=["0-0"])
    ok(owner.mark(id, relevant=["0-8"]))
    ok(guest.mark(id, relevant=["0-16"]))
    assert [seen(each) for each in (owner, guest, editor)] == [["0-8", "0-16"], ["0-16"], []]
    assert [listed(each) for each in (owner, guest, editor, admin)] == [[id], [], [], [id]]

    refused(owner("PUT", "/tags/zero", json={"search_id": id}), 403)
    ok(editor("PUT", "/tags/zero", json={"search_id": id}), 201)
    assert ok(guest("GET", "/tags/zero"))["search_id"] == id
    for answer in (guest.mark(id, relevant=["1-1"]), guest.mark(id), guest("GET", f"/searches/{id}/picture")):
        refused(answer, 403, "'zero'")
    ok(editor.mark(id, irrelevant=["0-16"]))
    ok(owner.mark(id, relevant=["0-24"]))
    assert seen(editor) == ["0-8", "0-24"]
    refused(admin("DELETE", f"/searches/{id}"), 409, "'zero'")
    ok(editor("DELETE", "/tags/zero"), 204)
    ok(admin("DELETE", f"/searches/{id}"), 204)


def test_a_tag_keeps_its_lens_and_answers_when_its_images_are_gone(sqlite_service):
    service = sqlite_service
    service.create("vectors", dimensions=24)
    put(service, "empty", search_id=service.search(vector=CENTRES[0].tolist())["search_id"])
    assert review(service, "empty") == ids(ok(service.http.post(f"{C}/tags/empty/sample"))) == []
    service.put(points(range(40)))
    assert tagged(service, "empty") >= {"0-0", "0-8"}
    service.job("retrain", lens="own")
    first = put(service, "one", like=["1-1"], lens="own")
    assert put(service, "one", 200, like=["1-1"], lens="own") == first
    refused(service.http.delete("/v1/admin/collections/c/lenses/own"), 409, "'one'")

    ok(service.http.delete(f"{C}/images/1-1"), 204)
    tag = get(service, "one")
    assert (tag["count"], tag["remaining"]["high"], tagged(service, "one")) == (0, 39, set())
    assert len(review(service, "one", "empty", k=3)) == 3
    service.feedback(tag, relevant=["1-9", "1-17"])
    assert "1-25" in tagged(service, "one")
