"""Section 4.1 of Yu et al.: find a left template in 7 whole rows of the right picture."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from likelens.core.arrays import Indices, Matrix, Progress, no_progress
from likelens.core.errors import BadInput
from likelens.core.evaluation import plots
from likelens.core.evaluation.matching.scenes import Scene, read_scene
from likelens.core.evaluation.matching.templates import (
    RADIUS,
    SEARCH_RADIUS,
    Matcher,
    Searches,
    measure_matcher,
    similarity_matcher,
    templates_of,
)
from likelens.core.evaluation.matching.training import (
    chi_square_result,
    distboost_matcher,
    fit_measures,
    learn_boosted,
    paper_matcher,
    parameter_of,
)
from likelens.core.evaluation.results import Report, Result, averaged, with_means
from likelens.core.learning.similarity.from_pairs import PairSimilarity

STRIPE = 16
"""Every third stripe of this many rows is for testing."""
TRAINING_POINTS = 8000
MAP_PAIRS = 4_000_000
"""The disparity map takes every second pixel, or third, and so on, to compare no more pairs than this."""


def run_stereo(
    folders: Sequence[Path], colour: bool, points: int, seed: int, progress: Progress = no_progress
) -> Report:
    """Measure each method's hit rate on each scene, and draw the fits and a disparity map."""
    results: list[Result] = []
    pictures = {}
    for number, folder in enumerate(folders):
        scene, rng = read_scene(folder, colour), np.random.default_rng(seed)
        train, test = split_searches(scene, points, rng)
        fits = list(fit_measures(train))
        progress((number + 0.3) / len(folders))
        model = learn_boosted(train, rng)
        progress((number + 0.6) / len(folders))
        matchers: dict[str, Matcher] = {
            fit.measure.name: measure_matcher(fit.measure, train.queries) for fit in fits
        }
        matchers["distboost"] = distboost_matcher(train, rng)
        matchers["paper"] = paper_matcher(train, rng)
        matchers["boosted"] = similarity_matcher(model.compare, model.embed)
        parameters = {fit.measure.name: parameter_of([fit]) for fit in fits}
        for method, matcher in matchers.items():
            result = averaged(scene.name, method, "hit_percent", 100.0 * test.hits(matcher(test)))
            results.append(replace(result, parameter=parameters.get(method)))
        results += [chi_square_result(scene.name, [fit]) for fit in fits]
        pictures[f"stereo-{scene.name}-fits"] = plots.histograms(scene.name, fits)
        pictures[f"stereo-{scene.name}-disparity"] = plots.disparities(
            scene.left, scene.disparity, disparity_map(scene, model)
        )
        progress((number + 1) / len(folders))
    results = with_means(results)
    return Report(results, {"stereo-hits": plots.dots(results, "hit_percent"), **pictures})


def split_searches(scene: Scene, points: int, rng: np.random.Generator) -> tuple[Searches, Searches]:
    """Make training and test searches. A point's whole band lies in one stripe, so the two share no pixel."""
    height, width = scene.disparity.shape
    y, x = np.nonzero(np.isfinite(scene.disparity))
    target = x - scene.disparity[y, x]
    margin, stripe = RADIUS + SEARCH_RADIUS, max(1, min(STRIPE, height // 3))
    usable = ((y - margin) // stripe == (y + margin) // stripe) & (y + margin < height)
    usable &= (np.minimum(x, target) >= RADIUS) & (np.maximum(x, target) <= width - 1 - RADIUS)
    testing = y // stripe % 3 == rng.integers(3)
    train = rng.permutation(np.flatnonzero(usable & ~testing))[:TRAINING_POINTS]
    test = rng.permutation(np.flatnonzero(usable & testing))[:points]
    if len(train) < 10 or not len(test):
        raise BadInput(
            f"{scene.name}: too few known disparities ({len(train)} to train, {len(test)} to test). "
            f"It needs {3 * (2 * margin + 1)} rows or more; check the disparities' scale and the mask too."
        )
    left, right = templates_of(scene.left), templates_of(scene.right)
    across = right.shape[1]
    positions = np.indices(right.shape[:2], dtype=np.int32)[::-1].reshape(2, -1).T + RADIUS

    def searches(chosen: Indices) -> Searches:
        row = y[chosen] - RADIUS
        return Searches(
            candidates=right.reshape(len(positions), -1),
            positions=positions,
            queries=left[row, x[chosen] - RADIUS],
            spans=np.column_stack([row - SEARCH_RADIUS, row + SEARCH_RADIUS + 1]) * across,
            truths=np.column_stack([target[chosen], y[chosen]]),
            answers=row * across + np.rint(target[chosen]).astype(np.int64) - RADIUS,
        )

    return searches(train), searches(test)


def disparity_map(scene: Scene, model: PairSimilarity) -> Matrix:
    """Match each template in its own row, within the scene's range of disparities, without smoothing."""
    left, right = templates_of(scene.left), templates_of(scene.right)
    shifts = np.arange(np.floor(np.nanmin(scene.disparity)), np.ceil(np.nanmax(scene.disparity)) + 1).astype(
        int
    )
    step = int(np.ceil(np.sqrt(scene.disparity.size * len(shifts) / MAP_PAIRS)))
    columns = np.arange(0, left.shape[1], step)
    found = np.empty((len(left[::step]), len(columns)))
    for row, (left_row, right_row) in enumerate(zip(left[::step], right[::step], strict=True)):
        queries, candidates = (
            model.embed(left_row[columns].astype(float)),
            model.embed(right_row.astype(float)),
        )
        for part in np.array_split(np.arange(len(columns)), -(-len(columns) // 8)):
            wanted = np.clip(columns[part, None] - shifts, 0, len(right_row) - 1)
            scores = model.compare(candidates[wanted.min() : wanted.max() + 1], queries[part])
            found[row, part] = shifts[
                np.take_along_axis(scores, wanted - wanted.min(), axis=1).argmax(axis=1)
            ]
    return found
