"""The full-text index of images' terms: FTS5 on SQLite, and a GIN index of text search vectors on Postgres.

A term starts with its collection's id, so one index serves all collections. Terms hold only the characters of words.
"""

import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from likelens.app.storage.database import Connection
from likelens.app.storage.statements import as_json, in_list
from likelens.app.storage.tables import image_terms, images
from likelens.core.arrays import Indices
from likelens.core.keywords.matching import Lookup
from likelens.core.keywords.terms import terms_of, with_file_name

_PUT = {
    "sqlite": sa.text(
        "REPLACE INTO image_terms (rowid, terms) SELECT CAST(key AS INTEGER), value FROM json_each(:rows)"
    ),
    "postgresql": sa.text(
        "INSERT INTO image_terms SELECT key::bigint, value FROM json_each_text(CAST(:rows AS json)) "
        "ON CONFLICT (rowid) DO UPDATE SET terms = excluded.terms WHERE image_terms.terms <> excluded.terms"
    ),
}
_FIND = {
    "sqlite": sa.text(
        "SELECT (SELECT group_concat(rowid) FROM image_terms WHERE image_terms MATCH wanted.value) "
        "FROM json_each(:queries) AS wanted"
    ),
    "postgresql": sa.text(
        "SELECT (SELECT string_agg(rowid::text, ',') FROM image_terms "
        "WHERE array_to_tsvector(string_to_array(terms, ' ')) @@ wanted.value::tsquery) "
        "FROM json_array_elements_text(CAST(:queries AS json)) AS wanted"
    ),
}
_PLAN = sa.text(
    "SELECT set_config('jit', 'off', true), set_config('enable_seqscan', 'off', true), "
    "set_config('work_mem', '64MB', true)"
)
"""Postgres would compile each lookup, which takes longer than running it, and parse rows again if short of memory."""
_SYNTAX = {"sqlite": ('"{}"', '"{}"*', " OR ", " AND "), "postgresql": ("'{}'", "'{}':*", " | ", " & ")}
"""A term, a prefix, and the two operators."""
_ROWS = sa.select(*images.c["key", "id", "metadata", "file_info"])


def open_scratch_index() -> sa.Engine:
    """Open an empty index for one thread at a time, in a file that SQLite makes and deletes."""
    engine = sa.create_engine(
        "sqlite://", creator=lambda: sqlite3.connect("", check_same_thread=False), poolclass=sa.StaticPool
    )
    with engine.begin() as connection:
        connection.exec_driver_sql(
            "CREATE VIRTUAL TABLE image_terms "
            """USING fts5(terms, tokenize="ascii tokenchars '_'", detail=none, columnsize=0)"""
        )
    weakref.finalize(engine, engine.pool.dispose)
    return engine


def searched(row: Mapping[Any, Any]) -> tuple[str, dict[str, Any]]:
    """Give the id and the fields that an image is indexed under."""
    return row["id"], with_file_name(row["metadata"], row.get("file_info"))


def put_terms(
    connection: Connection, collection_id: int, by_key: Mapping[int, tuple[str, Mapping[str, Any]]]
) -> None:
    """Index images under their ids and metadata, in place of what they had."""
    keys = sorted(by_key)  # FTS5 writes a new segment whenever a key is lower than the last
    terms = terms_of(str(collection_id), map(by_key.__getitem__, keys))
    if keys:
        connection.execute(
            _PUT[connection.dialect.name], {"rows": as_json(dict(zip(map(str, keys), terms, strict=True)))}
        )


def refresh_terms(connection: Connection, collection_id: int, keys: Iterable[int]) -> None:
    """Index images under the ids and metadata that they have now."""
    select = _ROWS.add_columns(images.c.collection_id).where(in_list(images.c.key, keys))
    rows = (row for row in connection.execute(select) if row.collection_id == collection_id)
    put_terms(connection, collection_id, {row.key: searched(row._mapping) for row in rows})


def delete_terms(connection: Connection, keys: Iterable[int]) -> None:
    """Take images out of the index."""
    connection.execute(image_terms.delete().where(in_list(image_terms.c.rowid, keys)))


def find_keys(connection: Connection, collection_id: int, lookups: Sequence[Lookup]) -> list[Indices]:
    """Return the keys that each lookup finds, in any order. Call it in a snapshot."""
    if connection.dialect.name == "postgresql":
        connection.execute(_PLAN)
    exact, prefix, either, both = _SYNTAX[connection.dialect.name]

    def quoted(term: str) -> str:
        return (prefix if term.endswith("*") else exact).format(f"{collection_id}{term.removesuffix('*')}")

    queries = [both.join(f"({either.join(map(quoted, terms))})" for terms in lookup) for lookup in lookups]
    # The keys come as one text, which is many times faster than a row each.
    found = connection.scalars(_FIND[connection.dialect.name], {"queries": as_json(queries)})
    return [np.fromstring(keys or "", np.int64, sep=",") for keys in found]


def wrongly_indexed(connection: Connection, collection_id: int) -> Iterator[int]:
    """Stream the keys of a collection's images whose terms are missing or outdated."""
    select = _ROWS.add_columns(image_terms.c.terms).outerjoin(
        image_terms, image_terms.c.rowid == images.c.key
    )
    select = select.where(images.c.collection_id == collection_id).execution_options(yield_per=1_024)
    for rows in connection.execute(select).partitions():
        expected = terms_of(str(collection_id), (searched(row._mapping) for row in rows))
        yield from (row.key for row, terms in zip(rows, expected, strict=True) if row.terms != terms)
