"""Lenses: making them, listing their versions, rolling back, and what they learn from."""

import sqlalchemy as sa

from likelens.app.errors import Conflict, NotFound
from likelens.app.index.filters import parse_filter
from likelens.app.runtime import Runtime
from likelens.app.schemas.lenses import LensInfo, LensVersion, Retraining
from likelens.app.services.jobs import enqueue
from likelens.app.services.lenses.pair_files import read_pairs
from likelens.app.services.search.store import forget_searches
from likelens.app.storage.database import Row
from likelens.app.storage.queries.collections import DEFAULT_LENS, Collection, find_collection
from likelens.app.storage.statements import Insert
from likelens.app.storage.tables import lens_versions, lenses, marks, pairs, searches
from likelens.core.errors import BadInput

_ADD_PAIRS = Insert(pairs)


def list_lenses(runtime: Runtime, name: str) -> list[LensInfo]:
    with runtime.database.snapshot() as connection:
        own = sa.select(lenses).filter_by(collection_id=find_collection(connection, name).id)
        return [_described(connection, lens) for lens in connection.execute(own.order_by(lenses.c.id)).all()]


def start_retraining(runtime: Runtime, name: str, wanted: Retraining, pair_file: bytes | None = None) -> str:
    """Gives the job's id. A file of labelled pairs takes the place of the lens's earlier one."""
    if wanted.field:
        _require_field(runtime, name, wanted.field)
    labelled = None if pair_file is None else sorted(read_pairs(runtime, runtime.collection(name), pair_file))
    with runtime.database.write() as connection:
        collection = _ensure_lens(connection, name, wanted.lens or DEFAULT_LENS)
        if wanted.field is not None:
            connection.execute(
                lenses.update().filter_by(id=collection.lens_id).values(field=wanted.field or None)
            )
        if labelled:
            connection.execute(pairs.delete().filter_by(lens_id=collection.lens_id))
            rows = [(collection.lens_id, *pair) for pair in labelled]
            _ADD_PAIRS.run_tuples(connection, tuple(pairs.c.keys()), rows)
        return enqueue(connection, collection, "retrain", {"lens": collection.lens})


def roll_back(runtime: Runtime, name: str, lens: str, version: int | None) -> LensInfo:
    """Put a stored version live: by default the one before the live one, and 0 for no learning at all."""
    with runtime.database.write() as connection:
        collection = find_collection(connection, name, lens)
        own = sa.select(lens_versions.c.version, lens_versions.c.space).filter_by(lens_id=collection.lens_id)
        spaces: dict[int, str] = {0: collection.layout.space, **dict(map(tuple, connection.execute(own)))}
        usable = [number for number, space in spaces.items() if space == collection.layout.space]
        if version is None:
            version = max((number for number in usable if number < collection.lens_version), default=None)
        if version is None:
            raise Conflict(f"The lens {lens!r} is untrained, so there is nothing to roll back.")
        if version not in spaces:
            raise NotFound(f"The lens {lens!r} has no version {version}; it has {sorted(spaces)}.")
        if version not in usable:
            raise Conflict(
                f"Version {version} was learned on other features ({spaces[version]}). Retrain instead."
            )
        connection.execute(lenses.update().filter_by(id=collection.lens_id).values(live=version))
        return _described(
            connection, connection.execute(sa.select(lenses).filter_by(id=collection.lens_id)).one()
        )


def delete_lens(runtime: Runtime, name: str, lens: str) -> None:
    """With its searches and their marks."""
    if lens == DEFAULT_LENS:
        raise Conflict("Every collection keeps its `default` lens. Roll it back to version 0 instead.")
    with runtime.database.write() as connection:
        collection = find_collection(connection, name, lens)
        connection.execute(lenses.delete().filter_by(id=collection.lens_id))
    forget_searches(runtime, collection, lens_only=True)


def _require_field(runtime: Runtime, name: str, field: str) -> None:
    _, view = runtime.indexes.snapshot(runtime.collection(name))
    if not view.listing(parse_filter({field: {"not_in": [None]}}), 0, 0)[1]:
        raise BadInput(f"No image of {name!r} has the field {field!r}. Letter case counts.")


def _ensure_lens(connection: sa.Connection, name: str, lens: str) -> Collection:
    named = {"collection_id": find_collection(connection, name).id, "name": lens}
    if not connection.scalar(sa.select(lenses.c.id).filter_by(**named)):
        connection.execute(lenses.insert().values(live=0, latest=0, **named))
    return find_collection(connection, name, lens)


def _described(connection: sa.Connection, lens: Row) -> LensInfo:
    count = sa.select(sa.func.count())
    versions = sa.select(*(lens_versions.c[name] for name in LensVersion.model_fields)).filter_by(
        lens_id=lens.id
    )
    return LensInfo(
        name=lens.name,
        live=lens.live,
        field=lens.field,
        marks=connection.execute(
            count.select_from(marks.join(searches)).where(searches.c.lens_id == lens.id)
        ).scalar_one(),
        pairs=connection.execute(count.where(pairs.c.lens_id == lens.id)).scalar_one(),
        versions=[
            LensVersion.model_validate(row, from_attributes=True)
            for row in connection.execute(versions.order_by(lens_versions.c.version))
        ],
    )
