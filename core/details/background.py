"""What a collection's regions are like on average. It is measured on a sample as the collection is now."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector, unit_rows
from likelens.core.details.codes import Records, decode, width_of
from likelens.core.features.windows import WINDOWS
from likelens.core.layout import EMBEDDING, Group, Layout
from likelens.core.learning.feedback.evidence import BACKGROUND_ROWS
from likelens.core.learning.space.axes import Axes, fit_axes
from likelens.core.learning.space.search_space import FeatureTransform, SearchSpace

SAMPLE = 512
"""Pictures."""
EACH_WINDOW = np.eye(len(WINDOWS), dtype=np.float32)
SUMMARY = (EACH_WINDOW[0] + EACH_WINDOW.mean(axis=0)) / 2
"""The weights by which a query picture's windows become one vector: half the whole, half its parts."""
_FITTED_WINDOWS = 4
"""Of each picture of the sample."""
_DAMPED_FROM = 30
"""An axis with so many times the average variance counts half."""
_PRIOR_REGIONS = 64
"""A small sample's axes are mostly chance, so it is taken to have this many more regions, of no direction."""
_PRIOR_PICTURES, _USUAL_VARIANCE = 4, 0.5
"""It also lies too close to its own mean, which would inflate scores. So its variance is drawn to the usual one."""


def sample_hashes(records: Records) -> Indices:
    """Give each record a number that is as good as random. The lowest `SAMPLE` distinct ones are the sample."""
    return records["signs"][:, -1, 0].copy()


def sampled(hashes: Indices) -> Indices:
    """Choose the sample, given `sample_hashes`."""
    return np.unique(hashes, return_index=True)[1][:SAMPLE]


@dataclass(frozen=True, eq=False)
class Background:
    """The statistics of a sample of at least one picture."""

    sample: Records

    @cached_property
    def _means(self) -> Matrix:
        return np.asarray(decode(self.sample, np.array([EACH_WINDOW.mean(axis=0), SUMMARY])).mean(axis=0))

    @property
    def mean(self) -> Vector:
        """The average region."""
        return self._means[0]  # type: ignore[no-any-return]

    def centred(self, summaries: Matrix) -> Matrix:
        """Find what sets pictures' summaries apart from those of others."""
        return np.asarray(summaries - self._means[1])

    def damped(self, direction: Vector) -> Vector:
        """Turn a direction away from the few axes along which all regions vary most. It comes out of unit length."""
        return unit_rows(direction @ self._damping)

    @cached_property
    def _damping(self) -> Matrix:
        centred = self._regions - self.mean
        scatter = centred.T @ centred
        scatter *= len(scatter) / (_DAMPED_FROM * (np.trace(scatter) + _PRIOR_REGIONS))
        return np.linalg.inv(scatter + np.eye(len(scatter), dtype=np.float32))

    @property
    def spread(self) -> float:
        """The usual distance of a region from the average one."""
        variance, count = max(1 - float(self.mean @ self.mean), 0.01), len(self.sample)
        return math.sqrt((count * variance + _PRIOR_PICTURES * _USUAL_VARIANCE) / (count + _PRIOR_PICTURES))

    @cached_property
    def plain_space(self) -> SearchSpace:
        """A space that only centres and scales, and so takes no time to fit."""
        width = width_of(self.sample)
        none = np.empty((0, width), np.float32)
        return self._space(Axes(self.mean, np.array([self.spread]), none, none, np.full(width, 1 / width)))

    def around(self, centre: Vector) -> tuple[SearchSpace, Matrix]:
        """Make the space in which marks are learned from, centred on some region, and random rows of it."""
        space = self._space(replace(self._axes, mean=self._axes.mean + centre - self.mean))
        return space, space.prepare(self._regions[:: -(-len(self._regions) // BACKGROUND_ROWS)])

    @cached_property
    def _axes(self) -> Axes:
        return fit_axes(self._regions, self._group, alone=False)

    @cached_property
    def _regions(self) -> Matrix:
        turns = np.arange(len(self.sample) * _FITTED_WINDOWS) * 7 % len(WINDOWS)
        regions = decode(self.sample, EACH_WINDOW[turns.reshape(-1, _FITTED_WINDOWS)])
        return regions.swapaxes(0, 1).reshape(len(turns), -1)

    @property
    def _group(self) -> Group:
        return Group(EMBEDDING, width_of(self.sample), normalise=True)

    def _space(self, axes: Axes) -> SearchSpace:
        layout = Layout("regions", (self._group,))
        return SearchSpace(FeatureTransform(layout, len(self.sample), {EMBEDDING: axes}, {}))
