"""Reading the description that a picture's own file holds."""

import io
import re
from contextlib import suppress
from typing import Any, BinaryIO

from likelens.core.descriptions import containers, tags
from likelens.core.descriptions.containers import Kind
from likelens.core.descriptions.fields import Fields, fields, legacy_text, merged
from likelens.core.descriptions.tags import DAMAGE
from likelens.core.descriptions.xmp import read_xmp
from likelens.core.images.readers.helpers import in_helper
from likelens.core.images.readers.table import reader_of

_IN_TIFF: dict[int, Kind] = {tags.XMP_TAG: "xmp", tags.IPTC_TAG: "iptc", tags.PHOTOSHOP_TAG: "photoshop"}
_IN_PHOTOSHOP: dict[int, Kind] = {1028: "iptc", 1058: "exif", 1060: "xmp"}
_HELPER_SECONDS = 20


def read_embedded(file: BinaryIO) -> Fields:
    """Read each field from XMP, or else IPTC, or else EXIF, or else the format's own texts.

    A damaged block says nothing, and costs no other block. Only a failing drive raises an error.
    """
    blocks: dict[Kind, bytes] = {}
    directories: dict[int, bytes] = {}
    info: dict[str, str] = {}
    with suppress(*DAMAGE):
        name = reader_of(file).name
        if name == "PDF":
            info = _ask_helper(file, "pdf_info") or {}
        elif name in ("AVIF", "HEIC"):
            blocks = dict(_ask_helper(file, "heif_blocks") or ())
        for kind, block in containers.WALKERS[name](file) if name in containers.WALKERS else ():
            blocks.setdefault(kind, block)
        if name in ("TIFF", "camera RAW") and not blocks:
            directories = tags.read_directories(file)
    _unpack(blocks, directories)
    xmp: Fields = {}
    created: Fields = {}
    with suppress(*DAMAGE):
        xmp, created = read_xmp(blocks["xmp"])
    own = fields(
        title=[legacy_text(blocks.get("Title", b"")), info.get("Title", "")],
        caption=[legacy_text(blocks.get("Description", b"")), info.get("Subject", "")],
        keywords=re.split("[,;]", info.get("Keywords", "")),
        creator=[legacy_text(blocks.get("Author", b"")), info.get("Author", "")],
        taken=[info.get("CreationDate", "").removeprefix("D:")[:14]],
    )
    return merged(
        [xmp, tags.iptc_fields(blocks.get("iptc", b"")), tags.exif_fields(directories), created, own]
    )


def _unpack(blocks: dict[Kind, bytes], directories: dict[int, bytes]) -> None:
    """Add the blocks that lie within others, and the tags of the EXIF block."""
    for tag in _IN_TIFF.keys() & directories.keys():
        blocks[_IN_TIFF[tag]] = directories[tag]
    if blocks.get("iptc", b"").startswith(b"8BIM"):
        blocks["photoshop"] = blocks.pop("iptc")
    with suppress(*DAMAGE):
        for number, resource in tags.photoshop_resources(blocks.get("photoshop", b"")):
            if number in _IN_PHOTOSHOP:
                blocks.setdefault(_IN_PHOTOSHOP[number], resource)
    if not directories:
        with suppress(*DAMAGE):
            directories |= tags.read_directories(io.BytesIO(blocks["exif"].removeprefix(b"Exif\0\0")))
        if tags.XMP_TAG in directories:
            blocks.setdefault("xmp", directories[tags.XMP_TAG])


def _ask_helper(file: BinaryIO, function: str) -> Any:
    """Run a function of `containers` in a helper process. None if it fails, as its library does in all ways."""
    with suppress(Exception), in_helper(file, _HELPER_SECONDS) as call:
        return call(f"{containers.__name__}:{function}")
    return None
