"""Each fault gives a clear error or heals, and the service goes on without a restart."""

import resource
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import onnx
import psutil
import psycopg
import pytest

from likelens.app.errors import DatabaseDamaged
from likelens.app.runtime import Runtime
from likelens.app.services.jobs import MAX_ATTEMPTS, LeaseLost, claim
from likelens.app.services.maintenance import readiness
from likelens.app.worker import run_job
from likelens.core.errors import Unavailable
from tests.support.ledger import Client, require_clean, require_down, require_no_errors, scrape, writing
from tests.support.library import fill, sql
from tests.support.pictures import jpeg
from tests.support.postgres import Postgres, place_in
from tests.support.service import (
    C,
    ForkedServer,
    Server,
    Service,
    bearer,
    eventually,
    ids,
    ok,
    refused,
    run_cli,
)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("mounting a small tmpfs is not permitted here")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_refuses_writes_until_there_is_room(place, small_disk, tmp_path, monkeypatch):
    place |= {"data_dir": small_disk / "data"}
    monkeypatch.setenv("TMPDIR", str(small_disk))
    with Server(tmp_path / "log", **place) as server:
        fill(server, 3)
        server.search(like=["0"])
        with suppress(OSError):
            (small_disk / "filler").write_bytes(bytes(16 << 20))
        for data in (jpeg(7), jpeg(7) + bytes(2 << 20)):  # the second cannot even be received
            refused(server.upload(data, "1"), 507, "disk is full")
        refused(server.http.get("/readyz"), 503, "disk is full")
        assert server.http.get(f"{C}/images/1/original").content == jpeg(1)
        assert scrape(server)("disk_free_bytes") == 0

        (small_disk / "filler").unlink()
        ok(server.http.get("/readyz"))
        ok(server.upload(jpeg(7), "7"), 201)
        assert sorted(ids(server.search(like=["0"]))) == ["1", "2", "7"]
        require_no_errors(server)
    require_clean(place)


def test_deleting_works_on_a_disk_that_is_full_again_each_time(small_disk):
    def fill_disk():
        with suppress(OSError), (small_disk / "filler").open("ab", buffering=0) as filler:
            while True:
                filler.write(bytes(1 << 16))

    service = Service(data_dir=small_disk / "data")
    fill(service, 4)
    key = ok(service.http.post("/v1/admin/keys", json={}), 201)
    page = service.feedback(
        service.search(like=["0"], filter={"seed": {"not_in": ["x" * 500_000]}}), relevant=["1"]
    )
    service.job("retrain", lens="other")
    for method, path in (
        ("DELETE", f"{C}/marks?image_id=1"),
        ("DELETE", f"{C}/searches/{page['search_id']}"),
        ("DELETE", f"{C}/images/1"),
        ("DELETE", "/v1/admin/collections/c/lenses/other"),
        ("POST", f"/v1/admin/keys/{key['id']}/revoke"),
        ("POST", "/v1/session"),
    ):
        fill_disk()
        assert service.http.request(method, path).is_success, path
    service.stop()
    fill_disk()
    service.start()
    ok(service.http.delete(C), 204)
    assert sql(service, "SELECT count(*) FROM images") == [(0,)]
    assert not list(small_disk.glob("data/originals/*/*"))
    service.stop()


def test_a_batch_that_does_not_fit_leaves_the_room_that_there_was(place, small_disk):
    service = Service(**place | {"data_dir": small_disk / "data"})
    fill(service, 2)
    files = [("files", jpeg(1))] + [("files", jpeg(n) + bytes(500_000)) for n in range(40)]
    refused(service.http.post(f"{C}/images/batch", files=files), 507)
    assert len(list(small_disk.glob("data/originals/*/*"))) == 2
    assert service.http.get(f"{C}/images/1/original").content == jpeg(1)
    ok(service.upload(jpeg(2) + bytes(8 << 20), "2"), 201)
    service.stop()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_write_that_fails_half_way_is_undone(tmp_path):
    place, size = place_in(tmp_path), resource.RLIMIT_FSIZE
    with ForkedServer(tmp_path / "log", **place) as server:
        server.create("vectors", dimensions=256)
        server.put({"first": [1] * 256})
        room = (place["data_dir"] / "likelens.db-wal").stat().st_size + 200_000
        usual = resource.prlimit(server.process.pid, size, (room, resource.getrlimit(size)[1]))
        items = [{"id": str(n), "vector": [n + 1] * 256} for n in range(1_000)]
        refused(server.http.put(f"{C}/vectors", json={"items": items}), 503, "may be full")
        assert server.count() == 1
        resource.prlimit(server.process.pid, size, usual)
        assert ok(server.http.put(f"{C}/vectors", json={"items": items}))["added"] == 1_000
    require_clean(place)


