"""Counting bits inside compiled loops. Importing this loads Numba."""

from typing import Any

import numpy as np
from numba import njit


@njit(inline="always")  # type: ignore[untyped-decorator]
def ones(word: Any) -> Any:
    """Count a word's bits, in the form that compilers turn into one instruction."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))
