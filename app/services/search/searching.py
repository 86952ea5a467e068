"""Searching, paging and feedback.

A cursor stands for the images that its pages have shown, and the next page is the best of the rest. So
pages neither repeat nor skip, whatever is added, deleted or learned between them.
"""

import random
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from likelens.app.index.filters import KeySet
from likelens.app.index.searchable import Hit, records_of
from likelens.app.index.transforms import ChangedMeanwhile, changed_meanwhile, repeat_if_changed
from likelens.app.runtime import Runtime
from likelens.app.schemas.keys import Key
from likelens.app.schemas.search import Feedback, Page, PageOptions, Query, Region, Result
from likelens.app.services.filtering import resolve_filter
from likelens.app.services.images.management import sources_of
from likelens.app.services.search.access import check_access, visible_marks
from likelens.app.services.search.confinement import (
    check_permitted,
    find_own_search,
    fixed_filter,
    look_up_visible,
    redact,
    require_visible,
)
from likelens.app.services.search.keywords import KeywordRanking, rank_with_keywords
from likelens.app.services.search.marks import matched_boxes, store_marks
from likelens.app.services.search.queries import (
    check_options,
    in_current_space,
    merge_options,
    new_search,
)
from likelens.app.services.search.ranking import (
    NothingLiked,
    Ranking,
    check_method,
    learn_ranking,
    most_informative,
    next_hits,
)
from likelens.app.services.search.store import NO_SUCH_CURSOR, find_cursor, find_search, record_uses
from likelens.app.storage.queries.collections import Collection, find_collection
from likelens.app.storage.queries.images import ids_of
from likelens.app.storage.queries.marks import marks_of
from likelens.app.storage.queries.searches import (
    Cursor,
    PageRow,
    Search,
    SearchOptions,
    SearchUse,
    first_pages,
)
from likelens.app.storage.statements import as_json
from likelens.app.tracing import Stage
from likelens.core.arrays import Indices
from likelens.core.errors import BadInput

DEFAULT_K = 20
_NOBODY = Key(id="", name="no key", role="search")
_BATCHABLE_FIELDS = {"like", "vector", "k", "lens", "min_score"}


@repeat_if_changed
def search(
    runtime: Runtime,
    name: str,
    query: Query,
    upload: BinaryIO | None = None,
    *,
    caller: Key = _NOBODY,
) -> Page:
    """Start a search and return its first page, or continue one from `query.cursor`.

    A new search belongs to the `caller`. A result's `source` is a path on the server, which only an admin gets.
    """
    check_options(query)
    check_permitted(caller, query)
    if query.cursor is not None:
        return _continue(runtime, name, query.cursor, query, caller)
    collection, known = look_up_visible(runtime, name, query.lens, [query], caller)
    new = new_search(runtime, collection, query, known, upload, caller.id or None)
    return _recorded(runtime, *rank_page(runtime, collection, new, {}, new.options, caller))


def is_batchable(query: Query) -> bool:
    """Tell whether a query may go to `search_batched`: it has one example, and no costly option."""
    examples = len(query.like or ()) + (query.vector is not None)
    return examples == 1 and query.model_fields_set <= _BATCHABLE_FIELDS and (query.k or 0) <= 100


def search_batched(
    runtime: Runtime, shared: tuple[str, str | None, str], requests: Sequence[tuple[Query, Key]]
) -> Sequence[Page | Exception | None]:
    """Run batchable searches of one collection, lens and API key in sequence, with one look-up and one transaction.

    That is faster than threads that contend for the GIL, unless the index is slow or must catch up. Then nothing
    is built, and each query gets None, which means: call `search`.
    """
    (name, lens, key_id), queries, caller = shared, [query for query, _ in requests], requests[0][1]
    collection, known = look_up_visible(runtime, name, lens, queries, caller)
    if not runtime.indexes.is_fast(collection):
        return [None] * len(queries)
    answers: list[Page | Exception | None] = []
    uses = []
    for query in queries:
        try:
            new = new_search(runtime, collection, query, known, None, key_id)
            page, use = rank_page(runtime, collection, new, {}, new.options, caller)
        except ChangedMeanwhile:
            answers.append(None)
        except Exception as error:
            answers.append(error)
        else:
            answers.append(page)
            uses.append(use)
    if uses:
        record_uses(runtime, uses)
    return answers


@repeat_if_changed
def give_feedback(runtime: Runtime, name: str, feedback: Feedback, giver: Key) -> Page:
    """Store the marks, and rank again with all of the search's marks."""
    check_options(feedback)
    check_permitted(giver, feedback)
    collection, stored = find_own_search(runtime, name, feedback.search_id, giver)
    # Marks put the scores on another scale, so a cut-off does not carry over.
    earlier = stored.options.copy()
    earlier.pop("min_score", None)
    options = merge_options(earlier, feedback)
    check_method(stored, options)
    changes = feedback.relevant, feedback.irrelevant, feedback.unmark
    require_visible(runtime, collection, giver, [id for ids in changes for id in ids])
    boxes = matched_boxes(runtime, collection, stored, feedback)
    with runtime.database.write() if any(changes) else runtime.database.read() as connection:
        if any(changes):
            collection = find_collection(connection, name, collection.lens)
            if collection.lens_id != stored.lens_id:
                raise changed_meanwhile(collection)
            store_marks(runtime, connection, collection, stored, *changes, giver, boxes)
        check_access(connection, stored, giver)
        marks = marks_of(connection, stored.id)
    return _recorded(
        runtime, *rank_page(runtime, collection, stored, marks, options, giver, with_summary=True)
    )


