"""Request and response models of a collection's groups and its map."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from likelens.app import limits
from likelens.app.schemas.fields import SEARCH_ID, doc, example
from likelens.app.schemas.images import ImageInfo
from likelens.app.schemas.inputs import Input, Label, Name
from likelens.core.errors import BadInput

_GROUP = "9f2c41d7-120-385"
_Point = Annotated[list[Annotated[float, Field(ge=-1e6, le=1e6)]], Field(min_length=2, max_length=2)]
GroupId = Annotated[str, Field(pattern=r"^[0-9a-f]{8}-[0-9]{1,5}-[0-9]{1,5}$")]


class Scope(Input):
    """The images to look at, and the lens to see them through."""

    lens: Annotated[Name | None, doc("The lens that says which images are alike.", "default")] = None
    filter: Annotated[
        dict[str, Any] | None, doc("Only those that pass this filter, as in a search.", {"product": "boot"})
    ] = None
    group: Annotated[GroupId | None, doc("Only those in the group with this `id`.", _GROUP)] = None


class Grouping(Scope):
    """A request for groups."""

    model_config = example({"filter": {"product": "boot"}, "count": 12})

    count: Annotated[
        int | None,
        doc("The most groups. By default from 2 to 60, by the number of images.", 12, ge=1, le=limits.GROUPS),
    ] = None


class MapRequest(Grouping):
    """A request for points of the map, with a value each to colour them by."""

    model_config = example({"field": "product", "limit": 5000})

    window: Annotated[
        list[_Point] | None,
        doc(
            "Only those between two corners, each an x and a y.",
            [[0, 0], [0.5, 0.5]],
            min_length=2,
            max_length=2,
        ),
    ] = None
    limit: Annotated[
        int,
        doc("The most points. Of more, a fixed random sample is taken.", 5000, ge=1, le=limits.MAP_POINTS),
    ] = 10_000
    field: Annotated[Label | None, doc("Give this field's values.", "product")] = None
    tag: Annotated[Label | None, doc("Give this tag's probabilities.", "boots")] = None
    search_id: Annotated[Label | None, doc("Give this search's scores.", SEARCH_ID)] = None

    @model_validator(mode="after")
    def _one_kind_of_value(self) -> Self:
        if sum(each is not None for each in (self.field, self.tag, self.search_id)) > 1:
            raise BadInput("Give only one of `field`, `tag` and `search_id`.")
        return self


class Area(Scope):
    """The images in a group, or inside a lasso."""

    model_config = example({"lasso": [[0.1, 0.1], [0.9, 0.1], [0.5, 0.9]]})

    lasso: Annotated[
        list[_Point] | None,
        doc(
            "Only those inside this polygon on the map.",
            [[0.1, 0.1], [0.9, 0.1], [0.5, 0.9]],
            min_length=3,
            max_length=limits.LASSO_CORNERS,
        ),
    ] = None


class AreaRequest(Area):
    """A request for a page of an area's images."""

    limit: Annotated[int, doc("The most items to return.", 100, ge=1, le=limits.RESULTS)] = 100
    cursor: Annotated[str, doc("The previous page's `next_cursor`.", "0", pattern=r"^[0-9]{1,18}$")] = "0"


class AreaIds(BaseModel):
    """All the images of an area."""

    ids: Annotated[list[str], doc("Their ids.", ["boot-side", "boot-top"])]


class MapStatus(BaseModel):
    """Whether the map is up to date. If it is not, the call has started the job that sees to that."""

    state: Annotated[
        Literal["ready", "working", "failed"],
        doc("While `working`, ask again: the answer is from the earlier map, or empty if there is none."),
    ]
    progress: Annotated[float, doc("The fraction of the job that is done, from 0 to 1.", 1.0)]
    error: Annotated[
        str | None, doc("Why it `failed`. A call a minute later tries again.", "The disk is full.")
    ]
    change: Annotated[
        int | None, doc("The collection's `change` that the map is of. Null without a map.", 1767225600000000)
    ]
    layout: Annotated[
        str | None,
        doc("Changes when the map is laid out anew, which ends its places and groups.", "9f2c41d7"),
    ]
    unplaced: Annotated[int, doc("How many images pass the filter, but are not on the map yet.", 0)]


class Group(BaseModel):
    """Images that are alike."""

    id: Annotated[str, doc("Names the group until the map is laid out anew.", _GROUP)]
    name: Annotated[str | None, doc("A suggestion from the model or from shared labels, or null.", "boots")]
    size: Annotated[int, doc("How many of its images pass the filter.", 265)]
    x: Annotated[float, doc("Where its middle is on the map, from 0 to 1.", 0.31)]
    y: Annotated[float, doc("The same, downwards.", 0.64)]
    typical: Annotated[list[ImageInfo], doc("Up to 8 of its images, the most typical first.", repr=False)]


class Groups(BaseModel):
    """The groups that some images fall into."""

    status: Annotated[MapStatus, doc("Whether they are up to date.")]
    total: Annotated[int, doc("How many images they hold together.", 1200)]
    groups: Annotated[list[Group], doc("The largest first. Each image is in one.")]


class MapPoints(BaseModel):
    """Images on the map, as lists of the same length. Images that lie close together are alike."""

    status: Annotated[MapStatus, doc("Whether it is up to date.")]
    total: Annotated[int, doc("How many images were asked for. The points may be a sample of them.", 1200)]
    ids: Annotated[list[str], doc("The images' ids, in a fixed random order.", ["boot-side"], repr=False)]
    x: Annotated[list[float], doc("From 0 to 1.", [0.31], repr=False)]
    y: Annotated[list[float], doc("From 0 to 1.", [0.64], repr=False)]
    groups: Annotated[list[str], doc("The `id` of each one's group.", [_GROUP], repr=False)]
    values: Annotated[
        list[str | bool | int | float | None],
        doc("What was asked for, or nulls. Of a list, its first item.", ["boot"], repr=False),
    ]
