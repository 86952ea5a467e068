"""Request and response models of search."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator
from typing_extensions import NotRequired, TypedDict  # noqa: UP035  (pydantic needs these before Python 3.12)

from likelens.app import limits
from likelens.app.schemas.inputs import Id, Input, Label, Name, Numbers, Words
from likelens.core.errors import BadInput


class PageOptions(Input):
    """What a later call leaves out, or sends as null, stays as the search had it."""

    k: int | None = Field(default=None, ge=1, le=limits.RESULTS, description="Results a page; 20 by default.")
    filter: dict[str, Any] | None = None
    method: Literal["boosted", "paper"] | None = Field(
        default=None, description="The learner; `boosted` by default."
    )
    measure: Label | None = Field(
        default=None, description="Rank by a fixed measure, such as `l1`, instead of a learner."
    )
    group_by: Label | None = Field(
        default=None, description="Show only the best image for each value of this field."
    )
    collapse_copies: bool | None = Field(
        default=None, description="Show only the best of a picture's near copies."
    )
    min_score: float | None = None
    explain: bool | None = Field(default=None, description="Say what made each score.")
    suggest: int | None = Field(
        default=None, ge=0, le=100, description="Also offer this many images whose marks would teach most."
    )

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        """Typed clients send null, "" or [] for what they leave out."""
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value not in (None, "", [])}

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.measure is not None and self.method is not None:
            raise BadInput("Give `method` or `measure`, not both.")
        return self

    def over(self, earlier: dict[str, Any]) -> dict[str, Any]:
        """These options on top of stored ones."""
        given = {name: value for name in _PAGE_OPTIONS if (value := getattr(self, name)) is not None}
        return {**earlier, "measure": None, **given} if self.method else earlier | given


_PAGE_OPTIONS = tuple(PageOptions.model_fields)


class Region(Input):
    """In fractions of the upright picture, from its top left corner."""

    x: float
    y: float
    width: float
    height: float

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, given: Any) -> Any:
        if isinstance(given, list) and len(given) != 4:
            raise ValueError("it takes four fractions: x, y, width and height")
        return dict(zip(cls.model_fields, given, strict=True)) if isinstance(given, list) else given


class Query(PageOptions):
    like: list[Id] | None = Field(default=None, max_length=limits.EXAMPLES)
    unlike: list[Id] | None = Field(default=None, max_length=limits.EXAMPLES)
    text: Words | None = None
    vector: Numbers | None = None
    crop: Region | None = Field(
        default=None, description="Of the uploaded picture, or of the one image in `like`."
    )
    lens: Name | None = None
    cursor: Label | None = Field(
        default=None, description="A page's `next_cursor`. It stands for the query too."
    )


class Feedback(PageOptions):
    search_id: Label
    relevant: list[Id] = Field(default=[], max_length=limits.MARKS_A_SEARCH)
    irrelevant: list[Id] = Field(default=[], max_length=limits.MARKS_A_SEARCH)
    unmark: list[Id] = Field(
        default=[], max_length=limits.MARKS_A_SEARCH, description="Take these marks back."
    )


class Result(BaseModel):
    id: str
    score: float
    metadata: dict[str, Any]
    source: str | None = Field(
        default=None,
        description="The file that an imported image is read from. Only admin keys are told.",
        examples=["/photos/2024/IMG_1.jpg"],
    )
    explanation: dict[str, Any] | None = Field(default=None, repr=False)


class Page(TypedDict):
    search_id: str
    results: list[Result]
    next_cursor: str | None
    suggestions: NotRequired[list[Result]]
    learned: NotRequired[dict[str, Any]]


class SearchInfo(BaseModel):
    search_id: str
    lens: str
    like: list[str]
    unlike: list[str]
    text: str | None
    has_picture: bool
    options: dict[str, Any]
    relevant: list[str]
    irrelevant: list[str]
