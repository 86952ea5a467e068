"""Measure what int8 and a smaller input cost in mAP of cosine on the embedding, against float32 at 224 pixels.

python -m benchmarks.imports.quality DATA/photos
"""

import argparse
import csv
from pathlib import Path

import numpy as np

from benchmarks.imports.peers import with_onnx
from likelens.app.settings import Settings
from likelens.core.arrays import unit_rows
from likelens.core.features.catalogue import open_extractor
from likelens.core.images.decode import decode
from likelens.core.layout import EMBEDDING

TASKS = {
    "pacs": [["object"], ["style"], ["object", "style"]],
    "grocery": [["fine"], ["coarse"]],
    "fashion": [["articleType"], ["baseColour"], ["articleType", "baseColour"]],
    "corel1k": [["category"]],
}
TUNING_ROWS = 400
"""The input size and crop were chosen on the first rows of each shuffled set, so those are left out."""


def with_likelens(paths):
    extractor = open_extractor("dinov2", Settings().model_options())

    def embed(path):
        with path.open("rb") as file:
            return extractor.extract(decode(file, extractor.side).pixels)[extractor.layout.columns[EMBEDDING]]

    return np.array([embed(path) for path in paths])


def mean_average_precision(vectors, labels):
    """Compute mAP with each picture as a query against all the others."""
    similarity = unit_rows(vectors) @ unit_rows(vectors).T
    np.fill_diagonal(similarity, -np.inf)
    hits = labels[np.argsort(-similarity, axis=1)[:, :-1]] == labels[:, None]
    hits = hits[hits.any(axis=1)]
    precisions = hits.cumsum(axis=1) / np.arange(1, len(labels))
    return np.mean((precisions * hits).sum(axis=1) / hits.sum(axis=1))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--images", type=int, default=800, help="from each set")
    arguments = parser.parse_args()
    rng, scores = np.random.default_rng(0), []
    print("| Task | likelens | float32, 224 px |\n| --- | --- | --- |")
    for name, tasks in TASKS.items():
        with (arguments.photos / name / "labels.csv").open() as file:
            rows = rng.permutation(list(csv.DictReader(file)))[TUNING_ROWS : TUNING_ROWS + arguments.images]
        paths = [arguments.photos / name / row["path"] for row in rows]
        both = with_likelens(paths), with_onnx(paths)
        for columns in tasks:
            labels = np.array(["/".join(row[column] for column in columns) for row in rows])
            scores.append([mean_average_precision(vectors, labels) for vectors in both])
            print(
                "| {} by {} | {:.3f} | {:.3f} |".format(name, " and ".join(columns), *scores[-1]), flush=True
            )
    print("| mean | {:.4f} | {:.4f} |".format(*np.mean(scores, axis=0)))


if __name__ == "__main__":
    main()
