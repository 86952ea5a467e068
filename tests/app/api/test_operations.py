"""Metrics, logs, readiness and queues."""

import errno
import json
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from likelens.app.logs import JsonFormatter
from likelens.app.services.images import uploads
from likelens.app.services.results import searching
from likelens.app.worker import Worker
from tests.support.ledger import logged, scrape
from tests.support.library import fill, sql
from tests.support.pictures import jpeg
from tests.support.service import ADMIN_KEY, PATIENCE, C, ForkedServer, eventually, ids, ok, refused


@pytest.fixture
def log_lines(caplog):
    caplog.handler.setFormatter(JsonFormatter())
    caplog.set_level(logging.INFO, "likelens")
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


def test_metrics_count_requests_stages_marks_and_jobs(service):
    fill(service, 4)
    service.feedback(service.search(like=["0"]), relevant=["1"], irrelevant=["2", "3"])
    ok(service.upload(jpeg(9)), 201)
    ok(service.http.post("/v1/admin/collections/c/retrain"), 202)
    for path in (f"{C}/images/one", f"{C}/images/two", "/one", "/two"):
        refused(service.http.get(path), 404)

    value, lens = scrape(service), {"collection": "c", "lens": "default"}
    assert value("request_seconds_count", route="upload_image", status="201") == 5
    assert value("request_seconds_count", route="get_image", status="404") == 2
    assert value("request_seconds_count", route="unknown", status="404") == 2
    for route, status, stages in [
        ("give_feedback", "200", ["body", "index", "learn", "rank", "write"]),
        ("upload_image", "201", ["body", "extract", "files", "write"]),
    ]:
        spent = [value("stage_seconds_sum", route=route, stage=stage) for stage in stages]
        assert all(spent) and sum(spent) < value("request_seconds_sum", route=route, status=status)
    assert value("images", collection="c") == 5
    assert [value(name, **lens) for name in ("index_rows", "index_lag_rows", "marks")] == [4, 1, 3]
    assert value("marks_received_total", verdict="irrelevant") == 2
    assert value("jobs", kind="retrain", state="queued") == value("database_up") == 1
    assert value("job_wait_seconds") > 0
    assert value("calls") == value("body_bytes") == 0

    service.run_jobs()
    service.search(like=["0"])
    value = scrape(service)
    assert [value(name, **lens) for name in ("index_rows", "index_lag_rows")] == [5, 0]
    assert [value("jobs", kind="retrain", state=state) for state in ("queued", "done")] == [None, 1]


def test_the_log_is_json_and_ties_lines_to_requests_and_jobs(tmp_path):
    with ForkedServer(tmp_path / "log", data_dir=tmp_path / "data") as server:
        fill(server, 2)
        assert server.http.get(C).headers["X-Request-ID"] != server.http.get(C).headers["X-Request-ID"]
        assert " " not in server.http.get(C, headers={"X-Request-ID": "not fit"}).headers["X-Request-ID"]
        missing = server.http.get(f"{C}/images/x?key={ADMIN_KEY}", headers={"X-Request-ID": "from-proxy"})
        assert missing.headers["X-Request-ID"] == "from-proxy"
        job = ok(server.http.post("/v1/admin/collections/c/retrain"), 202)["job_id"]
        eventually(lambda: "job done" in server.log.read_text())
    [line] = [line for line in logged(server) if line.get("request_id") == "from-proxy"]
    expected = {"route": "get_image", "status": 422, "collection": "c", "key_id": "configured"}
    assert expected.items() <= line.items()
    assert [line["message"] for line in logged(server) if line.get("job_id") == job] == [
        "job started",
        "job done",
    ]
    assert ADMIN_KEY not in server.log.read_text()
    assert str(tmp_path) not in server.log.read_text()


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (RuntimeError("cannot open /srv/private/index"), 500, "request some-id"),
        (FileNotFoundError(errno.ENOENT, "No such file", "/srv/my private/a"), 500, "request some-id"),
        (PermissionError(errno.EACCES, "Permission denied", "/srv/private/a"), 503, "Permission denied"),
        (MemoryError(), 503, "out of memory"),
    ],
)
def test_a_failure_shows_no_path_to_the_caller_or_the_log(
    sqlite_service, monkeypatch, log_lines, error, status, words
):
    def fail(*_, **options):
        raise error

    monkeypatch.setattr(searching, "search", fail)
    response = sqlite_service.http.post(f"{C}/search", json={}, headers={"X-Request-ID": "some-id"})
    refused(response, status, words)
    assert {line["request_id"] for line in log_lines()} == {"some-id"}
    everything = response.text + json.dumps(log_lines())
    assert type(error).__name__ in everything
    assert "private" not in everything
    assert ".py" not in everything


