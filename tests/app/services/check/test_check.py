import hashlib
import io
import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from likelens.app.errors import DatabaseDamaged
from likelens.app.index.local import follower
from likelens.app.runtime import Runtime
from likelens.app.services.backup.exporting import export
from likelens.app.services.check.checking import check
from likelens.app.services.garbage import register_pending_files
from tests.support.library import fill, imported, rankings, sql, trained
from tests.support.pictures import jpeg, write_files
from tests.support.service import C, Service, ok


def stored(service, kind, data):
    [path] = (service.runtime.data_dir / kind).glob(f"*/{hashlib.sha256(data).hexdigest()}")
    return path


def kinds(service, repair=False, **options):
    return sorted((f.kind, f.image, f.repaired) for f in check(service.runtime, repair, **options).faults)


@pytest.fixture
def indexed(service, monkeypatch):
    """A service with its index on disk, which a collection otherwise has only when it is large."""
    monkeypatch.setattr(follower, "EXACT_ROWS", 20)
    service.create("vectors", dimensions=4)
    service.put(dict(zip(map(str, range(60)), np.random.default_rng(0).normal(size=(60, 4)), strict=True)))
    service.search(like=["0"])
    service.search(like=["0"], measure="l1")
    return service


def test_what_can_be_rebuilt_is_found_and_rebuilt(service):
    fill(service, 6)
    before = rankings(service)
    stored(service, "thumbnails", jpeg(0)).unlink()
    stored(service, "thumbnails", jpeg(1)).write_bytes(b"junk\xff\xd9")
    sql(service, "DELETE FROM features WHERE image_key = 3")
    sql(service, "UPDATE features SET vector = :v WHERE image_key = 4", v=b"short")
    sql(service, "UPDATE collections SET size = 9")
    sql(service, "UPDATE transforms SET model = :v", v=b"junk")
    service.restart()
    found = [
        ("count", None),
        ("frame", None),
        ("thumbnail", "0"),
        ("thumbnail", "1"),
        ("vector", "2"),
        ("vector", "3"),
    ]
    assert kinds(service) == kinds(service) == [(*fault, False) for fault in found]
    assert kinds(service, repair=True) == [(*fault, True) for fault in found]
    assert kinds(service) == []
    assert (service.count(), rankings(service)) == (6, before)


def test_lost_originals_are_named_and_stay_faults(sqlite_service):
    fill(sqlite_service, 3)
    stored(sqlite_service, "originals", jpeg(0)).unlink()
    stored(sqlite_service, "thumbnails", jpeg(0)).unlink()
    stored(sqlite_service, "originals", jpeg(1)).write_bytes(jpeg(9))
    lost = [("original", "0", False), ("original", "1", False), ("thumbnail", "0", False)]
    assert kinds(sqlite_service, repair=True) == lost
    assert kinds(sqlite_service, quick=True) == [lost[0], lost[2]]
    ok(sqlite_service.upload(jpeg(0), "0"))
    assert kinds(sqlite_service) == [lost[1]]


def test_orphans_are_set_aside_but_pending_files_are_left(service):
    fill(service, 1)
    for seed in (7, 8):
        for kind in ("originals", "thumbnails"):
            service.runtime.blobs.put(kind, hashlib.sha256(jpeg(seed)).hexdigest(), io.BytesIO(jpeg(seed)))
    register_pending_files(service.runtime, {hashlib.sha256(jpeg(8)).hexdigest()})
    assert kinds(service, repair=True) == [("orphan", None, True)] * 2
    assert kinds(service) == []
    assert [path.read_bytes() for path in service.runtime.data_dir.glob("orphans/*")] == [jpeg(7)]
    assert stored(service, "originals", jpeg(8)).exists()


