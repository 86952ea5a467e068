"""The feedback protocol on the nine tasks: the comparison, harder users, ablations, and asking what teaches most.

    python -m benchmarks.learning.feedback PHOTOS compare five likes wrong ablate ask

PHOTOS holds the folders pacs, grocery, fashion and corel1k, each with its labels.csv.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from likelens.app.cli.evaluation.feedback import load_tasks
from likelens.app.cli.evaluation.output import print_results
from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.evaluation.feedback.benchmark import BOOSTED, every_method, means, summarise
from likelens.core.evaluation.feedback.methods import boosted, learner
from likelens.core.evaluation.feedback.protocol import Marking, Method, Trial, make_trial, simulate
from likelens.core.learning.feedback.tuning import DEFAULT_TUNING
from likelens.core.learning.space.search_space import SearchSpace, fit_transform

LABELS = [
    "object",
    "style",
    "object+style",
    "fine",
    "coarse",
    "articleType",
    "baseColour",
    "articleType+baseColour",
    "category",
]
USERS = {
    "compare": Marking(),
    "five": Marking(page_size=5),
    "likes": Marking(likes_only=True),
    "wrong": Marking(wrong=0.1),
}
SLOW_AND_BEHIND = ("paper", "l1", "l2")
ABLATIONS = {
    BOOSTED: {},
    "no boosting": {"rounds": 0, "trend": 0.0},
    "band weights only": {"trend": 0.0},
    "directions only": {"rounds": 0},
    "one round": {"rounds": 1},
    "ten rounds": {"rounds": 10},
    "no whitening": {"whitening": 0.0, "direction_whitening": 0.0},
    "no neighbour groups after the first page": {
        "neighbour_shares": dict.fromkeys(DEFAULT_TUNING.neighbour_shares, 0.0),
        "unmarked_share": 0.0,
    },
}


def ablations(trial: Trial) -> Iterator[tuple[str, Method]]:
    for name, changes in ABLATIONS.items():
        yield name, boosted(trial.space, trial.rows, trial.marked, replace(DEFAULT_TUNING, **changes))
    task = trial.task
    space = SearchSpace(fit_transform(task.raw[trial.marked], task.layout, np.random.default_rng(trial.seed)))
    yield "transform from half A alone", boosted(space, space.prepare(task.raw), trial.marked)


def asking(trial: Trial, candidates: int) -> Matrix:
    """The pages hold the most informative of the best `candidates` rows; the ranking is scored as usual."""
    ranker_for, labels = learner(trial.space, trial.rows, trial.marked), trial.task.labels
    found = []
    for query in trial.queries.tolist():
        found.append([])

        def ask(liked: Indices, disliked: Indices, query: int = query) -> Vector:
            ranker = ranker_for(liked, disliked)
            scores = ranker.score(trial.rows)
            found[-1].append(trial.precision(query, scores))
            unseen = np.setdiff1d(trial.marked, np.concatenate([liked, disliked]))
            best = unseen[np.argsort(-scores[unseen])[:candidates]]
            shown = np.zeros(len(scores))
            shown[best[ranker.informative(trial.rows[best], Marking().page_size)]] = 1
            return shown

        list(simulate(ask, labels, trial.marked, query, Marking(), np.random.default_rng(0)))
    return np.array(found)


def measure(study: str, trial: Trial) -> dict[str, Matrix]:
    if study == "ask":
        usual = trial.precisions(boosted(trial.space, trial.rows, trial.marked), Marking())
        return {BOOSTED: usual} | {f"informative, of {size}": asking(trial, size) for size in (200, 1000)}
    methods = ablations(trial) if study == "ablate" else every_method(trial, USERS.get(study, Marking()))
    marking, left_out = USERS.get(study, Marking()), () if study == "compare" else SLOW_AND_BEHIND
    return {name: trial.precisions(method, marking) for name, method in methods if name not in left_out}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("studies", nargs="+", choices=[*USERS, "ablate", "ask"])
    parser.add_argument("--queries", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    trials = [
        make_trial(task, given.queries, given.seed) for task in load_tasks(given.photos, "dinov2", LABELS)
    ]
    for study in given.studies:
        results = [result for trial in trials for result in summarise(trial.task.name, measure(study, trial))]
        print(study, flush=True)
        print_results([*results, *means(results)], as_json=False)


if __name__ == "__main__":
    main()
