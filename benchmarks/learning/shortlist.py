"""How much of the true top 20 a shortlist of 5% of the images holds, with the prefilter forced on.

python -m benchmarks.learning.shortlist PHOTOS
"""

import argparse
from pathlib import Path

import numpy as np

from likelens.app.cli.evaluation.feedback import load_tasks
from likelens.core.evaluation.feedback.lenses import make_study
from likelens.core.evaluation.feedback.protocol import draw_queries
from likelens.core.learning.feedback.learner import BACKGROUND_ROWS, Evidence, learn
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.retrieval.allowed import Allowed
from likelens.core.retrieval.prefilter import build_prefilter
from likelens.core.retrieval.scan import top_indices

QUERIES, PAGES, K = 30, 3, 20


def agreement(task, space, rng):
    """With no marks, and after each page of 20."""
    rows = space.prepare(task.raw)
    prefilter, background = build_prefilter(rows, space, rng), rng.permutation(rows)[:BACKGROUND_ROWS]
    shares = []
    for query in draw_queries(task.labels, np.arange(0, len(rows), 2), QUERIES, rng):
        marked, unmarked = np.empty(0, int), np.arange(len(rows)) != query
        for _ in range(PAGES + 1):
            alike = task.labels[marked] == task.labels[query]
            ranker = learn(
                space, Evidence(rows[[query]], rows[marked[alike]], rows[marked[~alike]], background)
            )
            best = top_indices(np.where(unmarked, ranker.score(rows), -np.inf), K)
            shares.append(
                np.isin(best, prefilter.shortlist(rows, ranker, Allowed(unmarked), len(rows) // 20)[0]).mean()
            )
            marked, unmarked[best] = np.r_[marked, best], False
    return np.reshape(shares, (-1, PAGES + 1)).mean(axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--seed", type=int, default=2)
    arguments = parser.parse_args()
    tasks = load_tasks(arguments.photos, "dinov2")
    print(
        "| Task | No marks | 1 page | 2 | 3 | Under a lens: no marks | 1 page | 2 | 3 |\n"
        + "| --- " * 9
        + "|"
    )
    for task in tasks:
        rng, study = np.random.default_rng(arguments.seed), make_study(task, arguments.seed)
        spaces = study.space, SearchSpace(study.space.transform, study.train(rng).lens)
        cells = [f"{share:.3f}" for space in spaces for share in agreement(task, space, rng)]
        print(
            "|",
            " | ".join([task.name + ("" if spaces[1].lens else " (no lens)"), *cells]),
            "|",
            flush=True,
        )


if __name__ == "__main__":
    main()
