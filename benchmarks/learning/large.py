"""Feedback on a large collection of many classes, through the service's transform and shortlist.

    python -m benchmarks.learning.large LARGE common rare own ablate measures
    python -m benchmarks.learning.large LARGE mixed --photos PHOTOS [--features siglip]

LARGE has a folder for each class. A fixed half of the classes is for choosing settings (--classes development),
and the other half is reported. All images are always in the collection; the halves only decide the queries.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.learning.feedback import ABLATIONS, LABELS
from benchmarks.learning.measures import MEASURE_SETS, choosing_among
from likelens.app.cli.evaluation.feedback import load_tasks
from likelens.app.cli.evaluation.output import print_results
from likelens.core.evaluation.feedback.baselines import ALL, BASELINES, CENTRED, PREPARED, baselines
from likelens.core.evaluation.feedback.benchmark import BOOSTED, compare, means, product_methods
from likelens.core.evaluation.feedback.methods import as_served
from likelens.core.evaluation.feedback.protocol import Marking, Task, draw_queries, make_trial
from likelens.core.layout import EMBEDDING, own_vectors
from likelens.core.learning.feedback.tuning import DEFAULT_TUNING

RARE_CLASSES, RARE_SIZE = 60, 30
MARKING = Marking()
STRONGEST = [
    each
    for each in BASELINES
    if (each.rule, each.features)
    in {
        ("average_vector", EMBEDDING),
        ("Rocchio", EMBEDDING),
        ("linear SVM", EMBEDDING),
        ("RBF SVM", EMBEDDING),
        ("anchored logistic", CENTRED),
        ("anchored logistic", ALL),
        ("anchored logistic", PREPARED),
    }
]


def beside_baselines(trial):
    return compare(trial, [*product_methods(trial, MARKING), *baselines(trial, STRONGEST)], MARKING)


def mixed(large, small, queries, seed):
    """Pour all the sets into one collection. For each task, the other sets' images are irrelevant."""
    sets = {task.name.partition(" by ")[0]: task.raw for task in [large, *small]}
    starts = dict(zip(sets, np.cumsum([0, *map(len, sets.values())]), strict=False))
    raw, results = np.vstack(list(sets.values())), []
    whole = make_trial(Task("mixed", raw, large.layout, np.arange(len(raw)) % 2), 1, seed)
    for task in [large, *small]:
        start, labels = starts[task.name.partition(" by ")[0]], np.full(len(raw), task.labels.max() + 1)
        labels[start : start + len(task.labels)] = task.labels
        pool = whole.marked[
            np.isin(labels[whole.marked], task.labels if task.queried is None else task.queried)
        ]
        drawn = draw_queries(
            labels, pool, queries if task is large else queries // 5, np.random.default_rng(seed)
        )
        trial = replace(whole, task=replace(whole.task, name=task.name, labels=labels), queries=drawn)
        vars(trial)["prefilter"] = whole.prefilter  # built once
        results += beside_baselines(trial)
    return results + means(results)


def study(name, task, given):
    if name == "mixed":
        return mixed(task, load_tasks(given.photos, given.features, LABELS), given.queries, given.seed)
    if name == "rare":
        task = task.with_rare_classes(
            task.queried[:RARE_CLASSES], RARE_SIZE, np.random.default_rng(given.seed)
        )
    if name == "own":
        raw = task.raw[:, task.layout.columns[EMBEDDING]]
        task = replace(task, name=f"{task.name}, own vectors", raw=raw, layout=own_vectors(raw.shape[1]))
    trial = make_trial(task, given.queries, given.seed)
    if name == "ablate":
        tunings = {name: replace(DEFAULT_TUNING, **changes) for name, changes in ABLATIONS.items()}
        return compare(trial, [(name, as_served(trial, 20, each)) for name, each in tunings.items()], MARKING)
    if name == "measures":
        variants = [(name, choosing_among(trial, *each)) for name, each in MEASURE_SETS.items()]
        return compare(trial, [(BOOSTED, as_served(trial, 20)), *variants], MARKING)
    return beside_baselines(trial)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("large", type=Path)
    parser.add_argument(
        "studies", nargs="+", choices=["common", "rare", "own", "mixed", "ablate", "measures"]
    )
    parser.add_argument("--photos", type=Path, help="holds pacs, grocery, fashion and corel1k")
    parser.add_argument("--features", default="dinov2")
    parser.add_argument("--classes", choices=["held-out", "development"], default="held-out")
    parser.add_argument("--queries", type=int, default=202)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    [task] = load_tasks(given.large, given.features)
    development, held_out = np.array_split(np.random.default_rng(2027).permutation(task.labels.max() + 1), 2)
    task = replace(task, queried=held_out if given.classes == "held-out" else development)
    for name in given.studies:
        print(name, flush=True)
        print_results(study(name, task, given), as_json=False)


if __name__ == "__main__":
    main()
