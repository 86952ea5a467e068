"""Segments: the immutable pieces that an index is made of."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from likelens.app import limits
from likelens.app.cache import LruCache
from likelens.app.index.filters.clauses import ADDED, ID, Condition, Filter, group_of
from likelens.app.index.filters.columns import Column, evaluate
from likelens.app.storage.fields import escaped, field_value, flattened
from likelens.app.storage.queries.content.images import ImageRow
from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.learning.feedback.learner import Ranker
from likelens.core.linalg import closeness, half_squared_norms
from likelens.core.retrieval.allowed import Allowed
from likelens.core.retrieval.prefilter import Prefilter
from likelens.core.retrieval.scan import Scorer, is_single_query, scan, scan_single_query


class Record(NamedTuple):
    """What an index holds of an image besides its row."""

    id: str
    metadata: dict[str, Any]
    file_info: dict[str, Any] | None
    added: float

    @classmethod
    def of(cls, row: ImageRow) -> "Record":
        """Make the record of an image's row in the database."""
        return cls(row.id, row.metadata, row.file_info, row.added)

    def get(self, name: str) -> Any:
        """Look up a field by the name that filters take."""
        if name[:1] == "$":
            if name in (ID, ADDED):
                return self.id if name == ID else self.added
            name = name[1:] if name[:2] == "$$" else name
        return field_value(self.metadata, self.file_info, name)

    def fields(self) -> dict[str, Any]:
        """Return the metadata and the file info, with nested fields, by the names that filters take."""
        fields = (self.file_info or {}) | flattened(self.metadata)
        return {escaped(name): value for name, value in fields.items()}


def passing_keys(records: Mapping[int, Record], conditions: Filter) -> Indices:
    """Return the keys of those records that pass a filter, in the order given."""

    def test(condition: Condition) -> Mask:
        return Column(record.get(condition.field) for record in records.values()).passing(condition)

    keys = np.fromiter(records, np.int64)
    return keys[evaluate(conditions, keys, test)]


def sample_hashes(quoted_ids: Iterable[bytes]) -> NDArray[np.uint32]:
    """Hash ids, which are given as JSON. A CRC alone would keep the patterns of numbered ids."""
    return np.fromiter(map(zlib.crc32, quoted_ids), np.uint32) * np.uint32(2654435761)


def parse_records(text: bytes) -> list[Record]:
    """Parse whole records from `Segment.text`."""
    return list(map(Record._make, orjson.loads(b"[%b]" % text[:-1])))


