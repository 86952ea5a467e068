"""Learning within one search: boost a distance on the marked pairs, then weight the examples under it."""

from dataclasses import replace

import numpy as np

from likelens.core.arrays import Matrix, Vector
from likelens.core.errors import BadInput
from likelens.core.learning.feedback.evidence import BACKGROUND_ROWS, Evidence
from likelens.core.learning.feedback.example_ranker import ExampleRanker, Fit, TextTerm, similarities
from likelens.core.learning.feedback.pair_boosting import boost_pairs
from likelens.core.learning.feedback.rankers import (
    DistanceRanker,
    FocusedRanker,
    Ranker,
    Source,
    cosine_ranker,
)
from likelens.core.learning.feedback.tuning import DEFAULT_TUNING, Tuning
from likelens.core.learning.feedback.words_ranker import rank_by_words
from likelens.core.learning.space.search_space import LENS, SearchSpace

__all__ = ["BACKGROUND_ROWS", "MOST_MARKS", "Evidence", "Ranker", "learn"]

MOST_MARKS = 200
"""Of each kind, this many are used: the latest quarter, and the rest spread evenly over the earlier ones."""
_USUAL_SCORES = (0.1, 0.4)
"""They join a background's scores, so that an empty or uniform one has a spread too."""


def learn(space: SearchSpace, evidence: Evidence, tuning: Tuning = DEFAULT_TUNING) -> Ranker:
    """Learn a ranker from a search's query and marks. The same evidence always gives the same ranker."""
    marks = len(evidence.query) + len(evidence.relevant) + len(evidence.irrelevant)
    if len(evidence.query) and not evidence.text_weight:
        evidence = replace(evidence, direction=None, scale=None)
    if evidence.scale and marks == len(evidence.query):
        return rank_by_words(space, evidence, tuning)
    if evidence.direction is None and marks == len(evidence.query) == 1:
        kind = FocusedRanker if space.recognises(evidence.query) else DistanceRanker
        return kind(space, evidence.query, np.ones(1), space.prior, (("query", 0),))
    if marks:
        return _learn_from_marks(space, evidence, tuning)
    if evidence.direction is None:
        raise BadInput("There is nothing to search by. Give a picture, a text, a vector or a mark.")
    return cosine_ranker(space, evidence.direction)


def _learn_from_marks(space: SearchSpace, evidence: Evidence, tuning: Tuning) -> Ranker:
    text = None
    if evidence.scale and len(evidence.query):
        # Beside words a picture is no example of what is wanted: "this, in red" is not red.
        text, evidence = _words_term(space, evidence, tuning), replace(evidence, query=evidence.query[:0])
    elif evidence.direction is not None:
        text = _text_term(space, evidence.direction, evidence.background)
    kinds = {"query": evidence.query, "relevant": evidence.relevant, "irrelevant": evidence.irrelevant}
    used = {kind: _subsample(len(rows)) for kind, rows in kinds.items()}
    sources: list[Source] = [(kind, index) for kind in kinds for index in used[kind]]
    marks = np.concatenate([rows[used[kind]] for kind, rows in kinds.items()])
    is_liked = np.array([kind != "irrelevant" for kind, _ in sources])
    liked = int(is_liked.sum())

    centre, variances = _moments(space, evidence.background)
    boosted = boost_pairs(space, marks - centre, liked, variances, tuning)
    weights, trend = boosted.weights * np.float32(tuning.falloff), boosted.trend

    # A Gaussian process on the learned distance fits what the trend and the text leave unexplained.
    text_weight = tuning.text_weight_beside_pictures if len(evidence.query) else tuning.text_weight
    expected = np.zeros(len(marks))
    if trend:
        expected += trend.score(trend.project(marks, marks, centre))
    if text:
        expected += text_weight * text(marks)
    level_variance = tuning.level_variance if liked else 0.0
    alike = similarities(marks, marks, weights).astype(np.float64)
    covariance = alike + level_variance + tuning.ridge * np.eye(len(marks))
    coefficients = np.linalg.solve(
        covariance, is_liked - expected if liked else np.full(len(marks), -tuning.lone_dislike)
    )

    unit = max(float((alike @ coefficients + expected)[:liked].mean()), 0.05) if liked else 1.0
    fit = Fit(covariance, level_variance, level_variance * float(coefficients.sum()), unit)
    if text:
        marks, coefficients = np.vstack([marks, text.point]), np.append(coefficients, text_weight)
        sources.append(("direction", None))
    trend = trend and trend.scaled(1 / unit)
    return ExampleRanker(space, marks, coefficients / unit, weights, tuple(sources), centre, trend, text, fit)


def _subsample(count: int) -> list[int]:
    if count <= MOST_MARKS:
        return list(range(count))
    earlier, spread = count - MOST_MARKS // 4, MOST_MARKS - MOST_MARKS // 4
    return [at * earlier // spread for at in range(spread)] + list(range(earlier, count))


def _moments(space: SearchSpace, background: Matrix) -> tuple[Vector, Vector]:
    """Find each column's mean and variance. The transform knows them for all but a lens's columns."""
    centre, variances = np.zeros(space.width, np.float32), space.variances.copy()
    if space.lens:
        columns = space.columns[LENS]
        centre[columns] = background[:, columns].sum(axis=0) / (len(background) + 4)
        squares = np.square(background[:, columns] - centre[columns]).sum(axis=0)
        variances[columns] = (squares + 4 * variances[columns]) / (len(background) + 4)
    return centre, variances


def _words_term(space: SearchSpace, evidence: Evidence, tuning: Tuning) -> TextTerm:
    """Standardise the scores that words and the pictures beside them give before any marks."""
    ranker = rank_by_words(space, evidence, tuning)
    scores = np.append(ranker.score(evidence.background), _USUAL_SCORES)
    return TextTerm(ranker.examples[-1], ranker.score, float(scores.mean()), float(scores.std()))


def _text_term(space: SearchSpace, direction: Vector, background: Matrix) -> TextTerm:
    """Standardise a text's distances. It lies far from all pictures, so only their differences mean anything."""
    point = space.prepare_direction(direction)
    distances = space.from_direction(background, point).astype(np.float64)
    mean = float(distances.mean() if len(distances) else point @ point + 1)
    variance = (np.square(distances - mean).sum() + 4 * space.variances @ point**2) / (len(distances) + 1)
    return TextTerm(
        point, lambda rows: -space.from_direction(rows, point), -mean, float(np.sqrt(variance)) or 1.0
    )
