"""Detail searches through the API, with the quickest model that has regions."""

import csv
import io

import pytest

from likelens.app.index.details import blocks, follower
from likelens.app.services.backup.exporting import export
from likelens.app.services.backup.restoring import RestoreOptions, restore
from likelens.app.services.check.checking import check
from likelens.app.settings import Settings
from likelens.app.storage.queries.content.image_writes import put_details
from likelens.app.storage.queries.content.regions import Details
from likelens.app.storage.queries.feedback.marks import marks_by_search
from tests.support.scenes import PLACES, SHARE, add_scenes, holds_emblem, scene, search_emblem
from tests.support.service import C, Service, ids, ok, refused

CROP_OF_A = {"like": ["a"], "crop": [*PLACES["a"], SHARE, SHARE], "match": "detail"}


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """For tests that leave the images as they are."""
    service = Service(data_dir=tmp_path_factory.mktemp("details"))
    assert service.create("dinov2", details=True)["details"]
    add_scenes(service)
    yield service
    service.stop()


def boxes(page):
    return {result["id"]: result["box"] for result in page["results"]}


def test_an_upload_or_a_crop_finds_and_boxes_the_scenes_that_hold_it(scenes):
    for page, expected in ((ok(search_emblem(scenes)), "abcd"), (scenes.search(**CROP_OF_A), "bcd")):
        assert set(ids(page)[: len(expected)]) == set(expected)
        assert all(holds_emblem(id, boxes(page)[id]) for id in expected)
        assert not any(result["verified"] for result in page["results"][len(expected) :])
    assert "box" not in scenes.search(like=["a"])["results"][0]
    assert len(boxes(scenes.search(like=["a", "b"], unlike=["plain0"], match="detail"))) == 7


def test_an_export_has_the_boxes(scenes):
    first = scenes.search(**CROP_OF_A)
    expected = boxes(first) | boxes(scenes.feedback(first, relevant=["b"]))
    expected["a"] = dict(zip(expected["b"], CROP_OF_A["crop"], strict=True))
    table = scenes.http.post(f"{C}/export", json={"search_id": first["search_id"]}).text
    rows = csv.DictReader(table.removeprefix("\ufeff").splitlines())
    assert {
        row["id"]: {side: float(row[f"box_{side}"]) for side in expected["a"]} for row in rows
    } == expected


def test_the_options_of_a_page_apply(scenes):
    whole = ok(search_emblem(scenes, explain=True, suggest=2))
    for result in whole["results"]:
        for split in result["explanation"]["groups"], result["explanation"]["examples"]:
            assert sum(each["part"] for each in split) == pytest.approx(result["score"], abs=1e-3)
    assert [each["box"] for each in whole["suggestions"]]

    page = ok(search_emblem(scenes, k=4))
    paged = boxes(page)
    while page["next_cursor"]:
        paged |= boxes(page := scenes.search(cursor=page["next_cursor"]))
    assert list(paged.items()) == list(boxes(whole).items())

    odd = [each["id"] for each in whole["results"] if each["metadata"]["side"] == "odd"]
    assert ids(ok(search_emblem(scenes, filter={"side": "odd"}, collapse_copies=True))) == odd
    even = next(id for id in ids(whole) if id not in odd)
    assert set(ids(ok(search_emblem(scenes, group_by="side")))) == {odd[0], even}
    assert set(ids(ok(search_emblem(scenes, min_score=whole["results"][3]["score"])))) == set(PLACES)
    assert boxes(ok(search_emblem(scenes, keywords="odd"))) == boxes(whole)
    named = ok(search_emblem(scenes, keywords="plain0", suggest=1, explain=True))
    assert ids(named) == ["plain0", *(id for id in ids(whole) if id != "plain0")]
    after = scenes.feedback(named, relevant=["a"], irrelevant=["plain0"])
    assert set(ids(after)[:3]) == set("bcd") and all(holds_emblem(id, boxes(after)[id]) for id in "bcd")

    refused(search_emblem(scenes, measure="l1"), 422, "boosted")
    refused(scenes.http.post(f"{C}/search", json={"vector": [1] * 384, "match": "detail"}), 422, "vector")


