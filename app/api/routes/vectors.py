"""Routes that write and read vectors in bulk."""

import io
from typing import Annotated

import numpy as np
from fastapi import File, Form, Request, Response, UploadFile
from pydantic import Field, SkipValidation, TypeAdapter

from likelens.app import limits
from likelens.app.api.access.guard import router, runtime_of
from likelens.app.api.parameters import COLLECTION, CollectionName, JsonFilter, KeyCursor, Limit, json_field
from likelens.app.schemas.vectors import VectorRow, Vectors, Written
from likelens.app.services.browsing import listing
from likelens.app.services.images import vectors

reading = router("search", "images")
writing = router("write", "images", body_bytes=limits.BATCH_BODY_BYTES)
ROUTERS = (reading, writing)

_BINARY = "application/octet-stream"
_ROWS = TypeAdapter[list[VectorRow]](
    Annotated[list[VectorRow], Field(max_length=limits.ITEMS_A_BATCH, fail_fast=True)]
)


@writing.put(COLLECTION + "/vectors")
def put_vectors(request: Request, name: CollectionName, body: SkipValidation[Vectors]) -> Written:
    """Add or replace vectors by id, all or none. For large batches, `/vectors/npy` is faster."""
    items = Vectors.model_validate(body).items  # here in a thread: FastAPI would do it on the event loop
    return vectors.put_rows(runtime_of(request), name, items, [np.array(item.vector) for item in items])


@writing.put(COLLECTION + "/vectors/npy")
def put_vectors_as_npy(
    request: Request,
    name: CollectionName,
    file: Annotated[
        UploadFile,
        File(description="A matrix from `numpy.save`, a row for each vector.", examples=["@vectors.npy"]),
    ],
    items: Annotated[
        str,
        Form(
            description='A JSON list with `{"id", "metadata"}` for each row.',
            examples=['[{"id": "boot-side"}]'],
        ),
    ],
) -> Written:
    """Add or replace vectors by id from a .npy file, all or none."""
    rows = _ROWS.validate_python(json_field(items, "items", list))
    return vectors.put_rows(runtime_of(request), name, rows, vectors.read_npy(file.file))


@reading.get(COLLECTION + "/vectors", response_class=Response, responses={200: {"content": {_BINARY: {}}}})
def list_vectors(
    request: Request,
    name: CollectionName,
    filter: JsonFilter = None,
    limit: Limit = 1_000,
    cursor: KeyCursor = "0",
) -> Response:
    """Download a page of vectors, exactly as stored, as an .npz file for `numpy.load`.

    Its arrays are `ids`, `vectors` (float32, a row for each id), `space` (the feature space's name) and `next_cursor`,
    which is empty on the last page.
    """
    page = listing.list_vectors(runtime_of(request), name, json_field(filter, "filter"), limit, int(cursor))
    file, ids = io.BytesIO(), np.array(page.ids, str)
    np.savez(file, ids=ids, vectors=page.vectors, space=page.space, next_cursor=page.next_cursor)
    return Response(file.getvalue(), media_type=_BINARY)
