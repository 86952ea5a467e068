"""The models that could be the default, alone and beside DINOv2, under the protocol of `likelens eval feedback`.

    python -m benchmarks.words.models FOLDER [--queries 20] [--label COLUMN...]

FOLDER is a labelled set, or holds several. "Beside" adds DINOv2's embedding as a group of the same weight.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from likelens.app.cli.evaluation.feedback import load_tasks
from likelens.core.evaluation.feedback.methods import boosted
from likelens.core.evaluation.feedback.protocol import Marking, make_trial
from likelens.core.layout import EMBEDDING, Layout


def beside(task, dinov2):
    group = replace(dinov2.layout.groups[0], name="dinov2")
    raw = np.hstack([task.raw, dinov2.raw[:, dinov2.layout.columns[EMBEDDING]]])
    return replace(task, raw=raw, layout=Layout("both", (*task.layout.groups, group)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--queries", type=int, default=20)
    parser.add_argument("--label", nargs="+", default=())
    given = parser.parse_args()
    tasks = {name: load_tasks(given.folder, name, given.label) for name in ("dinov2", "siglip", "siglip2")}
    for name in ("siglip", "siglip2"):
        tasks[f"{name} beside dinov2"] = list(map(beside, tasks[name], tasks["dinov2"]))
    print("mAP with no marks, and after 1, 2 and 3 pages")
    for name, listed in tasks.items():
        found = []
        for task in listed:
            trial = make_trial(task, given.queries, seed=1)
            found.append(
                trial.precisions(boosted(trial.space, trial.rows, trial.marked), Marking()).mean(axis=0)
            )
            print(f"  {task.name:36}", found[-1].round(3), flush=True)
        print(f"{name:38}", np.mean(found, axis=0).round(3), flush=True)


if __name__ == "__main__":
    main()
