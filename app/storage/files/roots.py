"""Where imported files are: in a folder, or under a prefix of a bucket.

Either is named by a root. Roots and paths are bytes, since not every name is UTF-8, and have `/` between
their parts on every system.
"""

import os
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self, TypeAlias

from obstore.store import S3Store

from likelens.app.settings import Settings
from likelens.app.storage.files.buckets import SCHEME, fetch_as_file, open_bucket
from likelens.core.tabular.paths import join_path

Place: TypeAlias = Path | str
"""A folder, or s3://bucket/prefix."""


class FileStat(NamedTuple):
    """A file's size and time of modification. While both stay the same, the file is taken to be unchanged."""

    file_size: int
    modified_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> Self:
        """Take them from `os.stat`. Some drives give the year 1601, which does not fit the database's 64 bits."""
        time = status.st_mtime_ns
        return cls(status.st_size, time if abs(time) < 2**63 else max(-(2**63), min(time, 2**63 - 1)))


class SourceFile(NamedTuple):
    """The file that an image was imported from, as it was last seen."""

    root: bytes
    path: bytes
    stat: FileStat

    @property
    def location(self) -> str:
        """The full path or s3:// URL. Bytes that are not UTF-8 become surrogates, which `open` takes."""
        return join_path(self.root, self.path).decode(errors="surrogateescape")


def with_slashes(path: bytes) -> bytes:
    """Replace the system's own separator by `/`."""
    return path.replace(os.sep.encode(), b"/")


def root_of(place: Place) -> bytes:
    """Turn a place into a root, which is absolute and free of links."""
    return place.rstrip("/").encode() if isinstance(place, str) else with_slashes(bytes(place.resolve()))


def is_bucket(root: bytes) -> bool:
    """Tell a bucket's root from a folder's."""
    return root.startswith(SCHEME.encode())


@lru_cache(16)
def bucket_at(root: bytes, settings: Settings) -> S3Store:
    """Open the bucket of a root, once."""
    return open_bucket(root.decode(), settings)


def open_within(root: bytes, path: bytes, settings: Settings) -> BinaryIO:
    """Open a file under a root. It must be a regular file, since a pipe or a device would never end."""
    if is_bucket(root):
        return fetch_as_file(bucket_at(root, settings), path.decode())
    file = Path(os.fsdecode(join_path(root, path)))
    if file.exists() and not file.is_file():
        raise OSError(0, "it is not a regular file")
    return file.open("rb")
