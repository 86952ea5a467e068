"""Reading, editing and deleting images."""

import os
from collections.abc import Iterator
from typing import Annotated, Any, BinaryIO

from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse

from likelens.app import limits
from likelens.app.api.guard import router, runtime_of
from likelens.app.api.parameters import COLLECTION, KeyCursor, Limit, PathId, json_field
from likelens.app.schemas.images import Deleted, DuplicateList, Edit, Ids, ImageDetail, ImageInfo, ImageList
from likelens.app.schemas.inputs import Name
from likelens.app.services.images import duplicates, pictures
from likelens.app.services.images import management as images

reading = router("search", "images")
writing = router("write", "images", body_bytes=limits.BATCH_BODY_BYTES)
editing = router("write", "images")
ROUTERS = (reading, writing, editing)

IMAGE = COLLECTION + "/images/{id:path}"
_PICTURE: dict[int | str, dict[str, Any]] = {
    200: {"content": {"image/*": {}}},
    304: {"description": "Unchanged."},
}


@reading.get(COLLECTION + "/images")
def list_images(
    request: Request,
    name: Name,
    filter: Annotated[str | None, Query(description="A filter, as JSON.")] = None,
    limit: Limit = 100,
    cursor: KeyCursor = "0",
) -> ImageList:
    return images.list_images(runtime_of(request), name, json_field(filter, "filter"), limit, int(cursor))


@reading.get(IMAGE + "/thumbnail", response_class=Response, responses=_PICTURE)
def get_thumbnail(request: Request, name: Name, id: PathId) -> Response:
    image = images.locate(runtime_of(request), name, id)
    headers = _caching(image.sha256)
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(
        pictures.thumbnail_of(runtime_of(request), image), media_type="image/jpeg", headers=headers
    )


@reading.get(IMAGE + "/original", response_class=Response, responses=_PICTURE)
def get_original(request: Request, name: Name, id: PathId) -> Response:
    image = images.locate(runtime_of(request), name, id)
    headers = _caching(image.sha256)
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    source = pictures.open_original(runtime_of(request), image)
    headers["Content-Length"] = str(source.seek(0, os.SEEK_END))
    return StreamingResponse(_blocks(source), media_type=image.media_type, headers=headers)


@reading.get(IMAGE, response_model_exclude_unset=True)
def get_image(request: Request, name: Name, id: PathId, vector: bool = False) -> ImageDetail:
    return images.get_image(runtime_of(request), name, id, with_vector=vector)


@editing.patch(IMAGE)
def edit_image(request: Request, name: Name, id: PathId, edit: Edit) -> ImageInfo:
    return images.edit_metadata(runtime_of(request), name, id, edit.metadata)


@writing.delete(IMAGE, status_code=204)
def delete_image(request: Request, name: Name, id: PathId) -> None:
    images.locate(runtime_of(request), name, id)
    images.delete_images(runtime_of(request), name, [id])


@writing.post(COLLECTION + "/images/delete")
def delete_images(request: Request, name: Name, chosen: Ids) -> Deleted:
    return images.delete_images(runtime_of(request), name, chosen.ids)


@reading.get(COLLECTION + "/duplicates")
def list_duplicates(
    request: Request, name: Name, limit: Limit = 50, cursor: KeyCursor = "0"
) -> DuplicateList:
    return duplicates.list_duplicates(runtime_of(request), name, limit, int(cursor))


@writing.post(COLLECTION + "/duplicates/dismiss", status_code=204)
def dismiss_duplicates(request: Request, name: Name, group: Ids) -> None:
    """Say that these images are not duplicates of each other."""
    duplicates.dismiss(runtime_of(request), name, group.ids)


def _caching(sha256: str | None) -> dict[str, str]:
    """An id can be given other bytes, and a key can be revoked, so a browser asks again each time."""
    return {"ETag": f'"{sha256}"', "Cache-Control": "private, no-cache"}


def _blocks(source: BinaryIO) -> Iterator[bytes]:
    with source:
        source.seek(0)
        while block := source.read(1 << 20):
            yield block
