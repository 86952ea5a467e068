"""A page of results, from which feedback and further pages are asked for."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from html import escape
from typing import Any, TypeAlias, Unpack, overload

from likelens.app.client.errors import NotFound
from likelens.app.client.records import Image, PageOptions, Result
from likelens.app.client.transport import Transport, segment

Ref: TypeAlias = str | Result | Image
"""An image, or its id."""
Refs: TypeAlias = Ref | Iterable[Ref]

_SHOWN_IN_A_NOTEBOOK = 48


def ids_of(images: Refs) -> list[str]:
    each = [images] if isinstance(images, Ref) else images
    return [image if isinstance(image, str) else image.id for image in each]


def image_path(collection_path: str, image: Ref) -> str:
    return f"{collection_path}/images/{segment(ids_of(image)[0])}"


def give_feedback(transport: Transport, path: str, feedback: dict[str, Any]) -> "Results":
    return Results(transport, path, transport.call("POST", f"{path}/feedback", feedback, repeatable=True))


class Results(Sequence[Result]):
    """One page, best first. A slice is a page too, and a notebook shows a page's thumbnails."""

    def __init__(self, transport: Transport, path: str, page: dict[str, Any]) -> None:
        self._transport, self._path, self._page = transport, path, page
        self._results = [Result.of(result) for result in page["results"]]
        self.search_id: str = page["search_id"]
        self.learned: dict[str, Any] | None = page.get("learned")

    def __len__(self) -> int:
        return len(self._results)

    @overload
    def __getitem__(self, at: int) -> Result: ...
    @overload
    def __getitem__(self, at: slice) -> "Results": ...
    def __getitem__(self, at: int | slice) -> "Result | Results":
        if not isinstance(at, slice):
            return self._results[at]
        return self._with(self._page["results"][at])

    def _with(self, results: list[Any]) -> "Results":
        return Results(self._transport, self._path, self._page | {"results": results, "next_cursor": None})

    @property
    def ids(self) -> list[str]:
        return ids_of(self)

    @property
    def suggestions(self) -> "Results":
        """With the option `suggest`: the images whose marks would teach most."""
        return self._with(self._page.get("suggestions", []))

    def feedback(
        self, relevant: Refs = (), irrelevant: Refs = (), *, unmark: Refs = (), **options: Unpack[PageOptions]
    ) -> "Results":
        """Add marks to the search, and give the first page of its new ranking."""
        marks = {"relevant": ids_of(relevant), "irrelevant": ids_of(irrelevant), "unmark": ids_of(unmark)}
        return give_feedback(self._transport, self._path, {"search_id": self.search_id, **marks, **options})

    def next_page(self) -> "Results | None":
        if not (cursor := self._page["next_cursor"]):
            return None
        page = self._transport.call("POST", f"{self._path}/search", {"cursor": cursor}, repeatable=True)
        return Results(self._transport, self._path, page)

    def all(self) -> Iterator[Result]:
        """The results of this page and of all that follow, fetched as they are needed."""
        page: Results | None = self
        while page is not None:
            yield from page
            page = page.next_page()

    def __repr__(self) -> str:
        return f"Results({self._results!r})"

    def _repr_html_(self) -> str:
        """The thumbnails are embedded, so that the saved notebook holds no key and needs no service."""
        figures = "".join(self._figure(at, result) for at, result in enumerate(self[:_SHOWN_IN_A_NOTEBOOK]))
        rest = len(self) - _SHOWN_IN_A_NOTEBOOK
        note = f"<p>and {rest:,} more</p>" if rest > 0 else "" if self else "<p>No results</p>"
        return f'<div style="display:flex;flex-wrap:wrap;gap:8px">{figures}</div>{note}'

    def _figure(self, at: int, result: Result) -> str:
        name, picture = escape(str(result.metadata.get("path", result.id))), ""
        with suppress(NotFound):  # a vector has no picture
            path = f"{image_path(self._path, result)}/thumbnail"
            data = base64.b64encode(self._transport.send("GET", path, repeatable=True).content).decode()
            style = "width:128px;height:128px;object-fit:cover;border-radius:6px"
            picture = f'<img src="data:image/jpeg;base64,{data}" alt="{name}" style="{style}">'
        caption = f"<figcaption><b>[{at}]</b> {result.score:.3f}<br>{name}</figcaption>"
        return f'<figure style="margin:0;width:128px;font-size:11px;overflow-wrap:anywhere">{picture}{caption}</figure>'
