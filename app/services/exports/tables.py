"""An export as a table, with a column for each field."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import orjson

from likelens.app.index.transforms import changed_meanwhile
from likelens.app.runtime import Runtime
from likelens.app.schemas.exports import Export
from likelens.app.schemas.fields import escape_undecodable
from likelens.app.services.exports.entries import UPLOAD, Chosen
from likelens.app.storage.queries.collections import find_again
from likelens.app.storage.queries.content.images import ids_of, vectors_of
from likelens.core.arrays import Vector
from likelens.core.tabular.writing import (
    Batch,
    Kind,
    common_kind,
    kind_of,
    write_csv,
    write_parquet,
    write_xlsx,
)

_MOST_FIELDS = 500
"""The rarer fields beyond these share one column, as JSON."""
_WRITERS = {"csv": write_csv, "parquet": write_parquet, "xlsx": write_xlsx}


def table_of(runtime: Runtime, chosen: Chosen, wanted: Export, *, with_source: bool) -> Iterator[bytes]:
    """Stream the table. The rows first go to a temporary file, as the header needs the fields of them all."""
    with tempfile.TemporaryFile(dir=runtime.data_dir) as spool:
        counts: Counter[str] = Counter()
        kinds: dict[str, set[Kind]] = defaultdict(set)
        for batch in chosen.batches(runtime):
            rows = []
            for entry, row, file in batch:
                source = [file.source and escape_undecodable(file.source.location)] if with_source else []
                fields = (row.file_info or {}) | row.metadata
                counts.update(fields.keys())
                for field, value in fields.items():
                    kinds[field].add(kind_of(value))
                rows.append((row.key, [row.id or None, *source, *entry.cells], fields))
            spool.write(orjson.dumps(rows) + b"\n")
            yield b""  # so that it ends here if the caller has gone
        spool.seek(0)

        columns: dict[str, Kind] = {"id": str, **({"source": str} if with_source else {}), **chosen.columns}
        common = {field for field, _ in counts.most_common(_MOST_FIELDS)}
        last: dict[str, Kind] = {"other_fields": str} if len(counts) > len(common) else {}
        last |= {"vector": np.ndarray} if wanted.vectors else {}
        listed = [field for field in counts if field in common]
        for field in listed:
            title = field
            while title in columns or title in last or (title != field and title in common):
                title = f"metadata.{title}"
            columns[title] = common_kind(kinds[field])
        yield from _WRITERS[wanted.format](columns | last, _batches(runtime, chosen, spool, listed, last))


def _batches(
    runtime: Runtime, chosen: Chosen, spool: IO[bytes], listed: list[str], last: dict[str, Kind]
) -> Iterator[Batch]:
    """Read the rows back, each with its cells in the order of the columns."""
    for line in spool:
        rows: list[tuple[int, list[Any], dict[str, Any]]] = orjson.loads(line)
        for _, cells, fields in rows:
            cells += [fields.pop(field, None) for field in listed]
            if "other_fields" in last:
                cells.append(fields or None)
        if "vector" not in last:
            yield [cells for _, cells, _ in rows]
            continue
        with runtime.database.snapshot() as connection:
            layout = find_again(connection, chosen.collection).layout
            if layout != chosen.collection.layout:
                raise changed_meanwhile(chosen.collection)
            keys = ids_of(connection, [key for key, _, _ in rows])
            vectors: dict[int, Vector | None] = dict(
                zip(keys, vectors_of(connection, layout, np.fromiter(keys, np.int64)), strict=True)
            )
        vectors[UPLOAD] = chosen.upload.vector if chosen.upload else None
        yield [[*cells, vectors[key]] for key, cells, _ in rows if key in vectors]
