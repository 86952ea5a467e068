"""A collection is gone at once, though its rows take many transactions."""

import threading

import pytest

from likelens.app.errors import DatabaseDown, NotFound
from likelens.app.schemas.collections import NewCollection
from likelens.app.services.check.checking import check
from likelens.app.services.collections import deleting
from likelens.app.services.collections.management import create_collection
from likelens.app.services.images import pictures
from likelens.app.storage.queries.content.image_writes import edit_images
from likelens.app.storage.queries.content.images import keys_of
from likelens.app.worker import Worker
from tests.support.library import fill, imported, mark, sql
from tests.support.pictures import jpeg, write_files
from tests.support.service import C, eventually, ids, ok, refused


def between_steps(monkeypatch, act):
    def chunks(keys, _):
        yield keys[:2]
        act()
        yield keys[2:]

    monkeypatch.setattr(deleting, "chunks", chunks)


def originals(service):
    return len(list(service.runtime.blobs.hashes("originals")))


def test_its_name_is_free_and_others_write_while_its_rows_go(service, monkeypatch):
    fill(service, 5)
    collection = service.runtime.collection("c")
    with service.runtime.database.read() as connection:
        [key] = keys_of(connection, collection, ["4"])

    def meanwhile():
        refused(service.http.post(f"{C}/search", json={"like": ["4"]}), 404, "no collection")
        assert ok(service.http.get("/v1/collections"))["items"] == []
        with pytest.raises(NotFound, match="deleted"), service.runtime.database.write() as connection:
            edit_images(connection, collection, {key: {"metadata": {}}})
        fill(service, 2)

    between_steps(monkeypatch, meanwhile)
    deleting.delete_collection(service.runtime, "c")
    assert ids(service.search(like=["0"])) == ["1"]
    assert service.http.get(f"{C}/images/1/original").content == jpeg(1)
    assert (sql(service, "SELECT count(*) FROM images"), originals(service)) == ([(2,)], 2)


def test_a_worker_finishes_a_deletion_that_was_cut_short(service, monkeypatch):
    def fail():
        raise DatabaseDown("The database does not answer.")

    fill(service, 5)
    mark(service, "3", "4")
    ok(service.http.post("/v1/admin/collections/c/retrain"), 202)
    with monkeypatch.context() as patch:
        between_steps(patch, fail)
        ok(service.http.delete(C), 204)
    left = [sql(service, f"SELECT count(*) FROM {table}")[0][0] for table in ("images", "marks", "jobs")]
    assert (left, check(service.runtime, repair=False).faults) == ([3, 0, 0], [])
    with Worker(service.runtime, runs_jobs=False):
        eventually(lambda: originals(service) == 0)
    assert sql(service, "SELECT id FROM collections") == sql(service, "SELECT key FROM images") == []


@pytest.mark.parametrize("work", ["import", "upload"])
def test_work_under_way_does_not_fill_a_later_collection_of_the_name(service, tmp_path, monkeypatch, work):
    open_picture, lock = pictures.open_picture, threading.Lock()

    def replace_collection(*given):
        with lock:
            if service.runtime.collection("c").uid == first.uid:
                deleting.delete_collection(service.runtime, "c")
                create_collection(service.runtime, NewCollection(name="c"))
        return open_picture(*given)

    service.create()
    first = service.runtime.collection("c")
    monkeypatch.setattr(pictures, "open_picture", replace_collection)
    if work == "upload":
        refused(service.upload(jpeg(1)), 404, "has been deleted")
    else:
        with pytest.raises(NotFound, match="has been deleted"):
            imported(service, write_files(tmp_path / "photos", {"1.jpg": 1, "2.jpg": 2}))
    assert service.count() == 0
