import io
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from likelens.app.index.local import follower
from likelens.app.runtime import Runtime
from likelens.app.services.check.checking import check
from likelens.app.services.images.management import delete_images
from likelens.app.services.imports.importing import ImportOptions, import_folder
from likelens.app.services.jobs import Lease
from likelens.app.services.results import searching
from likelens.app.storage.database import Database
from likelens.app.storage.files.blobs import Blobs
from tests.support.library import fill, imported, mark, rankings, sql
from tests.support.pictures import COLOURS, PATTERNS, jpeg, write_files
from tests.support.service import C, ids, ok, refused


def best_for(service, data):
    best = ok(service.http.post(f"{C}/search/upload", files={"file": data}))["results"][0]
    return best["id"], round(best["score"], 3)


def spaces(service):
    return dict(sql(service, "SELECT space, count(*) FROM features GROUP BY space"))


def test_searches_and_writes_go_on_and_marks_survive(service, monkeypatch):
    monkeypatch.setattr(follower, "EXACT_ROWS", 3)  # so that the index is on disk, where `check` compares it
    fill(service, 6)
    relevant = mark(service, "0", "1")
    by_upload = ok(service.http.post(f"{C}/search/upload", files={"file": jpeg(5)}))
    lease_report, finishing = Lease.report, Lease.finishing

    def meanwhile(replaced, deleted, added):
        assert ok(service.http.get(C))["features"] == "classic"
        ok(service.upload(jpeg(20 + replaced), str(replaced)))
        ok(service.http.delete(f"{C}/images/{deleted}"), 204)
        ok(service.upload(jpeg(added), str(added)), 201)
        assert best_for(service, jpeg(added)) == (str(added), 1)

    def once_before(name, method, *changes):
        def patched(*given):
            monkeypatch.setattr(Lease, name, method)
            meanwhile(*changes)
            return method(*given)

        monkeypatch.setattr(Lease, name, patched)

    once_before("report", lease_report, 1, 2, 6)
    once_before("finishing", finishing, 3, 4, 7)
    assert service.job("features", features="shape")["state"] == "done"
    assert spaces(service) == {ok(service.http.get(C))["space"]: 6}
    assert ok(service.http.get(C))["features"] == "shape"
    for id, seed in {"1": 21, "3": 23, "6": 6, "7": 7}.items():
        assert best_for(service, jpeg(seed)) == (id, 1)
    assert relevant() == ["1"]
    assert ids(service.feedback(by_upload))[0] == "5"
    assert check(service.runtime, False).faults == []


def test_it_finishes_however_often_the_live_transform_is_refitted(service, monkeypatch):
    fill(service, 2)
    indexes = type(service.runtime.indexes)
    fit = indexes.fit

    def fit_and_grow(self, collection):
        fitted = fit(self, collection)
        for n in range(2, 9) if collection.features == "shape" and collection.size == 2 else ():
            ok(service.upload(jpeg(n), str(n)), 201)
            assert best_for(service, jpeg(n)) == (str(n), 1)
        return fitted

    monkeypatch.setattr(indexes, "fit", fit_and_grow)
    assert service.job("features", features="shape")["state"] == "done"
    assert best_for(service, jpeg(8)) == ("8", 1)


def test_uploads_that_never_pause_are_held_back_for_the_swap(service, monkeypatch):
    fill(service, 2)
    finishing, uploads = Lease.finishing, []

    def after_an_upload(*given):
        uploads.append(pool.submit(service.upload, jpeg(len(uploads) + 2)))
        if len(uploads) <= 3:
            uploads[-1].result()
        return finishing(*given)

    monkeypatch.setattr(Lease, "finishing", after_an_upload)
    with ThreadPoolExecutor(1) as pool:
        assert service.job("features", features="shape")["state"] == "done"
    assert [upload.result().status_code for upload in uploads] == [201] * 4
    assert spaces(service) == {ok(service.http.get(C))["space"]: 6}


def test_a_search_that_the_swap_overtakes_is_answered(sqlite_service, monkeypatch):
    fill(sqlite_service, 3)
    new_search = searching.new_search

    def overtaken(*given):
        monkeypatch.setattr(searching, "new_search", new_search)
        new = new_search(*given)
        assert sqlite_service.job("features", features="shape")["state"] == "done"
        return new

    monkeypatch.setattr(searching, "new_search", overtaken)
    assert best_for(sqlite_service, jpeg(1)) == ("1", 1)


def test_no_model_runs_and_no_file_is_touched_under_the_write_lock(sqlite_service, tmp_path, monkeypatch):
    service, held, under_lock = sqlite_service, threading.Event(), []
    write = Database.write

    @contextmanager
    def watched_write(self):
        with write(self) as connection:
            held.set()
            try:
                yield connection
            finally:
                held.clear()

    def watch(owner, name):
        method = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: under_lock.append(held.is_set()) or method(*a, **k))

    monkeypatch.setattr(Database, "write", watched_write)
    watch(Runtime, "extractor")
    for name in ("put", "has", "open", "remove", "owner"):
        watch(Blobs, name)
    fill(service, 2)
    imported(service, write_files(tmp_path / "photos", {"a.jpg": 8}))
    assert service.job("features", features="shape")["state"] == "done"
    ok(service.http.delete(f"{C}/images/0"), 204)
    service.runtime.blobs.put("originals", "a" * 64, io.BytesIO(b"orphan"))
    assert check(service.runtime, True).clean
    assert under_lock and not any(under_lock)


