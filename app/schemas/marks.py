"""Request and response models of marks."""

from pydantic import BaseModel, Field

from likelens.app import limits
from likelens.app.schemas.inputs import Id, Input, Label, Name
from likelens.core.errors import BadInput


class MarkSelection(Input):
    """All of these must hold."""

    lens: Name | None = None
    search_id: Label | None = None
    image_id: Id | None = None
    key_id: Label | None = None

    def require_some(self) -> None:
        if not self.model_dump(exclude_none=True):
            raise BadInput("Say which marks to delete: by lens, search, image or key.")


class Mark(BaseModel):
    search_id: str
    lens: str
    image_id: str
    relevant: bool
    key_id: str
    created: float


class MarkList(BaseModel):
    items: list[Mark]
    next_cursor: str | None


class MarkListing(MarkSelection):
    limit: int = Field(default=100, ge=1, le=limits.RESULTS)
    cursor: Label | None = None


class MarksDeleted(BaseModel):
    deleted: int
