"""Request and response models of searches and feedback."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator
from typing_extensions import NotRequired, TypedDict  # noqa: UP035  (pydantic needs these before Python 3.12)

from likelens.app import limits
from likelens.app.schemas.fields import SEARCH_ID, NextCursor, Source, doc, example
from likelens.app.schemas.inputs import Id, Input, Label, Name, Numbers, Words
from likelens.core.errors import BadInput

_Examples = Annotated[list[Id] | None, Field(max_length=limits.EXAMPLES)]
_Marked = Annotated[list[Id], Field(max_length=limits.MARKS_A_SEARCH)]


class PageKeywords(TypedDict, total=False):
    """The fields of `PageOptions`, as keyword arguments and as a search stores them."""

    k: int
    filter: dict[str, Any] | None
    method: Literal["boosted", "paper"]
    measure: str | None
    group_by: str
    collapse_copies: bool
    min_score: float
    explain: bool
    suggest: int


class PageOptions(Input):
    """Options that shape a page of results. What a later call leaves out or sends as null stays as it was."""

    k: Annotated[int | None, doc("Results per page; 20 by default.", 20, ge=1, le=limits.RESULTS)] = None
    filter: Annotated[
        dict[str, Any] | None,
        doc(
            'Conditions on metadata, all of which must hold: `{"field": value}` or `{"field": {"operator": operand}}`. '
            "The operators are `in`, `not_in`, `gte`, `lte`, `gt`, `lt`, `prefix` and `contains`. Dots name nested "
            "fields, `$id` the id, `$added` the time of adding and `$tag` the tags. "
            "`$or` and `$and` take a list of filters. `{}` lifts the search's filter.",
            {"product": "boot", "price": {"lte": 100}},
        ),
    ] = None
    method: Annotated[
        Literal["boosted", "paper"] | None,
        doc("The learner: `boosted` by default, or the 2008 `paper` as published."),
    ] = None
    measure: Annotated[
        Label | None, doc("Rank by a fixed measure instead of a learner. Not with `method`.", "l1")
    ] = None
    group_by: Annotated[
        Label | None,
        doc(
            "Show only the best image for each value of this metadata field, and none with that of an image in `like`.",
            "product",
        ),
    ] = None
    collapse_copies: Annotated[bool | None, doc("Show only the best of a picture's near copies.")] = None
    min_score: Annotated[
        float | None, doc("Leave out lower scores. It does not carry over to feedback.", 0.5)
    ] = None
    explain: Annotated[bool | None, doc("Add an `explanation` to each result.")] = None
    suggest: Annotated[
        int | None, doc("Also suggest this many images whose marks would teach most.", 3, ge=0, le=100)
    ] = None

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        """Drop null, "" and [], which typed clients send for what they leave out."""
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value not in (None, "", [])}

    @model_validator(mode="after")
    def _method_or_measure(self) -> Self:
        if self.measure is not None and self.method is not None:
            raise BadInput("Give `method` or `measure`, not both.")
        return self


class Region(Input):
    """A rectangle, in fractions of the upright picture from its top left corner."""

    x: Annotated[float, doc("The left edge.", 0.25)]
    y: Annotated[float, doc("The top edge.", 0.1)]
    width: Annotated[float, doc("The width.", 0.5)]
    height: Annotated[float, doc("The height.", 0.8)]

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, given: Any) -> Any:
        if isinstance(given, list) and len(given) != 4:
            raise ValueError("it takes four fractions: x, y, width and height")
        return dict(zip(cls.model_fields, given, strict=True)) if isinstance(given, list) else given


class Query(PageOptions):
    """What to search by: stored images, words, keywords or a vector; or a cursor, for the next page."""

    model_config = example({"like": ["boot-side"], "k": 20, "filter": {"price": {"lte": 100}}})

    like: Annotated[_Examples, doc("Ids of stored images to search by.", ["boot-side"])] = None
    unlike: Annotated[_Examples, doc("Ids of stored images to steer away from.", ["sandal"])] = None
    text: Annotated[
        Words | None,
        doc(
            "Words, alone or beside pictures. Needs `reads_text`.",
            "a red boot",
        ),
    ] = None
    unlike_text: Annotated[Words | None, doc("Words to steer away from.", "high heels")] = None
    text_weight: Annotated[
        float | None,
        doc(
            "How much the words count beside pictures, from 0 (not at all) to 1 (alone); 0.5 by default.",
            0.7,
            ge=0,
            le=1,
        ),
    ] = None
    keywords: Annotated[
        Words | None,
        doc(
            "Words to find in the metadata, file names and ids, whatever their case and accents. Alone they rank by "
            "match; beside pictures, a vector or `text` the two are fused.",
            "INV-2019.0042",
        ),
    ] = None
    vector: Annotated[Numbers | None, doc("A whole feature vector, or the embedding alone.", [1, 0.1, 0])] = (
        None
    )
    crop: Annotated[
        Region | None, doc("A region of the uploaded picture, or of the one image in `like`.")
    ] = None
    page: Annotated[
        int | None, doc("Which page of an uploaded PDF or TIFF to search by; the first by default.", 2, ge=1)
    ] = None
    match: Annotated[
        Literal["whole", "detail"] | None,
        doc(
            "`detail` finds pictures that contain the query, and boxes it in each. The default is `whole`.",
            "detail",
        ),
    ] = None
    lens: Annotated[
        Name | None, doc("The lens to start from. The search's marks count towards it.", "default")
    ] = None
    cursor: Annotated[
        Label | None, doc("A page's `next_cursor`. It stands for the whole query.", f"{SEARCH_ID}.1886a0c4e2")
    ] = None


class QueryBatch(Input):
    """Several searches of one collection."""

    queries: Annotated[
        list[Query], doc("Each is the body of a search.", max_length=limits.QUERIES_A_BATCH, fail_fast=True)
    ]


class MarkChanges(Input):
    """Marks to store in a search, and marks to take back."""

    relevant: Annotated[_Marked, doc("Ids of images that are what is wanted.", ["boot-top"])] = Field(
        default=[]
    )
    irrelevant: Annotated[_Marked, doc("Ids of images that are not.", ["sandal"])] = Field(default=[])
    unmark: Annotated[_Marked, doc("Ids of images whose marks are taken back.", ["clog"])] = Field(default=[])


class Feedback(MarkChanges, PageOptions):
    """Marks on a search's results. They add up over calls; a later mark replaces an image's earlier one."""

    model_config = example({"search_id": SEARCH_ID, "relevant": ["boot-top"], "irrelevant": ["sandal"]})

    search_id: Annotated[Label, doc("From the search's first page.", SEARCH_ID)]


class Result(BaseModel):
    """One image that a search found."""

    id: Annotated[str, doc("The image's id.", "boot-top")]
    score: Annotated[float, doc("Higher is closer. Before any marks, an identical picture scores 1.", 0.93)]
    metadata: Annotated[dict[str, Any], doc("The image's metadata.", {"product": "boot", "price": 90})]
    source: Source = None
    thumbnail_url: Annotated[
        str | None,
        doc(
            "For a public key: the signed address of the image's thumbnail, for a plain `<img>`.",
            "https://photos.example/v1/collections/photos/thumbnails/public-3f9a1c07be52.9b1d0c6e?id=boot-top",
        ),
    ] = None
    box: Annotated[Region | None, doc("With `match: detail`: the part that matched.")] = None
    verified: Annotated[
        bool | None,
        doc("With `match: detail`: whether that part was proved to be the very same thing.", False),
    ] = None
    matched: Annotated[
        dict[str, str] | None,
        doc("If it matches the `keywords`: the fields that do, each with its text.", {"product": "boot"}),
    ] = None
    explanation: Annotated[
        dict[str, Any] | None,
        doc("With `explain`: the score split by feature group and by marked example.", {}, repr=False),
    ] = None


class Page(TypedDict):
    """A page of a search's results."""

    search_id: Annotated[str, doc("Names the search in feedback.", SEARCH_ID)]
    results: Annotated[list[Result], doc("Best first, without the query's own images and the marked ones.")]
    next_cursor: Annotated[
        str | None, doc("Send it as `cursor` for the next page. Null on the last.", f"{SEARCH_ID}.1886a0c4e2")
    ]
    query_pages: NotRequired[
        Annotated[
            int, doc("How many pages the uploaded file has, if several. The query is one: see `page`.", 4)
        ]
    ]
    suggestions: NotRequired[
        Annotated[list[Result], doc("With `suggest`: the images whose marks would teach most.")]
    ]
    learned: NotRequired[
        Annotated[
            dict[str, Any],
            doc(
                "After feedback, or with `explain`: what the ranking weighs.", {"groups": {"embedding": 1.0}}
            ),
        ]
    ]


