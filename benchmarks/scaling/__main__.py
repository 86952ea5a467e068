"""Time every kind of call and command at several collection sizes, to show what scales badly.

python -m benchmarks.scaling PHOTOS WORK [--counts 1000 100000 1000000] [--parts vectors pictures]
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

from benchmarks.processes import cli, free_port, load_likelens, serving
from benchmarks.scaling import pictures
from benchmarks.speed.dataset import make_dataset
from benchmarks.timing import timed
from tests.support.service import bearer, eventually, ids, ok

C, ADMIN = "/v1/collections/default", "/v1/admin/collections/default"


def median(call):
    """Return the median seconds of nine calls, each of which is given its number."""
    return np.median([timed(lambda n=n: call(n).raise_for_status())[0] for n in range(9)])


def calls(http, dataset):
    """Time each kind of API call. Yield its name and seconds."""
    count, vectors = len(dataset.vectors), iter(dataset.queries.tolist())

    def search(**options):
        return http.post(f"{C}/search", json={"vector": next(vectors), **options})

    def put(first, size):
        items = [
            {"id": f"new{first + n}", "vector": vector}
            for n, vector in enumerate(dataset.vectors[:size].tolist())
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
    explained = marks | {"explain": True, "suggest": 10}
    yield (
        "feedback, explained, with suggestions",
        median(lambda _: http.post(f"{C}/feedback", json=explained)),
    )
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
    job = ok(http.post(f"{ADMIN}/retrain", json={"lens": "scaling", "field": "hundredth"}), 202)["job_id"]
    eventually(lambda: ok(http.get(f"/v1/jobs/{job}"))["result"], 600)
    yield "retrain from a field", time.perf_counter() - start


def commands(data_dir, work):
    def run(*arguments):
        assert cli(data_dir, *arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).wait() == 0

    archive = work / "scaling.likelens"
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


def time_vectors(photos, work, count):
    dataset = make_dataset(photos, work, count, 0)
    yield "`likelens load`", timed(load_likelens, dataset, work / "scaling")[0]
    with served(work / "scaling") as server:
        yield from calls(server.http, dataset)
    yield from commands(work / "scaling", work)


def time_pictures(photos, work, count):
    pictures.fill(photos / "corel1k", count, work, work / "scaling")
    unrelated = sorted((photos / "pacs").rglob("*.jpg"))[7::150]
    yield from pictures.search_recall(work / "scaling", unrelated)
    with served(work / "scaling") as server:
        yield from pictures.calls(server.http, unrelated, median)
        yield from pictures.page_loads(server, "benchmark")


def cell(value):
    if isinstance(value, str):
        return value
    return f"{value:.1f} s" if value >= 1 else f"{1e3 * value:.3g} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", default=[1_000, 100_000, 1_000_000])
    parts = {"vectors": time_vectors, "pictures": time_pictures}
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    table = defaultdict(list)
    for part, count in product(arguments.parts, arguments.counts):
        shutil.rmtree(arguments.work / "scaling", ignore_errors=True)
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
