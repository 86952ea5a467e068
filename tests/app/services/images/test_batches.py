"""Calls on many images at once, and the numbers by which a caller follows a collection."""

import json

from tests.support.pictures import jpeg
from tests.support.service import C, ok, refused


def send(service, files, **form):
    """`files` are (path, bytes) pairs."""
    items = json.dumps([{"metadata": {"path": path}} for path, _ in files])
    parts = [("files", each) for each in files]
    return service.http.post(f"{C}/images/batch", files=parts, data={"items": items, **form})


def test_files_that_are_sent_again_are_stored_once_and_keep_their_edits(service):
    def statuses(files):
        results = ok(send(service, files, skip_stored="true"))["results"]
        return [each["status"] for each in results], [each["id"] for each in results]

    service.create()
    ok(service.upload(jpeg(1), "earlier", {"path": "a.jpg"}), 201)
    files = [("a.jpg", jpeg(1)), ("b.jpg", jpeg(1)), ("b.jpg", jpeg(1)), ("a.jpg", jpeg(2))]
    first, ids = statuses([*files, ("bad", b"text"), ("bad", b"text")])
    assert (first, ids[0], ids[1], service.count()) == ([200, 201, 200, 201, 422, 422], "earlier", ids[2], 3)

    ok(service.http.patch(f"{C}/images/{ids[1]}", json={"metadata": {"path": "renamed.jpg"}}))
    assert statuses(files) == ([200] * 4, ids[:4])
    assert ok(service.http.get(f"{C}/images/{ids[1]}"))["metadata"] == {"path": "renamed.jpg"}
    ok(send(service, files[:1]))
    assert service.count() == 4


def test_an_upload_for_a_deleted_collection_does_not_reach_its_namesake(sqlite_service):
    first = sqlite_service.create()["uid"]
    ok(sqlite_service.http.delete(C), 204)
    second = sqlite_service.create()["uid"]
    refused(send(sqlite_service, [("a.jpg", jpeg(1))], uid=first), 404, "has been deleted")
    assert sqlite_service.count() == 0
    ok(send(sqlite_service, [("a.jpg", jpeg(1))], uid=second))
    assert sqlite_service.count() == 1


def test_many_images_are_edited_and_read_and_each_write_raises_the_change(service):
    def read(**body):
        return {
            each["id"]: each["metadata"]
            for each in ok(service.http.post(f"{C}/images/get", json=body))["items"]
        }

    def edit(ids, metadata):
        return service.http.post(f"{C}/images/edit", json={"ids": ids, "metadata": metadata})

    changes = [service.create("vectors", dimensions=2)["change"]]
    service.put({"a": [1, 0], "b": [0, 1], "c": [1, 1]}, lambda id: {"name": id, "old": 1})
    changes.append(ok(service.http.get(C))["change"])
    assert ok(edit(["a", "gone", "b"], {"old": None, "new": 2})) == {"edited": 2, "unknown": ["gone"]}
    changes.append(ok(service.http.get(C))["change"])
    assert list(read(ids=["c", "gone", "a"]).items()) == [
        ("c", {"name": "c", "old": 1}),
        ("a", {"name": "a", "new": 2}),
    ]
    assert list(read(ids=["c", "b"], filter={"new": {"gte": 2}})) == ["b"]
    assert read(ids=[], filter={"new": 2}) == {}

    ok(edit(["b"], {"long": "x" * 40_000}))
    refused(edit(["a", "b"], {"longer": "x" * 40_000}), 413)
    assert read(ids=["a"]) == {"a": {"name": "a", "new": 2}}
    ok(service.http.delete(f"{C}/images/a"), 204)
    changes.append(ok(service.http.get(C))["change"])
    assert changes == sorted(set(changes))


def test_marks_are_saved_without_ranking_and_without_the_images_that_are_gone(service):
    service.create("vectors", dimensions=2)
    service.put({"a": [1, 0], "b": [0, 1], "c": [1, 1], "d": [1, 2]})
    page = service.search(like=["a"])
    path = f"{C}/searches/{page['search_id']}/marks"
    saved = ok(service.http.post(path, json={"relevant": ["b", "gone"], "irrelevant": ["c"]}))
    assert (saved["relevant"], saved["irrelevant"]) == (["b"], ["c"])
    assert ok(service.http.post(path, json={"unmark": ["c", "gone"]}))["irrelevant"] == []
    assert sorted(result["id"] for result in service.feedback(page)["results"]) == ["c", "d"]
    refused(service.http.post(path, json={"relevant": ["b"], "unmark": ["b"]}), 422, "more than one")
    refused(service.http.post(f"{C}/searches/gone/marks", json={}), 404)
