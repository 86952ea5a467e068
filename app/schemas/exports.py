"""The request models of exports."""

from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from likelens.app import limits
from likelens.app.schemas.fields import SEARCH_ID, doc, example
from likelens.app.schemas.inputs import Id, Input, Label, Name
from likelens.core.errors import BadInput

SKIPPED = "skipped.json"
"""The member of a tar file that lists the images whose pictures could not be read."""


class Export(Input):
    """Which images to export, and in what form. Without `tags`, `search_id` or `ids`, it is all that pass `filter`."""

    model_config = example({"format": "csv", "filter": {"product": "boot"}})

    format: Annotated[
        Literal["csv", "parquet", "xlsx", "tar"],
        doc("A table, or a tar file that holds a folder for each class."),
    ] = "csv"
    tags: Annotated[
        list[Id] | None,
        doc("The images that these tags apply to.", ["boots"], min_length=1, max_length=1_000),
    ] = None
    rest: Annotated[bool, doc("With `tags`: also the images that they do not apply to.")] = False
    search_id: Annotated[
        Label | None, doc("This search's examples, its marked images and the best of the rest.", SEARCH_ID)
    ] = None
    k: Annotated[
        int | None,
        doc("With `search_id`: how many of the rest; 1,000 by default.", 1000, ge=0, le=limits.EXPORTED),
    ] = None
    collapse_copies: Annotated[bool | None, doc("With `search_id`: as in a search.")] = None
    ids: Annotated[
        list[Id] | None,
        doc("These images. Unknown ids are left out.", ["boot-side"], max_length=limits.EXPORTED),
    ] = None
    filter: Annotated[
        dict[str, Any] | None,
        doc(
            "Only those that pass. It takes the place of a search's own, and spares its marks.",
            {"product": "boot"},
        ),
    ] = None
    vectors: Annotated[bool, doc("For CSV and Parquet: add each image's feature vector.")] = False
    class_by: Annotated[
        Label | None, doc("For folders: the field whose values are the classes.", "product")
    ] = None
    links: Annotated[
        bool, doc("For folders: symbolic links to imported files, in place of copies. For admin keys only.")
    ] = False

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if sum(each is not None for each in (self.tags, self.search_id, self.ids)) > 1:
            raise BadInput("Export one of: tags, a search, or listed images. A filter may go with each.")
        for needs, is_met, names in (
            ("of tags", self.tags, ["rest"]),
            ("of a search", self.search_id, ["k", "collapse_copies"]),
            ("to CSV or Parquet", self.format in ("csv", "parquet"), ["vectors"]),
            ("to folders", self.format == "tar", ["class_by", "links"]),
        ):
            if not is_met and (given := [name for name in names if getattr(self, name)]):
                raise BadInput(f"`{given[0]}` is only for an export {needs}.")
        return self


class NeighbourExport(Input):
    """Which images' neighbours to export, and among which."""

    model_config = example({"k": 10, "filter": {"price": {"lte": 100}}, "group_by": "product"})

    format: Annotated[Literal["csv", "parquet"], doc("The kind of table.")] = "csv"
    k: Annotated[int, doc("Neighbours of each image.", 10, ge=1, le=limits.RESULTS)] = 10
    lens: Annotated[Name | None, doc("The lens to rank by.", "default")] = None
    filter: Annotated[
        dict[str, Any] | None, doc("Only images that pass can be neighbours.", {"in_stock": True})
    ] = None
    of: Annotated[
        dict[str, Any] | None,
        doc("A filter for the images that get neighbours; all by default.", {"product": "boot"}),
    ] = None
    group_by: Annotated[
        Label | None,
        doc("One neighbour for each value of this field, and none with the image's own.", "product"),
    ] = None
    exact: Annotated[bool, doc("Compare all pairs, however many there are.")] = False