@dataclass(frozen=True, eq=False)
class Segment:
    """The images that one span of changes wrote, and the keys that it removed."""

    after: int
    until: int
    """It holds the changes numbered above `after`, up to and including `until`."""
    keys: Indices
    changes: Indices
    """The change that wrote each row."""
    removed: Indices
    sample_hash: Indices
    """A hash of each image's id. The lowest are a random sample on which every process agrees."""
    rows: Matrix
    text: NDArray[np.uint8]
    """Each row's `Record` as JSON and a comma; row i is text[offsets[i] : offsets[i + 1]]."""
    offsets: Indices
    prefilter: Prefilter | None = None
    is_mapped: bool = False
    """Whether `rows` and `text` are files, whose pages the system frees when it needs them."""
    _half_lengths: LruCache[Vector] = field(default_factory=lambda: LruCache(1))
    _columns: LruCache[Column] = field(default_factory=lambda: LruCache(limits.FILTER_FIELDS + 1))
    _masks: LruCache[Allowed] = field(default_factory=lambda: LruCache(16))

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def memory_bytes(self) -> int:
        """Roughly what it takes, apart from mapped files. The small arrays have 64 bytes a row."""
        return 64 * len(self) + (0 if self.is_mapped else self.rows.nbytes + self.text.nbytes)

    @cached_property
    def by_key(self) -> Indices:
        """The rows in the order of their keys."""
        return np.argsort(self.keys, kind="stable")

    @cached_property
    def by_sample_hash(self) -> Indices:
        """The rows in the order of their sample hashes."""
        return np.argsort(self.sample_hash).astype(np.int32)

    def find(self, keys: Indices) -> Indices:
        """Return the row of each key, or -1."""
        if not len(self):
            return np.full(len(keys), -1)
        rows = self.by_key.take(self.keys.searchsorted(keys, sorter=self.by_key), mode="clip")
        return np.where(self.keys[rows] == keys, rows, -1)

    def since(self, change: int) -> "Segment":
        """Return the part of this segment that comes after `change`."""
        if change == self.after:
            return self
        rest = joined([(self, self.changes > change)])
        return replace(rest, after=change, removed=np.setdiff1d(self.removed, self.keys))

    def text_of(self, start: int, stop: int) -> memoryview:
        """Return the JSON of a range of rows."""
        text, offsets = self._buffers
        return text[offsets[start] : offsets[stop]]

    @cached_property
    def _buffers(self) -> tuple[memoryview, memoryview]:
        """The text and its offsets as memoryviews, which are several times faster to index."""
        return self.text.data, self.offsets.data

    def records(self, start: int, stop: int) -> list[Record]:
        """Parse the records of a range of rows."""
        return parse_records(bytes(self.text_of(start, stop)))

    def candidates(
        self,
        scorer: Scorer,
        allowed: Allowed | None,
        wanted: int,
        *,
        filtered: bool,
        known: Vector | None = None,
    ) -> tuple[Indices, Vector]:
        """Score the most promising allowed rows, by shortlist or by scan: at least `wanted`, if there are as many."""
        available = len(self) if allowed is None else allowed.count
        if not isinstance(scorer, Ranker) or available <= max(wanted, 100):
            return scan(self.rows, scorer, allowed.rows if allowed else None)
        if self.prefilter and (
            listed := self.prefilter.candidates(self.rows, scorer, allowed, wanted, filtered=filtered)
        ):
            return listed
        if is_single_query(scorer) and available > len(self) / 8:
            mask = allowed.mask if allowed else None
            return scan_single_query(self.rows, self._halves(scorer), scorer, mask, wanted, known)
        return scan(self.rows, scorer, allowed.rows if allowed else None)

    def closeness_to(self, rankers: Sequence[Ranker]) -> Iterable[Vector | None]:
        """Compute what `candidates` takes as `known` for each of several single queries, unless it shortlists."""
        if self.prefilter or not len(self):
            return [None] * len(rankers)
        points = np.array([each.examples[0] * each.column_weights for each in rankers])
        return closeness(points, self.rows, self._halves(rankers[0]))

    def _halves(self, ranker: Ranker) -> Vector:
        return self._half_lengths.get(None, lambda: half_squared_norms(self.rows, ranker.column_weights))

    def passing(self, conditions: Filter) -> Allowed:
        """Return the rows that pass a filter."""
        return self._masks.get(conditions, lambda: Allowed(evaluate(conditions, self.keys, self._test)))

    def _test(self, condition: Condition) -> Mask:
        if condition.field != ID or condition.on_groups or not isinstance(condition.operand, frozenset):
            return self._column(condition).passing(condition)
        # Found by their hashes, which spares reading every record.
        found = np.isin(self.sample_hash, sample_hashes(map(orjson.dumps, condition.operand)))
        found[found] = [
            self.records(row, row + 1)[0].id in condition.operand for row in np.flatnonzero(found).tolist()
        ]
        return found if condition.operator == "in" else ~found

    def _column(self, condition: Condition) -> Column:
        batches = (self.records(start, min(start + 256, len(self))) for start in range(0, len(self), 256))
        values = (record.get(condition.field) for batch in batches for record in batch)
        return self._columns.get(
            (condition.field, condition.on_groups),
            lambda: Column(map(group_of, values) if condition.on_groups else values),
        )


def joined(pieces: Sequence[tuple[Segment, Mask | None]]) -> Segment:
    """Concatenate successive segments in memory, keeping the rows of each that its mask allows."""
    texts, lengths = [], [np.zeros(1, np.int64)]
    for segment, mask in pieces:
        own = np.diff(segment.offsets)
        texts.append(segment.text if mask is None else segment.text[mask.repeat(own)])
        lengths.append(own if mask is None else own[mask])

    def kept(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(each, name)[... if mask is None else mask] for each, mask in pieces])

    span = pieces[0][0].after, pieces[-1][0].until
    removed = np.concatenate([segment.removed for segment, _ in pieces])
    offsets = np.concatenate(lengths).cumsum()
    keys, changes, sample_hash, rows = map(kept, ("keys", "changes", "sample_hash", "rows"))
    return Segment(*span, keys, changes, removed, sample_hash, rows, np.concatenate(texts), offsets)
