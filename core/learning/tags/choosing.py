"""Choosing the images to ask about: a sample that sharpens the count, and the doubtful ones."""

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector


def draw_sample(probabilities: Vector, count: int, rng: np.random.Generator) -> Indices:
    """Draw up to `count` different images, most probable first, by systematic sampling along their probabilities.

    An image's chance roughly follows its probability, as in DISCount, up to a peak near 0.4. The nearly certain ones
    would use up the sample of a large class, and say nothing of where it ends.
    """
    order = np.argsort(-probabilities, kind="stable")
    if count >= len(order):
        return order
    ordered = probabilities[order].astype(np.float64)
    weights = ordered**1.1 * (1 - ordered) ** 1.5 + 1e-12
    chances = weights * count / weights.sum()
    while chances.max() > 1:
        is_sure = chances >= 1
        chances = np.where(is_sure, 1, weights * (count - is_sure.sum()) / weights[~is_sure].sum())
    points = rng.uniform(1e-6, 1 - 1e-6) + np.arange(count)
    return order[np.searchsorted(np.cumsum(chances), points)]


def exclusive(probabilities: Matrix) -> Matrix:
    """Condition the probabilities (tags, images) of independent tags on no image having two of them."""
    odds = probabilities / (1 + 1e-6 - probabilities)
    return np.asarray(odds / (1 + odds.sum(axis=0)))


def doubt(probabilities: Matrix) -> Vector:
    """Measure, from 0 to 1, how close each image's two likeliest answers are: one of the tags, or none of them."""
    shares = exclusive(probabilities)
    second, first = np.partition(np.vstack([shares, 1 - shares.sum(axis=0)]), -2, axis=0)[-2:]
    return np.asarray(1 - (first - second))
