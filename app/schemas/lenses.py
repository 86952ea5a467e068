"""Request and response models of lenses."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from likelens.app.schemas.inputs import Input, Label, Name


class Retraining(Input):
    lens: Name | None = Field(default=None, description="`default` if left out. A new name makes a new lens.")
    field: Label | Literal[""] | None = Field(
        default=None,
        description="From now on also learn that images with the same value of this field are alike. "
        "An empty name ends that.",
    )


class LensVersion(BaseModel):
    version: int
    space: str
    report: dict[str, Any]
    created: float


class LensInfo(BaseModel):
    name: str
    live: int
    """0 is the untrained distance."""
    field: str | None
    marks: int
    pairs: int
    versions: list[LensVersion]


class LensList(BaseModel):
    items: list[LensInfo]


class Rollback(Input):
    version: int | None = Field(
        default=None, description="By default the one before the live one; 0 is untrained."
    )
