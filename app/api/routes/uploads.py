"""Adding and replacing images."""

from typing import Annotated

import numpy as np
from fastapi import File, Form, Request, Response, UploadFile
from pydantic import Field, SkipValidation, TypeAdapter

from likelens.app import limits
from likelens.app.api.guard import router, runtime_of
from likelens.app.api.parameters import COLLECTION, json_field
from likelens.app.schemas.images import BatchResult, FileItem, FileResult, Stored
from likelens.app.schemas.inputs import Id, Name
from likelens.app.schemas.problems import status_of
from likelens.app.schemas.vectors import Vectors, Written
from likelens.app.services.images import uploads
from likelens.app.services.images.uploads import Upload
from likelens.app.services.inputs import check_dimensions
from likelens.core.errors import BadInput

with_files = router("write", "images", body_bytes=limits.FILE_BYTES)
with_vectors = router("write", "images", body_bytes=limits.BATCH_BODY_BYTES)
ROUTERS = (with_files, with_vectors)


_FILE_ITEMS = TypeAdapter[list[FileItem]](
    Annotated[list[FileItem], Field(max_length=limits.FILES_A_BATCH, fail_fast=True)]
)


@with_files.post(COLLECTION + "/images", status_code=201, responses={200: {"model": Stored}})
def upload_image(
    request: Request,
    response: Response,
    name: Name,
    file: UploadFile,
    id: Annotated[Id | None, Form()] = None,
    metadata: Annotated[str | None, Form(description="A JSON object.")] = None,
) -> Stored:
    """An id that exists is replaced, and keeps its marks."""
    upload = Upload(file.file, id, json_field(metadata, "metadata"))
    [stored] = uploads.upload_pictures(runtime_of(request), name, [upload])
    if isinstance(stored, BadInput):
        raise stored
    response.status_code = 200 if stored.replaced else 201
    return stored


@with_files.post(COLLECTION + "/images/batch")
def upload_images(
    request: Request,
    name: Name,
    files: Annotated[list[UploadFile], File(max_length=limits.FILES_A_BATCH)],
    items: Annotated[str | None, Form(description='A JSON list of `{"id", "metadata"}`, one a file.')] = None,
) -> BatchResult:
    """The good files are stored even when others are bad."""
    described = _FILE_ITEMS.validate_python(json_field(items, "items", list)) or [FileItem()] * len(files)
    if len(described) != len(files):
        raise BadInput(f"There are {len(files)} files but {len(described)} items. Give one item a file.")
    sent = [
        Upload(file.file, item.id, item.metadata or {}) for file, item in zip(files, described, strict=True)
    ]
    outcomes = uploads.upload_pictures(runtime_of(request), name, sent)
    return BatchResult(
        results=[
            FileResult(filename=file.filename, status=status_of(outcome), id=item.id, error=str(outcome))
            if isinstance(outcome, BadInput)
            else FileResult(filename=file.filename, status=200 if outcome.replaced else 201, id=outcome.id)
            for file, item, outcome in zip(files, described, outcomes, strict=True)
        ]
    )


@with_vectors.put(COLLECTION + "/vectors")
def put_vectors(request: Request, name: Name, vectors: SkipValidation[Vectors]) -> Written:
    """Add or replace by id, all or none."""
    # Checked here in a thread, item by item: FastAPI would do it on the event loop.
    runtime, items = runtime_of(request), Vectors.model_validate(vectors).items
    collection = uploads.vector_collection(runtime, name)
    for item in items:
        check_dimensions(len(item.vector), collection.layout.width, f"The vector of {item.id!r}")
    ids, metadata = [item.id for item in items], [item.metadata or {} for item in items]
    return uploads.put_vectors(runtime, collection, ids, [np.array(item.vector) for item in items], metadata)
