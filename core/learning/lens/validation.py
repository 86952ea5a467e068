"""Held-out searches, as trials in which a distance must rank the relevant marks first.

Marked images are a biased sample: the live distance put them on the first pages. So each trial also holds
random images, which catch a distance that sorts the marks well but lets everything else in. Few of those are
known to be irrelevant (a quarter of all images may share the wanted style), so together they count for little.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.learning.lens.blend import Blend
from likelens.core.learning.lens.concepts import Concept
from likelens.core.learning.lens.fit import Fit
from likelens.core.learning.lens.searches import LabelledSearch
from likelens.core.learning.lens.table import Fetch, Table
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.linalg import squared_distances

_RANDOM = 300
_RANDOM_WEIGHT = 10.0
"""The random images of a trial count as much as this many irrelevant marks."""
_MOST_PROBES = 4
_MOST_MARKS = 60


@dataclass(frozen=True, eq=False)
class Comparison:
    """Rows of the table to be ranked from several of them, the probes, which were hidden from the fit."""

    probes: Indices
    rows: Indices
    plain: Matrix
    """Shape (probes, rows): the distances without a lens."""

    def under(self, fit: Fit, blend: Blend) -> Matrix:
        """Compute the distances that a search would have with this lens."""
        probes, rows = (
            blend.columns(fit.directions[at], fit.scores[at], fit.codes) for at in (self.probes, self.rows)
        )
        own = squared_distances(probes, rows, np.full(rows.shape[1], blend.share, np.float32))
        return blend.focus((1 - blend.share) * self.plain + own, probes, rows, fit.codes)


@dataclass(frozen=True, eq=False)
class Trial(Comparison):
    """One search. Its probes are the query and the first relevant images.

    Its rows are the other relevant marks, then the irrelevant ones, then random images.
    """

    relevant: int
    irrelevant: int
    live: Matrix
    """The distances with the live lens."""

    def precision(self, distances: Matrix) -> float:
        """Compute the mean average precision over the probes."""
        places, marks = np.arange(len(self.rows)), self.relevant + self.irrelevant
        weights = np.where(places < marks, 1, min(1, _RANDOM_WEIGHT / max(len(places) - marks, 1)))
        return float(average_precisions(distances, places < self.relevant, weights).mean())

    def concordance(self, distances: Matrix, unmarked: bool) -> tuple[float, float]:
        """Count the relevant images that are nearer than irrelevant (or `unmarked`) ones, as Mann and Whitney do.

        Returns the count less its value by chance, and its variance by chance.
        """
        mean, marks = distances.mean(axis=0), self.relevant + self.irrelevant
        wanted, others = mean[: self.relevant], mean[marks:] if unmarked else mean[self.relevant : marks]
        size = len(wanted) + len(others) + 1
        excess = np.sign(others - wanted[:, None]).sum() / 2
        return float(excess / size), len(wanted) * len(others) / (12 * size)


def average_precisions(distances: Matrix, relevant: Mask, weights: Matrix | Mask) -> Vector:
    """Compute each row's average precision, where the columns have weights. Of equal ones, the last comes first."""
    order = distances.shape[1] - 1 - np.argsort(distances[:, ::-1], axis=1, kind="stable")
    found, shown = (
        np.take_along_axis(np.broadcast_to(x, order.shape), order, 1) for x in (relevant, weights)
    )
    precisions = found.cumsum(axis=1) / np.maximum(shown.cumsum(axis=1), 1)
    return np.asarray((precisions * found).sum(axis=1) / found.sum(axis=1))


class ValidationSet:
    """The maker of trials. Searches and concepts are given as rows of the table."""

    def __init__(
        self,
        table: Table,
        fetch: Fetch,
        live: SearchSpace,
        concepts: Sequence[Concept],
        rng: np.random.Generator,
    ) -> None:
        self._keys, self._fetch, self._live, self._rng = table.keys, fetch, live, rng
        self._plain = SearchSpace(live.transform)
        self._concept_of = -1 - np.arange(len(table.keys))
        for place, concept in reversed(list(enumerate(concepts))):
            self._concept_of[concept.members] = place
        self._random = rng.permutation(table.background)[:_RANDOM]
        self._prepared_random = self._prepare(self._random)

    def trial(self, search: LabelledSearch) -> Trial:
        """Make the trial of a search with two images that are alike. Random images known to be too are left out."""
        # Only the earliest likes may be probes. A later page was fetched for being near the earlier likes,
        # so from there even random marks look well ordered.
        alike = search.alike
        count = int(np.clip(len(alike) // 4, 1, _MOST_PROBES))
        relevant = self._rng.permutation(alike[count:])[:_MOST_MARKS]
        irrelevant = self._rng.permutation(search.irrelevant)[:_MOST_MARKS]
        marked = np.concatenate([alike[:count], relevant, irrelevant])
        kept = ~np.isin(self._random, search.images) & (
            self._concept_of[self._random] != self._concept_of[alike[0]]
        )
        prepared = np.vstack([self._prepare(marked), self._prepared_random[kept]])
        plain, live = (
            space.distances(*np.vsplit(prepared[:, : space.width], [count]))
            for space in (self._plain, self._live)
        )
        rows = np.concatenate([marked[count:], self._random[kept]])
        return Trial(alike[:count], rows, plain, len(relevant), len(irrelevant), live)

    def plain_distances(self, rows: Indices) -> Matrix:
        """Compute the distances among some rows without a lens."""
        prepared = self._plain.prepare(self._fetch(self._keys[rows]), plain=True)
        return self._plain.distances(prepared, prepared)

    def _prepare(self, rows: Indices) -> Matrix:
        return self._live.prepare(self._fetch(self._keys[rows]), plain=True)


def by_query(trials: Sequence[Trial], values: Sequence[float]) -> Vector:
    """Average `values` for each distinct query: repeating a search adds no evidence."""
    _, queries, counts = np.unique([t.probes[0] for t in trials], return_inverse=True, return_counts=True)
    return np.bincount(queries, values) / counts


def beyond_chance(trials: Sequence[Trial], distances: Sequence[Matrix]) -> float:
    """Tell by how many standard deviations the marks are ordered better than by chance (van Elteren's test).

    Random images stand in only where there are no irrelevant marks to speak of, as in a file of similar pairs.
    """
    unmarked = sum(trial.irrelevant for trial in trials) < len(trials) / 2
    found = [trial.concordance(own, unmarked) for trial, own in zip(trials, distances, strict=True)]
    excess, variance = (by_query(trials, values).sum() for values in zip(*found, strict=True))
    return float(excess / np.sqrt(variance)) if variance else 0.0
