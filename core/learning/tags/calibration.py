"""A tag's calibration: each score's probability, the decision, and how many members are left."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.learning.tags.curve import Bins, draw_curves, smallness

_THRESHOLDS = 0.05, 0.5
"""The range of the threshold. For a tag that is nearly done, the best F1 would take images that are seldom right."""
_FIRST_THRESHOLD = 0.35
"""The least threshold without marks, as there may be no member at all."""
_FEWEST_FOUND = 0.6
"""In a small collection a tag is often done. So it takes unlikely images only if it expects this many members there."""
_WORDS = 0.3, 0.9
"""The scores of words that stand for the heights 0 and 1."""
_MISFIT = 0.125
"""The deviation of a count's logarithm that is due to the curve's form being wrong."""


class Verdicts(NamedTuple):
    """Marks to calibrate on."""

    scores: Vector
    """By a ranker that did not learn from them."""
    relevant: Mask
    drawn: Mask
    """Whether the image came up in a random sample."""


class Remaining(NamedTuple):
    """The number of members among some images: the median, and a 90% interval."""

    estimate: int
    low: int
    high: int


@dataclass(frozen=True)
class Calibration:
    """What one ranker's scores mean. The bins run from the lowest score to the highest."""

    edges: Vector
    """The lowest score of each bin."""
    centres: Vector
    curves: Matrix
    """Draws from the posterior: each bin's share of members."""
    threshold: float
    """The tag applies from this probability on."""

    def probabilities(self, scores: Vector) -> Vector:
        """Give each score's probability, which rises with it."""
        return np.interp(scores, self.centres, self._mean_curve).astype(np.float32)

    def remaining(self, scores: Vector) -> Remaining:
        """Estimate the number of members among the images with these scores."""
        sizes, rng = _histogram(self.edges, scores), np.random.default_rng(0)
        log_factors = _MISFIT * (1 + 2 * smallness(len(scores))) * rng.standard_normal((len(self.curves), 1))
        counts = rng.binomial(sizes, np.minimum(self.curves * np.exp(log_factors), 1)).sum(axis=1)
        return Remaining(*map(int, np.quantile(counts, [0.5, 0.05, 0.95], method="nearest")))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {name: np.asarray(value) for name, value in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(arrays["edges"], arrays["centres"], arrays["curves"], float(arrays["threshold"]))

    @cached_property
    def _mean_curve(self) -> Vector:
        return _rising_mean(self.curves)


def calibrate(unmarked: Vector, examples: Vector, marks: Verdicts, *, by_words: bool = False) -> Calibration:
    """Calibrate a ranker, given its scores of all unmarked images and held-out scores of the others.

    `examples` were chosen for being members, so unlike marks they say nothing about the share of members at a score.
    The scores of a ranker `by_words` alone have a scale of their own, on which even the best image may be no match.
    """
    edges, centres, bins = bin_scores(np.concatenate([unmarked, examples, marks.scores]), marks)
    if by_words:
        bins = replace(bins, heights=(centres[::-1] - _WORDS[0]) / (_WORDS[1] - _WORDS[0]))
    curves = draw_curves(bins)[:, ::-1].astype(np.float32)
    least = _FIRST_THRESHOLD * bins.young**2
    return Calibration(
        edges, centres, curves, max(_best_threshold(curves, _histogram(edges, unmarked)), least)
    )


def bin_scores(scores: Vector, marks: Verdicts) -> tuple[Vector, Vector, Bins]:
    """Cut all scores into bins that are narrow at both ends. Returns their edges and centres too, lowest first."""
    ordered = np.sort(scores if len(scores) else np.zeros(1)).astype(np.float64)
    count = len(ordered)
    starts = np.concatenate(
        [[0], np.geomspace(1, count, 12) / 2, count - np.geomspace(1, max(count / 2, 1), 110)]
    )
    edges = np.unique(ordered[starts.astype(int)])
    firsts = ordered.searchsorted(edges)
    sizes = np.diff(firsts, append=count)
    centres = np.add.reduceat(ordered, firsts) / sizes

    base = ordered[count // 4]
    if not marks.relevant.all():  # which matters where most images are members
        base = min(base, float(np.median(marks.scores[~marks.relevant])))
    top = ordered[-min(max(count // 20, 1), 10) :].mean()
    heights = (centres - base) / (top - base) if top > base else np.full(len(centres), 0.5)

    def tally(chosen: Mask) -> Matrix:
        kinds = chosen & ~marks.drawn, chosen & marks.drawn
        return np.array([_histogram(edges, marks.scores[kind])[::-1] for kind in kinds], np.float64)

    return (
        edges,
        centres,
        Bins(heights[::-1], sizes[::-1], tally(np.ones_like(marks.drawn)), tally(marks.relevant)),
    )


def _histogram(edges: Vector, scores: Vector) -> Indices:
    return np.bincount(edges[1:].searchsorted(scores, side="right"), minlength=len(edges))


def _rising_mean(curves: Matrix) -> Vector:
    rising = np.maximum.accumulate(curves.mean(axis=0, dtype=np.float64))
    return np.asarray(rising * np.linspace(0.999, 1, len(rising)))  # so that no two bins tie


def _best_threshold(curves: Matrix, sizes: Indices) -> float:
    """Find the probability from which to apply the tag for the best expected F1 on the unmarked images."""
    members = np.cumsum((curves * sizes)[:, ::-1], axis=1)
    expected = (2 * members / (np.cumsum(sizes[::-1]) + members[:, -1:] + 1e-9)).mean(axis=0)
    falling, last = np.append(_rising_mean(curves)[::-1], 0), int(expected.argmax())
    if members[:, last].mean() < _FEWEST_FOUND * smallness(sizes.sum()):
        return _THRESHOLDS[1]
    return float(np.clip(falling[last : last + 2].mean(), *_THRESHOLDS))
