"""Old jobs and change log entries are pruned, and an index that lags behind the log is still right."""

import numpy as np
import pytest

from likelens.app import worker
from likelens.app.index.local import follower
from likelens.app.services.check.checking import check
from likelens.app.services.maintenance import pruning
from likelens.app.storage.queries.content.image_writes import edit_images
from likelens.app.storage.queries.content.images import keys_of
from likelens.core.errors import Unavailable
from tests.app.index.test_shortlists import QDRANT
from tests.support.library import fill, sql
from tests.support.service import C, Service, eventually, ids, ok

pytestmark = pytest.mark.filterwarnings("ignore:.*local:UserWarning", "ignore:.*Local mode:UserWarning")


def test_old_finished_jobs_go_though_another_task_fails(service, monkeypatch):
    def fail(_):
        raise Unavailable("The file storage does not answer.")

    def jobs():
        return {job["id"] for job in ok(service.http.get("/v1/jobs"))["items"]}

    monkeypatch.setattr(worker, "expire_searches", fail)
    fill(service, 2)
    old, recent = (service.job("retrain")["id"] for _ in range(2))
    queued = ok(service.http.post("/v1/admin/collections/c/retrain"), 202)["job_id"]
    sql(service, "UPDATE jobs SET created = 0, leased_until = leased_until - 29 * 86400")
    sql(service, "UPDATE jobs SET leased_until = leased_until - 2 * 86400 WHERE id = :id", id=old)
    with worker.Worker(service.runtime, runs_jobs=False):
        eventually(lambda: old not in jobs())
    assert jobs() == {recent, queued}


def test_a_process_that_only_answers_requests_maintains_only_its_indexes(sqlite_service):
    service, indexes = sqlite_service, sqlite_service.runtime.indexes
    fill(service, 2)
    service.job("retrain")
    service.search(like=["0"])
    replaced = service.runtime.collection("c")
    sql(service, "UPDATE collections SET transform_id = NULL")
    sql(service, "UPDATE jobs SET leased_until = 0")
    assert indexes.loaded(replaced) is not None
    worker.run_maintenance(service.runtime, cleans_storage=False)
    assert (indexes.loaded(replaced), sql(service, "SELECT count(*) FROM jobs")) == (None, [(1,)])
    worker.run_maintenance(service.runtime)
    assert sql(service, "SELECT count(*) FROM jobs") == [(0,)]


@pytest.mark.parametrize("kept_in", ["memory", "files", "files, across a restart", "qdrant"])
def test_an_index_that_the_log_has_left_behind_comes_out_right(place, monkeypatch, kept_in):
    monkeypatch.setattr(pruning, "LOGGED_IMAGES", 50)
    monkeypatch.setattr(pruning, "_ROWS_PER_WRITE", 4)
    monkeypatch.setattr(follower, "EXACT_ROWS", 10_000 if kept_in == "memory" else 100)
    service = Service(**place, qdrant_url=QDRANT if kept_in == "qdrant" else None)
    service.create("vectors", dimensions=8)
    service.put({str(n): vector for n, vector in enumerate(np.random.default_rng(0).normal(size=(400, 8)))})
    service.search(like=["0"])
    ok(service.http.post(f"{C}/images/delete", json={"ids": ["1", "2"]}))
    collection = service.runtime.collection("c")
    for day in range(20):  # edits leave the transform, and with it the index, in use
        with service.runtime.database.write() as connection:
            keys = keys_of(connection, collection, [str(n) for n in range(100, 150)])
            edit_images(connection, collection, {key: {"metadata": {"day": day}} for key in keys})

    with worker.Worker(service.runtime, runs_jobs=False):
        eventually(lambda: sql(service, "SELECT count(*) FROM changes")[0][0] < 10)
    assert sql(service, "SELECT count(*), sum(size) FROM changes") == [(9, 450)]
    assert check(service.runtime, repair=False).faults == []
    if "restart" in kept_in:
        service.restart()
    assert sorted(map(int, ids(service.search(like=["0"], k=1_000)))) == list(range(3, 400))
    assert ok(service.http.get(f"{C}/images", params={"filter": '{"day": 19}'}))["total"] == 50
    assert ok(service.http.get(f"{C}/images", params={"filter": '{"day": null}'}))["total"] == 348
    assert service.runtime.collection("c").transform_id == collection.transform_id
    assert check(service.runtime, repair=False).faults == []
    service.http.delete(C)
    service.stop()
