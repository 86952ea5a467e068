"""The boosted distance of Yu et al. 2008 as published: stumps on one measure of one element at a time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from likelens.core.arrays import Matrix, Vector
from likelens.core.errors import BadInput
from likelens.core.learning.pairs import Pairs
from likelens.core.learning.paper.bins import Binned, bin_columns
from likelens.core.learning.paper.stumps import Stump, boost_stumps
from likelens.core.measures.measure import BLOCK_CELLS, Distance, Measure
from likelens.core.measures.table import get_measure

ROUNDS = 100
MEASURES = ("l1", "harmonic", "geometric", "generalised-harmonic-2", "generalised-geometric")
"""A stump sees only order, so L2, Minkowski and Cauchy would repeat L1."""
SIGNED_DIFFERENCE = Measure("difference", np.subtract)
"""What section 4.3 calls L1. It can be negative, so it is not in the table of measures."""

FEEDBACK_PAIRS = 1500
FEEDBACK_EXAMPLES = 32
"""A candidate is scored against at most this many relevant rows."""
MIN_IRRELEVANT = 30
"""Random rows of the collection serve as irrelevant ones, up to this many in all."""


@dataclass(frozen=True)
class Vote:
    """A stump on the element `stump.column`, under a measure fitted on that element."""

    distance: Distance
    stump: Stump


@dataclass(frozen=True)
class PaperModel:
    """The boosted similarity H(d), a sum of stumps' votes."""

    votes: tuple[Vote, ...]

    def first(self, rounds: int) -> "PaperModel":
        """Keep only the first rounds."""
        return PaperModel(self.votes[:rounds])

    def similarity(self, candidates: Matrix, queries: Matrix) -> Matrix:
        """Compute H(d) of every query with every candidate: (queries, candidates), higher is closer."""
        by_column: dict[int, list[Vote]] = defaultdict(list)
        for vote in self.votes:
            by_column[vote.stump.column].append(vote)
        total = np.zeros((len(queries), len(candidates)))
        for column, votes in by_column.items():
            # Pixels and categories take few values, so each pair of distinct values is judged once.
            x, x_at = np.unique(candidates[:, column], return_inverse=True)
            m, m_at = np.unique(queries[:, column], return_inverse=True)
            table = np.zeros((len(m), len(x)))
            for vote in votes:
                table += vote.stump.vote(_to_float32(vote.distance.elements(x[None, :], m[:, None])))
            total += table.take(x_at, axis=1).take(m_at, axis=0)
        return total


def train_paper(
    rows: Matrix, pairs: Pairs, measures: Sequence[Measure] | None = None, rounds: int = ROUNDS
) -> PaperModel:
    """Boost stumps over every element of the pairs' rows, under each of the `measures`."""
    if not len(pairs):
        return PaperModel(())
    measures = measures or [get_measure(name) for name in MEASURES]
    varying = np.flatnonzero(np.ptp(rows, axis=0) > 0)
    # On an element with two values, every measure splits the pairs as the first one does, or by direction.
    graded = np.flatnonzero(((rows > rows.min(axis=0)) & (rows < rows.max(axis=0))).any(axis=0))
    width = max(1, 4 * BLOCK_CELLS // len(pairs))
    sources: list[tuple[Measure, int]] = []
    parts = []
    for number, measure in enumerate(measures):
        columns = graded if number else varying
        for start in range(0, len(columns), width):
            block = rows[:, columns[start : start + width]]
            values = measure.fit(block).elements(block[pairs.candidates], block[pairs.queries])
            parts.append(bin_columns(_to_float32(values)))
        sources += [(measure, int(column)) for column in columns]
    if not parts:
        return PaperModel(())
    binned = Binned(np.hstack([part.codes for part in parts]), np.hstack([part.edges for part in parts]))
    votes = []
    for stump in boost_stumps(binned, pairs.similar, rounds):
        measure, column = sources[stump.column]
        votes.append(Vote(measure.fit(rows[:, [column]]), replace(stump, column=column)))
    return PaperModel(tuple(votes))


@dataclass(frozen=True)
class PaperRanker:
    """A search's ranking by the paper's model."""

    model: PaperModel
    examples: Matrix

    def score(self, rows: Matrix) -> Vector:
        """Average H(d) to the relevant rows. L1 to their median breaks ties, and ranks alone if there is no
        stump."""
        distances = (
            get_measure("l1").fit(self.examples).pairwise(rows, np.median(self.examples, axis=0)[None])[0]
        )
        if not self.model.votes:
            return np.asarray(-distances)
        return np.asarray(
            self.model.similarity(rows, self.examples).mean(axis=0) - 1e-6 * np.log1p(distances)
        )

    def summary(self) -> dict[str, Any]:
        """Describe the model for a search's answer, as JSON data."""
        votes = self.model.votes
        measures: dict[str, float] = defaultdict(float)
        for vote in votes:
            measures[vote.distance.measure.label] += vote.stump.weight / sum(v.stump.weight for v in votes)
        elements = sorted({vote.stump.column for vote in votes})
        return {"learner": "paper", "rounds": len(votes), "measures": dict(measures), "elements": elements}


def learn_paper(relevant: Matrix, irrelevant: Matrix, background: Matrix) -> PaperRanker:
    """Learn from one search's raw rows: relevant with relevant is similar, irrelevant with relevant is not.

    One relevant row makes no similar pair, so the ranking is then by L1. The same rows give the same ranker.
    """
    if not len(relevant):
        raise BadInput("The paper's learner needs a picture to start from: a query image or a relevant mark.")
    relevant = _subsample(relevant, FEEDBACK_PAIRS // 4)
    examples = _subsample(relevant, FEEDBACK_EXAMPLES)
    known = {row.tobytes() for row in relevant}
    unmarked = [row for row in background[: 2 * MIN_IRRELEVANT] if row.tobytes() not in known]
    random_negatives = unmarked[: max(MIN_IRRELEVANT - len(irrelevant), 0)]
    rows = np.vstack([relevant, *_subsample(irrelevant, FEEDBACK_PAIRS // 4), *random_negatives])
    if len(relevant) < 2 or len(rows) == len(relevant):
        return PaperRanker(PaperModel(()), examples)
    candidates, queries = np.nonzero(~np.eye(len(rows), len(relevant), dtype=bool))
    pairs = Pairs(candidates, queries, candidates < len(relevant))
    kinds = (np.flatnonzero(pairs.similar), np.flatnonzero(~pairs.similar))
    kept = np.concatenate([_subsample(kind, FEEDBACK_PAIRS // 2) for kind in kinds])
    return PaperRanker(train_paper(rows, pairs.take(kept)), examples)


def _subsample(items: Any, limit: int) -> Any:
    """At most `limit` items of an array, evenly spaced."""
    return items if len(items) <= limit else items[np.linspace(0, len(items) - 1, limit).astype(int)]


def _to_float32(values: Matrix) -> Matrix:
    largest = np.finfo(np.float32).max
    return np.asarray(np.clip(values, -largest, largest), dtype=np.float32)