def test_a_mark_is_about_the_part_that_matched_and_teaches_no_lens(scenes):
    first = ok(search_emblem(scenes))
    second = scenes.feedback(first, relevant=["a", "b"], irrelevant=["plain0"], explain=True)
    assert set(ids(second)[:2]) == {"c", "d"}
    assert all(holds_emblem(id, boxes(second)[id]) for id in "cd")
    assert {"a", "b"} <= {each["id"] for each in second["results"][0]["explanation"]["examples"]}

    scenes.feedback(first, relevant=["c"], irrelevant=["b"])
    marks = ok(scenes.http.get(f"{C}/marks", params={"search_id": first["search_id"]}))
    expected = {id: boxes(first)[id] for id in ("a", "b", "plain0")} | {"c": boxes(second)["c"]}
    assert {mark["image_id"]: mark["box"] for mark in marks["items"]} == expected
    table = scenes.http.post(f"{C}/export", json={"search_id": first["search_id"]}).content.decode(
        "utf-8-sig"
    )
    exported = {
        row["id"]: {name: float(row[f"box_{name}"]) for name in expected["a"]}
        for row in csv.DictReader(table.splitlines())
        if row["box_x"]  # the upload has a row too
    }
    assert exported.items() > expected.items()
    with scenes.runtime.database.read() as connection:
        assert not marks_by_search(connection, scenes.runtime.collection("c").lens_id)
    assert scenes.job("retrain")["state"] == "done"


def test_details_and_their_marks_survive_an_archive(scenes, service, tmp_path):
    page = scenes.feedback(ok(search_emblem(scenes)), relevant=["a"])
    export(scenes.runtime, tmp_path / "all.tar")
    restore(service.runtime, tmp_path / "all.tar", RestoreOptions())
    assert service.feedback(page)["results"] == page["results"]

    ok(service.http.delete(f"{C}/images/b"), 204)
    collection = service.runtime.collection("c")
    with service.runtime.database.write() as connection:
        put_details(
            connection,
            collection,
            {service.runtime.indexes.details(collection).keys[0].item(): Details(b"", b"")},
        )
    assert [(each.kind, each.image, each.repaired) for each in check(service.runtime, True).faults] == [
        ("details", "a", True)
    ]
    assert not check(service.runtime, False).faults


def test_a_job_adds_details_and_the_index_follows_every_change(sqlite_service, monkeypatch):
    monkeypatch.setattr(follower, "MEMORY_ROWS", 3)
    monkeypatch.setattr(follower, "BLOCK_ROWS", 4)
    service = sqlite_service
    assert not service.create("dinov2")["details"]
    add_scenes(service, plain=3)
    refused(search_emblem(service), 409, "likelens collections details c")
    before = service.search(like=["a"])["results"]
    job = service.job("details")
    assert (job["kind"], job["state"], ok(service.http.get(C))["details"]) == ("details", "done", True)
    assert service.search(like=["a"])["results"] == before

    def found():
        page = ok(search_emblem(service))
        assert len(page["results"]) == service.count()
        return page["results"]

    ok(service.upload(scene(20, PLACES["b"]), "new"), 201)
    assert {each["id"] for each in found()[:5]} == {*"abcd", "new"}
    ok(service.upload(scene(21), "a"))
    ok(service.http.delete(f"{C}/images/b"), 204)
    latest = found()
    assert {each["id"] for each in latest[:3]} == {"c", "d", "new"}

    stored = blocks.stored_blocks(service.runtime.indexes.details_folder(service.runtime.collection("c")))
    service.restart()
    with (stored[-1] / "records.npy").open("r+b") as file:
        file.seek(-8, io.SEEK_END)
        file.write(b"damaged!")
    assert [fault.kind for fault in check(service.runtime, False).faults] == ["index"]
    assert found() == latest
    assert not check(service.runtime, False).faults

    page = ok(search_emblem(service))
    assert service.job("features", features="classic")["result"]["details"] is False
    refused(service.http.post(f"{C}/feedback", json={"search_id": page["search_id"]}), 409, "siglip2")
    refused(service.http.post("/v1/admin/collections/c/details"), 422, "not classic")


def test_the_default_features_have_details_that_words_find(tmp_path):
    service = Service(data_dir=tmp_path, features=Settings.model_fields["features"].default)
    assert ok(service.http.post("/v1/collections", json={"name": "c"}), 201)["details"]
    assert service.search(text="a smiley face", match="detail")["results"] == []
    add_scenes(service, plain=2)
    for page in (
        service.search(text="a smiley face", match="detail"),
        ok(search_emblem(service, text="a face")),
    ):
        assert set(ids(page)[:4]) == set(PLACES)
        assert all(holds_emblem(id, boxes(page)[id]) for id in PLACES)
    assert not service.feedback(page, relevant=["a"], filter={"side": "none"})["results"]
    service.stop()
