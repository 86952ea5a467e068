"""Pictures in whatever form the caller has them, as the parts of a request."""

import io
import secrets
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from likelens.app.client.records import Picture, Upload

_FILES_A_CALL = 32
_BYTES_A_CALL = 32 << 20
_NOT_FOR_PNG = ("CMYK", "YCbCr", "LAB", "F", "I")


class Part(NamedTuple):
    file: tuple[str, bytes]
    item: dict[str, Any]


def read_picture(picture: Picture) -> tuple[str, bytes]:
    """A name and the bytes, read once so that a retry sends them again."""
    if isinstance(picture, str | PathLike):
        path = Path(picture).expanduser()
        return path.name.encode(errors="replace").decode(), path.read_bytes()
    if isinstance(picture, bytes):
        return "picture", picture
    if hasattr(picture, "read"):
        return "picture", picture.read()
    saved = io.BytesIO()
    format = "TIFF" if picture.mode in _NOT_FOR_PNG else "PNG"
    picture.save(saved, format, exif=picture.getexif(), compress_level=1)  # EXIF has the orientation
    return "picture", saved.getvalue()


def part_of(upload: Upload) -> Part:
    """With the id chosen here, a call that is repeated cannot store a picture twice."""
    id = secrets.token_hex(10) if upload.id is None else upload.id
    return Part(read_picture(upload.picture), {"id": id, "metadata": upload.metadata or {}})


def batches(pictures: Iterable[Picture | Upload]) -> Iterator[list[Part]]:
    batch: list[Part] = []
    for each in pictures:
        batch.append(part_of(each if isinstance(each, Upload) else Upload(each)))
        if len(batch) == _FILES_A_CALL or sum(len(part.file[1]) for part in batch) >= _BYTES_A_CALL:
            yield batch
            batch = []
    if batch:
        yield batch
