"""The back end that calls a server's REST API."""

import io
from collections.abc import Generator, Sequence
from typing import Any, Literal

from likelens.app.client.backends.transport import Transport, segment
from likelens.app.client.errors import BadRequest
from likelens.app.client.inputs import PictureFile, to_json
from likelens.app.schemas.collections import CollectionInfo, CollectionList
from likelens.app.schemas.explore import Groups, MapPoints
from likelens.app.schemas.facets import Facets
from likelens.app.schemas.images import (
    BatchResult,
    DismissalList,
    DuplicateList,
    Edited,
    FileResult,
    FoundImages,
    ImageDetail,
    ImageInfo,
    ImageList,
    Stored,
)
from likelens.app.schemas.jobs import ImportRoot, ImportRootList, Job, JobList, Started
from likelens.app.schemas.keys import IssuedKey, Key, KeyList, Revoked
from likelens.app.schemas.lenses import LensInfo, LensList
from likelens.app.schemas.marks import MarkList, MarksDeleted
from likelens.app.schemas.search import Page, PageBatch, SavedSearchList, SearchInfo
from likelens.app.schemas.tags import Classification, ReviewItem, ReviewList, TagInfo, TagList, TagScore
from likelens.app.schemas.vectors import VectorPage, Written

Body = dict[str, Any]
_PAGE_SIZE = 1_000


