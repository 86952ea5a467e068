"""Counting the fields and values of a collection's images, for a filter to offer."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from itertools import accumulate
from typing import Any

import numpy as np

from likelens.app.index.filters.clauses import identity
from likelens.app.index.searchable import Searchable
from likelens.app.index.transforms import repeat_if_changed
from likelens.app.runtime import Runtime
from likelens.app.schemas.facets import Facet, FacetOptions, Facets, ValueCount
from likelens.app.services.filtering import resolve_filter
from likelens.core.arrays import Indices

MAX_COUNTED = 100_000
_MAX_FIELDS = 200
_MAX_FOLDER_DEPTH = 32
_RECORDS_PER_READ = 1_000


@repeat_if_changed
def count_facets(runtime: Runtime, name: str, filter: dict[str, Any] | None, options: FacetOptions) -> Facets:
    """Count the fields, values and folders of the images that pass a filter, or of an even sample of very many."""
    conditions = resolve_filter(runtime, name, filter)
    _, snapshot = runtime.indexes.snapshot(runtime.collection(name))
    keys, total = snapshot.listing(conditions, 0, snapshot.size)
    if len(keys) > MAX_COUNTED:
        keys = keys[np.linspace(0, len(keys) - 1, MAX_COUNTED).astype(np.int64)]
    images: Counter[str] = Counter()
    values: dict[str, Counter[Hashable]] = defaultdict(Counter)
    for field, own in _fields(snapshot, keys, options.field):
        images[field] += 1
        counts = values[field]
        for value in own:
            counts[value] += 1
    common = sorted(images, key=lambda field: (-images[field], field))[:_MAX_FIELDS]
    return Facets(
        total=total,
        counted=len(keys),
        fields=[
            Facet(
                name=each, count=images[each], distinct=len(values[each]), values=_top(values[each], options)
            )
            for each in common
        ],
        folders=_top(_folders(values["path"]), options),
    )


def _fields(snapshot: Searchable, keys: Indices, only: str | None) -> Iterator[tuple[str, set[Hashable]]]:
    """Yield each field of each image with the values that a filter can test, if it has any."""
    for start in range(0, len(keys), _RECORDS_PER_READ):
        for record in snapshot.records(keys[start : start + _RECORDS_PER_READ]).values():
            fields = {only: record.get(only)} if only else record.fields()
            for field, value in fields.items():
                items = value if isinstance(value, list) else (value,)
                if own := {identity(item) for item in items if isinstance(item, str | int | float)}:
                    yield field, own


def _folders(paths: Counter[Hashable]) -> Counter[Hashable]:
    """Count each path towards every folder above it."""
    folders: Counter[Hashable] = Counter()
    for path, count in paths.items():
        parts = path.split("/", _MAX_FOLDER_DEPTH)[:-1] if isinstance(path, str) else []
        for folder in filter(None, accumulate(parts, "{}/{}".format)):
            folders[folder] += count
    return folders


def _top(counts: Counter[Hashable], options: FacetOptions) -> list[ValueCount]:
    wanted = _folded(options.contains)
    entries: Iterator[tuple[Any, int]] = (
        (value[0] if isinstance(value, tuple) else value, count) for value, count in counts.items()
    )
    ranked = (
        (text != wanted, -count, text, repr(value), value)
        for value, count in entries
        if wanted in (text := _folded(value))
    )
    return [ValueCount(value=entry[-1], count=-entry[1]) for entry in heapq.nsmallest(options.limit, ranked)]


def _folded(value: object) -> str:
    return str(value).strip().casefold()
