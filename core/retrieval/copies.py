"""Groups of pictures that are copies of one another."""

import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Indices


def copy_groups(fingerprints: NDArray[np.uint8]) -> list[Indices]:
    """Row numbers of each group of two or more equal fingerprints."""
    _, labels, counts = np.unique(fingerprints, axis=0, return_inverse=True, return_counts=True)
    groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(counts)[:-1])
    return [group for group in groups if len(group) > 1]
