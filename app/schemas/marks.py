"""Request and response models of marks."""

from typing import Annotated

from pydantic import BaseModel

from likelens.app import limits
from likelens.app.schemas.fields import SEARCH_ID, Created, NextCursor, doc
from likelens.app.schemas.inputs import Id, Input, Label, Name
from likelens.app.schemas.search import Region
from likelens.core.errors import BadInput


class MarkSelection(Input):
    """Conditions on marks, all of which must hold."""

    lens: Annotated[Name | None, doc("Only marks of searches with this lens.", "default")] = None
    search_id: Annotated[Label | None, doc("Only marks of this search.", SEARCH_ID)] = None
    image_id: Annotated[Id | None, doc("Only marks on this image.", "boot-top")] = None
    key_id: Annotated[Label | None, doc("Only marks given with the API key of this id.", "3f9a1c07be52")] = (
        None
    )

    def require_some(self) -> None:
        """Raise `BadInput` if there is no condition, so that all marks are not deleted by accident."""
        if not self.model_dump(exclude_none=True):
            raise BadInput("Say which marks to delete: by lens, search, image or key.")


class Mark(BaseModel):
    """One image called relevant or irrelevant within one search."""

    search_id: Annotated[str, doc("The search that it was given in.", SEARCH_ID)]
    lens: Annotated[str, doc("That search's lens.", "default")]
    image_id: Annotated[str, doc("The marked image.", "boot-top")]
    relevant: Annotated[bool, doc("False for irrelevant.")]
    key_id: Annotated[str, doc("The id of the API key that gave it.", "3f9a1c07be52")]
    created: Created
    box: Annotated[Region | None, doc("In a detail search: the part that the mark is about.")] = None


class MarkList(BaseModel):
    """A page of marks."""

    items: Annotated[list[Mark], doc("The marks.")]
    next_cursor: NextCursor


class MarkListing(MarkSelection):
    """A request for a page of marks."""

    limit: Annotated[int, doc("Marks per page.", ge=1, le=limits.RESULTS)] = 100
    cursor: Annotated[Label | None, doc("The previous page's `next_cursor`.", f"{SEARCH_ID}.100")] = None


class MarksDeleted(BaseModel):
    """The outcome of deleting marks."""

    deleted: Annotated[int, doc("The number of marks deleted.", 12)]
