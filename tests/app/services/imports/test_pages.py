import io
import shutil

import numpy as np
import pytest
from PIL import Image

from likelens.app.services.backup.exporting import export
from likelens.app.services.backup.restoring import RestoreOptions, restore
from likelens.app.services.check.checking import check
from likelens.app.services.imports import reading
from likelens.app.services.imports.labels import apply_labels, read_labels
from tests.support.formats import pages, tiff
from tests.support.library import imported, listed, mark, spy
from tests.support.pictures import draw, jpeg, write_files
from tests.support.service import C, ids, ok


def book(*seeds, kind="TIFF"):
    return pages([draw(seed) for seed in seeds], kind)


def by_page(service, path=None):
    found = (image for image in listed(service) if path in (None, image["metadata"].get("path")))
    return {image["metadata"].get("page"): image["id"] for image in found}


def shows(service, id, seed, kind="thumbnail"):
    served = Image.open(io.BytesIO(service.http.get(f"{C}/images/{id}/{kind}").content))
    return np.abs(np.asarray(served.resize((24, 18)), float) - draw(seed).resize((24, 18))).mean() < 8


def stored(service, kind):
    return len(list(service.runtime.data_dir.glob(f"{kind}/*/*")))


def test_pages_keep_their_ids_and_marks_through_moves_absence_and_a_restore(service, tmp_path, monkeypatch):
    photos = write_files(tmp_path / "photos", {"book": book(1, 2, 3, kind="PDF"), "a.jpg": 7, "b.jpg": 8})
    assert imported(service, photos)[0] == {"added": 5}
    first = by_page(service, "book")
    assert all(shows(service, first[n], n, kind) for n in (1, 3) for kind in ("thumbnail", "preview"))
    assert service.http.get(f"{C}/images/{first[2]}/original").headers["content-type"] == "application/pdf"
    assert ok(service.http.get(f"{C}/duplicates"))["total"] == 0
    relevant = mark(service, first[1], first[3])
    ok(service.http.delete(f"{C}/images/{first.pop(2)}"), 204)

    read = spy(monkeypatch, reading, "read_pages")
    (photos / "book").rename(photos / "moved.pdf")
    assert (imported(service, photos)[0], read) == ({"moved": 2, "unchanged": 2}, [])
    away = (photos / "moved.pdf").rename(tmp_path / "away")
    assert (imported(service, photos)[0], stored(service, "thumbnails")) == (
        {"removed": 2, "unchanged": 2},
        2,
    )
    export(service.runtime, tmp_path / "all.tar")
    restore(service.runtime, tmp_path / "all.tar", RestoreOptions(replace=True))
    away.rename(photos / "back.pdf")
    assert imported(service, photos)[0] == {"added": 2, "unchanged": 2}
    assert (by_page(service, "back.pdf"), relevant()) == (first, [first[3]])
    assert imported(service, photos, retry=True)[0] == {"added": 1, "updated": 2, "unchanged": 2}
    assert check(service.runtime, False).faults == []

    ok(service.http.post(f"{C}/images/delete", json={"ids": list(by_page(service, "back.pdf").values())}))
    assert imported(service, photos)[0] == {"ignored": 1, "unchanged": 2}


def test_an_edited_file_keeps_the_images_of_its_pages_wherever_they_stand(sqlite_service, tmp_path):
    service, photos = sqlite_service, write_files(tmp_path / "photos", {"scan.tif": book(1, 2, 3)})
    imported(service, photos)
    first = by_page(service)
    write_files(photos, {"scan.tif": book(9, 1, 3, 4)})
    assert imported(service, photos)[0] == {"added": 2, "updated": 2, "removed": 1}
    assert (by_page(service)[2], by_page(service)[3]) == (first[1], first[3]) and shows(service, first[1], 1)
    write_files(photos, {"scan.tif": book(1, 2, 3)})
    imported(service, photos)
    assert (by_page(service), stored(service, "thumbnails")) == (first, 3)


