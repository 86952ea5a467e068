"""The route of signed thumbnails, which needs no API key."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from likelens.app.api.access.admission import Slot
from likelens.app.api.access.guard import runtime_of
from likelens.app.api.parameters import COLLECTION, CollectionName
from likelens.app.api.problems import ERROR_RESPONSES
from likelens.app.schemas.inputs import Id, Label
from likelens.app.services.images.pictures import thumbnail_of
from likelens.app.services.results.thumbnails import signed_image

signed = APIRouter(tags=["search"], responses=ERROR_RESPONSES)
ROUTERS = (signed,)

_TOKEN = "public-3f9a1c07be52.9b1d0c6e57a2f4830de1b7c4a6f25e98"


@signed.get(
    COLLECTION + "/thumbnails/{token}",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}},
    openapi_extra={"x-example-query": "?id=boot-top"},
)
async def get_signed_thumbnail(
    request: Request,
    name: CollectionName,
    token: Annotated[Label, Path(description="The public key's id and a signature.", examples=[_TOKEN])],
    id: Annotated[Id, Query(description="The image's id.", examples=["boot-top"])],
) -> Response:
    """Download a result's `thumbnail_url`, which anyone may cache for an hour.

    It is gone once the public key is revoked, or the image is deleted, gets another picture or leaves the key's filter.
    """

    def answer() -> Response:
        request.state.api_key, image = signed_image(runtime_of(request), name, id, token)
        headers = {"ETag": f'"{token[-32:]}"', "Cache-Control": "public, max-age=3600", "Vary": "Origin"}
        if request.headers.get("if-none-match") == headers["ETag"]:
            return Response(status_code=304, headers=headers)
        return Response(thumbnail_of(runtime_of(request), image), media_type="image/jpeg", headers=headers)

    slot = Slot(request.app.state.load, None)
    slot.acquire()
    try:
        return await run_in_threadpool(answer)
    finally:
        slot.release()
