"""What belongs to an API key: its collections, its marks and searches, its share of the disk, and originals."""

import io
import secrets
import sqlite3
import tarfile
from contextlib import closing

import pytest
from PIL import ExifTags, Image

from likelens.app.api.access import guard
from likelens.app.schemas.collections import NewCollection
from likelens.app.services.backup.exporting import export
from likelens.app.services.backup.restoring import RestoreOptions, restore
from likelens.app.services.collections import deleting
from likelens.app.services.collections.management import create_collection
from tests.support.library import fill, sql
from tests.support.pictures import jpeg
from tests.support.service import C, Service, bearer, ok, refused
from tests.support.stored import KEY, RELEASES


class Caller:
    """A new API key, whose calls go to paths in the collection `c`."""

    def __init__(self, service, **key):
        self.service = service
        issued = ok(service.http.post("/v1/admin/keys", json=key), 201)
        self.id, self.headers = issued["id"], bearer(issued["key"])

    def __call__(self, method, path="", **request):
        return self.service.http.request(method, C + path, headers=self.headers, **request)

    def search(self, **query):
        return ok(self("POST", "/search", json={"like": ["0"], **query}))["search_id"]

    def mark(self, search_id, **marks):
        return self("POST", "/feedback", json={"search_id": search_id, **marks})


def all_marks(service):
    return {each["image_id"]: each["key_id"] for each in ok(service.http.get(f"{C}/marks"))["items"]}


def test_a_key_reaches_its_collection_even_restored_but_no_other_of_that_name(service, tmp_path):
    def statuses():
        return [each("GET").status_code for each in (first, later)]

    first = Caller(service, role="admin", collections=["c"])
    ok(service.http.post("/v1/collections", json={"name": "c"}, headers=first.headers), 201)
    export(service.runtime, tmp_path / "first.tar")
    ok(first("DELETE"), 204)
    refused(service.http.post("/v1/collections", json={"name": "c"}, headers=first.headers), 403)
    later = Caller(service, collections=["c"])
    service.create()
    service.job("retrain")
    assert statuses() == [403, 200]
    for path in ("/v1/collections", "/v1/jobs"):
        assert ok(service.http.get(path, headers=first.headers))["items"] == []
    export(service.runtime, tmp_path / "later.tar")
    for name, expected in (("later", [403, 200]), ("first", [200, 403]), ("first", [200, 403])):
        restore(service.runtime, tmp_path / f"{name}.tar", RestoreOptions(replace=True))
        assert statuses() == expected

    first.service = later.service = other = Service(data_dir=tmp_path / "other")
    restore(other.runtime, tmp_path / "later.tar", RestoreOptions(with_keys=True))
    assert statuses() == [403, 200]
    other.stop()


def test_a_slow_call_does_not_reach_the_next_collection_of_its_name(sqlite_service, monkeypatch):
    def slow_body():
        deleting.delete_collection(service.runtime, "c")
        create_collection(service.runtime, NewCollection(name="c", features="vectors", dimensions=2))
        yield b'{"items": [{"id": "late", "vector": [1, 0]}]}'

    service = sqlite_service
    monkeypatch.setattr(guard, "RECHECK_SECONDS", 0)
    service.create("vectors", dimensions=2)
    refused(Caller(service, role="write", collections=["c"])("PUT", "/vectors", content=slow_body()), 403)
    assert service.count() == 0


def test_a_restored_key_does_not_reach_a_namesake_of_its_collection(sqlite_service, tmp_path):
    sqlite_service.create()
    ok(sqlite_service.http.post("/v1/collections", json={"name": "d"}), 201)
    caller = Caller(sqlite_service, collections=["c", "d", "planned"], originals=True)
    export(sqlite_service.runtime, tmp_path / "a.tar")
    other = Service(data_dir=tmp_path / "other")
    other.create()
    restore(other.runtime, tmp_path / "a.tar", RestoreOptions(["d"], with_keys=True))
    key = ok(other.http.get("/v1/me", headers=caller.headers))
    assert (sorted(key["collections"]), key["originals"]) == (["d", "planned"], True)
    other.stop()