def test_a_missing_or_damaged_original_spoils_nothing_else_and_an_upload_heals_it(sqlite_service):
    service, data = sqlite_service, sqlite_service.runtime.data_dir
    fill(service, 3)
    originals = {path.read_bytes(): path for path in (data / "originals").glob("*/*")}
    originals[jpeg(0)].unlink()
    originals[jpeg(1)].write_bytes(b"damaged")
    refused(service.http.get(f"{C}/images/0/original"), 404, "Upload it again")
    refused(service.http.post(f"{C}/search", json={"like": ["0"], "crop": [0, 0, 0.5, 0.5]}), 404, "original")
    assert sorted(ids(service.search(like=["0"]))) == ["1", "2"]
    assert service.http.get(f"{C}/images/0/thumbnail").status_code == 200
    for path in (data / "thumbnails").glob("*/*"):
        path.unlink()
    assert service.http.get(f"{C}/images/2/thumbnail").status_code == 200
    for seed in (0, 1):
        ok(service.upload(jpeg(seed), str(seed)))
        assert service.http.get(f"{C}/images/{seed}/original").content == jpeg(seed)
    require_clean({"data_dir": data})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"SQLite format", b"damaged thing"),
        (b"uid TEXT", b"uie TEXT"),
        (b"CREATE TABLE marks", b"CREATE T\xc1BLE marks"),
    ],
)
def test_a_damaged_database_file_is_named(tmp_path, old, new):
    service, file = Service(data_dir=tmp_path), tmp_path / "likelens.db"
    service.stop()
    file.write_bytes(file.read_bytes().replace(old, new))
    with pytest.raises(DatabaseDamaged, match="Restore an export"), Runtime(service.settings) as runtime:
        runtime.collection("c")


@pytest.mark.parametrize(
    ("name", "is_replaced"), [("likelens.db", False), ("likelens.db", True), ("likelens.db-wal", False)]
)
def test_no_write_is_acknowledged_while_a_database_file_is_away(sqlite_service, tmp_path, name, is_replaced):
    service, database = sqlite_service, sqlite_service.runtime.data_dir / name
    fill(service, 3)
    page = service.search(like=["0"])
    moved = database.rename(tmp_path / "moved")
    if is_replaced:
        shutil.copy(moved, database)
    for response in (
        service.upload(jpeg(7), "7"),
        service.http.delete(f"{C}/images/1"),
        service.http.post(f"{C}/feedback", json={"search_id": page["search_id"], "relevant": ["1"]}),
        service.http.get("/readyz"),
    ):
        refused(response, 503, "moved, deleted or replaced")
    if (name, is_replaced) == ("likelens.db", False):
        assert "holds its latest writes" in run_cli("collections", data_dir=database.parent).stderr
    assert database.exists() == is_replaced

    moved.rename(database)
    ok(service.http.get("/readyz"))
    ok(service.upload(jpeg(8), "8"), 201)
    service.restart()
    assert sorted(ids(service.search(like=["0"]))) == ["1", "2", "8"]
    assert ok(service.http.get(f"{C}/marks"))["items"] == []


@pytest.mark.parametrize("is_older", [False, True])
def test_after_the_live_database_was_replaced_the_operator_says_by_what(sqlite_service, tmp_path, is_older):
    service, data = sqlite_service, sqlite_service.runtime.data_dir
    service.create("vectors", dimensions=2)
    service.put({"a": [1, 0], "b": [1, 1]})
    service.stop()
    copy = shutil.copy(data / "likelens.db", tmp_path / "copy")
    service.start()
    service.put({str(n): [1, n] for n in range(3_000)})
    if not is_older:
        subprocess.run(["cp", data / "likelens.db", copy], check=True)
    copy.replace(data / "likelens.db")
    service.stop()
    with pytest.raises(Unavailable, match="replaced while in use"):
        service.start()
    (data / "likelens.db-wal.aside").rename(tmp_path / "away" if is_older else data / "likelens.db-wal")
    service.start()
    assert service.count() == (2 if is_older else 3_002)
    require_clean({"data_dir": data})


def test_a_missing_or_damaged_model_stops_only_what_needs_it(tmp_path, monkeypatch):
    monkeypatch.setattr(readiness, "PARTS_SECONDS", 0)
    graph = "(float[1, 3, 8, 8] x) => (float[1, 3, 1, 1] y) { y = GlobalAveragePool(x) }"
    onnx.save(
        onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> m {graph}'), tmp_path / "mine.onnx"
    )
    whole = (tmp_path / "mine.onnx").read_bytes()
    service = Service(data_dir=tmp_path / "data", model_dir=tmp_path)
    service.create("onnx:mine")
    for seed in range(2):
        ok(service.upload(jpeg(seed), str(seed)), 201)
    service.restart()
    for spoil in (lambda path: path.write_bytes(whole[:20]), lambda path: path.unlink()):
        spoil(tmp_path / "mine.onnx")
        response = service.upload(jpeg(5))
        refused(response, 503, "mine.onnx")
        assert str(tmp_path) not in response.text
        assert ids(service.search(like=["0"])) == ["1"]
        require_down(service, "models")
    (tmp_path / "mine.onnx").write_bytes(whole)
    require_down(service)
    ok(service.upload(jpeg(5)), 201)
    service.stop()


