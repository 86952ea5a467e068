import errno
import io
import os
import shutil
from itertools import chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import IFD, Base

from likelens.app.errors import Conflict, NotFound
from likelens.app.services.check.checking import check
from likelens.app.services.imports import reading
from likelens.app.services.imports.planning.plan import MoveCandidates, make_plan
from likelens.app.services.imports.planning.scan import Listing
from likelens.app.storage.files.roots import FileStat
from likelens.app.storage.queries.content.folders import ImportedImage
from likelens.core.images.readers import table
from tests.support.library import by_path, imported, mark, spy, sql
from tests.support.pictures import draw, jpeg, saved, write_files
from tests.support.service import C, bearer, ids, ok, refused

IMPORT = "/v1/admin/collections/c/import"


@pytest.fixture
def photos(tmp_path):
    return write_files(
        tmp_path / "photos", {"a/1.jpg": 1, "a/2.jpg": 2, "b/3.jpg": 3, "4.jpg": 4, "5.jpg": 5}
    )


def state_of(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")
    }


def original(service, id):
    return service.http.get(f"{C}/images/{id}/original").content


def test_a_second_run_opens_no_file_and_nothing_is_changed_or_copied(service, photos, monkeypatch):
    write_files(photos, {"notes.txt": b"hello", "bad.jpg": b"junk", "raw.NEF": b"II*\0", "no ending": 6})
    os.mkfifo(photos / "pipe.jpg")
    os.utime(photos / "4.jpg", (0, 10**10))
    before = state_of(photos)
    first, found = imported(service, photos)
    assert (first["added"], first["ignored"]) == (6, 1)
    assert [entry["path"] for entry in first["skipped"]] == ["bad.jpg", "raw.NEF"]
    opened, change = spy(monkeypatch, reading, "open_within"), service.runtime.collection("c").change
    assert imported(service, photos) == ({"unchanged": 6, "ignored": 1, "skipped": first["skipped"]}, found)
    assert (opened, service.runtime.collection("c").change, state_of(photos)) == ([], change, before)
    assert not (service.runtime.data_dir / "originals").exists()


def test_changed_moved_swapped_and_removed_files(service, photos, monkeypatch):
    _, old = imported(service, photos)
    ok(service.http.patch(f"{C}/images/{old['a/1.jpg']}", json={"metadata": {"tags": ["mine"]}}))
    relevant = mark(service, old["a/2.jpg"], old["a/1.jpg"])
    extracted = spy(monkeypatch, reading, "read_pages")
    for source, target in [("4.jpg", "x"), ("5.jpg", "4.jpg"), ("x", "5.jpg"), ("a/2.jpg", "b/2.jpg")]:
        (photos / source).rename(photos / target)
    (photos / "b/3.jpg").unlink()
    write_files(photos, {"a/1.jpg": saved(draw(1).resize((50, 40))), "a/2.jpg": 12})
    counts, new = imported(service, photos)
    assert (counts, len(extracted)) == ({"added": 1, "updated": 1, "moved": 3, "removed": 1}, 2)
    assert [new[p] for p in ("a/1.jpg", "b/2.jpg", "4.jpg", "5.jpg")] == [
        old[p] for p in ("a/1.jpg", "a/2.jpg", "5.jpg", "4.jpg")
    ]
    assert all(original(service, id) == (photos / path).read_bytes() for path, id in new.items())
    assert by_path(service)["a/1.jpg"]["metadata"].items() >= {"width": 50, "tags": ["mine"]}.items()
    assert by_path(service)["b/2.jpg"]["metadata"]["folder"] == "b"
    assert relevant() == [old["a/1.jpg"]]
    assert set(ids(service.search(like=[new["4.jpg"]]))) == set(new.values()) - {new["4.jpg"]}
    assert len(list(service.runtime.data_dir.glob("thumbnails/*/*"))) == 5
    assert check(service.runtime, False).faults == []


FOLDERS = st.dictionaries(st.sampled_from([b"1", b"2", b"a/1", b"a/2", b"b/1", b"b/2"]), st.integers(0, 3))


@settings(max_examples=300)
@given(FOLDERS, FOLDERS, st.booleans())
def test_a_plan_accounts_for_each_file_and_image_once_and_reads_no_known_bytes(before, after, prune):
    """A file's content is a number, which is also its time and its hash."""
    known = [ImportedImage(key, str(key), str(c), path, 1, c) for key, (path, c) in enumerate(before.items())]
    listing = Listing({path: FileStat(1, content) for path, content in after.items()})
    plan = make_plan(
        listing,
        known,
        [],
        lambda sizes: MoveCandidates(),
        lambda paths: {p: str(after[p]) for p in paths},
        prune=prune,
    )
    same = [image for image in known if after.get(image.path) == before[image.path]]
    lost = [*chain(*plan.to_read.values()), *plan.gone, *plan.missing]
    assert sorted([*same, *plan.matched.values(), *lost]) == known
    assert sorted([*(image.path for image in same), *plan.matched, *plan.to_read]) == sorted(after)
    assert all(image.sha256 == str(after[path]) for path, image in plan.matched.items())
    assert not {str(after[path]) for path in plan.to_read} & {image.sha256 for image in lost}
    assert not (prune and plan.missing) and not any(image.path in after for image in plan.missing)
    assert prune or 2 * sum(image.path not in after for image in plan.gone) <= len(known)


