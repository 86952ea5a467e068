"""Choosing the images of an export, and reading them in batches."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from likelens.app.index.searchable import all_passing
from likelens.app.index.transforms import repeat_if_changed
from likelens.app.runtime import Runtime
from likelens.app.schemas.exports import Export
from likelens.app.schemas.keys import Key
from likelens.app.schemas.search import PageOptions
from likelens.app.services.filtering import resolve_filter
from likelens.app.services.results.pages import resume_ranking, score_images
from likelens.app.services.search.queries import in_current_space, merge_options
from likelens.app.services.search.ranking import next_hits
from likelens.app.services.tags.models import model_named
from likelens.app.storage.database import chunks
from likelens.app.storage.queries.collections import Collection, find_again
from likelens.app.storage.queries.content.images import (
    ImageFile,
    ImageRow,
    image_files,
    image_rows,
    known_keys,
)
from likelens.app.storage.queries.feedback.marks import boxes_of
from likelens.app.storage.queries.feedback.searches import Search
from likelens.core.arrays import Indices, Vector
from likelens.core.images.decode import Crop

UPLOAD = -1
"""Stands in for the key of a search's uploaded picture."""
_BEST_OF_THE_REST = 1_000
_BATCH_ROWS = 2_000
_MARKS = {True: "relevant", False: "irrelevant"}


class Entry(NamedTuple):
    """One row of an export."""

    key: int
    classes: tuple[str, ...]
    """The folders that it belongs in. An empty name stands for an image without a class."""
    cells: tuple[Any, ...] = ()
    """Its values of `Chosen.columns`."""


class Upload(NamedTuple):
    """What a search keeps of the picture that was uploaded as its query."""

    picture: bytes
    vector: Vector | None


@dataclass(frozen=True)
class Chosen:
    """The entries of an export, which can be read once."""

    collection: Collection
    columns: dict[str, type]
    entries: Iterable[Entry]
    upload: Upload | None = None

    def batches(self, runtime: Runtime) -> Iterator[list[tuple[Entry, ImageRow, ImageFile]]]:
        """Read the entries' images, leaving out those that have been deleted since."""
        entries = iter(self.entries)
        while batch := list(islice(entries, _BATCH_ROWS)):
            keys = [entry.key for entry in batch]
            with runtime.database.snapshot() as connection:
                find_again(connection, self.collection)
                rows, files = image_rows(connection, keys), image_files(connection, keys)
            rows[UPLOAD] = ImageRow(UPLOAD, "", 0, {}, None, None, 0, None)
            files[UPLOAD] = ImageFile(UPLOAD, "", "", None, None, None, None)
            yield [(entry, rows[entry.key], files[entry.key]) for entry in batch if entry.key in rows]


@repeat_if_changed
def choose(runtime: Runtime, name: str, wanted: Export, caller: Key) -> Chosen:
    """Find the images that an export asks for."""
    if wanted.search_id:
        return _of_search(runtime, name, wanted.search_id, wanted, caller)
    collection = runtime.collection(name)
    conditions = resolve_filter(runtime, name, wanted.filter)
    _, snapshot = runtime.indexes.snapshot(collection)
    keys = all_passing(snapshot, conditions)
    if wanted.tags:
        return _of_tags(runtime, collection, keys, wanted.tags, wanted)
    if wanted.ids is not None:
        with runtime.database.read() as connection:
            known = (known_keys(connection, collection, ids) for ids in chunks(wanted.ids, 10_000))
            by_id = {id: key for some in known for id, key in some.items()}
        listed = np.array([by_id[id] for id in dict.fromkeys(wanted.ids) if id in by_id], np.int64)
        keys = listed[np.isin(listed, keys)]
    return Chosen(collection, {}, (Entry(key, (name,)) for key in map(int, keys)))