def test_an_edited_file_is_a_note_and_a_corrupt_one_a_fault(sqlite_service, tmp_path):
    photos = write_files(tmp_path / "photos", {"edited.jpg": 1, "gone.jpg": 2, "corrupt.jpg": 3})
    _, by_path = imported(sqlite_service, photos)
    (photos / "edited.jpg").write_bytes(jpeg(4))
    (photos / "gone.jpg").unlink()
    status = (photos / "corrupt.jpg").stat()
    (photos / "corrupt.jpg").write_bytes(jpeg(3)[:-1] + b"\0")
    os.utime(photos / "corrupt.jpg", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert kinds(sqlite_service) == [("original", by_path["corrupt.jpg"], False)]
    assert "2 imported files" in check(sqlite_service.runtime, False).notes[0]


def test_an_index_that_lags_or_is_half_built_is_clean(indexed):
    indexed.put({"1": [1, 2, 3, 4], "new": [4, 3, 2, 1]})
    ok(indexed.http.delete(f"{C}/images/2"), 204)
    ok(indexed.http.patch(f"{C}/images/3", json={"metadata": {"a": 1}}))
    for lock in indexed.runtime.data_dir.glob("index/*/*/lock"):
        write_files(lock.parent, {"building/rows": b"half"})
    assert kinds(indexed) == []


@pytest.mark.parametrize(
    "statement",
    [
        None,
        "UPDATE features SET vector = (SELECT vector FROM features WHERE image_key = 1) WHERE image_key = 2",
        """UPDATE images SET metadata = '{"a": true}' WHERE id = '5'""",
        "DELETE FROM images WHERE id = '5'",
    ],
)
def test_an_index_that_is_damaged_or_disagrees_is_rebuilt(indexed, statement):
    if statement:
        sql(indexed, statement)
        sql(indexed, "UPDATE collections SET size = (SELECT count(*) FROM images)")
    for rows in () if statement else indexed.runtime.data_dir.glob("index/*/*/*/rows"):
        rows.write_bytes(rows.read_bytes()[::-1])
    indexed.restart()
    assert kinds(indexed) == kinds(indexed) == [("index", None, False)] * 2
    assert kinds(indexed, repair=True) == [("index", None, True)] * 2
    assert kinds(indexed) == []
    assert len(list(indexed.runtime.data_dir.glob("index/*/*/*/rows"))) == 1


def test_a_damaged_lens_is_retrained(sqlite_service):
    trained(sqlite_service)
    sql(sqlite_service, "UPDATE lens_versions SET model = :v", v=b"junk")
    assert kinds(sqlite_service, repair=True) == [("lens", None, True)]
    sqlite_service.run_jobs()
    assert kinds(sqlite_service) == []
    assert sqlite_service.runtime.collection("c").lens_version == 2


def test_a_damaged_database_file_stops_the_check(sqlite_service):
    fill(sqlite_service, 2)
    [(page,)] = sql(sqlite_service, "SELECT rootpage FROM sqlite_master WHERE name = 'images'")
    sqlite_service.stop()
    with (sqlite_service.runtime.data_dir / "likelens.db").open("r+b") as file:
        file.seek((page - 1) * 16384)
        file.write(b"\x07" * 64)
    sqlite_service.start()
    assert kinds(sqlite_service, repair=True) == [("database", None, False)]


def test_it_stays_clean_while_images_come_and_go(service):
    fill(service, 4)

    def churn():
        for seed in range(25):
            assert service.upload(jpeg(10 + seed % 5), str(seed % 3)).is_success
            ok(service.http.post(f"{C}/images/delete", json={"ids": [str((seed + 1) % 3)]}))

    found = []
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(churn)
        while not writer.done():
            found += kinds(service, repair=True)
    writer.result()
    assert found + kinds(service) == []


def test_an_index_of_many_copies_is_clean(sqlite_service, monkeypatch):
    monkeypatch.setattr(follower, "EXACT_ROWS", 100)
    sqlite_service.create()
    files = [("files", jpeg(int(seed))) for seed in np.random.default_rng(0).integers(0, 150, 500)]
    items = json.dumps([{"id": str(n)} for n in range(len(files))])
    ok(sqlite_service.http.post(f"{C}/images/batch", files=files, data={"items": items}))
    sqlite_service.search(like=["0"])
    ok(sqlite_service.http.post(f"{C}/images/delete", json={"ids": ["1", "2", "3"]}))  # other batches
    assert list(sqlite_service.runtime.data_dir.glob("index/*/*/*/rows"))
    assert kinds(sqlite_service) == []


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        (b'"title":', b'"title";', "images.metadata of 'odd-id'"),
        (b"Harbour", b"Har\xe2our", "images.metadata of 'odd-id'"),
        (b"odd-id{", b"old-id{", "missing from index"),
    ],
)
def test_one_changed_byte_in_sqlites_file_is_found(tmp_path, old, new, found):
    service = Service(data_dir=tmp_path)
    service.create("vectors", dimensions=2)
    service.put({"odd-id": [1, 0]}, lambda _: {"title": "Harbour"})
    sql(service, "UPDATE images SET change = 1")  # which takes no bytes, so the id and the metadata touch
    service.stop()
    file = tmp_path / "likelens.db"
    file.write_bytes(file.read_bytes().replace(old, new))
    with Runtime(service.settings) as runtime:
        [fault] = check(runtime, True).faults
        assert fault.kind == "database" and found in fault.detail
        if "metadata" in found:
            with pytest.raises(DatabaseDamaged):
                export(runtime, tmp_path / "all.tar")
