"""Ranking a search, and computing one page of its results."""

import random
import time
from contextlib import suppress
from dataclasses import replace

import numpy as np

from likelens.app.index.filters.clauses import KeySet
from likelens.app.index.searchable import Hit, records_of
from likelens.app.runtime import Runtime
from likelens.app.schemas.keys import Key
from likelens.app.schemas.search import Page, Region, Result
from likelens.app.services.filtering import resolve_filter
from likelens.app.services.images.management import sources_of
from likelens.app.services.results.confinement import (
    fixed_filter,
    redact,
)
from likelens.app.services.results.keywords import KeywordRanking, rank_with_keywords
from likelens.app.services.search.access import visible_marks
from likelens.app.services.search.queries import (
    in_current_space,
)
from likelens.app.services.search.ranking import (
    NothingLiked,
    Ranking,
    learn_ranking,
    most_informative,
    next_hits,
)
from likelens.app.services.search.store import find_search
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.images import ids_of
from likelens.app.storage.queries.feedback.marks import marks_of
from likelens.app.storage.queries.feedback.recents import Cursor, PageRow, SearchUse, first_pages
from likelens.app.storage.queries.feedback.searches import Search, SearchOptions
from likelens.app.storage.statements import as_json
from likelens.app.tracing import Stage
from likelens.core.arrays import Indices

DEFAULT_K = 20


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
