"""The rows that a search may return, as a mask and its cached forms."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from likelens.core.arrays import Indices, Mask


@dataclass(frozen=True, eq=False)
class Allowed:
    """A mask of rows. Each other form of it is computed once, and shared between searches."""

    mask: Mask
    _counts: dict[int, Indices] = field(default_factory=dict)

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def rows(self) -> Indices:
        return np.flatnonzero(self.mask)

    @cached_property
    def bits(self) -> Indices:
        """The mask as the bitmap that FAISS takes."""
        return np.packbits(self.mask, bitorder="little")

    def counts_per_list(self, list_ids: Indices, sizes: Indices) -> Indices:
        """Count the allowed rows in each list of an IVF index, given each row's list and the lists' sizes."""
        if id(list_ids) not in self._counts:
            are_few = 2 * self.count < len(self.mask)
            fewer = np.bincount(list_ids[self.mask if are_few else ~self.mask], minlength=len(sizes))
            self._counts[id(list_ids)] = fewer if are_few else sizes - fewer
        return self._counts[id(list_ids)]
