"""Routes of searches, feedback and marks."""

from typing import Annotated, Any

from fastapi import File, Form, Query, Request, Response, UploadFile
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from likelens.app import limits
from likelens.app.api.access.guard import key_of, router, runtime_of
from likelens.app.api.access.visitors import add_thumbnail_urls, charge_visitor
from likelens.app.api.parameters import COLLECTION, CollectionName, Limit, SearchId, json_field
from likelens.app.api.responses import Json
from likelens.app.errors import Forbidden, NotFound
from likelens.app.schemas.fields import SEARCH_ID
from likelens.app.schemas.inputs import Label
from likelens.app.schemas.marks import MarkList, MarkListing, MarksDeleted, MarkSelection
from likelens.app.schemas.search import (
    Feedback,
    MarkChanges,
    Page,
    PageBatch,
    QueryBatch,
    SavedSearchList,
    SearchInfo,
)
from likelens.app.schemas.search import Query as SearchQuery
from likelens.app.services.results import batches, searching
from likelens.app.services.search import marks, queries
from likelens.app.services.search.access import check_access
from likelens.app.services.search.store import find_search

searches = router("search", "search", only_reads=True)
marking = router("search", "search")
querying = router("public", "search", only_reads=True)
batching = router("public", "search", body_bytes=limits.BATCH_BODY_BYTES, only_reads=True)
answering = router("public", "search")
with_files = router("public", "search", body_bytes=limits.FILE_BYTES)
ROUTERS = (querying, batching, with_files, answering, searches, marking)


@querying.post(COLLECTION + "/search", response_model=Page)
async def search(request: Request, name: CollectionName, query: SearchQuery) -> Response:
    """Search by stored images, words or a vector, or get the next page of any search by its cursor."""
    batcher, caller = request.app.state.search_batcher, key_of(request)
    is_simple = searching.is_batchable(query) and not caller.is_public
    if is_simple and (page := await batcher((name, query.lens, caller.id), (query, caller))):
        return Json(page)
    return await run_in_threadpool(
        lambda: _answer(request, name, searching.search(runtime_of(request), name, query, caller=caller))
    )


@batching.post(COLLECTION + "/search/batch", response_model=PageBatch)
async def search_batch(request: Request, name: CollectionName, batch: QueryBatch) -> Response:
    """Run many searches in one call, which is faster. If one is refused, all are, and the error names it.

    Each query counts as a call against a public key's rate limits.
    """
    caller = key_of(request)
    batches.check_size(batch.queries, caller)
    if caller.is_public and len(batch.queries) > 1:
        await charge_visitor(request, len(batch.queries) - 1)

    def answer() -> Response:
        pages = batches.search_batch(runtime_of(request), name, batch.queries, caller)
        add_thumbnail_urls(request, name, pages)
        return Json(PageBatch(pages=pages))

    return await run_in_threadpool(answer)


@with_files.post(COLLECTION + "/search/upload", response_model=Page)
def search_by_upload(
    request: Request,
    name: CollectionName,
    file: Annotated[UploadFile, File(description="The picture to search by.", examples=["@photo.jpg"])],
    options: Annotated[
        str | None, Form(description="The body of a search, as JSON.", examples=['{"k": 20}'])
    ] = None,
) -> Response:
    """Search by an uploaded picture, which is not added to the collection."""
    query = SearchQuery.model_validate(json_field(options, "options"))
    return _answer(
        request, name, searching.search(runtime_of(request), name, query, file.file, caller=key_of(request))
    )


@answering.post(COLLECTION + "/feedback", response_model=Page)
def give_feedback(request: Request, name: CollectionName, feedback: Feedback) -> Response:
    """Store marks, learn from all of the search's marks, and rank again. Only an admin changes another key's."""
    page = searching.give_feedback(runtime_of(request), name, feedback, key_of(request))
    request.app.state.metrics.count_marks(relevant=feedback.relevant, irrelevant=feedback.irrelevant)
    return _answer(request, name, page)


