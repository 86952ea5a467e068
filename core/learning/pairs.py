"""Labelled pairs, as row numbers into one matrix, and how they are drawn from classes."""

from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Indices, Mask, Matrix
from likelens.core.errors import BadInput


@dataclass(frozen=True)
class Pairs:
    """Ordered pairs of row numbers, each labelled similar or not."""

    candidates: Indices
    queries: Indices
    similar: Mask

    def __len__(self) -> int:
        return len(self.similar)

    def take(self, which: Indices | Mask) -> "Pairs":
        return Pairs(self.candidates[which], self.queries[which], self.similar[which])


def check_training_data(rows: Matrix, *, has_both_kinds: bool) -> None:
    """Refuse rows that are not finite, or that lack either similar or dissimilar pairs."""
    if not has_both_kinds:
        raise BadInput(
            "Too little to learn from: the training rows need two classes, and two rows in one of them."
        )
    if not np.isfinite(rows).all():
        raise BadInput("The rows hold NaN or infinity; fill those values in first.")


def pairs_of_classes(labels: Indices, limit: int, rng: np.random.Generator) -> Pairs:
    """Sample up to `limit` ordered pairs of different rows, half of them from within a class.

    If there are too few similar or dissimilar pairs, all of those are given. Time and memory do not grow with the
    square of the rows.
    """
    order = np.argsort(labels, kind="stable")
    starts = np.searchsorted(labels[order], labels[order], side="left")
    sizes = np.searchsorted(labels[order], labels[order], side="right") - starts

    def draw(partners: Indices) -> tuple[Indices, Indices]:
        """Positions in `order`, each with the number of one of its partners."""
        ends = np.cumsum(partners)
        drawn = rng.choice(ends[-1], min(int(ends[-1]), limit // 2), replace=False)
        first = np.searchsorted(ends, drawn, side="right")
        return first, drawn - ends[first] + partners[first]

    similar, within = draw(sizes - 1)
    within = within + starts[similar]
    dissimilar, outside = draw(len(labels) - sizes)
    candidates = np.r_[
        within + (within >= similar), outside + sizes[dissimilar] * (outside >= starts[dissimilar])
    ]
    return Pairs(
        order[candidates], order[np.r_[similar, dissimilar]], np.arange(len(candidates)) < len(similar)
    )
