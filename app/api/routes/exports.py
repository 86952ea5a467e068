"""Routes that export a tag, a search, a filter or every image's neighbours."""

from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import ValidationError

from likelens.app import limits
from likelens.app.api.access.guard import key_of, router, runtime_of
from likelens.app.api.parameters import COLLECTION, CollectionName, json_field
from likelens.app.schemas.exports import Export, NeighbourExport
from likelens.app.schemas.inputs import describe_faults
from likelens.app.services.exports import exporting, neighbours
from likelens.core.errors import BadInput

reading = router("search", "exports", body_bytes=limits.BATCH_BODY_BYTES, only_reads=True)
ROUTERS = (reading,)

_MEDIA_TYPES = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "tar": "application/x-tar",
}
_FILE: dict[int | str, dict[str, Any]] = {200: {"content": {kind: {} for kind in _MEDIA_TYPES.values()}}}
_TABLE: dict[int | str, dict[str, Any]] = {
    200: {"content": {_MEDIA_TYPES[each]: {} for each in ("csv", "parquet")}}
}


@reading.post(COLLECTION + "/export", response_class=Response, responses=_FILE)
def export_images(request: Request, name: CollectionName, body: Export) -> Response:
    """Stream a tag, a search or a filter as a table, or as a tar file with a folder for each class.

    Only an admin gets paths on the server. An API key without the grant `originals` gets previews.
    """
    return _download(
        exporting.export_images(runtime_of(request), name, body, key_of(request)), name, body.format
    )


@reading.get(COLLECTION + "/export", response_class=Response, responses=_FILE)
def download_export(
    request: Request,
    name: CollectionName,
    options: Annotated[
        str | None, Query(description="The body of the POST call, as JSON.", examples=['{"format": "csv"}'])
    ] = None,
) -> Response:
    """Do the same as the POST call, for a link that a browser saves to its disk as it arrives."""
    try:
        wanted = Export.model_validate(json_field(options, "options"))
    except ValidationError as error:
        raise BadInput(describe_faults(error.errors())) from error
    return export_images(request, name, wanted)


@reading.post(COLLECTION + "/neighbours", response_class=Response, responses=_TABLE)
def export_neighbours(request: Request, name: CollectionName, body: NeighbourExport) -> Response:
    """Stream every image's nearest neighbours, as a table with the columns `id`, `rank`, `neighbour` and `score`."""
    return _download(
        neighbours.export_neighbours(runtime_of(request), name, body), f"{name}-neighbours", body.format
    )


def _download(pieces: Iterator[bytes], stem: str, format: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{stem}.{format}"', "Cache-Control": "no-store"}
    return StreamingResponse(pieces, media_type=_MEDIA_TYPES[format], headers=headers)
