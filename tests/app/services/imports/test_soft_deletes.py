"""A file that leaves and comes back keeps its image's id, metadata and marks."""

import shutil

import pytest

from likelens.app.services.backup.exporting import export
from likelens.app.services.backup.restoring import RestoreOptions, restore
from likelens.app.services.check.checking import check
from likelens.app.services.imports.importing import ImportOptions, import_folder
from tests.support.library import by_path, imported, mark, sql
from tests.support.pictures import draw, jpeg, saved, write_files
from tests.support.service import C, ids, ok, refused


@pytest.fixture
def photos(tmp_path):
    return write_files(
        tmp_path / "photos", {"share/1.jpg": 1, "share/2.jpg": 2} | {f"{n}.jpg": n for n in range(3, 8)}
    )


def worked_on(service, photos):
    """Import, edit and mark. Returns the ids, and a function that asserts that the file at a path kept all that."""
    _, found = imported(service, photos)
    query, liked = found["share/2.jpg"], found["share/1.jpg"]
    ok(service.http.patch(f"{C}/images/{liked}", json={"metadata": {"title": "Harbour"}}))
    search = service.feedback(service.search(like=[query]), relevant=[liked])["search_id"]

    def assert_work_kept(path):
        image, described = by_path(service)[path], ok(service.http.get(f"{C}/searches/{search}"))
        assert (image["id"], image["metadata"]["title"]) == (liked, "Harbour")
        assert (described["like"], described["relevant"]) == ([query], [liked])
        assert liked in ids(service.search(like=[query]))
        assert check(service.runtime, False).faults == []

    return found, assert_work_kept


def test_a_subfolder_leaves_the_results_and_comes_back_with_all_its_work(service, photos, tmp_path):
    found, assert_work_kept = worked_on(service, photos)
    (photos / "share").rename(tmp_path / "away")
    counts, left = imported(service, photos)
    assert (counts, service.count()) == ({"removed": 2, "unchanged": 5}, 5)
    assert set(ids(service.search(like=[found["3.jpg"]]))) == set(left.values()) - {found["3.jpg"]}
    refused(service.http.get(f"{C}/images/{found['share/1.jpg']}"), 404)
    assert len(list(service.runtime.data_dir.glob("thumbnails/*/*"))) == 5
    assert (imported(service, photos)[0], check(service.runtime, False).faults) == ({"unchanged": 5}, [])
    (tmp_path / "away").rename(photos / "share")
    assert (imported(service, photos), service.count()) == (({"added": 2, "unchanged": 5}, found), 7)
    assert_work_kept("share/1.jpg")


@pytest.mark.parametrize("how", ["renamed", "edited", "pruning", "around", "other features", "restored"])
def test_a_soft_deleted_image_comes_back_after_other_changes(service, photos, tmp_path, how):
    _, assert_work_kept = worked_on(service, photos)
    away, name = (photos / "share").rename(tmp_path / ".away"), "renamed" if how == "renamed" else "share"
    imported(service, photos)
    if how == "edited":
        write_files(away, {"1.jpg": saved(draw(1).convert("L"))})
    if how == "other features":
        assert service.job("features", features="shape")["state"] == "done"
    if how == "restored":
        assert export(service.runtime, tmp_path / ".all.tar").collections == {"c": 5}
        restore(service.runtime, tmp_path / ".all.tar", RestoreOptions(replace=True))
    away.rename(photos / name)
    counts, _ = imported(service, tmp_path if how == "around" else photos, prune=how == "pruning")
    assert (counts["added"], len(sql(service, "SELECT key FROM images"))) == (2, 7)
    assert_work_kept("photos/share/1.jpg" if how == "around" else f"{name}/1.jpg")


@pytest.mark.parametrize("old_one_first", [True, False])
def test_a_file_moves_to_another_imported_folder(sqlite_service, photos, tmp_path, old_one_first):
    found, assert_work_kept = worked_on(sqlite_service, photos)
    other = write_files(tmp_path / "other", {"9.jpg": 9})
    ok(sqlite_service.http.delete(f"{C}/images/{found['4.jpg']}"), 204)
    imported(sqlite_service, other)
    (photos / "share").rename(other / "kept")
    (photos / "4.jpg").rename(other / "4.jpg")
    shutil.copy2(photos / "3.jpg", other / "copy.jpg")
    for folder in (photos, other) if old_one_first else (other, photos):
        _, now = imported(sqlite_service, folder)
    assert now["3.jpg"] == found["3.jpg"] != now["copy.jpg"] and "4.jpg" not in now
    assert_work_kept("kept/1.jpg")


def test_a_deleted_image_stays_out_when_its_subfolder_comes_back(sqlite_service, photos, tmp_path):
    _, found = imported(sqlite_service, photos)
    ok(sqlite_service.http.delete(f"{C}/images/{found.pop('share/1.jpg')}"), 204)
    (photos / "share").rename(tmp_path / "away")
    imported(sqlite_service, photos)
    (tmp_path / "away").rename(photos / "share")
    assert imported(sqlite_service, photos)[1] == found


