"""Turning a request's filter into clauses for one collection, whose tags it may name."""

from collections.abc import Mapping
from typing import Any

from likelens.app.errors import NotFound
from likelens.app.index.filters import Filter, parse_filter
from likelens.app.runtime import Runtime
from likelens.core.arrays import Indices
from likelens.core.errors import BadInput


def resolve_filter(runtime: Runtime, name: str, given: Mapping[str, Any] | None) -> Filter:
    """Parse a filter, with each `$tag` as the images that it applies to now. Call it outside any transaction."""

    def members(tag_name: str) -> Indices:
        # Tags stand on searches, which take filters.
        from likelens.app.services.tags.models import model_named

        runtime.collection(name)
        try:
            return model_named(runtime, name, tag_name).members[0]
        except NotFound as error:  # the filter is at fault, not the address
            raise BadInput(str(error)) from error

    return parse_filter(given, members)
