"""An export as a tar file with a folder for each class, as torchvision's `ImageFolder` and FiftyOne read them.

`ImageFolder` refuses an empty class and skips files by their extension. FiftyOne skips hidden folders, and takes
every file below a class for a picture.
"""

import hashlib
import io
import os
import re
import tarfile
import time
import unicodedata
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import orjson

from likelens.app.errors import NotFound
from likelens.app.index.segment import Record
from likelens.app.runtime import Runtime
from likelens.app.schemas.exports import SKIPPED, Export
from likelens.app.services.exports.entries import UPLOAD, Chosen
from likelens.app.services.images.pictures import decode_stored, open_original, preview_of
from likelens.app.storage.files.roots import FileStat, is_bucket
from likelens.app.storage.queries.content.images import ImageFile, ImageRow
from likelens.core.errors import BadInput
from likelens.core.images.plain_reading import is_misread_plainly

UNLABELED = "_unlabeled"
"""FiftyOne's name for the folder of images without a class."""
_SUFFIXES = {"image/jpeg": "jpg", "image/png": "png", "image/bmp": "bmp", "image/webp": "webp"}
"""The files that may be passed on as they are. TIFF is not among them, as Pillow misreads many."""
_CONVERTED_SIDE = 2_048
_NAME_BYTES = 120
_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]|^[. ]|[. ]$')
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", re.IGNORECASE)


class _ClassNames:
    """Gives each class a folder name that is safe on every system, and differs from the others in more than case."""

    def __init__(self) -> None:
        self._names = {"": UNLABELED}
        self._taken = {UNLABELED, SKIPPED}

    def __getitem__(self, label: str) -> str:
        if label not in self._names:
            name = _safe(label)
            if _folded(name) in self._taken:
                name = f"{name}-{_digest(label)[:6]}"
            self._names[label] = name
            self._taken.add(_folded(name))
        return self._names[label]


def folders_of(runtime: Runtime, chosen: Chosen, wanted: Export, *, with_originals: bool) -> Iterator[bytes]:
    """Stream the tar file. Without `with_originals`, the pictures are previews."""
    names, skipped = _ClassNames(), []
    for batch in chosen.batches(runtime):
        for entry, row, file in batch:
            classes = _values_of(row, wanted.class_by) if wanted.class_by else entry.classes
            if entry.key == UPLOAD and chosen.upload:
                name = f"{names[classes[0]]}/query.jpg"
                yield from _member(name, io.BytesIO(chosen.upload.picture))
                continue
            stem = _safe(PurePosixPath(str(row.metadata.get("path") or row.id)).stem)
            try:
                suffix, picture = _picture_of(runtime, file, with_originals, wanted.links)
            except (NotFound, BadInput) as error:
                skipped.append({"id": row.id, "reason": str(error)})
                continue
            paths = [f"{names[label]}/{stem}-{_digest(row.id)}.{suffix}" for label in classes]
            if isinstance(picture, str):
                yield from (_header(path, type=tarfile.SYMTYPE, linkname=picture) for path in paths)
                continue
            with picture:
                for path in paths:
                    yield from _member(path, picture)
    if skipped:
        yield from _member(SKIPPED, io.BytesIO(orjson.dumps(skipped)))
    yield bytes(2 * tarfile.BLOCKSIZE)


def _values_of(row: ImageRow, field: str) -> tuple[str, ...]:
    """List an image's classes by a field. Each item of a list is one."""
    value = Record.of(row).get(field)
    items = (item for item in (value if isinstance(value, list) else [value]) if item not in (None, ""))
    texts = (item if isinstance(item, str) else orjson.dumps(item).decode() for item in items)
    return tuple(dict.fromkeys(texts)) or ("",)


def _link_target(file: ImageFile) -> str | None:
    """Return the path of an imported file that is still as it was. A stored upload is no place to link to."""
    with suppress(OSError):
        if (source := file.source) and not is_bucket(source.root):
            is_same = FileStat.of(Path(source.location).stat()) == source.stat
            return source.location if is_same and os.access(source.location, os.R_OK) else None
    return None


def _picture_of(runtime: Runtime, file: ImageFile, in_full: bool, link: bool) -> tuple[str, BinaryIO | str]:
    """Return an image's suffix, and its open file or the path to link to. What would be misread becomes a JPEG."""
    if not in_full:
        return "jpg", io.BytesIO(preview_of(runtime, file))
    if suffix := _SUFFIXES.get(file.media_type or ""):
        if link and (target := _link_target(file)):
            with Path(target).open("rb") as linked:
                if not is_misread_plainly(linked):
                    return suffix, target
        else:
            with ExitStack() as stack:
                if not is_misread_plainly(original := stack.enter_context(open_original(runtime, file))):
                    stack.pop_all()
                    return suffix, original
    decode_stored(runtime, file, _CONVERTED_SIDE).pixels.save(saved := io.BytesIO(), "JPEG", quality=95)
    return "jpg", saved


def _member(name: str, file: BinaryIO) -> Iterator[bytes]:
    """Stream one file of the archive. `tarfile` would hold it whole, and keep a list of all members."""
    left = size = file.seek(0, os.SEEK_END)
    file.seek(0)
    piece = _header(name, size=size)
    while left:
        if not (block := file.read(min(left, 1 << 20))):
            raise NotFound(f"The file of {name!r} was cut short while it was read.")
        if left := left - len(block):
            yield piece + block
            piece = b""
        else:
            yield piece + block + bytes(-size % tarfile.BLOCKSIZE)


def _header(name: str, **fields: object) -> bytes:
    member = tarfile.TarInfo(name)
    for field, value in {"mtime": int(time.time()), **fields}.items():
        setattr(member, field, value)
    return member.tobuf(encoding="utf-8")


def _safe(text: str) -> str:
    """Make a text into the name of one file or folder, which is not hidden."""
    name = _UNSAFE.sub("_", text.encode()[:_NAME_BYTES].decode(errors="ignore"))
    return f"_{name}" if _RESERVED.match(name) else name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
