"""Every kind of call and command, timed at several sizes, to show what grows faster than it should.

python -m benchmarks.wide PHOTOS WORK [--counts 1000 100000 1000000]
"""

import argparse
import shutil
import subprocess
import time
from collections import defaultdict
from pathlib import Path

import httpx2
import numpy as np

from benchmarks.million import make_million
from benchmarks.ratios import timed
from benchmarks.speed_engine import cli, load_likelens
from benchmarks.speed_http import free_port, serving
from tests.app.service import bearer, eventually, ids, ok

C, ADMIN = "/v1/collections/default", "/v1/admin/collections/default"


def calls(http, million):
    """Names with their seconds. A call that can be repeated gives the median of nine."""
    count, vectors = len(million.vectors), iter(million.queries.tolist())

    def median(call):
        return np.median([timed(lambda n=n: ok_any(call(n)))[0] for n in range(9)])

    def ok_any(response):
        return response.raise_for_status()

    def search(**options):
        return http.post(f"{C}/search", json={"vector": next(vectors), **options})

    def put(first, size):
        items = [
            {"id": f"new{first + n}", "vector": vector}
            for n, vector in enumerate(million.vectors[:size].tolist())
        ]
        return timed(lambda: ok(http.put(f"{C}/vectors", json={"items": items})))[0]

    yield "search", median(lambda _: search())
    yield "search, k = 1,000", median(lambda _: search(k=1_000))
    yield "search, first use of a field", timed(lambda: ok(search(filter={"hundredth": 0})))[0]
    yield "search, filtered", median(lambda n: search(filter={"hundredth": n}))
    yield "search, grouped", median(lambda _: search(group_by="hundredth"))
    page = ok(search())
    for _ in range(39):
        page = ok(http.post(f"{C}/search", json={"cursor": page["next_cursor"]}))
    yield "search, page 41", median(lambda _: http.post(f"{C}/search", json={"cursor": page["next_cursor"]}))
    marks = {"search_id": page["search_id"], "relevant": ids(page)[:10], "irrelevant": ids(page)[10:]}
    yield "feedback", median(lambda _: http.post(f"{C}/feedback", json=marks))
    wordy = marks | {"explain": True, "suggest": 10}
    yield "feedback, explained, with suggestions", median(lambda _: http.post(f"{C}/feedback", json=wordy))
    yield "listing, first page", median(lambda _: http.get(f"{C}/images"))
    yield "listing, last page", median(lambda _: http.get(f"{C}/images", params={"cursor": count - 100}))
    for name, path in (
        ("an image", "/images/7"),
        ("the collection", ""),
        ("marks", "/marks"),
        ("lenses", "/lenses"),
    ):
        yield f"get {name}", median(lambda _, path=path: http.get(C + path))
    yield (
        "edit, then search",
        median(lambda n: http.patch(f"{C}/images/{n}", json={"metadata": {"a": n}}) and search()),
    )
    yield "delete, then search", median(lambda n: http.delete(f"{C}/images/{n}") and search())
    yield "put 1,000 vectors", put(0, 1_000)
    yield "the search after that", timed(lambda: ok(search()))[0]
    start = time.perf_counter()
    job = ok(http.post(f"{ADMIN}/retrain", json={"lens": "wide", "field": "hundredth"}), 202)["job_id"]
    eventually(lambda: ok(http.get(f"/v1/jobs/{job}"))["result"], 600)
    yield "retrain from a field", time.perf_counter() - start


def commands(data_dir, work):
    def run(*arguments):
        assert cli(data_dir, *arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).wait() == 0

    archive = work / "wide.likelens"
    archive.unlink(missing_ok=True)
    for arguments in (
        ["--help"],
        ["collections"],
        ["search", "--like", "20"],
        ["check"],
        ["export", archive],
    ):
        yield f"`likelens {arguments[0]}`", timed(run, *arguments)[0]
    yield "`likelens collections delete`", timed(run, "collections", "delete", "default", "--yes")[0]
    yield "`likelens restore`", timed(run, "restore", archive)[0]
    archive.unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", default=[1_000, 100_000, 1_000_000])
    arguments = parser.parse_args()
    table, data_dir = defaultdict(list), arguments.work / "wide"
    for count in arguments.counts:
        million = make_million(arguments.photos, arguments.work, count, 0)
        table["`likelens load`"].append(timed(load_likelens, million, data_dir)[0])
        with serving(data_dir, port := free_port()):
            options = {"headers": bearer("benchmark"), "timeout": 600, "trust_env": False}
            for name, seconds in calls(
                httpx2.Client(base_url=f"http://127.0.0.1:{port}", **options), million
            ):
                table[name].append(seconds)
        for name, seconds in commands(data_dir, arguments.work):
            table[name].append(seconds)
        shutil.rmtree(data_dir)
    print(
        "| |",
        " | ".join(f"{count:,}" for count in arguments.counts),
        "|\n" + "| --- " * (len(arguments.counts) + 1) + "|",
    )
    for name, row in table.items():
        print("|", name, "|", " | ".join(f"{s:.1f} s" if s >= 1 else f"{1e3 * s:.3g} ms" for s in row), "|")


if __name__ == "__main__":
    main()
