"""Batches of searches beside single calls, and everyone's neighbours beside FAISS's exact search.

    python -m benchmarks.speed.batches calls VECTORS.npy [--images N]
    python -m benchmarks.speed.batches neighbours VECTORS.npy [--images N] [--whole]

Where the file has fewer than N vectors, the rest are blends of two near ones. FAISS searches for 5,000 of them,
and its time is scaled to all, unless --whole is given. With --cpu, times are CPU seconds, a server's included.
"""

import argparse
import tempfile
import time
from pathlib import Path

import faiss
import numpy as np
import psutil
import pyarrow.parquet as pq

import likelens
from benchmarks.speed.dataset import recall
from benchmarks.timing import ROUNDS, header, report
from likelens.core.arrays import unit_rows
from likelens.core.retrieval.scan import nearest_rows
from tests.support.service import ADMIN_KEY, Server

K = 10


def read_vectors(file, count, rng):
    real = unit_rows(np.load(file).astype(np.float32))
    if count <= len(real):
        return real[rng.permutation(len(real))[:count]]
    # The partner is the nearest among a sample, so about the 25th nearest of all: a blend is no near copy.
    origins, sample = rng.choice(real[np.arange(len(real)) % 25 > 0], count - len(real)), real[::25]
    ones = np.ones(real.shape[1], np.float32)
    near = np.concatenate([nearest_rows(sample, part, ones, 2) for part in np.array_split(origins, 16)])
    partners = sample[near[np.arange(len(near)), rng.integers(2, size=len(near))]]
    return np.vstack(
        [real, unit_rows(origins + rng.uniform(0.5, 1.5, (len(origins), 1)).astype(np.float32) * partners)]
    )


def loaded(client, vectors):
    collection = client.create_collection("c", "vectors", dimensions=vectors.shape[1])
    collection.put_vectors(map(str, range(len(vectors))), vectors, ({"n": at} for at in range(len(vectors))))
    collection.search(like="0")
    return collection


def calls(vectors, work, options):
    with likelens.open(work / "data") as local:
        loaded(local, vectors)
    with Server(work / "log", "--no-worker", data_dir=work / "data") as server:
        process = psutil.Process(server.process.pid)
        clock = (
            (lambda: time.process_time() + sum(process.cpu_times()[:2])) if options.cpu else time.perf_counter
        )
        collection = likelens.open(server.url, ADMIN_KEY).collection("c")
        collection.search(like="0")
        for kind, make in (
            ("id", lambda at: {"like": str(at)}),
            ("vector", lambda at: {"vector": vectors[at]}),
        ):
            single, batched = [], []
            for part in np.array_split(np.arange(200 * ROUNDS), ROUNDS):
                queries, start = [make(at) | {"k": K} for at in part], clock()
                expected, middle = [collection.search(**query).ids for query in queries], clock()
                found = [page.ids for page in collection.search_batch(queries)]
                batched.append((clock() - middle) / len(part))
                single.append((middle - start) / len(part))
                assert found == expected
            report(f"A batch by {kind}, among {len(vectors):,}", "Single calls", batched, single)


def neighbours(vectors, work, options):
    clock = time.process_time if options.cpu else time.perf_counter
    with likelens.open(work / "data") as client:
        collection, start = loaded(client, vectors), clock()
        collection.export_neighbours(work / "neighbours.parquet", K)
        ours = clock() - start
    table = pq.read_table(work / "neighbours.parquet").to_pydict()
    found = np.empty((len(vectors), K), np.int64)
    found[np.array(table["id"], np.int64), np.array(table["rank"]) - 1] = np.array(
        table["neighbour"], np.int64
    )

    asked = np.random.default_rng(1).permutation(len(vectors))[: None if options.whole else 5_000]
    index, start = faiss.IndexFlatIP(vectors.shape[1]), clock()
    index.add(vectors)
    _, nearest = index.search(vectors[asked], K + 1)
    theirs = (clock() - start) * len(vectors) / len(asked)
    truth = [row[row != own][:K] for own, row in zip(asked, nearest, strict=True)]
    note = f"recall {recall(found[asked], truth):.4f}"
    report(f"The neighbours of {len(vectors):,}", "FAISS, exact", ours, theirs, "s", note)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["calls", "neighbours"])
    parser.add_argument("vectors", type=Path)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--cpu", action="store_true")
    options = parser.parse_args()
    vectors = read_vectors(options.vectors, options.images, np.random.default_rng(0))
    header()
    with tempfile.TemporaryDirectory() as work:
        (calls if options.what == "calls" else neighbours)(vectors, Path(work), options)


if __name__ == "__main__":
    main()
