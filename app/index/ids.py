"""The ids of a collection's indexes, which also name their folders."""

from likelens.app.index.searchable import IndexId
from likelens.app.storage.queries.collections import Collection

_FORMAT = 3
"""Raise it when the index's files, or the rows that a search space prepares, change."""


def index_id(collection: Collection) -> IndexId:
    lens = f"-lens{collection.lens_id}.{collection.lens_version}" if collection.lens_version else ""
    return collection.uid, f"v{_FORMAT}-transform{collection.transform_id}{lens}"


def raw_index_id(collection: Collection) -> IndexId:
    return collection.uid, f"v{_FORMAT}-raw-{collection.layout.space.encode().hex()[-64:]}"


def details_id(collection: Collection) -> IndexId:
    return collection.uid, f"v{_FORMAT}-details-{(collection.region_space or '').encode().hex()[-64:]}"
