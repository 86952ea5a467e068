"""Groups and the map, through the REST API."""

import numpy as np
import pytest

from likelens.app.services.check.checking import check
from likelens.app.services.explore import mapping
from likelens.core.errors import Unavailable
from likelens.core.maps import atlas
from tests.support.library import sql, trained
from tests.support.service import C, ok, refused

KINDS = ["ant", "bee", "cat", "dog"]


def add(service, numbers, kind=lambda number: number % 4):
    rng = np.random.default_rng(numbers[0])
    vectors = {str(n): np.eye(20)[kind(n)] + 0.05 * rng.normal(size=20) for n in numbers}
    service.put(vectors, lambda id: {"kind": KINDS[kind(int(id))], "all": "same", "number": int(id)})


def ask(service, what, **body):
    return ok(service.http.post(f"{C}/{what}", json=body))


def ready(service, what, **body):
    ask(service, what, **body)
    service.run_jobs()
    answer = ask(service, what, **body)
    assert answer["status"]["state"] == "ready"
    return answer


def places(answer):
    return dict(zip(answer["ids"], zip(answer["x"], answer["y"], strict=True), strict=True))


def sizes(answer):
    return {group["name"]: group["size"] for group in answer["groups"]}


@pytest.fixture(autouse=True)
def _few_landmarks(monkeypatch):
    monkeypatch.setattr(atlas, "LANDMARKS", 60)
    monkeypatch.setattr(atlas, "_QUICK", 50)


@pytest.fixture
def animals(sqlite_service):
    sqlite_service.create("vectors", dimensions=20)
    add(sqlite_service, range(120))
    return sqlite_service


def test_groups_are_made_by_one_job_follow_the_filter_and_outlive_a_restart(service):
    service.create("vectors", dimensions=20)
    assert ready(service, "groups")["groups"] == []
    add(service, range(120))
    for _ in range(2):
        assert ask(service, "groups")["status"].items() >= {"state": "working", "unplaced": 120}.items()
    assert sql(service, "SELECT count(*) FROM jobs WHERE state = 'queued'") == [(1,)]
    found = ready(service, "groups", count=4)
    assert sizes(found) == dict.fromkeys(KINDS, 30)
    assert all(
        image["metadata"]["kind"] == each["name"] for each in found["groups"] for image in each["typical"]
    )
    assert sizes(ask(service, "groups", count=2, filter={"number": {"in": [0, 4, 8, 2, 6]}})) == {
        "ant": 3,
        "cat": 2,
    }
    group = found["groups"][0]
    assert sum(each["size"] for each in ask(service, "groups", group=group["id"], count=3)["groups"]) == 30

    first = ask(service, "map/images", group=group["id"], limit=20)
    service.restart()
    assert ask(service, "groups", count=4) == found
    rest = ask(service, "map/images", group=group["id"], cursor=first["next_cursor"])
    members = {image["id"]: image["metadata"]["kind"] for image in first["items"] + rest["items"]}
    assert list(members.values()) == [group["name"]] * 30
    ok(service.http.delete(C), 204)
    assert sql(service, "SELECT count(*) FROM maps") == [(0,)]


def test_points_are_sampled_coloured_and_lassoed(animals):
    refused(animals.http.post(f"{C}/map/images", json={}), 409, "no map yet")
    whole = ready(animals, "map", field="kind")
    assert whole["values"] == [KINDS[int(id) % 4] for id in whole["ids"]]
    sample = ask(animals, "map", limit=10)
    assert sample["ids"] == whole["ids"][:10] and sample["total"] == 120
    cats = np.array([at for id, at in places(whole).items() if int(id) % 4 == 2])
    (left, top), (right, bottom) = cats.min(axis=0) - 1e-4, cats.max(axis=0) + 1e-4
    inside = ask(animals, "map/images", lasso=[[left, top], [right, top], [right, bottom], [left, bottom]])
    assert [image["metadata"]["kind"] for image in inside["items"]] == ["cat"] * 30
    assert ask(animals, "map", window=[[right, bottom], [left, top]])["ids"] == [
        i["id"] for i in inside["items"]
    ]
    page = animals.search(like=["2"], k=3)
    scored = ask(animals, "map", search_id=page["search_id"])
    scores = dict(zip(scored["ids"], scored["values"], strict=True))
    assert all(scores[each["id"]] == pytest.approx(each["score"], abs=1e-4) for each in page["results"])


def test_few_changes_leave_the_map_as_it_is_and_many_lay_it_out_anew(animals):
    before, groups = ready(animals, "map"), ask(animals, "groups", count=4)
    ok(animals.http.delete(f"{C}/images/3"), 204)
    assert "3" not in ask(animals, "map")["ids"]
    ok(animals.http.post(f"{C}/images/edit", json={"ids": before["ids"], "metadata": {"seen": True}}))
    add(animals, [0, 200, 201], lambda number: 2)
    after = ready(animals, "map")
    assert (
        places(after).items() >= {id: at for id, at in places(before).items() if id not in ("0", "3")}.items()
    )
    assert sizes(ask(animals, "groups", count=4)) == {"ant": 29, "bee": 30, "cat": 33, "dog": 29}
    add(animals, range(300, 340))
    assert ready(animals, "map")["status"]["layout"] != before["status"]["layout"]
    refused(animals.http.post(f"{C}/map/images", json={"group": groups["groups"][0]["id"]}), 404, "anew")
    assert sql(animals, "SELECT count(*) FROM maps") == [(1,)]


def test_groups_follow_the_lens(sqlite_service):
    def purity():
        found = ready(sqlite_service, "map", field="kind", count=4)
        kinds = [np.array(found["values"])[np.array(found["groups"]) == id] for id in set(found["groups"])]
        return sum(np.bincount(each).max() for each in kinds) / 160

    trained(sqlite_service)
    taught = purity()
    ok(sqlite_service.http.post("/v1/admin/collections/c/lenses/default/rollback"))
    assert taught > 0.9 and purity() < 0.6


def test_a_failed_job_is_reported_and_a_damaged_map_is_made_again(animals, monkeypatch):
    def fail(*_):
        raise Unavailable("No room.")

    with monkeypatch.context() as patched:
        patched.setattr(atlas, "lay_out", fail)
        ask(animals, "map")
        animals.run_jobs()
        assert ask(animals, "map")["status"].items() >= {"state": "failed", "error": "No room."}.items()
    monkeypatch.setattr(mapping, "_RETRY_SECONDS", -1e6)
    ready(animals, "map")
    sql(animals, "UPDATE maps SET model = substr(model, 1, 300)")
    animals.restart()
    assert [fault.kind for fault in check(animals.runtime, repair=False).faults] == ["map"]
    assert ready(animals, "map")["total"] == 120


def test_a_shortlisted_collection_is_mapped_sorted_and_exported(shortlisting):
    shortlisting.create("vectors", dimensions=20)
    add(shortlisting, range(160))
    assert sizes(ready(shortlisting, "groups", count=2, filter={"kind": {"in": KINDS[:2]}})) == {
        "ant": 40,
        "bee": 40,
    }
    assert len(ask(shortlisting, "map/ids", filter={"kind": "cat"})["ids"]) == 40
    search_id = shortlisting.search(like=["2"])["search_id"]
    assert None not in ask(shortlisting, "map", search_id=search_id)["values"]
    assert len(shortlisting.http.post(f"{C}/export", json={"search_id": search_id}).text.splitlines()) == 161
    assert ok(shortlisting.http.get(f"{C}/images", params={"sort": "newest"}))["items"][0]["id"] == "159"