def test_a_mostly_empty_or_missing_folder_deletes_nothing_until_pruned(service, photos):
    _, found = imported(service, photos)
    shutil.rmtree(photos / "a")
    (photos / "5.jpg").rename(photos / "6.jpg")
    (photos / "4.jpg").unlink()
    counts, _ = imported(service, photos)
    assert (counts, service.count()) == ({"moved": 1, "unchanged": 1, "missing": 3}, 5)
    counts, left = imported(service, photos, prune=True)
    assert (counts["removed"], left) == (3, {"b/3.jpg": found["b/3.jpg"], "6.jpg": found["5.jpg"]})
    shutil.rmtree(photos)
    for folder, prune in ((photos, False), (photos / "typo", True)):
        with pytest.raises(NotFound, match="drive"):
            imported(service, folder, prune=prune)
    assert service.count() == 2
    assert (imported(service, photos, prune=True)[1], sql(service, "SELECT * FROM folders")) == ({}, [])


def test_an_empty_mount_point_inside_the_folder_deletes_nothing(sqlite_service, photos):
    same = jpeg(0, size=(8, 8))
    imported(
        sqlite_service,
        write_files(photos, {f"{part}/{n}.jpg": same for part in ("usb", "disk") for n in range(20)}),
    )
    shutil.rmtree(photos / "usb")
    write_files(photos, {"usb/.mountpoint": b""})
    (photos / "4.jpg").unlink()
    assert imported(sqlite_service, photos)[0] == {"unchanged": 24, "removed": 1, "missing": 20}


def test_a_file_that_became_unreadable_keeps_its_image_until_it_is_fixed(sqlite_service, photos):
    _, found = imported(sqlite_service, photos)
    write_files(photos, {"4.jpg": jpeg(9)[:700]})
    for _ in range(2):
        counts, kept = imported(sqlite_service, photos)
        assert (counts["skipped"][0]["path"], kept) == ("4.jpg", found)
    write_files(photos, {"4.jpg": saved(draw(4), "PNG")})
    assert imported(sqlite_service, photos) == ({"updated": 1, "unchanged": 4}, found)


def test_a_drive_that_fails_in_the_middle_of_a_file_is_tried_again(sqlite_service, photos, monkeypatch):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch:
        patch.setattr(reading, "open_within", lambda *place: Failing())
        reasons = {entry["reason"] for entry in imported(sqlite_service, photos)[0]["skipped"]}
    assert reasons == {"The file cannot be read: Input/output error."}
    assert imported(sqlite_service, photos)[0] == {"added": 5}


def test_a_file_whose_decoder_is_missing_is_tried_again(sqlite_service, photos, monkeypatch):
    write_files(photos, {"phone.heic": b"\0\0\0\x18ftypheic", "bad.jpg": b"junk"})
    monkeypatch.setattr(table, "reads_heic", lambda: False)
    assert "likelens[heic]" in imported(sqlite_service, photos)[0]["skipped"][1]["reason"]
    opened = spy(monkeypatch, reading, "open_within")
    imported(sqlite_service, photos)
    assert [path for _, path, _ in opened] == [b"phone.heic"]


def test_a_deleted_copy_stays_out_even_when_its_folder_moves(service, photos):
    shutil.copy2(photos / "a/1.jpg", photos / "b/1.jpg")
    _, found = imported(service, photos)
    ok(service.http.delete(f"{C}/images/{found.pop('a/1.jpg')}"), 204)
    assert imported(service, photos) == ({"unchanged": 5, "ignored": 1}, found)
    moved = photos.rename(photos.with_name("moved"))
    assert imported(service, moved) == ({"moved": 5, "ignored": 1}, found)
    assert imported(service, moved) == ({"unchanged": 5, "ignored": 1}, found)
    assert imported(service, moved, retry=True)[0] == {"added": 1, "unchanged": 5}


def test_patterns_and_pruning_for_a_part_of_a_folder_are_refused(sqlite_service, photos):
    _, found = imported(sqlite_service, photos)
    for options in ({"exclude": ["*.jpg"]}, {"prune": True}):
        with pytest.raises(Conflict, match="a part of"):
            imported(sqlite_service, photos / "a", **options)
    assert imported(sqlite_service, photos)[1] == found


def test_patterns_exclude_and_are_remembered(sqlite_service, photos):
    for exclude in (["A/", "5.*"], None):
        assert set(imported(sqlite_service, photos, exclude=exclude)[1]) == {"b/3.jpg", "4.jpg"}
    photos = photos.rename(photos.with_name("moved"))
    assert imported(sqlite_service, photos)[0] == {"moved": 2}
    assert len(imported(sqlite_service, photos, exclude=[""])[1]) == 5
    assert imported(sqlite_service, photos, exclude=["a\\1.jpg"])[0] == {"removed": 1, "unchanged": 4}


