"""Appendix A of Yu et al.: accuracy against the number of features, for four ways to select them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from math import comb

import numpy as np

from likelens.core.arrays import Indices, Matrix, Progress, no_progress
from likelens.core.evaluation import plots
from likelens.core.evaluation.classification.tabular import Encoded, LabelledTable, encode
from likelens.core.evaluation.classify import (
    PAPER_PAIRS,
    error_percent,
    predict_boosted,
    predict_by_measure,
    predict_nearest,
    split_classes,
    vote_of_nearest,
)
from likelens.core.evaluation.results import Curve, Report, averaged
from likelens.core.learning.pairs import pairs_of_classes
from likelens.core.learning.paper.learner import train_paper
from likelens.core.learning.similarity.from_classes import column_relevance
from likelens.core.measures.table import get_measure

TRAINING_SHARE = 2 / 3
MAX_FEATURES = 16
MAX_SUBSETS = 10_000
"""Exhaustive selection stops at the size up to which there are this many subsets."""
SCORING_ROWS = 300
"""A subset is scored by leave-one-out nearest neighbour among at most this many training rows."""


def run_selection(
    tables: Sequence[LabelledTable], splits: int, seed: int, progress: Progress = no_progress
) -> Report:
    """Measure each method's mean error over the numbers of features that every method reached."""
    results = []
    for number, data in enumerate(tables):
        errors: dict[str, list[list[float]]] = defaultdict(list)
        for split in range(splits):
            rng = np.random.default_rng([seed, split])
            train = split_classes(data.labels, TRAINING_SHARE, rng)
            for method, by_size in _predictions(encode(data, train), data.labels[train], rng):
                errors[method].append([error_percent(found, data.labels[~train]) for found in by_size])
            progress((number + (split + 1) / splits) / len(tables))
        reached = {method: min(map(len, runs)) for method, runs in errors.items()}
        for method, runs in errors.items():
            table = np.array([run[: reached[method]] for run in runs])
            result = averaged(
                data.name, method, "error_percent", table[:, : min(reached.values())].mean(axis=1)
            )
            sizes = range(1, reached[method] + 1)
            curve = Curve.through("features", "accuracy_percent", sizes, 100 - table.mean(axis=0))
            results.append(replace(result, curve=curve))
    return Report(results, plots.curves("selection", results))


class Subsets:
    """A search among subsets of the features, scored by their leave-one-out error on training rows."""

    def __init__(self, name: str, rows: Matrix, sources: Indices, labels: Indices) -> None:
        self._features, self._labels = np.unique(sources).tolist(), labels
        self._exclude_self = np.diag(np.full(len(rows), -np.inf, dtype=np.float32))

        @lru_cache(maxsize=64)
        def costs(feature: int) -> Matrix:
            part = rows[:, sources == feature]
            return get_measure(name).fit(part).cost(part[None], part[:, None]).astype(np.float32)

        self._costs = costs

    def greedy(self) -> list[list[int]]:
        """Choose, for each size, the features that are best on their own."""
        ranked = sorted(
            self._features, key=lambda feature: self._error(self._exclude_self - self._costs(feature))
        )
        return [ranked[: size + 1] for size in range(min(len(ranked), MAX_FEATURES))]

    def exhaustive(self) -> list[list[int]]:
        """Choose, for each size, the best of all subsets."""
        count = len(self._features)
        totals = accumulate(comb(count, size) for size in range(1, min(count, MAX_FEATURES) + 1))
        best: list[tuple[float, list[int]]] = [(np.inf, [])] * max(1, sum(n <= MAX_SUBSETS for n in totals))

        def extend(chosen: list[int], similarities: Matrix, first: int) -> None:
            for position in range(first, count if len(chosen) < len(best) else 0):
                subset = [*chosen, self._features[position]]
                with_it = similarities - self._costs(subset[-1])
                best[len(chosen)] = min(best[len(chosen)], (self._error(with_it), subset))
                extend(subset, with_it, position + 1)

        extend([], self._exclude_self, 0)
        return [subset for _, subset in best]

    def _error(self, similarities: Matrix) -> float:
        return error_percent(vote_of_nearest(similarities, self._labels), self._labels)


def _predictions(
    rows: Encoded, labels: Indices, rng: np.random.Generator
) -> Iterator[tuple[str, list[Indices]]]:
    """Each method's predictions with 1, 2, ... features."""

    def only(features: Sequence[int]) -> tuple[Matrix, Indices, Matrix]:
        kept = np.isin(rows.sources, features)
        return rows.train[:, kept], labels, rows.test[:, kept]

    sizes = range(1, min(len(set(rows.sources)), MAX_FEATURES) + 1)
    sample = rng.permutation(len(labels))[:SCORING_ROWS]
    for name in ("l1", "l2"):
        subsets = Subsets(name, rows.train[sample], rows.sources, labels[sample])
        yield f"greedy-{name}", [predict_by_measure(name, *only(subset)) for subset in subsets.greedy()]
        yield (
            f"exhaustive-{name}",
            [predict_by_measure(name, *only(subset)) for subset in subsets.exhaustive()],
        )
        yield name, [predict_by_measure(name, rows.train, labels, rows.test)] * len(sizes)

    model = train_paper(rows.train, pairs_of_classes(labels, PAPER_PAIRS, rng))
    used = [rows.sources[vote.stump.column] for vote in model.votes]
    counts = [len(set(used[: rounds + 1])) for rounds in range(len(used))]
    early = (model.first(sum(count <= size for count in counts)) for size in sizes)
    yield "paper", [predict_nearest(part.similarity, rows.train, labels, rows.test) for part in early]

    relevance = np.bincount(rows.sources, column_relevance(rows.train, labels, rng))
    ranked = np.argsort(-relevance).tolist()
    yield "boosted", [predict_boosted(*only(ranked[:size]), rng) for size in sizes]
