"""The loop that scores records against a probe, by counting bits."""

from typing import Any

import numpy as np
from numba import njit

from likelens.core.bits import ones
from likelens.core.details.codes import PLANES
from likelens.core.details.probe import BITS
from likelens.core.features.windows import WINDOWS

_WINDOWS = len(WINDOWS)


@njit(nogil=True, cache=True, fastmath=True)  # type: ignore[untyped-decorator]
def scan(words: Any, floats: Any, mixings: Any, rows: Any, probe: Any, products: Any) -> None:
    """Fill in each row's products with the probe: all, or their largest. The first three view the same records."""
    width = probe.shape[1]
    repeated = np.empty((BITS, PLANES * width), np.uint64)  # so that one long loop serves all planes
    for at in range(PLANES * width):
        repeated[:, at] = probe[:, at % width]
    differing, planes = np.empty(PLANES * width, np.int64), np.empty(PLANES, np.float32)
    for number, row in enumerate(rows):
        signs, scales = words[row], floats[row, 2 * PLANES * width :]
        mixing = mixings[row, mixings.shape[1] - _WINDOWS * PLANES :]
        for at in range(PLANES * width):
            count = 0
            for bit in range(BITS):
                count += ones(signs[at] ^ repeated[bit, at]) << bit
            differing[at] = count
        for plane in range(PLANES):
            count = 0
            for at in range(width):
                count += differing[np.uint64(plane * width + at)]
            planes[plane] = scales[plane] * np.float32(64 * width * (2**BITS - 1) - 2 * count)
        best = np.float32(-1e30)
        for window in range(_WINDOWS):
            product = np.float32(0)
            for plane in range(PLANES):
                product += planes[plane] * np.float32(mixing[window * PLANES + plane])
            best = max(best, product)
            if products.shape[1] > 1:
                products[number, window] = product
        if products.shape[1] == 1:
            products[number, 0] = best