class Remote:
    """The REST API's calls. Those marked `idempotent` may be sent again when their answer is lost."""

    is_local: Literal[False] = False

    def __init__(self, transport: Transport) -> None:
        self._send, self._call, self._get = transport.send, transport.call, transport.get
        self._stream, self.close = transport.stream, transport.close

    def collections(self) -> list[CollectionInfo]:
        return self._get(CollectionList, "/v1/collections").items

    def collection(self, name: str) -> CollectionInfo:
        return self._get(CollectionInfo, _path(name))

    def create_collection(self, body: Body, exist_ok: bool) -> None:
        self._send("POST", "/v1/collections", body, idempotent=exist_ok)

    def delete_collection(self, name: str) -> None:
        self._send("DELETE", _path(name))

    def search(self, name: str, body: Body, file: PictureFile | None = None) -> Page:
        if file is None:
            return self._call(Page, "POST", _path(name, "search"), body, idempotent=True)
        form: Body = {"files": {"file": file}, "data": {"options": to_json(body)}}
        return self._call(Page, "POST", _path(name, "search", "upload"), idempotent=True, **form)

    def search_batch(self, name: str, body: Body) -> list[Page]:
        return self._call(PageBatch, "POST", _path(name, "search", "batch"), body, idempotent=True)["pages"]

    def feedback(self, name: str, body: Body) -> Page:
        return self._call(Page, "POST", _path(name, "feedback"), body, idempotent=True)

    def search_info(self, name: str, search_id: str) -> SearchInfo:
        return self._get(SearchInfo, _path(name, "searches", search_id))

    def save_marks(self, name: str, search_id: str, body: Body) -> SearchInfo:
        return self._call(
            SearchInfo, "POST", _path(name, "searches", search_id, "marks"), body, idempotent=True
        )

    def delete_search(self, name: str, search_id: str) -> None:
        self._send("DELETE", _path(name, "searches", search_id))

    def marks(self, name: str, body: Body, cursor: str | None) -> MarkList:
        return self._get(MarkList, _path(name, "marks"), limit=_PAGE_SIZE, cursor=cursor, **body)

    def delete_marks(self, name: str, body: Body) -> int:
        return self._call(MarksDeleted, "DELETE", _path(name, "marks"), query=body).deleted

    def add(self, name: str, file: PictureFile, body: Body) -> Stored:
        form: Body = {"files": {"file": file}, "data": body | {"metadata": to_json(body["metadata"])}}
        return self._call(Stored, "POST", _path(name, "images"), idempotent=True, **form)

    def add_many(
        self, name: str, files: Sequence[PictureFile], items: list[Body], skip_stored: bool
    ) -> list[FileResult]:
        data = {"items": to_json(items)} | ({"skip_stored": "true"} if skip_stored else {})
        form: Body = {"files": [("files", file) for file in files], "data": data}
        return self._call(
            BatchResult, "POST", _path(name, "images", "batch"), idempotent=True, **form
        ).results

    def get_images(self, name: str, body: Body) -> list[ImageInfo]:
        return self._call(FoundImages, "POST", _path(name, "images", "get"), body, idempotent=True).items

    def facets(self, name: str, filter: Body, options: Body) -> Facets:
        return self._get(Facets, _path(name, "facets"), filter=to_json(filter), **options)

    def edit_many(self, name: str, body: Body) -> Edited:
        return self._call(Edited, "POST", _path(name, "images", "edit"), body, idempotent=True)

    def images(self, name: str, filter: Body, order: Body, cursor: str | None) -> ImageList:
        return self._get(
            ImageList, _path(name, "images"), filter=to_json(filter), limit=_PAGE_SIZE, cursor=cursor, **order
        )

    def image(self, name: str, id: str, vector: bool) -> ImageDetail:
        return self._get(ImageDetail, _path(name, "images", id), vector=vector)

    def thumbnail(self, name: str, id: str) -> bytes:
        return self._send("GET", _path(name, "images", id, "thumbnail"), idempotent=True)

    def preview(self, name: str, id: str) -> bytes:
        return self._send("GET", _path(name, "images", id, "preview"), idempotent=True)

    def original(self, name: str, id: str) -> bytes:
        return self._send("GET", _path(name, "images", id, "original"), idempotent=True)

    def edit(self, name: str, id: str, body: Body) -> ImageInfo:
        return self._call(ImageInfo, "PATCH", _path(name, "images", id), body, idempotent=True)

    def delete_images(self, name: str, body: Body) -> None:
        self._send("POST", _path(name, "images", "delete"), body, idempotent=True)

    def duplicates(self, name: str, cursor: str | None) -> DuplicateList:
        return self._get(DuplicateList, _path(name, "duplicates"), limit=_PAGE_SIZE, cursor=cursor)

    def dismiss_duplicates(self, name: str, body: Body) -> None:
        self._send("POST", _path(name, "duplicates", "dismiss"), body, idempotent=True)

    def settle_duplicates(self, name: str, body: Body) -> ImageInfo:
        return self._call(ImageInfo, "POST", _path(name, "duplicates", "settle"), body)

    def dismissals(self, name: str, cursor: str | None) -> DismissalList:
        return self._get(
            DismissalList, _path(name, "duplicates", "dismissals"), limit=_PAGE_SIZE, cursor=cursor
        )

    def undo_dismissal(self, name: str, id: str) -> None:
        self._send("DELETE", _path(name, "duplicates", "dismissals", id))

    def groups(self, name: str, body: Body) -> Groups:
        return self._call(Groups, "POST", _path(name, "groups"), body, idempotent=True)

    def map(self, name: str, body: Body) -> MapPoints:
        return self._call(MapPoints, "POST", _path(name, "map"), body, idempotent=True)

    def area(self, name: str, body: Body) -> ImageList:
        return self._call(ImageList, "POST", _path(name, "map", "images"), body, idempotent=True)

    def export(self, name: str, body: Body) -> Generator[bytes, None, None]:
        return self._stream(_path(name, "export"), body)

    def neighbours(self, name: str, body: Body) -> Generator[bytes, None, None]:
        return self._stream(_path(name, "neighbours"), body)

    def put_vectors(self, name: str, items: list[Body], vectors: Any) -> Written:
        """Send a NumPy matrix as .npy, and anything else as JSON numbers."""
        if type(vectors).__module__ != "numpy":
            body = {"items": [item | {"vector": row} for item, row in zip(items, vectors, strict=True)]}
            return self._call(Written, "PUT", _path(name, "vectors"), body, idempotent=True)
        import numpy as np

        np.save(file := io.BytesIO(), vectors, allow_pickle=False)
        form: Body = {"files": {"file": ("vectors.npy", file.getvalue())}, "data": {"items": to_json(items)}}
        return self._call(Written, "PUT", _path(name, "vectors", "npy"), idempotent=True, **form)

    def vectors(self, name: str, filter: Body, cursor: str | None) -> VectorPage:
        import numpy as np

        query = {"filter": to_json(filter), "limit": _PAGE_SIZE, "cursor": cursor}
        with np.load(
            io.BytesIO(self._send("GET", _path(name, "vectors"), query=query, idempotent=True))
        ) as page:
            return VectorPage(
                page["ids"].tolist(), page["vectors"], str(page["space"]), str(page["next_cursor"])
            )

    def start_import(self, name: str, body: Body) -> str:
        return self._start(name, "import", body=body)

    def import_roots(self) -> list[ImportRoot]:
        return self._get(ImportRootList, "/v1/admin/import-roots").items

    def change_features(self, name: str, body: Body) -> str:
        return self._start(name, "features", body=body)

    def change_details(self, name: str, body: Body) -> str:
        return self._start(name, "details", body=body)

    def lenses(self, name: str) -> list[LensInfo]:
        return self._get(LensList, _path(name, "lenses")).items

    def retrain(self, name: str, body: Body, pairs: bytes | None = None) -> str:
        if pairs is None:
            return self._start(name, "retrain", body=body)
        if body["field"] == "":  # which a form cannot tell from one that is left out
            raise BadRequest('To end learning from a field, call `retrain(field="")` first.', 422)
        fields = {field: value for field, value in body.items() if value is not None}
        return self._start(name, "retrain", "pairs", files={"file": ("pairs.csv", pairs)}, data=fields)

    def roll_back(self, name: str, lens: str, body: Body) -> LensInfo:
        path = _admin_path(name, "lenses", lens, "rollback")
        return self._call(LensInfo, "POST", path, body, idempotent=body["version"] is not None)

    def delete_lens(self, name: str, lens: str) -> None:
        self._send("DELETE", _admin_path(name, "lenses", lens))

    def searches(self, name: str, cursor: str | None) -> SavedSearchList:
        return self._get(SavedSearchList, _path(name, "searches"), limit=_PAGE_SIZE, cursor=cursor)

    def put_tag(self, name: str, tag: str, body: Body) -> TagInfo:
        return self._call(TagInfo, "PUT", _path(name, "tags", tag), body, idempotent=not body["new"])

    def tag(self, name: str, tag: str) -> TagInfo:
        return self._get(TagInfo, _path(name, "tags", tag))

    def tags(self, name: str) -> list[TagInfo]:
        return self._get(TagList, _path(name, "tags")).items

    def rename_tag(self, name: str, tag: str, body: Body) -> TagInfo:
        return self._call(TagInfo, "PATCH", _path(name, "tags", tag), body)

    def delete_tag(self, name: str, tag: str) -> None:
        self._send("DELETE", _path(name, "tags", tag))

    def sample_tag(self, name: str, tag: str, body: Body) -> Page:
        return self._call(Page, "POST", _path(name, "tags", tag, "sample"), body, idempotent=True)

    def review(self, name: str, body: Body) -> list[ReviewItem]:
        return self._call(ReviewList, "POST", _path(name, "review"), body, idempotent=True).items

    def classify(self, name: str, file: PictureFile) -> list[TagScore]:
        return self._call(
            Classification, "POST", _path(name, "classify"), idempotent=True, files={"file": file}
        ).tags

    def tags_of(self, name: str, id: str) -> list[TagScore]:
        return self._get(Classification, _path(name, "images", id, "tags")).tags

    def job(self, id: str) -> Job:
        return self._get(Job, f"/v1/jobs/{segment(id)}")

    def jobs(self, limit: int) -> list[Job]:
        return self._get(JobList, "/v1/jobs", limit=limit).items

    def me(self) -> Key:
        return self._get(Key, "/v1/me")

    def keys(self) -> list[Key]:
        return self._get(KeyList, "/v1/admin/keys").items

    def create_key(self, body: Body) -> IssuedKey:
        return self._call(IssuedKey, "POST", "/v1/admin/keys", body)

    def change_key(self, id: str, body: Body) -> Key:
        return self._call(Key, "PATCH", f"/v1/admin/keys/{segment(id)}", body, idempotent=True)

    def revoke_key(self, id: str, body: Body) -> Revoked:
        return self._call(Revoked, "POST", f"/v1/admin/keys/{segment(id)}/revoke", body, idempotent=True)

    def _start(self, name: str, *action: str, **request: Any) -> str:
        return self._call(Started, "POST", _admin_path(name, *action), **request).job_id


def _path(*parts: str) -> str:
    return "/".join(["/v1/collections", *map(segment, parts)])


def _admin_path(*parts: str) -> str:
    return "/".join(["/v1/admin/collections", *map(segment, parts)])
