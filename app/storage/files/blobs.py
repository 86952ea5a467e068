"""Uploaded originals and thumbnails, stored under the SHA-256 of the original's bytes."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import BinaryIO, Literal, TypeAlias

from obstore.store import LocalStore

from likelens.app.settings import Settings
from likelens.app.storage.files.buckets import fetch, open_bucket, plain_errors

Kind: TypeAlias = Literal["originals", "thumbnails"]
OWNER = "files.owner"


class Blobs:
    """In the bucket of the settings, or else in `folder`."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder = None if settings.storage_url else folder
        self._store = (
            open_bucket(settings.storage_url, settings) if settings.storage_url else LocalStore(folder)
        )
        self._has_owner = False

    def put(self, kind: Kind, sha256: str, source: BinaryIO) -> None:
        """Store whole or not at all. Originals are synced to the disk; thumbnails can be made again."""
        path = _path(kind, sha256)
        source.seek(0)
        content = source.read() if kind == "thumbnails" else iter(lambda: source.read(8 << 20), b"")
        with plain_errors():
            if self._folder is None or kind == "thumbnails":
                self._store.put(path, content)
                return
            partial = f"{path}.{secrets.token_hex(4)}"
            try:
                self._store.put(partial, content)
                sync(self._folder / partial)
                self._store.rename(partial, path)
            finally:
                (self._folder / partial).unlink(missing_ok=True)
            for parent in PurePosixPath(path).parents:
                sync(self._folder / parent)

    def has(self, kind: Kind, sha256: str) -> bool:
        with suppress(FileNotFoundError), plain_errors():
            return bool(self._store.head(_path(kind, sha256)))
        return False

    def open(self, kind: Kind, sha256: str) -> BinaryIO:
        """Raises FileNotFoundError."""
        path = _path(kind, sha256)
        return (
            (self._folder / path).open("rb") if self._folder else fetch(self._store, path)
        )  # a file needs no copy

    def remove(self, kind: Kind, sha256: str) -> None:
        """Also removes what an interrupted `put` left, once it is too old to be an upload under way."""
        with suppress(FileNotFoundError), plain_errors():
            self._store.delete(_path(kind, sha256))
        for partial in self._folder.glob(f"{_path(kind, sha256)}?*") if self._folder else ():
            with suppress(FileNotFoundError):
                if partial.stat().st_mtime < time.time() - 600:
                    partial.unlink()

    def owner(self) -> str | None:
        """The installation that may remove files."""
        with suppress(FileNotFoundError), plain_errors():
            return bytes(self._store.get(OWNER).bytes()).decode(errors="replace") or None
        return None

    def claim(self, installation: str) -> None:
        with plain_errors():
            self._store.put(OWNER, installation.encode())

    def claim_if_free(self, installation: str) -> None:
        if not self._has_owner and self.owner() is None:
            self.claim(installation)
        self._has_owner = True

    def hashes(self, kind: Kind) -> Iterator[str]:
        with plain_errors():
            for batch in self._store.list(kind, chunk_size=1_000):
                yield from (PurePosixPath(entry["path"]).stem for entry in batch)


def _path(kind: Kind, sha256: str) -> str:
    return f"{kind}/{sha256[:3]}/{sha256}"


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
