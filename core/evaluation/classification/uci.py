"""Table 5 of Yu et al.: classification error on tables, with a fifth of the rows to train."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from likelens.core.arrays import Indices, Matrix, Progress, no_progress
from likelens.core.evaluation import plots
from likelens.core.evaluation.classification import traditional
from likelens.core.evaluation.classification.tabular import LabelledTable, encode
from likelens.core.evaluation.classify import (
    PAPER_PAIRS,
    error_percent,
    predict_boosted,
    predict_by_lens,
    predict_nearest,
    split_classes,
)
from likelens.core.evaluation.results import Report, averaged, with_means
from likelens.core.learning.pairs import pairs_of_classes
from likelens.core.learning.paper.learner import SIGNED_DIFFERENCE, train_paper
from likelens.core.measures.table import get_measure

TRAINING_SHARE = 0.2


def run_uci(
    tables: Sequence[LabelledTable], splits: int, seed: int, progress: Progress = no_progress
) -> Report:
    """Measure each method's error on each table.

    Every method sees the same splits. A table's figures do not depend on which others come with it.
    """
    results, done, work = [], 0, splits * sum(data.values.size for data in tables)
    for data in tables:
        errors = defaultdict(list)
        for split in range(splits):
            rng = np.random.default_rng([seed, split])
            train = split_classes(data.labels, TRAINING_SHARE, rng)
            rows = encode(data, train)
            for method, predicted in _predictions(rows.train, data.labels[train], rows.test, rng):
                errors[method].append(error_percent(predicted, data.labels[~train]))
            done += data.values.size
            progress(done / work)
        results += [averaged(data.name, method, "error_percent", found) for method, found in errors.items()]
    results = with_means(results)
    return Report(results, {"uci-errors": plots.dots(results, "error_percent")})


def _predictions(
    train: Matrix, labels: Indices, test: Matrix, rng: np.random.Generator
) -> Iterator[tuple[str, Indices]]:
    boosted = predict_boosted(train, labels, test, rng)
    yield from traditional.traditional_measures(train, labels, test)
    yield "adaboost-stumps", traditional.adaboost_stumps(train, labels, test)
    yield "adaboost-trees", traditional.adaboost_trees(train, labels, test, rng)
    yield from traditional.forests(train, labels, test, rng)
    pairs = pairs_of_classes(labels, PAPER_PAIRS, rng)
    for method, measures in (("b-l1", [SIGNED_DIFFERENCE]), ("b-l2", [get_measure("l2")]), ("paper", None)):
        yield method, predict_nearest(train_paper(train, pairs, measures).similarity, train, labels, test)
    yield "lens", predict_by_lens(train, labels, test, rng)
    yield "boosted", boosted
