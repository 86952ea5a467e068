"""Which rows a search may return. Each form of that is worked out once, and shared by the searches."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from likelens.core.arrays import Indices, Mask


@dataclass(frozen=True, eq=False)
class Allowed:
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
        """As FAISS takes a mask."""
        return np.packbits(self.mask, bitorder="little")

    def by_list(self, list_ids: Indices, sizes: Indices) -> Indices:
        """How many are allowed in each of a sketch's lists, given each row's list and the lists' sizes."""
        if id(list_ids) not in self._counts:
            are_few = 2 * self.count < len(self.mask)
            fewer = np.bincount(list_ids[self.mask if are_few else ~self.mask], minlength=len(sizes))
            self._counts[id(list_ids)] = fewer if are_few else sizes - fewer
        return self._counts[id(list_ids)]
