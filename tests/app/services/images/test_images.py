import io
import json
from urllib.parse import quote

import numpy as np
import pytest
from PIL import Image

from likelens.app.services.duplicates import copies
from likelens.core.retrieval.copies import copy_groups
from tests.support.pictures import draw, jpeg, saved
from tests.support.service import C, ids, ok, refused


def stored_files(service):
    folders = [service.runtime.data_dir / kind for kind in ("originals", "thumbnails")]
    return [path for folder in folders for path in folder.glob("*/*")]


def test_an_upload_comes_back_whole_after_a_restart(service):
    service.create()
    metadata = {"title": "Süßes \0 <b>", "z": [1, {"a": None}], "a": 1.5}
    assert ok(service.upload(jpeg(1), "one", metadata), 201)["id"] == "one"
    service.restart()
    image = ok(service.http.get(f"{C}/images/one", params={"vector": True}))
    assert list(image["metadata"].items()) == list(metadata.items())
    assert image["file"] == {"width": 96, "height": 72, "format": "JPEG", "file_size": len(jpeg(1))}
    assert {name: len(v) for name, v in image["features"].items()} == ok(service.http.get(C))["groups"]
    assert "features" not in ok(service.http.get(f"{C}/images/one"))
    assert service.http.get(f"{C}/images/one/original").content == jpeg(1)
    assert Image.open(io.BytesIO(service.http.get(f"{C}/images/one/thumbnail").content)).size == (96, 72)


def test_replacing_keeps_marks_and_drops_the_old_bytes(service):
    service.create()
    for seed in range(3):
        ok(service.upload(jpeg(seed), str(seed)), 201)
    page = service.feedback(service.search(like=["0"]), relevant=["1"])
    ok(service.upload(jpeg(7), "1"), 200)
    assert service.count() == 3
    assert len(stored_files(service)) == 6
    assert service.http.get(f"{C}/images/1/original").content == jpeg(7)
    assert ok(service.http.get(f"{C}/searches/{page['search_id']}"))["relevant"] == ["1"]


def test_deleting_removes_everything_unless_the_bytes_are_shared(service):
    service.create()
    for id in ("a", "b"):
        ok(service.upload(jpeg(1), id), 201)
    service.feedback(service.search(like=["b"]), relevant=["a"])
    ok(service.http.delete(f"{C}/images/a"), 204)
    assert service.http.get(f"{C}/images/b/original").content == jpeg(1)
    assert ok(service.http.get(f"{C}/marks"))["items"] == []
    assert ok(service.http.post(f"{C}/images/delete", json={"ids": ["a", "b"]})) == {
        "deleted": 1,
        "unknown": ["a"],
    }
    assert stored_files(service) == []
    with service.runtime.database.read() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM features").scalar() == 0
    refused(service.http.delete(f"{C}/images/a"), 404, "'a'")


def test_deleting_a_collection_removes_its_files_and_frees_its_name(service):
    service.create()
    ok(service.upload(jpeg(1), "a"), 201)
    service.search(like=["a"])
    ok(service.http.delete(C), 204)
    assert stored_files(service) == []
    service.create("vectors", dimensions=2)
    assert service.search(vector=[1, 0])["results"] == []


@pytest.mark.parametrize("id", ["a/b.jpg", "a/thumbnail", "../../etc/passwd", "100%2F", "é ?#", "delete"])
def test_any_id_can_be_addressed(sqlite_service, id):
    sqlite_service.create()
    ok(sqlite_service.upload(jpeg(2), "a"), 201)
    ok(sqlite_service.upload(jpeg(1), id), 201)
    url = f"{C}/images/{quote(id, safe='')}"
    assert ok(sqlite_service.http.get(url))["id"] == id
    assert sqlite_service.http.get(f"{url}/original").content == jpeg(1)
    ok(sqlite_service.http.delete(url), 204)


def test_bad_uploads_name_their_cause_and_store_nothing(service):
    service.create()
    huge = saved(Image.new("1", (20_000, 20_000)), "PNG")
    refused(service.upload(b"<html>"), 422, "not a picture")
    refused(service.upload(b""), 422, "empty")
    refused(service.upload(jpeg(1, size=(400, 300))[:3_000]), 422, "truncated")
    refused(service.upload(huge), 413, "megapixels")
    refused(service.upload(jpeg(1), "a\0b"), 422, "control")
    refused(service.upload(jpeg(1), "a", {"x": float("nan")}), 422, "nan")
    refused(service.upload(jpeg(1), "a", {"x": "y" * 70_000}), 413, "metadata")
    refused(service.upload(jpeg(1), "a", [1]), 422, "object")
    refused(service.http.put(f"{C}/vectors", json={"items": []}), 409, "upload pictures")
    assert (service.count(), stored_files(service)) == (0, [])


@pytest.mark.parametrize(
    ("vector", "cause"),
    [("[1, 2, 3]", "3 dimensions"), ("[1, NaN]", "finite"), ("[1, 1e39]", "above"), ("[0, 0]", "zeros")],
)
def test_one_bad_vector_refuses_the_whole_call(service, vector, cause):
    service.create("vectors", dimensions=2)
    body = f'{{"items": [{{"id": "good", "vector": [1, 2]}}, {{"id": "bad", "vector": {vector}}}]}}'
    headers = {"Content-Type": "application/json"}
    refused(service.http.put(f"{C}/vectors", content=body, headers=headers), 422, cause)
    refused(service.http.post(f"{C}/search", content=f'{{"vector": {vector}}}', headers=headers), 422, cause)
    assert service.count() == 0


