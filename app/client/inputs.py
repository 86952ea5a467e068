"""The types of the Python API's arguments, and their conversion to what the back ends take."""

import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol, TypeAlias, TypedDict, TypeVar

Item = TypeVar("Item")

_MODES_WITHOUT_PNG = ("CMYK", "YCbCr", "LAB", "F", "I")


class PillowImage(Protocol):
    """What is needed of a Pillow image, without importing Pillow."""

    @property
    def mode(self) -> str: ...
    def getexif(self) -> Any: ...
    def save(self, fp: Any, format: str, **params: Any) -> None: ...


class Array(Protocol):
    """A NumPy array or a tensor."""

    def tolist(self) -> Any: ...


class HasId(Protocol):
    """A search result or a stored image."""

    @property
    def id(self) -> str: ...


FilePath: TypeAlias = str | PathLike[str]
Picture: TypeAlias = FilePath | bytes | BinaryIO | PillowImage
Vector: TypeAlias = Sequence[float] | Array
Metadata: TypeAlias = dict[str, Any]
ImageRef: TypeAlias = str | HasId
ImageRefs: TypeAlias = ImageRef | Iterable[ImageRef]


class MarkFilter(TypedDict, total=False):
    """The keywords that select marks. All that are given must hold."""

    lens: str | None
    search_id: str | None
    image_id: str | None
    key_id: str | None


class ImportOptions(TypedDict, total=False):
    """The keyword options of an import, as in `likelens import`."""

    labels: FilePath | None
    path_column: str | None
    list_columns: Sequence[str] | None
    encoding: str | None
    exclude: Sequence[str] | None
    prune: bool
    retry: bool


@dataclass(frozen=True)
class Upload:
    """A picture for `Collection.add_many`, with its id and metadata."""

    picture: Picture
    id: str | None = None
    metadata: Metadata | None = None


class PictureFile(NamedTuple):
    """A picture's file name and bytes. They are read once, so that a retry can send them again."""

    name: str
    data: bytes


def _name_of(path: object) -> str:
    return (
        Path(path).name.encode(errors="replace").decode() if isinstance(path, str | PathLike) else "picture"
    )


def read_picture(picture: Picture) -> PictureFile:
    """Read a path or an open file, or encode a Pillow image losslessly."""
    if isinstance(picture, str | PathLike):
        path = Path(picture).expanduser()
        return PictureFile(_name_of(path), path.read_bytes())
    if isinstance(picture, bytes):
        return PictureFile("picture", picture)
    if hasattr(picture, "read"):
        return PictureFile(_name_of(getattr(picture, "name", None)), picture.read())
    if not hasattr(picture, "getexif"):
        raise TypeError(
            f"A picture is a path, bytes, a binary file or a Pillow image, not {type(picture).__name__}. "
            "Give stored images as `like=`, and numbers as `vector=`."
        )
    saved = io.BytesIO()
    format = "TIFF" if picture.mode in _MODES_WITHOUT_PNG else "PNG"
    picture.save(saved, format, exif=picture.getexif(), compress_level=1)  # EXIF has the orientation
    return PictureFile("picture", saved.getvalue())


def id_of(image: ImageRef) -> str:
    """Return the id of a result or an image, or the id that was given."""
    return str(getattr(image, "id", image))


def ids_of(images: ImageRefs | None) -> list[str]:
    """Return the ids of one image or many, or those in a data frame's column `id`."""
    given: Any = () if images is None else getattr(images, "id", images)
    return list(map(id_of, [given] if isinstance(given, str) or not isinstance(given, Iterable) else given))


def batches(
    items: Iterable[Item], max_items: int, max_bytes: int, size: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """Group items into batches that end at `max_items`, or as soon as their sizes reach `max_bytes`."""
    batch: list[Item] = []
    total = 0
    for item in items:
        batch.append(item)
        total += size(item)
        if len(batch) == max_items or total >= max_bytes:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def to_json(value: Any) -> str:
    """Serialise a value that may hold arrays, tensors, their scalars, dates and paths."""
    return json.dumps(value, default=_json_value, separators=(",", ":"))


def _json_value(value: Any) -> Any:
    for method in ("tolist", "isoformat", "__fspath__"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")
