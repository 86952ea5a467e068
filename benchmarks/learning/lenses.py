"""The lens protocol on the seven small tasks, or on a large collection.

    python -m venv ml && ml/bin/pip install metric-learn==0.7.0 "scikit-learn<1.6"
    python -m benchmarks.learning.lenses PHOTOS all half conditions metric-learn
    python -m benchmarks.learning.lenses LARGE half --held-out

PHOTOS holds the folders pacs, grocery and fashion, each with its labels.csv. LARGE has a folder for each class.
`all` teaches every class, and `half` half of them.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from likelens.app.cli.evaluation.feedback import load_tasks
from likelens.app.cli.evaluation.output import print_results
from likelens.core.arrays import unit_rows
from likelens.core.evaluation.feedback.benchmark import means
from likelens.core.evaluation.feedback.lenses import Scorer, Study, evaluate_study, make_study, unmarked
from likelens.core.evaluation.feedback.protocol import Marking, make_trial
from likelens.core.evaluation.results import Result
from likelens.core.learning.lens.concepts import link_searches
from likelens.core.learning.lens.training import searches_from_labels
from likelens.core.linalg import pca

LABELS = ["object", "style", "fine", "coarse", "articleType", "baseColour", "articleType+baseColour"]


def metric_learn(python: str, study: Study, rng: np.random.Generator) -> Iterator[Result]:
    """Give each learner the lens's concepts and pairs, and try it with cosine and with Euclidean distance."""
    pairs, features = study.pairs(rng), study.features()
    pairs = pairs.take(rng.permutation(len(pairs)))
    concepts = np.full(len(features), -1)
    for number, concept in enumerate(c for c in link_searches(study.searches) if len(c.members) > 1):
        concepts[concept.members] = number
    rows = (features @ pca(features[study.trial.marked]).axes[:, :256]).astype(np.float64)
    ends = np.column_stack([pairs.candidates, pairs.queries])
    apart = np.square(rows[ends[:, 0]] - rows[ends[:, 1]]).sum(axis=1) > 1e-9
    with tempfile.TemporaryDirectory() as folder:
        given, fitted = Path(folder, "given.npz"), Path(folder, "fitted.npz")
        np.savez(given, rows=rows, concepts=concepts, pairs=ends[apart], similar=pairs.similar[apart])
        subprocess.run([python, Path(__file__).with_name("lens_metric_learn.py"), given, fitted], check=True)
        maps = dict(np.load(fitted))
    settings: dict[str, list[tuple[str, Scorer]]] = {}
    for key, linear in maps.items():
        method, setting = key.split(", ", 1)
        mapped = rows[:, : linear.shape[1]] @ linear.T
        settings.setdefault(method, []).append((setting, study.by_l2(mapped)))
        settings[method].append((f"{setting}, cosine", study.by_l2(unit_rows(mapped))))
    for method, tried in settings.items():
        yield from study.tuned(f"metric-learn {method}", iter(tried))


def conditions(study: Study, rng: np.random.Generator) -> Iterator[Result]:
    """Teach with fewer marks, with wrong ones, with likes only, and with labels."""
    trial, half = study.trial, study.trial.marked
    markings = {f"{count} searches of 1 page": (count, Marking(pages=1)) for count in (10, 30)}
    markings |= {f"{wrong:.0%} wrong marks": (100, Marking(2, wrong=wrong)) for wrong in (0.1, 0.5)}
    taught = {
        name: make_study(trial, untaught=False, searches=count, marking=marking).searches
        for name, (count, marking) in markings.items()
    }
    taught["likes only"] = [replace(search, irrelevant=half[:0]) for search in study.searches]
    taught["a label on each image"] = searches_from_labels(half, trial.task.labels[half].tolist(), rng)
    for name, searches in taught.items():
        lens = replace(study, searches=searches).train(rng).lens
        yield from study.results(name, unmarked(study.through(lens)), None if lens else "did not go live")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="+", choices=["all", "half", "conditions", "metric-learn"])
    parser.add_argument(
        "--held-out", action="store_true", help="query the classes that settings were not chosen on"
    )
    parser.add_argument("--python", default="ml/bin/python", help="the interpreter that has metric-learn")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    tasks = load_tasks(given.folder, "dinov2", () if given.held_out else LABELS)
    if given.held_out:
        classes = np.random.default_rng(2027).permutation(tasks[0].labels.max() + 1)
        tasks = [replace(tasks[0], queried=np.array_split(classes, 2)[1])]
    trials = [make_trial(task, 1, given.seed) for task in tasks]
    parts = {"conditions": conditions, "metric-learn": lambda *args: metric_learn(given.python, *args)}
    for part in given.parts:
        results: list[Result] = []
        for trial in trials:
            study = make_study(trial, untaught=part == "half", queries=1000 if given.held_out else 300)
            results += parts.get(part, evaluate_study)(study, np.random.default_rng(given.seed))
        print_results([*results, *means(results)], as_json=False)


if __name__ == "__main__":
    main()
