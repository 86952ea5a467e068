"""Which file is which image: after edits, on another camera card, when renamed, and when excluded."""

import shutil

import pytest
from PIL import Image, ImageEnhance, ImageOps
from PIL.ExifTags import IFD, Base

from likelens.app.services.backup.exporting import export
from likelens.app.services.backup.restoring import RestoreOptions, restore
from likelens.app.services.check.checking import check
from likelens.app.services.imports import reading
from tests.support.library import by_path, imported, mark, spy, sql
from tests.support.pictures import draw, saved, write_files
from tests.support.service import C, ok


def shot(picture, taken):
    exif = Image.Exif()
    exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = taken
    return saved(picture, exif=exif)


def captioned(picture):
    picture.paste("red", (0, 60, 96, 72))
    return picture


def test_each_camera_card_keeps_its_own_work(service, tmp_path):
    card = tmp_path / "card"
    first, second = ({f"{n}.jpg": start + n for n in range(3)} for start in (0, 30))
    _, old = imported(service, write_files(card, first))
    ok(service.http.patch(f"{C}/images/{old['0.jpg']}", json={"metadata": {"title": "Harbour"}}))
    relevant = mark(service, old["1.jpg"], old["0.jpg"])
    counts, new = imported(service, write_files(card, second))
    assert counts == {"added": 3, "removed": 3} and set(new.values()).isdisjoint(old.values())
    assert relevant() == [] and "title" not in by_path(service)["0.jpg"]["metadata"]
    edited = first | {"0.jpg": saved(draw(0).convert("L"))}
    for files, found in ((first, old), (second, new), (edited, old)):
        assert imported(service, write_files(card, files)) == (counts, found)
    assert (relevant(), by_path(service)["0.jpg"]["metadata"]["title"]) == ([old["0.jpg"]], "Harbour")
    assert check(service.runtime, False).faults == []


@pytest.mark.parametrize("order", [("archive", "card"), ("card", "archive")])
def test_work_on_a_card_follows_its_copy_in_another_folder(sqlite_service, tmp_path, order):
    _, old = imported(sqlite_service, write_files(tmp_path / "card", {"1.jpg": 1}))
    ok(sqlite_service.http.patch(f"{C}/images/{old['1.jpg']}", json={"metadata": {"title": "Harbour"}}))
    files = {"archive": {"kept.jpg": 1}, "card": {"1.jpg": 9}}
    for folder in order:
        _, new = imported(sqlite_service, write_files(tmp_path / folder, files[folder]))
    assert new["kept.jpg"] == old["1.jpg"] != new["1.jpg"]


def test_an_edit_keeps_its_image_and_another_picture_does_not(sqlite_service, tmp_path):
    noon, later = "2024:06:01 12:00:00", "2024:06:01 12:00:07"
    plain, dated = saved(draw(3)), shot(draw(3), noon)
    cases = {
        "brighter": (plain, saved(ImageEnhance.Brightness(draw(3)).enhance(1.3)), True),
        "turned": (plain, saved(draw(3).rotate(90, expand=True)), True),
        "cropped": (plain, saved(draw(3).crop((20, 5, 85, 60))), True),
        "framed": (plain, saved(ImageOps.expand(draw(3), 9, "white")), True),
        "captioned": (plain, saved(captioned(draw(3))), True),
        "cropped hard": (dated, shot(draw(3).crop((0, 0, 30, 30)), noon), True),
        "clock corrected": (dated, shot(draw(3), later), True),
        "next shot": (dated, shot(draw(3).crop((2, 0, 96, 72)), later), False),
        "clock unset": (shot(draw(3), "2000:01:01 00:00:00"), shot(draw(6), "2000:01:01 00:00:00"), False),
        "same colours": (saved(draw(3, "red")), saved(draw(6, "red")), False),
        "blank": (saved(Image.new("L", (1, 300))), saved(Image.new("L", (300, 1), 255)), False),
    }
    old, new = (
        imported(sqlite_service, write_files(tmp_path / "photos", {n: c[at] for n, c in cases.items()}))[1]
        for at in (0, 1)
    )
    assert {name: old[name] == new[name] for name in cases} == {name: c[2] for name, c in cases.items()}


@pytest.mark.parametrize("how", ["copied", "replaced", "restored", "deleted by 0.2", "after another card"])
def test_a_deleted_image_stays_out_under_another_name(sqlite_service, tmp_path, how, monkeypatch):
    service, photos = sqlite_service, write_files(tmp_path / "photos", {"1.jpg": 1, "2.jpg": 2})
    ok(service.http.delete(f"{C}/images/{imported(service, photos)[1]['1.jpg']}"), 204)
    away = (photos / "1.jpg").rename(tmp_path / "away")
    if how in ("replaced", "after another card"):
        write_files(photos, {"1.jpg": 9})
    if how == "after another card":
        ok(service.http.delete(f"{C}/images/{imported(service, photos)[1]['1.jpg']}"), 204)
    if how == "restored":
        export(service.runtime, tmp_path / "all.tar")
        restore(service.runtime, tmp_path / "all.tar", RestoreOptions(replace=True))
    if how == "deleted by 0.2":
        sql(service, "UPDATE skipped_files SET sha256 = NULL")
    (shutil.copy2 if how == "deleted by 0.2" else shutil.copy)(away, photos / "renamed.jpg")
    assert imported(service, photos)[1].keys() == {"2.jpg", "1.jpg" if how == "replaced" else "2.jpg"}
    opened = spy(monkeypatch, reading, "open_within")
    assert ("renamed.jpg" in imported(service, photos)[1], opened) == (False, [])
    assert "renamed.jpg" in imported(service, photos, retry=True)[1]


def test_an_image_that_an_earlier_release_deleted_gets_its_hash(service, tmp_path):
    photos = write_files(tmp_path / "photos", {"a.jpg": 1, "b.jpg": 2})
    ok(service.http.delete(f"{C}/images/{imported(service, photos)[1]['a.jpg']}"), 204)
    sql(service, "UPDATE skipped_files SET sha256 = NULL")
    assert imported(service, photos)[0] == {"unchanged": 1, "ignored": 1}
    assert len(sql(service, "SELECT * FROM skipped_files")) == 1
    (photos / "c.jpg").write_bytes((photos / "a.jpg").read_bytes())
    (photos / "a.jpg").unlink()
    assert imported(service, photos)[0] == {"unchanged": 1, "ignored": 1}


def test_excluded_files_leave_however_many_they_are(service, tmp_path):
    photos = write_files(tmp_path / "all/photos", {"a/b/1.jpg": 1, "a/b/2.jpg": 2, "3.png": 3, "4.jpg": 4})
    _, found = imported(service, photos)
    assert imported(service, photos, exclude=["a/b", "*.png"])[0] == {"removed": 3, "unchanged": 1}
    assert list(imported(service, photos.parent)[1]) == ["photos/4.jpg"]
    assert imported(service, photos.parent, exclude=["*"]) == ({"removed": 1}, {})
    assert set(imported(service, photos.parent, exclude=[""])[1].values()) == set(found.values())
