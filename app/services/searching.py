"""Searching, paging and feedback.

A cursor stands for the images that its pages have shown, and the next page is the best of the rest. So
pages neither repeat nor skip, whatever is added, deleted or learned between them.
"""

import secrets
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import sqlalchemy as sa
from pydantic import Field
from typing_extensions import NotRequired, TypedDict  # noqa: UP035  (pydantic needs these before Python 3.12)

from likelens.app import limits
from likelens.app.errors import WouldWait
from likelens.app.index.searchable import Hit, records_of
from likelens.app.runtime import Runtime
from likelens.app.services.inputs import Id, Label
from likelens.app.services.marks import marks_of, store_marks
from likelens.app.services.queries import PageOptions, Query, Search, find_search, in_space, new_search
from likelens.app.services.ranking import (
    NothingLiked,
    Ranking,
    check_method,
    learn_ranking,
    most_instructive,
    next_hits,
)
from likelens.app.storage.collections import Collection
from likelens.app.storage.images import rows_of
from likelens.app.storage.statements import Statement, as_json
from likelens.app.storage.tables import marks, pages, searches
from likelens.app.tracing import Stage
from likelens.core.errors import BadInput

DEFAULT_K = 20
_PLAIN_FIELDS = {"like", "vector", "k", "lens", "min_score"}
_NEW_SEARCH = Statement(lambda _: searches.insert())
_NEW_PAGE = Statement(lambda _: pages.insert())
_TOUCH = Statement(lambda _: searches.update().where(searches.c.id == sa.bindparam("search")), ["used"])


class Feedback(PageOptions):
    search_id: Label
    relevant: list[Id] = Field(default=[], max_length=limits.MARKS_A_SEARCH)
    irrelevant: list[Id] = Field(default=[], max_length=limits.MARKS_A_SEARCH)
    unmark: list[Id] = Field(
        default=[], max_length=limits.MARKS_A_SEARCH, description="Take these marks back."
    )


class Result(TypedDict):
    id: str
    score: float
    metadata: dict[str, Any]
    explanation: NotRequired[dict[str, Any]]


class Page(TypedDict):
    search_id: str
    results: list[Result]
    next_cursor: str | None
    suggestions: NotRequired[list[Result]]
    learned: NotRequired[dict[str, Any]]


def search(runtime: Runtime, name: str, query: Query, upload: BinaryIO | None = None) -> Page:
    if query.cursor is not None:
        return _continue(runtime, name, query.cursor, query)
    collection, new = new_search(runtime, query, name, upload)
    return _page(runtime, collection, new, {}, new.options, is_new=True)


def search_at_once(runtime: Runtime, name: str, query: Query) -> Page:
    """A plain search that needs nothing slow. Any other raises `WouldWait`.

    It takes less than handing it to a thread and sharing the interpreter with others there.
    """
    examples = len(query.like or ()) + (query.vector is not None)
    is_plain = examples == 1 and query.model_fields_set <= _PLAIN_FIELDS and (query.k or 0) <= 100
    if not (is_plain and runtime.database.is_sqlite):
        raise WouldWait
    collection, new = new_search(runtime, query, name, None)
    held = runtime.indexes.held(collection)
    if held is None or held.change < collection.change or not held.is_quick:
        raise WouldWait
    return _page(runtime, collection, new, {}, new.options, is_new=True, at_once=True)


def give_feedback(runtime: Runtime, name: str, feedback: Feedback, key_id: str) -> Page:
    """Store the marks, and rank again with all that the search has."""
    has_marks = feedback.relevant or feedback.irrelevant or feedback.unmark
    with runtime.database.write() if has_marks else runtime.database.read() as connection:
        collection, stored = find_search(connection, name, feedback.search_id)
        # Marks put the scores on another scale, so a cut-off does not carry over.
        options = feedback.over(
            {name: value for name, value in stored.options.items() if name != "min_score"}
        )
        check_method(stored, options)
        if has_marks:
            store_marks(
                connection,
                collection,
                stored,
                feedback.relevant,
                feedback.irrelevant,
                feedback.unmark,
                key_id,
            )
        given = marks_of(connection, stored.id)
    return _page(runtime, collection, stored, given, options, tell_learned=True)


def expire_searches(runtime: Runtime) -> None:
    """Delete unused searches that have no marks, with their pictures, and the old cursors of the others."""
    cutoff = time.time() - 3600 * runtime.settings.search_expiry_hours
    unused = sa.select(searches.c.id).where(searches.c.used < cutoff)
    unmarked = unused.where(~sa.exists().where(marks.c.search_id == searches.c.id))
    paged = unused.where(sa.exists().where(pages.c.search_id == searches.c.id))
    for select, id in ((unmarked, searches.c.id), (paged, pages.c.search_id)):
        while True:
            with runtime.database.read() as connection:
                if not (ids := connection.scalars(select.limit(500)).all()):
                    break
            with runtime.database.write() as connection:
                still = connection.scalars(select.where(searches.c.id.in_(ids))).all()
                connection.execute(id.table.delete().where(id.in_(still)))


