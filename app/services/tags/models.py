"""A tag's model, kept up to date: fitted again when its marks change, and extended to the images that arrive.

A fit is stored, so that all processes decide alike and none repeats it. Later images are scored on demand.
"""

import threading
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from likelens.app.runtime import Runtime
from likelens.app.services.search.ranking import Ranking
from likelens.app.services.tags.fitting import Fitted, fit, learn_tag, score_keys
from likelens.app.services.tags.knowledge import Knowledge, read_knowledge
from likelens.app.storage.queries.content.changes import removed_keys, resumable
from likelens.app.storage.queries.content.images import keys_changed_since
from likelens.app.storage.queries.feedback import tags
from likelens.app.storage.queries.feedback.tags import ModelStamp, TagRow
from likelens.core.arrays import Indices, Mask, Matrix, Vector, places_in
from likelens.core.errors import Unavailable
from likelens.core.learning.feedback.learner import Ranker
from likelens.core.learning.tags.calibration import Remaining

_DRIFT = 0.1
"""A tag is fitted again once this share of the collection's vectors has been written or removed."""


@dataclass
class _Held:
    """What a process holds of one tag."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    basis: str = ""
    """That of the ranker."""
    ranker: Ranker | None = None
    stamp: ModelStamp | None = None
    fitted: Fitted | None = None
    change: int = 0
    """The change up to which `fitted` has been extended."""
    model: "TagModel | None" = None
    """The last that was handed out, which has cached its sums."""


@dataclass(frozen=True)
class Decisions:
    """What a tag says of images, which are in the order of their keys."""

    keys: Indices
    predicted: Vector
    """The probability by the model alone. For a marked image it is that of a model without its mark."""
    marked: Mask
    """Whether an example, a mark or a label decides."""
    applies: Mask

    @cached_property
    def probabilities(self) -> Vector:
        """`predicted`, but 1 or 0 where a mark decides."""
        return np.where(self.marked, self.applies, self.predicted).astype(np.float32)


@dataclass(frozen=True)
class TagModel:
    """A tag as of one moment. An album has no ranker, nor has a tag whose liked images are all gone."""

    knowledge: Knowledge
    ranker: Ranker | None
    fitted: Fitted | None

    @property
    def threshold(self) -> float:
        return self.fitted.calibration.threshold if self.fitted else 0.5

    def decide(self, keys: Indices | None = None) -> Decisions:
        """Decide on some images, given sorted; by default on all that it has a score or a mark for."""
        known, verdicts = self.knowledge.known
        predicted: Vector
        if keys is None and self.fitted:
            keys, predicted = self.fitted.keys, self.fitted.calibration.probabilities(self.fitted.scores)
        else:
            keys = known if keys is None else keys
            predicted = np.zeros(len(keys), np.float32)
            if self.fitted:
                places, is_scored = _find(self.fitted.keys, keys)
                predicted[is_scored] = self.fitted.calibration.probabilities(self.fitted.scores[places])
        places, is_there = _find(keys, known)
        marked, applies = np.zeros(len(keys), bool), predicted >= self.threshold
        marked[places], applies[places] = True, verdicts[is_there]
        return Decisions(keys, predicted, marked, applies)

    @cached_property
    def members(self) -> tuple[Indices, float | None]:
        """The keys of the images that it applies to, and the expected precision of the unmarked among them."""
        decisions = self.decide()
        found = decisions.predicted[decisions.applies & ~decisions.marked]
        return decisions.keys[decisions.applies], float(found.mean()) if len(found) else None

    @cached_property
    def remaining(self) -> Remaining:
        """How many of the unmarked images are members."""
        if not self.fitted:  # a tag that has lost all its likes cannot tell
            knowledge = self.knowledge
            return Remaining(
                0, 0, 0 if knowledge.tag.album else knowledge.collection.size - len(knowledge.known[0])
            )
        places, _ = _find(self.fitted.keys, self.knowledge.known[0])
        return self.fitted.calibration.remaining(np.delete(self.fitted.scores, places))

    def predict(self, rows: Matrix) -> Vector:
        """Give the probabilities of prepared rows that are not stored."""
        if not (self.ranker and self.fitted):
            return np.zeros(len(rows), np.float32)
        return self.fitted.calibration.probabilities(self.ranker.score(rows))


def load_model(runtime: Runtime, name: str, tag: TagRow, *, catch_up: bool = True) -> TagModel:
    """Return a tag's current model. Without `catch_up` it may lack the scores of the latest images."""
    knowledge = read_knowledge(runtime, name, tag)
    if tag.album:
        return TagModel(knowledge, None, None)
    held: _Held = runtime.tag_models.get((knowledge.collection.uid, tag.id), _Held)
    with held.lock:
        ranking = None
        if held.basis != knowledge.basis:
            ranking = learn_tag(runtime, knowledge)
            held.basis, held.ranker = knowledge.basis, _ranker_of(ranking)
        if held.ranker is None:
            return TagModel(knowledge, None, None)
        if not (_restore(runtime, knowledge, held) and (not catch_up or _extend(runtime, knowledge, held))):
            _refit(runtime, knowledge, held, ranking or learn_tag(runtime, knowledge))
        if not (held.model and held.model.fitted is held.fitted and held.model.knowledge.tag == tag):
            held.model = TagModel(knowledge, held.ranker, held.fitted)
        return held.model


