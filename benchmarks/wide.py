"""Every kind of call and command, timed at several sizes, to show what grows faster than it should.

python -m benchmarks.wide PHOTOS WORK [--counts 1000 100000 1000000] [--parts vectors pictures]
"""

import argparse
import shutil
import subprocess
import time
from collections import defaultdict
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import httpx2
import numpy as np

from benchmarks import wide_pictures
from benchmarks.million import make_million
from benchmarks.ratios import timed
from benchmarks.speed_engine import cli, load_likelens
from benchmarks.speed_http import free_port, serving
from tests.support.service import bearer, eventually, ids, ok

C, ADMIN = "/v1/collections/default", "/v1/admin/collections/default"


def median(call):
    """Of nine calls, each of which is given its number."""
    return np.median([timed(lambda n=n: call(n).raise_for_status())[0] for n in range(9)])


def calls(http, million):
    """Names with their seconds."""
    count, vectors = len(million.vectors), iter(million.queries.tolist())

    def search(**options):
        return http.post(f"{C}/search", json={"vector": next(vectors), **options})

    def put(first, size):
        items = [
            {"id": f"new{first + n}", "vector": vector}
            for n, vector in enumerate(million.vectors[:size].tolist())
        ]
        return timed(lambda: ok(http.put(f"{C}/vectors", json={"items": items})))[0]

    yield "the first search after a start", timed(lambda: ok(search()))[0]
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


@contextmanager
def served(data_dir):
    with serving(data_dir, port := free_port()):
        options = {"headers": bearer("benchmark"), "timeout": 600, "trust_env": False}
        with httpx2.Client(base_url=(url := f"http://127.0.0.1:{port}"), **options) as http:
            yield SimpleNamespace(url=url, http=http)


def of_vectors(photos, work, count):
    million = make_million(photos, work, count, 0)
    yield "`likelens load`", timed(load_likelens, million, work / "wide")[0]
    with served(work / "wide") as server:
        yield from calls(server.http, million)
    yield from commands(work / "wide", work)


def of_pictures(photos, work, count):
    wide_pictures.fill(photos / "corel1k", count, work, work / "wide")
    strangers = sorted((photos / "pacs").rglob("*.jpg"))[7::150]
    yield from wide_pictures.agreement(work / "wide", strangers)
    with served(work / "wide") as server:
        yield from wide_pictures.calls(server.http, strangers, median)
        yield from wide_pictures.views(server, "benchmark")


def cell(value):
    if isinstance(value, str):
        return value
    return f"{value:.1f} s" if value >= 1 else f"{1e3 * value:.3g} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", default=[1_000, 100_000, 1_000_000])
    parts = {"vectors": of_vectors, "pictures": of_pictures}
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    table = defaultdict(list)
    for part, count in product(arguments.parts, arguments.counts):
        shutil.rmtree(arguments.work / "wide", ignore_errors=True)
        for name, seconds in parts[part](arguments.photos, arguments.work, count):
            table[name].append(seconds)
    print(
        "| |",
        " | ".join(f"{count:,}" for count in arguments.counts),
        "|\n" + "| --- " * (len(arguments.counts) + 1) + "|",
    )
    for name, row in table.items():
        print("|", name, "|", " | ".join(map(cell, row)), "|")


if __name__ == "__main__":
    main()
