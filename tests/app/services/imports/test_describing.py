"""What files and sidecars say reaches the metadata, and gives way to what users say."""

from likelens.app.runtime import Runtime, Settings
from likelens.app.services.backup.exporting import export
from likelens.app.services.backup.restoring import RestoreOptions, restore
from likelens.app.services.images.descriptions import describe_uploads
from likelens.app.services.imports import describing, reading
from likelens.app.services.imports.importing import ImportOptions, import_folder
from likelens.app.services.imports.labels import apply_labels, read_labels
from likelens.core.descriptions.fields import NAMES
from tests.support.descriptions import exif, takeout, xmp
from tests.support.library import by_path, imported, listed, spy, sql
from tests.support.pictures import draw, saved, write_files
from tests.support.service import C, Service, ok


def inside(seed=1, **fields):
    return saved(draw(seed), xmp=xmp(**fields))


def said(service, path="a.jpg"):
    return {name: value for name, value in by_path(service)[path]["metadata"].items() if name in NAMES}


def edit(service, id, **metadata):
    ok(service.http.patch(f"{C}/images/{id}", json={"metadata": metadata}))


def test_a_sidecar_is_followed_as_it_comes_changes_breaks_and_goes(service, tmp_path, monkeypatch):
    photos = write_files(tmp_path / "photos", {"a.jpg": inside(caption="Inside", rating=2), "b.jpg": 2})
    imported(service, photos)
    decoded = spy(monkeypatch, reading, "read_file")

    def after(files):
        counts, _ = imported(service, write_files(photos, files))
        assert counts.pop("unchanged") == 2
        return counts, said(service)

    assert after({}) == ({}, {"caption": "Inside", "rating": 2})
    from_google = {"caption": "Google", "rating": 2, "taken": "2010-06-01T12:00:00"}
    assert after({"a.jpg.json": takeout("a.jpg", "Google")}) == ({"described": 1}, from_google)
    assert after({"A.XMP": xmp("Beside", ["x"])})[1] == from_google | {"caption": "Beside", "keywords": ["x"]}
    unrated = {"caption": "Later", "taken": "2010-06-01T12:00:00"}
    assert after({"A.XMP": xmp("Later", rating=0)}) == ({"described": 1}, unrated)
    assert [each["id"] for each in service.search(keywords="later")["results"]] == [
        by_path(service)["a.jpg"]["id"]
    ]
    opened = spy(monkeypatch, describing, "read_sidecar")
    assert (after({}), opened) == (({}, unrated), [])
    counts, fields = after({"A.XMP": b"<x"})
    assert ([each["path"] for each in counts["unread_sidecars"]], fields) == (["A.XMP"], unrated)
    for name in ("A.XMP", "a.jpg.json"):
        (photos / name).unlink()
    assert after({}) == ({"described": 1}, {"caption": "Inside", "rating": 2})
    assert not decoded


def test_what_users_set_or_removed_stays_through_every_change(sqlite_service, tmp_path):
    service, first = sqlite_service, xmp("First", ["x"], 4, "2001-02-03T04:05:06")
    photos = write_files(tmp_path / "photos", {"a.jpg": 1, "a.xmp": first})
    edit(service, imported(service, photos)[1]["a.jpg"], keywords=None, caption="Mine")
    labels = read_labels(
        b"path,rating,taken\na.jpg,4,\n", "labels.csv"
    )  # the same rating, and no word on the time
    apply_labels(service.runtime, "c", labels, photos)
    mine = {"caption": "Mine", "rating": 4}
    assert said(service) == mine | {"taken": "2001-02-03T04:05:06"}
    for files in (
        {"a.xmp": xmp("Mine")},
        {"a.jpg": inside(keywords=["y"])},
        {"a.xmp": xmp("Other", ["z"], 1)},
    ):
        imported(service, write_files(photos, files))
        assert said(service) == mine
    (photos / "a.jpg").rename(photos / "b.jpg")
    imported(service, write_files(photos, {"b.xmp": first}))
    assert said(service, "b.jpg") == mine | {"taken": "2001-02-03T04:05:06"}

    export(service.runtime, tmp_path / "all.tar", ())
    other = Runtime(Settings(data_dir=tmp_path / "other"))
    restore(other, tmp_path / "all.tar", RestoreOptions((), False, True))
    write_files(photos, {"b.xmp": xmp("Again", ["w"], 2, "2001-02-03T04:05:06")})
    assert import_folder(other, "c", photos, ImportOptions()).described == 0
    other.close()


