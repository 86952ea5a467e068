"""Lazy iteration over paged answers, and their conversion to pandas."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from likelens.app.client.errors import ClientError

if TYPE_CHECKING:
    from pandas import DataFrame


class _Page(Protocol):
    @property
    def next_cursor(self) -> str | None: ...


Item = TypeVar("Item")
Page = TypeVar("Page", bound=_Page)


class Listing(Iterator[Item]):
    """An iterator over images, marks or results, which fetches them as they are needed."""

    def __init__(self, fetch: Callable[[], Iterator[Item]], columns: Sequence[str]) -> None:
        self._fetch, self._columns, self._items = fetch, columns, fetch()

    def __next__(self) -> Item:
        return next(self._items)

    def to_pandas(self) -> "DataFrame":
        """Return all items as a data frame, however far the iteration has got.

        Images have the column `id` and a column for each metadata field, named as in `Results.to_pandas`.

        >>> photos.images().to_pandas().groupby("colour").size().to_dict()
        {'blue': 4, 'red': 4}
        """
        return to_frame(self._fetch(), self._columns)


def pages(fetch: Callable[[str | None], Page]) -> Iterator[Page]:
    """Fetch one page after another, each with the cursor of the one before."""
    yield (page := fetch(None))
    while page.next_cursor:
        yield (page := fetch(page.next_cursor))


def listing_of(fetch: Callable[[str | None], Any], columns: Sequence[str]) -> Listing[Any]:
    """Iterate over the `items` of all pages."""
    return Listing(lambda: (item for page in pages(fetch) for item in page.items), columns)


def to_frame(items: Iterable[Any], columns: Sequence[str]) -> "DataFrame":
    """Build a data frame of some attributes, of `source` if an item has one, and of the metadata's fields."""
    try:
        import pandas as pd
    except ImportError as error:
        raise ClientError("`to_pandas` needs an extra: install likelens[pandas].") from error

    items = list(items)
    table: dict[str, Any] = {name: [getattr(item, name) for item in items] for name in columns}
    if any(sources := [getattr(item, "source", None) for item in items]):
        table["source"] = pd.Series(sources, dtype=object)  # Arrow's strings cannot hold every file name
    if any(boxes := [getattr(item, "box", None) for item in items]):
        table["box"] = [box and (box.x, box.y, box.width, box.height) for box in boxes]
        if hasattr(items[0], "verified"):
            table["verified"] = [item.verified for item in items]
    metadata = [getattr(item, "metadata", {}) for item in items]
    fields = dict.fromkeys(name for each in metadata for name in each)
    for field in fields:
        column = field
        while column in table or (column != field and column in fields):
            column = f"metadata.{column}"
        table[column] = [each.get(field) for each in metadata]
    return pd.DataFrame(table)
