"""The feedback benchmark: what marks do for one search, against the baselines, and what a lens does after."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from statistics import fmean

import numpy as np

from likelens.core.arrays import Matrix, Progress, no_progress
from likelens.core.evaluation import plots
from likelens.core.evaluation.feedback.baselines import BASELINES, NO_FEEDBACK, baselines
from likelens.core.evaluation.feedback.lenses import evaluate_lenses
from likelens.core.evaluation.feedback.methods import as_served, on_raw_rows
from likelens.core.evaluation.feedback.protocol import Marking, Method, Task, Trial, make_trial
from likelens.core.evaluation.results import MEAN, Curve, Report, Result, averaged
from likelens.core.learning.feedback.by_measure import rank_by_measure
from likelens.core.learning.paper.learner import learn_paper

BOOSTED = "boosted"


def run_feedback(
    tasks: Sequence[Task], marking: Marking, queries: int, seed: int, lenses: bool, progress: Progress
) -> Report:
    """Run every method on every task, and with `lenses` also the lens protocol."""
    results: list[Result] = []
    within = 0.5 if lenses else 1.0
    for number, task in enumerate(tasks):
        trial = make_trial(task, queries, seed)
        tell = partial(_report_share, progress, number / len(tasks), within / len(tasks))
        results += compare(trial, every_method(trial, marking), marking, tell)
        if lenses:
            tell = partial(_report_share, progress, (number + within) / len(tasks), (1 - within) / len(tasks))
            results += evaluate_lenses(trial, tell)
    results += means(results)
    return Report(results, plots.curves("feedback", results))


def every_method(trial: Trial, marking: Marking) -> Iterator[tuple[str, Method]]:
    """Yield the name and the method of the default learner, the papers' and all the baselines."""
    raw = trial.task.raw
    yield from product_methods(trial, marking)
    yield "paper", on_raw_rows(learn_paper, raw, trial.marked)
    for measure in ("l1", "l2"):
        yield measure, on_raw_rows(partial(rank_by_measure, measure), raw, trial.marked)
    yield from baselines(trial)


def product_methods(trial: Trial, marking: Marking) -> Iterator[tuple[str, Method]]:
    """Yield the service's ranking with the marks, and without them."""
    served = as_served(trial, marking.page_size)
    unmarked = lru_cache(1)(lambda query: served(np.array([query]), trial.marked[:0]))
    yield BOOSTED, served
    yield NO_FEEDBACK, lambda liked, disliked: unmarked(liked[0])


def compare(
    trial: Trial, methods: Iterable[tuple[str, Method]], marking: Marking, progress: Progress = no_progress
) -> list[Result]:
    """Simulate the trial's queries with each method, `boosted` among them."""
    precisions, first_pages = {}, []
    for done, (name, method) in enumerate(methods):
        progress(min(done / (len(BASELINES) + 7), 1))
        precisions[name] = trial.precisions(method, marking)
        if name.startswith(NO_FEEDBACK):
            shares = trial.first_page_precision(method, marking.page_size)
            first_pages.append(averaged(trial.task.name, name, "precision of the first page", shares))
    return summarise(trial.task.name, precisions) + first_pages


def summarise(dataset: str, precisions: Mapping[str, Matrix]) -> list[Result]:
    """Turn each method's average precisions (queries, pages + 1), for the same queries, into results."""
    results = []
    for method, found in precisions.items():
        pages = found.shape[1] - 1
        curve = Curve.through("pages", "mAP", range(pages + 1), found.mean(axis=0))
        if pages > 1:
            results.append(averaged(dataset, method, _after(1), found[:, 1]))
        results.append(replace(averaged(dataset, method, _after(pages), found[:, -1]), curve=curve))
        results.append(averaged(dataset, method, "worse_percent", 100 * (found[:, -1] < found[:, 0] - 0.01)))
        if method != BOOSTED:
            # Query by query, which gives a much narrower interval than comparing the two means.
            lead = precisions[BOOSTED][:, -1] - found[:, -1]
            results.append(averaged(dataset, method, f"lead of {BOOSTED}", lead))
    return results


def means(results: Sequence[Result]) -> list[Result]:
    """Average over the tasks, when there are several. The interval is for other queries on these same tasks."""
    count = len({result.dataset for result in results})
    alike: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        alike.setdefault((result.method, result.metric), []).append(result)
    return [_mean(found) for found in alike.values() if len(found) == count > 1]


def _mean(found: Sequence[Result]) -> Result:
    value = fmean(result.value for result in found)
    mean = Result(MEAN, found[0].method, found[0].metric, value)
    halves = [(result.interval[1] - result.interval[0]) / 2 for result in found if result.interval]
    if len(halves) == len(found):
        half = float(np.linalg.norm(halves)) / len(found)
        mean = replace(mean, interval=(value - half, value + half))
    if curves := [result.curve for result in found if result.curve]:
        heights = np.mean([curve.y for curve in curves], axis=0)
        mean = replace(mean, curve=replace(curves[0], y=tuple(heights.tolist())))
    return mean


def _after(pages: int) -> str:
    return "mAP after 1 page" if pages == 1 else f"mAP after {pages} pages"


def _report_share(progress: Progress, start: float, span: float, share: float) -> None:
    progress(start + span * share)
