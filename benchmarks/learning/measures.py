"""The papers' central idea in the default learner: each band offers its distance under several measures.

This is a variant for `large.py measures` to compare. Most measures are no matrix product, so it ranks again only
the default learner's best rows of each half. Its trend is the default learner's.
"""

from functools import partial

import numpy as np

from likelens.core.evaluation.feedback.methods import as_served, learner
from likelens.core.learning.boosting import Proposal, balanced, boost
from likelens.core.learning.feedback.pair_boosting import WeakDistances
from likelens.core.learning.feedback.start import start_weights
from likelens.core.learning.feedback.tuning import DEFAULT_TUNING as TUNING
from likelens.core.retrieval.scan import top_indices

RANKED_AGAIN = 250
RANDOM_ROWS = 32
GREEDY_ROUNDS = 12
GREEDY_STEP = 0.04
"""The share of the whole distance that a greedy round gives to the weak distance that it chooses."""


def _cauchy(rows, marks):
    # The measure's scale is the size of a typical element.
    return np.array(
        [np.log1p(np.square(rows - mark) / np.square(marks).mean()).sum(axis=1) for mark in marks]
    ).T


def _cdist(metric, rows, marks):
    from scipy.spatial.distance import cdist

    return np.nan_to_num(cdist(rows, marks, metric))


MEASURES = {
    "l2": partial(_cdist, "sqeuclidean"),
    "l1": partial(_cdist, "cityblock"),
    "cosine": partial(_cdist, "cosine"),
    "linf": partial(_cdist, "chebyshev"),
    "cauchy": _cauchy,
}
MEASURE_SETS = {
    "l1 in every band": (["l1"], False),
    "five measures, all reweighted": (list(MEASURES), False),
    "five measures, the best each round": (list(MEASURES), True),
}


def choose_greedily(weak, shares):
    """Add, round by round, the one weak distance that lowers the loss most, as the papers do."""

    def offer(which, state):
        moved = (1 - GREEDY_STEP) * shares + GREEDY_STEP * (np.arange(len(shares)) == which)
        return Proposal(moved, weak.scores(moved) - state.scores)

    learners = [partial(offer, which) for which in range(len(shares))]
    options = {"loss": "logistic", "importance": balanced(weak.similar), "start": weak.scores(shares)}
    has_both_kinds = weak.similar.any() and not weak.similar.all()
    for step in boost(learners, weak.similar, GREEDY_ROUNDS if has_both_kinds else 0, **options):
        shares = step
    return shares


def choosing_among(trial, names, greedy):
    """Make a method whose weak distances are every band under every one of the named measures."""
    space, served, ranker_for = (
        trial.space,
        as_served(trial, 20),
        learner(trial.space, trial.rows, trial.marked),
    )

    def rank(liked, disliked):
        scores, marks = served(liked, disliked), np.concatenate([liked, disliked])
        if len(marks) == 1:
            return scores
        best = np.concatenate(
            [half[top_indices(scores[half], RANKED_AGAIN)] for half in (trial.marked, trial.scored)]
        )
        rows = trial.rows[np.concatenate([marks, trial.marked[-RANDOM_ROWS:], best])]
        count, weights = len(marks), start_weights(space, space.variances, len(liked), len(disliked), TUNING)
        blocks = [(rows * np.sqrt(weights))[:, band.columns] for band in space.bands]
        apart = np.array([MEASURES[name](block, block[:count]) for name in names for block in blocks])
        random = apart[:, count : count + RANDOM_ROWS]
        apart *= 2 / (random.mean(axis=(1, 2), keepdims=True) + 1e-12)

        first, second = np.triu_indices(len(liked), 1, count)
        to_random = random[..., : len(liked)].mean(axis=(1, 2))
        weak = WeakDistances(apart[:, first, second], to_random, second < len(liked), len(liked), TUNING)
        shares = np.tile(np.add.reduceat(weights * space.variances, space.band_edges[:-1]), len(names)) / len(
            names
        )
        shares = choose_greedily(weak, shares) if greedy else weak.boost_shares(shares)

        ranker, kernel = ranker_for(liked, disliked), np.exp(-TUNING.falloff * np.tensordot(shares, apart, 1))
        trend = ranker.fit.unit * ranker.trend.score(ranker.trend.project(rows, rows[:count], ranker.centre))
        covariance = kernel[:count] + TUNING.level_variance + TUNING.ridge * np.eye(count)
        again = kernel @ np.linalg.solve(covariance, (np.arange(count) < len(liked)) - trend[:count]) + trend
        scores[best] = 1_000 + again[-len(best) :]
        return scores

    return rank