def test_a_process_is_ready_only_once_its_indexes_are_loaded(sqlite_service, monkeypatch):
    fill(sqlite_service, 3)
    http, indexes, release = sqlite_service.http, sqlite_service.runtime.indexes, threading.Event()
    monkeypatch.setattr(
        indexes, "snapshot", lambda each, view=indexes.snapshot: release.wait() and view(each)
    )
    http.app.state.readiness.warm_up()
    refused(http.get("/readyz"), 503, "still being loaded")
    ok(http.get("/healthz"))
    release.set()
    eventually(lambda: http.get("/readyz").status_code == 200)
    assert scrape(sqlite_service)("index_rows", collection="c", lens="default") == 3


def test_a_process_is_not_ready_once_a_later_release_has_upgraded_the_database(service):
    ok(service.http.get("/readyz"))
    sql(service, "UPDATE alembic_version SET version_num = '9999'")
    refused(service.http.get("/readyz"), 503, "newer likelens")
    ok(service.http.get("/healthz"))


def test_a_part_that_hangs_is_probed_once_and_blocks_only_the_strict_check(sqlite_service, monkeypatch):
    release, asked = threading.Event(), []
    monkeypatch.setattr(
        sqlite_service.runtime.blobs, "require_answer", lambda *_: asked.append(1) or release.wait()
    )
    monkeypatch.setattr(sqlite_service.http.app.state.readiness.check_parts, "_seconds", 10 * PATIENCE)
    assert ok(sqlite_service.http.get("/readyz")) == {"status": "ready", "down": []}
    with monkeypatch.context() as impatient:
        impatient.setattr(
            sqlite_service.runtime,
            "settings",
            sqlite_service.settings.model_copy(update={"ready_seconds": 0.01}),
        )
        eventually(lambda: "file storage" in sqlite_service.http.get("/readyz?strict=true").json()["detail"])
    release.set()
    for _ in range(3):
        ok(sqlite_service.http.get("/readyz?strict=true"))
    assert asked == [1]


def test_the_worker_expires_an_unmarked_search_with_its_picture(sqlite_service, monkeypatch):
    def search():
        return ok(sqlite_service.http.post(f"{C}/search/upload", files={"file": jpeg(5)}))

    fill(sqlite_service, 2)
    old, marked, used_again = search(), search(), search()
    sqlite_service.feedback(marked, relevant=["1"])
    later = time.time() + 8 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    sqlite_service.feedback(used_again)
    recent = search()

    def picture(page):
        return sqlite_service.http.get(f"{C}/searches/{page['search_id']}/picture").status_code

    with Worker(sqlite_service.runtime):
        eventually(lambda: picture(old) == 404)
    assert picture(marked) == picture(used_again) == picture(recent) == 200


def test_searches_do_not_queue_behind_uploads(sqlite_service, monkeypatch):
    fill(sqlite_service, 2)
    release, read = threading.Event(), uploads.read_pages
    monkeypatch.setattr(uploads, "read_pages", lambda *given: release.wait(PATIENCE) and read(*given))
    with ThreadPoolExecutor(50) as pool:  # more than the server has threads
        waiting = [pool.submit(sqlite_service.upload, jpeg(3)) for _ in range(50)]
        eventually(lambda: scrape(sqlite_service)("calls") == 50)
        page = ok(sqlite_service.http.post(f"{C}/search/upload", files={"file": jpeg(1)}))
        assert ids(page) == ["1", "0"]
        assert not any(upload.done() for upload in waiting)
        release.set()
    assert sqlite_service.count() == 52
