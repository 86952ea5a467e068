import hashlib
import io
import json
import random
import shutil
import tarfile
from base64 import urlsafe_b64encode

import pytest

from likelens.app import limits
from likelens.app.errors import Conflict, DiskFull, NotFound
from likelens.app.services.backup import restoring
from likelens.app.services.backup.archive_file import Damaged, Writer
from likelens.app.services.backup.archive_reading import parse, read_manifest
from likelens.app.services.backup.exporting import export
from likelens.app.services.backup.restoring import RestoreOptions, restore
from likelens.app.services.check.checking import check
from likelens.app.worker import run_maintenance
from likelens.core.errors import BadInput
from tests.support.library import fill, imported, listed, rankings, scored, sql, trained
from tests.support.pictures import jpeg, write_files
from tests.support.service import C, Service, bearer, ok


def populate(service, photos):
    """Add some of all that a collection of pictures can hold, and return the marked searches."""
    fill(service, 6)
    imported(
        service,
        write_files(photos, {"a/1.jpg": 11, "2.jpg": 12, "bad.jpg": b"", "no.jpg": 13}),
        exclude=["no.*"],
    )
    for id in ("z-copy", "a-copy"):
        ok(service.upload(jpeg(1), id, {"text": "\0é", "n": [2**63 - 1, 0.1]}), 201)
    ok(service.http.post(f"{C}/duplicates/dismiss", json={"ids": ["1", "z-copy", "a-copy"]}), 204)
    pairs = {"file": b"first,second,similar\n0,1,1\n0,2.jpg,0\n"}
    ok(service.http.post("/v1/admin/collections/c/retrain/pairs", files=pairs, data={"lens": "mine"}), 202)
    pages = [
        service.search(like=["0", "5"], unlike=["4"], lens="mine", filter={"format": "JPEG"}),
        ok(service.http.post(f"{C}/search/upload", files={"file": jpeg(30)})),
    ]
    for page in pages:
        service.feedback(page, relevant=["2"], irrelevant=["3"])
    ok(service.http.delete(f"{C}/images/5"), 204)
    return pages


def visible_state(service, pages=()):
    paths = ["/marks", "/lenses", "/duplicates", *(f"/searches/{page['search_id']}" for page in pages)]
    paths += [f"/images/{i['id']}{part}" for i in listed(service) for part in ("?vector=true", "/original")]
    answers = {path: service.http.get(C + path).content for path in paths}
    answers[""] = ok(service.http.get(C)) | {"uid": None, "change": None}  # a restored copy has its own
    return answers, listed(service), rankings(service), [scored(service.feedback(page)) for page in pages]


def stored_state(service):
    counts = [
        sql(service, f"SELECT count(*) FROM {table}") for table in ("collections", "images", "marks", "keys")
    ]
    return counts, sorted(service.runtime.data_dir.glob("[ot]*/*/*"))


def members_of(archive):
    with tarfile.open(archive) as tar:
        return [(member.name, tar.extractfile(member).read()) for member in tar]


def with_checksum(members):
    """Build an archive with a valid checksum, whatever it holds."""
    file = io.BytesIO()
    writer = Writer(file)
    for name, data in members:
        if name != "checksum":
            writer.add(name, io.BytesIO(data))
    writer.finish()
    return file.getvalue()


def edited(archive, kind, **fields):
    """Copy an archive with the fields set in each record of a kind, or in the manifest."""

    def edit(name, data):
        if kind not in name:
            return data
        records = [data] if name == "manifest.json" else data.splitlines()
        return "\n".join(json.dumps(json.loads(record) | fields) for record in records).encode()

    return with_checksum((name, edit(name, data)) for name, data in members_of(archive))


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    source = Service(data_dir=folder / "data")
    populate(source, folder / "photos")
    ok(source.http.post("/v1/admin/keys", json={}), 201)
    export(source.runtime, folder / "backup.tar")
    source.stop()
    return folder / "backup.tar"


@pytest.fixture
def other(tmp_path):
    second = Service(data_dir=tmp_path / "other")
    yield second
    second.stop()


def test_everything_goes_to_the_other_database_and_back(service, other, tmp_path):
    pages = populate(other, tmp_path / "photos")
    before = visible_state(other, pages)
    ok(service.http.post("/v1/collections", json={"name": "own", "features": "classic"}), 201)
    ok(
        service.http.post("/v1/collections/own/images", files={"file": jpeg(1)}), 201
    )  # so that the keys shift
    for source, target, name in ((other, service, "there.tar"), (service, other, "back.tar")):
        export(source.runtime, tmp_path / name, ["c"])
        assert restore(target.runtime, tmp_path / name, RestoreOptions(replace=True)).collections == {"c": 9}
        assert check(target.runtime, False).faults == []
        assert visible_state(target, pages) == before
    assert imported(service, tmp_path / "photos")[0].keys() == {"unchanged", "skipped"}
    ok(service.upload(jpeg(40), "new"), 201)
    assert listed(service)[-1]["id"] == "new"
    assert sql(other, "SELECT name, size FROM collections") == [("c", 9)]


