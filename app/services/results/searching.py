"""Searching, paging and feedback.

A cursor stands for the images that its pages have shown, and the next page is the best of the rest. So
pages neither repeat nor skip, whatever is added, deleted or learned between them.
"""

from collections.abc import Sequence
from typing import BinaryIO

from likelens.app.index.transforms import ChangedMeanwhile, changed_meanwhile, repeat_if_changed
from likelens.app.runtime import Runtime
from likelens.app.schemas.keys import Key
from likelens.app.schemas.search import Feedback, Page, PageOptions, Query
from likelens.app.services.results.confinement import (
    check_permitted,
    find_own_search,
    look_up_visible,
    require_visible,
)
from likelens.app.services.results.pages import rank_page
from likelens.app.services.search.access import check_access
from likelens.app.services.search.marks import matched_boxes, store_marks
from likelens.app.services.search.queries import (
    check_options,
    merge_options,
    new_search,
)
from likelens.app.services.search.ranking import (
    check_method,
)
from likelens.app.services.search.store import NO_SUCH_CURSOR, find_cursor, record_uses
from likelens.app.storage.queries.collections import find_collection
from likelens.app.storage.queries.feedback.marks import marks_of
from likelens.app.storage.queries.feedback.recents import SearchUse
from likelens.core.errors import BadInput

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
