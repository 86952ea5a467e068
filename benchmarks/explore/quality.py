"""The groups against labels, beside k-means, and the neighbours that the map keeps, beside PCA.

    python -m benchmarks.explore.quality FOLDER [--features dinov2]

FOLDER is a labelled set or holds several, as for `likelens eval feedback`. Every method is told the number of classes.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from likelens.app.cli.evaluation.feedback import load_tasks
from likelens.core.arrays import unit_rows
from likelens.core.layout import EMBEDDING
from likelens.core.learning.space.search_space import SearchSpace, fit_transform
from likelens.core.linalg import pca
from likelens.core.maps.atlas import chart
from likelens.core.maps.layout import fit_projection
from likelens.core.retrieval.scan import nearest_rows

QUERIES, NEIGHBOURS = 1_000, 10


def neighbours(rows, queries, weights=None):
    """Find each query's nearest other rows."""
    weights = np.ones(rows.shape[1], np.float32) if weights is None else weights
    found = nearest_rows(rows, rows[queries], weights, NEIGHBOURS + 1)
    return np.array([own[own != query][:NEIGHBOURS] for own, query in zip(found, queries, strict=True)])


def measure(name, raw, layout, labels):
    """Print a row of the groups' table and one of the map's."""
    rng, keys, count = np.random.default_rng(0), np.arange(len(raw)), len(set(labels))
    space = SearchSpace(fit_transform(raw, layout, rng))
    rows, embedding = space.prepare(raw), unit_rows(raw[:, layout.columns[EMBEDDING]])
    atlas = chart(keys, keys, lambda some: (some, rows[some]), space.prior)
    leaves = atlas.leaves.astype(int)
    points = fit_projection(rows, space.prior)(rows)
    groupings = (
        atlas.tree.cut(leaves, count).searchsorted(leaves, side="right"),
        *(KMeans(count, n_init=1, random_state=0).fit_predict(each) for each in (embedding, points)),
    )
    scores = [
        f"{normalized_mutual_info_score(labels, found):.2f}, {adjusted_rand_score(labels, found):.2f}"
        for found in groupings
    ]
    print("groups |", " | ".join([name, f"{len(raw):,}", str(count), *scores]), "|")

    queries = rng.permutation(len(raw))[:QUERIES]
    true = neighbours(rows, queries, space.prior)
    scores = []
    centred = embedding - embedding.mean(axis=0)
    for places in (atlas.places, centred @ pca(centred, 2).axes):
        found = neighbours(np.asarray(places - places.mean(axis=0), np.float32), queries)
        kept = np.mean([np.isin(own, wanted) for own, wanted in zip(found, true, strict=True)])
        scores.append(f"{kept:.2f}, {np.mean(labels[found] == labels[queries, None]):.2f}")
    print(
        "map |",
        " | ".join([name, *scores, f"{np.mean(labels[true] == labels[queries, None]):.2f}"]),
        "|",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--features", default="dinov2")
    given = parser.parse_args()
    for task in load_tasks(given.folder, given.features):
        measure(task.name, task.raw, task.layout, task.labels)
