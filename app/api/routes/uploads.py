"""Routes that add and replace images."""

from typing import Annotated

from fastapi import File, Form, Request, Response, UploadFile
from pydantic import Field, TypeAdapter

from likelens.app import limits
from likelens.app.api.access.guard import router, runtime_of
from likelens.app.api.parameters import COLLECTION, CollectionName, json_field
from likelens.app.schemas.images import BatchResult, FileItem, Stored
from likelens.app.schemas.inputs import Id, Label
from likelens.app.services.images.batches import upload_batch
from likelens.app.services.images.uploads import Upload, upload_pictures
from likelens.core.errors import BadInput

with_files = router("write", "images", body_bytes=limits.FILE_BYTES)
ROUTERS = (with_files,)

_FILE_ITEMS = TypeAdapter[list[FileItem]](
    Annotated[list[FileItem], Field(max_length=limits.FILES_A_BATCH, fail_fast=True)]
)


@with_files.post(
    COLLECTION + "/images", status_code=201, responses={200: {"model": Stored, "description": "Replaced."}}
)
def upload_image(
    request: Request,
    response: Response,
    name: CollectionName,
    file: Annotated[UploadFile, File(description="The picture.", examples=["@photo.jpg"])],
    id: Annotated[Id | None, Form(description="Default: a random one.", examples=["boot-side"])] = None,
    metadata: Annotated[
        str | None, Form(description="A JSON object of fields.", examples=['{"product": "boot"}'])
    ] = None,
) -> Stored:
    """Upload a picture. An image with the same id is replaced, and keeps its marks.

    Each page of a PDF or a multi-page TIFF becomes an image, with `metadata.page`: all or none.
    """
    upload = Upload(file.file, id, json_field(metadata, "metadata"), file.filename)
    [stored] = upload_pictures(runtime_of(request), name, [upload])
    if isinstance(stored, BadInput):
        raise stored
    response.status_code = 200 if stored.replaced else 201
    return stored


@with_files.post(COLLECTION + "/images/batch")
def upload_images(
    request: Request,
    name: CollectionName,
    files: Annotated[
        list[UploadFile],
        File(max_length=limits.FILES_A_BATCH, description="The pictures.", examples=[["@photo.jpg"]]),
    ],
    items: Annotated[
        str | None,
        Form(
            description='A JSON list with `{"id", "metadata"}` for each file.',
            examples=['[{"id": "boot-top"}]'],
        ),
    ] = None,
    skip_stored: Annotated[
        bool,
        Form(
            description="Leave out a file without an id if an image has the same bytes and `path`. It gets status 200."
        ),
    ] = False,
    uid: Annotated[
        Label | None,
        Form(
            description="Refuse the call unless the collection has this `uid`.", examples=["9c1f4e7a02b3d865"]
        ),
    ] = None,
) -> BatchResult:
    """Upload many pictures. Those that can be read are stored even when others cannot."""
    described = _FILE_ITEMS.validate_python(json_field(items, "items", list)) or [FileItem()] * len(files)
    if len(described) != len(files):
        raise BadInput(
            f"There are {len(files)} files but {len(described)} items. Give one item for each file."
        )
    named = [
        Upload(file.file, item.id, item.metadata or {}, file.filename)
        for file, item in zip(files, described, strict=True)
    ]
    return BatchResult(
        results=upload_batch(runtime_of(request), name, named, skip_stored=skip_stored, uid=uid)
    )
