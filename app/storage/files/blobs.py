"""Uploaded originals and thumbnails, stored under the SHA-256 of the original's bytes, and a page's number."""

import io
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO, Literal, TypeAlias

from obstore.store import LocalStore, S3Store

from likelens.app.errors import as_user_error
from likelens.app.settings import Settings
from likelens.app.storage.files.buckets import (
    NoBucket,
    fetch,
    open_bucket,
    require_listing,
    translated_errors,
)
from likelens.core.errors import Unavailable

Kind: TypeAlias = Literal["originals", "thumbnails"]
OWNER = "files.owner"
IN_BUCKET = "files.in-bucket"
_PROBE = "files.probe"


def thumbnail_name(sha256: str, page: int | None) -> str:
    """Name a picture's thumbnail, which also tells its pixels from all others. It stands wherever a hash does."""
    return sha256 if page is None else f"{sha256}-{page}"


class Blobs:
    """The store of originals and thumbnails: the bucket of the settings, or else `folder`."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder: Path | None = folder
        self._has_answered = not settings.storage_url
        self._opened: LocalStore | S3Store | None = LocalStore(folder)
        self._has_owner = False
        # A folder with its own database can be opened without its settings, so it remembers where its files are.
        marker = None if settings.database_url else folder / IN_BUCKET
        if settings.storage_url:
            self._folder, self._opened = None, open_bucket(settings.storage_url, settings)
            if marker and not marker.exists():
                with suppress(OSError):  # a full disk must not stop a start
                    marker.touch()
        elif marker and marker.exists():
            self._folder = self._opened = None

    @property
    def _store(self) -> LocalStore | S3Store:
        if self._opened is None:
            raise Unavailable(
                "This data folder's pictures are in a bucket. Give LIKELENS_STORAGE_URL and its keys, as its server "
                f"has them. If they are now in the data folder, delete the file {IN_BUCKET} there."
            )
        return self._opened

    def require_answer(self) -> None:
        """Raise `Unavailable`, with the cause, unless files can be reached."""
        try:
            require_listing(self._store, _PROBE)
        except NoBucket:  # some servers make it at the first write
            self._write(_PROBE, io.BytesIO())
            with translated_errors():
                self._store.delete(_PROBE)
        self._has_answered = True

    def put(self, kind: Kind, sha256: str, source: BinaryIO) -> None:
        """Store a file whole or not at all. Originals are synced to the disk; thumbnails can be made again."""
        source.seek(0)
        self._write(_path(kind, sha256), source, is_original=kind == "originals")

    def has(self, kind: Kind, sha256: str) -> bool:
        """Tell whether a file is stored."""
        with suppress(FileNotFoundError), translated_errors():
            return bool(self._store.head(_path(kind, sha256)))
        if not self._has_answered:  # a missing bucket must not pass for missing files
            self.require_answer()
        return False

    def open(self, kind: Kind, sha256: str) -> BinaryIO:
        """Open a stored file. Raises `FileNotFoundError`."""
        path = _path(kind, sha256)
        return (self._folder / path).open("rb") if self._folder else fetch(self._store, path)

    def remove(self, kind: Kind, sha256: str) -> None:
        """Remove a file, and what an interrupted `put` left of it once that is too old to be still under way."""
        with suppress(FileNotFoundError), translated_errors():
            self._store.delete(_path(kind, sha256))
        for leftover in self._folder.glob(f"{_path(kind, sha256)}[!0-9-]*") if self._folder else ():
            with suppress(FileNotFoundError):
                if leftover.stat().st_mtime < time.time() - 600:
                    leftover.unlink()

    def hashes(self, kind: Kind) -> Iterator[str]:
        """List the hashes of the stored files of a kind."""
        with translated_errors():
            for batch in self._store.list(kind, chunk_size=1_000):
                yield from (PurePosixPath(entry["path"]).stem for entry in batch)

    def owner(self) -> str | None:
        """Read the id of the installation that may remove files."""
        with suppress(FileNotFoundError, NoBucket), translated_errors():
            return bytes(self._store.get(OWNER).bytes()).decode(errors="replace") or None
        return None

    def claim(self, installation: str) -> None:
        """Make an installation the owner."""
        self._write(OWNER, io.BytesIO(installation.encode()))

    def has_owner(self) -> bool:
        """Tell whether the files have an owner. Once they have, it does not look again."""
        self._has_owner = self._has_owner or self.owner() is not None
        return self._has_owner

    def _write(self, path: str, source: BinaryIO, *, is_original: bool = False) -> None:
        if self._folder is None:
            blocks = iter(partial(source.read, 8 << 20), b"")
            try:
                with translated_errors():
                    self._store.put(path, blocks if is_original else source.read())
            except FileNotFoundError as error:  # a 404 without S3's error code
                raise NoBucket from error
            return
        try:  # not through obstore, which cannot sync, and has no type for a full disk
            write_atomically(self._folder / path, source, sync=is_original)
            for parent in PurePosixPath(path).parents if is_original else ():
                sync_folder(self._folder / parent)
        except OSError as error:
            cause = Unavailable(f"The file storage cannot be written to ({error.strerror}).")
            raise as_user_error(error) or cause from error


def _path(kind: Kind, sha256: str) -> str:
    return f"{kind}/{sha256[:3]}/{sha256}"


def write_atomically(target: Path, source: BinaryIO, *, sync: bool) -> None:
    """Copy `source` to a temporary name and rename it. With `sync`, the bytes reach the disk first."""
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f"{target.name}.{secrets.token_hex(4)}")
    try:
        with temporary.open("wb") as file:
            shutil.copyfileobj(source, file, 1 << 20)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(target)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise


def sync_folder(folder: Path) -> None:
    """Write a folder's entries to the disk. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
