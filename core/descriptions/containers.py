"""Finding the blocks of EXIF, IPTC and XMP in each format of picture, without decoding any pixels."""

import os
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from itertools import islice
from typing import BinaryIO, Literal, TypeAlias

from likelens.core.descriptions.tags import MAX_BLOCK_BYTES, MAX_BLOCKS
from likelens.core.images.readers.boxes import boxes

Kind: TypeAlias = Literal["xmp", "iptc", "exif", "photoshop", "Title", "Description", "Author"]
Blocks: TypeAlias = Iterator[tuple[Kind, bytes]]

_JPEG_SEGMENTS: dict[bytes, Kind] = {b"\xe1Exif\0\0": "exif", b"\xe1http://ns.adobe.com/xap/1.0/\0": "xmp"}
_PHOTOSHOP_SEGMENT = b"\xedPhotoshop 3.0\0"
_PNG_TEXTS: dict[bytes, Kind] = {
    b"XML:com.adobe.xmp": "xmp",
    b"Title": "Title",
    b"Description": "Description",
    b"Author": "Author",
    b"Raw profile type xmp": "xmp",
    b"Raw profile type exif": "exif",
    b"Raw profile type APP1": "exif",
    b"Raw profile type iptc": "iptc",
    b"Raw profile type 8bim": "photoshop",
}
_UUID_BOXES: dict[bytes, Kind] = {
    bytes.fromhex("be7acfcb97a942e89c71999491e3afac"): "xmp",
    b"JpgTiffExif->JP2": "exif",
    bytes.fromhex("33c7a4d2b81d4723a0baf1a3e097ad38"): "iptc",
}


def jpeg_blocks(file: BinaryIO, start: int = 0) -> Blocks:
    """Read the segments before the pixels. Photoshop's resources may run over several."""
    file.seek(start + 2)
    resources = bytearray()
    for _ in range(MAX_BLOCKS):
        head = file.read(4)
        if len(head) < 4 or head[0] != 0xFF or head[1] == 0xDA:
            break
        size = max(0, int.from_bytes(head[2:]) - 2)
        if head[1] not in b"\xe1\xed":
            file.seek(-3 if head[1] == 0xFF else size, os.SEEK_CUR)  # 0xFF fills space before a marker
            continue
        segment = head[1:2] + file.read(size)
        if segment.startswith(_PHOTOSHOP_SEGMENT) and len(resources) < MAX_BLOCK_BYTES:
            resources += segment[len(_PHOTOSHOP_SEGMENT) :]
        for prefix, kind in _JPEG_SEGMENTS.items():
            if segment.startswith(prefix):
                yield kind, segment[len(prefix) :]
    yield "photoshop", bytes(resources)


def png_blocks(file: BinaryIO) -> Blocks:
    """Read the chunks before and after the pixels. ImageMagick writes its profiles as hexadecimal text."""
    at, wanted = 8, dict(_PNG_TEXTS)
    for _ in range(MAX_BLOCKS):
        file.seek(at)
        size, name = struct.unpack(">I4s", file.read(8))
        at += size + 12
        if name == b"eXIf":
            yield "exif", _read(file, size)
        elif name in (b"tEXt", b"zTXt", b"iTXt"):
            keyword, _, text = _read(file, size).partition(b"\0")
            if kind := wanted.pop(keyword, None):
                is_packed = name == b"zTXt" or (name == b"iTXt" and text[0])
                text = text[2:].split(b"\0", 2)[2] if name == b"iTXt" else text[name == b"zTXt" :]
                text = zlib.decompressobj().decompress(text, MAX_BLOCK_BYTES) if is_packed else text
                is_hex = keyword.startswith(b"Raw")  # after an empty line, a name and a length
                yield kind, bytes.fromhex(text.split(b"\n", 3)[3].decode()) if is_hex else text
        elif name == b"IEND":
            return


def webp_blocks(file: BinaryIO) -> Blocks:
    """Read the chunks, of which these two come last."""
    at = 12
    for _ in range(MAX_BLOCKS):
        file.seek(at)
        name, size = struct.unpack("<4sI", file.read(8))
        at += 8 + size + size % 2
        if name in (b"EXIF", b"XMP "):
            yield "exif" if name == b"EXIF" else "xmp", _read(file, size)


def gif_blocks(file: BinaryIO) -> Blocks:
    """Find XMP's extension, which programs put before the frames or after them."""
    for part in _ends(file):
        if packet := part.partition(b"\x21\xff\x0bXMP DataXMP")[2]:
            yield "xmp", packet


