"""The archive as a file: a plain tar whose last member is the SHA-256 of all the bytes before it.

Headers are read one by one and nothing is compressed or extracted, so neither a name nor a claimed size can
reach beyond the file, and memory does not grow with the number of members.
"""

import hashlib
import io
import os
import tarfile
from collections.abc import Iterator
from typing import Any, BinaryIO

from likelens.app import limits
from likelens.core.errors import BadInput

_BLOCK = tarfile.BLOCKSIZE


class Damaged(BadInput):
    """The archive cannot be used. The message says why, without naming the file."""


class Writer:
    """A writer of archive members, which keeps the checksum."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._digest = hashlib.sha256()

    def add(self, name: str, source: BinaryIO) -> None:
        """Append a member."""
        size = source.seek(0, os.SEEK_END)
        source.seek(0)
        self._write(_header(name, size))
        while block := source.read(limits.MEBIBYTE):
            self._write(block)
        self._write(bytes(-size % _BLOCK))

    def finish(self) -> None:
        """Append the checksum, and end the archive."""
        self._file.write(_trailer(self._digest.hexdigest()))

    def _write(self, data: bytes) -> None:
        self._digest.update(data)
        self._file.write(data)


class _FileSlice(io.RawIOBase):
    """A range of a file, read in place."""

    def __init__(self, file: BinaryIO, start: int, size: int) -> None:
        self._file, self._start, self._size, self._at = file, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._start + self._at)
        data = self._file.read(max(0, min(len(buffer), self._size - self._at)))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


def members(file: BinaryIO) -> Iterator[tuple[str, int, BinaryIO]]:
    """Give the name, size and content of each member but the checksum. A content stays readable later."""
    at, end = 0, _checksum_start(file)
    while at < end:
        file.seek(at)
        try:
            header = tarfile.TarInfo.frombuf(file.read(_BLOCK), "ascii", "replace")
        except tarfile.HeaderError as error:
            raise Damaged(f"at byte {at:,} there is no tar header") from error
        start = at + _BLOCK
        at = start + header.size + -header.size % _BLOCK
        if header.type != tarfile.REGTYPE or not start <= start + header.size <= end:
            raise Damaged(f"its member {header.name!r} is not a whole, plain file")
        yield header.name, header.size, io.BufferedReader(_FileSlice(file, start, header.size))


def verify(file: BinaryIO) -> None:
    """Raise `Damaged` unless the checksum matches."""
    end = _checksum_start(file)
    digest = hashlib.file_digest(_FileSlice(file, 0, end), "sha256")
    file.seek(end)
    if file.read() != _trailer(digest.hexdigest()):
        raise Damaged("it is cut short or damaged, as its checksum does not match")


def _checksum_start(file: BinaryIO) -> int:
    return max(0, file.seek(0, os.SEEK_END) - 4 * _BLOCK)


def _header(name: str, size: int) -> bytes:
    header = tarfile.TarInfo(name)
    header.size, header.mode = size, 0o600
    return header.tobuf(tarfile.USTAR_FORMAT)


def _trailer(sha256: str) -> bytes:
    """Build the checksum's header and content, and the two empty blocks that end a tar file."""
    return _header("checksum", len(sha256)) + sha256.encode().ljust(3 * _BLOCK, b"\0")
