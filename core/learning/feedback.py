"""Learning within one search: boost a distance on the marked pairs, then weight the examples under it."""

import numpy as np

from likelens.core.arrays import Matrix, Vector
from likelens.core.errors import BadInput
from likelens.core.layout import EMBEDDING
from likelens.core.learning.boosting import Proposal, Round, balanced, boost
from likelens.core.learning.evidence import BACKGROUND_ROWS, Evidence
from likelens.core.learning.geometry import Geometry
from likelens.core.learning.rankers import Kernel, Nearest, Pull, Ranker, Source, squared_distances

__all__ = ["BACKGROUND_ROWS", "Evidence", "Ranker", "learn"]

_MOST_MARKS = 200


def learn(geometry: Geometry, evidence: Evidence) -> Ranker:
    """The same evidence always gives the same ranker."""
    marks = len(evidence.query) + len(evidence.relevant) + len(evidence.irrelevant)
    if evidence.direction is None and not marks:
        raise BadInput("There is nothing to search by. Give a picture, a text, a vector or a mark.")
    if evidence.direction is None and marks == len(evidence.query) == 1:
        return Nearest(geometry, evidence.query, np.ones(1), geometry.prior, (("query", 0),))
    if evidence.direction is not None and not marks:
        point = geometry.prepare_direction(evidence.direction)
        weights = np.zeros(geometry.width, np.float32)
        weights[geometry.columns[EMBEDDING]] = geometry.frame.axes[EMBEDDING].scale ** 2
        return Nearest(geometry, point[None], np.ones(1), weights, (("direction", None),))

    sources: list[Source] = []
    blocks = []
    for kind in ("query", "relevant", "irrelevant"):
        rows = getattr(evidence, kind)
        kept = range(len(rows))[-_MOST_MARKS:]
        sources += [(kind, index) for index in kept]
        blocks.append(rows[-_MOST_MARKS:])
    blocks.append(evidence.background[:64])
    sources += [("background", None)] * len(blocks[-1])
    examples = np.concatenate(blocks)
    liked, marked = len(blocks[0]) + len(blocks[1]), len(examples) - len(blocks[-1])

    weights = _boost_distance(geometry, examples, liked, marked)
    targets = (np.arange(len(examples)) < liked).astype(np.float64)
    ridge = np.where(np.arange(len(examples)) < marked, 0.05, 2.0)
    pull = None if evidence.direction is None else _pull(geometry, evidence.direction, evidence.background)
    if pull:
        targets -= 0.08 * pull(examples)
    elif not liked:
        targets[:marked] = -1
    similarities = np.exp(-squared_distances(examples, examples, weights))
    coefficients = np.linalg.solve(similarities + np.diag(ridge), targets)
    if pull:
        examples, coefficients = np.vstack([examples, pull.point]), np.append(coefficients, 0.08)
        sources.append(("direction", None))
    return Kernel(geometry, examples, coefficients, weights, tuple(sources), pull)


def _pull(geometry: Geometry, direction: Vector, background: Matrix) -> Pull:
    point, columns = geometry.prepare_direction(direction), geometry.columns[EMBEDDING]
    distances = np.square(background[:, columns] - point[columns]).sum(axis=1)
    mean = float(distances.mean()) if len(distances) else float(point @ point + 1)
    variance = (np.square(distances - mean).sum() + 4 * geometry.variances @ point**2) / (len(distances) + 1)
    return Pull(point, columns, mean, float(np.sqrt(variance)) or 1.0)


def _boost_distance(geometry: Geometry, examples: Matrix, liked: int, marked: int) -> Vector:
    bands = [band.columns for band in geometry.bands]
    spreads = np.array([geometry.variances[band].sum() for band in bands]) + 1e-6
    shares = np.array([geometry.prior[band.start] for band in bands]) * spreads + 0.03
    start = shares / shares.sum()
    first, second = np.triu_indices(liked, 1, min(len(examples), max(marked, liked + 30)))
    similar = second < liked
    weights = start.copy()
    if similar.any() and not similar.all():
        ones = np.ones(geometry.width, np.float32)
        distances = np.array(
            [squared_distances(examples[:liked, b], examples[:, b], ones[b])[first, second] for b in bands]
        ) / spreads[:, None].astype(np.float32)
        importance = balanced(similar)
        closeness = (distances @ importance)[:, None] - distances

        def reweigh(shown: Round) -> Proposal[Vector]:
            slopes = closeness @ (shown.signs * shown.weights) - 0.3 * (weights - start)
            curvatures = closeness**2 @ shown.curvatures + 0.3
            moves = np.maximum(0.5 * slopes / curvatures, -weights)
            moves[np.arange(len(moves)) != np.argmax(moves * slopes)] = 0
            return Proposal(moves, moves @ closeness)

        for step in boost(
            [reweigh], similar, 30, loss="logistic", importance=importance, start=start @ closeness
        ):
            weights += step
    weights += 0.1 * start
    sizes = [band.stop - band.start for band in bands]
    return np.repeat(0.35 * weights / weights.sum() / spreads, sizes).astype(np.float32)
