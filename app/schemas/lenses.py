"""Request and response models of lenses."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel

from likelens.app.schemas.fields import Created, doc
from likelens.app.schemas.inputs import Input, Label, Name


class Retraining(Input):
    """A request to retrain a lens."""

    lens: Annotated[Name | None, doc("`default` if left out. A new name makes a new lens.", "default")] = None
    field: Annotated[
        Label | Literal[""] | None,
        doc(
            "From now on also learn that images with equal values of this metadata field are alike. "
            "An empty name ends that.",
            "product",
        ),
    ] = None
    new: Annotated[
        bool, doc("Create the lens: a name that is taken is refused, and nothing changes.", False)
    ] = False


class LensVersion(BaseModel):
    """One trained version of a lens."""

    version: Annotated[int, doc("Counts from 1.", 1)]
    space: Annotated[str, doc("The feature space that it was trained in.", "dinov2/1")]
    report: Annotated[
        dict[str, Any],
        doc(
            "`learned_from` counts its marks, searches and pairs, and names its field. `held_out` has its figures.",
            {},
        ),
    ]
    created: Created


class LensInfo(BaseModel):
    """A lens: a named, versioned distance, learned from the marks of many searches."""

    name: Annotated[str, doc("The lens's name.", "default")]
    live: Annotated[int, doc("The version that searches use. 0 is the untrained distance.", 1)]
    field: Annotated[
        str | None, doc("The metadata field whose equal values it learns as alike, or null.", "product")
    ]
    marks: Annotated[int, doc("The number of stored marks.", 240)]
    pairs: Annotated[int, doc("The number of stored pairs from a CSV file.", 0)]
    versions: Annotated[list[LensVersion], doc("The trained versions.")]


class LensList(BaseModel):
    """A list of lenses."""

    items: Annotated[list[LensInfo], doc("The collection's lenses.")]


class Rollback(Input):
    """A request to put another version of a lens live."""

    version: Annotated[int | None, doc("By default the one before the live one; 0 is untrained.", 0)] = None
