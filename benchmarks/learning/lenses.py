"""The lens protocol on the seven tasks, with metric-learn's learners, ablations and harder conditions.

    python -m venv ml && ml/bin/pip install metric-learn==0.7.0 "scikit-learn<1.6"
    python -m benchmarks.learning.lenses PHOTOS compare metric-learn ablate conditions mixed

PHOTOS holds the folders pacs, grocery and fashion, each with its labels.csv.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from likelens.app.cli.evaluation.feedback import load_tasks
from likelens.app.cli.evaluation.output import print_results
from likelens.core.arrays import unit_rows
from likelens.core.evaluation.feedback.benchmark import means
from likelens.core.evaluation.feedback.lenses import Scorer, Study, evaluate_study, make_study
from likelens.core.evaluation.feedback.protocol import Marking
from likelens.core.evaluation.results import Result, averaged
from likelens.core.learning.lens.concepts import link_searches
from likelens.core.learning.lens.fit import Learner
from likelens.core.learning.lens.model import Lens
from likelens.core.learning.lens.table import gather_table
from likelens.core.learning.lens.training import LabelledSearch, searches_from_labels, searches_from_pairs
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.linalg import pca

LABELS = ["object", "style", "fine", "coarse", "articleType", "baseColour", "articleType+baseColour"]
HARDER = "mAP under other conditions"
LIVE = "share of lenses that went live"


def metric_learn(python: str, study: Study, rng: np.random.Generator) -> Iterator[Result]:
    """Each learner gets the lens's concepts and pairs, and is tried with cosine and with Euclidean distance."""
    pairs, half = study.pairs(rng), study.marked_half
    pairs = pairs.take(rng.permutation(len(pairs)))
    concepts = np.full(len(study.task.raw), -1)
    for number, concept in enumerate(
        found for found in link_searches(study.searches) if len(found.members) > 1
    ):
        concepts[concept.members] = number
    for name, features in study.feature_sets().items():
        rows = (features @ pca(features[half]).axes[:, :256]).astype(np.float64)
        ends = np.column_stack([pairs.candidates, pairs.queries])
        apart = np.square(rows[ends[:, 0]] - rows[ends[:, 1]]).sum(axis=1) > 1e-9
        with tempfile.TemporaryDirectory() as folder:
            given, fitted = Path(folder, "given.npz"), Path(folder, "fitted.npz")
            np.savez(given, rows=rows, concepts=concepts, pairs=ends[apart], similar=pairs.similar[apart])
            subprocess.run(
                [python, Path(__file__).with_name("lens_metric_learn.py"), given, fitted], check=True
            )
            maps = dict(np.load(fitted))
        settings: dict[str, list[tuple[str, Scorer]]] = {}
        for key, linear in maps.items():
            method, setting = key.split(", ", 1)
            mapped = rows[:, : linear.shape[1]] @ linear.T
            settings.setdefault(method, []).append((setting, study.nearest(mapped)))
            settings[method].append((f"{setting}, cosine", study.nearest(unit_rows(mapped))))
        for method, tried in settings.items():
            yield study.tuned(f"metric-learn {method}, {name}", iter(tried))


def ablations(study: Study, rng: np.random.Generator) -> Iterator[Result]:
    """The lens's parts, at a fixed share."""
    task = study.task
    table = gather_table(study.searches, study.marked_half, lambda rows: task.raw[rows], task.layout, rng)
    concepts = link_searches([table.locate(search) for search in study.searches])
    learner = Learner(table, concepts, table.keys[:0], rng)
    unrelated = Learner(replace(table, labelled=True), concepts, table.keys[:0], rng)
    for name, embedder in {
        "group weights alone": learner.embedder(0, concepts=False),
        "+ 1 round of directions": learner.embedder(1, concepts=False),
        "+ 12 rounds": learner.embedder(12, concepts=False),
        "+ concept scores": unrelated.embedder(12, concepts=True),
        "+ kinship": learner.embedder(12, concepts=True),
        "the same without directions": learner.embedder(0, concepts=True),
    }.items():
        lens = Lens(table.scaling, table.widen(embedder), 0.95, table.keys[:0])
        result = study.result(name, study.unmarked(SearchSpace(study.space.transform, lens)))
        yield replace(result, metric="mAP by part")


def conditions(seed: int, study: Study, rng: np.random.Generator) -> Iterator[Result]:
    task, half, labels = study.task, study.marked_half, study.task.labels

    def taught(
        name: str, searches: list[LabelledSearch], queries: np.ndarray = study.queries
    ) -> Iterator[Result]:
        lens = replace(study, searches=searches).train(rng).lens
        scorer = study.unmarked(SearchSpace(study.space.transform, lens))
        yield averaged(task.name, name, HARDER, study.precisions(scorer, queries))
        yield Result(task.name, name, LIVE, float(lens is not None))

    for count in (5, 10, 30):
        yield from taught(
            f"{count} searches of 1 page", make_study(task, seed, count, Marking(pages=1)).searches
        )
    for name, marking in (
        ("10% wrong marks", Marking(2, wrong=0.1)),
        ("random marks", Marking(2, wrong=0.5)),
    ):
        yield from taught(name, make_study(task, seed, marking=marking).searches)
    yield from taught("likes only", [replace(search, irrelevant=half[:0]) for search in study.searches])
    yield from taught("a label on each image", searches_from_labels(half, labels[half].tolist(), rng))
    first = rng.choice(half, 2000)
    second = np.array(
        [rng.choice(half[labels[half] == labels[row]] if n % 2 else half) for n, row in enumerate(first)]
    )
    yield from taught("2,000 pairs", searches_from_pairs(first, second, labels[first] == labels[second]))

    covered = np.unique(labels[study.queries])[::2]
    others = study.queries[~np.isin(labels[study.queries], covered)]
    before = study.precisions(study.unmarked(study.space), others)
    yield averaged(task.name, "classes never searched for, no lens", HARDER, before)
    searches = [search for search in study.searches if labels[search.query[0]] in covered]
    yield from taught("classes never searched for", searches, others)


def mixed(studies: Sequence[Study], study: Study, rng: np.random.Generator) -> Iterator[Result]:
    """Half of the searches are those of the first other task on the same pictures."""
    other = next(s for s in studies if s is not study and np.array_equal(s.task.raw, study.task.raw))
    lens = replace(study, searches=study.searches[:50] + other.searches[50:]).train(rng).lens
    for name, used in (("no lens", None), ("lens", lens)):
        result = study.result(name, study.unmarked(SearchSpace(study.space.transform, used)))
        yield replace(result, metric="mAP when half of the searches mean something else")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument(
        "parts", nargs="+", choices=["compare", "metric-learn", "ablate", "conditions", "mixed"]
    )
    parser.add_argument("--python", default="ml/bin/python", help="the interpreter that has metric-learn")
    parser.add_argument("--labels", nargs="+", default=LABELS)
    parser.add_argument("--seed", type=int, default=7)
    given = parser.parse_args()
    studies = [make_study(task, given.seed) for task in load_tasks(given.photos, "dinov2", given.labels)]
    parts: dict[str, Callable[[Study, np.random.Generator], Iterable[Result]]] = {
        "compare": evaluate_study,
        "metric-learn": partial(metric_learn, given.python),
        "ablate": ablations,
        "conditions": partial(conditions, given.seed),
        "mixed": partial(mixed, studies),
    }
    for part in given.parts:
        results = [
            found for study in studies for found in parts[part](study, np.random.default_rng(given.seed))
        ]
        print_results([*results, *means(results)], as_json=False)


if __name__ == "__main__":
    main()
