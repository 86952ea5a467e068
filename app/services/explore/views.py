"""Reading a map: the groups, the points in a window, and the images in a group or a lasso.

They are all taken from the stored map and the images that pass the filter now, so a deleted image is gone at once.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from likelens.app.errors import Conflict, NotFound
from likelens.app.index.searchable import all_passing
from likelens.app.index.segment import Record
from likelens.app.index.transforms import changed_meanwhile, repeat_if_changed
from likelens.app.runtime import Runtime
from likelens.app.schemas.explore import (
    Area,
    AreaIds,
    AreaRequest,
    Group,
    Grouping,
    Groups,
    MapPoints,
    MapRequest,
    MapStatus,
    Scope,
)
from likelens.app.schemas.images import ImageList
from likelens.app.schemas.keys import Key
from likelens.app.services.explore.mapping import current_map
from likelens.app.services.filtering import resolve_filter
from likelens.app.services.images.management import describe_images
from likelens.app.services.results.pages import resume_ranking, score_images
from likelens.app.services.tags.models import model_named
from likelens.app.storage.database import chunks
from likelens.app.storage.queries.collections import DEFAULT_LENS, Collection, find_again
from likelens.app.storage.queries.content.images import ids_of, image_rows, vectors_of
from likelens.core.arrays import Indices, places_in, shuffled_ranks, unit_rows
from likelens.core.layout import EMBEDDING
from likelens.core.maps.groups import most_typical, usual_count
from likelens.core.maps.lasso import inside
from likelens.core.maps.names import labels_of, names_by_labels, names_by_words, shares_of

if TYPE_CHECKING:
    from likelens.core.maps.atlas import Atlas

_SAMPLED = 40
"""A group's name and typical images are chosen on this many of its images."""
_TYPICAL = 8
_ROWS_PER_READ = 2_000


@dataclass(frozen=True)
class _Shown:
    """The images of a map that a request is about."""

    collection: Collection
    atlas: "Atlas"
    numbers: Indices
    """Where they are in the atlas's arrays, in its random order."""

    def cut(self, count: int | None) -> tuple[list[str], Indices]:
        """Return the groups' ids, and each image's number among those."""
        leaves = self.atlas.leaves[self.numbers].astype(np.int64)
        edges = self.atlas.tree.cut(leaves, count or usual_count(len(leaves)))
        ids = [f"{self.atlas.layout}-{first}-{end}" for first, end in pairwise(edges.tolist())]
        return ids, (edges.searchsorted(np.arange(edges[-1]), side="right") - 1)[leaves]


@repeat_if_changed
def list_groups(runtime: Runtime, name: str, wanted: Grouping, *, with_source: bool = False) -> Groups:
    """Part the images into groups, and describe each."""
    shown, status = _look(runtime, name, wanted)
    if not shown:
        return Groups(status=status, total=0, groups=[])
    ids, group_of = shown.cut(wanted.count)
    sizes = np.bincount(group_of, minlength=len(ids))
    members = np.split(
        shown.numbers[np.argsort(group_of.astype(np.int16), kind="stable")], sizes.cumsum()[:-1]
    )
    space, snapshot = runtime.indexes.snapshot(shown.collection)
    groups, samples = [], []
    for at in np.argsort(-sizes, kind="stable").tolist():
        keys, rows = snapshot.rows(shown.atlas.keys[members[at][:_SAMPLED]])
        if len(keys):
            typical = describe_images(
                runtime, keys[most_typical(rows, space.prior, _TYPICAL)].tolist(), with_source
            )
            places = shown.atlas.places[members[at][:1_000]]
            x, y = places[np.square(places - np.median(places, axis=0)).sum(axis=1).argmin()].tolist()
            groups.append(Group(id=ids[at], name=None, size=sizes[at], x=x, y=y, typical=typical))
            samples.append(keys)
    for group, suggested in zip(groups, _names(runtime, shown, samples), strict=False):
        group.name = suggested
    return Groups(status=status, total=len(shown.numbers), groups=groups)


@repeat_if_changed
def list_points(runtime: Runtime, name: str, wanted: MapRequest, caller: Key) -> MapPoints:
    """Read the images in a window of the map, or a sample of them."""
    shown, status = _look(runtime, name, wanted)
    if not shown:
        return MapPoints(status=status, total=0, ids=[], x=[], y=[], groups=[], values=[])
    group_ids, group_of = shown.cut(wanted.count)
    chosen = np.arange(len(shown.numbers))
    if wanted.window:
        places, (low, high) = shown.atlas.places[shown.numbers], np.sort(wanted.window, axis=0)
        chosen = np.flatnonzero(((places >= low) & (places <= high)).all(axis=1))
    total, chosen = len(chosen), chosen[: wanted.limit]
    keys = shown.atlas.keys[shown.numbers[chosen]]
    values = _values(runtime, name, keys, wanted, caller)
    with runtime.database.read() as connection:
        ids = ids_of(connection, keys.tolist())
    exists = np.isin(keys, list(ids))
    x, y = shown.atlas.places[shown.numbers[chosen[exists]]].astype(float).round(6).T.tolist()
    return MapPoints(
        status=status,
        total=total,
        ids=[ids[key] for key in keys[exists].tolist()],
        x=x,
        y=y,
        groups=[group_ids[at] for at in group_of[chosen[exists]].tolist()],
        values=[values.get(key) for key in keys[exists].tolist()],
    )


