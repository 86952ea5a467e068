"""Ranking pictures by their best part.

A direction screens every region, and places the boxes. A ranker then scores the shortlisted pictures' best regions.
"""

from collections.abc import Sequence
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
from likelens.core.learning.feedback.learner import Ranker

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
    """Ranks by how far a row lies in its examples' direction: about 0 if unrelated, and 1 if the same."""

    def score(self, rows: Matrix) -> Vector:
        return rows @ self.examples.sum(axis=0)  # type: ignore[no-any-return]

    def parts(self, rows: Matrix) -> dict[str, Matrix]:
        return {"direction": (rows @ self.examples.T)[:, :, None]}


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

    def boxes(self, records: Records) -> list[Crop]:
        """Box the part of each picture that matches best. Words beside a picture do not move it."""
        direction = self.ranker.examples[0] if isinstance(self.ranker, DirectionRanker) else self.direction
        scores = Probe.of(direction).windows(records) - direction @ self.background.mean
        return boxes_of(records, scores)


def along(background: Background, pictured: Vector, worded: Vector | None = None) -> DetailRanker:
    """Make the ranker of a query with no marks, given its pictures' direction and what its words add to that."""
    examples = np.array([pictured] if worded is None else [pictured, worded], np.float32)
    sources = (("query", 0), ("direction", None))[: len(examples)]
    weights = np.ones(len(examples)), np.ones(len(pictured))
    ranker = DirectionRanker(background.plain_space, examples, *weights, sources)
    return DetailRanker(background, examples.sum(axis=0), ranker)
