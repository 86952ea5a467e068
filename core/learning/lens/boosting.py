"""The boosted distance inside a lens: first a weight for each feature group, then learned directions."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.learning.boosting import Proposal, Round, balanced, boost
from likelens.core.learning.lens.concepts import Concept
from likelens.core.learning.pairs import Pairs

_PAIRS = (4000, 16_000)
"""The least and the most pairs that are drawn of each kind."""
_GROUP_ROUNDS = 40
_GROUP_PRIOR = 0.5
_DIRECTIONS_A_ROUND = 16
_SHRINKAGE = 2.0
"""Added to the similar pairs' scatter, in units of its mean eigenvalue."""
_LEARNING_RATE = 0.5
_TINY = 1e-12


def draw_pairs(concepts: Sequence[Concept], pool: Indices, rng: np.random.Generator) -> Pairs:
    """Draw pairs of the rows in `pool`.

    Similar: two members of a concept. Dissimilar: a member, and in equal parts
    an image that its concept rejects or any image outside the concept.
    """
    members = np.concatenate([concept.members for concept in concepts])
    rejects = np.concatenate([concept.rejects for concept in concepts])
    sizes = np.array([len(concept.members) for concept in concepts])
    starts = np.cumsum(sizes) - sizes
    homes = np.repeat(np.arange(len(concepts)), sizes)
    rejecters = np.repeat(np.arange(len(concepts)), [len(concept.rejects) for concept in concepts])
    wanted = int(np.clip(2 * len(members), *_PAIRS))

    def some(places: Indices, size: int) -> Indices:
        return rng.choice(places, size) if len(places) else places

    one = some(np.flatnonzero(sizes[homes] > 1), wanted)
    home = homes[one]
    other = starts[home] + (one - starts[home] + rng.integers(1, sizes[home])) % sizes[home]
    rejected = some(np.arange(len(rejects)), wanted // 2)
    rejecting = starts[rejecters[rejected]] + rng.integers(sizes[rejecters[rejected]])
    known, outsider = some(np.arange(len(members)), wanted // 2), some(pool, wanted // 2)
    count = int(pool.max()) + 1
    outside = ~np.isin(homes[known] * count + outsider, homes * count + members)

    first = members[np.concatenate([one, rejecting, known[outside]])]
    second = np.concatenate([members[other], rejects[rejected], outsider[outside]])
    return Pairs(first, second, np.arange(len(first)) < len(one))


def pair_gaps(rows: Matrix, pairs: Pairs) -> Matrix:
    """Compute the difference between the rows of each pair."""
    gaps = rows[pairs.candidates]
    gaps -= rows[pairs.queries]
    return gaps


def boost_groups(rows: Matrix, groups: Sequence[slice], prior: Vector, pairs: Pairs) -> Vector:
    """Learn a weight for each group of columns, summing to 1. Each weak learner offers one group's distance."""
    distances = [np.square(pair_gaps(rows[:, columns], pairs)).sum(axis=1) for columns in groups]
    weights = np.zeros(len(groups))

    def offer(group: int, state: Round) -> Proposal[tuple[int, float]]:
        amount, change = _newton_step(distances[group], state, least=-weights[group])
        return Proposal((group, amount), change)

    learners = [partial(offer, group) for group in range(len(groups))]
    rounds = _GROUP_ROUNDS if len(groups) > 1 else 0
    for group, amount in boost(
        learners, pairs.similar, rounds, loss="logistic", importance=balanced(pairs.similar)
    ):
        weights[group] += amount
    weights = weights / (weights.sum() + _TINY) + _GROUP_PRIOR * prior / prior.sum()
    return np.asarray(weights / weights.sum())


def boost_directions(rows: Matrix, pairs: Pairs, rounds: int) -> Iterator[Matrix]:
    """Yield each round's few directions, which best separate the dissimilar pairs from the similar ones.

    The pairs count as the earlier rounds have weighted them. Squared distances along them add up.
    """
    from scipy.linalg import eigh

    gaps, size = pair_gaps(rows, pairs), rows.shape[1]

    def offer(state: Round) -> Proposal[Matrix] | None:
        within, between = (
            _scatter(gaps[kind], state.weights[kind]) for kind in (pairs.similar, ~pairs.similar)
        )
        floor = _SHRINKAGE * (np.trace(within) + 1e-3 * np.trace(between)) / size + _TINY
        best = (max(size - _DIRECTIONS_A_ROUND, 0), size - 1)
        gains, axes = eigh(between - within, within + floor * np.eye(size), subset_by_index=best)
        gains = np.maximum(gains, 0)
        axes = (axes * np.sqrt(gains / (1 + gains))).astype(np.float32)
        amount, change = _newton_step(np.square(gaps @ axes).sum(axis=1), state, least=0)
        return Proposal(axes * amount**0.5, change) if amount > 0 else None

    return boost([offer], pairs.similar, rounds, loss="logistic", importance=balanced(pairs.similar))


def _scatter(gaps: Matrix, weights: Vector) -> Matrix:
    weighted = gaps * np.sqrt(weights / (weights.sum() + _TINY)).astype(np.float32)[:, None]
    return np.asarray(weighted.T @ weighted, dtype=np.float64)


def _newton_step(distances: Vector, state: Round, least: float) -> tuple[float, Vector]:
    """Find how much of a weak distance to add, and what that and a moved threshold do to the pairs' scores."""
    slopes, curvature = state.signs * state.weights, state.curvatures.sum()
    closeness = distances @ state.curvatures / curvature - distances
    amount = max(_LEARNING_RATE * (closeness @ slopes) / (closeness**2 @ state.curvatures + _TINY), least)
    return float(amount), amount * closeness + _LEARNING_RATE * slopes.sum() / curvature
