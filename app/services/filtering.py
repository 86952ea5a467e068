"""Turning a request's filter into clauses for one collection, whose tags it may name."""

from collections.abc import Mapping
from typing import Any

from likelens.app.errors import NotFound
from likelens.app.index.filters.clauses import ADDED, ID, Condition, Filter, conditions_in
from likelens.app.index.filters.parsing import parse_filter
from likelens.app.runtime import Runtime
from likelens.app.storage.fields import escaped
from likelens.core.arrays import Indices
from likelens.core.errors import BadInput


def resolve_filter(
    runtime: Runtime, name: str, given: Mapping[str, Any] | None, visible: Filter = ()
) -> Filter:
    """Parse a filter, with each `$tag` as the images that it applies to now. Call it outside any transaction.

    A name from an image's JSON, such as `id` or `file.format`, is refused unless a `visible` image has such a field.
    """

    def members(tag_name: str) -> Indices:
        from likelens.app.services.tags.models import model_named  # it loads FAISS

        runtime.collection(name)
        try:
            return model_named(runtime, name, tag_name).members[0]
        except NotFound as error:  # the filter is at fault, not the address
            raise BadInput(str(error)) from error

    clauses = parse_filter(given, members)
    for field in dict.fromkeys(condition.field for condition in conditions_in(clauses)):
        meant = _meant_by(field)
        if meant and runtime.collection(name).size and not _has_field(runtime, name, field, visible):
            raise BadInput(f"No image of {name!r} has the field {field!r}. In a filter, write {meant!r}.")
    return clauses


def require_field(runtime: Runtime, name: str, field: str) -> None:
    """Raise `BadInput` unless some image has a field, which is named as in a filter."""
    if not _has_field(runtime, name, field, ()):
        raise BadInput(f"No image of {name!r} has the field {field!r}. Letter case counts.")


def _has_field(runtime: Runtime, name: str, field: str, visible: Filter) -> bool:
    _, snapshot = runtime.indexes.snapshot(runtime.collection(name))
    return snapshot.listing((*visible, Condition(field, "not_in", frozenset([None]))), 0, 0)[1] > 0


def _meant_by(field: str) -> str | None:
    """Return what filters call the thing that an image's JSON has under this name, if that differs."""
    part, _, inner = field.partition(".")
    return escaped(inner) if part in ("file", "metadata") else {"id": ID, "added": ADDED}.get(field)
