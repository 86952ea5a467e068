"""A collection as one detail search sees it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from likelens.app.index.details.snapshot import DetailSnapshot
from likelens.app.index.filters.clauses import Filter
from likelens.app.index.searchable import Hit, Searchable, all_passing
from likelens.app.index.segment import Record
from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.details.ranking import DetailRanker
from likelens.core.images.decode import Crop
from likelens.core.keypoints.proofs import Proof, Prover
from likelens.core.learning.feedback.learner import BACKGROUND_ROWS
from likelens.core.retrieval.scan import Scorer, top_indices


@dataclass(eq=False)
class DetailMatches:
    """A `Searchable` in which an image's row is that of its best part. Its scorer is always `ranker`'s."""

    images: Searchable
    """The index of whole pictures, for their metadata."""
    details: DetailSnapshot
    ranker: DetailRanker
    prover: Prover
    trust: float
    """How far a proof overrules the ranker, from 0 to 1."""
    verified: dict[int, tuple[Proof, float]] = field(default_factory=dict)
    """The proofs that `best` has used, each with what it added to a score."""
    is_fast = False

    @property
    def change(self) -> int:
        return min(self.images.change, self.details.change)

    @property
    def size(self) -> int:
        return self.images.size

    @property
    def can_filter_groups(self) -> bool:
        return self.images.can_filter_groups

    @property
    def background(self) -> Matrix:
        return self.ranker.match(self.details.background.sample[:BACKGROUND_ROWS])[1]

    def hits(self, keys: Indices) -> list[Hit]:
        return self.images.hits(keys)

    def listing(self, conditions: Filter, after: int, count: int) -> tuple[Indices, int]:
        return self.images.listing(conditions, after, count)

    @cached_property
    def _screened(self) -> Vector:
        return self.details.screen(self.ranker.probe)

    def best(self, scorer: Scorer, conditions: Filter, left_out: Indices, count: int) -> list[Hit]:
        allowed = ~np.isin(self.details.keys, left_out)
        passing = all_passing(self.images, conditions) if conditions else None
        if passing is not None:
            allowed &= np.isin(self.details.keys, passing)
        places, scores = self._scored(allowed, self.prover.best(passing, left_out, count), count)
        keys = self.details.keys[places]
        order = np.lexsort((keys, -scores))[:count]
        score_of = dict(zip(keys[order].tolist(), scores[order].tolist(), strict=True))
        found = {hit.key: hit for hit in self.images.hits(keys[order])}
        return [found[key]._replace(score=score) for key, score in score_of.items() if key in found]

    def _scored(self, allowed: Mask, proofs: dict[int, Proof], count: int) -> tuple[Indices, Vector]:
        """Shortlist the allowed places that may be among the best `count`, and score them and the proven ones."""
        places = np.flatnonzero(allowed)
        places = places[top_indices(self._screened[places], self.ranker.shortlist_size(count))]
        places = np.union1d(places, np.flatnonzero(np.isin(self.details.keys, list(proofs))))
        # Rounded, since copies must tie, and BLAS rounds a row differently by its place in a batch.
        scores = self.ranker.match(self.details.records(places))[0].round(5)
        for at, key in enumerate(self.details.keys[places].tolist()):
            if proof := proofs.get(key):
                self.verified[key] = proof, proof.lift(float(scores[at]), self.trust)
                scores[at] += self.verified[key][1]
        return places, scores.round(5)

    def rows(self, keys: Indices) -> tuple[Indices, Matrix]:
        found, records = self.details.find(keys)
        return found, self.ranker.match(records)[1]

    def records(self, keys: Indices) -> dict[int, Record]:
        return self.images.records(keys)

    def boxes(self, keys: Iterable[int]) -> dict[int, Crop]:
        """Box the part that matches in each of the images that exist."""
        found, records = self.details.find(np.fromiter(keys, np.int64))
        boxes = dict(zip(found.tolist(), self.ranker.boxes(records), strict=True))
        return boxes | {key: proof.box for key, (proof, _) in self.verified.items() if key in boxes}