def test_lenses_come_along_with_their_versions(service, other, tmp_path):
    trained(other)
    learned = rankings(other)
    export(other.runtime, tmp_path / "a.tar")
    restore(service.runtime, tmp_path / "a.tar", RestoreOptions())
    assert rankings(service) == learned
    assert not service.job("retrain")["result"]["went_live"]  # it has learned all this already
    for each in (service, other):
        ok(each.http.post("/v1/admin/collections/c/lenses/default/rollback"))
    assert rankings(service) == rankings(other) != learned


def test_a_lens_recognises_its_training_data_when_the_keys_shift(sqlite_service, tmp_path):
    trained(sqlite_service)
    before = sqlite_service.job("retrain")["result"]
    export(sqlite_service.runtime, tmp_path / "a.tar")
    restore(sqlite_service.runtime, tmp_path / "a.tar", RestoreOptions(replace=True))
    assert sql(sqlite_service, "SELECT min(key) FROM images") == [(161,)]
    assert sqlite_service.job("retrain")["result"] == before and "already knows" in before["reason"]


def test_an_export_shows_one_moment_while_writes_go_on(service, other, tmp_path):
    fill(service, 4)
    before = visible_state(service)

    def write_meanwhile(done, total):
        if done == 1:
            ok(service.http.post(f"{C}/images/delete", json={"ids": ["1", "2"]}))
            ok(service.upload(jpeg(9), "3"))
            service.feedback(service.search(like=["0"]), relevant=["3"])

    export(service.runtime, tmp_path / "a.tar", report=write_meanwhile)
    restore(other.runtime, tmp_path / "a.tar", RestoreOptions())
    assert visible_state(other) == before
    assert len(list(service.runtime.data_dir.glob("originals/*/*"))) == 2


def test_the_file_is_a_private_plain_tar_that_overwrites_only_when_told(sqlite_service, tmp_path):
    fill(sqlite_service, 1)
    target = write_files(tmp_path / "out", {"a.tar": b"precious"}) / "a.tar"

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(Conflict, match="--force"):
        export(sqlite_service.runtime, target)
    with pytest.raises(KeyboardInterrupt):
        export(sqlite_service.runtime, target, overwrite=True, report=interrupt)
    assert (list(target.parent.iterdir()), target.read_bytes()) == ([target], b"precious")
    export(sqlite_service.runtime, target, overwrite=True)
    members = dict(members_of(target))
    assert target.stat().st_mode & 0o777 == 0o600
    assert members[f"originals/{hashlib.sha256(jpeg(0)).hexdigest()}"] == jpeg(0)
    assert members["checksum"].decode() == hashlib.sha256(target.read_bytes()[:-2048]).hexdigest()


def test_a_lost_original_is_reported_and_a_lost_vector_stops_the_export(sqlite_service, other, tmp_path):
    fill(sqlite_service, 1)
    next(sqlite_service.runtime.data_dir.glob("originals/*/*")).write_bytes(b"corrupt")
    assert export(sqlite_service.runtime, tmp_path / "a.tar").without_original == [
        {"collection": "c", "id": "0"}
    ]
    assert restore(other.runtime, tmp_path / "a.tar", RestoreOptions()).collections == {"c": 1}
    sql(sqlite_service, "DELETE FROM features")
    with pytest.raises(Conflict, match="check --repair"):
        export(sqlite_service.runtime, tmp_path / "b.tar")
    assert not list(tmp_path.glob("*b.tar*"))


def test_keys_work_only_when_asked_for_and_revoked_ones_stay_revoked(service, other, tmp_path):
    key = ok(other.http.post("/v1/admin/keys", json={}), 201)
    export(other.runtime, tmp_path / "a.tar")
    assert key["key"].encode() not in (tmp_path / "a.tar").read_bytes()

    def status_after(**options):
        restore(service.runtime, tmp_path / "a.tar", RestoreOptions(**options))
        return service.http.get("/v1/collections", headers=bearer(key["key"])).status_code

    assert (status_after(), status_after(with_keys=True)) == (401, 200)
    ok(service.http.delete(f"/v1/admin/keys/{key['id']}"), 204)
    assert status_after(with_keys=True) == 401