def test_postgres_may_crash_under_load_or_restart_unnoticed_or_hang(postgres, tmp_path):
    database, clients = Postgres(postgres.programs), [Client(name) for name in "abcdefgh"]
    place = place_in(tmp_path, database)
    try:
        with ForkedServer(tmp_path / "log", **place, lease_seconds=1, ready_seconds=1) as server:
            server.create()
            with writing(server, clients) as unanswered:
                eventually(lambda: all(client.done.total() > 3 for client in clients))
                job = "/v1/jobs/" + ok(server.http.post("/v1/admin/collections/c/retrain"), 202)["job_id"]
                database.stop()
                eventually(lambda: len(unanswered) == len(clients))
            assert all("database does not answer" in answer for answer in unanswered), unanswered
            refused(server.http.get("/readyz"), 503, "database")
            ok(server.http.get("/healthz"))
            assert scrape(server)("database_up") == 0
            database.start()
            for client in clients:
                client.verify(server.http)
            eventually(lambda: ok(server.http.get(job))["state"] == "done")

            database.stop()
            database.start()
            before = {client: client.done.total() for client in clients}
            with writing(server, clients) as unanswered:
                eventually(lambda: unanswered or all(c.done.total() > before[c] + 2 for c in clients))
            assert unanswered == []

            leader = psutil.Process(int((database.folder / "data/postmaster.pid").read_text().split()[0]))
            leader.suspend()  # first, so that it neither starts nor reaps another
            eventually(lambda: leader.status() == psutil.STATUS_STOPPED)
            frozen = [*leader.children(), leader]
            try:
                for process in frozen:
                    process.suspend()
                eventually(lambda: all(each.status() in ("stopped", "zombie") for each in frozen))
                refused(server.http.get("/readyz"), 503, "did not answer within")
                ok(server.http.get("/healthz"))
            finally:
                for process in frozen:
                    process.resume()
            eventually(lambda: server.http.get("/readyz").status_code == 200)
            require_no_errors(server)
            assert str(database.folder) not in server.log.read_text()
        require_clean(place)
    finally:
        database.remove()


def test_two_processes_may_start_at_once_on_an_empty_folder(bare_place, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        starts = [
            pool.submit(Server, tmp_path / name, **bare_place, admin_key=None) for name in ("one", "two")
        ]
    try:
        one, two = (start.result() for start in starts)
        for server in (one, two):
            server.http.headers.update(bearer((bare_place["data_dir"] / "admin.key").read_text().strip()))
        assert len(ok(two.http.get("/v1/admin/keys"))["items"]) == 1
        one.create()
        client = Client("a")
        for server in (one, two) * 15:
            client.step(server.http)
        client.verify(one.http)
    finally:
        for start in starts:
            if not start.exception():
                start.result().kill()
    require_clean(bare_place)


def test_only_a_job_that_keeps_killing_its_worker_is_given_up(service):
    fill(service, 2)
    job = "/v1/jobs/" + ok(service.http.post("/v1/admin/collections/c/retrain"), 202)["job_id"]
    stopped = []
    for _ in range(2 * MAX_ATTEMPTS):
        stopped.append(claim(service.runtime))
        stopped[-1].release()
    lease = claim(service.runtime)
    assert lease.job.attempts == 1
    with pytest.raises(LeaseLost):
        stopped[0].finish({})
    for _ in range(MAX_ATTEMPTS):
        sql(service, "UPDATE jobs SET leased_until = 0")
        assert claim(service.runtime, held=[lease.id]) is None
        lease = claim(service.runtime)
    run_job(lease)
    assert "interrupted 10 times" in ok(service.http.get(job))["result"]["error"]


def test_a_read_only_postgres_is_named_and_its_return_needs_no_restart(postgres, tmp_path):
    def set_read_only(value):
        with psycopg.connect(url, autocommit=True, options="-c default_transaction_read_only=off") as admin:
            admin.execute(f"ALTER DATABASE {admin.info.dbname} SET default_transaction_read_only = {value}")

    service = Service(data_dir=tmp_path, database_url=(url := postgres.new_database()))
    fill(service, 2)
    set_read_only("on")
    service.restart()
    for call in (lambda: service.http.get("/readyz"), lambda: service.upload(jpeg(5))):
        refused(call(), 503, "read-only")
    refused(service.http.post(f"{C}/search", json={"like": ["0"]}), 503, "read-only")
    assert service.count() == 2
    set_read_only("off")
    eventually(lambda: service.http.get("/readyz").status_code == 200)
    ok(service.upload(jpeg(5), "5"), 201)
    assert sorted(ids(service.search(like=["0"]))) == ["1", "5"]
    service.stop()
