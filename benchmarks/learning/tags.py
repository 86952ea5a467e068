"""Tags after 5 pages of marks and 60 sampled ones: their decisions, and their count of the members that are left.

    python -m benchmarks.learning.tags LARGE [--features siglip]
    python -m benchmarks.learning.tags PHOTOS --small [--features siglip2]

LARGE has a folder for each class, and the half of them on which no setting was chosen is reported.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks.learning.feedback import LABELS
from benchmarks.learning.tags_protocol import halves, simulate, trial_of
from likelens.app.cli.evaluation.feedback import load_tasks
from likelens.core.evaluation.feedback.baselines import CENTRED, rows_for

BACKGROUND = 256
"""The baselines also get so many random images as non-members, without which they would know only look-alikes."""


def f1_scores(probabilities, threshold, truth):
    """Return the F1 at a threshold, and at the best one in hindsight. With nothing left, finding nothing scores 1."""
    order = np.argsort(-probabilities, kind="stable")
    curve = np.append(
        not truth.any(), 2 * np.cumsum(truth[order]) / (np.arange(1, len(truth) + 1) + truth.sum())
    )
    cuts = np.flatnonzero(np.diff(probabilities[order], prepend=np.inf, append=-np.inf))
    return curve[np.count_nonzero(probabilities >= threshold)], curve[cuts].max()


def baseline_scores(rows, is_member, stage, rng):
    unmarked = np.delete(np.arange(len(rows)), stage.marked)
    chosen = np.concatenate([stage.marked, rng.choice(unmarked, BACKGROUND)])
    is_mark = np.arange(len(chosen)) < len(stage.marked)
    models = {
        "logistic": (LogisticRegression(C=10), np.where(is_mark, 1, 0.1)),
        "forest": (RandomForestClassifier(random_state=0), None),
    }
    for name, (model, weights) in models.items():
        probabilities = model.fit(rows[chosen], is_member[chosen] & is_mark, weights).predict_proba(rows)[
            unmarked, 1
        ]
        yield from zip(
            (f"{name} F1", f"{name} best F1"), f1_scores(probabilities, 0.5, stage.truth), strict=True
        )


def measure(trial):
    """Make a tag for each of a trial's queries, and return the figures of each."""
    rng, embedding, results = np.random.default_rng(0), rows_for(trial, CENTRED, 0), []
    for query in trial.queries:
        paged, stage = simulate(trial, query, rng)
        calibration, left = stage.calibrated(), stage.truth.sum()
        probabilities, count = (
            calibration.probabilities(stage.unmarked),
            calibration.remaining(stage.unmarked),
        )
        own, _ = f1_scores(probabilities, calibration.threshold, stage.truth)
        _, best = f1_scores(stage.unmarked, 0, stage.truth)
        early, applies = paged.calibrated().remaining(paged.unmarked), probabilities >= calibration.threshold
        figures = {"F1": own, "best F1": best, "gap": best - own, "left": left}
        figures |= {"holds": count.low <= left <= count.high, "span": max(count.high, 1) / max(count.low, 1)}
        figures |= {
            "width": count.high - count.low,
            "holds unsampled": early.low <= paged.truth.sum() <= early.high,
        }
        figures |= {"span unsampled": max(early.high, 1) / max(early.low, 1), "applied": applies.sum()}
        figures |= {"expected right": probabilities[applies].sum(), "right": stage.truth[applies].sum()}
        is_member = trial.task.labels == trial.task.labels[query]
        results.append(figures | dict(baseline_scores(embedding, is_member, stage, rng)))
    return results


def report(name, results):
    print(f"{name}: {len(results)} classes. Mean (median)")
    for figure in results[0]:
        values = np.array([each[figure] for each in results], float)
        print(f"  {figure:18} {values.mean():8.3f} ({np.median(values):.3f})", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--small", action="store_true", help="up to 12 classes of each task of corel1k and grocery"
    )
    parser.add_argument("--features", default="dinov2")
    given = parser.parse_args()
    if given.small:
        tasks = load_tasks(given.folder, given.features, LABELS)
        trials = (trial_of(task, most=12) for task in tasks if task.name.startswith(("corel1k", "grocery")))
        return report("small", [each for trial in trials for each in measure(trial)])
    [task] = load_tasks(given.folder, given.features)
    common, rare = (measure(trial_of(task, halves(task)[1], rare=is_rare)) for is_rare in (False, True))
    for name, results in {"common": common, "rare": rare, "all": common + rare}.items():
        report(name, results)
    return None


if __name__ == "__main__":
    main()