def test_a_batch_keeps_each_good_file_with_its_own_id_and_vector(service):
    service.create()
    red, blue = jpeg(1, "red"), jpeg(1, "blue")
    files = [("files", (name, data)) for name, data in (("red", red), ("bad", b"junk"), ("blue", blue))]
    items = json.dumps([{"id": "r", "metadata": {"n": 1}}, {"id": "x"}, {"id": "b"}])
    for status in (201, 200):
        results = ok(service.http.post(f"{C}/images/batch", files=files, data={"items": items}))["results"]
        assert [(r["id"], r["status"]) for r in results] == [("r", status), ("x", 422), ("b", status)]
    for data, id in ((red, "r"), (blue, "b")):
        best = ok(service.http.post(f"{C}/search/upload", files={"file": data}))["results"][0]
        assert (best["id"], best["score"]) == (id, pytest.approx(1, abs=1e-4))


def test_listing_pages_through_a_filter(service):
    service.create("vectors", dimensions=2)
    service.put({str(n): [1, n] for n in range(25)}, lambda id: {"odd": int(id) % 2 == 1})
    seen, parameters = [], {"filter": '{"odd": true}', "limit": 5}
    while True:
        listed = ok(service.http.get(f"{C}/images", params=parameters))
        seen += [item["id"] for item in listed["items"]]
        if not listed["next_cursor"]:
            break
        parameters["cursor"] = listed["next_cursor"]
    assert (seen, listed["total"]) == ([str(n) for n in range(1, 25, 2)], 12)


def test_an_edit_of_metadata_shows_in_the_next_search(service):
    service.create("vectors", dimensions=2)
    service.put({"a": [1, 0], "b": [1, 1]}, lambda id: {"keep": 1, "drop": 2})
    assert ids(service.search(vector=[1, 0], filter={"new": 3})) == []
    ok(service.http.patch(f"{C}/images/b", json={"metadata": {"drop": None, "new": 3}}))
    [result] = service.search(vector=[1, 0], filter={"new": 3})["results"]
    assert (result["id"], result["metadata"]) == ("b", {"keep": 1, "new": 3})


def test_copies_are_grouped_collapsed_and_stay_dismissed(service):
    service.create()
    picture = draw(3, size=(320, 240))
    files = {
        "big": saved(picture),
        "small": saved(picture.resize((160, 120))),
        "other": jpeg(6),
        "query": jpeg(9),
    }
    for id, data in files.items():
        ok(service.upload(data, id), 201)
    [group] = ok(service.http.get(f"{C}/duplicates"))["groups"]
    assert ([image["id"] for image in group["images"]], group["exact"]) == (["big", "small"], False)
    collapsed = set(ids(service.search(like=["query"], collapse_copies=True)))
    assert collapsed in ({"big", "other"}, {"small", "other"})
    ok(service.http.post(f"{C}/duplicates/dismiss", json={"ids": ["big", "small"]}), 204)
    assert service.job("features", features="shape")["state"] == "done"
    service.restart()
    assert ok(service.http.get(f"{C}/duplicates"))["groups"] == []
    ok(service.upload(files["big"], "third"), 201)
    assert ok(service.http.get(f"{C}/duplicates"))["total"] == 1


def test_duplicates_that_follow_changes_are_those_found_from_scratch(service, monkeypatch):
    def groups():
        listed = ok(service.http.get(f"{C}/duplicates"))["groups"]
        return sorted(sorted(image["id"] for image in group["images"]) for group in listed)

    def put(id, seed, quality):
        assert service.upload(saved(draw(seed), quality=quality), str(id)).is_success
        seeds[str(id)] = seed

    rng, seeds, sizes = np.random.default_rng(0), {}, []
    monkeypatch.setattr(
        copies, "copy_groups", lambda rows, *more: sizes.append(len(rows)) or copy_groups(rows, *more)
    )
    service.create()
    for id in range(24):
        put(id, id % 18, 90)
    groups()
    for _ in range(25):
        id = rng.integers(30)
        if rng.random() < 0.4 and seeds.pop(str(id), None) is not None:
            ok(service.http.delete(f"{C}/images/{id}"), 204)
        else:
            put(id, int(rng.integers(20)), int(rng.choice([70, 90])))
        expected = [sorted(id for id in seeds if seeds[id] == seed) for seed in set(seeds.values())]
        assert groups() == sorted(group for group in expected if len(group) > 1)
    assert sizes[0] == 24 and max(sizes[1:]) < 12


def test_several_copies_that_arrive_together_find_their_older_original(sqlite_service):
    service, new = sqlite_service, [f"copy{n}" for n in range(6)]
    service.create()
    for id in range(24):
        ok(service.upload(saved(draw(id), quality=90), str(id)), 201)
    assert ok(service.http.get(f"{C}/duplicates"))["groups"] == []
    for id in new:
        ok(service.upload(saved(draw(3), quality=70), id), 201)
    [group] = ok(service.http.get(f"{C}/duplicates"))["groups"]
    assert sorted(image["id"] for image in group["images"]) == ["3", *new]
