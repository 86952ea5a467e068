"""Scoring a search's own marks as if they were unmarked, by cross-validation."""

from dataclasses import replace

import numpy as np

from likelens.core.arrays import Vector
from likelens.core.learning.feedback.learner import Evidence, learn
from likelens.core.learning.space.search_space import SearchSpace

FOLDS = 8


def held_out_scores(space: SearchSpace, evidence: Evidence) -> Vector:
    """Score the query's rows, the relevant and the irrelevant, each by a ranker that learned without it.

    A row that cannot be left out, such as the only liked one, gets NaN.
    """
    rows = np.concatenate([evidence.query, evidence.relevant, evidence.irrelevant])
    kinds = np.repeat([0, 1, 2], [len(evidence.query), len(evidence.relevant), len(evidence.irrelevant)])
    folds, scores = np.arange(len(rows)) % FOLDS, np.full(len(rows), np.nan)
    if np.count_nonzero(kinds < 2) == 1 and evidence.direction is None:
        folds[0] = -1
    for fold in np.unique(folds[folds >= 0]) if len(rows) > 2 else ():  # a lone row ranks on another scale
        query, relevant, irrelevant = (rows[(folds != fold) & (kinds == kind)] for kind in range(3))
        ranker = learn(space, replace(evidence, query=query, relevant=relevant, irrelevant=irrelevant))
        scores[folds == fold] = ranker.score(rows[folds == fold])
    return scores