@repeat_if_changed
def list_area(runtime: Runtime, name: str, wanted: AreaRequest, *, with_source: bool = False) -> ImageList:
    """List a page of the images in a group or a lasso, in a fixed random order."""
    keys = _keys_in(runtime, name, wanted)
    ranks = shuffled_ranks(keys)
    start = int(ranks.searchsorted(int(wanted.cursor)))
    end = start + wanted.limit
    items = describe_images(runtime, keys[start:end].tolist(), with_source)
    return ImageList(items=items, total=len(keys), next_cursor=str(ranks[end]) if end < len(keys) else None)


@repeat_if_changed
def list_area_ids(runtime: Runtime, name: str, wanted: Area) -> AreaIds:
    """List the ids of all the images in a group or a lasso."""
    keys = np.sort(_keys_in(runtime, name, wanted)).tolist()
    with runtime.database.read() as connection:
        return AreaIds(ids=[id for some in chunks(keys, 20_000) for id in ids_of(connection, some).values()])


def _keys_in(runtime: Runtime, name: str, area: Area) -> Indices:
    shown, status = _look(runtime, name, area)
    if status.layout is None:
        raise Conflict("There is no map yet. Ask for the map or the groups until they are ready.")
    if not shown:
        return np.empty(0, np.int64)
    keys = shown.atlas.keys[shown.numbers]
    return keys[inside(shown.atlas.places[shown.numbers], np.array(area.lasso))] if area.lasso else keys


def _look(runtime: Runtime, name: str, scope: Scope) -> tuple[_Shown | None, MapStatus]:
    """Find the images on the map that pass a request's filter and are in its group. None stands for none."""
    collection = runtime.collection(name, scope.lens or DEFAULT_LENS)
    conditions = resolve_filter(runtime, name, scope.filter)
    atlas, status = current_map(runtime, collection)
    layout, *leaves = (scope.group or "").split("-")
    if layout and layout != status.layout:
        raise NotFound(
            f"The map has no group {scope.group!r}. It may have been laid out anew, with other groups."
        )
    if atlas is None:
        return None, status

    def find() -> tuple[Indices, Indices]:
        _, snapshot = runtime.indexes.snapshot(collection)
        keys = all_passing(snapshot, conditions)
        at = places_in(atlas.keys, keys)
        passes = np.zeros(len(atlas.keys), bool)
        passes[at[at >= 0]] = True
        return atlas.shuffled[passes[atlas.shuffled]], keys[at < 0]

    asked = collection.uid, collection.change, conditions, status.layout, status.change
    numbers, unplaced = runtime.orders.get(asked, find)
    status.unplaced = len(unplaced)
    if leaves:
        own = atlas.leaves[numbers].astype(np.int64)
        numbers = numbers[(own >= int(leaves[0])) & (own < int(leaves[1]))]
    return _Shown(collection, atlas, numbers) if len(numbers) else None, status


def _names(runtime: Runtime, shown: _Shown, samples: list[Indices]) -> list[str] | list[str | None]:
    """Suggest a name for each group, from a sample of its images."""
    layout, atlas = shown.collection.layout, shown.atlas
    shares, embeddings = [], []
    with runtime.database.snapshot() as connection:
        if find_again(connection, shown.collection).layout != layout:
            raise changed_meanwhile(shown.collection)
        for keys in samples:
            rows = image_rows(connection, keys.tolist())
            shares.append(shares_of([labels_of(row.metadata) for row in rows.values()]))
            if atlas.words:
                if not rows:  # deleted since the sample was drawn
                    raise changed_meanwhile(shown.collection)
                vectors = vectors_of(connection, layout, np.fromiter(rows, np.int64))
                embeddings.append(unit_rows(vectors[:, layout.columns[EMBEDDING]]))
    if atlas.word_vectors is None or not embeddings:
        return names_by_labels(shares)
    return names_by_words(embeddings, shares, atlas.words, atlas.word_vectors)


def _values(runtime: Runtime, name: str, keys: Indices, wanted: MapRequest, caller: Key) -> dict[int, Any]:
    """Look up what the points are to be coloured by."""
    if wanted.search_id:
        return score_images(resume_ranking(runtime, name, wanted.search_id, caller)[-1], keys)
    if wanted.tag:
        decisions = model_named(runtime, name, wanted.tag).decide(np.sort(keys))
        return dict(
            zip(decisions.keys.tolist(), decisions.probabilities.astype(float).round(4).tolist(), strict=True)
        )
    values = {}
    for some in chunks(keys.tolist() if wanted.field else [], _ROWS_PER_READ):
        with runtime.database.read() as connection:
            rows = image_rows(connection, some)
        for key, row in rows.items():
            value = Record.of(row).get(wanted.field or "")
            value = next(iter(value), None) if isinstance(value, list) else value
            values[key] = (
                value[:200] if isinstance(value, str) else None if isinstance(value, dict | list) else value
            )
    return values
