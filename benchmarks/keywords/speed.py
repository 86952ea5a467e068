"""What keywords cost when loading, and the time of keyword searches and filters.

    python -m benchmarks.keywords.speed [--images 1000000] [--database-url URL] [--captions]

Without --captions an image has an id and three small numbers. With it, it also has a path, an inventory number and a
title of six words. The vectors are short, as they play no part. Times are of the clock, or with --cpu of this process.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from likelens.app.runtime import Runtime
from likelens.app.schemas.collections import NewCollection
from likelens.app.schemas.search import Query
from likelens.app.services.collections.management import create_collection
from likelens.app.services.images.uploads import put_vectors
from likelens.app.services.results.searching import search
from likelens.app.settings import Settings
from likelens.app.storage.queries.content import image_writes

BATCH, WIDTH = 10_000, 8
SIZES = {
    True: "SELECT sum(pgsize) FROM dbstat WHERE name LIKE 'image_terms%'",
    False: "SELECT pg_total_relation_size('image_terms')",
}
QUERIES = {
    "An id": {"keywords": "4242"},
    "A word that nearly all images have": {"keywords": "1"},
    "The same beside a picture": {"keywords": "1", "like": ["7"]},
    "The same under a filter that few pass": {"keywords": "1", "filter": {"thousandth": 0}},
    "A filter on `$id`": {"like": ["7"], "filter": {"$id": {"in": list(map(str, range(100)))}}},
    "A filter with `$or` and `$added`": {
        "like": ["7"],
        "filter": {"$or": [{"half": 0}, {"$added": {"lt": "2020-01"}}]},
    },
}
WITH_CAPTIONS = {
    "A file name": {"keywords": "IMG_4242.jpg"},
    "An inventory number": {"keywords": "INV-2002.4242/b"},
    "Three common words": {"keywords": "wordb wordc wordd"},
    "Words that no image has together": {"keywords": "wordb wordc unicorn"},
    "The beginning of a word": {"keywords": "wor"},
    "A filter with `contains`": {"like": ["7"], "filter": {"title": {"contains": "dbc"}}},
}


def metadata(numbers, with_captions, rng):
    letters = str.maketrans("0123456789", "abcdefghij")
    titles = (rng.zipf(1.2, (len(numbers), 6)) % 50_000).tolist()
    for n, title in zip(numbers, titles, strict=True):
        fields = {"half": n % 2, "hundredth": int(n % 100 > 0), "thousandth": int(n % 1000 > 0)}
        if with_captions:
            fields["path"], fields["number"] = (
                f"{2000 + n % 20}/trip/IMG_{n}.jpg",
                f"INV-{2000 + n % 20}.{n}/b",
            )
            fields["title"] = " ".join(f"word{word}" for word in title).translate(letters)
        yield fields


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=1_000_000)
    parser.add_argument("--database-url")
    parser.add_argument("--captions", action="store_true")
    parser.add_argument("--cpu", action="store_true")
    arguments = parser.parse_args()
    clock, rng = time.process_time if arguments.cpu else time.perf_counter, np.random.default_rng(0)

    def timed(work, *given):
        start = clock()
        work(*given)
        return clock() - start

    indexing, put_terms = [], image_writes.put_terms
    image_writes.put_terms = lambda *given: indexing.append(timed(put_terms, *given))
    with (
        tempfile.TemporaryDirectory() as folder,
        Runtime(Settings(data_dir=Path(folder), database_url=arguments.database_url)) as runtime,
    ):
        collection = create_collection(runtime, NewCollection(name="c", features="vectors", dimensions=WIDTH))
        loading = 0
        for start in range(0, arguments.images, BATCH):
            numbers = range(start, start + BATCH)
            batch = (
                list(map(str, numbers)),
                rng.normal(size=(BATCH, WIDTH)),
                list(metadata(numbers, arguments.captions, rng)),
            )
            loading += timed(put_vectors, runtime, collection, *batch)
        with runtime.database.read() as connection:
            size = connection.exec_driver_sql(SIZES[runtime.database.is_sqlite]).scalar()
        print(
            f"Storing took {loading:.1f} s. Of that, keywords took {sum(indexing):.1f} s, and {size / 1e6:.0f} MB."
        )
        search(runtime, "c", Query(like=["0"]))
        print("| Search | First time | Again |")
        for name, query in (QUERIES | (WITH_CAPTIONS if arguments.captions else {})).items():
            put_vectors(
                runtime, collection, ["new"], np.ones((1, WIDTH)), [{}]
            )  # which outdates cached matches
            print(
                f"| {name} |",
                *(f"{1e3 * timed(search, runtime, 'c', Query(**query)):.0f} ms |" for _ in range(2)),
            )


if __name__ == "__main__":
    main()
