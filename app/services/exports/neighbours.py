"""Every image's nearest neighbours, as a table."""

import tempfile
from collections.abc import Hashable, Iterator

import numpy as np

from likelens.app.index.filters.clauses import group_of
from likelens.app.index.searchable import Searchable, all_passing
from likelens.app.index.transforms import repeat_if_changed
from likelens.app.runtime import Runtime
from likelens.app.schemas.exports import NeighbourExport
from likelens.app.services.filtering import resolve_filter
from likelens.app.storage.queries.collections import DEFAULT_LENS
from likelens.core.arrays import Indices, Matrix
from likelens.core.errors import BadInput
from likelens.core.learning.feedback.rankers import scores_of
from likelens.core.retrieval.neighbours import Neighbours
from likelens.core.tabular.writing import Batch, Kind, require_parquet, write_csv, write_parquet

_COLUMNS: dict[str, Kind] = {"id": str, "rank": int, "neighbour": str, "score": float}
_BATCH_ROWS = 4_096


@repeat_if_changed
def export_neighbours(runtime: Runtime, name: str, wanted: NeighbourExport) -> Iterator[bytes]:
    """Stream a row for each image and neighbour; an image's rows follow each other. A wrong request raises at once."""
    if wanted.format == "parquet":
        require_parquet()
    filters = [resolve_filter(runtime, name, each) for each in (wanted.of, wanted.filter)]
    space, snapshot = runtime.indexes.snapshot(runtime.collection(name, wanted.lens or DEFAULT_LENS))
    queries, pool = (all_passing(snapshot, each) for each in filters)
    keys, width = np.union1d(queries, pool), np.flatnonzero(space.prior).max(initial=0) + 1
    with tempfile.TemporaryFile(dir=runtime.data_dir) as spool:  # the mapping outlives it
        rows = np.asarray(np.memmap(spool, np.float32, "w+", shape=(max(len(keys), 1), width)))
    keys, ids, groups = _read(snapshot, keys, wanted.group_by, rows)
    neighbours = Neighbours(space, rows[: len(keys)], np.flatnonzero(np.isin(keys, pool)), groups, wanted.k)

    def batches() -> Iterator[Batch]:
        for block, found, distances in neighbours.of(
            np.flatnonzero(np.isin(keys, queries)), exact=wanted.exact
        ):
            at, ranks = np.nonzero(is_found := np.isfinite(distances))
            scores = scores_of(space, distances[is_found].astype(np.float64)).round(6)
            columns = ids[block[at]], ranks + 1, ids[found[is_found]], scores
            yield list(zip(*(column.tolist() for column in columns), strict=True))

    return (write_csv if wanted.format == "csv" else write_parquet)(_COLUMNS, batches())


def _read(
    snapshot: Searchable, keys: Indices, group_by: str | None, rows: Matrix
) -> tuple[Indices, np.typing.NDArray[np.object_], Indices]:
    """Fill `rows`, and return the keys that still exist, their ids and their groups' numbers."""
    found: list[int] = []
    ids, groups, numbers = list[str](), list[int](), dict[Hashable, int]()
    for start in range(0, len(keys), _BATCH_ROWS):
        records = snapshot.records(keys[start : start + _BATCH_ROWS])
        some, prepared = snapshot.rows(np.array(sorted(records), np.int64))
        rows[len(found) : len(found) + len(some)] = prepared[:, : rows.shape[1]]
        for key in some.tolist():
            group = group_of(records[key].get(group_by)) if group_by else None
            groups.append(len(found) if group is None else numbers.setdefault(group, len(found)))
            ids.append(records[key].id)
            found.append(key)
    if group_by and found and not numbers:
        raise BadInput(f"None of these images has the field {group_by!r}. Letter case counts.")
    return np.array(found, np.int64), np.array(ids, object), np.array(groups, np.int64)
