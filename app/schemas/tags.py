"""Request and response models of tags."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator

from likelens.app import limits
from likelens.app.schemas.fields import SEARCH_ID, Created, doc, example
from likelens.app.schemas.images import ImageInfo
from likelens.app.schemas.inputs import Id, Input, Label, Name, Words
from likelens.core.errors import BadInput


def _usable(name: str) -> str:
    if "/" in name or "\\" in name or name != name.strip() or len(name) > limits.TAG_CHARACTERS:
        raise ValueError(
            f"a tag's name has up to {limits.TAG_CHARACTERS} characters, no slash, and no space at either end"
        )
    return name


TagName = Annotated[Id, AfterValidator(_usable)]
_Name = Annotated[str, doc("The tag's name.", "boots")]


class TagDefinition(Input):
    """What a tag stands on: a search, words and stored images, a metadata field, or the picked images of an album."""

    model_config = example({"search_id": SEARCH_ID})

    search_id: Annotated[
        Label | None, doc("A search. Its examples and its marks, later ones too, define the tag.", SEARCH_ID)
    ] = None
    text: Annotated[Words | None, doc("Start from words. Needs `reads_text`.", "a boot")] = None
    like: Annotated[
        list[Id] | None,
        doc("Start from stored images.", ["boot-side"], min_length=1, max_length=limits.EXAMPLES),
    ] = None
    field: Annotated[
        Label | None,
        doc(
            "Learn from a metadata field: images with `value` are members, those with another are not.",
            "product",
        ),
    ] = None
    value: Annotated[str | bool | int | float | None, doc("The members' value of `field`.", "boot")] = None
    album: Annotated[
        list[Id] | None,
        doc(
            "Make an album of these images, which learns nothing.",
            ["boot-side"],
            max_length=limits.MARKS_A_SEARCH,
        ),
    ] = None
    lens: Annotated[Name | None, doc("The lens to learn through. A search has its own.", "default")] = None
    new: Annotated[bool, doc("Refuse a name that is taken, instead of replacing that tag.", False)] = False

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        sources = self.search_id, self.text or self.like, self.field, self.album
        if sum(source is not None for source in sources) != 1:
            raise BadInput("Give one of `search_id`, `text` or `like`, `field`, and `album`.")
        if (self.field is None) != (self.value is None):
            raise BadInput("`field` and `value` go together.")
        if self.lens and (self.search_id or self.album is not None):
            raise BadInput("A search has its own `lens`, and an album needs none.")
        return self


class TagRenaming(Input):
    """A tag's new name."""

    name: Annotated[TagName, doc("A name that no other tag has.", "boots")]


class Remaining(BaseModel):
    """How many true members are not marked."""

    estimate: Annotated[int, doc("The median.", 40)]
    low: Annotated[int, doc("The lower end of a 90% interval.", 25)]
    high: Annotated[int, doc("Its upper end.", 70)]


class TagInfo(BaseModel):
    """A tag, with what it has found and how many are left."""

    name: _Name
    search_id: Annotated[
        str, doc("The search whose marks define it. Feedback on that improves it.", SEARCH_ID)
    ]
    album: Annotated[bool, doc("Whether it only holds the images that are marked relevant.", False)]
    field: Annotated[str | None, doc("The metadata field that it learns from, or null.", "product")] = None
    value: Annotated[Any, doc("The members' value of that field, or null.", "boot")] = None
    created: Created
    count: Annotated[int, doc("How many images it applies to, marked or not.", 112)]
    relevant: Annotated[int, doc("How many are known members: examples, labelled or marked relevant.", 80)]
    irrelevant: Annotated[int, doc("How many are known not to be members.", 81)]
    remaining: Annotated[
        Remaining, doc("How many other images are members, whether or not it applies to them.")
    ]
    precision: Annotated[
        float | None,
        doc("The expected share of members among the unmarked that it applies to, or null.", 0.8),
    ]
    threshold: Annotated[float, doc("It applies to an unmarked image from this probability on.", 0.35)]


class TagList(BaseModel):
    """A collection's tags."""

    items: Annotated[list[TagInfo], doc("By name.")]


class TagScore(BaseModel):
    """What one tag says of one picture."""

    name: _Name
    probability: Annotated[float, doc("That it is a member. 1 or 0 if it is `marked`.", 0.91)]
    applies: Annotated[bool, doc("The tag's decision.")]
    marked: Annotated[bool, doc("Whether a mark, an example or a label decided.", False)] = False


class Classification(BaseModel):
    """What a collection's tags say of one picture."""

    tags: Annotated[list[TagScore], doc("The most probable first.")]
    query_pages: Annotated[int, doc("How many pages the uploaded file has. The first was scored.", 1)] = 1


class Sampling(Input):
    """A request for a random sample."""

    k: Annotated[int, doc("How many images to draw.", ge=1, le=limits.RESULTS)] = 20


class Review(Input):
    """A request for the images that most need a look."""

    model_config = example({"tags": ["boots"], "k": 20})

    tags: Annotated[
        list[TagName],
        doc(
            "One tag, or several that exclude each other.",
            ["boots"],
            min_length=1,
            max_length=limits.TAGS_A_REVIEW,
        ),
    ]
    order: Annotated[
        Literal["doubtful", "suspect"],
        doc(
            "`doubtful`: the unmarked nearest a decision's border. `suspect`: marks and labels that look wrong."
        ),
    ] = "doubtful"
    k: Annotated[int, doc("The most images to return.", ge=1, le=limits.RESULTS)] = 20


class ReviewItem(ImageInfo):
    """An image to look at."""

    score: Annotated[float, doc("How doubtful or suspect it is, from 0 to 1.", 0.96)]
    tags: Annotated[
        list[TagScore],
        doc(
            "In the request's order. For a suspect, `probability` is what the tag makes of it without its mark."
        ),
    ] = Field(default=[])


class ReviewList(BaseModel):
    """The images that most need a look."""

    items: Annotated[list[ReviewItem], doc("The highest score first.")]
