"""Real processes that share one Postgres and one bucket, each with a data folder of its own."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import psycopg
import pytest

from likelens.app.runtime import Runtime
from likelens.app.services.check.checking import check
from likelens.app.settings import Settings
from likelens.app.storage.locks import Busy
from likelens.core.errors import BadInput
from tests.app.services.search.test_feedback import ADMIN, fill, precision, teach
from tests.support.ledger import require_down
from tests.support.pictures import jpeg
from tests.support.postgres import place_in
from tests.support.service import (
    PATIENCE,
    C,
    ForkedServer,
    Service,
    command,
    environment,
    eventually,
    ids,
    ok,
    refused,
)


@pytest.fixture
def shared(postgres):
    return {"database_url": postgres.new_database(), "lease_seconds": 10 * PATIENCE}


@pytest.fixture
def in_bucket(s3, tmp_path):
    return {"storage_url": f"s3://test/{tmp_path.name}", **s3.settings}


def replica(tmp_path, name, **settings):
    return ForkedServer(tmp_path / f"{name}.log", "--no-worker", data_dir=tmp_path / name, **settings)


def test_searches_and_lenses_cross_replicas_and_outlive_a_killed_worker(shared, tmp_path):
    def worker(name):
        return subprocess.Popen(command("worker"), env=environment(data_dir=tmp_path / name, **shared))

    with replica(tmp_path, "a", **shared) as a, replica(tmp_path, "b", **shared) as b:
        fill(a)
        first = a.search(like=["0"])
        assert ids(first) + ids(b.search(cursor=first["next_cursor"])) == ids(b.search(like=["0"], k=40))
        assert ids(b.feedback(first, relevant=["4", "8"], irrelevant=["1"])) == ids(a.feedback(first))
        teach(b)
        before = precision(a)
        job = "/v1/jobs/" + ok(b.http.post(f"{ADMIN}/retrain"), 202)["job_id"]
        workers = [worker("first")]
        try:
            while ok(a.http.get(job))["state"] == "queued":
                assert workers[0].poll() is None
            workers[0].kill()
            workers[0].wait()
            # A lease short enough to wait out could also run out under a live worker on a busy machine.
            with psycopg.connect(shared["database_url"]) as connection:
                connection.execute("UPDATE jobs SET leased_until = 0")
            workers += [worker("second"), worker("third")]
            assert eventually(lambda: ok(a.http.get(job))["result"])["went_live"]
        finally:
            for process in workers:
                process.kill()
                process.wait()
        assert len(ok(a.http.get(f"{C}/lenses"))["items"][0]["versions"]) == 1
        assert precision(a) == precision(b) > before + 0.2


def test_a_replica_killed_under_load_loses_nothing_that_it_acknowledged(shared, in_bucket, tmp_path):
    settings, stored, enough = shared | in_bucket, [], threading.Event()

    def upload(server, seeds):
        for seed in seeds:
            try:
                ok(server.upload(jpeg(seed), str(seed)), 201)
            except httpx2.TransportError:
                return
            stored.append(seed)
            if seed == 10:
                enough.set()

    with replica(tmp_path, "a", **settings) as a, replica(tmp_path, "b", **settings) as b:
        a.create()
        with ThreadPoolExecutor(3) as pool:
            streams = [(a, range(100)), (a, range(100, 200)), (b, range(200, 230))]
            running = [pool.submit(upload, *stream) for stream in streams]
            assert enough.wait(PATIENCE)
            a.process.kill()
            for each in running:
                each.result()
        for seed in stored:
            assert b.http.get(f"{C}/images/{seed}/original").content == jpeg(seed)
        assert set(map(str, stored)) <= {"200", *ids(b.search(like=["200"], k=1_000))}
    third = Service(data_dir=tmp_path / "c", **settings)
    assert check(third.runtime, repair=False).faults == []
    third.stop()


def test_a_bucket_outage_stores_nothing_and_is_recovered_from(s3, in_bucket, tmp_path):
    service = Service(data_dir=tmp_path, **in_bucket)
    service.create()
    large = jpeg(1) + bytes(12 << 20)  # goes up in several parts
    for id, data in (("large", large), ("small", jpeg(2))):
        ok(service.upload(data, id), 201)
    assert not (tmp_path / "originals").exists()
    s3.stop()
    try:
        refused(service.upload(jpeg(3), "new"), 503, "file storage")
        refused(service.http.get(f"{C}/images/small/thumbnail"), 503, "file storage")
        assert ids(service.search(like=["small"])) == ["large"]
        require_down(service, "storage")
    finally:
        s3.start()
    eventually(lambda: service.http.get(f"{C}/images/large/original").content == large)
    ok(service.upload(jpeg(3), "new"), 201)
    ok(service.http.delete(C), 204)
    assert [each["path"] for each in s3.store(tmp_path.name).list().collect()] == ["files.owner"]
    service.stop()


def test_a_bucket_with_missing_or_wrong_credentials_is_reported(in_bucket, tmp_path):
    with pytest.raises(BadInput, match="LIKELENS_S3_SECRET_KEY"):
        Service(data_dir=tmp_path, **in_bucket | {"s3_secret_key": None})
    service = Service(data_dir=tmp_path, **in_bucket | {"s3_secret_key": "wrong"})
    service.create()
    refused(service.upload(jpeg(1)), 503, "keys")
    require_down(service, "storage")
    service.stop()


def test_a_lock_holds_against_another_process_until_it_is_released(service, place):
    other = Service(**place)
    with service.runtime.lock("work"), other.runtime.lock("other work", wait=False), pytest.raises(Busy):
        other.runtime.lock("work", wait=False).__enter__()
    with other.runtime.lock("work", wait=False):
        pass
    other.stop()


def test_threads_that_wait_for_a_lock_leave_connections_for_its_holder(postgres, tmp_path):
    def work():
        together.wait()
        with runtime.lock("work"), runtime.database.read():
            return runtime.database.engine.pool.checkedout()

    together = threading.Barrier(48)
    with Runtime(Settings(**place_in(tmp_path, postgres))) as runtime, ThreadPoolExecutor(48) as pool:
        assert {each.result() for each in [pool.submit(work) for _ in range(48)]} == {2}
