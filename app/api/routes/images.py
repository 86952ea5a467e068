"""Routes that read, edit and delete images, and list their duplicates."""

import os
from collections.abc import Iterator
from typing import Annotated, Any, BinaryIO

from fastapi import Path, Query, Request, Response
from fastapi.responses import StreamingResponse

from likelens.app import limits
from likelens.app.api.access.guard import is_admin, key_of, router, runtime_of
from likelens.app.api.parameters import (
    COLLECTION,
    CollectionName,
    KeyCursor,
    Limit,
    PathId,
    json_field,
)
from likelens.app.errors import Forbidden
from likelens.app.schemas.facets import FacetQuery, Facets
from likelens.app.schemas.images import (
    Deleted,
    DismissalList,
    DuplicateList,
    Edit,
    Edited,
    EditMany,
    FoundImages,
    Ids,
    ImageDetail,
    ImageInfo,
    ImageList,
    ImageListing,
    LookUp,
    Settlement,
)
from likelens.app.schemas.inputs import Label
from likelens.app.services.browsing import listing
from likelens.app.services.browsing.facets import count_facets
from likelens.app.services.duplicates import management as duplicates
from likelens.app.services.duplicates import settling
from likelens.app.services.images import management as images
from likelens.app.services.images import pictures
from likelens.app.storage.queries.content.images import ImageFile

reading = router("search", "images", only_reads=True)
writing = router("write", "images", body_bytes=limits.BATCH_BODY_BYTES)
editing = router("write", "images")
decoding = router("search", "images", body_bytes=limits.FILE_BYTES)  # which queues as uploads do
ROUTERS = (decoding, reading, writing, editing)

IMAGE = COLLECTION + "/images/{id:path}"
_PICTURE_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"content": {"image/*": {}}},
    304: {"description": "Unchanged."},
}


@reading.get(COLLECTION + "/images")
def list_images(request: Request, name: CollectionName, query: Annotated[ImageListing, Query()]) -> ImageList:
    """List a collection's images. Pages neither repeat nor skip one, whatever is added or deleted between them."""
    filter = json_field(query.filter, "filter")
    return listing.list_images(
        runtime_of(request), name, filter, query, query.limit, query.cursor, with_source=is_admin(request)
    )


@reading.post(COLLECTION + "/images/get")
def get_images(request: Request, name: CollectionName, body: LookUp) -> FoundImages:
    """Get many images by id. Unknown ids are left out, and are no error."""
    return FoundImages(
        items=listing.get_images(runtime_of(request), name, body, with_source=is_admin(request))
    )


@reading.get(COLLECTION + "/facets")
def get_facets(request: Request, name: CollectionName, query: Annotated[FacetQuery, Query()]) -> Facets:
    """Count the fields, values and folders of a collection's images, or of those that pass a filter."""
    return count_facets(runtime_of(request), name, json_field(query.filter, "filter"), query)


@reading.get(IMAGE + "/thumbnail", response_class=Response, responses=_PICTURE_RESPONSES)
def get_thumbnail(request: Request, name: CollectionName, id: PathId) -> Response:
    """Download an image's thumbnail, as JPEG."""
    image = images.locate(runtime_of(request), name, id)
    headers = _cache_headers(image)
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(
        pictures.thumbnail_of(runtime_of(request), image), media_type="image/jpeg", headers=headers
    )


@decoding.get(IMAGE + "/preview", response_class=Response, responses=_PICTURE_RESPONSES)
def get_preview(request: Request, name: CollectionName, id: PathId) -> Response:
    """Download a screen-sized JPEG of an image, up to 2,560 by 1,440 pixels either way, with no metadata."""
    image = images.locate(runtime_of(request), name, id)
    headers = _cache_headers(image)
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(pictures.preview_of(runtime_of(request), image), media_type="image/jpeg", headers=headers)


@reading.get(IMAGE + "/original", response_class=Response, responses=_PICTURE_RESPONSES)
def get_original(request: Request, name: CollectionName, id: PathId) -> Response:
    """Download an image's file, byte for byte. A `search` key needs the grant `originals`."""
    if not key_of(request).originals:
        raise Forbidden("This key was not granted `originals`. It gets the image's /preview and /thumbnail.")
    image = images.locate(runtime_of(request), name, id)
    headers = _cache_headers(image)
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    file = pictures.open_original(runtime_of(request), image)
    headers["Content-Length"] = str(file.seek(0, os.SEEK_END))
    return StreamingResponse(_read_chunks(file), media_type=image.media_type, headers=headers)


