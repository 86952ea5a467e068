"""Section 4.3 of Yu et al.: 784 raw pixels, 200 pictures to train, accuracy against dimensions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from likelens.core.arrays import Indices, Matrix, Progress, no_progress
from likelens.core.errors import BadInput
from likelens.core.evaluation import plots
from likelens.core.evaluation.classification.projections import projections
from likelens.core.evaluation.classify import (
    PAPER_PAIRS,
    error_percent,
    euclidean,
    predict_boosted,
    predict_by_measure,
    predict_nearest,
    split_classes,
)
from likelens.core.evaluation.folders import LabelledImages, read_picture
from likelens.core.evaluation.results import Curve, Report, Result, averaged
from likelens.core.learning.pairs import pairs_of_classes
from likelens.core.learning.paper.learner import SIGNED_DIFFERENCE, train_paper
from likelens.core.learning.similarity.from_classes import column_relevance

SIDE = 28
DIMENSIONS = (1, 2, 5, 10, 20, 40, 70, 100)


def run_small_sample(
    sets: Sequence[LabelledImages], train_size: int, splits: int, seed: int, progress: Progress = no_progress
) -> Report:
    """Measure each method's error by the number of dimensions. At most half of a set trains.

    All but `boosted` are reported at their best dimension in hindsight.
    """
    results = []
    for number, classes in enumerate(sets):
        small = (read_picture(file, 4 * SIDE).convert("L") for file in classes.files)
        rows = (
            np.array([np.asarray(p.resize((SIDE, SIDE), Image.Resampling.BOX)).ravel() for p in small]) / 255
        )
        errors: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
        for split in range(splits):
            rng = np.random.default_rng([seed, split])
            train = split_classes(classes.labels, min(train_size / len(rows), 0.5), rng)
            labels = classes.labels[train]
            if np.bincount(labels).max() < 2 or not np.ptp(rows[train], axis=0).any():
                raise BadInput(
                    f"{classes.name}: training needs two different pictures of some class. "
                    "Add pictures, or raise --train."
                )
            for method, size, found in _predictions(rows[train], labels, rows[~train], rng):
                errors[method][size].append(error_percent(found, classes.labels[~train]))
            progress((number + (split + 1) / splits) / len(sets))
        results += [_result(classes.name, method, by_size, splits) for method, by_size in errors.items()]
    return Report(results, plots.curves("small-sample", results, log_x=True))


def _result(dataset: str, method: str, errors: dict[int, list[float]], splits: int) -> Result:
    means = {size: float(np.mean(runs)) for size, runs in sorted(errors.items()) if len(runs) == splits}
    size = max(means) if method == "boosted" else min(means, key=means.__getitem__)
    curve = Curve.through("dimensions", "accuracy_percent", means, (100 - error for error in means.values()))
    return replace(
        averaged(dataset, method, "error_percent", errors[size]), parameter=f"d={size}", curve=curve
    )


def _predictions(
    train: Matrix, labels: Indices, test: Matrix, rng: np.random.Generator
) -> Iterator[tuple[str, int, Indices]]:
    """A dimension is an axis for a projection, a round for the paper's learner, and a pixel for ours."""
    width = train.shape[1]
    for name in ("l1", "l2"):
        yield name, width, predict_by_measure(name, train, labels, test)
    for method, axes in projections(train, labels).items():
        known, new = train @ axes, test @ axes
        for size in {min(size, axes.shape[1]) for size in DIMENSIONS} - {0}:
            yield method, size, predict_nearest(euclidean, known[:, :size], labels, new[:, :size])
    pairs = pairs_of_classes(labels, PAPER_PAIRS, rng)
    for method, measures in (("b-l1", [SIGNED_DIFFERENCE]), ("paper", None)):
        model = train_paper(train, pairs, measures)
        for size in DIMENSIONS:
            yield method, size, predict_nearest(model.first(size).similarity, train, labels, test)
    ranked = np.argsort(-column_relevance(train, labels, rng))
    for size in (*DIMENSIONS, width):
        kept = np.sort(ranked[:size])
        yield "boosted", size, predict_boosted(train[:, kept], labels, test[:, kept], rng)
