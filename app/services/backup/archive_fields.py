"""The types of the fields in an archive's records, with their checks."""

import re
from typing import Annotated, Any

import orjson
from pydantic import (
    AfterValidator,
    Field,
    StringConstraints,
)

from likelens.app import limits
from likelens.app.schemas.search import PageOptions, Query, Region
from likelens.app.schemas.tags import TagDefinition
from likelens.app.services.inputs import check_metadata
from likelens.app.services.search.queries import check_options
from likelens.app.storage.files.roots import with_slashes
from likelens.core.images.decode import Crop
from likelens.core.layout import Layout


def _storable(value: dict[str, Any]) -> dict[str, Any]:
    try:
        orjson.dumps(value)
    except orjson.JSONEncodeError as error:
        raise ValueError(str(error)) from error
    return value


def _absolute(root: bytes) -> bytes:
    if not re.match(rb"/|[A-Za-z]:/|s3://", root) or b"\0" in root:
        raise ValueError("it is not an absolute path")
    return root


def _inside(path: bytes) -> bytes:
    if b"\0" in path or not {b"", b".", b".."}.isdisjoint(with_slashes(path).split(b"/")):
        raise ValueError("it does not lie inside its folder")
    return path


def _usable_layout(layout: Layout) -> Layout:
    groups = layout.groups
    in_range = all(group.size > 0 and 0 <= group.weight < 1e9 for group in groups)
    if not (in_range and any(group.weight for group in groups) and len(layout.columns) == len(groups)):
        raise ValueError("it needs groups with distinct names, sizes and weights")
    if layout.width > 16 * limits.DIMENSIONS or not layout.space.isprintable():
        raise ValueError("it is too wide, or its space is not printable")
    return layout


def _usable_options(options: dict[str, Any]) -> dict[str, Any]:
    of_words = {name: options[name] for name in ("keywords", "unlike_text", "text_weight") if name in options}
    of_pages = {
        name: value
        for name, value in options.items()
        if name not in ("crop", "uploaded", "page", "pages", "match", *of_words)
    }
    check_options(PageOptions.model_validate(of_pages, strict=True))
    if Query.model_validate(of_words, strict=True).model_dump(exclude_none=True) != of_words:
        raise ValueError("its words are blank")
    if any(type(options.get(name, 1)) is not int for name in ("page", "pages")):
        raise ValueError("its page is no number")
    if "crop" in options:
        Region.model_validate(options["crop"])
    return options


def _usable_box(box: dict[str, float]) -> dict[str, float]:
    return vars(Crop(**Region.model_validate(box).model_dump()))


def _usable_labels(labels: dict[str, Any]) -> dict[str, Any]:
    if labels.keys() != {"field", "value"}:
        raise ValueError("it needs a field and a value")
    TagDefinition.model_validate(labels)
    return labels


Count = Annotated[int, Field(ge=0, lt=2**48)]
Version = Annotated[int, Field(ge=0, lt=2**30)]
Int64 = Annotated[int, Field(ge=-(2**63), lt=2**63)]
PageNumber = Annotated[int, Field(ge=1, lt=2**31)]
Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]
Object = Annotated[dict[str, Any], AfterValidator(_storable)]
Fields = Annotated[
    dict[str, Any], AfterValidator(lambda fields: check_metadata(fields, 2 * limits.METADATA_BYTES))
]
"""A file's own fields grow when it moves to a longer path."""
InnerPath = Annotated[bytes, AfterValidator(_inside)]
AbsolutePath = Annotated[bytes, AfterValidator(_absolute)]
UsableLayout = Annotated[Layout, AfterValidator(_usable_layout)]
Options = Annotated[Object, AfterValidator(_usable_options)]
Box = Annotated[dict[str, float], AfterValidator(_usable_box)]
Labels = Annotated[Object, AfterValidator(_usable_labels)]
