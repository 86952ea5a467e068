"""What the client takes and gives. Times are seconds since 1970."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import Any, BinaryIO, Literal, Protocol, Self, TypeAlias, TypedDict


class Savable(Protocol):
    """A Pillow image."""

    @property
    def mode(self) -> str: ...
    def getexif(self) -> Any: ...
    def save(self, fp: Any, format: str, **params: Any) -> None: ...


class Array(Protocol):
    """A NumPy array, or a tensor."""

    def tolist(self) -> Any: ...


Picture: TypeAlias = str | PathLike[str] | bytes | BinaryIO | Savable
Vector: TypeAlias = Sequence[float] | Array
Metadata: TypeAlias = dict[str, Any]
Role: TypeAlias = Literal["search", "write", "admin"]


class PageOptions(TypedDict, total=False):
    k: int
    filter: Metadata | None
    method: Literal["boosted", "paper"]
    measure: str
    group_by: str
    collapse_copies: bool
    min_score: float
    explain: bool
    suggest: int


class MarkSelection(TypedDict, total=False):
    lens: str
    search_id: str
    image_id: str
    key_id: str


@dataclass(frozen=True)
class Upload:
    picture: Picture
    id: str | None = None
    metadata: Metadata | None = None


@dataclass(frozen=True)
class Record:
    @classmethod
    def of(cls, answer: Mapping[str, Any], **parsed: Any) -> Self:
        """Fields that a newer service may add are left out."""
        given = {**answer, **parsed}
        return cls(**{each.name: given[each.name] for each in fields(cls) if each.name in given})


@dataclass(frozen=True)
class CollectionInfo(Record):
    name: str
    count: int
    features: str
    space: str
    dimensions: int
    groups: dict[str, int]
    reads_text: bool
    created: float


@dataclass(frozen=True)
class Image(Record):
    id: str
    metadata: Metadata
    file: Metadata | None
    features: dict[str, list[float]] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Outcome(Record):
    """Of one picture among many. It was stored unless there is an `error`."""

    id: str
    filename: str
    status: int
    error: str | None


@dataclass(frozen=True)
class Result(Record):
    id: str
    score: float
    metadata: Metadata
    explanation: dict[str, Any] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class SearchInfo(Record):
    search_id: str
    lens: str
    like: list[str]
    unlike: list[str]
    text: str | None
    has_picture: bool
    options: dict[str, Any]
    relevant: list[str]
    irrelevant: list[str]


@dataclass(frozen=True)
class Mark(Record):
    search_id: str
    lens: str
    image_id: str
    relevant: bool
    key_id: str
    created: float


@dataclass(frozen=True)
class DuplicateGroup(Record):
    exact: bool
    images: list[Image]
    """The one with the most pixels first."""


@dataclass(frozen=True)
class LensVersion(Record):
    version: int
    space: str
    report: dict[str, Any]
    created: float


@dataclass(frozen=True)
class Lens(Record):
    name: str
    live: int
    """0 is the untrained distance."""
    field: str | None
    marks: int
    pairs: int
    versions: list[LensVersion]


@dataclass(frozen=True)
class JobInfo(Record):
    id: str
    collection: str
    kind: str
    state: Literal["queued", "running", "done", "failed"]
    progress: float
    result: dict[str, Any] | None
    created: float


@dataclass(frozen=True)
class Key(Record):
    id: str
    name: str
    role: Role
    collections: list[str] | None
    created: float | None
    revoked: float | None
    key: str | None = field(default=None, repr=False)
    """The key itself, which only `create_key` gives."""
