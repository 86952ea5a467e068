"""Request and response models of images."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel

from likelens.app import limits
from likelens.app.schemas.fields import NextCursor, Source, doc
from likelens.app.schemas.inputs import Id, Input
from likelens.app.schemas.problems import status_of
from likelens.core.errors import LikelensError

_METADATA = {"product": "boot", "price": 90}
_FILE = {"width": 4032, "height": 3024, "file_size": 2481152}
_PAGES = "Of a PDF or a TIFF with pages, the ids of all: `id` for the first, and then `id~p2` and so on."

ImageId = Annotated[str, doc("The image's id.", "boot-side")]
Metadata = Annotated[dict[str, Any], doc("The image's own fields. An imported file has `path`.", _METADATA)]
NewMetadata = Annotated[dict[str, Any] | None, doc("Fields to filter and group by.", _METADATA)]


class ImageInfo(BaseModel):
    """A stored image."""

    id: ImageId
    metadata: Metadata
    file: Annotated[
        dict[str, Any] | None,
        doc("The file's size and EXIF fields. Null if it was given as a vector.", _FILE),
    ]
    source: Source = None


class ImageDetail(ImageInfo):
    """A stored image, with its vector if that was asked for."""

    added: Annotated[
        datetime, doc("When it was first added: `$added` in a filter.", "2024-06-30T16:00:00Z", repr=False)
    ]
    features: Annotated[
        dict[str, list[float]] | None,
        doc("With `vector`: the feature vector, by group.", {"embedding": [0.1, 0.7, 0.2]}, repr=False),
    ] = None


Sort = Literal["added", "newest", "taken", "random"]


class Order(Input):
    """The order of a list of images."""

    sort: Annotated[
        Sort,
        doc(
            "`added`: as they were first added. `newest`: the last added first. `taken`: the latest date taken "
            "first, and then those without one. `random`: shuffled by `seed`."
        ),
    ] = "added"
    seed: Annotated[int, doc("The same seed gives the same random order.", 0, ge=0, lt=2**32)] = 0


class ImageListing(Order):
    """A request for a page of images, as query parameters."""

    filter: Annotated[str | None, doc("A filter as in a search, as JSON.", '{"product": "boot"}')] = None
    limit: Annotated[int, doc("The most items to return.", 100, ge=1, le=limits.RESULTS)] = 100
    cursor: Annotated[
        str, doc("The previous page's `next_cursor`.", "0", pattern=r"^(-?[0-9]{1,18}\.)?[0-9]{1,18}$")
    ] = "0"


class ImageList(BaseModel):
    """A page of images."""

    items: Annotated[list[ImageInfo], doc("The images of this page.")]
    total: Annotated[int, doc("How many images pass the filter, on all pages.", 1200)]
    next_cursor: NextCursor


class Deleted(BaseModel):
    """The outcome of deleting images."""

    deleted: Annotated[int, doc("How many images were deleted.", 2)]
    unknown: Annotated[list[str], doc("The ids that named no image.", [])]


class Ids(Input):
    """A list of images."""

    ids: Annotated[
        list[Id], doc("The images' ids.", ["boot-side", "boot-top"], max_length=limits.ITEMS_A_BATCH)
    ]


class Edit(Input):
    """A change to an image's metadata."""

    metadata: Annotated[
        dict[str, Any], doc("Fields to set. One that is null is removed; others stay.", {"price": 80})
    ]


class EditMany(Ids, Edit):
    """A change to the metadata of many images."""


class Edited(BaseModel):
    """The outcome of editing images."""

    edited: Annotated[int, doc("How many images were edited.", 2)]
    unknown: Annotated[list[str], doc("The ids that named no image.", [])]


class LookUp(Ids):
    """A request for many images."""

    filter: Annotated[
        dict[str, Any] | None, doc("Only those that pass this filter, as in a search.", {"product": "boot"})
    ] = None


class FoundImages(BaseModel):
    """The images that were asked for."""

    items: Annotated[
        list[ImageInfo], doc("In the order given, without those that are unknown or do not pass.")
    ]


class Stored(BaseModel):
    """An image that was uploaded."""

    id: ImageId
    metadata: Metadata
    file: Annotated[dict[str, Any], doc("The file's size and EXIF fields.", _FILE)]
    replaced: Annotated[bool, doc("Whether it replaced an image with the same id.", False)]
    pages: Annotated[list[str], doc(_PAGES, [])] = []


class FileItem(Input):
    """The id and metadata of one file in a batch."""

    id: Annotated[Id | None, doc("The image's id. Default: a random one.", "boot-side")] = None
    metadata: NewMetadata = None


class FileResult(BaseModel):
    """The outcome for one file in a batch. It was stored unless there is an `error`."""

    filename: Annotated[str | None, doc("The name that the file was sent with.", "photo.jpg")]
    status: Annotated[int, doc("The status that the file would have got alone.", 201)]
    id: Annotated[str | None, doc("The image's id. Null if it was refused and had none.", "boot-side")]
    error: Annotated[str | None, doc("Why it was refused, or null.", "The file is not a picture.")] = None
    pages: Annotated[list[str], doc(_PAGES, [])] = []

    @classmethod
    def of(cls, filename: str | None, item: FileItem, outcome: Stored | LikelensError) -> Self:
        """Describe what became of a file."""
        if isinstance(outcome, LikelensError):
            return cls(filename=filename, status=status_of(outcome), id=item.id, error=str(outcome))
        return cls(
            filename=filename, status=200 if outcome.replaced else 201, id=outcome.id, pages=outcome.pages
        )


class BatchResult(BaseModel):
    """The outcome of uploading a batch of files."""

    results: Annotated[list[FileResult], doc("One for each file, in order.")]


class DuplicateGroup(BaseModel):
    """Images that are exact or near copies of each other."""

    exact: Annotated[bool, doc("Whether all have the same bytes.")]
    images: Annotated[list[ImageInfo], doc("The copies, the one with the most pixels first.")]


class DuplicateList(BaseModel):
    """A page of groups of copies."""

    groups: Annotated[list[DuplicateGroup], doc("The groups that have not been dismissed.")]
    total: Annotated[int, doc("How many groups there are, on all pages.", 3)]
    next_cursor: NextCursor


class Settlement(Input):
    """Which image of a group of copies to keep, and which to delete."""

    keep: Annotated[Id, doc("The image that stays, and gets the others' metadata and marks.", "boot-side")]
    delete: Annotated[
        list[Id], doc("Its copies to delete.", ["boot-small"], min_length=1, max_length=limits.ITEMS_A_BATCH)
    ]


class Dismissal(BaseModel):
    """Images that a user has called no duplicates of each other."""

    id: Annotated[str, doc("By which to undo it.", "5f2c9a1e7b3d4c60")]
    images: Annotated[list[ImageInfo], doc("The images, the one with the most pixels first.")]


class DismissalList(BaseModel):
    """A page of dismissals."""

    items: Annotated[list[Dismissal], doc("The dismissals.")]
    next_cursor: NextCursor
