"""Fitting a tag: learning its search's ranker, scoring every image, and calibrating the scores."""

import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from likelens.app.index.searchable import Searchable, all_passing
from likelens.app.index.snapshot import Snapshot
from likelens.app.runtime import Runtime
from likelens.app.services.search.queries import in_current_space
from likelens.app.services.search.ranking import NothingLiked, Ranking, learn_ranking
from likelens.app.services.tags.knowledge import Knowledge, label_filters
from likelens.core.arrays import Indices, Vector, pack, unpack
from likelens.core.learning.feedback.learner import MOST_MARKS, Ranker
from likelens.core.learning.tags.calibration import Calibration, Verdicts, calibrate
from likelens.core.learning.tags.held_out import held_out_scores
from likelens.core.retrieval.sweep import sweep

_ROWS_PER_READ = 4_096


@dataclass(frozen=True)
class Fitted:
    """A tag's calibration, and the score of every image. One that the ranker learned from has its held-out score."""

    calibration: Calibration
    keys: Indices
    """Sorted."""
    scores: Vector

    def to_bytes(self) -> bytes:
        """Serialise it with a checksum. The keys are stored as the steps between them, which are nearly all 1."""
        steps = zlib.compress(np.diff(self.keys, prepend=0).astype("<i8").tobytes(), 1)
        arrays = {"steps": np.frombuffer(steps, np.uint8), "scores": self.scores}
        return zlib.compress(pack(arrays | self.calibration.to_arrays()), 0)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self | None:
        """Read what `to_bytes` wrote, or return None if it is damaged."""
        with suppress(zlib.error):
            arrays = unpack(zlib.decompress(data))
            keys = np.frombuffer(zlib.decompress(arrays["steps"].data), "<i8").cumsum()
            return cls(Calibration.from_arrays(arrays), keys, arrays["scores"])
        return None


def learn_tag(runtime: Runtime, knowledge: Knowledge) -> Ranking | None:
    """Learn the ranker that the tag's search has, from a field's labels too. None if nothing is liked."""
    collection, marks = knowledge.collection, knowledge.marks
    search = in_current_space(runtime, collection, knowledge.search)
    with suppress(NothingLiked):
        if not knowledge.tag.labels:
            return learn_ranking(runtime, collection, search, marks, {})
        # A sample of the labels, and then also the non-members that a ranker of those takes for members.
        search, (members, others) = replace(search, like_keys=[]), knowledge.labelled
        labels = dict.fromkeys(_spread(members, MOST_MARKS), True) | dict.fromkeys(
            _spread(others, MOST_MARKS // 2), False
        )
        first = learn_ranking(runtime, collection, search, labels | marks, {})
        left_out = np.array([*labels, *marks], np.int64)
        hits = first.snapshot.best(
            first.scorer, label_filters(knowledge.tag.labels)[1], left_out, MOST_MARKS // 2
        )
        return learn_ranking(
            runtime, collection, search, labels | {hit.key: False for hit in hits} | marks, {}
        )
    return None


def fit(knowledge: Knowledge, ranking: Ranking) -> Fitted:
    """Score all images, and calibrate the scores on the marks and the labels."""
    assert isinstance(ranking.scorer, Ranker) and ranking.evidence
    keys, scores = _score_all(ranking.snapshot, ranking.scorer)
    held_out = held_out_scores(ranking.scorer.space, ranking.evidence)
    taught = np.array(
        [key or 0 for kind in ("query", "relevant", "irrelevant") for key in ranking.keys[kind]], np.int64
    )
    is_scored = ~np.isnan(held_out) & np.isin(taught, keys)
    scores[keys.searchsorted(taught[is_scored])] = held_out[is_scored]

    known, verdicts = knowledge.known
    is_usable = np.isin(known, keys) & ~np.isin(known, taught[~is_scored])
    is_example = np.isin(known, list(knowledge.examples.keys() - knowledge.marks.keys()))
    examples, judged = known[is_usable & is_example], known[is_usable & ~is_example]
    marks = Verdicts(
        scores[keys.searchsorted(judged)], verdicts[is_usable & ~is_example], np.isin(judged, knowledge.drawn)
    )
    by_words = ranking.evidence.scale is not None and not len(taught)
    unmarked = scores[~np.isin(keys, known)]
    return Fitted(
        calibrate(unmarked, scores[keys.searchsorted(examples)], marks, by_words=by_words), keys, scores
    )


def score_keys(snapshot: Searchable, ranker: Ranker, keys: Indices) -> tuple[Indices, Vector]:
    """Score those of some images that exist. Returns their keys, in the order given, and their scores."""
    found: list[Indices] = [keys[:0]]
    scores: list[Vector] = [np.empty(0, np.float32)]
    for start in range(0, len(keys), _ROWS_PER_READ):
        existing, rows = snapshot.rows(keys[start : start + _ROWS_PER_READ])
        found.append(existing)
        scores.append(ranker.score(rows).astype(np.float32))
    return np.concatenate(found), np.concatenate(scores)


def _score_all(snapshot: Searchable, ranker: Ranker) -> tuple[Indices, Vector]:
    if not isinstance(snapshot, Snapshot) or not snapshot.parts:  # Qdrant holds no whole rows
        return score_keys(snapshot, ranker, all_passing(snapshot, ()))
    parts = [(part.segment, ... if part.alive is None else part.alive) for part in snapshot.parts]
    keys = np.concatenate([segment.keys[alive] for segment, alive in parts])
    scores = np.concatenate([sweep(segment.rows, ranker)[alive] for segment, alive in parts])
    order = np.argsort(keys, kind="stable")
    return keys[order], scores[order]


def _spread(keys: Indices, count: int) -> list[int]:
    """Pick up to `count` keys by a hash, so that most of them stay when others are added."""
    picked: list[int] = keys[np.argsort(keys * 2654435761 % 2**32)[:count]].tolist()
    return picked
