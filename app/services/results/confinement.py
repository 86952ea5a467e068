"""Confining a public key to its images, fields, lenses and searches. For any other key all of this changes nothing.

What it may not see gets the same error as what does not exist.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from likelens.app.errors import Conflict, Forbidden, NotFound
from likelens.app.index.filters.clauses import ID, TAG, Filter, conditions_in
from likelens.app.index.filters.parsing import parse_filter
from likelens.app.index.segment import Record, passing_keys
from likelens.app.runtime import Runtime
from likelens.app.schemas.keys import Key
from likelens.app.schemas.search import Page, PageOptions, Query
from likelens.app.services.filtering import resolve_filter
from likelens.app.services.search.queries import look_up
from likelens.app.services.search.store import find_search, no_such_search
from likelens.app.storage.fields import escaped
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.images import image_rows, keys_in, known_keys
from likelens.app.storage.queries.feedback.searches import Search
from likelens.core.arrays import Indices
from likelens.core.errors import BadInput


def check_permitted(caller: Key, options: PageOptions) -> None:
    """Raise `Forbidden` if a request names a field that the key may not see, or a method that needs another index."""
    if not caller.is_public:
        return

    def require(field: str) -> Indices:
        if field != ID and not _covers(caller, field):
            raise Forbidden(f"{field!r} is not among this key's `fields`.")
        return np.empty(0, np.int64)

    for condition in conditions_in(parse_filter(options.filter, lambda _: require(TAG))):
        require(condition.field)
    if options.group_by:
        require(escaped(TAG) if options.group_by == TAG else options.group_by)
    if options.measure or options.method == "paper":
        raise Forbidden("A public key searches only by the `boosted` method, with no `measure`.")


def fixed_filter(runtime: Runtime, name: str, caller: Key) -> Filter:
    """Return the clauses that hold in all of a key's searches. Call it outside any transaction."""
    try:
        return resolve_filter(runtime, name, caller.filter)
    except BadInput as error:  # which would name it
        raise Conflict(
            "This key's filter names a tag or a field that the collection does not have."
        ) from error


def visible_keys(runtime: Runtime, collection: Collection, caller: Key, ids: Sequence[str]) -> dict[str, int]:
    """Look up keys by id, leaving out unknown images and those that the API key may not see."""
    conditions = fixed_filter(runtime, collection.name, caller)
    with runtime.database.snapshot() as connection:
        rows = image_rows(connection, known_keys(connection, collection, ids).values())
    passing = passing_keys({key: Record.of(row) for key, row in rows.items()}, conditions)
    return {rows[key].id: key for key in passing.tolist()}


def require_visible(runtime: Runtime, collection: Collection, caller: Key, ids: Sequence[str]) -> None:
    """Raise `NotFound` if a public key names an image that is unknown or hidden from it."""
    if caller.is_public and ids:
        keys_in(visible_keys(runtime, collection, caller, ids), collection, ids)


def look_up_visible(
    runtime: Runtime, name: str, lens: str | None, queries: Sequence[Query], caller: Key
) -> tuple[Collection, dict[str, int]]:
    """Do as `look_up`, among the lenses and the images that the API key may see. Its first lens is its default."""
    if not caller.lenses:
        return look_up(runtime, name, lens, queries)
    if (lens := lens or caller.lenses[0]) not in caller.lenses:
        raise Forbidden(f"{lens!r} is not among this key's `lenses`.")
    try:
        collection, known = look_up(runtime, name, lens, queries)
    except NotFound as error:  # which would list the other lenses
        raise NotFound(f"There is no collection {name!r} with a lens {lens!r}.") from error
    return collection, visible_keys(runtime, collection, caller, list(known)) if known else known


def find_own_search(runtime: Runtime, name: str, id: str, caller: Key) -> tuple[Collection, Search]:
    """Find a search; for a public key, only one that it started. Its random id is its visitor's secret."""
    collection, search = find_search(runtime, name, id)
    if caller.is_public and search.key_id != caller.id:
        raise no_such_search(name, id)
    return collection, search


def visible_metadata(caller: Key, metadata: dict[str, Any]) -> dict[str, Any]:
    """Return the part of an image's metadata that the API key may see."""
    return _visible_part(caller, metadata, "") if caller.is_public else metadata


def redact(runtime: Runtime, collection: Collection, caller: Key, page: Page) -> None:
    """Take from a public key's page the fields that it may not see, and the ids of examples that are hidden by now."""
    if not caller.is_public:
        return
    for result in (*page["results"], *page.get("suggestions", ())):
        result.metadata = visible_metadata(caller, result.metadata)
    examples = [each for result in page["results"] for each in (result.explanation or {}).get("examples", ())]
    if ids := list({each["id"] for each in examples} - {None}):
        visible = visible_keys(runtime, collection, caller, ids)
        for example in examples:
            example["id"] = example["id"] if example["id"] in visible else None


def _covers(caller: Key, field: str) -> bool:
    """Tell whether a field, as filters name it, is one of the key's or lies within one."""
    return any(f"{field}.".startswith(f"{own}.") for own in caller.fields or ())


def _visible_part(caller: Key, fields: Mapping[str, Any], within: str) -> dict[str, Any]:
    visible = {}
    for name, value in fields.items():
        path = within + name if within else escaped(name)
        if _covers(caller, path):
            visible[name] = value
        elif any(own.startswith(f"{path}.") for own in caller.fields or ()):
            items: Iterable[Any] = value if isinstance(value, list) else (value,)
            parts = (_visible_part(caller, item, f"{path}.") for item in items if isinstance(item, dict))
            if kept := list(filter(None, parts)):
                visible[name] = kept if isinstance(value, list) else kept[0]
    return visible