class PageBatch(TypedDict):
    """The answers to several searches."""

    pages: Annotated[list[Page], doc("One for each query, in their order.")]


class SearchInfo(BaseModel):
    """A search: its query and its marks so far."""

    search_id: Annotated[str, doc("The search's id.", SEARCH_ID)]
    lens: Annotated[str, doc("The lens that it started from.", "default")]
    like: Annotated[list[str], doc("Ids of the images that it searches by.", ["boot-side"])]
    unlike: Annotated[list[str], doc("Ids of the images that it steers away from.", [])]
    text: Annotated[str | None, doc("Its words, or null.", "a red boot")]
    keywords: Annotated[str | None, doc("Its keywords, or null.", "INV-2019.0042")]
    has_picture: Annotated[bool, doc("Whether it has an uploaded or cropped picture of its own.", False)]
    options: Annotated[dict[str, Any], doc("The options that it started with.", {"k": 20})]
    relevant: Annotated[list[str], doc("Ids of the images marked relevant.", ["boot-top"])]
    irrelevant: Annotated[list[str], doc("Ids of the images marked irrelevant.", ["sandal"])]
    tags: Annotated[list[str], doc("The tags that stand on it.", ["boots"])] = Field(default=[])


class SavedSearch(BaseModel):
    """A search that has marks or a tag, and so does not expire."""

    search_id: Annotated[str, doc("The search's id.", SEARCH_ID)]
    lens: Annotated[str, doc("The lens that it started from.", "default")]
    like: Annotated[list[str], doc("Ids of the first four images that it searches by.", ["boot-side"])]
    text: Annotated[str | None, doc("Its words or keywords, or null.", "a red boot")]
    has_picture: Annotated[bool, doc("Whether it has an uploaded picture.", False)]
    relevant: Annotated[int, doc("How many images are marked relevant.", 12)]
    irrelevant: Annotated[int, doc("How many are marked irrelevant.", 8)]
    tags: Annotated[list[str], doc("The tags that stand on it.", ["boots"])]
    used: Annotated[float, doc("When its marks last changed, in seconds since 1970.", 1767225600.0)]


class SavedSearchList(BaseModel):
    """A page of saved searches."""

    items: Annotated[list[SavedSearch], doc("The newest first.")]
    next_cursor: NextCursor