def _continue(runtime: Runtime, name: str, cursor: str, options: PageOptions) -> Page:
    search_id, _, page_id = cursor.partition(".")
    refusal = BadInput("The cursor is not one that a page gave, or it has expired. Search again.")
    if not page_id:
        raise refusal
    with runtime.database.snapshot() as connection:
        collection, stored = find_search(connection, name, search_id)
        given = marks_of(connection, search_id)
        select = sa.select(pages.c.id, pages.c.previous, pages.c.shown).filter_by(search_id=search_id)
        known = {row.id: row for row in connection.execute(select)}
        earlier = connection.scalar(sa.select(pages.c.options).filter_by(search_id=search_id, id=page_id))
    if page_id not in known:
        raise refusal
    shown, at = [], page_id
    while at is not None:
        shown.append(known[at].shown)
        at = known[at].previous
    return _page(
        runtime, collection, stored, given, options.over(earlier), page_id, b"".join(reversed(shown))
    )


def _page(
    runtime: Runtime,
    collection: Collection,
    stored: Search,
    given: dict[int, bool],
    options: dict[str, Any],
    previous: str | None = None,
    shown: bytes = b"",
    *,
    is_new: bool = False,
    tell_learned: bool = False,
    at_once: bool = False,
) -> Page:
    current = in_space(runtime, collection, stored)
    if (ranking := _ranking(runtime, collection, current, given, options)) is None:
        return {"search_id": stored.id, "results": [], "next_cursor": None}
    hidden = np.array([*stored.like_keys, *stored.unlike_keys, *given], np.int64)
    k = options.get("k", DEFAULT_K)
    with Stage("rank"):
        hits = next_hits(runtime, ranking, options, hidden, np.frombuffer(shown, "<i8"), k + 1)
    page_id, hits = f"{time.time_ns():x}{secrets.token_hex(3)}" if len(hits) > k else None, hits[:k]

    results = _results(hits)
    page: Page = {
        "search_id": stored.id,
        "results": results,
        "next_cursor": page_id and f"{stored.id}.{page_id}",
    }
    if options.get("explain"):
        for result, explanation in zip(results, ranking.explain(hits), strict=True):
            result["explanation"] = explanation
    if options.get("suggest"):
        page["suggestions"] = _results(most_instructive(ranking, options, hidden))
    if tell_learned or options.get("explain"):
        page["learned"] = ranking.scorer.summary()

    with runtime.database.jot_at_once() if at_once else runtime.database.jot() as connection:
        if is_new:
            lists = {name: as_json(getattr(stored, name)) for name in ("like_keys", "unlike_keys", "options")}
            _NEW_SEARCH.run(connection, vars(stored) | lists)
        else:
            _TOUCH.run(connection, {"search": stored.id, "used": time.time()})
        if current is not stored:
            vectors = {"space": current.space, "vector": current.vector, "direction": current.direction}
            connection.execute(searches.update().filter_by(id=stored.id).values(vectors))
        if page_id:
            row = {"search_id": stored.id, "id": page_id, "previous": previous, "options": as_json(options)}
            _NEW_PAGE.run(connection, row | {"shown": np.array([hit.key for hit in hits], "<i8").tobytes()})
    return page


def _ranking(
    runtime: Runtime, collection: Collection, stored: Search, given: dict[int, bool], options: dict[str, Any]
) -> Ranking | None:
    """When no liked image is left, the best that the search has shown stands in. None if there is none."""
    with suppress(NothingLiked):
        return learn_ranking(runtime, collection, stored, given, options)
    with runtime.database.read() as connection:
        first_pages = (
            sa.select(pages.c.shown).filter_by(search_id=stored.id, previous=None).order_by(pages.c.id)
        )
        shown = np.frombuffer(b"".join(connection.scalars(first_pages.limit(8))), "<i8").tolist()
        alive = rows_of(connection, shown)
    stand_in = [key for key in shown if key in alive and key not in given][:1]
    with suppress(NothingLiked):
        return learn_ranking(
            runtime, collection, replace(stored, like_keys=stand_in, options={}), given, options
        )
    return None


def _results(hits: list[Hit]) -> list[Result]:
    return [
        {"id": record.id, "score": hit.score, "metadata": record.metadata}
        for hit, record in zip(hits, records_of(hits), strict=True)
    ]
