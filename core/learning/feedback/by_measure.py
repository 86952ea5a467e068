"""Ranking by one measure from the table, with no distance learned."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from likelens.core.arrays import Matrix, Vector
from likelens.core.errors import BadInput
from likelens.core.measures.measure import Distance
from likelens.core.measures.table import get_measure

FITTED_ROWS = 500
"""At most this many rows each of the liked, the disliked and the background are used."""
SEARCHED_CELLS = 50_000
"""A mean that is found numerically is that of as many rows as hold this many elements."""
SEARCHED_COLUMNS = 16
"""In a wider space, a search over whole vectors is too slow for a request: the median stands in."""
AVERSION = 0.25
"""What distance from the dislikes counts for, beside closeness to the likes."""


@dataclass(frozen=True)
class MeasureRanker:
    """Ranks raw rows by one measure's distance to the means of the marks."""

    distance: Distance
    centres: Matrix
    """The mean of the liked rows, then that of the disliked rows if there are any."""

    def score(self, rows: Matrix) -> Vector:
        """Score by minus the distance to the liked mean, plus a share of that to the disliked mean."""
        weights = np.array([-1.0, AVERSION])[: len(self.centres)]
        return np.asarray(weights @ self.distance.pairwise(rows, self.centres))

    def summary(self) -> dict[str, Any]:
        return {"learner": "measure", "measure": self.distance.measure.label}


def rank_by_measure(measure: str, liked: Matrix, disliked: Matrix, background: Matrix) -> MeasureRanker:
    """Rank raw rows by a measure such as "l1" or "minkowski:3", from that measure's own mean of the marks.

    `background` is a random sample of the collection. With the marks, it fits the measure's mapping.
    """
    chosen = get_measure(measure)
    if not len(liked):
        raise BadInput(f"Ranking by {chosen.name} needs a query image or a relevant mark to start from.")
    marks = [rows[-FITTED_ROWS:] for rows in (liked, disliked) if len(rows)]
    distance = chosen.fit(np.vstack([*marks, *background[:FITTED_ROWS]]))
    return MeasureRanker(distance, np.array([_centre(distance, rows) for rows in marks], dtype=np.float64))


def _centre(distance: Distance, rows: Matrix) -> Vector:
    measure, width = distance.measure, rows.shape[1]
    if len(rows) == 1:
        return np.asarray(rows[0])
    if measure.name == "linf" or not (measure.estimator or measure.elementwise):
        return distance.mean(rows[-64:]) if width <= SEARCHED_COLUMNS else np.asarray(np.median(rows, axis=0))
    return distance.mean(rows if measure.estimator else rows[-max(SEARCHED_CELLS // width, 2) :])
