"""A page of search results, which also takes feedback and fetches further pages."""

import base64
from collections.abc import Iterator, Sequence
from contextlib import suppress
from html import escape
from typing import TYPE_CHECKING, Any, Unpack, overload

from pydantic_core import to_jsonable_python

from likelens.app.client.backends import Backend
from likelens.app.client.errors import Forbidden, NotFound
from likelens.app.client.inputs import ImageRefs, ids_of
from likelens.app.client.listing import Listing, to_frame
from likelens.app.schemas.search import Page, PageKeywords, Result

if TYPE_CHECKING:
    from pandas import DataFrame

_COLUMNS = ("id", "score")
_NOTEBOOK_THUMBNAILS = 48


class Results(Sequence[Result]):
    """One page of results, best first. A slice is a page too, and a notebook shows a page's thumbnails.

    A result has `id`, `score`, `metadata`, `source` (the file of an imported image), `matched` and `explanation`,
    and in a detail search `box` and `verified`.
    The page has `search_id`, `next_cursor`, `query_pages`, and after feedback `learned`.
    """

    def __init__(self, backend: Backend, collection: str, page: Page) -> None:
        self._backend, self._collection, self._page = backend, collection, page
        self.search_id: str = page["search_id"]
        self.next_cursor: str | None = page["next_cursor"]
        self.learned: dict[str, Any] | None = page.get("learned")
        self.query_pages: int = page.get("query_pages", 1)

    def __len__(self) -> int:
        return len(self._page["results"])

    @overload
    def __getitem__(self, at: int) -> Result: ...
    @overload
    def __getitem__(self, at: slice) -> "Results": ...
    def __getitem__(self, at: int | slice) -> "Result | Results":
        results = self._page["results"]
        return self._with(results[at]) if isinstance(at, slice) else results[at]

    def _with(self, results: list[Result]) -> "Results":
        return Results(
            self._backend, self._collection, {**self._page, "results": results, "next_cursor": None}
        )

    @property
    def ids(self) -> list[str]:
        """The results' ids, in order.

        >>> photos.search("photo.jpg", k=1).ids
        ['red-0']
        """
        return ids_of(self)

    @property
    def suggestions(self) -> "Results":
        """The images whose marks would teach the most, if the option `suggest` asked for some.

        >>> len(results.feedback(relevant="red-1", irrelevant="blue-1", suggest=2).suggestions)
        2
        """
        return self._with(self._page.get("suggestions", []))

    def feedback(
        self,
        relevant: ImageRefs = (),
        irrelevant: ImageRefs = (),
        *,
        unmark: ImageRefs = (),
        **options: Unpack[PageKeywords],
    ) -> "Results":
        """Add marks to the search, and return the first page of its new ranking, without the marked images.

        Marks add up over calls. A later mark on an image replaces the earlier one, and `unmark` removes it.

        >>> better = results.feedback(relevant=["red-0", "red-1"], irrelevant="blue-0", k=2)
        >>> sorted(better.ids)
        ['red-2', 'red-3']
        """
        marks = {"relevant": ids_of(relevant), "irrelevant": ids_of(irrelevant), "unmark": ids_of(unmark)}
        page = self._backend.feedback(self._collection, {"search_id": self.search_id, **marks, **options})
        return Results(self._backend, self._collection, page)

    def next_page(self) -> "Results | None":
        """Return the page after this one, or None if this is the last.

        >>> len(photos.search("photo.jpg", k=5).next_page())
        3
        """
        if not self.next_cursor:
            return None
        page = self._backend.search(self._collection, {"cursor": self.next_cursor})
        return Results(self._backend, self._collection, page)

    def all(self) -> Listing[Result]:
        """Iterate over the results of this page and of all that follow.

        >>> len(list(photos.search("photo.jpg", k=3).all()))
        8
        """

        def fetch() -> Iterator[Result]:
            page: Results | None = self
            while page is not None:
                yield from page
                page = page.next_page()

        return Listing(fetch, _COLUMNS)

    def to_pandas(self) -> "DataFrame":
        """Return this page as a data frame: `id`, `score`, and a column for each metadata field.

        If there are imported images, `source` has their files. A detail search adds `box` (x, y, width,
        height) and `verified`. A field with the name of one of these columns gets a prefix,
        as in `metadata.score`. Needs the extra `likelens[pandas]`.

        >>> list(results.to_pandas().columns)
        ['id', 'score', 'colour']
        """
        return to_frame(self, _COLUMNS)

    def to_dict(self) -> dict[str, Any]:
        """Return the page as the REST API's JSON has it.

        >>> results.to_dict()["results"][0]["metadata"]
        {'colour': 'red'}
        """
        page: dict[str, Any] = to_jsonable_python(self._page, exclude_none=True)
        return page

    def __repr__(self) -> str:
        return f"Results({self._page['results']!r})"

    def _repr_html_(self) -> str:
        """Render the page for a notebook. Thumbnails are embedded, so a saved notebook holds no API key."""
        figures = "".join(self._figure(at, result) for at, result in enumerate(self[:_NOTEBOOK_THUMBNAILS]))
        rest = len(self) - _NOTEBOOK_THUMBNAILS
        note = f"<p>and {rest:,} more</p>" if rest > 0 else "" if self else "<p>No results</p>"
        return f'<div style="display:flex;flex-wrap:wrap;gap:8px">{figures}</div>{note}'

    def _figure(self, at: int, result: Result) -> str:
        name, picture = escape(str(result.metadata.get("path", result.id))), ""
        with suppress(NotFound, Forbidden):  # a vector has no picture, and a public key gets none this way
            data = base64.b64encode(self._backend.thumbnail(self._collection, result.id)).decode()
            style = "width:128px;height:128px;object-fit:cover;border-radius:6px"
            style = "width:128px;display:block" if result.box else style
            picture = f'<img src="data:image/jpeg;base64,{data}" alt="{name}" style="{style}">'
            if box := result.box:
                place = f"left:{box.x:%};top:{box.y:%};width:{box.width:%};height:{box.height:%}"
                outline = f'<div style="position:absolute;{place};outline:2px solid #fc0"></div>'
                picture = f'<div style="position:relative">{picture}{outline}</div>'
        caption = f"<figcaption><b>[{at}]</b> {result.score:.3f}<br>{name}</figcaption>"
        return f'<figure style="margin:0;width:128px;font-size:11px;overflow-wrap:anywhere">{picture}{caption}</figure>'
