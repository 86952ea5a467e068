"""Time the job that makes a map, the calls that read it, sorted lists and exports, on generated vectors.

python -m benchmarks.explore.speed [--images 100000] [--dimensions 384]
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

import likelens

SUBJECTS = 200


def timed(name, work, *arguments, **options):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work(*arguments, **options)
    seconds = f"{time.perf_counter() - wall:.2f} s | {time.process_time() - cpu:.2f} s"
    print(
        f"| {name} | {seconds} | {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MiB |",
        flush=True,
    )
    return result


def fill(images, start, count, centres):
    rng = np.random.default_rng(start)
    subjects = rng.integers(SUBJECTS, size=count)
    vectors = centres[subjects] + rng.standard_normal((count, centres.shape[1]), np.float32)
    metadata = ({"subject": f"subject {each}", "taken": f"{1900 + each % 120}-01-01"} for each in subjects)
    images.put_vectors(map(str, range(start, start + count)), vectors, metadata)


def main(size, dimensions):
    centres = np.random.default_rng(0).standard_normal((SUBJECTS, dimensions), np.float32)
    with tempfile.TemporaryDirectory() as folder, likelens.open(Path(folder, "data")) as client:
        images = client.create_collection("default", "vectors", dimensions=dimensions)
        fill(images, 0, size, centres)
        print("| Work | Wall | CPU | The process's peak memory so far |\n" + "| --- " * 4 + "|")
        search = timed("The index, for comparison", images.search, like="0")
        client._backend._runtime.indexes.wait()
        timed("The first groups, with the job", images.groups)
        timed("Groups again", images.groups)
        timed("Groups under a new filter", images.groups, {"taken": {"gte": "2000"}})
        timed("10,000 points", images.map)
        timed("10,000 points with a search's scores", images.map, search_id=search.search_id)
        timed("A lasso's first 2,000", next, images.members(lasso=[(0.1, 0.1), (0.9, 0.2), (0.5, 0.9)]))
        fill(images, size, 100, centres)
        timed("Groups after 100 new images", images.groups)
        for turn in ("first", "second"):
            timed(f"The {turn} list by date taken", next, images.images(sort="taken"))
        for name in ("all.csv", "all.parquet"):
            timed(f"Export to {name}", images.export, Path(folder, name))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--dimensions", type=int, default=384)
    given = parser.parse_args()
    main(given.images, given.dimensions)
