"""Listing images in another order than that in which they were added.

Each image has a rank that depends on no other image. A cursor names the last one's rank and key, so that pages
neither repeat nor skip, whatever is added or deleted between them.
"""

from dataclasses import dataclass

import numpy as np

from likelens.app.index.filters.clauses import Filter, instant_of
from likelens.app.index.searchable import Searchable, all_passing
from likelens.app.index.segment import Record
from likelens.app.runtime import Runtime
from likelens.app.schemas.images import Order
from likelens.app.storage.database import chunks
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.images import image_rows, keys_changed_since
from likelens.core.arrays import Indices, places_in, shuffled_ranks
from likelens.core.errors import BadInput

_UNDATED = 10**17
_ROWS_PER_READ = 5_000


@dataclass
class _Dates:
    """A collection's ranks by date taken, which follow its changes."""

    known: tuple[int, Indices, Indices] = (-1, np.empty(0, np.int64), np.empty(0, np.int64))
    """The change that they are of, the sorted keys, and their ranks. Threads replace the three at once."""


def sorted_page(
    runtime: Runtime,
    collection: Collection,
    snapshot: Searchable,
    conditions: Filter,
    order: Order,
    cursor: str | None,
    limit: int,
) -> tuple[Indices, int, str | None]:
    """Return the keys of the page after `cursor`, how many images pass in all, and the next cursor."""
    after = [int(part) for part in cursor.split(".")] if cursor and cursor != "0" else []
    if after and len(after) != (1 if order.sort == "added" else 2):
        raise BadInput("The cursor is of a list with another `sort`.")
    if order.sort == "added":
        keys, total = snapshot.listing(conditions, after[0] if after else 0, limit + 1)
        return keys[:limit], total, str(keys[limit - 1]) if len(keys) > limit else None

    def sort() -> tuple[Indices, Indices]:
        keys = all_passing(snapshot, conditions)
        ranks = _ranks(runtime, collection, keys, order)
        by_rank = np.argsort(ranks, kind="stable")
        return ranks[by_rank], keys[by_rank]

    listed = collection.uid, collection.change, conditions, order.sort, order.seed
    ranks, keys = runtime.orders.get(listed, sort)
    start = 0
    if after:
        first, last = ranks.searchsorted([after[0], after[0] + 1])
        start = int(first + keys[first:last].searchsorted(after[1], side="right"))
    end = start + limit
    return keys[start:end], len(keys), f"{ranks[end - 1]}.{keys[end - 1]}" if end < len(keys) else None


def _ranks(runtime: Runtime, collection: Collection, keys: Indices, order: Order) -> Indices:
    if order.sort == "newest":
        return -keys
    if order.sort == "random":
        return shuffled_ranks(keys, order.seed)
    dated, ranks = _dates(runtime, collection)
    return np.append(ranks, _UNDATED)[places_in(dated, keys)]


def _dates(runtime: Runtime, collection: Collection) -> tuple[Indices, Indices]:
    """Return the sorted keys and their ranks by `taken`. Only the images that have changed are read."""
    dates: _Dates = runtime.dates.get(collection.uid, _Dates)
    change, keys, ranks = dates.known
    with runtime.database.snapshot() as connection:
        written = sorted(keys_changed_since(connection, collection, change))
        new: list[int] = []
        for some in chunks(written, _ROWS_PER_READ):
            rows = image_rows(connection, some)
            new += (_rank_by_date(Record.of(rows[key]).get("taken")) for key in some)
    keys, latest = np.unique(np.concatenate([np.array(written, np.int64), keys]), return_index=True)
    ranks = np.concatenate([np.array(new, np.int64), ranks])[latest]
    dates.known = collection.change, keys, ranks
    return keys, ranks


def _rank_by_date(taken: object) -> int:
    """Rank the latest first. A year or a month alone counts as its first day."""
    text = str(taken)
    seconds = instant_of(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
    return _UNDATED if seconds is None else -round(1000 * seconds)
