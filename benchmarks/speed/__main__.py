"""Time likelens and its peers side by side, in one run. A ratio above 1 is in likelens's favour.

    pip install -e ".[dev,benchmarks]"
    micromamba create -p /tmp/pgvector -c conda-forge postgresql pgvector
    python -m benchmarks.speed DATA WORK --pgvector /tmp/pgvector/bin

DATA holds `photos` (sets with a labels.csv each) and `camera`. WORK needs 12 GB; generated vectors stay there.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.processes import load_likelens
from benchmarks.speed import engine, throughput, under_load
from benchmarks.speed.dataset import make_dataset
from benchmarks.timing import header, report, timed
from likelens.app.runtime import Runtime
from likelens.app.settings import Settings

PARTS = ("engine", "service", "http", "boosting", "import")


def plot(curves, file):
    from matplotlib.figure import Figure

    figure = Figure((6, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, points in curves.items():
        shares, seconds = np.array(points).T
        axes.plot(shares, 1 / seconds, "o-", label=name)
    axes.set(xlabel="recall at 20", ylabel="searches per second, one thread", ylim=0)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(file, dpi=120)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--pgvector", type=Path, help="the folder of Postgres's programs, with pgvector")
    parser.add_argument("--count", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    parts, work, photos = arguments.parts, arguments.work, arguments.data / "photos"
    if "http" in parts and not arguments.pgvector:
        parser.error("the part `http` needs --pgvector")
    work.mkdir(parents=True, exist_ok=True)
    header()

    if {"engine", "service"} & set(parts):
        dataset = make_dataset(photos, work, arguments.count, arguments.seed)
        loading, _ = timed(load_likelens, dataset, work / "likelens")
    if "engine" in parts:
        theirs, shard = timed(engine.load_qdrant, dataset, work / "qdrant")
        report(f"Loading and indexing {arguments.count:,}", "Qdrant's engine", loading, theirs, "s")
        with Runtime(Settings(data_dir=work / "likelens")) as runtime, threadpool_limits(1):
            plot(engine.plain_search(dataset, runtime, shard), work / "recall-speed.png")
            shard.close()
            engine.filters(dataset, runtime)
            engine.feedback(dataset, runtime)
    if "service" in parts:
        throughput.restart_and_memory(dataset, work / "likelens")
        under_load.tail_latency(dataset, photos, work, work / "likelens")
    if "http" in parts:
        smaller = make_dataset(photos, work, arguments.count // 5, arguments.seed)
        with throughput.pgvector(smaller, arguments.pgvector) as urls:
            throughput.requests_per_second(smaller, work, *urls)
    for part, command in (
        ("boosting", ["benchmarks.learning.boosting"]),
        ("import", ["benchmarks.imports.speed", arguments.data]),
    ):
        if part in parts:
            print(flush=True)
            subprocess.run([sys.executable, "-m", *command], check=True)


if __name__ == "__main__":
    main()
