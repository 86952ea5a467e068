"""Request and response models of facets: a collection's fields and values, with counts."""

from typing import Annotated

from pydantic import BaseModel

from likelens.app import limits
from likelens.app.schemas.fields import doc
from likelens.app.schemas.inputs import Input, Label


class FacetOptions(Input):
    """Which fields and values to list."""

    field: Annotated[Label | None, doc("Only this field. By default all.", "product")] = None
    contains: Annotated[
        str,
        doc(
            "Only the values and folders that hold this text, whatever its case and the spaces at its ends.",
            "boo",
            max_length=limits.TEXT_CHARACTERS,
        ),
    ] = ""
    limit: Annotated[int, doc("The most values of each field.", 20, ge=1, le=limits.RESULTS)] = 20


class FacetQuery(FacetOptions):
    """A request for facets, as query parameters."""

    filter: Annotated[str | None, doc("A filter as in a search, as JSON.", '{"product": "boot"}')] = None


class ValueCount(BaseModel):
    """A value, and how many images have it."""

    value: Annotated[str | bool | int | float, doc("As a filter takes it.", "boot")]
    count: Annotated[int, doc("How many of the counted images have it.", 40)]


class Facet(BaseModel):
    """A field of the metadata or of the file info. A list counts as each of its values, as in a filter."""

    name: Annotated[str, doc("The field's name.", "product")]
    count: Annotated[int, doc("How many of the counted images have a value of it.", 1100)]
    distinct: Annotated[int, doc("How many different values they have.", 30)]
    values: Annotated[list[ValueCount], doc("The most common first, after those that equal `contains`.")]


class Facets(BaseModel):
    """The fields and values of the images that pass a filter."""

    total: Annotated[int, doc("How many images pass the filter.", 1200)]
    counted: Annotated[int, doc("How many of them were counted: all, or an even sample of 100,000.", 1200)]
    fields: Annotated[list[Facet], doc("The most common first, up to 200.")]
    folders: Annotated[
        list[ValueCount], doc("The folders in `path`, each with the images in it and below it.")
    ]
