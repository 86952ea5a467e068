"""What is known of a tag's members: its labels, overruled by its search's examples, overruled by its marks."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from likelens.app.errors import NotFound
from likelens.app.index.filters.clauses import Filter
from likelens.app.index.filters.parsing import parse_filter
from likelens.app.index.searchable import all_passing
from likelens.app.runtime import Runtime
from likelens.app.storage.fields import escaped
from likelens.app.storage.queries.collections import Collection, find_collection
from likelens.app.storage.queries.feedback import tags
from likelens.app.storage.queries.feedback.marks import marks_of
from likelens.app.storage.queries.feedback.searches import Search, find_kept
from likelens.app.storage.queries.feedback.tags import TagRow
from likelens.core.arrays import Indices, Mask


@dataclass(frozen=True)
class Knowledge:
    """A tag with all that it learns from, as of one moment. It names only images that exist."""

    tag: TagRow
    collection: Collection
    """Under the lens of the tag's search."""
    search: Search
    examples: dict[int, bool]
    marks: dict[int, bool]
    """Oldest first."""
    drawn: list[int]
    """The marked images that came up in a random sample."""
    written: int
    """The latest change to an example or a marked image."""
    labelled: tuple[Indices, Indices]
    """The images that the tag's field calls members, and those that it gives another value."""

    @cached_property
    def known(self) -> tuple[Indices, Mask]:
        """The sorted keys of the images that need no model, and whether each is a member."""
        given, (members, others) = self.examples | self.marks, self.labelled
        keys = np.concatenate([np.array(list(given), np.int64), members, others])
        verdicts = np.concatenate(
            [np.array(list(given.values()), bool), np.arange(len(keys) - len(given)) < len(members)]
        )
        keys, firsts = np.unique(keys, return_index=True)
        return keys, verdicts[firsts]

    @cached_property
    def basis(self) -> str:
        """A digest that changes whenever the tag must learn again."""
        space = self.collection.transform_id, self.collection.lens_version, self.collection.layout.space
        digest = hashlib.sha256(repr((space, self.examples, self.marks, self.drawn, self.written)).encode())
        for keys in self.labelled:
            digest.update(keys.tobytes() + b"|")
        return digest.hexdigest()


def read_knowledge(runtime: Runtime, name: str, tag: TagRow) -> Knowledge:
    """Read all that a tag of the collection `name` learns from."""
    with runtime.database.snapshot() as connection:
        if (kept := find_kept(connection, name, tag.search_id)) is None:
            raise NotFound(f"The tag {tag.name!r} has been deleted.")
        lens, search = kept
        collection, marks = find_collection(connection, name, lens), marks_of(connection, search.id)
        examples = dict.fromkeys(search.examples, True) | dict.fromkeys(search.unlike_keys, False)
        examples = {} if tag.labels else examples  # copies of labels, which may since have been corrected
        changes = tags.changes_of(connection, [*examples, *marks])
        drawn = sorted(tags.drawn_keys(connection, search.id) & marks.keys())
    examples, marks = ({key: each[key] for key in each if key in changes} for each in (examples, marks))
    if not tag.album:
        collection = runtime.indexes.with_transform(collection)
    nothing = np.empty(0, np.int64)
    labelled = labelled_keys(runtime, collection, tag.labels) if tag.labels else (nothing, nothing)
    return Knowledge(
        tag, collection, search, examples, marks, drawn, max(changes.values(), default=0), labelled
    )


def label_filters(labels: Mapping[str, Any]) -> tuple[Filter, Filter]:
    """Make the filters for the images that a field calls members, and for those with another value in it."""
    field, value = escaped(labels["field"]), labels["value"]
    return parse_filter({field: value}), parse_filter({field: {"not_in": [value, None, ""]}})


def labelled_keys(
    runtime: Runtime, collection: Collection, labels: Mapping[str, Any]
) -> tuple[Indices, Indices]:
    """List the keys that pass each of the `label_filters`."""
    _, snapshot = runtime.indexes.snapshot(collection)
    members, others = (all_passing(snapshot, each) for each in label_filters(labels))
    return members, others
