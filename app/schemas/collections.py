"""Request and response models of collections."""

from pydantic import BaseModel, Field

from likelens.app import limits
from likelens.app.schemas.inputs import Input, Label, Name


class NewCollection(Input):
    name: Name
    features: Label | None = Field(
        default=None, description="dinov2, siglip, classic, shape, vectors or onnx:NAME."
    )
    dimensions: int | None = Field(
        default=None, ge=1, le=limits.DIMENSIONS, description="For `vectors` only."
    )
    normalise: bool = Field(
        default=True, description="For `vectors`: compare by cosine, or else by Euclidean distance."
    )


class CollectionInfo(BaseModel):
    name: str
    count: int
    features: str
    space: str
    dimensions: int
    groups: dict[str, int]
    reads_text: bool
    created: float


class CollectionList(BaseModel):
    items: list[CollectionInfo]


class FeatureChange(Input):
    features: Label
