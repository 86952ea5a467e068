"""`serve` as several processes."""

import os
import shutil
import subprocess
import sys

import httpx2
import numpy as np
import psutil
import pytest

from likelens.app.index.local.follower import EXACT_ROWS
from tests.support.ledger import require_no_errors, scrape
from tests.support.service import ADMIN_KEY, PATIENCE, C, Server, Service, bearer, eventually, ids, ok


def children(server):
    found = psutil.Process(server.process.pid).children()
    return [child for child in found if is_running(child, "--multiprocessing-fork")]


def is_running(process, *words):
    try:
        return process.status() != psutil.STATUS_ZOMBIE and set(words) <= set(process.cmdline())
    except psutil.NoSuchProcess:
        return False


def test_processes_share_the_port_the_searches_and_the_metrics(tmp_path):
    with Server(tmp_path / "log", "--processes", 2, "--no-worker", data_dir=tmp_path / "data") as server:
        server.create("vectors", dimensions=2)
        server.put({"a": [1, 0], "b": [1, 1], "c": [0, 1]})
        page = server.search(like=["a"], k=1)
        [second] = eventually(lambda: children(server))

        def page_from_the_second():
            with httpx2.Client(
                base_url=server.url, headers=bearer(ADMIN_KEY), timeout=PATIENCE, trust_env=False
            ) as http:
                own = http.get("/healthz").extensions["network_stream"].get_extra_info("client_addr")
                is_there = any(each.raddr == own for each in second.net_connections())
                return is_there and ok(http.post(f"{C}/search", json={"cursor": page["next_cursor"]}))

        assert ids(eventually(page_from_the_second)) == ["c"]
        eventually(lambda: scrape(server)("request_seconds_count", route="search", status="200") == 2)
        server.process.terminate()
        assert server.process.wait(PATIENCE) == 0
        assert not is_running(second)
        assert "Traceback" not in server.log.read_text()


def test_requests_succeed_after_the_metrics_folder_is_deleted(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with Server(tmp_path / "log", "--processes", 2, "--no-worker", data_dir=tmp_path / "data") as server:
        [folder] = tmp_path.glob("likelens-metrics-*")
        eventually(lambda: len(list(folder.iterdir())) == 4)
        shutil.rmtree(folder)
        server.create("vectors", dimensions=2)
        server.put({"a": [1, 0], "b": [1, 1]})
        for _ in range(8):
            server.feedback(server.search(like=["a"]), relevant=["b"])
        require_no_errors(server)


def test_a_worker_that_dies_is_replaced_and_none_outlives_a_killed_server(tmp_path):
    with Server(tmp_path / "log", data_dir=tmp_path / "data") as server:
        server.create("vectors", dimensions=2)
        [first] = eventually(lambda: children(server))
        first.kill()
        job = ok(server.http.post("/v1/admin/collections/c/retrain"), 202)["job_id"]
        eventually(lambda: ok(server.http.get(f"/v1/jobs/{job}"))["state"] == "done")
        [second] = children(server)
        assert second.pid != first.pid and "started again" in server.log.read_text()
        all_of_them = psutil.Process(server.process.pid).children()
    eventually(lambda: not any(map(is_running, all_of_them)))


@pytest.mark.parametrize("option", ["--worker", "--no-worker"])
def test_storage_is_cleaned_with_or_without_a_worker_process(tmp_path, option):
    service = Service(data_dir=tmp_path / "data")
    service.create("vectors", dimensions=2)
    service.put({"a": [1, 0], "b": [1, 1]})
    search = f"{C}/searches/{service.search(like=['a'])['search_id']}"
    service.stop()
    with Server(tmp_path / "log", option, data_dir=tmp_path / "data", search_expiry_hours=1e-9) as server:
        eventually(lambda: server.http.get(search).status_code == 404)


def test_a_large_index_is_rebuilt_by_a_process_of_its_own(tmp_path):
    vectors, step = np.random.default_rng(0).normal(size=(EXACT_ROWS + 5_000, 4)), 1_000
    with Server(tmp_path / "log", "--no-worker", data_dir=tmp_path / "data") as server:
        server.create("vectors", dimensions=4)
        for start in range(0, len(vectors), step):
            server.put({str(n): vectors[n] for n in range(start, start + step)})
            if start >= EXACT_ROWS:
                assert ids(server.search(vector=vectors[start].tolist(), k=1)) == [str(start)]
        eventually(lambda: "index rebuilt" in server.log.read_text())
        assert ids(server.search(vector=vectors[-1].tolist(), k=1)) == [str(len(vectors) - 1)]
        require_no_errors(server)


def run_python(code, **options):
    """Run code with the current folder off the path, as under the `likelens` script."""
    prelude = (
        "import sys; sys.path.remove(''); from likelens.app.server.children import *; import functools\n"
    )
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONSAFEPATH"}
    ended = subprocess.run(
        [sys.executable, "-c", prelude + code], capture_output=True, text=True, env=environment, **options
    )
    return ended.returncode, ended.stdout, ended.stderr


RUN_A_CHILD = "with Supervisor(1) as supervisor: print(supervisor.run(functools.partial(print, 'ran')))"


@pytest.mark.parametrize("before", ["", "os.mkdir('gone'); os.chdir('gone'); os.rmdir('../gone')\n"])
def test_children_need_nothing_of_the_current_folder(tmp_path, before):
    for name in ("multiprocessing", "signal"):
        (tmp_path / f"{name}.py").write_text("print('a file of the user')")
    assert run_python(before + RUN_A_CHILD, cwd=tmp_path) == (0, "ran\n0\n", "")


def test_a_child_that_is_still_starting_ignores_ctrl_c():
    interrupted = """
start = BaseProcess.start
BaseProcess.start = lambda child: (start(child), os.kill(child.pid, signal.SIGINT))
signal.signal(signal.SIGINT, signal.default_int_handler)
"""
    assert run_python(interrupted + RUN_A_CHILD) == (0, "ran\n0\n", "")


def test_a_process_keeps_its_exit_code_while_a_thread_is_inside_faiss():
    busy = """
with safe_exit():
    import faiss, numpy
    index, rows, began = faiss.IndexFlatL2(8), numpy.ones((300, 8), "f4"), threading.Event()
    index.add(rows)
    def store():
        while True:
            faiss.write_index(index, faiss.PyCallbackIOWriter(lambda data: time.sleep(0.001)))
            began.set()
    threading.Thread(target=store, daemon=True).start()
    began.wait()
    print("done")
    sys.exit(3)
"""
    assert run_python(busy) == (3, "done\n", "")


def test_a_child_that_ends_just_before_its_parent_stops_is_no_error():
    together = """
with Supervisor(1) as supervisor:
    seen = threading.Event()
    time.sleep = lambda _: (seen.wait(), supervisor.stop())
    supervisor.keep_running("worker", int)
    [watcher] = set(threading.enumerate()) - {threading.current_thread()}
    seen.set()
    watcher.join()
"""
    assert run_python(together) == (0, "", "")
