"""Zhang and Lu's comparison of measures for shape retrieval, and the learned distances on held-out shapes."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Indices, Mask, Matrix, Progress, Vector, no_progress
from likelens.core.errors import BadInput
from likelens.core.evaluation import plots
from likelens.core.evaluation.classify import PAPER_PAIRS, Compare, measure_similarity, split_classes
from likelens.core.evaluation.folders import LabelledImages, read_picture
from likelens.core.evaluation.results import Curve, Report, Result
from likelens.core.features import shape
from likelens.core.learning.pairs import pairs_of_classes
from likelens.core.learning.paper.learner import train_paper
from likelens.core.learning.similarity import learn_from_classes, learn_from_pairs

MEASURES = ("l1", "l2", "linf", "cosine", "chi-square", "intersection", "quadratic", "mahalanobis")
DESCRIPTORS = {"fd": shape.LAYOUT.columns["contour"], "gfd": shape.LAYOUT.columns["region"]}
RECALLS = np.arange(10, 101, 10)
MIN_TO_HALVE = 4
BOOSTED_PAIRS = 12_000
_QUERY_BLOCK = 512


@dataclass(frozen=True)
class Retrieval:
    """The scores of a retrieval run, with a row for every query whose class has another shape."""

    bullseye: Vector
    """The share of the class among twice as many results as it has shapes. The query counts, by custom."""
    average_precision: Vector
    precision: Matrix
    """At each of RECALLS. The query is left out here and in `average_precision`."""
    seconds: float


def run_shapes(sets: Sequence[LabelledImages], seed: int, progress: Progress = no_progress) -> Report:
    """Score retrieval for each set and descriptor: on all shapes, then on halves with the other half to train."""
    results, done, work = [], 0, len(DESCRIPTORS) * sum(len(classes.files) for classes in sets)
    for classes in sets:
        if np.bincount(classes.labels).max() < 2:
            raise BadInput(f"{classes.name}: every class has one shape, so no query has anything to find.")
        # Shuffled, so that ties in a ranking do not fall in the order of the classes.
        rng = np.random.default_rng(seed)
        order = rng.permutation(len(classes.files))
        features = np.array([shape.extract(read_picture(classes.files[at], shape.SIDE)) for at in order])
        labels = classes.labels[order]
        halves = dict(_halves(labels, rng))
        for descriptor, columns in DESCRIPTORS.items():
            rows, dataset = features[:, columns], f"{classes.name}/{descriptor}"
            for name in MEASURES:
                results += _results(dataset, name, [retrieve(measure_similarity(name, rows), rows, labels)])
            for protocol, half in halves.items():
                runs = defaultdict(list)
                for train in (half, ~half):
                    for method, compare in _methods(rows[train], labels[train], protocol == "held-out", rng):
                        runs[method].append(retrieve(compare, rows[~train], labels[~train]))
                for method, found in runs.items():
                    results += _results(f"{dataset}/{protocol}", method, found)
            done += len(labels)
            progress(done / work)
    return Report(results, plots.curves("shapes", results))


def retrieve(compare: Compare, rows: Matrix, labels: Indices) -> Retrieval:
    """Rank all the rows for each of them."""
    sizes = np.bincount(labels)[labels]
    queries = np.flatnonzero(sizes > 1)
    bullseye, averages, precisions, seconds = [], [], [], 0.0
    compare(rows[:2], rows[:2])  # loads what the measure needs, before the clock starts
    for block in np.array_split(queries, len(queries) // _QUERY_BLOCK + 1):
        started = time.perf_counter()
        similarities = compare(rows, rows[block])
        seconds += time.perf_counter() - started
        for query, order in zip(block, np.argsort(-similarities, axis=1, kind="stable"), strict=True):
            bullseye.append((labels[order[: 2 * sizes[query]]] == labels[query]).sum() / sizes[query])
            ranks = np.flatnonzero(labels[order[order != query]] == labels[query]) + 1
            precision = np.arange(1, len(ranks) + 1) / ranks
            averages.append(precision.mean())
            precisions.append(precision[(RECALLS * len(ranks) - 1) // 100])
    return Retrieval(np.array(bullseye), np.array(averages), np.array(precisions), seconds)


def _halves(labels: Indices, rng: np.random.Generator) -> Iterator[tuple[str, Mask]]:
    sizes = np.bincount(labels)
    if sizes.max() >= MIN_TO_HALVE:
        yield "held-out", split_classes(labels, 0.5, rng)
    if (sizes > 1).sum() >= MIN_TO_HALVE:
        yield "new-classes", np.isin(labels, rng.permutation(np.flatnonzero(sizes > 1))[::2])


def _methods(
    train: Matrix, labels: Indices, same_classes: bool, rng: np.random.Generator
) -> Iterator[tuple[str, Compare]]:
    yield from ((name, measure_similarity(name, train)) for name in MEASURES)
    yield "paper", train_paper(train, pairs_of_classes(labels, PAPER_PAIRS, rng)).similarity
    if same_classes:
        yield "boosted", learn_from_classes(train, labels, rng).similarity
    else:
        yield "boosted", learn_from_pairs(train, pairs_of_classes(labels, BOOSTED_PAIRS, rng), rng).similarity


def _results(dataset: str, method: str, runs: Sequence[Retrieval]) -> list[Result]:
    bullseye = np.concatenate([run.bullseye for run in runs])
    average = np.concatenate([run.average_precision for run in runs])
    precision = 100 * np.vstack([run.precision for run in runs]).mean(axis=0)
    curve = Curve.through("recall_percent", "precision_percent", RECALLS, precision)
    return [
        Result(dataset, method, "bullseye_percent", 100 * float(bullseye.mean())),
        Result(dataset, method, "average_precision_percent", 100 * float(average.mean()), curve=curve),
        Result(dataset, method, "query_microseconds", 1e6 * sum(run.seconds for run in runs) / len(bullseye)),
    ]
