"""The local back end's calls on images, their duplicates and vectors."""

import io
from collections.abc import Sequence
from typing import Any

from likelens.app import limits
from likelens.app.client.backends.local.calls import PAGE_SIZE, Calls, api_call
from likelens.app.client.inputs import PictureFile
from likelens.app.schemas.facets import FacetOptions, Facets
from likelens.app.schemas.images import (
    DismissalList,
    DuplicateList,
    Edit,
    Edited,
    EditMany,
    FileItem,
    FileResult,
    Ids,
    ImageDetail,
    ImageInfo,
    ImageList,
    LookUp,
    Order,
    Settlement,
    Stored,
)
from likelens.app.schemas.inputs import Id, Label, Name
from likelens.app.schemas.vectors import VectorPage, VectorRow, Written
from likelens.app.services.browsing import facets, listing
from likelens.app.services.duplicates import management as duplicates
from likelens.app.services.duplicates import settling
from likelens.app.services.images import batches, pictures, uploads, vectors
from likelens.app.services.images import management as images


class ImageCalls(Calls):
    """The calls on images, their duplicates and vectors."""

    @api_call
    def add(self, name: Name, file: PictureFile, body: FileItem) -> Stored:
        [stored] = uploads.upload_pictures(self._runtime, name, [_upload(file, body)])
        if isinstance(stored, Exception):
            raise stored
        return stored

    @api_call
    def add_many(
        self, name: Name, files: Sequence[PictureFile], items: list[FileItem], skip_stored: bool
    ) -> list[FileResult]:
        named = [_upload(file, item) for file, item in zip(files, items, strict=True)]
        return batches.upload_batch(self._runtime, name, named, skip_stored=skip_stored)

    @api_call
    def get_images(self, name: Name, body: LookUp) -> list[ImageInfo]:
        return listing.get_images(self._runtime, name, body, with_source=True)

    @api_call
    def facets(self, name: Name, filter: dict[str, Any], options: FacetOptions) -> Facets:
        return facets.count_facets(self._runtime, name, filter, options)

    @api_call
    def edit_many(self, name: Name, body: EditMany) -> Edited:
        return images.edit_many(self._runtime, name, body)

    @api_call
    def images(self, name: Name, filter: dict[str, Any], order: Order, cursor: str | None) -> ImageList:
        return listing.list_images(
            self._runtime, name, filter, order, limits.RESULTS, cursor, with_source=True
        )

    @api_call
    def image(self, name: Name, id: Id, vector: bool) -> ImageDetail:
        return images.get_image(self._runtime, name, id, with_vector=vector, with_source=True)

    @api_call
    def thumbnail(self, name: Name, id: Id) -> bytes:
        return pictures.thumbnail_of(self._runtime, images.locate(self._runtime, name, id))

    @api_call
    def preview(self, name: Name, id: Id) -> bytes:
        return pictures.preview_of(self._runtime, images.locate(self._runtime, name, id))

    @api_call
    def original(self, name: Name, id: Id) -> bytes:
        with pictures.open_original(self._runtime, images.locate(self._runtime, name, id)) as file:
            file.seek(0)
            return file.read()

    @api_call
    def edit(self, name: Name, id: Id, body: Edit) -> ImageInfo:
        return images.edit_metadata(self._runtime, name, id, body.metadata, with_source=True)

    @api_call
    def delete_images(self, name: Name, body: Ids) -> None:
        images.delete_images(self._runtime, name, body.ids)

    @api_call
    def duplicates(self, name: Name, cursor: int | None) -> DuplicateList:
        return duplicates.list_duplicates(self._runtime, name, PAGE_SIZE, cursor or 0, with_source=True)

    @api_call
    def dismiss_duplicates(self, name: Name, body: Ids) -> None:
        duplicates.dismiss(self._runtime, name, body.ids)

    @api_call
    def settle_duplicates(self, name: Name, body: Settlement) -> ImageInfo:
        return settling.settle(self._runtime, name, body, with_source=True)

    @api_call
    def dismissals(self, name: Name, cursor: Label | None) -> DismissalList:
        return duplicates.list_dismissals(self._runtime, name, PAGE_SIZE, cursor or "", with_source=True)

    @api_call
    def undo_dismissal(self, name: Name, id: Label) -> None:
        duplicates.undo_dismissal(self._runtime, name, id)

    @api_call
    def put_vectors(self, name: Name, items: list[VectorRow], matrix: Any) -> Written:
        return vectors.put_rows(self._runtime, name, items, matrix)

    @api_call
    def vectors(self, name: Name, filter: dict[str, Any], cursor: int | None) -> VectorPage:
        return listing.list_vectors(self._runtime, name, filter, PAGE_SIZE, cursor or 0)


def _upload(file: PictureFile, item: FileItem) -> uploads.Upload:
    return uploads.Upload(io.BytesIO(file.data), item.id, item.metadata or {}, file.name)
