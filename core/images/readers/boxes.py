"""Walking the boxes that JPEG 2000 and JPEG XL files are made of."""

import io
from collections.abc import Iterator
from typing import BinaryIO


def boxes(source: BinaryIO, start: int = 0, end: int | None = None) -> Iterator[tuple[bytes, int, int]]:
    """Give each box's type, and the start and end of its content, at whose start the file then stands."""
    end = source.seek(0, io.SEEK_END) if end is None else end
    while start + 8 <= end:
        source.seek(start)
        length, kind = int.from_bytes(source.read(4)), source.read(4)
        length = int.from_bytes(source.read(8)) if length == 1 else length or end - start
        if length < 8:
            return
        start += length
        yield kind, source.tell(), start
