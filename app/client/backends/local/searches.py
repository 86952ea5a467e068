"""The local back end's calls on searches, marks and tags."""

import io

from likelens.app import limits
from likelens.app.client.backends.local.calls import LOCAL_KEY, PAGE_SIZE, Calls, api_call
from likelens.app.client.inputs import PictureFile
from likelens.app.schemas.inputs import Id, Label, Name
from likelens.app.schemas.marks import MarkList, MarkSelection
from likelens.app.schemas.search import (
    Feedback,
    MarkChanges,
    Page,
    Query,
    QueryBatch,
    SavedSearchList,
    SearchInfo,
)
from likelens.app.schemas.tags import (
    Review,
    ReviewItem,
    Sampling,
    TagDefinition,
    TagInfo,
    TagName,
    TagRenaming,
    TagScore,
)
from likelens.app.services.search import marks


class SearchCalls(Calls):
    """The calls on searches, marks and tags."""

    @api_call
    def search(self, name: Name, body: Query, file: PictureFile | None = None) -> Page:
        from likelens.app.services.results import searching  # it loads FAISS, which most commands do not need

        upload = io.BytesIO(file.data) if file else None
        return searching.search(self._runtime, name, body, upload, caller=LOCAL_KEY)

    @api_call
    def search_batch(self, name: Name, body: QueryBatch) -> list[Page]:
        from likelens.app.services.results import batches

        return batches.search_batch(self._runtime, name, body.queries, LOCAL_KEY)

    @api_call
    def feedback(self, name: Name, body: Feedback) -> Page:
        from likelens.app.services.results import searching

        return searching.give_feedback(self._runtime, name, body, LOCAL_KEY)

    @api_call
    def search_info(self, name: Name, search_id: Label) -> SearchInfo:
        return marks.describe_search(self._runtime, name, search_id, LOCAL_KEY)

    @api_call
    def save_marks(self, name: Name, search_id: Label, body: MarkChanges) -> SearchInfo:
        return marks.save_marks(self._runtime, name, search_id, body, LOCAL_KEY)

    @api_call
    def delete_search(self, name: Name, search_id: Label) -> None:
        marks.delete_search(self._runtime, name, search_id, LOCAL_KEY)

    @api_call
    def marks(self, name: Name, body: MarkSelection, cursor: str | None) -> MarkList:
        return marks.list_marks(self._runtime, name, body, PAGE_SIZE, cursor)

    @api_call
    def delete_marks(self, name: Name, body: MarkSelection) -> int:
        return marks.delete_marks(self._runtime, name, body)

    @api_call
    def searches(self, name: Name, cursor: Label | None) -> SavedSearchList:
        return marks.list_searches(self._runtime, name, LOCAL_KEY, limits.RESULTS, cursor)

    @api_call
    def put_tag(self, name: Name, tag: TagName, body: TagDefinition) -> TagInfo:
        from likelens.app.services.tags import management as tags

        tags.put_tag(self._runtime, name, tag, body, LOCAL_KEY)
        return self.tag(name, tag)

    @api_call
    def tag(self, name: Name, tag: TagName) -> TagInfo:
        from likelens.app.services.tags import management as tags

        return tags.describe_tags(self._runtime, name, [tag])[0]

    @api_call
    def tags(self, name: Name) -> list[TagInfo]:
        from likelens.app.services.tags import management as tags

        return tags.describe_tags(self._runtime, name)

    @api_call
    def rename_tag(self, name: Name, tag: TagName, body: TagRenaming) -> TagInfo:
        from likelens.app.services.tags import management as tags

        tags.rename_tag(self._runtime, name, tag, body.name)
        return self.tag(name, body.name)

    @api_call
    def delete_tag(self, name: Name, tag: TagName) -> None:
        from likelens.app.services.tags import management as tags

        tags.delete_tag(self._runtime, name, tag)

    @api_call
    def sample_tag(self, name: Name, tag: TagName, body: Sampling) -> Page:
        from likelens.app.services.tags import reviewing

        return reviewing.sample(self._runtime, name, tag, body.k, with_source=True)

    @api_call
    def review(self, name: Name, body: Review) -> list[ReviewItem]:
        from likelens.app.services.tags import reviewing

        return reviewing.review(self._runtime, name, body, with_source=True).items

    @api_call
    def classify(self, name: Name, file: PictureFile) -> list[TagScore]:
        from likelens.app.services.tags import applying

        return applying.classify(self._runtime, name, io.BytesIO(file.data)).tags

    @api_call
    def tags_of(self, name: Name, id: Id) -> list[TagScore]:
        from likelens.app.services.tags import applying

        return applying.tags_of_image(self._runtime, name, id).tags