def test_an_upload_keeps_the_id_that_it_took_meanwhile(sqlite_service, photos):
    _, found = imported(sqlite_service, photos)
    relevant = mark(sqlite_service, found["3.jpg"], found["4.jpg"])
    (photos / "4.jpg").unlink()
    imported(sqlite_service, photos)
    ok(sqlite_service.upload(jpeg(20), found["4.jpg"]), 201)
    assert relevant() == []
    _, now = imported(sqlite_service, write_files(photos, {"4.jpg": 4}))
    assert (now[None], relevant()) == (found["4.jpg"], [now["4.jpg"]])


def test_retraining_and_feedback_ignore_soft_deleted_images(sqlite_service, photos):
    _, found = imported(sqlite_service, photos)
    liked = [found["share/1.jpg"], found["4.jpg"]]
    page = sqlite_service.feedback(
        sqlite_service.search(like=[found["3.jpg"]]), relevant=liked, irrelevant=[found["5.jpg"]]
    )
    sql(
        sqlite_service,
        "INSERT INTO pairs SELECT lenses.id, a.key, b.key, 1 FROM lenses, images a, images b WHERE a.key < b.key",
    )
    shutil.rmtree(photos / "share")
    imported(sqlite_service, photos)
    assert set(ids(sqlite_service.feedback(page, relevant=[found["6.jpg"]]))) <= {found["7.jpg"]}
    assert sqlite_service.job("retrain")["state"] == "done"


@pytest.mark.parametrize("by_pruning", [True, False])
def test_pruning_or_deleting_the_collection_purges_soft_deleted_images(service, photos, by_pruning):
    worked_on(service, photos)
    shutil.rmtree(photos / "share")
    imported(service, photos)
    assert len(ok(service.http.get(f"{C}/marks"))["items"]) == 1
    if by_pruning:
        imported(service, photos, prune=True)
    else:
        ok(service.http.delete(C), 204)
    assert (sql(service, "SELECT * FROM marks"), len(sql(service, "SELECT * FROM images"))) == (
        [],
        5 * by_pruning,
    )


def test_a_search_by_a_crop_outlives_a_change_of_features_while_its_file_is_away(service, photos, tmp_path):
    _, found = imported(service, photos)
    crop = {"like": [found["share/1.jpg"]], "crop": [0, 0, 1, 1]}
    page = service.search(**crop)
    (photos / "share").rename(tmp_path / "away")
    imported(service, photos)
    assert service.job("features", features="shape")["state"] == "done"
    service.feedback(page)
    (tmp_path / "away").rename(photos / "share")
    imported(service, photos)
    explained = service.feedback(page, explain=True)["results"][0]["explanation"]
    assert [example["id"] for example in explained["examples"]] == [None]
    assert len(ids(service.feedback(page))) == 6


@pytest.mark.parametrize("prune", [False, True])
def test_a_move_by_copying_and_deleting_keeps_the_work(service, photos, prune):
    found, assert_work_kept = worked_on(service, photos)
    shutil.copy(photos / "share/1.jpg", photos / "sorted.jpg")
    imported(service, photos)
    (photos / "share/1.jpg").unlink()
    assert imported(service, photos, prune=prune)[1]["sorted.jpg"] == found["share/1.jpg"]
    assert_work_kept("sorted.jpg")
    assert imported(service, photos)[0] == {"unchanged": 7}


@pytest.mark.parametrize("how", ["marked", "an example", "edited"])
def test_a_copy_that_is_in_use_is_not_taken_over(service, photos, how):
    worked_on(service, photos)
    shutil.copy(photos / "share/1.jpg", photos / "sorted.jpg")
    _, found = imported(service, photos)
    if how == "edited":
        write_files(photos, {"sorted.jpg": saved(draw(1), "PNG")})
    else:
        mark(service, *[found["3.jpg"], found["sorted.jpg"]][:: 1 if how == "marked" else -1])
    (photos / "share/1.jpg").unlink()
    del found["share/1.jpg"]
    assert (imported(service, photos)[1], service.count()) == (found, 7)


def test_pruning_spares_a_soft_deleted_image_whose_file_is_back_but_unreadable(service, photos):
    _, assert_work_kept = worked_on(service, photos)
    (photos / "share/1.jpg").unlink()
    imported(service, photos)
    (photos / "share/1.jpg").write_bytes(jpeg(1)[:300])
    for _ in range(2):
        imported(service, photos, prune=True)
    write_files(photos, {"share/1.jpg": 1})
    imported(service, photos)
    assert_work_kept("share/1.jpg")


def test_an_upload_that_replaces_an_image_during_an_import_stays(service, photos):
    def upload_once(*_):
        for id in () if uploaded else (found[f"{n}.jpg"] for n in (3, 4, 5)):
            uploaded[id] = jpeg(100 + len(uploaded))
            ok(service.upload(uploaded[id], id))

    (_, found), uploaded = imported(service, photos), {}
    (photos / "3.jpg").unlink()
    (photos / "4.jpg").rename(photos / "moved.jpg")
    write_files(photos, {"5.jpg": 55})
    import_folder(service.runtime, "c", photos, ImportOptions(), upload_once)
    assert len(uploaded) == 3
    assert {id: service.http.get(f"{C}/images/{id}/original").content for id in uploaded} == uploaded
    assert check(service.runtime, False).faults == []
