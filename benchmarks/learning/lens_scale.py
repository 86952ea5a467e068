"""The time and memory of training a lens on 100,000 marks, and on labels for 200,000 images in 5,000 classes.

    python -m benchmarks.learning.lens_scale

Images are made up as they are fetched, in the default features' layout, so that they take no memory. Time is
CPU time on one thread, without the fetching; memory is the peak of what training allocates.
"""

import time
import tracemalloc
from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from likelens.core.arrays import Indices, Matrix
from likelens.core.features.models.dinov2 import LAYOUT
from likelens.core.learning.lens.training import LabelledSearch, searches_from_labels, train_lens
from likelens.core.learning.space.search_space import SearchSpace, fit_transform

IMAGES = 200_000


class Collection:
    """Image `key` is of class `key % classes`. Noise in a few directions hides the classes."""

    def __init__(self, classes: int, rng: np.random.Generator) -> None:
        def spanning(count: int, rank: int) -> Matrix:
            return (rng.normal(size=(count, rank)) @ rng.normal(size=(rank, LAYOUT.width))).astype(np.float32)

        self.classes, self.seconds = classes, 0.0
        self._centres, self._poses = spanning(classes, 64), 5 * spanning(4001, 16)
        self._grain = 8 * rng.standard_normal((4999, LAYOUT.width), np.float32)

    def fetch(self, keys: Indices) -> Matrix:
        start = time.process_time()
        rows = self._centres[keys % self.classes] + self._poses[keys % 4001] + self._grain[keys % 4999]
        self.seconds += time.process_time() - start
        return rows


def measure(
    name: str, collection: Collection, searches: Sequence[LabelledSearch], rng: np.random.Generator
) -> None:
    background = rng.choice(IMAGES, 2000, replace=False)
    live = SearchSpace(fit_transform(collection.fetch(background), LAYOUT, rng))
    tracemalloc.start()
    start = time.process_time() - collection.seconds
    outcome = train_lens(searches, collection.fetch, background, live, rng)
    seconds, peak = time.process_time() - collection.seconds - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(
        f"{name}: {seconds:.0f} s, {peak / 1e6:.0f} MB, {outcome.report['marks']} marks used. {outcome.reason}"
    )
    if outcome.lens:
        rows = collection.fetch(np.arange(20_000))
        project, smoothed = outcome.lens.projector(live.smooth), live.smooth(rows)
        start = time.process_time()
        project(rows, smoothed)
        each = (time.process_time() - start) / len(rows)
        print(
            f"  projecting an image: {each * 1e6:.0f} us; stored size: {len(outcome.lens.to_bytes()) / 1e6:.1f} MB"
        )


def main() -> None:
    rng = np.random.default_rng(0)
    for images in (20_000, IMAGES):
        collection, searches = Collection(200, rng), []
        for kind in rng.integers(200, size=2500):
            alike = kind + 200 * rng.choice(images // 200, 21, replace=False)
            others = rng.integers(images, size=20)
            searches.append(LabelledSearch(alike[:1], alike[1:], others[others % 200 != kind]))
        measure(f"100,000 marks among {images:,} images", collection, searches, rng)
    keys = np.arange(IMAGES)
    measure("labels", Collection(5000, rng), searches_from_labels(keys, (keys % 5000).tolist(), rng), rng)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