def resume_ranking(
    runtime: Runtime, name: str, search_id: str, caller: Key
) -> tuple[Collection, Search, dict[int, bool], Ranking | None]:
    """Return a search, those of its marks that the caller may see, and its ranking, if any. Nothing is stored."""
    collection, stored = find_search(runtime, name, search_id)
    with runtime.database.snapshot() as connection:
        marks, visible = marks_of(connection, search_id), visible_marks(connection, stored, caller)
    current = in_current_space(runtime, collection, stored)
    return collection, stored, visible, _ranking(runtime, collection, current, marks, stored.options, caller)


def score_images(ranking: Ranking | None, keys: Indices) -> dict[int, float]:
    """Score these images, whatever the search's filter. One that it cannot rank is left out."""
    if ranking is None or not len(keys):
        return {}
    hits = ranking.snapshot.best(ranking.scorer, (KeySet.of(keys),), keys[:0], len(keys))
    return {hit.key: hit.score for hit in hits}


def _continue(runtime: Runtime, name: str, cursor: str, options: PageOptions, caller: Key) -> Page:
    search_id, _, page_id = cursor.partition(".")
    if not page_id:
        raise BadInput(NO_SUCH_CURSOR)
    collection, stored = find_own_search(runtime, name, search_id, caller)
    start = find_cursor(runtime, stored, page_id)
    with runtime.database.read() as connection:
        marks = marks_of(connection, search_id)
    merged = merge_options(start.options, options)
    return _recorded(runtime, *rank_page(runtime, collection, stored, marks, merged, caller, start))


def _recorded(runtime: Runtime, page: Page, use: SearchUse) -> Page:
    record_uses(runtime, [use])
    return page


def rank_page(
    runtime: Runtime,
    collection: Collection,
    stored: Search,
    marks: dict[int, bool],
    options: SearchOptions,
    caller: Key,
    start: Cursor | None = None,
    *,
    with_summary: bool = False,
    ranking: Ranking | None = None,
) -> tuple[Page, SearchUse]:
    """Compute one page, and what must be stored of it. The `ranking` is learned unless it is given."""
    previous, earlier, shown = start or (None, stored.options, b"")
    current = in_current_space(runtime, collection, stored)
    if (ranking := ranking or _ranking(runtime, collection, current, marks, options, caller)) is None:
        empty = Page(search_id=stored.id, results=[], next_cursor=None)
        return empty, SearchUse(collection, current, None)
    hidden = np.array([*stored.like_keys, *stored.unlike_keys, *marks], np.int64)
    k, seen = options.get("k", DEFAULT_K), np.frombuffer(shown, "<i8")
    fixed = fixed_filter(runtime, collection.name, caller)
    conditions = resolve_filter(runtime, collection.name, options.get("filter"), fixed) + fixed
    with Stage("rank"):
        hits = next_hits(runtime, ranking, options, conditions, hidden, seen, k + 1, stored.like_keys)
    page_id, hits = f"{time.time_ns():x}{random.getrandbits(24):06x}" if len(hits) > k else None, hits[:k]

    with_source = caller.role == "admin" and collection.holds_pictures
    results = _results(runtime, ranking, hits, with_source)
    page = Page(search_id=stored.id, results=results, next_cursor=page_id and f"{stored.id}.{page_id}")
    if (query_pages := stored.options.get("pages", 1)) > 1:
        page["query_pages"] = query_pages
    if isinstance(ranking, KeywordRanking):
        for result, matched in zip(results, ranking.matched(hits), strict=True):
            result.matched = matched
    if options.get("explain"):
        for result, explanation in zip(results, ranking.explain(hits), strict=True):
            result.explanation = explanation
    if options.get("suggest"):
        page["suggestions"] = _results(
            runtime, ranking, most_informative(ranking, options, conditions, hidden), with_source
        )
    if with_summary or options.get("explain"):
        page["learned"] = ranking.scorer.summary()
    redact(runtime, collection, caller, page)

    keys = np.array([hit.key for hit in hits], "<i8").tobytes()
    is_same = options is earlier or as_json(options) == as_json(earlier)  # to Python, true is 1
    row = PageRow(page_id, previous, None if is_same else options, keys) if page_id else None
    return page, SearchUse(collection, current, row)


def _ranking(
    runtime: Runtime,
    collection: Collection,
    stored: Search,
    marks: dict[int, bool],
    options: SearchOptions,
    caller: Key,
) -> Ranking | None:
    """Learn a ranking. If no liked image is left, the best one shown so far replaces it; None without one."""
    if "keywords" in stored.options:
        return rank_with_keywords(runtime, collection, stored, marks, options, caller)
    with suppress(NothingLiked):
        return learn_ranking(runtime, collection, stored, marks, options)
    with runtime.recent_database.read() as recent:
        shown = np.frombuffer(first_pages(recent, stored), "<i8").tolist()
    with runtime.database.read() as connection:
        alive = ids_of(connection, shown)
    substitute = [key for key in shown if key in alive and key not in marks][:1]
    if stored.finds_details:  # a whole picture cannot stand in for a part
        return None
    with suppress(NothingLiked):
        return learn_ranking(
            runtime, collection, replace(stored, like_keys=substitute, options={}), marks, options
        )
    return None


def _results(runtime: Runtime, ranking: Ranking, hits: list[Hit], with_source: bool) -> list[Result]:
    sources = {}
    if with_source:
        with runtime.database.read() as connection:
            sources = sources_of(connection, [hit.key for hit in hits])
    results = [
        Result(id=record.id, score=hit.score, metadata=record.metadata, source=sources.get(hit.key))
        for hit, record in zip(hits, records_of(hits), strict=True)
    ]
    if ranking.parts:
        boxes = ranking.parts.boxes(hit.key for hit in hits)
        for result, hit in zip(results, hits, strict=True):
            result.box, result.verified = Region(**vars(boxes[hit.key])), hit.key in ranking.parts.verified
    return results
