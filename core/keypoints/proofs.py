"""Choosing which pictures to verify for a query, and what a proof adds to a score."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from likelens.core.arrays import Indices, Vector
from likelens.core.images.decode import Crop

MIN_VOTES = 2.5
"""One good match gives this many."""
_BATCH, _PATIENCE = 12, 8
"""Candidates are verified in batches, until so many at the end of one have failed."""
_STRONG_VOTES, _MOST_STRONG = 18, 60
"""Chance seldom gives so many votes. Other shots of a thing do, and fail, so up to this many are all tried."""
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
    votes: Vector
    verify: Callable[[list[int]], Mapping[int, Proof | None]]
    _known: dict[int, Proof | None] = field(default_factory=dict)

    @classmethod
    def of(
        cls, keys: Indices, votes: Vector, verify: Callable[[list[int]], Mapping[int, Proof | None]]
    ) -> "Prover":
        """Take the pictures with enough votes as candidates."""
        enough = np.flatnonzero(votes >= MIN_VOTES)
        order = enough[np.lexsort((keys[enough], -votes[enough]))]
        return cls(keys[order], votes[order], verify)

    def among(self, keys: Iterable[int]) -> dict[int, Proof]:
        """Verify those of these pictures that are candidates."""
        return self._proofs(self.candidates[np.isin(self.candidates, list(keys))].tolist())

    def best(self, allowed: Indices | None, left_out: Indices, count: int) -> dict[int, Proof]:
        """Verify batches of the allowed candidates, until proofs run out or `count` are found.

        Those that are left out take part, so that a later page reaches what the first would have.
        """
        kept = slice(None) if allowed is None else np.isin(self.candidates, allowed)
        candidates = self.candidates[kept]
        strong = np.count_nonzero(self.votes[kept][:_MOST_STRONG] >= _STRONG_VOTES)
        found, hidden = dict[int, Proof](), set(left_out.tolist())
        for start in range(0, len(candidates), _BATCH):
            batch = candidates[start : start + _BATCH].tolist()
            proofs = self._proofs(batch)
            found |= {key: proof for key, proof in proofs.items() if key not in hidden}
            has_run_out = start + _BATCH >= strong and proofs.keys().isdisjoint(batch[-_PATIENCE:])
            if has_run_out or len(found) >= max(count, _MIN_WANTED):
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
