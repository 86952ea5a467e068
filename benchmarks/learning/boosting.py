"""Time the training of 100 stumps on 5,000 pairs of 500 elements, against LightGBM and scikit-learn.

    pip install lightgbm
    python -m benchmarks.learning.boosting

Every trainer has one thread and starts from the same raw matrix, so binning is timed too. The error on
unseen pairs is given because the stumps differ: the paper's have the least weighted error, scikit-learn's
the least Gini impurity, and LightGBM's have real-valued leaves.
"""

import argparse
import time
from collections.abc import Callable
from statistics import median

import numpy as np
from threadpoolctl import threadpool_limits

from likelens.core.arrays import Mask, Matrix
from likelens.core.learning.paper.bins import BINS, bin_columns
from likelens.core.learning.paper.stumps import boost_stumps

PAIRS, ELEMENTS, ROUNDS = 5000, 500, 100
Predict = Callable[[Matrix], Mask]


def make_pairs(rng: np.random.Generator) -> tuple[Matrix, Mask]:
    """Generate the absolute differences of pairs. Similar pairs are closer in a fifth of the elements."""
    similar = rng.random(PAIRS) < 0.5
    closer = np.where(np.arange(ELEMENTS) % 5 == 0, np.linspace(0.7, 0.95, ELEMENTS), 1)
    differences = np.abs(rng.normal(size=(PAIRS, ELEMENTS))) * np.where(similar[:, None], closer, 1)
    return differences.astype(np.float32), similar


def likelens(values: Matrix, similar: Mask) -> Predict:
    stumps = boost_stumps(bin_columns(values), similar, ROUNDS)
    return lambda new: sum(stump.vote(new[:, stump.column]) - stump.weight / 2 for stump in stumps) > 0


def lightgbm(values: Matrix, similar: Mask) -> Predict:
    import lightgbm

    settings = {"objective": "binary", "num_leaves": 2, "max_bin": BINS, "learning_rate": 1.0}
    settings |= {"num_threads": 1, "force_col_wise": True, "verbose": -1}
    model = lightgbm.train(settings, lightgbm.Dataset(values, similar), ROUNDS)
    return lambda new: model.predict(new, num_threads=1) > 0.5


def scikit_learn(values: Matrix, similar: Mask) -> Predict:
    from sklearn.ensemble import AdaBoostClassifier

    return AdaBoostClassifier(n_estimators=ROUNDS, random_state=0).fit(values, similar).predict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--repeats", type=int, default=7, help="runs to take the median of; scikit-learn has 1"
    )
    repeats = parser.parse_args().repeats
    rng = np.random.default_rng(0)
    (values, similar), (unseen, truth) = make_pairs(rng), make_pairs(rng)
    print(f"{'trainer':14}{'seconds':>9}{'CPU':>9}{'ratio':>8}{'error %':>9}")
    ours = None
    for train, runs in ((likelens, repeats), (lightgbm, repeats), (scikit_learn, 1)):
        train(values[:200], similar[:200])  # imports and compiles
        walls, cpus = [], []
        with threadpool_limits(1):
            for _ in range(runs):
                wall, cpu = time.perf_counter(), time.process_time()
                predict = train(values, similar)
                walls.append(time.perf_counter() - wall)
                cpus.append(time.process_time() - cpu)
        seconds, error = median(walls), 100 * np.mean(predict(unseen) != truth)
        ours = ours or seconds
        print(f"{train.__name__:14}{seconds:9.3f}{median(cpus):9.3f}{seconds / ours:8.1f}{error:9.1f}")


if __name__ == "__main__":
    main()
