"""Held-out searches, as trials in which a distance must rank the relevant marks first.

Marked images are a biased sample: the live distance put them on the first pages. So each trial also holds
random images, which catch a distance that sorts the marks well but lets everything else in. Few of those are
known to be irrelevant (a quarter of all images may share the wanted style), so together they count for little.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.learning.lens.concepts import Concept
from likelens.core.learning.lens.searches import LabelledSearch
from likelens.core.learning.lens.table import Fetch, Table
from likelens.core.learning.space.search_space import SearchSpace

_STRANGERS = 300
_STRANGERS_WEIGHT = 10.0
"""The random images of a trial count as much as this many irrelevant marks."""
_MOST_PROBES = 4
_MOST_MARKS = 60


@dataclass(frozen=True, eq=False)
class Trial:
    """One search, in rows of the table."""

    probes: Indices
    """The query, and the first relevant images, which serve as further queries. No learner that is tried saw them."""
    rows: Indices
    """What is ranked: the relevant marks, the irrelevant ones, then random images."""
    relevant: int
    irrelevant: int
    live: Matrix
    """Shape (probes, rows): the distances of the live geometry."""
    bare: Matrix
    """The same without a lens."""

    def under_lens(self, embedded: Matrix) -> Matrix:
        """The distances in a lens alone, which puts the table's rows at `embedded`."""
        return _between(embedded[self.probes], embedded[self.rows])

    def precision(self, distances: Matrix) -> float:
        """Average precision, the mean over the probes. Ties count against the relevant image."""
        marks = self.relevant + self.irrelevant
        weights = np.ones(len(self.rows))
        weights[marks:] = min(1, _STRANGERS_WEIGHT / max(len(self.rows) - marks, 1))
        ahead = distances[:, None, :] <= distances[:, : self.relevant, None]
        return float(np.mean(ahead[..., : self.relevant].sum(axis=2) / (ahead @ weights)))

    def concordance(self, distances: Matrix, unmarked: bool) -> tuple[float, float]:
        """Mann and Whitney's count of relevant images nearer than irrelevant ones (or than `unmarked` ones),
        less its value by chance, and its variance by chance.
        """
        mean, marks = distances.mean(axis=0), self.relevant + self.irrelevant
        wanted, others = mean[: self.relevant], mean[marks:] if unmarked else mean[self.relevant : marks]
        size = len(wanted) + len(others) + 1
        excess = np.sign(others - wanted[:, None]).sum() / 2
        return float(excess / size), len(wanted) * len(others) / (12 * size)


class ValidationSet:
    """Turns searches into trials. Searches and concepts are given as rows of the table."""

    def __init__(
        self,
        table: Table,
        fetch: Fetch,
        live: SearchSpace,
        concepts: Sequence[Concept],
        background: Indices,
        rng: np.random.Generator,
    ) -> None:
        self._keys, self._fetch, self._rng = table.keys, fetch, rng
        self._spaces = (live, SearchSpace(live.transform))
        self._homes = -1 - np.arange(len(table.keys))
        for place, concept in reversed(list(enumerate(concepts))):
            self._homes[concept.members] = place
        pool = np.searchsorted(table.keys, np.unique(background)) if len(background) else table.sample
        self._strangers = rng.permutation(np.unique(table.originals[pool]))[:_STRANGERS]
        self._placed_strangers = self._place(self._strangers)

    def trial(self, search: LabelledSearch) -> Trial:
        """`search` must have two images that are alike. Random images known to be like them are left out."""
        # Only the earliest likes may be probes. A later page was fetched for being near the earlier likes,
        # so from there even random marks look well ordered.
        alike = search.alike
        count = int(np.clip(len(alike) // 4, 1, _MOST_PROBES))
        relevant = self._rng.permutation(alike[count:])[:_MOST_MARKS]
        irrelevant = self._rng.permutation(search.irrelevant)[:_MOST_MARKS]
        marked = np.concatenate([alike[:count], relevant, irrelevant])
        kept = ~np.isin(self._strangers, search.images) & (
            self._homes[self._strangers] != self._homes[alike[0]]
        )
        live, bare = (
            _between(own[:count], np.vstack([own[count:], strangers[kept]]))
            for own, strangers in zip(self._place(marked), self._placed_strangers, strict=True)
        )
        rows = np.concatenate([marked[count:], self._strangers[kept]])
        return Trial(alike[:count], rows, len(relevant), len(irrelevant), live, bare)

    def _place(self, rows: Indices) -> list[Matrix]:
        """With the live lens and without, such that squared distances are those of a search with no marks."""
        raw = self._fetch(self._keys[rows])
        return [space.prepare(raw) * np.sqrt(space.prior) for space in self._spaces]


def by_query(trials: Sequence[Trial], values: Sequence[float]) -> Vector:
    """The mean of `values` for each distinct query: repeating a search adds no evidence."""
    _, queries, counts = np.unique([t.probes[0] for t in trials], return_inverse=True, return_counts=True)
    return np.bincount(queries, values) / counts


def beyond_chance(trials: Sequence[Trial], distances: Sequence[Matrix]) -> float:
    """By how many standard deviations the marks are ordered better than by chance (van Elteren's test).

    Random images stand in only where there are no irrelevant marks to speak of, as in a file of similar pairs.
    """
    unmarked = sum(trial.irrelevant for trial in trials) < len(trials) / 2
    found = [trial.concordance(own, unmarked) for trial, own in zip(trials, distances, strict=True)]
    excess, variance = (by_query(trials, values).sum() for values in zip(*found, strict=True))
    return float(excess / np.sqrt(variance)) if variance else 0.0


def _between(probes: Matrix, rows: Matrix) -> Matrix:
    return np.array([np.square(rows - probe).sum(axis=1) for probe in probes])
