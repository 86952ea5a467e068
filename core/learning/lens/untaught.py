"""The check that a lens does not harm subjects that it was not taught.

Such subjects have no marks, so whole concepts stand in for them: each is hidden from a fit in turn, and its
members must then find each other among the other concepts' members as well as they do without a lens.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.learning.lens.blend import Blend
from likelens.core.learning.lens.concepts import Concept
from likelens.core.learning.lens.fit import Fit, fit_concepts
from likelens.core.learning.lens.table import Table
from likelens.core.learning.lens.validation import Comparison, ValidationSet, average_precisions

_FOLDS = 3
_RANKED = 2000
_MOST_OF_A_CONCEPT = 40
_PROBES_A_FOLD = 200
_SAME_SUBJECT = 0.4
"""Concepts this similar are hidden together, and are not counted as irrelevant to each other."""

LOSS = 0.02
"""A query whose average precision falls by more than this is harmed."""
_MOST_HARMED = 0.1
_TOLERANCE = 0.002
"""The folds overstate a loss about threefold, as marked images are the easiest of their subject."""


@dataclass(frozen=True)
class Effect:
    """What a lens is estimated to do to the queries of untaught subjects."""

    queries: int
    gain: float
    """In mean average precision."""
    harmed: float
    """The share of them that lose more than `LOSS`."""

    @property
    def is_harmless(self) -> bool:
        """A large gain excuses more losers: unlinked parts of one subject then overtake each other, rightly."""
        return self.gain >= -_TOLERANCE and self.harmed <= max(_MOST_HARMED, self.gain)


@dataclass(frozen=True, eq=False)
class UntaughtFold(Comparison):
    """A fit, and probes from the concepts that it was not shown."""

    fit: Fit
    relevant: Mask
    counted: Mask
    """Shape (probes, rows), as is `relevant`: the rows known to be relevant or irrelevant."""
    baseline: Vector
    """Each probe's average precision without a lens."""

    def gains(self, blend: Blend) -> Vector:
        """Compute what each probe gains in average precision over no lens."""
        return average_precisions(self.under(self.fit, blend), self.relevant, self.counted) - self.baseline


def effect_of(blend: Blend, folds: Sequence[UntaughtFold], coverage: float) -> Effect:
    """Estimate a blend's effect in a collection of which the share `coverage` belongs to the concepts.

    Without directions, gains come from moving the concepts' members out of the way. Those are all that the folds
    rank, so in the collection a gain is smaller, whereas a query that is drawn to a wrong concept loses as much.
    """
    gains = np.concatenate([fold.gains(blend) for fold in folds])
    gain = np.where(gains > 0, (1 if blend.general else max(coverage, 0.1)) * gains, gains).mean()
    return Effect(len(gains), float(gain), float(np.mean(gains < -LOSS)))


def untaught_folds(
    table: Table,
    concepts: Sequence[Concept],
    similarity: Matrix,
    validation: ValidationSet,
    rng: np.random.Generator,
) -> list[UntaughtFold]:
    """Hide each subject in one fold. `similarity` is that of the first concepts. One subject gives no folds."""
    concepts = [concept for concept in concepts if len(concept.members) > 1]
    subjects = _subjects(similarity, len(concepts))
    count = min(len(np.unique(subjects)), _FOLDS)
    if count < 2:
        return []
    order = rng.permutation(len(concepts))
    drawn = [rng.permutation(concepts[place].members)[:_MOST_OF_A_CONCEPT] for place in order]
    drawn = drawn[: np.searchsorted(np.cumsum([len(members) for members in drawn]), _RANKED, "right")]
    rows, owners = np.concatenate(drawn), np.repeat(order[: len(drawn)], [len(members) for members in drawn])
    plain, fold_of = validation.plain_distances(rows), rng.permutation(subjects.max() + 1)[subjects] % count

    folds = []
    for fold in range(count):
        kept = [concept for concept, own in zip(concepts, fold_of, strict=True) if own != fold]
        marked = [part for concept in kept for part in (concept.members, concept.rejects)]
        fit = fit_concepts(table, kept, np.unique(np.concatenate([table.background, *marked])), rng)
        probes = rng.permutation(np.flatnonzero(fold_of[owners] == fold))[:_PROBES_A_FOLD]
        relevant = (owners[probes, None] == owners) & (probes[:, None] != np.arange(len(rows)))
        counted = relevant | (subjects[owners[probes], None] != subjects[owners])
        baseline = average_precisions(plain[probes], relevant, counted)
        folds.append(UntaughtFold(rows[probes], rows, plain[probes], fit, relevant, counted, baseline))
    return folds


def _subjects(similarity: Matrix, count: int) -> Indices:
    """Number `count` concepts from 0, giving the same number to those that average linkage joins."""
    from scipy.cluster.hierarchy import fcluster, linkage

    subjects = np.arange(count) + len(similarity) + 1
    if len(similarity) > 1:
        tree = linkage(1 - similarity[np.triu_indices(len(similarity), 1)], "average")
        subjects[: len(similarity)] = fcluster(tree, 1 - _SAME_SUBJECT, "distance")
    return np.unique(subjects, return_inverse=True)[1]
