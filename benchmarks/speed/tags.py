"""Time tags: applying one to a million rows, and 50 of them to each new image.

    python -m benchmarks.speed.tags PICTURES [--features dinov2] [--rows 1000000]

PICTURES is a folder of some hundreds. The million rows are their prepared rows, mixed and with noise, held in memory.
"""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import likelens
from benchmarks.timing import timed
from likelens.app.index.segment import Segment
from likelens.app.index.snapshot import Part, Snapshot
from likelens.app.runtime import Runtime
from likelens.app.services.tags.fitting import fit, learn_tag
from likelens.app.services.tags.models import TagModel, model_named
from likelens.app.settings import Settings

TAGS, NEW = 50, 0.08
"""New images stay under the share at which a tag is fitted again."""
ANY_TAG = {"$tag": {"in": list(map(str, range(TAGS)))}}


def mark_pages(photos, example):
    """Give a search 160 marks, as 5 pages and a sample would, the better half of them relevant."""
    found = photos.search(like=example, k=160)
    return found.feedback(found[:80], found[80:], k=1)


def mixtures(rows, chances, count, rng):
    """Make a matrix that starts with `rows`, and goes on with noisy mixtures of two, drawn with these chances."""
    made = np.empty((count, rows.shape[1]), np.float32)
    noise = rows.std(axis=0) * rng.standard_normal((10_000, rows.shape[1]), np.float32) / 3
    for start in range(0, count, len(noise)):
        block = made[start : start + len(noise)]
        first, second = rng.choice(len(rows), (2, len(block)), p=chances / chances.sum())
        block[:] = 0.6 * (rows[first] + rows[second]) + noise[: len(block)]
    made[: len(rows)] = rows
    return made


def time_applying(knowledge, ranking, rows):
    """Time all that reading a tag does after a mark, but for storing the fit."""
    keys, nothing = np.arange(1, len(rows) + 1), np.empty(0, np.int64)
    segment = Segment(0, 1, keys, keys, nothing, keys, rows, nothing, nothing)
    large = replace(ranking, snapshot=Snapshot(rows.shape[1], (Part(segment),)))

    def apply():
        model = TagModel(knowledge, ranking.scorer, fit(knowledge, large))
        return len(model.members[0]), model.remaining, model.fitted.to_bytes()

    seconds, [(members, *_), *_] = zip(*(timed(apply) for _ in range(3)), strict=True)
    print(f"A tag that applies to {members:,} of {len(rows):,} rows: {np.median(seconds):.2f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pictures", type=Path)
    parser.add_argument("--features", default="dinov2")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--images", type=int, default=600)
    given, rng = parser.parse_args(), np.random.default_rng(0)
    files = rng.permutation(sorted(given.pictures.rglob("*.jpg")))[: given.images].tolist()
    old, new = files[int(NEW * len(files)) :], files[: int(NEW * len(files))]
    with tempfile.TemporaryDirectory() as folder, likelens.open(folder) as client:
        photos = client.create_collection("c", given.features)
        photos.add_many(old)
        for at, image in zip(range(TAGS), photos.images(), strict=False):
            photos.save_tag(str(at), mark_pages(photos, image))
        costs = []
        for batch in (new[:1], new[1:2], new[2:]):  # the first only warms up
            adding, _ = timed(photos.add_many, batch)
            photos.search(like=image, k=1)  # the index catches up, as it would without tags
            reading, _ = timed(partial(photos.search, like=image, k=1, filter=ANY_TAG))
            costs.append(reading)
        adding, each = adding / len(batch), (costs[2] - costs[1]) / (len(batch) - 1)
        print(
            f"Reading {TAGS} tags after an upload: {1e3 * costs[1]:.0f} ms, and {1e3 * each:.2f} ms a further image"
        )
        print(f"That is {each / adding:.1%} of the {1e3 * adding:.0f} ms that adding one takes", flush=True)

        with Runtime(Settings(data_dir=folder)) as runtime:
            knowledge = model_named(runtime, "c", "0").knowledge
            ranking = learn_tag(runtime, knowledge)
            _, rows = ranking.snapshot.rows(ranking.snapshot.listing((), 0, len(files))[0])
            scores = ranking.scorer.score(rows)
            for chances in (np.where(scores < np.median(scores), 1, 0.01), np.ones(len(rows))):
                time_applying(knowledge, ranking, mixtures(rows, chances, given.rows, rng))


if __name__ == "__main__":
    main()
