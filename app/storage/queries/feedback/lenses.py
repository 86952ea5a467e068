"""Lenses, their trained versions, and the labelled pairs and fields that they learn from."""

import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import sqlalchemy as sa

from likelens.app.schemas.lenses import LensVersion
from likelens.app.storage.database import Connection
from likelens.app.storage.fields import field_value
from likelens.app.storage.queries.collections import Collection, find_collection
from likelens.app.storage.statements import Insert
from likelens.app.storage.tables import images, lens_versions, lenses, pairs
from likelens.core.arrays import Indices

_ADD_PAIRS = Insert(pairs)


def ensure_lens(connection: Connection, name: str, lens: str) -> Collection:
    """Read a collection with the named lens, which is created untrained if it is new."""
    named = {"collection_id": find_collection(connection, name).id, "name": lens}
    if not connection.scalar(sa.select(lenses.c.id).filter_by(**named)):
        connection.execute(lenses.insert().values(live=0, latest=0, **named))
    return find_collection(connection, name, lens)


def delete_lens(connection: Connection, lens_id: int) -> None:
    """Delete a lens with its versions, pairs, searches and marks."""
    connection.execute(lenses.delete().filter_by(id=lens_id))


def label_field(connection: Connection, lens_id: int) -> str | None:
    """Read the name of the metadata field whose values a lens learns from."""
    return connection.scalars(sa.select(lenses.c.field).filter_by(id=lens_id)).first()


def set_label_field(connection: Connection, lens_id: int, field: str | None) -> None:
    """Set the metadata field whose values a lens learns from."""
    connection.execute(lenses.update().filter_by(id=lens_id).values(field=field))


def versions_of(connection: Connection, lens_id: int) -> list[LensVersion]:
    """List a lens's trained versions, oldest first."""
    select = sa.select(*lens_versions.c[tuple(LensVersion.model_fields)]).filter_by(lens_id=lens_id)
    return [LensVersion(**row._asdict()) for row in connection.execute(select.order_by("version"))]


def live_model(connection: Connection, collection: Collection) -> bytes | None:
    """Read the serialised model of the collection's lens version. None for version 0, which is untrained."""
    version = {"lens_id": collection.lens_id, "version": collection.lens_version}
    return connection.scalars(sa.select(lens_versions.c.model).filter_by(**version)).first()


def reserve_version(connection: Connection, lens_id: int) -> int:
    """Allocate a lens's next version number."""
    update = lenses.update().filter_by(id=lens_id).values(latest=lenses.c.latest + 1)
    return int(connection.execute(update.returning(lenses.c.latest)).scalar_one())


def insert_version(connection: Connection, trained: Collection, report: dict[str, Any], model: bytes) -> None:
    """Store a model as the version `trained.lens_version`."""
    row = {"lens_id": trained.lens_id, "version": trained.lens_version, "space": trained.layout.space}
    connection.execute(lens_versions.insert().values(report=report, created=time.time(), model=model, **row))


def set_report(connection: Connection, lens_id: int, version: int, report: dict[str, Any]) -> None:
    """Replace a stored version's report."""
    update = lens_versions.update().filter_by(lens_id=lens_id, version=version)
    connection.execute(update.values(report=report))


def set_live_version(connection: Connection, lens_id: int, version: int) -> None:
    """Choose the version that searches use."""
    connection.execute(lenses.update().filter_by(id=lens_id).values(live=version))


def reset_lenses(connection: Connection, collection: Collection) -> list[str]:
    """Put all of a collection's trained lenses back to version 0, and return their names."""
    trained = lenses.update().where(lenses.c.collection_id == collection.id, lenses.c.live > 0)
    return sorted(connection.scalars(trained.values(live=0).returning(lenses.c.name)))


def replace_pairs(connection: Connection, lens_id: int, labelled: Iterable[tuple[int, int, bool]]) -> None:
    """Replace a lens's labelled pairs. Each is two image keys and whether the images are similar."""
    connection.execute(pairs.delete().filter_by(lens_id=lens_id))
    _ADD_PAIRS.run_tuples(connection, tuple(pairs.c.keys()), [(lens_id, *pair) for pair in labelled])


def pairs_of(connection: Connection, lens_id: int) -> Indices:
    """Read a lens's labelled pairs, sorted, as rows of (first key, second key, 1 if similar)."""
    columns = (pairs.c.first_key, pairs.c.second_key, pairs.c.similar)
    rows = connection.execute(sa.select(*columns).filter_by(lens_id=lens_id).order_by(*columns))
    return np.array(list(map(tuple, rows)), np.int64).reshape(-1, 3)


def count_pairs(connection: Connection, lens_id: int) -> int:
    """Count a lens's labelled pairs."""
    return connection.execute(sa.select(sa.func.count()).where(pairs.c.lens_id == lens_id)).scalar_one()


def field_values(connection: Connection, collection: Collection, field: str) -> Iterator[tuple[int, Any]]:
    """Stream the key and the value of each image that has a field, in its metadata or else its file info."""
    select = sa.select(*images.c["key", "metadata", "file_info"]).where(
        images.c.collection_id == collection.id
    )
    for key, metadata, file_info in connection.execute(select.execution_options(yield_per=4_096)):
        if (value := field_value(metadata, file_info, field)) is not None:
            yield key, value
