"""Running many searches in one call. They share their look-ups, their scans of the index and one transaction."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from likelens.app import limits
from likelens.app.index.snapshot import Snapshot
from likelens.app.index.transforms import repeat_if_changed
from likelens.app.runtime import Runtime
from likelens.app.schemas.keys import Key
from likelens.app.schemas.search import Page, Query
from likelens.app.services.results.confinement import check_permitted, look_up_visible
from likelens.app.services.results.pages import DEFAULT_K, rank_page
from likelens.app.services.results.searching import search
from likelens.app.services.search.queries import check_options, new_search
from likelens.app.services.search.ranking import NothingLiked, Ranking, learn_ranking
from likelens.app.services.search.store import record_uses
from likelens.app.storage.database import chunks
from likelens.app.storage.queries.feedback.recents import SearchUse
from likelens.app.storage.queries.feedback.searches import Search
from likelens.core.errors import LikelensError, TooLarge
from likelens.core.learning.feedback.learner import Ranker
from likelens.core.retrieval.scan import is_single_query

_QUERIES_A_SCAN = 128


def check_size(queries: Sequence[Query], caller: Key) -> None:
    """Raise `TooLarge` if a batch has more queries or asks for more results than this API key may."""
    share = limits.PUBLIC_BATCH_SHARE if caller.is_public else 1
    most, results = limits.QUERIES_A_BATCH // share, limits.RESULTS_A_BATCH // share
    if len(queries) > most or sum(query.k or DEFAULT_K for query in queries) > results:
        raise TooLarge(f"A batch may have up to {most:,} queries, whose `k` add up to {results:,}. Split it.")


@repeat_if_changed
def search_batch(runtime: Runtime, name: str, queries: Sequence[Query], caller: Key) -> list[Page]:
    """Return the page that `search` gives for each query. An error says which query caused it."""
    check_size(queries := list(queries), caller)
    runtime.collection(name)
    pages: dict[int, Page] = {}
    by_lens: dict[str | None, list[int]] = defaultdict(list)
    for at, query in enumerate(queries):
        with _blaming(at):
            check_options(query)
            check_permitted(caller, query)
            if query.cursor is None:
                by_lens[query.lens].append(at)
            else:
                pages[at] = search(runtime, name, query, caller=caller)
                # A cursor brings its own `k`.
                queries[at] = query.model_copy(update={"k": len(pages[at]["results"])})
                check_size(queries, caller)
    uses: list[SearchUse] = []
    for lens, own in by_lens.items():
        for some in chunks(own, _QUERIES_A_SCAN):
            with _blaming(some[0]):
                collection, known = look_up_visible(runtime, name, lens, [queries[at] for at in some], caller)
            searches: dict[int, Search] = {}
            rankings: dict[int, Ranking] = {}
            for at in some:
                with _blaming(at), suppress(NothingLiked):
                    new = searches[at] = new_search(runtime, collection, queries[at], known, None, caller.id)
                    if "keywords" not in new.options and not new.finds_details:
                        rankings[at] = learn_ranking(runtime, collection, new, {}, new.options)
            rankings |= _sharing_a_scan(rankings)
            for at, new in searches.items():
                with _blaming(at):
                    learned = rankings.get(at)
                    pages[at], use = rank_page(
                        runtime, collection, new, {}, new.options, caller, ranking=learned
                    )
                uses.append(use)
    if uses:
        record_uses(runtime, uses)
    return [pages[at] for at in range(len(queries))]


def _sharing_a_scan(rankings: dict[int, Ranking]) -> dict[int, Ranking]:
    """Give the rankings by one example a snapshot that has compared them with its rows, all at once."""
    plain: dict[Snapshot, dict[int, Ranker]] = defaultdict(dict)
    for at, each in rankings.items():
        if (
            isinstance(each.snapshot, Snapshot)
            and isinstance(each.scorer, Ranker)
            and is_single_query(each.scorer)
        ):
            plain[each.snapshot][at] = each.scorer
    return {
        at: replace(rankings[at], snapshot=primed)
        for snapshot, rankers in plain.items()
        for at, primed in zip(rankers, snapshot.primed_for(list(rankers.values())), strict=True)
    }


@contextmanager
def _blaming(at: int) -> Iterator[None]:
    try:
        yield
    except LikelensError as error:
        error.args = (f"queries.{at}: {error}",)
        raise