def _of_tags(
    runtime: Runtime, collection: Collection, keys: Indices, tags: list[str], wanted: Export
) -> Chosen:
    """Choose each tag's members, the likeliest first. A table has a row for each tag and image."""
    models = {tag: model_named(runtime, collection.name, tag) for tag in tags}
    is_table = wanted.format != "tar"

    def entries() -> Iterator[Entry]:
        taken = np.zeros(len(keys), bool)
        for tag, model in models.items():
            decided, examples = model.decide(keys), model.knowledge.examples
            # Where a field gives the classes, two tags would put an image in the same folder twice.
            listed = decided.applies & ~taken if wanted.class_by else decided.applies
            taken |= decided.applies
            order = np.argsort(-decided.probabilities, kind="stable")
            for at in map(int, order if wanted.rest and is_table else order[listed[order]]):
                key, applies = int(keys[at]), bool(decided.applies[at])
                mark = _MARKS[applies] if decided.marked[at] else None
                score = round(float(decided.probabilities[at]), 6)
                yield Entry(key, (tag,), (tag, score, applies, mark, key in examples))
        if wanted.rest and not is_table:
            other = f"not {' or '.join(models)}"
            yield from (Entry(key, (other,)) for key in map(int, keys[~taken]))

    columns: dict[str, type] = {"tag": str, "score": float, "decision": bool, "mark": str, "example": bool}
    return Chosen(collection, columns, entries())


def _of_search(runtime: Runtime, name: str, search_id: str, wanted: Export, caller: Key) -> Chosen:
    """Choose a search's examples and marked images, and then the best of the rest."""
    collection, search, marks, ranking = resume_ranking(runtime, name, search_id, caller)
    examples = dict.fromkeys(search.like_keys, True) | dict.fromkeys(search.unlike_keys, False)
    known = examples | dict(sorted(marks.items(), key=lambda mark: not mark[1]))
    keys = np.array(list(known), np.int64)
    scores = score_images(ranking, keys)
    options = merge_options(search.options, PageOptions(collapse_copies=wanted.collapse_copies))
    if wanted.filter is not None:
        options["filter"] = wanted.filter
    if marks:  # which put the scores on another scale
        options.pop("min_score", None)
    count = _BEST_OF_THE_REST if wanted.k is None else wanted.k
    conditions = resolve_filter(runtime, name, options.get("filter"))
    hits = (
        next_hits(runtime, ranking, options, conditions, keys, keys[:0], count, search.like_keys)
        if ranking and count
        else []
    )

    columns: dict[str, type] = {"rank": int, "score": float, "mark": str, "example": bool}
    found: dict[int, tuple[Any, ...]] = {}
    if ranking and (parts := ranking.parts):
        columns |= dict.fromkeys(("box_x", "box_y", "box_width", "box_height"), float) | {"verified": bool}
        boxes: dict[int, Crop] = {}
        for some in chunks([*known, *(hit.key for hit in hits)], _BATCH_ROWS):
            boxes |= parts.boxes(some)
        if search.crops_stored_image:
            boxes |= dict.fromkeys(search.like_keys, Crop(**search.options["crop"]))
        with runtime.database.read() as connection:
            boxes |= boxes_of(connection, search_id)
        found = {key: (*astuple(box), key in parts.verified) for key, box in boxes.items()}
    no_part = (None,) * (len(columns) - 4)

    def entries() -> Iterator[Entry]:
        if search.picture:
            yield Entry(UPLOAD, ("relevant",), (None, None, "relevant", True, *no_part))
        for key, relevant in known.items():
            mark = _MARKS[relevant]
            yield Entry(
                key, (mark,), (None, scores.get(key), mark, key in examples, *found.get(key, no_part))
            )
        for rank, hit in enumerate(hits, 1):
            yield Entry(hit.key, ("",), (rank, hit.score, None, False, *found.get(hit.key, no_part)))

    return Chosen(collection, columns, entries(), _upload(runtime, collection, search))


def _upload(runtime: Runtime, collection: Collection, search: Search) -> Upload | None:
    if not search.picture:
        return None
    # A detail search's vector is not a row of features.
    vector = None if search.finds_details else in_current_space(runtime, collection, search).vector
    return Upload(search.picture, np.frombuffer(vector, "<f4") if vector else None)
