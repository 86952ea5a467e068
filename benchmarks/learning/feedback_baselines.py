"""Choose the baselines' settings, one at a time until none improves, and print them for baselines.py.

    python -m benchmarks.learning.feedback_baselines PHOTOS

PHOTOS holds the folders pacs, grocery and fashion. The split and the queries are not those that are reported.
"""

import argparse
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.learning.feedback import LABELS
from likelens.app.cli.evaluation.feedback import load_tasks
from likelens.core.evaluation.feedback.baselines import ALL, PREPARED, RULES, Baseline, rows_for
from likelens.core.evaluation.feedback.protocol import Marking, Trial, make_trial
from likelens.core.layout import EMBEDDING

TUNING_LABELS = [label for label in LABELS if label != "category"]
TUNING_SEED = 100
_CLASSIFIER = {
    "cost": (0.1, 0.3, 1, 3, 10, 30, 100),
    "random": (16, 64, 256),
    "trust": (0.003, 0.01, 0.03, 0.1, 0.3, 1),
}
GRIDS = {
    "Rocchio": {
        "query": (0, 0.1, 0.3),
        "against": (0.1, 0.25, 0.4, 0.6, 0.8),
        "centre": (0, 0.2, 0.4, 0.7, 1),
    },
    "linear SVM": _CLASSIFIER,
    "RBF SVM": _CLASSIFIER | {"gamma": (0.125, 0.25, 0.5, 1, 2, 4)},
    "anchored logistic": _CLASSIFIER | {"cost": (1, 3, 10, 30, 100, 300), "anchor": (0, 0.5, 1, 2, 4)},
}
EVENNESS = (0.25, 0.5, 0.75, 1.0)
Places = tuple[int, ...]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    tasks = load_tasks(parser.parse_args().photos, "dinov2", TUNING_LABELS)
    trials = [make_trial(task, 20, TUNING_SEED) for task in tasks]
    for features in (EMBEDDING, ALL, PREPARED):
        for rule in RULES if features != PREPARED else ("RBF SVM", "anchored logistic"):
            print(f"{tune(rule, features, trials)},", flush=True)


def tune(rule: str, features: str, trials: list[Trial]) -> Baseline:
    grid = GRIDS.get(rule, {}) | ({"evenness": EVENNESS} if features == ALL else {})
    rows = cache(lambda evenness: [rows_for(trial, features, evenness) for trial in trials])

    def baseline_at(places: Places) -> Baseline:
        settings = {name: grid[name][place] for name, place in zip(grid, places, strict=True)}
        evenness = settings.pop("evenness", 0.0)
        return Baseline(rule, features, settings, evenness)

    @cache
    def quality(places: Places) -> float:
        """The mean of mAP after one page and after three."""
        baseline = baseline_at(places)
        pairs = zip(trials, rows(baseline.evenness), strict=True)
        return np.mean(
            [trial.precisions(baseline.method(trial, own), Marking())[:, [1, 3]] for trial, own in pairs]
        )

    return baseline_at(climb(quality, [len(values) for values in grid.values()]))


def climb(quality: Callable[[Places], float], sizes: list[int]) -> Places:
    """From the middle of the grid, step to a better neighbour until there is none."""
    best, before = tuple(size // 2 for size in sizes), None
    while best != before:
        before = best
        for axis, size in enumerate(sizes):
            near = [place for place in (best[axis], best[axis] - 1, best[axis] + 1) if 0 <= place < size]
            best = max(((*best[:axis], place, *best[axis + 1 :]) for place in near), key=quality)
    return best


if __name__ == "__main__":
    main()
