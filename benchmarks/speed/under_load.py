"""Tail latency of searches on a server that is also importing, loading, retraining or rebuilding its index."""

import subprocess
import time

import httpx2
import numpy as np

from benchmarks.processes import cli, free_port, serving
from benchmarks.speed.throughput import bodies_of, send_all
from benchmarks.timing import report
from tests.support.service import bearer, ok

ADMIN = "/v1/admin/collections"


def tail_latency(dataset, photos, work, data_dir):
    """Measure the p99 latency of one client that searches without a pause. This changes the collection."""
    bodies, count = bodies_of(dataset), len(dataset.vectors)
    np.save(work / "extra.npy", dataset.vectors[::-1][: count // 10])
    with serving(data_dir, port := free_port(), import_roots=photos):
        options = {"headers": bearer("benchmark"), "timeout": 600, "trust_env": False}
        http = httpx2.Client(base_url=f"http://127.0.0.1:{port}", **options)

        def job(path, **body):
            id = ok(http.post(ADMIN + path, json=body), 202)["job_id"]
            return lambda: ok(http.get(f"/v1/jobs/{id}"))["result"] is not None

        def importing():
            ok(http.post("/v1/collections", json={"name": "photos"}), 201)
            return job("/photos/import", folder=str(photos.resolve() / "corel1k"))

        def loading():
            process = cli(
                data_dir, "load", work / "extra.npy", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            return lambda: process.poll() is not None

        def rebuilding():
            before = set(data_dir.glob("index/*/*/0-*"))
            for start in range(count // 2, count * 4 // 5, 1_000):
                batch = {"ids": list(map(str, range(start, start + 1_000)))}
                ok(http.post("/v1/collections/default/images/delete", json=batch))
            return lambda: set(data_dir.glob("index/*/*/0-*")) - before

        def seconds(is_done):
            responses = send_all(port, bodies, until=_throttled(is_done))
            return np.array([seconds for _, seconds in responses])

        send_all(port, bodies * 10)
        idle = np.quantile([seconds for _, seconds in send_all(port, bodies * 20)], 0.99)
        for name, start in {
            "an import job": importing,
            "a retraining job": lambda: job("/default/retrain", lens="other", field="hundredth"),
            "a load into the same collection": loading,
            "a rebuild of the index": rebuilding,
        }.items():
            taken = seconds(start())
            note = f"{len(taken):,} searches in {taken.sum():.0f} s, the slowest {1e3 * taken.max():.0f} ms"
            report(f"p99 of searches during {name}", "idle", np.quantile(taken, 0.99), idle, note=note)


def _throttled(is_done):
    """Wrap `is_done` so that it is called at most four times a second."""
    due = 0

    def poll():
        nonlocal due
        if time.monotonic() < due:
            return False
        due = time.monotonic() + 0.25
        return is_done()

    return poll
