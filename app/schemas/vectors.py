"""Request and response models of vectors."""

from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel

from likelens.app import limits
from likelens.app.schemas.fields import doc
from likelens.app.schemas.images import NewMetadata
from likelens.app.schemas.inputs import Id, Input, Numbers


class VectorRow(Input):
    """The id and metadata of one row of a matrix."""

    id: Annotated[Id, doc("The image's id. One that exists is replaced, and keeps its marks.", "boot-side")]
    metadata: NewMetadata = None


class VectorItem(VectorRow):
    """One vector, with its id and metadata."""

    vector: Annotated[Numbers, doc("As many numbers as the collection has dimensions.", [0.1, 0.7, 0.2])]


class Vectors(Input):
    """A batch of vectors."""

    items: Annotated[
        list[VectorItem],
        doc("The vectors to add or replace.", max_length=limits.ITEMS_A_BATCH, fail_fast=True),
    ]


class Written(BaseModel):
    """The outcome of writing vectors."""

    added: Annotated[int, doc("How many ids were new.", 1)]
    replaced: Annotated[int, doc("How many replaced a vector with the same id.", 0)]


class VectorPage(NamedTuple):
    """A page of stored vectors. The REST API sends it as an .npz file with an array for each field."""

    ids: list[str]
    vectors: Any
    """A float32 matrix with a row for each id."""
    space: str
    next_cursor: str
    """Empty on the last page."""
