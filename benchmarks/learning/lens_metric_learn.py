"""Fit metric-learn's RCA, ITML and LMNN. benchmarks/learning/lenses.py runs this in metric-learn's own environment.

    python lens_metric_learn.py INPUT.npz OUTPUT.npz

INPUT holds `rows` (principal components, widest first), `concepts` (-1 for none), `pairs` and `similar`.
OUTPUT holds a linear map of the leading columns for each "METHOD, setting".
"""

import sys
import warnings
from collections.abc import Iterator

import numpy as np
from metric_learn import ITML, LMNN, RCA

ITML_PAIRS = 2000
LMNN_NEIGHBOURS = (3, 8, 16)


def fitted(
    rows: np.ndarray, concepts: np.ndarray, pairs: np.ndarray, similar: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    for width in (32, 64, 128, 256):
        yield f"RCA, {width} components", RCA().fit(rows[:, :width], concepts).components_
    for width in (64, 128):
        for gamma in (0.01, 0.1, 1.0, 10.0):
            itml = ITML(gamma=gamma, max_iter=25, random_state=0)
            itml.fit(rows[pairs[:ITML_PAIRS], :width], np.where(similar[:ITML_PAIRS], 1, -1))
            yield f"ITML, {width} components, gamma {gamma}", itml.components_
    sizes = np.bincount(concepts + 1)[concepts + 1]
    for neighbours in LMNN_NEIGHBOURS:
        kept = (concepts >= 0) & (sizes > neighbours)
        lmnn = LMNN(n_neighbors=neighbours, init="identity", learn_rate=1e-4, min_iter=10, max_iter=50)
        yield (
            f"LMNN, 128 components, {neighbours} neighbours",
            lmnn.fit(rows[kept, :128], concepts[kept]).components_,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)
    np.savez(sys.argv[2], **dict(fitted(**np.load(sys.argv[1]))))
