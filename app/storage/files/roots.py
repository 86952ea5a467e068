"""Where imported files lie: in a folder, or under a prefix of a bucket. Either is named by a root, in bytes."""

import os
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, TypeAlias

from obstore.store import S3Store

from likelens.app.settings import Settings
from likelens.app.storage.files.buckets import SCHEME, fetch_as_file, open_bucket

Place: TypeAlias = Path | str
"""A folder, or s3://bucket/prefix."""


def root_of(place: Place) -> bytes:
    return place.rstrip("/").encode() if isinstance(place, str) else bytes(place.resolve())


def is_bucket(root: bytes) -> bool:
    return root.startswith(SCHEME.encode())


@lru_cache(16)
def bucket_at(root: bytes, settings: Settings) -> S3Store:
    return open_bucket(root.decode(), settings)


def open_within(root: bytes, path: bytes, settings: Settings) -> BinaryIO:
    """Only a regular file: a pipe or a device would never end."""
    if is_bucket(root):
        return fetch_as_file(bucket_at(root, settings), path.decode())
    file = Path(os.fsdecode(root + b"/" + path))
    if file.exists() and not file.is_file():
        raise OSError(0, "it is not a regular file")
    return file.open("rb")