@reading.get(IMAGE, response_model_exclude_unset=True)
def get_image(
    request: Request,
    name: CollectionName,
    id: PathId,
    vector: Annotated[bool, Query(description="Also return its `features`.")] = False,
) -> ImageDetail:
    """Get an image's metadata and file info."""
    return images.get_image(runtime_of(request), name, id, with_vector=vector, with_source=is_admin(request))


@editing.patch(IMAGE)
def edit_image(request: Request, name: CollectionName, id: PathId, body: Edit) -> ImageInfo:
    """Set or remove fields of an image's metadata."""
    return images.edit_metadata(runtime_of(request), name, id, body.metadata, with_source=is_admin(request))


@editing.post(COLLECTION + "/images/edit")
def edit_images(request: Request, name: CollectionName, body: EditMany) -> Edited:
    """Set or remove the same fields of many images, all or none. Unknown ids are reported, and are no error."""
    return images.edit_many(runtime_of(request), name, body)


@writing.delete(IMAGE, status_code=204)
def delete_image(request: Request, name: CollectionName, id: PathId) -> None:
    """Delete an image, with its marks. An imported file stays in its folder."""
    images.locate(runtime_of(request), name, id)
    images.delete_images(runtime_of(request), name, [id])


@writing.post(COLLECTION + "/images/delete")
def delete_images(request: Request, name: CollectionName, body: Ids) -> Deleted:
    """Delete many images. Unknown ids are reported, and are no error."""
    return images.delete_images(runtime_of(request), name, body.ids)


@reading.get(COLLECTION + "/duplicates")
def list_duplicates(
    request: Request, name: CollectionName, limit: Limit = 50, cursor: KeyCursor = "0"
) -> DuplicateList:
    """List the groups of exact and near copies."""
    return duplicates.list_duplicates(
        runtime_of(request), name, limit, int(cursor), with_source=is_admin(request)
    )


@writing.post(COLLECTION + "/duplicates/dismiss", status_code=204)
def dismiss_duplicates(request: Request, name: CollectionName, body: Ids) -> None:
    """Record that these images are not duplicates. A copy that arrives later is listed with only one of them."""
    duplicates.dismiss(runtime_of(request), name, body.ids)


@writing.post(COLLECTION + "/duplicates/settle")
def settle_duplicates(request: Request, name: CollectionName, body: Settlement) -> ImageInfo:
    """Keep one image of a group and delete copies of it, all or none.

    The kept image gets their marks, pairs, and the metadata fields that it lacks; lists are joined. It is a 409 if
    an image is gone, is no copy any more or was dismissed, or if the kept original cannot be read.
    """
    return settling.settle(runtime_of(request), name, body, with_source=is_admin(request))


@reading.get(COLLECTION + "/duplicates/dismissals")
def list_dismissals(
    request: Request,
    name: CollectionName,
    limit: Limit = 50,
    cursor: Annotated[
        Label | None, Query(description="The previous page's `next_cursor`.", examples=["5f2c9a1e7b3d4c60"])
    ] = None,
) -> DismissalList:
    """List the groups that were dismissed as not duplicates."""
    return duplicates.list_dismissals(
        runtime_of(request), name, limit, cursor or "", with_source=is_admin(request)
    )


@writing.delete(COLLECTION + "/duplicates/dismissals/{dismissal_id}", status_code=204)
def undo_dismissal(
    request: Request,
    name: CollectionName,
    dismissal_id: Annotated[Label, Path(description="A dismissal's `id`.", examples=["5f2c9a1e7b3d4c60"])],
) -> None:
    """Undo a dismissal, so that its images are listed as duplicates again."""
    duplicates.undo_dismissal(runtime_of(request), name, dismissal_id)


def _cache_headers(image: ImageFile) -> dict[str, str]:
    """Make a browser revalidate each time, since an id can get other bytes and an API key can be revoked."""
    version = "" if image.outdated else ".2"  # the same bytes may give other pixels once they are read again
    return {"ETag": f'"{image.thumbnail_name}{version}"', "Cache-Control": "private, no-cache"}


def _read_chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(1 << 20):
            yield chunk
