"""The records of an archive. docs/reference/archive.md describes them; a change needs a new `VERSION`.

A field has the name of its column. Where the archive's format calls it otherwise, that name is its alias.
"""

import time
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from likelens.app import limits
from likelens.app.schemas.inputs import Id, Label, Name, Words
from likelens.app.schemas.keys import NewKey
from likelens.app.schemas.tags import TagName
from likelens.app.services.backup.archive_fields import (
    AbsolutePath,
    Box,
    Count,
    Fields,
    InnerPath,
    Int64,
    Labels,
    Object,
    Options,
    PageNumber,
    Sha256,
    Text,
    UsableLayout,
    Version,
)
from likelens.app.services.images.descriptions import check_description
from likelens.core.images.fingerprint import SIZE as FINGERPRINT_BYTES

FORMAT = "likelens archive"
VERSION = 2
MANIFEST = "manifest.json"


class Record(BaseModel):
    """A line of an archive, which is one row of a table."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, val_json_bytes="base64")


class Manifest(Record):
    """The archive's first member, which says what the rest holds."""

    format: Literal["likelens archive"]
    version: int
    written_by: Label
    created: float
    collections: dict[Name, Count]
    """The number of images in each."""
    first_key: Count
    last_key: Count


class ApiKeyRecord(Record, NewKey):
    id: Label
    sha256: Sha256
    created: float
    revoked: float | None
    prefix: Label | None = None
    signing_secret: Sha256 | None = None
    collections: Annotated[list[Name] | None, Field(max_length=1000)] = None
    former_collections: dict[Name, float | None] = Field(default_factory=dict)


class CollectionRecord(Record):
    name: Name
    features: Label
    layout: UsableLayout
    vector_writes: Count = Field(alias="turnover")
    created: float
    region_space: Label | None = None


class TransformRecord(Record):
    size: Count
    vector_writes: Count = Field(alias="turnover")
    model: bytes


class FolderRecord(Record):
    id: Count
    root: AbsolutePath
    exclude: list[str]


class SkippedFileRecord(Record):
    folder_id: Count
    path: InnerPath
    file_size: Count
    modified_ns: Int64
    reason: Text | None
    sha256: Sha256 | None = None
    outdated: Literal[True] | None = Field(default_factory=lambda known: not known.get("sha256") or None)


class SkippedPageRecord(Record):
    sha256: Sha256
    page: PageNumber
    reason: Text | None


class ImageRecord(Record):
    key: Count
    id: Id
    metadata: Fields
    file_info: Fields | None = Field(alias="facts")
    sha256: Sha256 | None
    media_type: (
        Annotated[str, StringConstraints(pattern=r"^(image/[a-z0-9.-]{1,32}|application/pdf)$")] | None
    )
    fingerprint: Annotated[bytes, Field(min_length=FINGERPRINT_BYTES, max_length=FINGERPRINT_BYTES)] | None
    page: PageNumber | None = None
    outdated: Literal[True] | None = Field(
        default_factory=lambda known: known.get("media_type") in ("image/png", "image/tiff") or None
    )
    folder_id: Count | None
    path: InnerPath | None
    file_size: Count | None
    modified_ns: Int64 | None
    added: Annotated[float, Field(ge=0, lt=1e11)] = Field(default_factory=time.time)
    description: Annotated[Fields, AfterValidator(check_description)] | None = None
    sidecar_stamp: Int64 | None = None
    soft_deleted: bool = Field(default=False, alias="shelved")
    vector: bytes | None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        picture = (self.file_info, self.sha256, self.media_type, self.fingerprint)
        place = (self.folder_id, self.path, self.file_size, self.modified_ns)
        if (picture.count(None), place.count(None)) not in ((0, 0), (0, 4), (4, 4)):
            raise ValueError("its picture or its file is only partly described")
        if self.soft_deleted and (self.path is None or self.vector is not None):
            raise ValueError("a `shelved` image needs a file, and has no vector")
        if self.file_info is not None and any(
            type(self.file_info.get(name)) is not int for name in ("width", "height", "file_size")
        ):
            raise ValueError("its `facts` lack the width, height or file_size")
        return self


class RegionsRecord(Record):
    image_key: Count
    space: Label
    vectors: bytes
    keypoints: bytes


class LensRecord(Record):
    id: Count
    name: Name
    field: Label | None
    live: Version
    latest: Version


class LensVersionRecord(Record):
    lens_id: Count
    version: Annotated[Version, Field(ge=1)]
    space: Label
    report: Object
    created: float
    model: bytes


class PairRecord(Record):
    lens_id: Count
    first_key: Count
    second_key: Count
    similar: bool


class DismissalRecord(Record):
    image_key: Count
    group_id: Label


class SearchRecord(Record):
    id: Label
    lens_id: Count
    like_keys: list[Count] = Field(max_length=limits.EXAMPLES)
    unlike_keys: list[Count] = Field(max_length=limits.EXAMPLES)
    text: Words | None
    options: Options
    used: float
    space: Label
    vector: bytes | None
    direction: bytes | None
    picture: bytes | None
    key_id: Label | None = None


class MarkRecord(Record):
    search_id: Label
    image_key: Count
    relevant: bool
    key_id: Label
    created: float
    box: Box | None = None


class TagRecord(Record):
    name: TagName
    search_id: Label
    album: bool
    labels: Labels | None
    created: float


class DrawRecord(Record):
    search_id: Label
    image_key: Count


RECORD_TYPES: dict[str, type[Record]] = {
    "keys": ApiKeyRecord,
    "collections": CollectionRecord,
    "transforms": TransformRecord,
    "folders": FolderRecord,
    "skipped_files": SkippedFileRecord,
    "skipped_pages": SkippedPageRecord,
    "images": ImageRecord,
    "regions": RegionsRecord,
    "lenses": LensRecord,
    "lens_versions": LensVersionRecord,
    "pairs": PairRecord,
    "dismissals": DismissalRecord,
    "searches": SearchRecord,
    "marks": MarkRecord,
    "tags": TagRecord,
    "draws": DrawRecord,
}
"""The record of each table. From `collections` on, they come once for each collection, in this order."""
MEMBER_NAMES = {table: table for table in RECORD_TYPES} | {
    "transforms": "frames",
    "skipped_files": "passed_over",
}
"""What the archive's members call each table."""
