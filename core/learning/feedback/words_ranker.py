"""The ranker of a search by words, alone or beside pictures, before any marks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Matrix, Vector, logistic
from likelens.core.layout import EMBEDDING
from likelens.core.learning.feedback.evidence import Evidence
from likelens.core.learning.feedback.rankers import CosineRanker, DistanceRanker, Ranker, cosine_ranker
from likelens.core.learning.feedback.tuning import Tuning
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.learning.space.transform import SUBJECT
from likelens.core.linalg import squared_distances
from likelens.core.words import Phrase, TextScale

_PRIOR_ROWS = 8
"""A correlation is shrunk towards 0, with the weight of this many rows."""
_NAMING_SCORE, _NAMING_CORRELATION = 0.38, 0.25
"""A word names the pictures' subject if it scores them so high, and so follows their cluster over the collection."""
_NAME_WEIGHT = 0.3
"""How much of that word is taken out of the text."""


@dataclass(frozen=True)
class WordsRanker(Ranker):
    """Scores by a weighted mean of the log-odds that the words give and those that the pictures give.

    The examples are the query's pictures, and then the words' point.
    """

    cosines: CosineRanker
    scale: TextScale
    picture_share: float
    picture_log_odds: Callable[[Vector], Vector]

    def score(self, rows: Matrix) -> Vector:
        odds = self.scale.log_odds(self.cosines.score(rows))
        if self.picture_share:
            closeness = _closeness(self.space, self.examples[:-1], self.column_weights, rows)
            odds += self.picture_share * (self.picture_log_odds(closeness) - odds)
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
    phrase, pictures = Phrase(evidence.direction, evidence.scale), evidence.query
    if named := _named_subject(space, evidence):
        # The pictures already show the subject, so the rest of the text, which is the change, counts for more.
        phrase = phrase.less(named[0], _NAME_WEIGHT, named[1])
    cosines = cosine_ranker(space, phrase.direction)
    weights, share = cosines.column_weights, 0.0
    if len(pictures):
        weights, background = _subject_weights(space, tuning), evidence.background
        overlap = _correlation(cosines.score(background), _closeness(space, pictures, weights, background))
        balanced = float(np.interp(1 if named else overlap, tuning.overlaps, tuning.picture_shares))
        for_pictures, for_words = (1 - evidence.text_weight) * balanced, evidence.text_weight * (1 - balanced)
        share = for_pictures / (for_pictures + for_words)
    examples = np.vstack([pictures, cosines.examples])
    sources = (*(("query", at) for at in range(len(pictures))), *cosines.sources)
    curve = _as_tie_break if named else _as_subject
    return WordsRanker(
        space, examples, np.ones(len(examples)), weights, sources, cosines, phrase.scale, share, curve
    )


def _named_subject(space: SearchSpace, evidence: Evidence) -> tuple[Vector, float] | None:
    """Find the word of the text, if any, that names what the pictures show. Also give its cosine with them."""
    pictures_count = len(evidence.query) and evidence.text_weight < 1
    if evidence.words is None or not pictures_count or SUBJECT not in space.columns:
        return None
    assert evidence.scale is not None
    columns, named, best = space.columns[SUBJECT], None, _NAMING_CORRELATION
    of_subject = evidence.background[:, columns] @ evidence.query[:, columns].mean(axis=0)
    for word in evidence.words:
        cosines = cosine_ranker(space, word)
        own = cosines.score(evidence.query).mean()
        correlation = _correlation(cosines.score(evidence.background), of_subject)
        if evidence.scale(own) > _NAMING_SCORE and correlation > best:
            named, best = (word, float(own)), correlation
    return named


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


def _as_tie_break(closeness: Vector) -> Vector:
    """Map picture scores to log-odds along a line, where the words keep to the subject by themselves."""
    return 4 * (closeness - 0.5)


def _as_subject(closeness: Vector) -> Vector:
    """Map picture scores to log-odds of about the same score, where only the pictures give the subject.

    The curve is concave: being of another kind costs much, and being the very same gains little.
    """
    return np.asarray(2.8 * np.log(2 * np.logaddexp(0, 20 * closeness) / 20))


def _correlation(first: Vector, second: Vector) -> float:
    if len(first) < 2:
        return 0.0
    first, second = first - first.mean(), second - second.mean()
    correlation = first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12)
    return float(correlation * len(first) / (len(first) + _PRIOR_ROWS))