def test_a_collection_is_replaced_only_when_told_and_answers_until_then(service, archive):
    fill(service, 2)
    with pytest.raises(Conflict, match="--replace"):
        restore(service.runtime, archive, RestoreOptions())
    with pytest.raises(NotFound, match="it has c"):
        restore(service.runtime, archive, RestoreOptions(["d"]))

    def meanwhile(done, total):
        ok(service.upload(jpeg(50), "late"), 201)
        assert [
            (each["name"], each["count"]) for each in ok(service.http.get("/v1/collections"))["items"]
        ] == [("c", 3)]

    restore(service.runtime, archive, RestoreOptions(replace=True), meanwhile)
    assert (service.count(), check(service.runtime, False).faults) == (9, [])
    assert not service.runtime.blobs.has("originals", hashlib.sha256(jpeg(50)).hexdigest())


def test_what_a_killed_restore_leaves_is_hidden_and_no_fault(sqlite_service, archive, monkeypatch):
    before = stored_state(sqlite_service)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(restoring, "discard_hidden", lambda runtime: None)
        patch.setattr(restoring.StagedCollection, "build_index", lambda *_: 1 / 0)
        restore(sqlite_service.runtime, archive, RestoreOptions())
    checked = check(sqlite_service.runtime, False)
    assert (checked.faults, checked.collections, len(checked.notes)) == ([], 0, 1)
    check(sqlite_service.runtime, True)
    assert stored_state(sqlite_service) == before


