import io

import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Base

from likelens.app.services.check.checking import check
from likelens.app.services.images import uploads
from likelens.app.services.images.pictures import read_picture
from likelens.app.services.imports import reading
from likelens.app.services.imports.importing import ImportOptions, import_folder
from likelens.core.errors import NotAPicture
from likelens.core.images.readers import table
from tests.support.formats import dng, pages, tiff
from tests.support.library import by_path, imported, listed, mark, spy, sql
from tests.support.pictures import draw, jpeg, saved, write_files
from tests.support.service import C, ok


def test_what_is_not_read_is_counted_by_kind_and_listed(sqlite_service, tmp_path):
    library = "Photos Library.photoslibrary"
    files = {
        "a.MOV": b"film",
        "b.mp4": b"film",
        "c.svg": b"<svg/>",
        "BMW.zip": b"BMW\0%PDF-1.4",
        "cut": jpeg(1)[:900],
    }
    files |= {f"{library}/originals/0/0A.jpeg": 1, f"{library}/resources/derivatives/0/0A_1_105_c.jpeg": 1}
    files |= {"Catalog Previews.lrdata/0/a.jpg": 2, "resources/derivatives/mine.jpg": 3}
    photos = write_files(tmp_path / "photos", files)
    sqlite_service.create()
    for _ in range(2):
        summary = import_folder(sqlite_service.runtime, "c", photos, ImportOptions())
        assert summary.ignored_kinds == {"video": 2, "previews": 2, "SVG": 1, "other": 1}
        assert {"path": "c.svg", "kind": "SVG"} in summary.ignored_files
        assert [entry["path"] for entry in summary.skipped] == ["cut"]
    assert by_path(sqlite_service).keys() == {
        f"{library}/originals/0/0A.jpeg",
        "resources/derivatives/mine.jpg",
    }


def test_heic_files_without_the_extra_give_one_notice_until_they_are_gone(service, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "find_spec", lambda name: None)
    photos = write_files(
        tmp_path / "photos", dict.fromkeys(("1.HEIC", "2.jpg"), b"\0\0\0\x18ftypheic") | {"3": 3}
    )
    [notice] = imported(service, photos)[0]["notices"]
    assert notice.startswith("2 HEIC pictures") and ok(service.http.get(C))["notices"] == [notice]
    imported(service, photos, exclude=["1*", "2*"])
    assert ok(service.http.get(C))["notices"] == []


def test_only_files_that_an_earlier_release_read_otherwise_are_read_again(service, tmp_path, monkeypatch):
    grey = np.asarray(draw(1).convert("L")).astype("u2")
    same = {
        "a.jpg": jpeg(2),
        "b.png": saved(draw(3), "PNG"),
        "c.tif": tiff(draw(4)),
        "d.tif": tiff(grey * 257),
    }
    misread = {
        "dark.tif": tiff(grey * 16 + 1),
        "dark.png": saved(Image.fromarray(grey * 4 + 1), "PNG"),
        "negative.tif": tiff(grey * 257, photometric="miniswhite"),
        "pages.tif": pages([draw(5), draw(6)]),
        "raw.kdc": dng(draw(7)),
    }
    unknown = {"new.jp2": saved(draw(8), "JPEG2000"), "scan": saved(draw(9), "PDF"), "notes.txt": b"hello"}
    refused = {"unended.jpg": jpeg(10)[:-2]}

    def as_before(extractor, source):
        source.seek(0)
        if (data := source.read()) in (*unknown.values(), *refused.values()):
            raise NotAPicture("Not read.")
        stand_in = saved(Image.new("L", (9, 9)), "PNG") if data in misread.values() else data
        picture = read_picture(extractor, io.BytesIO(stand_in))
        return [type(picture)(**vars(picture) | {"sha256": reading.hash_of(source)})]

    photos = write_files(tmp_path / "photos", same | misread | unknown | refused | {"deleted.jpg": 11})
    with monkeypatch.context() as earlier:
        for module in (reading, uploads):
            earlier.setattr(module, "read_pages", as_before)
        before = imported(service, photos)[1]
        ok(service.upload(misread["raw.kdc"], "upload", {"mine": 1}), 201)
    ok(service.http.delete(f"{C}/images/{before.pop('deleted.jpg')}"), 204)
    sql(service, "UPDATE images SET outdated = true WHERE media_type IN ('image/png', 'image/tiff')")
    sql(service, "UPDATE skipped_files SET outdated = true, sha256 = NULL")
    relevant, thumbnail = (
        mark(service, before["a.jpg"], before["dark.tif"]),
        f"{C}/images/{before['dark.tif']}/thumbnail",
    )
    cached = {"If-None-Match": service.http.get(thumbnail).headers["etag"]}

    read = spy(monkeypatch, reading, "read_pages")
    assert imported(service, photos)[0] == {"added": 4, "updated": 6, "unchanged": 4, "ignored": 2}
    assert len(read) == len(misread) + 3 and relevant() == [before["dark.tif"]]
    assert {image["id"] for image in listed(service)} >= set(before.values())
    assert np.asarray(Image.open(io.BytesIO(service.http.get(thumbnail, headers=cached).content))).max() > 200
    upload = ok(service.http.get(f"{C}/images/upload"))
    assert (upload["file"]["width"], upload["metadata"]) == (96, {"mine": 1})
    opened = spy(monkeypatch, reading, "open_within")
    assert (imported(service, photos)[0], opened) == ({"unchanged": 13, "ignored": 2}, [])
    assert check(service.runtime, False).faults == []


def test_the_raw_file_and_the_jpeg_of_an_exposure_are_one_result(sqlite_service, tmp_path):
    def shot(seed, taken):
        exif = Image.Exif()
        exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = taken
        return saved(draw(seed), exif=exif)

    noon, later = "2020:01:02 12:00:00", "2021:01:02 12:00:00"
    files = {"raw/1.dng": dng(draw(1), taken=noon), "jpeg/1.JPG": shot(1, noon), "next/1.jpg": shot(1, later)}
    files |= {"2.dng": dng(draw(2), taken=noon), "2.jpg": jpeg(2), "burst.jpg": shot(5, noon)}
    files |= {"3.dng": dng(draw(3)), "3.jpg": jpeg(4), "query.jpg": jpeg(9)}
    files |= {"inv.1.dng": dng(draw(6), taken=later), "inv.2.jpg": shot(7, later)}
    id_of = imported(sqlite_service, write_files(tmp_path / "photos", files))[1]

    def found(path, k):
        pages = [sqlite_service.search(like=[id_of[path]], k=k)]
        while pages[-1]["next_cursor"]:
            pages.append(sqlite_service.search(cursor=pages[-1]["next_cursor"]))
        return {result["metadata"]["path"] for page in pages for result in page["results"]}

    for paths in (found("query.jpg", 20), found("query.jpg", 1)):
        assert len(paths) == 8 and paths > {
            "next/1.jpg",
            "burst.jpg",
            "3.dng",
            "3.jpg",
            "inv.1.dng",
            "inv.2.jpg",
        }
        assert len(paths & {"raw/1.dng", "jpeg/1.JPG"}) == len(paths & {"2.dng", "2.jpg"}) == 1
    assert "2.dng" not in found("2.jpg", 20)
