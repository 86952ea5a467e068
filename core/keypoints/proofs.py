"""Choosing which pictures to verify for a query, and what a proof adds to a score."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from likelens.core.arrays import Indices, Vector
from likelens.core.images.decode import Crop

MIN_VOTES = 2.5
"""One good match gives this many."""
_BATCH = 12
_MIN_WANTED = 48


class Proof(NamedTuple):
    """That a picture shows the very thing that the query does."""

    box: Crop
    agreement: float
    """The correlation of their pixels, less if neither holds all of the other, as with two frames of a video."""

    def lift(self, score: float, trust: float = 1) -> float:
        """What to add to the score of the picture's regions. Fully trusted, the sum is 1 plus the agreement."""
        return round(trust * max(1 + self.agreement - score, 0), 5)


@dataclass(eq=False)
class Prover:
    """Verifies the candidates for one query as far as they are needed, and remembers the outcomes."""

    candidates: Indices
    """Keys, the most votes first."""
    verify: Callable[[list[int]], Mapping[int, Proof | None]]
    _known: dict[int, Proof | None] = field(default_factory=dict)

    @classmethod
    def of(
        cls, keys: Indices, votes: Vector, verify: Callable[[list[int]], Mapping[int, Proof | None]]
    ) -> "Prover":
        """Take the pictures with enough votes as candidates."""
        enough = votes >= MIN_VOTES
        return cls(keys[enough][np.lexsort((keys[enough], -votes[enough]))], verify)

    def among(self, keys: Iterable[int]) -> dict[int, Proof]:
        """Verify those of these pictures that are candidates."""
        return self._proofs(self.candidates[np.isin(self.candidates, list(keys))].tolist())

    def best(self, allowed: Indices | None, left_out: Indices, count: int) -> dict[int, Proof]:
        """Verify batches of the allowed candidates, until one holds no proof or `count` are found.

        Those that are left out take part, so that a later page reaches what the first would have.
        """
        candidates = (
            self.candidates if allowed is None else self.candidates[np.isin(self.candidates, allowed)]
        )
        found, hidden = dict[int, Proof](), set(left_out.tolist())
        for start in range(0, len(candidates), _BATCH):
            proofs = self._proofs(candidates[start : start + _BATCH].tolist())
            found |= {key: proof for key, proof in proofs.items() if key not in hidden}
            if not proofs or len(found) >= max(count, _MIN_WANTED):
                break
        return found

    def trust(self, liked: Iterable[int], disliked: Iterable[int]) -> float:
        """Tell from marks how far being the very same thing is what is wanted, from 0 to 1."""
        wrong = len(self.among(disliked))
        return 1 - wrong / (1 + wrong + len(self.among(liked))) if wrong else 1

    def _proofs(self, keys: list[int]) -> dict[int, Proof]:
        if unknown := [key for key in keys if key not in self._known]:
            self._known.update(dict.fromkeys(unknown) | dict(self.verify(unknown)))
        return {key: proof for key in keys if (proof := self._known[key])}
