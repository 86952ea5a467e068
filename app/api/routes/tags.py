"""Routes of tags."""

from typing import Annotated

from fastapi import File, Path, Request, Response, UploadFile

from likelens.app import limits
from likelens.app.api.access.guard import is_admin, key_of, router, runtime_of
from likelens.app.api.parameters import COLLECTION, CollectionName, PathId
from likelens.app.api.responses import Json
from likelens.app.schemas.search import Page
from likelens.app.schemas.tags import (
    Classification,
    Review,
    ReviewList,
    Sampling,
    TagDefinition,
    TagInfo,
    TagList,
    TagName,
    TagRenaming,
)
from likelens.app.services.tags import applying, management, reviewing

writing = router("write", "tags")
reading = router("search", "tags", only_reads=True)
with_files = router("search", "tags", body_bytes=limits.FILE_BYTES)
ROUTERS = (writing, reading, with_files)

TAG = COLLECTION + "/tags/{tag}"
PathTag = Annotated[TagName, Path(description="The tag's name, percent-encoded.", examples=["boots"])]


@writing.put(TAG, status_code=201, responses={200: {"model": TagInfo, "description": "Replaced."}})
def put_tag(
    request: Request, response: Response, name: CollectionName, tag: PathTag, body: TagDefinition
) -> TagInfo:
    """Make a tag from a search, words, stored images or a metadata field, or an album. It replaces its namesake."""
    is_new = management.put_tag(runtime_of(request), name, tag, body, key_of(request))
    response.status_code = 201 if is_new else 200
    return management.describe_tags(runtime_of(request), name, [tag])[0]


@reading.get(COLLECTION + "/tags")
def list_tags(request: Request, name: CollectionName) -> TagList:
    """List a collection's tags and albums."""
    return TagList(items=management.describe_tags(runtime_of(request), name))


@reading.get(TAG)
def get_tag(request: Request, name: CollectionName, tag: PathTag) -> TagInfo:
    """Get a tag: how many images it applies to, how precise that is, and how many members are not marked yet."""
    return management.describe_tags(runtime_of(request), name, [tag])[0]


@writing.patch(TAG)
def rename_tag(request: Request, name: CollectionName, tag: PathTag, body: TagRenaming) -> TagInfo:
    """Rename a tag."""
    management.rename_tag(runtime_of(request), name, tag, body.name)
    return management.describe_tags(runtime_of(request), name, [body.name])[0]


@writing.delete(TAG, status_code=204)
def delete_tag(request: Request, name: CollectionName, tag: PathTag) -> None:
    """Delete a tag. Its search stays with its marks, unless it is an album's. No image is changed."""
    management.delete_tag(runtime_of(request), name, tag)


@reading.post(TAG + "/sample", response_model=Page)
def sample_tag(
    request: Request, name: CollectionName, tag: PathTag, body: Sampling | None = None
) -> Response:
    """Draw unmarked images at random. Marking them, either way and through feedback, sharpens `remaining`.

    A result's score is its probability.
    """
    count = (body or Sampling()).k
    return Json(reviewing.sample(runtime_of(request), name, tag, count, with_source=is_admin(request)))


@reading.post(COLLECTION + "/review")
def review_tags(request: Request, name: CollectionName, body: Review) -> ReviewList:
    """List the most doubtful images, or the marks and labels that look wrong, of tags that exclude each other."""
    return reviewing.review(runtime_of(request), name, body, with_source=is_admin(request))


@reading.get(COLLECTION + "/images/{id:path}/tags")
def get_image_tags(request: Request, name: CollectionName, id: PathId) -> Classification:
    """Get what every tag and album says of a stored image."""
    return applying.tags_of_image(runtime_of(request), name, id)


@with_files.post(COLLECTION + "/classify")
def classify(
    request: Request,
    name: CollectionName,
    file: Annotated[UploadFile, File(description="The picture.", examples=["@photo.jpg"])],
) -> Classification:
    """Score a picture by every tag but the albums. Nothing is stored."""
    return applying.classify(runtime_of(request), name, file.file)
