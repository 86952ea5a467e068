"""Reading the binary kinds of tags: TIFF's directories, which EXIF also uses, IPTC, and Photoshop's resources."""

import os
import re
import struct
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from PIL.ExifTags import IFD, Base

from likelens.core.descriptions.fields import Fields, fields, legacy_text
from likelens.core.errors import BadInput

MAX_BLOCK_BYTES = 8 << 20
"""A block of EXIF, IPTC or XMP; a sidecar."""
MAX_BLOCKS = 20_000
"""How many segments, chunks, tags or records are looked at."""
DAMAGE = (BadInput, LookupError, OverflowError, RuntimeError, ValueError, struct.error, zlib.error)
"""What reading a damaged block raises."""

XMP_TAG, IPTC_TAG, PHOTOSHOP_TAG = 700, 33723, 34377
_WANTED = {
    *(XMP_TAG, IPTC_TAG, PHOTOSHOP_TAG, IFD.Exif, Base.ImageDescription, Base.Artist, Base.UserComment),
    *(Base.XPTitle, Base.XPComment, Base.XPSubject, Base.XPKeywords, Base.XPAuthor, Base.Rating),
    *(Base.DateTimeOriginal, Base.DateTimeDigitized),
}
"""The GPS directory is not among them, and so is never opened."""
_TYPE_BYTES = {1: 1, 2: 1, 3: 2, 4: 4, 6: 1, 7: 1, 8: 2, 9: 4, 13: 4, 16: 8, 18: 8}
_BIG_TIFF = 43
_SETTINGS = re.compile(r"[={}<>_]|: ?-?\d")
"""Phones fill the user's comment with their settings, or with one word."""


def read_directories(file: BinaryIO) -> dict[int, bytes]:
    """Read the wanted tags of the first picture of a TIFF, of a RAW file built like one, or of an EXIF block."""
    end = file.seek(0, os.SEEK_END)
    file.seek(0)
    head = file.read(16)
    order = {b"II": "<", b"MM": ">"}[head[:2]]
    is_big = struct.unpack_from(f"{order}H", head, 2)[0] == _BIG_TIFF
    counter, word = (struct.Struct(order + code) for code in ("QQ" if is_big else "HI"))
    entry = struct.Struct(f"{order}HHQ8s" if is_big else f"{order}HHI4s")
    tags: dict[int, bytes] = {}

    def read_directory(offset: int) -> None:
        file.seek(min(offset, end))
        table = file.read(entry.size * min(counter.unpack(file.read(counter.size))[0], MAX_BLOCKS))
        for tag, kind, number, value in entry.iter_unpack(table[: len(table) - len(table) % entry.size]):
            size = number * _TYPE_BYTES.get(kind, 0)
            if tag in _WANTED and tag not in tags and size <= MAX_BLOCK_BYTES:
                if size > word.size:
                    file.seek(min(word.unpack(value)[0], end))
                    value = file.read(size)
                is_number = tag in (IFD.Exif, Base.Rating)
                tags[tag] = value[:size][:: -1 if is_number and order == "<" else 1]  # numbers: big-endian

    read_directory(word.unpack_from(head, word.size)[0])
    with suppress(*DAMAGE):
        read_directory(int.from_bytes(tags[IFD.Exif]))
    return tags


def exif_fields(tags: dict[int, bytes]) -> Fields:
    """Take the fields from EXIF's tags, among them those that Windows writes."""

    def text(*wanted: int) -> list[str]:
        return [legacy_text(tags[tag]) for tag in wanted if tag in tags]

    def windows(tag: int) -> str:
        return tags.get(tag, b"").decode("utf-16-le", "ignore").partition("\0")[0]

    title = windows(Base.XPTitle)
    described = [
        each for each in text(Base.ImageDescription) if each != title
    ]  # Windows copies the title there
    comment = _comment(tags.get(Base.UserComment, b""))
    return fields(
        title=[title],
        caption=[*described, windows(Base.XPComment), windows(Base.XPSubject), comment],
        keywords=windows(Base.XPKeywords).split(";"),
        rating=[str(int.from_bytes(tags[Base.Rating][:4]))] if Base.Rating in tags else [],
        creator=("".join(text(Base.Artist)).strip() or windows(Base.XPAuthor)).split(";"),
        taken=text(Base.DateTimeOriginal, Base.DateTimeDigitized),
    )


def iptc_fields(block: bytes) -> Fields:
    """Take the fields from IPTC's records, up to the first that is damaged."""
    texts: dict[int, list[str]] = defaultdict(list)
    at = 0
    for _ in range(MAX_BLOCKS):
        if len(head := block[at : at + 5]) < 5 or head[0] != 0x1C:
            break
        at, size = at + 5, int.from_bytes(head[3:])
        if size & 0x8000:  # the rest is the length of the size
            at, size = at + (size & 0x7FFF), int.from_bytes(block[at : at + (size & 0x7FFF)])
        if head[1] == 2 and at + size <= len(block):
            texts[head[2]].append(legacy_text(block[at : at + size]))
        at += size
    return fields(
        title=texts[5] + texts[105],  # the object's name, the headline
        caption=texts[120],
        keywords=texts[25],
        creator=texts[80],
        taken=[f"{day}T{''.join(texts[60][:1])}" for day in texts[55][:1]],
    )


def photoshop_resources(block: bytes) -> Iterator[tuple[int, bytes]]:
    """Split Photoshop's resources, each with its number."""
    at = 0
    for _ in range(MAX_BLOCKS):
        if block[at : at + 4] != b"8BIM":
            return
        number, name_size = struct.unpack_from(">HB", block, at + 4)
        at += 6 + (name_size + 2 & ~1)
        [size] = struct.unpack_from(">I", block, at)
        yield number, block[at + 4 : at + 4 + size]
        at += 4 + size + size % 2


def _comment(value: bytes) -> str:
    code, data = value[:8], value[8:]
    if code == b"UNICODE\0":  # in either byte order, whatever the file's is
        is_big = data.startswith(b"\xfe\xff") or data[::2].count(0) > data[1::2].count(0)
        text = data.decode("utf-16-be" if is_big else "utf-16-le", "ignore").partition("\0")[0]
    else:
        text = legacy_text(data) if code in (b"ASCII\0\0\0", bytes(8)) else ""
    return text if " " in text.strip() and not _SETTINGS.search(text) else ""
