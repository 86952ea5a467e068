from likelens.app.index.local import follower
from likelens.app.services.check.checking import check
from likelens.app.services.imports.importing import ImportOptions, import_folder
from likelens.app.services.jobs import Lease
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

    monkeypatch.setattr(Lease, "report", lambda *given: meanwhile(1, 2, 6) or lease_report(*given))
    monkeypatch.setattr(Lease, "finishing", lambda *given: meanwhile(3, 4, 7) or finishing(*given))
    assert service.job("features", features="shape")["state"] == "done"
    assert spaces(service) == {ok(service.http.get(C))["space"]: 6}
    assert ok(service.http.get(C))["features"] == "shape"
    for id, seed in {"1": 21, "3": 23, "6": 6, "7": 7}.items():
        assert best_for(service, jpeg(seed)) == (id, 1)
    assert relevant() == ["1"]
    assert ids(service.feedback(by_upload))[0] == "5"
    assert check(service.runtime, False).faults == []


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
