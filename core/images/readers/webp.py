"""Reading WebP files. Pillow takes four times the memory of their pixels, so large ones go to imagecodecs."""

import io
from typing import BinaryIO

from likelens.core.images.budget import memory_for
from likelens.core.images.exif import exif_in
from likelens.core.images.limits import MAX_DECODING_BYTES
from likelens.core.images.picture import Picture, View, upright
from likelens.core.images.readers import pillow, pillow_memory
from likelens.core.images.readers.samples import shrink_array

_MAX_CHUNKS = 16


def read(source: BinaryIO, view: View) -> Picture:
    """Decode the first frame."""
    if pillow_memory.opening_bytes(source) <= MAX_DECODING_BYTES:
        return pillow.read(source, view)
    if b"ANIM" in (chunks := _chunks(source)):
        return pillow.read(source, view)  # which refuses it
    import imagecodecs

    def content(kind: bytes) -> bytes:
        start, length = chunks.get(kind, (0, 0))
        source.seek(start)
        return source.read(min(length, size))

    size = source.seek(0, io.SEEK_END)
    source.seek(0)
    pixels = pillow_memory.webp_pixels(source.read(30))
    # What is coded without loss, as alpha is too, is held once more while it is decoded.
    with memory_for(size + pixels * (9 if chunks.keys() & {b"VP8L", b"ALPH"} else 4)):
        exif = exif_in(content(b"EXIF"))
        source.seek(0)
        samples = imagecodecs.webp_decode(source.read())
        return upright(
            shrink_array(samples, view, exif), content(b"ICCP"), exif, samples.shape[1::-1], "WEBP"
        )


def _chunks(source: BinaryIO) -> dict[bytes, tuple[int, int]]:
    """Find the start and length of the first chunks, by their kinds."""
    found: dict[bytes, tuple[int, int]] = {}
    source.seek(12)
    for _ in range(_MAX_CHUNKS):
        if len(head := source.read(8)) < 8:
            break
        length = int.from_bytes(head[4:], "little")
        found[head[:4]] = source.tell(), length
        source.seek(length + length % 2, io.SEEK_CUR)
    return found
