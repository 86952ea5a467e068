"""The marked images and a random sample of the rest, read in chunks into one table of bounded size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.layout import Layout
from likelens.core.learning.lens.model import Embedder, Scaling, directed
from likelens.core.learning.lens.searches import LabelledSearch, digest_of
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.linalg import fit_standardiser, pca

Fetch: TypeAlias = Callable[[Indices], Matrix]
"""Gives the raw features of images, in the order of their keys."""

CHUNK = 2000
_WIDEST_GROUP = 768
"""A wider group is trained on through this many of its principal components."""
_LEAST_WEIGHT = 0.16
"""Of a group before boosting, as a part of the largest."""


@dataclass(frozen=True, eq=False)
class Table:
    """The scaled features of the images that a training reads."""

    keys: Indices
    """Sorted; a key for each row."""
    rows: Matrix
    smoothed: Matrix
    """Each row's place in the collection's neighbour graph."""
    background: Indices
    """The rows of the random images."""
    contents: Indices
    """A digest of each row's raw features, which outlives a change of keys."""
    originals: Indices
    """For each row, the first one with the same features."""
    groups: tuple[slice, ...]
    """Each feature group's columns in `rows`."""
    prior: Vector
    """Each group's weight before boosting."""
    sample: Indices
    """Up to `CHUNK` random rows."""
    scaling: Scaling
    bases: tuple[Matrix | None, ...]
    """For each group, the axes (size, columns) that narrow it, or None if it is kept whole."""
    labelled: bool
    """Whether all the searches were made from labels."""
    diversity: float
    """Of the collection; see `FeatureTransform.diversity`."""

    def locate(self, search: LabelledSearch) -> LabelledSearch:
        """Return the search with rows in place of keys. Copies of a picture, such as repeated uploads, become one."""
        return search.mapped(lambda keys: self.originals[np.searchsorted(self.keys, keys)])

    def digests(self, located: Sequence[LabelledSearch]) -> Indices:
        """Identify searches by their images' contents."""
        return np.array([search.mapped(self.contents.take).digest for search in located], dtype=np.int64)

    def widen(self, embedder: Embedder) -> Embedder:
        """Turn an embedder of this table's rows into one of whole scaled rows."""
        blocks = [
            embedder.linear[columns] if basis is None else basis @ embedder.linear[columns]
            for columns, basis in zip(self.groups, self.bases, strict=True)
        ]
        return replace(embedder, linear=np.vstack(blocks))


def gather_table(
    searches: Sequence[LabelledSearch],
    background: Indices,
    fetch: Fetch,
    space: SearchSpace,
    rng: np.random.Generator,
) -> Table:
    """Read the images of the searches and of the background."""
    layout = space.transform.layout
    keys = np.unique(np.concatenate([background, *(search.images for search in searches)]))
    sample = np.sort(rng.permutation(len(keys))[:CHUNK])
    raw = fetch(keys[sample])
    scaling = _fit_scaling(raw, layout)
    scaled, raw_groups = scaling.apply(raw), list(layout.columns.values())
    bases = tuple(
        pca(scaled[:, columns]).axes[:, :_WIDEST_GROUP] if group.size > _WIDEST_GROUP else None
        for group, columns in zip(layout.groups, raw_groups, strict=True)
    )
    sizes = [
        g.size if basis is None else basis.shape[1] for g, basis in zip(layout.groups, bases, strict=True)
    ]
    groups = tuple(slice(*ends) for ends in pairwise(np.cumsum([0, *sizes]).tolist()))

    rows = np.empty((len(keys), sum(sizes)), np.float32)
    contents, smoothed = np.empty(len(keys), np.int64), []
    for start in range(0, len(keys), CHUNK):
        chunk = slice(start, start + CHUNK)
        raw = fetch(keys[chunk])
        scaled, contents[chunk] = scaling.apply(raw), [digest_of(row.tobytes()) for row in raw]
        smoothed.append(space.smooth(raw))
        for source, target, basis in zip(raw_groups, groups, bases, strict=True):
            rows[chunk, target] = scaled[:, source] if basis is None else scaled[:, source] @ basis
    _, firsts, kinds = np.unique(contents, return_index=True, return_inverse=True)
    weights = np.array([group.weight for group in layout.groups])
    prior = np.maximum(weights / weights.max(), _LEAST_WEIGHT)
    labelled = all(search.labelled for search in searches)
    originals = firsts[kinds]
    random = np.unique(originals[np.searchsorted(keys, background) if len(background) else sample])
    return Table(
        keys,
        rows,
        np.vstack(smoothed),
        random,
        contents,
        originals,
        groups,
        prior,
        sample,
        scaling,
        bases,
        labelled,
        space.transform.diversity,
    )


def _fit_scaling(raw: Matrix, layout: Layout) -> Scaling:
    runs = [layout.columns[group.name] for group in layout.groups if group.normalise]
    unit_runs = np.array([(run.start, run.stop) for run in runs], dtype=np.int64).reshape(-1, 2)
    values, floor = directed(raw, unit_runs), len(layout.groups) > 1
    fits = [fit_standardiser(values[:, columns], floor=floor) for columns in layout.columns.values()]
    centre, spreads = np.concatenate([mean for mean, _ in fits]), [scale for _, scale in fits]
    spread = np.repeat(spreads, [group.size for group in layout.groups])
    limits = np.finfo(np.float32)
    return Scaling(
        unit_runs, centre.astype(np.float32), spread.clip(limits.tiny, limits.max).astype(np.float32)
    )