def test_copies_of_a_file_are_duplicates_page_by_page(sqlite_service, tmp_path):
    service, photos = sqlite_service, write_files(tmp_path / "photos", {"a.tif": book(1, 2)})
    imported(service, photos)
    first = by_page(service)
    mark(service, first[1], first[2])
    shutil.copy(photos / "a.tif", photos / "b.tif")
    imported(service, photos)
    groups = ok(service.http.get(f"{C}/duplicates"))["groups"]
    assert [(g["exact"], [i["file"]["page"] for i in g["images"]]) for g in groups] == [
        (True, [1, 1]),
        (True, [2, 2]),
    ]
    (photos / "a.tif").unlink()
    imported(service, photos)
    assert by_page(service, "b.tif") == first


def test_a_damaged_page_is_named_each_time_and_fails_an_upload(sqlite_service, tmp_path):
    service, cut = sqlite_service, tiff(draw(1), draw(2), draw(3))[:-1_000]
    photos = write_files(tmp_path / "photos", {"cut.tif": cut})
    counts = imported(service, photos)[0]
    assert counts["added"] == 2 and counts["skipped"][0]["reason"].startswith(
        "Page 3: The picture is truncated"
    )
    (photos / "cut.tif").rename(photos / "moved.tif")
    for _ in range(2):
        assert [entry["path"] for entry in imported(service, photos)[0]["skipped"]] == ["moved.tif"]
    assert service.upload(cut).json()["detail"].startswith("Page 3") and len(listed(service)) == 2


def test_an_upload_stores_replaces_and_frees_all_its_pages(service, tmp_path):
    service.create()
    answer = ok(service.upload(book(1, 2, 3), "doc", {"box": 7}), 201)
    assert (answer["pages"], answer["metadata"]) == (["doc", "doc~p2", "doc~p3"], {"page": 1, "box": 7})
    export(service.runtime, tmp_path / "all.tar")
    restore(service.runtime, tmp_path / "all.tar", RestoreOptions(replace=True))
    assert (stored(service, "originals"), stored(service, "thumbnails")) == (1, 3)
    assert service.job("features", features="shape")["state"] == "done"
    vectors = [ok(service.http.get(f"{C}/images/{id}?vector=true"))["features"] for id in answer["pages"]]
    assert vectors[0] != vectors[1] != vectors[2]

    ok(service.upload(book(4, 5), "doc"))
    assert by_page(service) == {1: "doc", 2: "doc~p2"} and shows(service, "doc~p2", 5)
    ok(service.http.delete(f"{C}/images/doc"), 204)
    assert (stored(service, "originals"), stored(service, "thumbnails")) == (1, 1)
    assert check(service.runtime, False).faults == []
    ok(service.upload(jpeg(1), "other~p2"), 201)
    assert service.upload(book(1, 2), "other").status_code == 409


@pytest.mark.parametrize("kind", ["TIFF", "PDF"])
def test_a_query_takes_the_page_that_it_names_and_tells_of_the_others(sqlite_service, kind):
    service, data = sqlite_service, book(1, 2, 3, kind=kind)
    service.create()
    ok(service.upload(data, "doc"), 201)
    ok(service.upload(jpeg(3), "photo"), 201)

    def search(options):
        return service.http.post(f"{C}/search/upload", files={"file": data}, data={"options": options})

    assert (ids(first := ok(search("{}")))[0], first["query_pages"]) == ("doc", 3)
    assert ids(ok(search('{"page": 2}')))[0] == "doc~p2"
    assert "no page 4" in search('{"page": 4}').json()["detail"]
    whole = {"x": 0, "y": 0, "width": 1, "height": 1}
    assert ids(service.search(like=["doc~p3"], crop=whole))[0] == "photo"


def test_labels_go_to_all_of_a_files_pages_or_to_the_one_named(sqlite_service, tmp_path):
    photos = write_files(tmp_path / "photos", {"book.tif": book(1, 2, 3), "a.jpg": 4})
    imported(sqlite_service, photos)
    table = b"path,page,title,by\nbook.tif,2,Map,\nbook.tif,,Atlas,Ada\nbook.tif,9,None,\na.jpg,7,Plate,\n"
    summary = apply_labels(sqlite_service.runtime, "c", read_labels(table, "labels.csv"), photos)
    assert (summary.matched, [row["line"] for row in summary.unmatched]) == (3, [4])
    found = {
        i["metadata"]["page"]: (i["metadata"]["title"], i["metadata"].get("by"))
        for i in listed(sqlite_service)
    }
    assert found == {1: ("Atlas", "Ada"), 2: ("Map", "Ada"), 3: ("Atlas", "Ada"), 7: ("Plate", None)}
