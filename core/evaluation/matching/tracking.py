"""Section 4.2 of Yu et al.: follow points from frame to frame with a 5 x 5 template in a 7 x 7 window."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage

from likelens.core.arrays import Indices, Mask, Matrix, Progress, no_progress
from likelens.core.errors import BadInput
from likelens.core.evaluation import plots
from likelens.core.evaluation.matching.clips import Clip, read_clip
from likelens.core.evaluation.matching.templates import (
    RADIUS,
    SEARCH_RADIUS,
    TOLERANCE,
    Matcher,
    Pixels,
    Searches,
    measure_matcher,
    similarity_matcher,
)
from likelens.core.evaluation.matching.training import (
    chi_square_result,
    fit_measures,
    learn_boosted,
    paper_matcher,
)
from likelens.core.evaluation.results import Curve, Report, Result, averaged, with_means
from likelens.core.measures.fit import Fit

FOLDS = 3
TRAINING_SEARCHES = 4000
NEARBY = 2
"""Pixels this close to a training point are taken to move with it, and train too."""


def run_tracking(
    folders: Sequence[Path], colour: bool, seed: int, progress: Progress = no_progress
) -> Report:
    """Measure each method's tracking error. Each third of the points, by position, is tracked after training on
    the rest."""
    results: list[Result] = []
    pictures: dict[str, bytes] = {}
    for number, folder in enumerate(folders):
        clip, rng = read_clip(folder, colour), np.random.default_rng(seed)
        tracks: dict[str, Matrix] = defaultdict(clip.points.copy)
        steps: dict[str, Matrix] = defaultdict(clip.points.copy)
        fits: dict[str, list[Fit]] = defaultdict(list)
        for fold, (training, tracked) in enumerate(split_points(clip)):
            train = training_searches(clip, training, rng)
            matchers = {}
            for fit in fit_measures(train):
                fits[fit.measure.name].append(fit)
                matchers[fit.measure.name] = measure_matcher(fit.measure, train.queries)
            model = learn_boosted(train, rng)
            matchers["paper"] = paper_matcher(train, rng)
            matchers["boosted"] = similarity_matcher(model.compare, model.embed)
            for method, matcher in matchers.items():
                tracks[method][:, tracked] = follow(clip, tracked, matcher)
                steps[method][:, tracked] = single_steps(clip, tracked, matcher)
            progress((number + (fold + 1) / FOLDS) / len(folders))
        own = [
            result for method in tracks for result in _results(clip, method, tracks[method], steps[method])
        ]
        results += own + [chi_square_result(clip.name, found) for found in fits.values()]
        pictures |= plots.curves("tracking", own)
        pictures[f"tracking-{clip.name}-fits"] = plots.histograms(
            clip.name, [found[0] for found in fits.values()]
        )
        drawn = {method: tracks[method] for method in ("l2", "paper", "boosted")}
        pictures[f"tracking-{clip.name}-tracks"] = plots.tracks(clip.frames[-1], clip.points, drawn)
    return Report(with_means(results), pictures)


def split_points(clip: Clip) -> Iterator[tuple[Mask, Mask]]:
    """Split into points to train on and points to track, so far apart that their windows share no pixel."""
    groups = cut_tree(linkage(clip.points[0], "ward"), min(FOLDS, clip.points.shape[1]))[:, 0]
    distances = np.abs(clip.points[:, :, None] - clip.points[:, None]).max(axis=-1).min(axis=0)
    for group in np.unique(groups):
        training = (distances[:, groups == group] > 2 * (RADIUS + SEARCH_RADIUS) + NEARBY).all(axis=1)
        if not training.any():
            raise BadInput(
                f"{clip.name}: the points are too close to train on some and track others. Add points more "
                f"than {2 * (RADIUS + SEARCH_RADIUS) + NEARBY} pixels from the rest."
            )
        yield training, groups == group


def training_searches(clip: Clip, training: Mask, rng: np.random.Generator) -> Searches:
    """Sample searches from one frame to the next, around the training points."""
    points = rng.choice(np.flatnonzero(training), TRAINING_SEARCHES)
    before = rng.integers(len(clip.frames) - 1, size=len(points))
    starts = np.rint(clip.points[before, points]).astype(np.int64) + rng.integers(
        -NEARBY, NEARBY + 1, (len(points), 2)
    )
    truths = starts + clip.points[before + 1, points] - clip.points[before, points]
    centres = np.rint(truths).astype(np.int64) + rng.integers(-1, 2, starts.shape)
    return _searches(clip, _templates(clip, before, starts), before + 1, centres, truths)


def follow(clip: Clip, tracked: Mask, matcher: Matcher) -> Matrix:
    """Track points through the clip, (frames, points, 2), from their true positions in the first frame only."""
    track = [clip.points[0, tracked]]
    for frame in range(1, len(clip.frames)):
        track.append(_step(clip, frame, track[-1], matcher))
    return np.array(track)


def single_steps(clip: Clip, tracked: Mask, matcher: Matcher) -> Matrix:
    """Track as `follow` does, but start each step from the true positions, so that errors do not add up."""
    truth = clip.points[:, tracked]
    return np.array(
        [truth[0], *(_step(clip, at + 1, positions, matcher) for at, positions in enumerate(truth[:-1]))]
    )


def _step(clip: Clip, frame: int, positions: Matrix, matcher: Matcher) -> Matrix:
    starts, now = np.rint(positions).astype(np.int64), np.full(len(positions), frame)
    searches = _searches(clip, _templates(clip, now - 1, starts), now, starts, positions)
    return np.asarray(positions + searches.positions[matcher(searches)] - starts)


def _searches(clip: Clip, queries: Pixels, frames: Indices, centres: Indices, truths: Matrix) -> Searches:
    window = _square(SEARCH_RADIUS)
    # Nearest first, so that a tie leaves a point where it is.
    positions = centres[:, None] + window[np.argsort(np.square(window).sum(axis=1), kind="stable")]
    starts = np.arange(len(queries)) * len(window)
    return Searches(
        candidates=_templates(clip, frames.repeat(len(window)), positions.reshape(-1, 2)),
        positions=positions.reshape(-1, 2),
        queries=queries,
        spans=np.column_stack([starts, starts + len(window)]),
        truths=truths,
        answers=starts + np.square(positions - truths[:, None]).sum(axis=-1).argmin(axis=1),
    )


def _templates(clip: Clip, frames: Indices, positions: Indices) -> Pixels:
    """A template for each frame and position. Beyond the border, the last pixel repeats."""
    height, width = clip.frames.shape[1:3]
    x, y = np.moveaxis(np.clip(positions[:, None] + _square(RADIUS), 0, (width - 1, height - 1)), -1, 0)
    return np.asarray(clip.frames[frames[:, None], y, x].reshape(len(positions), -1))


def _square(radius: int) -> Indices:
    """The (x, y) steps to each pixel of a square, row by row."""
    return np.indices((2 * radius + 1,) * 2)[::-1].reshape(2, -1).T - radius


def _results(clip: Clip, method: str, track: Matrix, steps: Matrix) -> list[Result]:
    """The intervals are over the points."""
    distances, misses = np.linalg.norm(track - clip.points, axis=-1)[1:], (steps - clip.points)[1:]
    curve = Curve.through("frame", "tracking_distance_px", range(1, len(track)), distances.mean(axis=1))
    return [
        replace(averaged(clip.name, method, "tracking_distance_px", distances.mean(axis=0)), curve=curve),
        averaged(clip.name, method, "step_distance_px", np.linalg.norm(misses, axis=-1).mean(axis=0)),
        averaged(
            clip.name, method, "hit_percent", 100 * (np.abs(misses) <= TOLERANCE).all(axis=-1).mean(axis=0)
        ),
    ]
