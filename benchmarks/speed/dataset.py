"""A large set of vectors made from real embeddings, with real held-out images as queries."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson

from likelens.app.settings import Settings
from likelens.core.arrays import unit_rows
from likelens.core.features.catalogue import open_extractor
from likelens.core.images.decode import decode
from likelens.core.layout import EMBEDDING
from likelens.core.retrieval.scan import nearest_rows
from likelens.core.threads import on_all_cores

QUERIES = 300
K = 20
SHARES = {"half": 2, "hundredth": 100, "tenthousandth": 10_000}
"""Metadata fields, each of which is 0 for one row in so many."""


@dataclass(frozen=True)
class Dataset:
    """Generated vectors with their files, their classes, and real queries."""

    file: Path
    items: Path
    vectors: np.ndarray
    labels: np.ndarray
    """Each vector has the class of the image that it is mostly made of."""
    queries: np.ndarray
    query_labels: np.ndarray

    def truth(self, every=1):
        """Return the exact top K of each query by cosine, among the rows whose number `every` divides."""
        rows = self.vectors[::every]
        return every * nearest_rows(rows, self.queries, np.ones(rows.shape[1], np.float32), K)


def recall(found, truth):
    return float(np.mean([np.isin(wanted, got).mean() for got, wanted in zip(found, truth, strict=False)]))


def real_embeddings(photos, work):
    """Embed each set in `photos`, caching in `work`. Return the embeddings and the first label column's classes."""
    paths, labels = [], []
    for table in sorted(photos.glob("*/labels.csv")):
        with table.open() as file:
            for path, label, *_ in list(csv.reader(file))[1:]:
                paths.append(table.parent / path)
                labels.append(f"{table.parent.name}/{label}")
    if not (work / "real.npy").exists():
        extractor = open_extractor("dinov2", Settings().model_options())

        def embed(path):
            with path.open("rb") as file:
                return extractor.extract(decode(file, extractor.side).pixels)[
                    extractor.layout.columns[EMBEDDING]
                ]

        np.save(work / "real.npy", np.array(list(on_all_cores(embed, paths))))
    return unit_rows(np.load(work / "real.npy")), np.unique(labels, return_inverse=True)[1]


def make_dataset(photos, work, count, seed):
    """Generate `count` vectors, cached in `work`.

    Each is a real one, moved towards two of its 30 neighbours, plus noise of 15% of its length.
    """
    real, labels = real_embeddings(photos, work)
    rng = np.random.default_rng(seed)
    held_out, kept = np.split(rng.permutation(len(real)), [QUERIES])
    sources, width = real[kept], real.shape[1]
    origins = rng.integers(len(sources), size=count)
    file, items = work / f"vectors-{count}-{seed}.npy", work / f"items-{count}.jsonl"
    if not file.exists():
        neighbours = nearest_rows(sources, sources, np.ones(width, np.float32), 31)
        vectors = np.lib.format.open_memmap(work / "partial.npy", "w+", np.float32, (count, width))
        for start in range(0, count, 10_000):
            chosen = origins[start : start + 10_000]
            mixed = sources[chosen] + 0.15 / width**0.5 * rng.standard_normal(
                (len(chosen), width), np.float32
            )
            for _ in range(2):
                other = sources[neighbours[chosen, rng.integers(31, size=len(chosen))]]
                mixed += rng.random((len(chosen), 1), np.float32) * other
            vectors[start : start + len(chosen)] = unit_rows(mixed)
        vectors.flush()
        (work / "partial.npy").rename(file)
        with items.open("wb") as lines:
            for row in range(count):
                lines.write(orjson.dumps({"id": str(row), **metadata(row)}, option=orjson.OPT_APPEND_NEWLINE))
    vectors = np.asarray(np.load(file, mmap_mode="r"))
    return Dataset(file, items, vectors, labels[kept][origins], real[held_out], labels[held_out])


def metadata(row):
    return {field: row % every for field, every in SHARES.items()}