def test_an_upgrade_takes_deleted_collections_from_keys_and_gives_searches_to_their_first_marker(tmp_path):
    with tarfile.open(RELEASES / "0.2.0" / "data.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    with closing(sqlite3.connect(tmp_path / "data" / "likelens.db")) as old, old:
        old.execute("""UPDATE keys SET collections = '["c", "gone"]'""")
        [search_id], *_ = old.execute("UPDATE marks SET key_id = (SELECT id FROM keys) RETURNING search_id")
    service = Service(data_dir=tmp_path / "data")
    assert ok(service.http.get("/v1/me", headers=bearer(KEY)))["collections"] == ["c"]
    refused(Caller(service)("DELETE", f"/searches/{search_id}"), 403)
    ok(service.http.delete(f"{C}/searches/{search_id}", headers=bearer(KEY)), 204)
    service.stop()


def test_only_its_giver_or_an_admin_changes_a_mark_or_deletes_a_search(service):
    fill(service, 4)
    owner, guest = Caller(service), Caller(service, role="write")
    id = ok(owner("POST", "/search/upload", files={"file": jpeg(9)}))["search_id"]
    search = f"/searches/{id}"
    refused(guest("DELETE", search), 403)
    ok(owner.mark(id, relevant=["0", "1"]))
    for change in ({"unmark": ["1"]}, {"irrelevant": ["1"], "relevant": ["3"]}):
        refused(guest.mark(id, **change), 403, "'1'")
        refused(guest("POST", f"{search}/marks", json=change), 403, "'1'")
    ok(guest.mark(id, relevant=["1", "2"]))
    service.feedback({"search_id": id}, unmark=["0"])
    assert all_marks(service) == {"1": owner.id, "2": guest.id}
    refused(guest("DELETE", search), 403)

    ok(owner("DELETE", search), 204)
    refused(guest("GET", f"{search}/picture"), 404)
    assert all_marks(service) == {"2": guest.id}
    assert len(ok(guest.mark(id))["results"]) == 3
    ok(guest("DELETE", search), 204)
    refused(guest("GET", search), 404)

    marked, unmarked = owner.search(), owner.search()
    ok(guest.mark(marked, relevant=["1"]))
    ok(service.http.delete(f"{C}/searches/{marked}"), 204)
    ok(owner("DELETE", f"/searches/{unmarked}"), 204)
    refused(owner.mark(unmarked), 404)
    assert sql(service, "SELECT * FROM searches") == sql(service, "SELECT * FROM marks") == []


def test_revoking_a_key_counts_its_marks_and_can_delete_them(service):
    fill(service, 4)
    vandal, other = Caller(service), Caller(service)
    ok(vandal.mark(vandal.search(), relevant=["1"], irrelevant=["2"]))
    ok(other.mark(other.search(), relevant=["3"]))
    for deletes, left in ((False, 3), (True, 1)):
        answer = service.http.post(f"/v1/admin/keys/{vandal.id}/revoke", json={"delete_marks": deletes})
        assert (ok(answer), len(all_marks(service))) == ({"marks": 2, "marks_deleted": deletes}, left)
    refused(vandal("GET"), 401)


def test_what_a_key_stores_is_bounded_and_costs_other_keys_nothing(place):
    service, large = Service(**place, key_store_mib=0.1), {"seed": {"not_in": [secrets.token_hex(15_000)]}}
    fill(service, 3)
    greedy, other = Caller(service), Caller(service)
    early = other.search()
    answers = [greedy.mark(greedy.search(filter=large), relevant=["1"]) for _ in range(8)]
    assert [answer.status_code for answer in answers] == [200] * 3 + [413] * 5
    refused(answers[-1], 413, "LIKELENS_KEY_STORE_MIB")
    with service.runtime.recent_database.read() as recent:
        assert recent.exec_driver_sql("SELECT count(*) FROM recent_searches").scalar() <= 5
    ok(other.mark(early, relevant=["2"]))

    service.restart()
    assert greedy.mark(greedy.search(filter=large), relevant=["1"]).status_code == 413
    assert ok(greedy("DELETE", "/marks?image_id=1")) == {"deleted": 3}
    ok(greedy.mark(greedy.search(filter=large), relevant=["1"]))
    assert sql(service, "SELECT count(*) FROM searches") == [(2,)]
    for _ in range(4):
        service.feedback(service.search(like=["0"], filter=large), relevant=["1"])
    service.stop()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_search_key_gets_no_position_and_no_more_than_a_screenful(sqlite_service, format):
    service, exif, file = sqlite_service, Image.Exif(), io.BytesIO()
    exif[ExifTags.IFD.GPSInfo] = {
        ExifTags.GPS.GPSLatitude: (59.0, 54.0, 0.0),
        ExifTags.GPS.GPSMapDatum: "secret",
    }
    Image.new("RGB", (5_120, 200)).save(file, format, exif=exif.tobytes(), xmp=b"secret", comment="secret")
    assert b"secret" in file.getvalue()
    service.create()
    ok(service.upload(file.getvalue(), "0"), 201)
    caller = Caller(service)
    refused(caller("GET", "/images/0/original"), 403, "preview")
    crop = caller.search(crop={"x": 0, "y": 0, "width": 200 / 5_120, "height": 1})
    upload = ok(service.http.post(f"{C}/search/upload", files={"file": file.getvalue()}))["search_id"]
    widths = {"images/0/preview": 2_560, "images/0/thumbnail": 384}
    for path, width in (
        widths | {f"searches/{crop}/picture": 101, f"searches/{upload}/picture": 384}
    ).items():
        data = caller("GET", f"/{path}").content
        shown = Image.open(io.BytesIO(data))
        assert (shown.width, dict(shown.getexif()), b"secret" in data) == (width, {}, False), path
    assert "secret" not in caller("GET", "/images/0").text
    for key in ({"originals": True}, {"role": "write"}):
        assert Caller(service, **key)("GET", "/images/0/original").content == file.getvalue()
