"""The slowest searches of a server that is also importing, loading, retraining or rebuilding its index."""

import subprocess
import time

import httpx2
import numpy as np

from benchmarks.ratios import report
from benchmarks.speed_engine import cli
from benchmarks.speed_http import bodies_of, free_port, send_all, serving
from tests.support.service import bearer, ok

ADMIN = "/v1/admin/collections"


def under_work(million, photos, work, data_dir):
    """One client searches without a pause. This changes the collection."""
    bodies, count = bodies_of(million), len(million.vectors)
    np.save(work / "extra.npy", million.vectors[::-1][: count // 10])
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
            answers = send_all(port, bodies, until=_now_and_then(is_done))
            return np.array([seconds for _, seconds in answers])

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


def _now_and_then(is_done):
    due = 0

    def ask():
        nonlocal due
        if time.monotonic() < due:
            return False
        due = time.monotonic() + 0.25
        return is_done()

    return ask