@marking.post(COLLECTION + "/searches/{search_id}/marks")
def save_marks(
    request: Request, name: CollectionName, search_id: SearchId, changes: MarkChanges
) -> SearchInfo:
    """Store marks without ranking again. Those on unknown images are left out; the answer has all that are stored."""
    search = marks.save_marks(runtime_of(request), name, search_id, changes, key_of(request))
    request.app.state.metrics.count_marks(relevant=changes.relevant, irrelevant=changes.irrelevant)
    return search


@searches.get(COLLECTION + "/searches")
def list_searches(
    request: Request,
    name: CollectionName,
    limit: Limit = 100,
    cursor: Annotated[
        Label | None, Query(description="The previous page's `next_cursor`.", examples=[SEARCH_ID])
    ] = None,
) -> SavedSearchList:
    """List the searches that have marks or a tag. An admin sees all; any other API key, those that it started."""
    return marks.list_searches(runtime_of(request), name, key_of(request), limit, cursor)


@searches.get(COLLECTION + "/searches/{search_id}")
def get_search(request: Request, name: CollectionName, search_id: SearchId) -> SearchInfo:
    """Get a search's query and marks. Unless it is an admin's or started the search, a key sees only its own marks.

    A tag's search is for keys that may write, which see all marks, and for the key that started it.
    """
    return marks.describe_search(runtime_of(request), name, search_id, key_of(request))


@marking.delete(COLLECTION + "/searches/{search_id}", status_code=204)
def delete_search(request: Request, name: CollectionName, search_id: SearchId) -> None:
    """Delete a search with its uploaded picture and its marks. That is for the key that started it, or an admin.

    Only an admin deletes other keys' marks. If there are any, they stay in a search that keeps only its examples.
    """
    marks.delete_search(runtime_of(request), name, search_id, key_of(request))


@searches.get(
    COLLECTION + "/searches/{search_id}/picture",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}},
)
def get_search_picture(request: Request, name: CollectionName, search_id: SearchId) -> Response:
    """Get a small copy of a search's uploaded or cropped picture."""
    _, found = find_search(runtime_of(request), name, search_id)
    with runtime_of(request).database.read() as connection:
        check_access(connection, found, key_of(request))
    picture = queries.picture_of(runtime_of(request), found, as_preview=not key_of(request).originals)
    if picture is None:
        raise NotFound(f"The search {search_id!r} has no picture of its own.")
    return Response(picture, media_type="image/jpeg")


@searches.get(COLLECTION + "/marks")
def list_marks(request: Request, name: CollectionName, listing: Annotated[MarkListing, Query()]) -> MarkList:
    """List marks. An admin sees all of them; any other API key sees its own."""
    return marks.list_marks(
        runtime_of(request), name, _permitted(request, listing), listing.limit, listing.cursor
    )


@searches.get(
    COLLECTION + "/marks.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}}
)
def export_marks(
    request: Request, name: CollectionName, selection: Annotated[MarkSelection, Query()]
) -> Response:
    """Export marks as CSV. An admin gets all of them; any other API key gets its own."""
    chunks = marks.marks_as_csv(runtime_of(request), name, _permitted(request, selection))
    return StreamingResponse(chunks, media_type="text/csv")


@marking.delete(COLLECTION + "/marks", openapi_extra={"x-example-query": "?image_id=boot-top"})
def delete_marks(
    request: Request, name: CollectionName, selection: Annotated[MarkSelection, Query()]
) -> MarksDeleted:
    """Delete the marks that meet one or more conditions. An admin can delete any; other API keys, their own."""
    selection.require_some()
    return MarksDeleted(deleted=marks.delete_marks(runtime_of(request), name, _permitted(request, selection)))


def _answer(request: Request, name: str, page: Page) -> Response:
    add_thumbnail_urls(request, name, [page])
    return Json(page)


def _permitted(request: Request, selection: MarkSelection) -> MarkSelection:
    """Narrow a selection to the caller's own marks, unless the caller is an admin."""
    api_key = key_of(request)
    given: dict[str, Any] = {name: getattr(selection, name) for name in MarkSelection.model_fields}
    if api_key.role != "admin":
        if selection.key_id not in (None, api_key.id):
            raise Forbidden("Only an admin can reach the marks of another key.")
        given["key_id"] = api_key.id
    return MarkSelection(**given)
