"""From searches to an embedder: boosted directions, and on top of them a score for each concept."""

from collections.abc import Sequence

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector, unit_rows
from likelens.core.learning.lens.boosting import boost_directions, boost_groups, draw_pairs
from likelens.core.learning.lens.concepts import Concept, concept_similarity, indicator
from likelens.core.learning.lens.model import Embedder, nearness
from likelens.core.learning.lens.table import CHUNK, Table
from likelens.core.linalg import pca

WIDTH = 128
"""The most columns that a lens has."""
STOPS = (6, 12, 24)
"""The rounds after which held-out searches may stop the boosting."""
_PRINCIPAL = 256
"""Directions are sought among this many principal components of the weighted groups."""
_MOST_CONCEPTS = 256
_ANCHORS = 512
_NEIGHBOURHOOD = 5
_LIFT = 0.15
"""A constant beside the directions, so that scaling to unit length does not forget how far out a row lies."""
_RIDGE = 0.6
_OUTSIDER = 0.1
"""The weight, as a zero for every concept, of an image that is in none."""
_DIRECTIONS_IN_FIT = 0.7
_DIRECTIONS_IN_MIX = 0.4


class Learner:
    """Boosts a distance on one set of concepts, a round at a time. Their images and `hidden` are rows of the table.

    Nothing is learned about the `hidden` rows, not even that they belong to no concept.
    """

    def __init__(
        self, table: Table, concepts: Sequence[Concept], hidden: Indices, rng: np.random.Generator
    ) -> None:
        self._table, self._rng = table, rng
        self._shown = np.setdiff1d(np.arange(len(table.rows)), hidden)
        self._concepts = concepts
        pairs = draw_pairs(concepts, self._shown, rng)
        self.group_weights = boost_groups(table.rows, table.groups, table.prior, pairs)
        sizes = [columns.stop - columns.start for columns in table.groups]
        self._stretch = np.repeat(np.sqrt(self.group_weights), sizes).astype(np.float32)
        self._axes = self._stretch[:, None] * _leading_axes(
            table.rows[table.sample] * self._stretch, _PRINCIPAL
        )
        self._principal = table.rows @ self._axes
        self._rounds = boost_directions(self._principal, pairs, STOPS[-1])
        self._steps: list[Matrix] = []

    def embedder(self, rounds: int, concepts: bool) -> Embedder:
        """The boosted distance after `rounds` rounds, alone or with the largest concepts' scores beside it."""
        directions = self._directions(rounds)
        return self._with_concepts(directions) if concepts else directions

    def _directions(self, rounds: int) -> Embedder:
        while len(self._steps) < rounds and (step := next(self._rounds, None)) is not None:
            self._steps.append(step)
        size = self._axes.shape[1]
        steps = np.hstack(self._steps[:rounds] or [np.eye(size, dtype=np.float32)])
        seen = self._principal[self._table.sample] @ steps
        spread = float(np.sqrt(np.square(seen).sum(axis=1).mean())) or 1.0
        linear = self._axes @ (steps @ _leading_axes(seen, WIDTH - 1)) / spread
        linear = np.hstack([linear, np.zeros((len(linear), 1), np.float32)])
        width = linear.shape[1]
        lift = np.eye(width, dtype=np.float32)
        return Embedder(linear, _LIFT * lift[-1], lift[:0], lift[:, :0], lift)

    def _with_concepts(self, plain: Embedder) -> Embedder:
        table, concepts = self._table, self._concepts[:_MOST_CONCEPTS]
        members = indicator([concept.members for concept in concepts], len(table.rows))
        inside = np.asarray(members.any(axis=1))
        directions = unit_rows(table.rows @ plain.linear + plain.offset)
        anchors = _anchors(directions[inside], self._rng)
        values, vectors = np.linalg.eigh(nearness(anchors, anchors))
        whiten = vectors / np.sqrt(np.maximum(values, 0.01))
        extra = np.hstack([_DIRECTIONS_IN_FIT * directions, nearness(directions, anchors) @ whiten])

        weights = np.zeros(len(inside), np.float32)
        weights[self._shown] = np.where(inside[self._shown], 1, _OUTSIDER)
        slopes = self._ridge(extra, members, weights)
        cuts = np.cumsum([table.rows.shape[1], directions.shape[1], len(anchors)])
        by_row, by_direction, by_anchor, constant = np.vsplit(slopes, cuts)

        linear = np.hstack([plain.linear, self._stretch[:, None] * by_row])
        offset = np.concatenate([plain.offset, constant[0]])
        readout = np.vstack([_DIRECTIONS_IN_FIT * by_direction, whiten @ by_anchor])
        kin = np.eye(len(concepts)) if table.labelled else concept_similarity(concepts, self._principal)
        mix = _DIRECTIONS_IN_MIX * np.eye(directions.shape[1] + len(concepts), dtype=np.float32)
        mix[-len(concepts) :, -len(concepts) :] = _codes(kin)
        if len(mix) > WIDTH:
            wide = Embedder(linear, offset, anchors, readout, mix)
            mix = mix @ _leading_axes(wide.apply(table.rows[table.sample]), WIDTH)
        return Embedder(linear, offset, anchors, readout, mix)

    def _ridge(self, extra: Matrix, targets: Matrix, weights: Vector) -> Matrix:
        """Slopes of `targets` on the weighted groups, then on `extra`, then on a constant that is not shrunk."""
        from scipy.linalg import solve

        rows = self._table.rows
        size = rows.shape[1] + extra.shape[1] + 1
        gram, moments = np.diag([_RIDGE] * (size - 1) + [1e-3]), np.zeros((size, targets.shape[1]))
        for start in range(0, len(rows), CHUNK):
            chunk = slice(start, start + CHUNK)
            roots = np.sqrt(weights[chunk, None])
            inputs = np.hstack([rows[chunk] * self._stretch, extra[chunk], np.ones_like(roots)]) * roots
            gram += inputs.T @ inputs
            moments += inputs.T @ (targets[chunk] * roots)
        return np.asarray(solve(gram, moments, assume_a="pos", overwrite_a=True), dtype=np.float32)


def _leading_axes(rows: Matrix, count: int) -> Matrix:
    """Shape (columns, 1 to count): the axes through the origin along which the rows reach furthest."""
    values, axes = pca(rows)
    if not len(values):
        return np.eye(rows.shape[1], 1, dtype=np.float32)
    return np.asarray(axes[:, values > 1e-6 * values[0]][:, :count])


def _anchors(places: Matrix, rng: np.random.Generator) -> Matrix:
    """The unit means of random rows' nearest neighbours."""
    places = places[rng.permutation(len(places))[: 8 * _ANCHORS]]
    seeds, size = places[:_ANCHORS], min(_NEIGHBOURHOOD, len(places))
    return unit_rows(places[np.argpartition(seeds @ places.T, -size, axis=1)[:, -size:]].sum(axis=1))


def _codes(kin: Matrix) -> Matrix:
    """A unit row for each concept, whose products are as near to `kin` as rows can be."""
    values, vectors = np.linalg.eigh(kin)
    return unit_rows(vectors * np.sqrt(np.maximum(values, 0)))