def test_a_bad_archive_changes_nothing_and_says_why(service, archive, tmp_path):
    fill(service, 2)
    whole, members, before = (
        archive.read_bytes(),
        members_of(archive),
        (stored_state(service), visible_state(service)),
    )
    swapped = [(name, jpeg(77) if name.startswith("originals/") else data) for name, data in members]
    bad = [
        (b"", "no archive"),
        (jpeg(1) * 9, "no archive"),
        (whole[:-1], "cut short"),
        (whole[: len(whole) // 2], "cut short"),
        (whole[:9_000] + bytes([whole[9_000] ^ 1]) + whole[9_001:], "checksum"),
        (edited(archive, "manifest", version=3, new=1), "format 3.*Upgrade"),
        (edited(archive, "manifest", collections={"c": 8}), "9 images instead of 8"),
        (edited(archive, "images", id="same"), "twice"),
        (edited(archive, "images", sha256="../../escape"), "sha256"),
        (edited(archive, "images", media_type="text/html"), "media_type"),
        (edited(archive, "passed_over", path=urlsafe_b64encode(b"../x").decode()), "inside its folder"),
        (edited(archive, "marks", image_key=9_999), "refers to no image"),
        (edited(archive, "lenses", live=3), "live version"),
        (with_checksum([*members, ("../escape", b"x")]), "unexpected member"),
        (with_checksum([*members, members[-2]]), "twice"),
        (with_checksum(swapped), "other bytes"),
    ]
    for data, cause in bad:
        (tmp_path / "bad.tar").write_bytes(data)
        with pytest.raises(BadInput, match=f"bad.tar cannot be restored: .*{cause}.*Nothing was changed"):
            restore(service.runtime, tmp_path / "bad.tar", RestoreOptions(replace=True, with_keys=True))
        assert stored_state(service) == before[0]
    assert (visible_state(service), list(tmp_path.rglob("escape"))) == (before[1], [])


def test_an_archive_from_windows_is_restored_and_its_folder_named(sqlite_service, archive, tmp_path):
    def restore_with(root):
        (tmp_path / "a.tar").write_bytes(edited(archive, "folders", root=urlsafe_b64encode(root).decode()))
        return restore(sqlite_service.runtime, tmp_path / "a.tar", RestoreOptions())

    with pytest.raises(BadInput, match="not an absolute path"):
        restore_with(b"Users/me")
    assert restore_with(b"C:/Users/me").missing_folders == ["C:/Users/me"]


def test_a_backslash_cannot_lead_out_of_a_folder_where_it_is_the_separator(monkeypatch):
    path = urlsafe_b64encode(b"..\\x").decode()
    line = json.dumps({"folder_id": 1, "path": path, "file_size": 1, "modified_ns": 1, "reason": None})
    assert parse("skipped_files", io.BytesIO(line.encode()))[0].path == b"..\\x"
    with pytest.raises(Damaged, match="inside its folder"), monkeypatch.context() as patch:
        patch.setattr("os.sep", "\\")
        parse("skipped_files", io.BytesIO(line.encode()))


def test_an_oversized_archive_is_refused(sqlite_service, archive, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_RECORDS_BYTES", 1_000)
    with pytest.raises(BadInput, match="the limit is 1,000"):
        restore(sqlite_service.runtime, archive, RestoreOptions())
    usage = shutil.disk_usage(archive)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=1_000))
    with pytest.raises(DiskFull, match="1,000 free"):
        restore(sqlite_service.runtime, archive, RestoreOptions())


def test_fuzzed_bytes_are_always_refused(archive):
    whole, rng = archive.read_bytes(), random.Random(0)
    for _ in range(100):
        at = rng.choice(
            [rng.randrange(2_048), rng.randrange(len(whole)), len(whole) - rng.randrange(1, 2_048)]
        )
        changed = bytes([whole[at] ^ rng.randrange(1, 256)]) + whole[at + 1 :]
        with pytest.raises(Damaged):
            read_manifest(io.BytesIO(whole[:at] + rng.choice([b"", changed, whole[at + 1 :]])))


def test_fuzzed_records_are_refused_or_give_a_collection_that_works(service, archive, tmp_path):
    odd = [
        None,
        -1,
        0,
        2,
        2**70,
        1e300,
        "",
        "\0",
        "AAAA",
        "default",
        True,
        [],
        [1],
        {},
        {"k": "x"},
        {"a": 2**70},
    ]
    members, rng, restored = members_of(archive)[:-1], random.Random(0), 0
    records = [at for at, (name, _) in enumerate(members) if name.startswith("records/")]
    for _ in range(60):
        changed, at = list(members), rng.choice(records)
        name, lines = members[at][0], list(map(json.loads, members[at][1].splitlines()))
        if rng.random() < 0.2:
            changed.insert(rng.randrange(1, len(members)), rng.choice([changed.pop, changed.__getitem__])(at))
        else:
            record = rng.choice(lines)
            record[rng.choice(list(record))] = rng.choice(odd)
            changed[at] = name, "\n".join(map(json.dumps, lines)).encode()
        (tmp_path / "a.tar").write_bytes(with_checksum(changed))
        try:
            restore(service.runtime, tmp_path / "a.tar", RestoreOptions(replace=True, with_keys=True))
        except BadInput as error:
            assert "Nothing was changed" in str(error)
            continue
        restored += 1
        assert len(service.search(like=["2"])["results"]) == 8
        for mark in ok(service.http.get(f"{C}/marks"))["items"]:
            service.feedback(mark)
    assert 0 < restored < 30


def test_one_collection_gets_the_files_that_it_shares_and_only_the_keys_that_it_needs(service, tmp_path):
    def last_key():
        return sql(service, "SELECT max(key) FROM images")[0][0]

    fill(service, 20)
    ok(service.http.post("/v1/collections", json={"name": "z"}), 201)
    for seed in (1, 2, 50):
        ok(service.http.post("/v1/collections/z/images", files={"file": jpeg(seed)}, data={"id": seed}), 201)
    for _ in range(3):
        before = last_key()
        export(service.runtime, tmp_path / "all.tar", overwrite=True)
        restore(service.runtime, tmp_path / "all.tar", RestoreOptions(["z"], replace=True))
        assert last_key() == before + 3
    other = Service(data_dir=tmp_path / "other")
    restore(other.runtime, tmp_path / "all.tar", RestoreOptions(["z"]))
    assert other.http.get("/v1/collections/z/images/2/original").content == jpeg(2)
    assert (check(other.runtime, False).faults, len(list(other.runtime.blobs.hashes("originals")))) == ([], 3)
    other.stop()


def test_of_two_databases_with_one_data_folder_only_the_owner_removes_files(
    sqlite_service, postgres, tmp_path
):
    old, data = sqlite_service, sqlite_service.runtime.data_dir
    fill(old, 3)
    export(old.runtime, tmp_path / "move.tar")
    new = Service(data_dir=data, database_url=postgres.new_database())
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(restoring.StagedCollection, "build_index", lambda *_: 1 / 0)
        restore(new.runtime, tmp_path / "move.tar", RestoreOptions())
    assert check(old.runtime, False).faults == []

    assert restore(new.runtime, tmp_path / "move.tar", RestoreOptions(take_over_files=True)).owns_files
    ok(new.upload(jpeg(9), "later"), 201)
    assert [fault.kind for fault in check(old.runtime, True).faults] == ["owner"]
    ok(old.http.delete(C), 204)
    assert check(new.runtime, False).faults == []
    ok(new.http.delete(f"{C}/images/0"), 204)
    assert len(list(data.glob("originals/*/*"))) == 3

    (data / "files.owner").unlink()  # wrongly handed back
    sql(new, "DELETE FROM garbage_candidates")
    sql(old, "DELETE FROM garbage_candidates")
    assert check(old.runtime, True).clean and len(list(data.glob("orphans/*"))) == 3
    assert check(new.runtime, True).clean
    assert new.http.get(f"{C}/images/later/original").content == jpeg(9)
    new.stop()


@pytest.mark.parametrize("has_owner", [True, False])
def test_a_trial_restore_beside_live_files_never_removes_them(sqlite_service, tmp_path, has_owner):
    live, data = sqlite_service, sqlite_service.runtime.data_dir
    fill(live, 3)
    export(live.runtime, tmp_path / "all.tar")
    if not has_owner:  # as release 0.1.0 left it
        (data / "files.owner").unlink()
    scratch = Service(data_dir=data, database_url=f"sqlite:///{tmp_path / 'scratch.db'}")
    for options in (RestoreOptions(), RestoreOptions(replace=True)):
        assert not restore(scratch.runtime, tmp_path / "all.tar", options).owns_files
    ok(scratch.http.delete(C), 204)
    assert [fault.kind for fault in check(scratch.runtime, True).faults] == ["owner"]
    scratch.stop()
    assert [live.http.get(f"{C}/images/{n}/original").content for n in range(3)] == [*map(jpeg, range(3))]


@pytest.mark.parametrize("copier", ["sqlite", "pg_dump", "template"])
def test_a_copy_of_the_database_never_removes_the_live_files(copier, request, tmp_path):
    data, postgres = tmp_path / "data", copier != "sqlite" and request.getfixturevalue("postgres")
    url = postgres.new_database() if postgres else None
    live = Service(data_dir=data, database_url=url)
    fill(live, 2)
    (data / "files.owner").write_text(live.runtime.installation.partition("@")[0])  # as 0.2.0 left it
    run_maintenance(live.runtime)
    live.stop()
    if postgres:
        copied = postgres.dumped(url) if copier == "pg_dump" else postgres.new_database(template=url)
    else:
        copied = f"sqlite:///{shutil.copy(data / 'likelens.db', tmp_path)}"

    copy = Service(data_dir=data, database_url=copied)
    ok(copy.http.delete(f"{C}/images/0"), 204)
    assert [fault.kind for fault in check(copy.runtime, True).faults] == ["owner"]
    copy.stop()
    live.start()
    assert live.http.get(f"{C}/images/0/original").content == jpeg(0)
    ok(live.http.delete(f"{C}/images/0"), 204)
    assert len(list(live.runtime.blobs.hashes("originals"))) == 1
    live.stop()


def test_becoming_the_owner_removes_nothing_that_was_garbage_before(sqlite_service, postgres, tmp_path):
    old = sqlite_service
    fill(old, 3)
    ok(old.http.post("/v1/collections", json={"name": "z"}), 201)
    export(old.runtime, tmp_path / "move.tar")
    new = Service(data_dir=old.runtime.data_dir, database_url=postgres.new_database())
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(restoring.StagedCollection, "build_index", lambda *_: 1 / 0)
        restore(new.runtime, tmp_path / "move.tar", RestoreOptions())
    restore(new.runtime, tmp_path / "move.tar", RestoreOptions(["z"], take_over_files=True))
    ok(new.http.delete("/v1/collections/z"), 204)
    assert old.http.get(f"{C}/images/1/original").content == jpeg(1)
    new.stop()


def test_full_metadata_can_be_exported_after_a_move_to_a_longer_path(sqlite_service, tmp_path):
    photos = write_files(tmp_path / "photos", {"1.jpg": 1})
    id = imported(sqlite_service, photos)[1]["1.jpg"]
    edit = {"text": "x" * (limits.METADATA_BYTES - 150), "format": None}
    ok(sqlite_service.http.patch(f"{C}/images/{id}", json={"metadata": edit}))
    (photos / "1.jpg").rename(photos / f"{'long' * 50}.jpg")
    imported(sqlite_service, photos)
    assert "format" not in listed(sqlite_service)[0]["metadata"]
    assert export(sqlite_service.runtime, tmp_path / "all.tar").collections == {"c": 1}


def test_a_restore_stops_while_there_is_room_to_undo_it(sqlite_service, archive, monkeypatch):
    before, size = stored_state(sqlite_service), archive.stat().st_size
    room = iter(range(size + 6, 0, -1))
    monkeypatch.setattr(restoring, "free_bytes", lambda _: next(room))
    with pytest.raises(DiskFull, match="too little room"):
        restore(sqlite_service.runtime, archive, RestoreOptions())
    assert stored_state(sqlite_service) == before
