"""The ranker of a search by words, alone or beside pictures, before any marks."""

from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Matrix, Vector
from likelens.core.layout import EMBEDDING
from likelens.core.learning.feedback.evidence import Evidence
from likelens.core.learning.feedback.rankers import CosineRanker, DistanceRanker, Ranker, cosine_ranker
from likelens.core.learning.feedback.tuning import Tuning
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.learning.space.transform import SUBJECT
from likelens.core.linalg import squared_distances
from likelens.core.words import TextScale, logistic

_PRIOR_ROWS = 8
"""A correlation is shrunk towards 0, with the weight of this many rows."""


@dataclass(frozen=True)
class WordsRanker(Ranker):
    """Scores by a weighted mean of the log-odds that the words give and those that the pictures give.

    The examples are the query's pictures, and then the words' point.
    """

    cosines: CosineRanker
    scale: TextScale
    picture_share: float

    def score(self, rows: Matrix) -> Vector:
        odds = self.scale.log_odds(self.cosines.score(rows))
        if self.picture_share:
            closeness = _closeness(self.space, self.examples[:-1], self.column_weights, rows)
            odds += self.picture_share * (_picture_log_odds(closeness) - odds)
        return logistic(odds)

    def parts(self, rows: Matrix) -> dict[str, Matrix]:
        """The pictures are credited with their share of their own scores, and the words with the rest."""
        l2, direction = np.zeros((2, len(rows), len(self.examples), len(self.space.columns)))
        pictures = self.examples[:-1]
        for at, picture in enumerate(pictures):
            alone = DistanceRanker(self.space, picture[None], np.ones(1), self.column_weights, ())
            l2[:, at] = alone.parts(rows)["l2"][:, 0] * self.picture_share / len(pictures)
        embedding = list(self.space.columns).index(EMBEDDING)
        direction[:, -1, embedding] = self.score(rows) - l2.sum(axis=(1, 2))
        return {"l2": l2, "direction": direction}


def rank_by_words(space: SearchSpace, evidence: Evidence, tuning: Tuning) -> WordsRanker:
    """Make the ranker for evidence that has words, and no marks."""
    assert evidence.direction is not None and evidence.scale is not None
    cosines, pictures = cosine_ranker(space, evidence.direction), evidence.query
    weights, share = cosines.column_weights, 0.0
    if len(pictures):
        weights, background = _subject_weights(space, tuning), evidence.background
        overlap = _correlation(cosines.score(background), _closeness(space, pictures, weights, background))
        balanced = float(np.interp(overlap, tuning.overlaps, tuning.picture_shares))
        for_pictures, for_words = (1 - evidence.text_weight) * balanced, evidence.text_weight * (1 - balanced)
        share = for_pictures / (for_pictures + for_words)
    examples = np.vstack([pictures, cosines.examples])
    sources = (*(("query", at) for at in range(len(pictures))), *cosines.sources)
    return WordsRanker(
        space, examples, np.ones(len(examples)), weights, sources, cosines, evidence.scale, share
    )


def _subject_weights(space: SearchSpace, tuning: Tuning) -> Vector:
    """Weigh what a picture shows above how it looks, as words beside it mostly change the look."""
    if SUBJECT not in space.columns:
        return space.prior
    share = tuning.subject_share_beside_words * (1 - space.transform.diversity)
    weights = space.prior * np.float32(1 - share)
    weights[space.columns[SUBJECT]] = share
    return weights


def _closeness(space: SearchSpace, pictures: Matrix, weights: Vector, rows: Matrix) -> Vector:
    """Average the scores that searches by each of the pictures would give."""
    distances = space.focus(squared_distances(pictures, rows, weights), pictures, rows)
    return np.asarray(1 - distances.mean(axis=0, dtype=np.float64) / 2)


def _picture_log_odds(closeness: Vector) -> Vector:
    """Map picture scores to log-odds of about the same score.

    The curve is concave: being of another kind costs much, and being the very same gains little.
    """
    return np.asarray(2.8 * np.log(2 * np.logaddexp(0, 20 * closeness) / 20))


def _correlation(first: Vector, second: Vector) -> float:
    if len(first) < 2:
        return 0.0
    first, second = first - first.mean(), second - second.mean()
    correlation = first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12)
    return float(correlation * len(first) / (len(first) + _PRIOR_ROWS))
