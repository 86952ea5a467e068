"""Uploaded originals and thumbnails, stored under the SHA-256 of the original's bytes."""

import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Literal, TypeAlias

Kind: TypeAlias = Literal["originals", "thumbnails"]


class Blobs:
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, kind: Kind, sha256: str, source: BinaryIO) -> None:
        """Store whole or not at all. Originals are synced to the disk; thumbnails can be made again."""
        path = self._path(kind, sha256)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{secrets.token_hex(4)}")
        try:
            with partial.open("wb") as target:
                source.seek(0)
                shutil.copyfileobj(source, target)
            if kind == "originals":
                _sync(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        if kind == "originals":
            for folder in (path.parent, path.parent.parent, self._root):
                _sync(folder)

    def has(self, kind: Kind, sha256: str) -> bool:
        return self._path(kind, sha256).is_file()

    def open(self, kind: Kind, sha256: str) -> BinaryIO:
        """Raises FileNotFoundError."""
        return self._path(kind, sha256).open("rb")

    def remove(self, kind: Kind, sha256: str) -> None:
        """Also removes what an interrupted `put` left."""
        for path in self._path(kind, sha256).parent.glob(f"{sha256}*"):
            path.unlink(missing_ok=True)

    def hashes(self, kind: Kind) -> Iterator[str]:
        return (path.stem for path in (self._root / kind).glob("*/*"))

    def _path(self, kind: Kind, sha256: str) -> Path:
        return self._root / kind / sha256[:3] / sha256


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
