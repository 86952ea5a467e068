"""The remote back end's calls on images, their duplicates and vectors."""

import io
from collections.abc import Sequence
from typing import Any

from likelens.app.client.backends.remote.calls import PAGE_SIZE, Body, Calls, collection_path
from likelens.app.client.inputs import PictureFile, to_json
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
from likelens.app.schemas.vectors import VectorPage, Written


class ImageCalls(Calls):
    """The calls on images, their duplicates and vectors."""

    def add(self, name: str, file: PictureFile, body: Body) -> Stored:
        form: Body = {"files": {"file": file}, "data": body | {"metadata": to_json(body["metadata"])}}
        return self._call(Stored, "POST", collection_path(name, "images"), idempotent=True, **form)

    def add_many(
        self, name: str, files: Sequence[PictureFile], items: list[Body], skip_stored: bool
    ) -> list[FileResult]:
        data = {"items": to_json(items)} | ({"skip_stored": "true"} if skip_stored else {})
        form: Body = {"files": [("files", file) for file in files], "data": data}
        return self._call(
            BatchResult, "POST", collection_path(name, "images", "batch"), idempotent=True, **form
        ).results

    def get_images(self, name: str, body: Body) -> list[ImageInfo]:
        return self._call(
            FoundImages, "POST", collection_path(name, "images", "get"), body, idempotent=True
        ).items

    def facets(self, name: str, filter: Body, options: Body) -> Facets:
        return self._get(Facets, collection_path(name, "facets"), filter=to_json(filter), **options)

    def edit_many(self, name: str, body: Body) -> Edited:
        return self._call(Edited, "POST", collection_path(name, "images", "edit"), body, idempotent=True)

    def images(self, name: str, filter: Body, order: Body, cursor: str | None) -> ImageList:
        return self._get(
            ImageList,
            collection_path(name, "images"),
            filter=to_json(filter),
            limit=PAGE_SIZE,
            cursor=cursor,
            **order,
        )

    def image(self, name: str, id: str, vector: bool) -> ImageDetail:
        return self._get(ImageDetail, collection_path(name, "images", id), vector=vector)

    def thumbnail(self, name: str, id: str) -> bytes:
        return self._send("GET", collection_path(name, "images", id, "thumbnail"), idempotent=True)

    def preview(self, name: str, id: str) -> bytes:
        return self._send("GET", collection_path(name, "images", id, "preview"), idempotent=True)

    def original(self, name: str, id: str) -> bytes:
        return self._send("GET", collection_path(name, "images", id, "original"), idempotent=True)

    def edit(self, name: str, id: str, body: Body) -> ImageInfo:
        return self._call(ImageInfo, "PATCH", collection_path(name, "images", id), body, idempotent=True)

    def delete_images(self, name: str, body: Body) -> None:
        self._send("POST", collection_path(name, "images", "delete"), body, idempotent=True)

    def duplicates(self, name: str, cursor: str | None) -> DuplicateList:
        return self._get(DuplicateList, collection_path(name, "duplicates"), limit=PAGE_SIZE, cursor=cursor)

    def dismiss_duplicates(self, name: str, body: Body) -> None:
        self._send("POST", collection_path(name, "duplicates", "dismiss"), body, idempotent=True)

    def settle_duplicates(self, name: str, body: Body) -> ImageInfo:
        return self._call(ImageInfo, "POST", collection_path(name, "duplicates", "settle"), body)

    def dismissals(self, name: str, cursor: str | None) -> DismissalList:
        return self._get(
            DismissalList, collection_path(name, "duplicates", "dismissals"), limit=PAGE_SIZE, cursor=cursor
        )

    def undo_dismissal(self, name: str, id: str) -> None:
        self._send("DELETE", collection_path(name, "duplicates", "dismissals", id))

    def put_vectors(self, name: str, items: list[Body], vectors: Any) -> Written:
        """Send a NumPy matrix as .npy, and anything else as JSON numbers."""
        if type(vectors).__module__ != "numpy":
            body = {"items": [item | {"vector": row} for item, row in zip(items, vectors, strict=True)]}
            return self._call(Written, "PUT", collection_path(name, "vectors"), body, idempotent=True)
        import numpy as np

        np.save(file := io.BytesIO(), vectors, allow_pickle=False)
        form: Body = {"files": {"file": ("vectors.npy", file.getvalue())}, "data": {"items": to_json(items)}}
        return self._call(Written, "PUT", collection_path(name, "vectors", "npy"), idempotent=True, **form)

    def vectors(self, name: str, filter: Body, cursor: str | None) -> VectorPage:
        import numpy as np

        query = {"filter": to_json(filter), "limit": PAGE_SIZE, "cursor": cursor}
        with np.load(
            io.BytesIO(self._send("GET", collection_path(name, "vectors"), query=query, idempotent=True))
        ) as page:
            return VectorPage(
                page["ids"].tolist(), page["vectors"], str(page["space"]), str(page["next_cursor"])
            )
