"""Ranking pictures by their best part.

A direction screens every region, and places the boxes. A ranker then scores the shortlisted pictures' best regions:
that same direction for one query picture, and otherwise what the learner of all searches makes of the evidence.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector, unit_rows
from likelens.core.details.background import EACH_WINDOW, SUMMARY, Background
from likelens.core.details.boxes import boxes_of, window_weights
from likelens.core.details.codes import Records, decode
from likelens.core.details.probe import Probe
from likelens.core.features.windows import Regions
from likelens.core.images.decode import Crop
from likelens.core.learning.feedback.learner import Evidence, Ranker, learn
from likelens.core.words import Phrase

_QUERY_REACH = 0.9
"""To the learner, a query is a region that lies so many spreads from the average one, in the query's direction."""
_AVERSION = 0.3
"""How far the screening direction turns away from what is disliked."""
_EXPANDED_BY = 8
"""So many best matches are added to a lone query picture."""
_GOOD_MATCH, _EXPANSION_POWER = 0.5, 5
"""Each counts by its score relative to the first, to the power of the second."""
_SCORED_WINDOWS = 5
"""Of each shortlisted picture, by a learned ranker."""
_SCORED_AT_ONCE = 512


def summary_of(regions: Regions) -> Vector:
    """Sum up a query picture's regions in one vector."""
    return np.asarray(SUMMARY @ unit_rows(regions.vectors))


def summaries_of(records: Records) -> Matrix:
    """Do the same for stored pictures."""
    return decode(records, SUMMARY[None])[:, 0]


def parts_in(background: Background, records: Records, boxes: Sequence[Crop]) -> Matrix:
    """Compute the vector of the part of each stored picture that its box holds.

    A picture's summary is less noisy than a window. It is mixed in as far as it is about that same part.
    """
    weights = np.stack(np.broadcast_arrays(window_weights(records, boxes), SUMMARY), axis=1)
    in_boxes, summaries = decode(records, weights).swapaxes(0, 1)
    parts, wholes = in_boxes - background.mean, background.centred(summaries)
    agreement = np.vecdot(unit_rows(parts), unit_rows(wholes)).clip(0)[:, None] ** 2
    return np.asarray(in_boxes + agreement * (wholes - parts))


@dataclass(frozen=True)
class DirectionRanker(Ranker):
    """Ranks by how far a row lies in the direction of its one example: about 0 if unrelated, and 1 if the same."""

    undamped: Vector

    def score(self, rows: Matrix) -> Vector:
        return rows @ self.examples[0]  # type: ignore[no-any-return]

    def parts(self, rows: Matrix) -> dict[str, Matrix]:
        return {"direction": self.score(rows)[:, None, None]}


@dataclass(frozen=True)
class DetailRanker:
    """Scores and boxes pictures by their records."""

    background: Background
    direction: Vector
    ranker: Ranker

    @cached_property
    def probe(self) -> Probe:
        """The direction, quantised."""
        return Probe.of(self.direction)

    @property
    def _windows(self) -> int:
        return 1 if isinstance(self.ranker, DirectionRanker) else _SCORED_WINDOWS

    def shortlist_size(self, wanted: int) -> int:
        """Tell how many of the pictures that `probe` screens best must be scored, to find the best `wanted`."""
        return 2 * wanted + (64 if self._windows == 1 else 256)

    def match(self, records: Records) -> tuple[Vector, Matrix]:
        """Score pictures, and give the prepared row of the region that made each one's score."""
        windows: Indices = np.argsort(-self.probe.windows(records), axis=1)[:, : self._windows]
        scores, best = np.empty(len(records)), np.empty((len(records), len(self.direction)), np.float32)
        for start in range(0, len(records), _SCORED_AT_ONCE):
            some = slice(start, start + _SCORED_AT_ONCE)
            regions = decode(records[some], EACH_WINDOW[windows[some]])
            rows = self.ranker.space.prepare(regions.reshape(-1, len(self.direction)))
            each = self.ranker.score(rows).reshape(regions.shape[:2])
            scores[some] = each.max(axis=1)
            best[some] = rows.reshape(regions.shape)[np.arange(len(each)), each.argmax(axis=1)]
        return scores, best

    def expanded(self, best: Callable[[Probe, int], Records]) -> "DetailRanker":
        """Add to a lone query picture the parts that match it best, which show the thing in other ways.

        `best` finds so many pictures for a probe. Weak matches count for little, so a rare thing is not led astray.
        """
        if not isinstance(self.ranker, DirectionRanker):
            return self
        records, background = best(self.probe, _EXPANDED_BY), self.background
        weights = (self.match(records)[0].clip(0) / _GOOD_MATCH) ** _EXPANSION_POWER
        parts = unit_rows(parts_in(background, records, self.boxes(records)) - background.mean)
        return _along(
            background, self.ranker.undamped + weights @ parts / max(weights.sum(), _EXPANDED_BY / 4)
        )

    def boxes(self, records: Records) -> list[Crop]:
        """Box the part of each picture that matches best."""
        scores = self.probe.windows(records) - self.direction @ self.background.mean
        return boxes_of(records, scores)


def learn_detail(
    background: Background,
    summaries: Matrix,
    relevant: Matrix | None = None,
    irrelevant: Matrix | None = None,
    phrase: Phrase | None = None,
    text_weight: float = Evidence.text_weight,
) -> DetailRanker:
    """Learn a ranker from the summaries of query pictures, the marked parts, and words."""
    liked, disliked = (summaries[:0] if parts is None else parts for parts in (relevant, irrelevant))
    queries = unit_rows(background.centred(summaries))
    if len(queries) == 1 and phrase is None and not len(liked) + len(disliked):
        return _along(background, queries[0])

    mean, space = background.mean, background.space
    as_regions = mean + _QUERY_REACH * background.spread * queries
    rows = [space.prepare(each) for each in (as_regions, liked, disliked)]
    text, scale = phrase or (None, None)
    evidence = Evidence(rows[0], rows[1], rows[2], background.rows, text, scale, text_weight)

    asked = unit_rows(queries.sum(axis=0))
    if text is not None:
        asked = (1 - text_weight) * asked + text_weight * text if len(queries) else text
    pulls = np.array([asked, (liked - mean).sum(axis=0), (disliked - mean).sum(axis=0)])
    direction = np.array([1, min(len(liked), 2), -_AVERSION]) @ unit_rows(pulls)
    direction = unit_rows(direction) if phrase and not len(liked) else background.damped(direction)
    return DetailRanker(background, direction, learn(space, evidence))


def _along(background: Background, asked: Vector) -> DetailRanker:
    direction = background.damped(asked)
    ranker = DirectionRanker(
        background.plain_space, direction[None], np.ones(1), np.ones(len(direction)), (("query", 0),), asked
    )
    return DetailRanker(background, direction, ranker)
