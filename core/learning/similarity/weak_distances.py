"""The weak distances that boosting chooses among: several representations of a row, each under some measures.

A row is taken as it is, without its mean, as a pattern of unit length, by the ranks of its elements, and along
the directions that best separate dissimilar pairs from similar ones.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import eigh

from likelens.core.arrays import Indices, Matrix, Vector, unit_rows
from likelens.core.learning.pairs import Pairs
from likelens.core.measures.elementwise import absolute, squared

COLUMNS = 80
"""Of a wider row, only this many of the most discriminative columns are used."""
BANDS = (0, 1, 3, 10)
"""Where each band of the learned directions starts."""
SINGLE_DIRECTIONS = 12
_TINY = np.float32(1e-7)
_SAMPLED_PAIRS = 10_000


@dataclass(frozen=True)
class Directions:
    """A projection learned by relevant component analysis (RCA)."""

    centre: Vector
    axes: Matrix
    """(columns, directions), the most discriminative first. Similar pairs differ equally along all of them."""
    signal: Vector
    """For each direction, from 0 to 1, how little of its spread is the difference between similar rows."""

    def project(self, rows: Matrix) -> Matrix:
        return (rows - self.centre) @ self.axes


@dataclass(frozen=True)
class WeakDistances:
    """The fitted representations, and the distances between them."""

    columns: Indices
    scale: float
    of_rows: Directions
    of_patterns: Directions

    def embed(self, rows: Matrix) -> Matrix:
        """Compute all the representations of the rows: float32 (size, rows), with a column for each row."""
        scaled = (rows[:, self.columns] / self.scale).astype(np.float32)
        mean = scaled.mean(axis=1, keepdims=True)
        projected = self.of_rows.project(scaled)
        patterns = self.of_patterns.project(unit_rows(scaled - mean)) * self.of_patterns.signal
        ranks = scaled.argsort(axis=1, kind="stable").argsort(axis=1)
        variants = [
            scaled,
            scaled - mean,
            projected,
            projected[:, 1:],
            *(projected[:, band] for band in self._bands),
            patterns,
        ]
        log_lengths = [
            np.log(np.einsum("ij,ij->i", variant, variant) + _TINY)[:, None] for variant in variants
        ]
        parts = [scaled, projected, ranks, *map(unit_rows, variants), mean, *log_lengths]
        return np.vstack([part.T for part in parts], dtype=np.float32)

    def compare(self, x: Matrix, m: Matrix) -> Matrix:
        """Compute the features (features, ...) of embedded candidates and queries (size, ...) that broadcast.

        The first `whole_row_count` are logarithms of distances between whole rows, starting with the mean of
        those of L2 and the learned L2. The rest concern single elements or directions.
        """
        width = len(self.columns)
        band_sizes = [band.stop - band.start for band in self._bands]
        # The parts that `embed` lays out, up to the scalars: three unnormalised ones, then the unit ones.
        starts = np.cumsum([0, width, width, width, width, width, width, width - 1, *band_sizes, width])
        differences = absolute(x[: starts[-1]], m[: starts[-1]])
        elements, projected, ranks, *angles = (differences[start:stop] for start, stop in pairwise(starts))
        x_scalars, m_scalars = x[starts[-1] :], m[starts[-1] :]
        centred = absolute(x[:width] - x_scalars[0], m[:width] - m_scalars[0])
        vectors = [
            projected,
            elements,
            centred,
            projected[1:],
            *(projected[band] for band in self._bands),
            ranks,
            *angles,
        ]
        squares = [np.einsum("i...,i...->...", vector, vector) for vector in vectors]
        sums = [vector.sum(axis=0) for vector in (elements, centred, angles[1])]
        logs = np.log(np.stack([*squares, *sums, elements.max(axis=0)]) + _TINY)
        scalars = [elements, projected[:SINGLE_DIRECTIONS], x_scalars - m_scalars, x_scalars + m_scalars]
        return np.concatenate([(logs[:1] + logs[1:2]) / 2, logs, *scalars])

    @property
    def whole_row_count(self) -> int:
        """How many of the features are distances between whole rows."""
        return 15 + 2 * len(self._bands)

    @property
    def _bands(self) -> list[slice]:
        width = len(self.columns)
        return [slice(start, min(stop, width)) for start, stop in pairwise([*BANDS, width]) if start < width]


def fit_weak_distances(rows: Matrix, pairs: Pairs, rng: np.random.Generator) -> WeakDistances:
    """Fit on the similar pairs, against the spread of all the rows in them."""
    similar = pairs.take(rng.permutation(np.flatnonzero(pairs.similar))[:_SAMPLED_PAIRS])
    used, at = np.unique(np.r_[similar.candidates, similar.queries], return_inverse=True)
    items, (first, second) = rows[used].astype(np.float64), at.reshape(2, -1)
    columns = np.arange(rows.shape[1])
    if len(columns) > COLUMNS:
        spread, noise = items.var(axis=0), squared(items[first[:2000]], items[second[:2000]]).mean(axis=0)
        columns = np.sort(np.argsort(-spread / (noise + 0.1 * noise.mean() + _TINY))[:COLUMNS])
    scale = float(np.sqrt(items[:, columns].var(axis=0).sum())) or 1.0
    scaled = items[:, columns] / scale
    patterns = unit_rows(scaled - scaled.mean(axis=1, keepdims=True))
    return WeakDistances(
        columns, scale, _directions(scaled, first, second), _directions(patterns, first, second)
    )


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
