"""Request and response models of vectors."""

from typing import Any

from pydantic import BaseModel, Field

from likelens.app import limits
from likelens.app.schemas.inputs import Id, Input, Numbers


class VectorItem(Input):
    id: Id
    vector: Numbers
    metadata: dict[str, Any] | None = None


class Vectors(Input):
    items: list[VectorItem] = Field(max_length=limits.ITEMS_A_BATCH, fail_fast=True)


class Written(BaseModel):
    added: int
    replaced: int
