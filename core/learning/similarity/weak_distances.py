"""The weak distances that the default pair learner chooses among: several views of a row, each measured.

A row is seen as it is, without its mean, as a pattern of unit length, by the ranks of its elements, and
along the directions that best part dissimilar pairs from similar ones.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import eigh

from likelens.core.arrays import Indices, Matrix, Vector, unit_rows
from likelens.core.learning.pairs import Pairs
from likelens.core.measures.elementwise import absolute, squared

COLUMNS = 80
"""Of a wider row, only this many of the most telling columns are looked at."""
BANDS = (0, 1, 3, 10)
"""Where each band of the learned directions starts."""
SINGLE_DIRECTIONS = 12
_TINY = np.float32(1e-7)
_SAMPLED_PAIRS = 10_000


@dataclass(frozen=True)
class Directions:
    centre: Vector
    axes: Matrix
    """(columns, directions), the most telling first. Similar pairs differ equally along all of them."""
    signal: Vector
    """For each direction, from 0 to 1, how little of its spread is the difference between similar rows."""

    def project(self, rows: Matrix) -> Matrix:
        return (rows - self.centre) @ self.axes


@dataclass(frozen=True)
class Views:
    columns: Indices
    scale: float
    of_rows: Directions
    of_patterns: Directions

    def embed(self, rows: Matrix) -> Matrix:
        """All the views side by side, with a column an item: float32 (size, rows)."""
        given = (rows[:, self.columns] / self.scale).astype(np.float32)
        mean = given.mean(axis=1, keepdims=True)
        along = self.of_rows.project(given)
        patterns = self.of_patterns.project(unit_rows(given - mean)) * self.of_patterns.signal
        ranks = given.argsort(axis=1, kind="stable").argsort(axis=1)
        sized = [
            given,
            given - mean,
            along,
            along[:, 1:],
            *(along[:, band] for band in self._bands),
            patterns,
        ]
        log_lengths = [np.log(np.einsum("ij,ij->i", view, view) + _TINY)[:, None] for view in sized]
        parts = [given, along, ranks, *map(unit_rows, sized), mean, *log_lengths]
        return np.vstack([part.T for part in parts], dtype=np.float32)

    def compare(self, x: Matrix, m: Matrix) -> Matrix:
        """Weak distances (features, ...) of embedded candidates and queries (size, ...) that broadcast.

        The first is the one to start from: halfway, in logarithms, between L2 and the learned L2.
        """
        width = len(self.columns)
        band_sizes = [band.stop - band.start for band in self._bands]
        # The parts that `embed` lays out, up to the single numbers: three plain ones, then the unit ones.
        starts = np.cumsum([0, width, width, width, width, width, width, width - 1, *band_sizes, width])
        gaps = absolute(x[: starts[-1]], m[: starts[-1]])
        elements, along, ranks, *angles = (gaps[start:stop] for start, stop in pairwise(starts))
        x_singles, m_singles = x[starts[-1] :], m[starts[-1] :]
        centred = absolute(x[:width] - x_singles[0], m[:width] - m_singles[0])
        spans = [along, elements, centred, along[1:], *(along[band] for band in self._bands), ranks, *angles]
        squares = [np.einsum("i...,i...->...", span, span) for span in spans]
        sums = [span.sum(axis=0) for span in (elements, centred, angles[1])]
        logs = np.log(np.stack([*squares, *sums, elements.max(axis=0)]) + _TINY)
        singles = [elements, along[:SINGLE_DIRECTIONS], x_singles - m_singles, x_singles + m_singles]
        return np.concatenate([(logs[:1] + logs[1:2]) / 2, logs, *singles])

    @property
    def _bands(self) -> list[slice]:
        width = len(self.columns)
        return [slice(start, min(stop, width)) for start, stop in pairwise([*BANDS, width]) if start < width]


def fit_views(rows: Matrix, pairs: Pairs, rng: np.random.Generator) -> Views:
    """Fit on the similar pairs, against the spread of all the rows that they name."""
    alike = pairs.take(rng.permutation(np.flatnonzero(pairs.similar))[:_SAMPLED_PAIRS])
    named, at = np.unique(np.r_[alike.candidates, alike.queries], return_inverse=True)
    items, (first, second) = rows[named].astype(np.float64), at.reshape(2, -1)
    columns = np.arange(rows.shape[1])
    if len(columns) > COLUMNS:
        spread, noise = items.var(axis=0), squared(items[first[:2000]], items[second[:2000]]).mean(axis=0)
        columns = np.sort(np.argsort(-spread / (noise + 0.1 * noise.mean() + _TINY))[:COLUMNS])
    scale = float(np.sqrt(items[:, columns].var(axis=0).sum())) or 1.0
    given = items[:, columns] / scale
    patterns = unit_rows(given - given.mean(axis=1, keepdims=True))
    return Views(columns, scale, _directions(given, first, second), _directions(patterns, first, second))


def _directions(items: Matrix, first: Indices, second: Indices) -> Directions:
    """Relevant component analysis, shrunk the more the fewer items there are for each column."""
    centre, width = items.mean(axis=0), items.shape[1]
    centred, differences = (
        (items - centre).astype(np.float64),
        (items[first] - items[second]).astype(np.float64),
    )
    noise = differences.T @ differences / len(differences)
    noise += np.eye(width) * (np.trace(noise) / len(items) + _TINY)
    ratios, axes = eigh(2 * centred.T @ centred / len(items), noise)
    signal = np.sqrt(np.maximum(1 - 0.5 / np.maximum(ratios[::-1], _TINY), 0))
    return Directions(centre.astype(np.float32), axes[:, ::-1].astype(np.float32), signal.astype(np.float32))
