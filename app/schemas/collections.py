"""Request and response models of collections."""

from typing import Annotated

from pydantic import BaseModel

from likelens.app import limits
from likelens.app.schemas.fields import Created, doc, example
from likelens.app.schemas.inputs import Input, Label, Name

_Details = Annotated[
    bool | None,
    doc(
        "Whether to store what detail searches need. By default siglip2 and siglip do, and dinov2 does not.",
        True,
    ),
]


class NewCollection(Input):
    """A request to create a collection."""

    model_config = example({"name": "photos", "features": "classic"})

    name: Annotated[Name, doc("Letters, digits, dots, dashes and underscores.", "photos")]
    features: Annotated[
        Label | None,
        doc(
            "siglip2, dinov2, siglip, classic, shape, vectors or onnx:NAME. Default: the service's setting.",
            "siglip2",
        ),
    ] = None
    dimensions: Annotated[
        int | None, doc("The length of each vector. For `vectors` only.", 512, ge=1, le=limits.DIMENSIONS)
    ] = None
    normalise: Annotated[bool, doc("For `vectors`: compare by cosine, or else by Euclidean distance.")] = True
    details: _Details = None


class CollectionInfo(BaseModel):
    """A collection: images that share one feature space."""

    name: Annotated[str, doc("The collection's name.", "photos")]
    uid: Annotated[
        str, doc("Tells it from an earlier or later collection of that name.", "9c1f4e7a02b3d865")
    ] = ""
    change: Annotated[
        int, doc("A number that rises whenever images are added, edited or deleted.", 1767225600000000)
    ] = 0
    count: Annotated[int, doc("The number of images.", 1200)]
    features: Annotated[str, doc("siglip2, dinov2, siglip, classic, shape, vectors or onnx:NAME.", "vectors")]
    space: Annotated[
        str, doc("The feature space's name. Only vectors of one space are comparable.", "vectors/3")
    ]
    dimensions: Annotated[int, doc("The length of a whole feature vector.", 3)]
    groups: Annotated[
        dict[str, int], doc("The length of each feature group, in the vector's order.", {"embedding": 3})
    ]
    reads_text: Annotated[bool, doc("Whether it can be searched by `text`.", False)]
    details: Annotated[bool, doc("Whether it can be searched with `match: detail`.", False)] = False
    can_have_details: Annotated[bool, doc("Whether its features allow that.", False)] = False
    notices: Annotated[
        list[str], doc("What its owner should act on, such as HEIC files that need an extra.", [])
    ] = []
    created: Created


class CollectionList(BaseModel):
    """A list of collections."""

    items: Annotated[list[CollectionInfo], doc("The collections that the API key is for.")]


class FeatureChange(Input):
    """A request to re-embed a collection with other features."""

    features: Annotated[Label, doc("siglip2, dinov2, siglip, classic, shape or onnx:NAME.", "siglip2")]
    details: _Details = None


class DetailsChange(Input):
    """A request to add details to a collection, or to remove them."""

    details: Annotated[bool, doc("False removes them, which frees their space.", True)] = True
