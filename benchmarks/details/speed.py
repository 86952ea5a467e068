"""Time detail searches in a large collection, and a restart.

python -m benchmarks.details.speed PHOTOS_FOLDER SCRATCH_FOLDER [--size 100000]

It imports 120 of the photos, and fills the collection with scrambled copies of what was stored of them. Those cost a
search as much as real ones, and match nothing. The scratch folder is used again by the next run.
"""

import argparse
import io
import time
from pathlib import Path

import numpy as np

from likelens.app.runtime import Runtime
from likelens.app.schemas.collections import NewCollection
from likelens.app.schemas.keys import Key
from likelens.app.schemas.search import Feedback, Query
from likelens.app.services.collections.management import create_collection
from likelens.app.services.images.pictures import read_picture
from likelens.app.services.images.uploads import Upload, upload_pictures
from likelens.app.services.results.searching import give_feedback, search
from likelens.app.settings import Settings
from likelens.app.storage.queries.content.image_writes import put_images
from likelens.app.storage.queries.content.regions import Details
from likelens.core.details.codes import parse
from likelens.core.evaluation.folders import pictures_in
from likelens.core.keypoints.codes import KEYPOINT

PHOTOS, SEARCHES, BATCH = 120, 15, 2_000
CROP = [0.2, 0.2, 0.6, 0.6]
ADMIN = Key.model_construct(id="benchmark", role="admin")


def scrambled(details: Details, width: int, rng: np.random.Generator) -> Details:
    """Keep the picture's first plane of signs, which pictures largely share, and its keypoints' words."""
    record, keypoints = (
        parse(details.vectors, width).copy(),
        np.frombuffer(details.keypoints, KEYPOINT).copy(),
    )
    record["signs"][0, 1:] = rng.integers(0, 2**64, record["signs"][0, 1:].shape, np.uint64)
    keypoints["entry"] ^= rng.integers(0, 2**36, len(keypoints), np.uint64)
    rng.shuffle(keypoints["entry"])  # or thousands of copies would agree with a query on their pose
    return Details(record.tobytes(), keypoints.tobytes())


def fill(runtime: Runtime, files: list[Path], size: int) -> None:
    collection, rng = (
        create_collection(runtime, NewCollection(name="c", features="siglip2")),
        np.random.default_rng(0),
    )
    upload_pictures(
        runtime, "c", [Upload(io.BytesIO(file.read_bytes()), file.name, {"half": 0}) for file in files]
    )
    models = [
        read_picture(runtime.extractor(collection), io.BytesIO(file.read_bytes())) for file in files[::3]
    ]
    for start in range(len(files), size, BATCH):
        chosen = [models[at] for at in rng.integers(len(models), size=min(BATCH, size - start))]
        rows = [
            {"id": str(at), "metadata": {"half": at % 2}} | each.columns
            for at, each in enumerate(chosen, start)
        ]
        vectors = np.array([each.vector for each in chosen])
        vectors *= rng.random(vectors.shape, np.float32)
        details = [scrambled(each.details, collection.region_width, rng) for each in chosen]
        with runtime.database.write() as connection:
            put_images(connection, collection, rows, vectors, details)
    timed("Building the index of details", lambda _: runtime.indexes.details(runtime.collection("c")), [None])
    runtime.indexes.update(runtime.collection("c"))


def timed(name, work, items):
    """Print the median time of the work on each item, and return its results."""
    results, times = [], []
    for item in items:
        wall, cpu = time.perf_counter(), time.process_time()
        results.append(work(item))
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    print("| {} | {:.0f} | {:.0f} |".format(name, *1e3 * np.median(times, axis=0)), flush=True)
    return results


def measure(runtime: Runtime, files: list[Path]) -> None:
    def find(upload=None, **query):
        return search(
            runtime, "c", Query(match="detail", **query), upload and io.BytesIO(upload.read_bytes())
        )

    def mark(page):
        ids = [result.id for result in page["results"]]
        marks = Feedback(search_id=page["search_id"], relevant=ids[:5], irrelevant=ids[5:])
        return give_feedback(runtime, "c", marks, ADMIN)

    timed(
        "Opening the index of details after a restart",
        lambda _: runtime.indexes.details(runtime.collection("c")),
        [None],
    )
    first, *rest = files
    timed("The first search, which loads the rest", lambda file: find(file, crop=CROP), [first])
    pages = timed("A crop of an upload", lambda file: find(file, crop=CROP), rest[:SEARCHES])
    timed("Its next page", lambda page: find(cursor=page["next_cursor"]), pages[-5:])
    timed("A page of 20 marks", mark, pages[-5:])
    timed(
        "A crop of a stored picture, with a filter",
        lambda file: find(like=[file.name], crop=CROP, filter={"half": 0}),
        rest[-SEARCHES:],
    )
    timed("A stored picture", lambda file: find(like=[file.name]), rest[SEARCHES : 2 * SEARCHES])
    timed("Words", lambda text: find(text=text), ["a logo", "a car", "a shoe", "a sign", "a bottle"])


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("photos", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--size", type=int, default=100_000)
    given = parser.parse_args()
    files, settings = pictures_in(given.photos)[:PHOTOS], Settings(data_dir=given.scratch / str(given.size))
    print("| Work | ms | CPU ms |\n| --- | --- | --- |")
    with Runtime(settings) as runtime:
        if not runtime.has_collection("c"):
            fill(runtime, files, given.size)
    with Runtime(settings) as runtime:
        measure(runtime, files)


if __name__ == "__main__":
    main()