def psd_blocks(file: BinaryIO) -> Blocks:
    """Read the resources, which follow the header and the palette."""
    file.seek(26)
    file.seek(int.from_bytes(file.read(4)), os.SEEK_CUR)
    yield "photoshop", _read(file, int.from_bytes(file.read(4)))


def box_blocks(file: BinaryIO) -> Blocks:
    """Read the outermost boxes of JPEG 2000, JPEG XL and Canon's CR3."""
    packed = {b"Exif", b"xml "}
    for name, start, end in islice(boxes(file), MAX_BLOCKS):
        if name == b"uuid" and (kind := _UUID_BOXES.get(file.read(16))):
            yield kind, _read(file, end - start - 16)
        elif name in (b"Exif", b"xml ", b"brob"):
            data = _read(file, end - start)
            if name == b"brob" and data[:4] in packed:
                from imagecodecs import brotli_decode

                packed.remove(name := data[:4])
                data = bytes(brotli_decode(data[4:], out=MAX_BLOCK_BYTES))
            if name == b"Exif":
                yield "exif", data[4 + int.from_bytes(data[:4]) :]
            elif name == b"xml " and b"RDF" in data:
                yield "xmp", data


def raw_blocks(file: BinaryIO) -> Blocks:
    """Read the RAW files that are not built like a TIFF. Fujifilm's keep their tags in their preview."""
    file.seek(0)
    head = file.read(88)
    if head.startswith(b"FUJIFILM"):
        yield from jpeg_blocks(file, int.from_bytes(head[84:]))
    elif head[4:8] == b"ftyp":
        yield from box_blocks(file)


def heif_blocks(file: BinaryIO) -> list[tuple[Kind, bytes]]:
    """Have Pillow find the items of a HEIC or AVIF file. Call it only in a helper process."""
    from PIL import Image

    from likelens.core.images.readers.pillow import set_up_pillow

    info = Image.open(file, formats=set_up_pillow()).info
    return [("exif", info.get("exif") or b""), ("xmp", info.get("xmp") or b"")]


def pdf_packets(file: BinaryIO) -> Blocks:
    """Find the document's own XMP, which is stored uncompressed. Pictures within it may have packets too.

    The catalogue names it. Where that is compressed, it is the last packet that speaks of a PDF.
    """
    for part in reversed(list(_ends(file))):
        before, _, after = part.rpartition(b"/Catalog")
        catalogue = before and before.rpartition(b" obj")[2] + after.partition(b"endobj")[0]
        if named := re.search(rb"/Metadata\s+(\d{1,10}) 0 R", catalogue):
            *earlier, stream = re.split(rb"\s%b 0 obj" % named[1], part)
            if earlier and (at := stream.partition(b"endobj")[0].find(b"<rdf:RDF")) >= 0:
                yield "xmp", stream[at:]
        if (at := max(map(part.rfind, (b"ns.adobe.com/pdf/1.3/", b"application/pdf</dc:format>")))) >= 0:
            yield "xmp", part[part.rfind(b"<rdf:RDF", 0, at) :]


def pdf_info(file: BinaryIO) -> dict[str, str]:
    """Read a PDF's dictionary of information. Call it only in a helper process."""
    from likelens.core.images.readers.pdf import open_document

    return {name: text[:MAX_BLOCKS] for name, text in open_document(file).get_metadata_dict().items()}


WALKERS: dict[str, Callable[[BinaryIO], Blocks]] = {
    "JPEG": jpeg_blocks,
    "PNG": png_blocks,
    "GIF": gif_blocks,
    "WEBP": webp_blocks,
    "JPEG 2000": box_blocks,
    "JPEG XL": box_blocks,
    "PSD": psd_blocks,
    "camera RAW": raw_blocks,
    "PDF": pdf_packets,
}
"""By the name of the format's reader."""


def _read(file: BinaryIO, size: int) -> bytes:
    return file.read(max(0, min(size, MAX_BLOCK_BYTES)))


def _ends(file: BinaryIO) -> Iterator[bytes]:
    """Read a file's start, and its end if that lies beyond."""
    size = file.seek(0, os.SEEK_END)
    for start in sorted({0, max(0, size - MAX_BLOCK_BYTES)}):
        file.seek(start)
        yield file.read(MAX_BLOCK_BYTES)