def test_a_deletion_leaves_the_files_that_an_upload_has_just_stored(service, monkeypatch):
    fill(service, 1)
    put = Blobs.put

    def put_and_delete(self, kind, *given):
        put(self, kind, *given)
        if kind == "thumbnails":
            delete_images(service.runtime, "c", ["0"])

    monkeypatch.setattr(Blobs, "put", put_and_delete)
    ok(service.upload(jpeg(0), "again"), 201)
    assert service.http.get(f"{C}/images/again/original").content == jpeg(0)
    ok(service.http.delete(f"{C}/images/again"), 204)
    assert not list(service.runtime.blobs.hashes("originals"))


def test_lenses_are_retrained_from_the_marks(sqlite_service):
    service, colours = sqlite_service, list(COLOURS)
    service.create("shape")
    for n in range(48):
        ok(service.upload(jpeg(n, colours[n % 4], PATTERNS[n % 3]), str(n)), 201)
    for query in range(24):
        page = service.search(like=[str(query)], k=47)
        alike = [id for id in ids(page) if int(id) % 3 == query % 3]
        service.feedback(page, relevant=alike, irrelevant=list(set(ids(page)) - set(alike)))
    assert service.job("retrain")["result"]["went_live"]
    [retraining] = service.job("features", features="classic")["result"]["retraining"]
    assert ok(service.http.get(f"/v1/jobs/{retraining}"))["result"]["went_live"]
    [lens] = ok(service.http.get(f"{C}/lenses"))["items"]
    assert (lens["marks"], lens["live"]) == (24 * 47, 2)
    assert lens["versions"][-1]["space"] == ok(service.http.get(C))["space"]
    assert [int(id) % 3 for id in ids(service.search(like=["45"], k=5))] == [0] * 5
    rollback = "/v1/admin/collections/c/lenses/default/rollback"
    refused(service.http.post(rollback, json={"version": 1}), 409, "other features")


def test_a_missing_original_leaves_the_features_and_keeps_the_work(service, tmp_path, monkeypatch):
    photos = write_files(tmp_path / "photos", {f"{n}.jpg": n for n in range(4)})
    _, found = imported(service, photos)
    before = rankings(service)
    (photos / "2.jpg").rename(tmp_path / "2.jpg")
    job = service.job("features", features="shape")
    assert job["state"] == "failed" and str(tmp_path / "photos/2.jpg") in job["result"]["error"]
    assert found["2.jpg"] not in job["result"]["error"]
    assert (rankings(service), sorted(spaces(service).values())) == (before, [3, 4])
    (tmp_path / "2.jpg").rename(photos / "2.jpg")
    (photos / "0.jpg").unlink()  # which is not needed again
    assert service.job("features", features="shape")["state"] == "done"


def test_an_import_under_way_goes_on_in_the_new_space(sqlite_service, tmp_path):
    fill(sqlite_service, 2)
    photos = write_files(tmp_path / "photos", {"a.jpg": 8})

    def report(done, total):
        if done == 0:
            sqlite_service.job("features", features="shape")

    assert import_folder(sqlite_service.runtime, "c", photos, ImportOptions(), report).added == 1
    assert spaces(sqlite_service) == {sqlite_service.runtime.collection("c").layout.space: 3}


def test_unknown_features_and_own_vectors_are_refused(sqlite_service):
    sqlite_service.create()
    for features, status in (("sift", 422), ("vectors", 409)):
        refused(
            sqlite_service.http.post("/v1/admin/collections/c/features", json={"features": features}), status
        )


def test_a_stored_picture_over_the_decoding_budget_is_shown_and_blocks_nothing(
    sqlite_service, tmp_path, monkeypatch
):
    service, large = sqlite_service, jpeg(1, size=(1_600, 1_200))
    photos = write_files(tmp_path / "photos", {"large.jpg": large, "small.jpg": jpeg(2)})
    _, id_of = imported(service, photos)
    crop = {"x": 0, "y": 0, "width": 0.5, "height": 0.5}
    page = service.feedback(
        service.search(like=[id_of["large.jpg"]], crop=crop), relevant=[id_of["small.jpg"]]
    )
    monkeypatch.setattr("likelens.core.images.readers.jpeg.MAX_MASTER_PIXELS", 1_000_000)
    refused(service.upload(large), 413)

    (photos / "large.jpg").touch()
    assert imported(service, photos, retry=True) == ({"unchanged": 2}, id_of)
    assert service.http.get(f"{C}/images/{id_of['large.jpg']}/preview").status_code == 200
    assert service.job("features", features="shape")["state"] == "done"
    assert best_for(service, jpeg(1))[0] == id_of["large.jpg"]
    assert service.http.get(f"{C}/searches/{page['search_id']}/picture").status_code == 200
    assert service.job("retrain")["state"] == "done"