def model_named(runtime: Runtime, name: str, tag_name: str) -> TagModel:
    """Return the current model of a collection's tag. Raises `NotFound`."""
    collection = runtime.collection(name)
    with runtime.database.read() as connection:
        tag = tags.find_tag(connection, collection, tag_name)
    return load_model(runtime, name, tag)


def _ranker_of(ranking: Ranking | None) -> Ranker | None:
    return ranking.scorer if ranking and isinstance(ranking.scorer, Ranker) else None


def _restore(runtime: Runtime, knowledge: Knowledge, held: _Held) -> bool:
    """Take the stored fit if it is current, and tell whether a current one is now held."""
    collection = knowledge.collection

    def is_current(stamp: ModelStamp | None) -> bool:
        if stamp is None or stamp.basis != knowledge.basis:
            return False
        return collection.vector_writes - stamp.vector_writes <= _DRIFT * collection.size

    with runtime.database.read() as connection:
        stamp = tags.model_stamp(connection, knowledge.tag.id)
        if stamp and stamp != held.stamp and is_current(stamp):
            stored = tags.read_model(connection, knowledge.tag.id, stamp)
            if stored and (fitted := Fitted.from_bytes(stored)):
                held.stamp, held.fitted, held.change = stamp, fitted, stamp.change
    return is_current(held.stamp)


def _extend(runtime: Runtime, knowledge: Knowledge, held: _Held) -> bool:
    """Score the images that were written since, and drop the deleted. False if the change log no longer tells which."""
    collection, fitted = knowledge.collection, held.fitted
    if held.change >= collection.change:
        return True
    with runtime.database.snapshot() as connection:
        if not resumable(connection, collection, held.change):
            return False
        removed = removed_keys(connection, collection, held.change)
        written = np.array(keys_changed_since(connection, collection, held.change), np.int64)
    assert fitted and held.ranker
    new, scores = score_keys(runtime.indexes.snapshot(collection)[1], held.ranker, np.sort(written))
    outdated, _ = _find(fitted.keys, np.concatenate([removed, new]))
    keys, earlier = np.delete(fitted.keys, outdated), np.delete(fitted.scores, outdated)
    places = keys.searchsorted(new)
    held.fitted = Fitted(fitted.calibration, np.insert(keys, places, new), np.insert(earlier, places, scores))
    held.change = collection.change
    return True


def _refit(runtime: Runtime, knowledge: Knowledge, held: _Held, ranking: Ranking | None) -> None:
    collection = knowledge.collection
    held.ranker, held.fitted = _ranker_of(ranking), fit(knowledge, ranking) if ranking else None
    held.stamp, held.change = (
        ModelStamp(knowledge.basis, collection.change, collection.vector_writes),
        collection.change,
    )
    if held.fitted:
        stored = held.fitted.to_bytes()
        with suppress(Unavailable), runtime.database.write() as connection:  # a full disk stops no read
            tags.put_model(connection, knowledge.tag.id, held.stamp, stored)


def _find(among: Indices, keys: Indices) -> tuple[Indices, Mask]:
    """Find keys in a sorted array. Returns the places of those that are there, and which they are."""
    places = places_in(among, keys)
    return places[places >= 0], places >= 0
