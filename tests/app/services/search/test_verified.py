"""Verified results of detail searches, through the API."""

import json

import pytest

from likelens.app.services.images.management import locate
from tests.support.pictures import saved, textured
from tests.support.service import C, ids, ok

THING, SIZE, SIDE = textured(100, (240, 240)), (800, 600), 140
CORNERS = {"a": (80, 60), "b": (520, 390), "c": (300, 200)}


def scene(seed, corner=None):
    picture = textured(seed, SIZE)
    if corner:
        picture.paste(THING.resize((SIDE, SIDE)), corner)
    return saved(picture)


def true_box(id):
    x, y = CORNERS[id]
    return {"x": x / SIZE[0], "y": y / SIZE[1], "width": SIDE / SIZE[0], "height": SIDE / SIZE[1]}


def verified(page):
    found = [result for result in page["results"] if result["verified"]]
    for result in found:
        assert result["box"] == pytest.approx(true_box(result["id"]), abs=0.01)
    return {result["id"] for result in found}


def test_a_copy_is_verified_and_boxed_on_every_path(sqlite_service):
    service = sqlite_service
    service.create("dinov2", details=True)
    for seed, id in enumerate(["a", "b", "plain0", "plain1"]):
        ok(service.upload(scene(seed, CORNERS.get(id)), id, {"name": id}), 201)

    def search(**options):
        form = {"options": json.dumps({"match": "detail", **options})}
        return ok(service.http.post(f"{C}/search/upload", files={"file": saved(THING)}, data=form))

    assert verified(search()) == {"a", "b"}
    ok(service.upload(scene(9, CORNERS["c"]), "c"), 201)
    whole = search(explain=True)
    assert verified(whole) == set(ids(whole)[:3]) == set(CORNERS)
    best = whole["results"][0]
    assert sum(each["part"] for each in best["explanation"]["groups"]) == pytest.approx(
        best["score"], abs=1e-3
    )
    assert best["score"] > 1 > whole["results"][3]["score"]
    assert verified(search(filter={"name": "b"})) == {"b"}
    assert verified(service.search(like=["a"], crop=true_box("a"), match="detail")) == {"b", "c"}
    ok(service.upload(saved(THING), "thing"), 201)
    assert verified(service.search(like=["thing"], match="detail")) == set(CORNERS)
    ok(service.http.delete(f"{C}/images/thing"), 204)

    first = search(k=1)
    service.restart()
    assert ids(first) + ids(rest := service.search(cursor=first["next_cursor"], k=2)) == ids(whole)[:3]
    assert len(verified(rest)) == 2
    doubted = service.feedback(first, irrelevant=ids(first))
    assert doubted["results"][0]["score"] < rest["results"][0]["score"]
    (mark,) = ok(service.http.get(f"{C}/marks"))["items"]
    assert mark["box"] == first["results"][0]["box"]

    lost = locate(service.runtime, "c", "b")
    service.runtime.blobs.remove("thumbnails", lost.thumbnail_name)
    service.runtime.blobs.remove("originals", lost.sha256)
    service.restart()
    assert verified(page := search()) == {"a", "c"}
    assert "b" in ids(page)
    assert len(ids(service.search(like=["b"], match="detail"))) == 4
