"""Fitting a lens to concepts: boosted directions, then a kernel ridge regression of each concept's members."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector, unit_rows
from likelens.core.learning.lens.blend import ConceptCodes
from likelens.core.learning.lens.boosting import boost_directions, boost_groups, draw_pairs
from likelens.core.learning.lens.concepts import Concept, concept_similarity, indicator
from likelens.core.learning.lens.model import Embedder, kernel, kernel_matrix
from likelens.core.learning.lens.table import CHUNK, Table
from likelens.core.linalg import pca

_ROUNDS = 12
_NARROW, _NARROW_ROUNDS = 16, 36
"""So few principal components cannot be overfitted, and need more rounds to undo very unequal scales."""
_DIRECTIONS = 128
_PRINCIPAL = 256
"""Directions are sought among this many principal components of the weighted groups."""
_MOST_CONCEPTS = 256
_ANCHORS = 384
_EXAMPLES = 768
_NEIGHBOURHOOD = 5
_LIFT = 0.15
"""A constant beside the directions, so that scaling to unit length does not forget how far out a row lies."""
_RIDGE = 1.0
_UNMARKED = 0.1
"""The weight, as a zero for every concept, of an image without a mark."""
_DIRECTIONS_IN_FIT = 0.7
_GRAPH_IN_FIT = 1.2
_SIMILARITY_POWERS = (1, 8)
"""The concepts' similarities are raised to these at a `diversity` of 0 and of 1. Among many subjects, two concepts
that look alike are seldom one."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A lens's parts, in terms of a table's rows. See `Lens`."""

    embedder: Embedder
    codes: ConceptCodes
    examples: Indices
    example_scores: Matrix
    group_weights: Vector
    rounds: int
    directions: Matrix
    """Of each row of the table, as are the scores."""
    scores: Matrix


def fit_concepts(table: Table, concepts: Sequence[Concept], shown: Indices, rng: np.random.Generator) -> Fit:
    """Fit to concepts, largest first, and to the `shown` rows, which hold their images and unmarked ones."""
    pairs = draw_pairs(concepts, shown, rng)
    group_weights = boost_groups(table.rows, table.groups, table.prior, pairs)
    sizes = [columns.stop - columns.start for columns in table.groups]
    stretch = np.repeat(np.sqrt(group_weights), sizes).astype(np.float32)
    axes = stretch[:, None] * _leading_axes(table.rows[table.sample] * stretch, _PRINCIPAL)
    principal = table.rows @ axes
    rounds = _NARROW_ROUNDS if axes.shape[1] <= _NARROW else _ROUNDS
    steps = np.hstack(
        list(boost_directions(principal, pairs, rounds)) or [np.eye(axes.shape[1], dtype=np.float32)]
    )
    seen = principal[table.sample] @ steps
    spread = float(np.sqrt(np.square(seen).sum(axis=1).mean())) or 1.0
    linear = np.pad(axes @ (steps @ _leading_axes(seen, _DIRECTIONS - 1)) / spread, ((0, 0), (0, 1)))
    lift = _LIFT * np.eye(linear.shape[1], dtype=np.float32)[-1]
    directions = unit_rows(table.rows @ linear + lift)

    weights = np.zeros(len(table.rows), np.float32)
    weights[shown] = _UNMARKED
    weights[np.concatenate([rows for concept in concepts for rows in (concept.members, concept.rejects)])] = 1
    concepts = [concept for concept in concepts[:_MOST_CONCEPTS] if len(concept.members) > 1] or concepts[:1]
    members = indicator([concept.members for concept in concepts], len(table.rows))
    anchors = _anchors(directions[members.any(axis=1)], rng)
    used = np.flatnonzero(weights)
    examples = rng.choice(used, min(len(used), _EXAMPLES), False, weights[used] / weights[used].sum())
    places = table.smoothed[examples]

    def inputs(rows: Indices) -> Matrix:
        near = kernel(directions[rows], anchors), kernel(table.smoothed[rows], places)
        return np.hstack([table.rows[rows] * stretch, directions[rows], *near, np.ones((len(rows), 1), "f")])

    penalties = [
        np.eye(len(stretch)),
        np.eye(len(lift)) / _DIRECTIONS_IN_FIT**2,
        kernel_matrix(anchors),
        kernel_matrix(places) / _GRAPH_IN_FIT**2,
        np.full((1, 1), 1e-3),
    ]
    by_row, by_direction, by_anchor, by_example, constant = _ridge(inputs, members, weights, penalties)
    embedder = Embedder(
        np.hstack([linear, stretch[:, None] * by_row]),
        np.concatenate([lift, constant[0]]),
        anchors,
        np.vstack([by_direction, by_anchor]),
    )
    scores = members  # its memory is used again
    power = float(np.interp(table.diversity, [0, 1], _SIMILARITY_POWERS))
    similarity = (
        np.eye(len(concepts), dtype=np.float32)
        if table.labelled
        else concept_similarity(concepts, principal, directions, table.smoothed) ** power
    )
    for start in range(0, len(table.rows), CHUNK):
        chunk = slice(start, start + CHUNK)
        graph_scores = kernel(table.smoothed[chunk], places) @ by_example
        scores[chunk] = embedder.apply(table.rows[chunk], graph_scores)[1]
    example_scores = (kernel_matrix(places) @ by_example).astype(np.float32)
    return Fit(
        embedder,
        ConceptCodes(similarity),
        examples,
        example_scores,
        group_weights,
        rounds,
        directions,
        scores,
    )


def _ridge(
    inputs: Callable[[Indices], Matrix], targets: Matrix, weights: Vector, penalties: Sequence[Matrix]
) -> list[Matrix]:
    """Solve a weighted ridge regression in chunks. Returns the slopes of each penalty's run of inputs."""
    from scipy.linalg import block_diag, solve

    gram = _RIDGE * block_diag(*penalties)
    moments, used = np.zeros((len(gram), targets.shape[1])), np.flatnonzero(weights)
    for rows in np.split(used, range(CHUNK, len(used), CHUNK)):
        roots = np.sqrt(weights[rows, None])
        weighted = inputs(rows) * roots
        gram += weighted.T @ weighted
        moments += weighted.T @ (targets[rows] * roots)
    slopes = solve(gram, moments, assume_a="sym", overwrite_a=True).astype(np.float32)
    return np.vsplit(slopes, np.cumsum([len(penalty) for penalty in penalties[:-1]]))


def _leading_axes(rows: Matrix, count: int) -> Matrix:
    """Find 1 to `count` axes through the origin along which the rows reach furthest."""
    values, axes = pca(rows)
    if not len(values):
        return np.eye(rows.shape[1], 1, dtype=np.float32)
    return np.asarray(axes[:, values > 1e-6 * values[0]][:, :count])


def _anchors(places: Matrix, rng: np.random.Generator) -> Matrix:
    """Return the unit means of random rows' nearest neighbours."""
    places = places[rng.permutation(len(places))[: 8 * _ANCHORS]]
    seeds, size = places[:_ANCHORS], min(_NEIGHBOURHOOD, len(places))
    return unit_rows(places[np.argpartition(seeds @ places.T, -size, axis=1)[:, -size:]].sum(axis=1))
