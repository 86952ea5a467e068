"""The remote back end's calls on searches, marks and tags."""

from likelens.app.client.backends.remote.calls import PAGE_SIZE, Body, Calls, collection_path
from likelens.app.client.inputs import PictureFile, to_json
from likelens.app.schemas.marks import MarkList, MarksDeleted
from likelens.app.schemas.search import Page, PageBatch, SavedSearchList, SearchInfo
from likelens.app.schemas.tags import Classification, ReviewItem, ReviewList, TagInfo, TagList, TagScore


class SearchCalls(Calls):
    """The calls on searches, marks and tags."""

    def search(self, name: str, body: Body, file: PictureFile | None = None) -> Page:
        if file is None:
            return self._call(Page, "POST", collection_path(name, "search"), body, idempotent=True)
        form: Body = {"files": {"file": file}, "data": {"options": to_json(body)}}
        return self._call(Page, "POST", collection_path(name, "search", "upload"), idempotent=True, **form)

    def search_batch(self, name: str, body: Body) -> list[Page]:
        return self._call(PageBatch, "POST", collection_path(name, "search", "batch"), body, idempotent=True)[
            "pages"
        ]

    def feedback(self, name: str, body: Body) -> Page:
        return self._call(Page, "POST", collection_path(name, "feedback"), body, idempotent=True)

    def search_info(self, name: str, search_id: str) -> SearchInfo:
        return self._get(SearchInfo, collection_path(name, "searches", search_id))

    def save_marks(self, name: str, search_id: str, body: Body) -> SearchInfo:
        return self._call(
            SearchInfo, "POST", collection_path(name, "searches", search_id, "marks"), body, idempotent=True
        )

    def delete_search(self, name: str, search_id: str) -> None:
        self._send("DELETE", collection_path(name, "searches", search_id))

    def marks(self, name: str, body: Body, cursor: str | None) -> MarkList:
        return self._get(MarkList, collection_path(name, "marks"), limit=PAGE_SIZE, cursor=cursor, **body)

    def delete_marks(self, name: str, body: Body) -> int:
        return self._call(MarksDeleted, "DELETE", collection_path(name, "marks"), query=body).deleted

    def searches(self, name: str, cursor: str | None) -> SavedSearchList:
        return self._get(SavedSearchList, collection_path(name, "searches"), limit=PAGE_SIZE, cursor=cursor)

    def put_tag(self, name: str, tag: str, body: Body) -> TagInfo:
        return self._call(
            TagInfo, "PUT", collection_path(name, "tags", tag), body, idempotent=not body["new"]
        )

    def tag(self, name: str, tag: str) -> TagInfo:
        return self._get(TagInfo, collection_path(name, "tags", tag))

    def tags(self, name: str) -> list[TagInfo]:
        return self._get(TagList, collection_path(name, "tags")).items

    def rename_tag(self, name: str, tag: str, body: Body) -> TagInfo:
        return self._call(TagInfo, "PATCH", collection_path(name, "tags", tag), body)

    def delete_tag(self, name: str, tag: str) -> None:
        self._send("DELETE", collection_path(name, "tags", tag))

    def sample_tag(self, name: str, tag: str, body: Body) -> Page:
        return self._call(Page, "POST", collection_path(name, "tags", tag, "sample"), body, idempotent=True)

    def review(self, name: str, body: Body) -> list[ReviewItem]:
        return self._call(ReviewList, "POST", collection_path(name, "review"), body, idempotent=True).items

    def classify(self, name: str, file: PictureFile) -> list[TagScore]:
        return self._call(
            Classification, "POST", collection_path(name, "classify"), idempotent=True, files={"file": file}
        ).tags

    def tags_of(self, name: str, id: str) -> list[TagScore]:
        return self._get(Classification, collection_path(name, "images", id, "tags")).tags
