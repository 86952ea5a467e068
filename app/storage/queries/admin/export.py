"""Reading the rows of an archive."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import sqlalchemy as sa

from likelens.app.storage.database import Connection, Select
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.images import PRESENT, owned_by, with_vector
from likelens.app.storage.queries.feedback.marks import MARKS_WITH_LENS
from likelens.app.storage.queries.feedback.searches import IS_WANTED
from likelens.app.storage.tables import (
    collections,
    dismissals,
    draws,
    features,
    folders,
    images,
    lens_versions,
    lenses,
    marks,
    pairs,
    regions,
    schema,
    searches,
    skipped_files,
    skipped_pages,
    tags,
    transforms,
)

TableRow: TypeAlias = dict[str, Any]
"""A row of any table, by column. The archive's record of that table gives the types."""


def key_range(connection: Connection, chosen: Sequence[Collection]) -> tuple[int, int]:
    """Find the lowest and the highest image key of these collections, or zeros."""
    extremes = sa.select(sa.func.min(images.c.key), sa.func.max(images.c.key))
    found = [
        key for each in chosen for key in connection.execute(extremes.where(owned_by(each))).one() if key
    ]
    return min(found, default=0), max(found, default=0)


def table_rows(
    connection: Connection, table: str, fields: Iterable[str], collection: Collection | None
) -> Iterator[TableRow]:
    """Stream these fields of a table's rows: those of a collection, or all.

    Images also have the fields `soft_deleted` and `vector`.
    """
    source = schema.tables[table]
    extra = {"soft_deleted": (~PRESENT).label("soft_deleted"), "vector": features.c.vector}
    select = sa.select(*(source.c[name] if name in source.c else extra[name] for name in fields))
    select = select.select_from(source)
    if collection:
        select = _narrow(select, source, collection)
    streamed = select.execution_options(yield_per=1 if "model" in source.c else 256)
    result = connection.execute(streamed)
    names = list(map(str, result.keys()))
    return (dict(zip(names, row, strict=True)) for row in result)


def _narrow(select: Select, table: sa.Table, collection: Collection) -> Select:
    own_folder, own_lens = (each.c.collection_id == collection.id for each in (folders, lenses))
    if table is images:
        return select.outerjoin(features, with_vector(collection.layout.space)).where(owned_by(collection))
    if table is marks:
        return select.select_from(MARKS_WITH_LENS).where(own_lens)
    if table is draws:
        return select.select_from(draws.join(searches).join(lenses)).where(own_lens, IS_WANTED)
    if table is lenses:
        return select.where(own_lens).order_by(lenses.c.id)
    parent, condition = {
        collections: (None, collections.c.id == collection.id),
        transforms: (None, transforms.c.id == collection.transform_id),
        folders: (None, own_folder),
        skipped_files: (folders, own_folder),
        regions: (images, owned_by(collection) & (regions.c.space == collection.region_space)),
        skipped_pages: (None, skipped_pages.c.collection_id == collection.id),
        lens_versions: (lenses, own_lens),
        pairs: (lenses, own_lens),
        dismissals: (images, owned_by(collection)),
        searches: (lenses, own_lens & IS_WANTED),
        tags: (None, tags.c.collection_id == collection.id),
    }[table]
    return (select if parent is None else select.join(parent)).where(condition)