def test_a_file_is_one_image_whichever_folder_around_it_is_imported(service, photos):
    _, inner = imported(service, photos / "a")
    counts, found = imported(service, photos)
    assert (counts, found["a/1.jpg"]) == ({"added": 3, "unchanged": 2}, inner["1.jpg"])
    assert imported(service, photos / "b") == ({"unchanged": 5}, found)


@pytest.mark.parametrize("folder", [".", "data", "data/photos"])
def test_the_data_folder_is_not_imported_but_pictures_inside_it_are(sqlite_service, tmp_path, folder):
    write_files(tmp_path, {"data/photos/a/1.jpg": 1, "2.jpg": 2})
    imported(sqlite_service, tmp_path / folder)
    assert [path[-5:] for path in imported(sqlite_service, tmp_path / folder)[1]] == [
        "2.jpg" if folder == "." else "1.jpg"
    ]


def test_file_info_can_be_filtered_on_and_the_gps_position_is_not_stored(sqlite_service, photos):
    exif = Image.Exif()
    exif.update({Base.Make: "Canon", Base.Model: "EOS 5D"})
    exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = "2021:03:04 05:06:07"
    exif.get_ifd(IFD.GPSInfo).update({1: "N", 2: (48.0, 51.0, 30.0), 18: "a-secret-place"})
    data = saved(draw(9), exif=exif)
    _, found = imported(sqlite_service, write_files(photos, {"b/trip.jpg": data}))
    assert by_path(sqlite_service)["b/trip.jpg"]["metadata"] == {
        **{"path": "b/trip.jpg", "folder": "b", "width": 96, "height": 72, "format": "JPEG"},
        **{"file_size": len(data), "taken": "2021-03-04T05:06:07", "camera": "Canon EOS 5D"},
    }
    page = sqlite_service.search(like=[found["4.jpg"]], filter={"folder": "b", "taken": {"gte": "2021-03"}})
    assert ids(page) == [found["b/trip.jpg"]]
    kept = [path.read_bytes() for path in sqlite_service.runtime.data_dir.rglob("*") if path.is_file()]
    assert b"a-secret-place" in data and not any(b"a-secret-place" in file for file in kept)


def test_rest_imports_only_for_admins_and_within_the_configured_folders(sqlite_service, photos):
    sqlite_service.create()
    private = write_files(photos.with_name("photos-private"), {"secret.jpg": 9})
    (photos / "folder-link").symlink_to(private)
    (photos / "file-link.jpg").symlink_to(private / "secret.jpg")
    (photos / "a/inner-link.jpg").symlink_to(photos / "4.jpg")
    for folder in (str(private), "../photos-private", "folder-link", "../nothing"):
        refused(sqlite_service.http.post(IMPORT, json={"folder": folder}), 403, "LIKELENS_IMPORT_ROOTS")
    refused(sqlite_service.http.post(IMPORT, json={"folder": "nothing"}), 404, "no folder")
    key = ok(sqlite_service.http.post("/v1/admin/keys", json={"role": "write"}), 201)["key"]
    refused(sqlite_service.http.post(IMPORT, json={"folder": "."}, headers=bearer(key)), 403, "admin")
    result = sqlite_service.job("import", folder=".")["result"]
    assert (result["added"], str(photos) in str(result)) == (5, False)
    assert [entry["path"] for entry in result["skipped"]] == ["file-link.jpg", "folder-link"]
    (photos / "4.jpg").unlink()
    (photos / "4.jpg").symlink_to(private / "secret.jpg")
    refused(sqlite_service.http.get(f"{C}/images/{by_path(sqlite_service)['4.jpg']['id']}/original"), 404)


def test_a_link_that_appears_after_the_scan_is_not_followed(sqlite_service, photos, monkeypatch):
    private, opening = write_files(photos.with_name("private"), {"secret.jpg": 9}), reading.open_within

    def swapping(root, path, settings):
        if path.endswith(b"4.jpg"):
            (photos / "4.jpg").unlink()
            (photos / "4.jpg").symlink_to(private / "secret.jpg")
        return opening(root, path, settings)

    monkeypatch.setattr(reading, "open_within", swapping)
    counts, _ = imported(sqlite_service, photos, confined_to=[photos])
    assert counts["added"] == 4 and "outside" in counts["skipped"][0]["reason"]


def test_rest_does_not_reach_the_wider_folder_that_the_operator_imported(sqlite_service, photos):
    imported(sqlite_service, photos.parent)
    write_files(photos.parent, {"private.jpg": 9})
    assert "LIKELENS_IMPORT_ROOTS" in sqlite_service.job("import", folder=".")["result"]["error"]
    assert sqlite_service.count() == 5


def test_a_job_does_not_name_the_folder_that_its_own_lies_in(sqlite_service, tmp_path):
    imported(sqlite_service, write_files(tmp_path / "photos", {"inner/1.jpg": 1}))
    error = sqlite_service.job("import", folder="inner", prune=True)["result"]["error"]
    assert "as a part of" in error and str(tmp_path) not in error
