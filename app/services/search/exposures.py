"""Showing the RAW file and the JPEG of one exposure as one result."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from likelens.app.index.searchable import Hit, Searchable, records_of
from likelens.app.index.segment import Record
from likelens.app.runtime import Runtime
from likelens.app.storage.queries.content.duplicates import fingerprints_of
from likelens.core.arrays import Indices
from likelens.core.images.fingerprint import likeness
from likelens.core.images.readers.table import SUFFIXES
from likelens.core.keywords.terms import FILE_NAME

_ALIKE = 0.6
"""Developed in two ways, with another tone, lens correction or crop."""
_SAME = 0.95
_ENDINGS = re.compile(rf"\.(raw-\d\d|{'|'.join(suffix[1:] for suffix in SUFFIXES)})(\..*)?$")
"""As in `1.cr2.jpg`, or a phone's `1.RAW-02.ORIGINAL.dng`. Other dots belong to the name, as in `2019.0042`."""


class _Shot(NamedTuple):
    """What an image tells of its exposure. Each is empty if unknown."""

    name: str
    """Of its file, without its extensions."""
    taken: str
    camera: str

    @classmethod
    def of(cls, record: Record) -> "_Shot":
        info = record.file_info or {}
        path = info.get("path") or info.get(FILE_NAME) or record.metadata.get("path") or ""
        name = _ENDINGS.sub("", str(path).rpartition("/")[2].lower())
        return cls(name, info.get("taken", ""), info.get("camera", ""))


def one_per_exposure(runtime: Runtime, snapshot: Searchable, left_out: Indices, hits: list[Hit]) -> list[Hit]:
    """Drop each hit whose other file is a better hit, or is `left_out`."""
    if not hits or not records_of(hits[:1])[0].file_info:
        return hits
    records = snapshot.records(left_out) | dict(zip((hit.key for hit in hits), records_of(hits), strict=True))
    if not any(map(_is_raw, records.values())):
        return hits
    position = {key: at for at, key in enumerate(records)}
    later = {max(pair, key=position.__getitem__) for pair in _pairs(runtime, records)}
    return [hit for hit in hits if hit.key not in later]


def _is_raw(record: Record) -> bool:
    return (record.file_info or {}).get("format") == "RAW"


def _pairs(runtime: Runtime, records: Mapping[int, Record]) -> Iterator[tuple[int, int]]:
    """Pair RAW images with others, each at most once, the surest pairs first.

    The same name and time settle it. With only one of those, the pictures must look alike too: names come round
    again, and a burst has several exposures a second.
    """
    shots = {key: _Shot.of(record) for key, record in records.items()}
    developed: dict[str, list[int]] = defaultdict(list)
    for key in (key for key, record in records.items() if not _is_raw(record)):
        for trait in filter(None, shots[key][:2]):
            developed[trait].append(key)
    candidates = {
        (raw, other)
        for raw in (key for key, record in records.items() if _is_raw(record))
        for trait in shots[raw][:2]
        for other in developed.get(trait, ())
        if all(a == b or not (a and b) for a, b in zip(shots[raw][1:], shots[other][1:], strict=True))
    }
    with runtime.database.read() as connection:
        looks = dict(fingerprints_of(connection, {key for pair in candidates for key in pair}))
    ranked = []
    for raw, other in (pair for pair in candidates if looks.keys() >= set(pair)):
        first, second = shots[raw], shots[other]
        is_named_alike = bool(first.name) and first.name == second.name
        least = -np.inf if is_named_alike and first.taken and second.taken else _ALIKE
        if first.name and second.name and not is_named_alike:
            least = _SAME
        if (alike := likeness(looks[raw], looks[other])) >= least:
            ranked.append((least, -alike, raw, other))
    paired: set[int] = set()
    for *_, raw, other in sorted(ranked):
        if paired.isdisjoint((raw, other)):
            paired.update((raw, other))
            yield raw, other