def test_an_edited_file_keeps_its_sidecar_and_brings_its_new_fields(sqlite_service, tmp_path):
    photos = write_files(tmp_path / "photos", {"a.jpg": inside(caption="Old"), "a.xmp": xmp(rating=5)})
    imported(sqlite_service, photos)
    assert imported(sqlite_service, write_files(photos, {"a.jpg": inside(keywords=["new"])}))[0] == {
        "updated": 1
    }
    assert said(sqlite_service) == {"keywords": ["new"], "rating": 5}


def test_an_upload_has_its_fields_beneath_those_that_came_with_it(sqlite_service):
    sqlite_service.create()
    data = saved(draw(1), xmp=xmp("Inside", ["x"], 3), exif=exif({}, {36867: "2001:02:03 04:05:06"}))
    stored = ok(sqlite_service.upload(data, "a", {"rating": 5, "path": "a.jpg"}), 201)
    assert stored["metadata"] == {"rating": 5, "path": "a.jpg", "caption": "Inside", "keywords": ["x"]}
    assert stored["file"]["taken"] == "2001-02-03T04:05:06"
    edit(sqlite_service, "a", caption=None)
    assert sqlite_service.search(keywords="inside")["results"] == []


def test_images_of_an_earlier_release_gain_the_fields_without_being_decoded(service, tmp_path, monkeypatch):
    files = {"a.jpg": inside(caption="Inside", rating=2), "a.xmp": xmp(keywords=["x"]), "b.jpg": 2}
    imported(service, photos := write_files(tmp_path / "photos", files))
    sql(service, "UPDATE images SET metadata = file_info")
    ok(service.upload(inside(3, caption="Sent"), "sent"), 201)
    sql(service, """UPDATE images SET metadata = '{"path": "sent"}' WHERE id = 'sent'""")
    sql(service, "UPDATE images SET description = NULL, sidecar_stamp = NULL")
    edit(service, sql(service, "SELECT id FROM images ORDER BY key")[0].id, rating=5)
    decoded = spy(monkeypatch, reading, "read_file")
    assert not describe_uploads(service.runtime, 60)
    assert imported(service, photos)[0] == {"unchanged": 2, "described": 1}
    assert said(service) == {"caption": "Inside", "keywords": ["x"], "rating": 5}
    assert (said(service, "sent"), decoded) == ({"caption": "Sent"}, [])
    assert not sql(service, "SELECT id FROM images WHERE description IS NULL")


def test_a_bucket_has_sidecars_too(s3, tmp_path):
    store, service = s3.store("described"), Service(data_dir=tmp_path, **s3.settings)
    store.put("a.jpg", inside(rating=2))
    for caption in ("First", "The second"):
        store.put("a.jpg.xmp", xmp(caption))
        imported(service, "s3://test/described")
        assert said(service) == {"caption": caption, "rating": 2}
    store.delete("a.jpg.xmp")
    imported(service, "s3://test/described")
    assert said(service) == {"rating": 2}
    service.stop()


def test_each_page_gets_its_files_fields(sqlite_service, tmp_path):
    pages = saved(draw(1), "TIFF", save_all=True, append_images=[draw(2)], tiffinfo={315: "Ada"})
    imported(sqlite_service, write_files(tmp_path / "photos", {"a.tif": pages, "a.xmp": xmp("Letter")}))
    found = [(each["metadata"]["creator"], each["metadata"]["caption"]) for each in listed(sqlite_service)]
    assert found == [("Ada", "Letter")] * 2
