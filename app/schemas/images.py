"""Request and response models of images."""

from typing import Any

from pydantic import BaseModel, Field

from likelens.app import limits
from likelens.app.schemas.inputs import Id, Input


class ImageInfo(BaseModel):
    id: str
    metadata: dict[str, Any]
    file: dict[str, Any] | None
    """What the file says of itself; null for an image that was given as a vector."""
    source: str | None = None
    """The full path or s3:// URL of an imported file, for admin keys. Null for an upload."""


class ImageDetail(ImageInfo):
    features: dict[str, list[float]] | None = None


class ImageList(BaseModel):
    items: list[ImageInfo]
    total: int
    next_cursor: str | None


class Deleted(BaseModel):
    deleted: int
    unknown: list[str]


class Ids(Input):
    ids: list[Id] = Field(max_length=limits.ITEMS_A_BATCH)


class Edit(Input):
    metadata: dict[str, Any] = Field(description="Fields to set. One that is null is removed; others stay.")


class Stored(BaseModel):
    id: str
    metadata: dict[str, Any]
    file: dict[str, Any]
    replaced: bool


class FileItem(Input):
    id: Id | None = None
    metadata: dict[str, Any] | None = None


class FileResult(BaseModel):
    filename: str | None
    status: int
    """As if the file had been sent alone."""
    id: str | None
    error: str | None = None


class BatchResult(BaseModel):
    results: list[FileResult]


class DuplicateGroup(BaseModel):
    exact: bool
    """Whether all have the same bytes."""
    images: list[ImageInfo]
    """The one with the most pixels first."""


class DuplicateList(BaseModel):
    groups: list[DuplicateGroup]
    total: int
    next_cursor: str | None
