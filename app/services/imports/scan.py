"""Listing a folder's files with their sizes and times, without opening any."""

import os
import re
import stat
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import translate
from itertools import accumulate
from typing import NamedTuple

from obstore.store import S3Store

from likelens.app.settings import Settings
from likelens.app.storage.files.buckets import plain_errors
from likelens.app.storage.files.roots import bucket_at, is_bucket
from likelens.core.tabular.paths import is_within, shown_path

# What Windows and network drives keep beside the pictures; `@eaDir` holds thumbnails of them all.
_SYSTEM_NAMES = frozenset(
    name.lower().encode()
    for name in (
        "@eaDir",
        "#recycle",
        "#snapshot",
        "$RECYCLE.BIN",
        "System Volume Information",
        "__MACOSX",
        "lost+found",
        "@Recycle",
        "@Recently-Snapshot",
    )
)
LEADS_OUTSIDE = "It is a link that leads outside the folders that may be imported."


class Stamp(NamedTuple):
    """A file with the same stamp as before is taken to be unchanged."""

    file_size: int
    modified_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        """Some drives give the year 1601, which does not fit the database's 64 bits."""
        return cls(status.st_size, max(-(2**63), min(status.st_mtime_ns, 2**63 - 1)))


@dataclass
class Listing:
    """Paths are relative to the root, with `/` between their parts."""

    files: dict[bytes, Stamp] = field(default_factory=dict)
    unreadable: dict[bytes, str] = field(default_factory=dict)
    """Files and folders, each with the reason. What was imported from them stays."""
    empty_folders: set[bytes] = field(default_factory=set)


def is_among(path: bytes, folders: Sequence[bytes]) -> bool:
    return any(is_within(path, folder) for folder in folders)


def scan_folder(
    root: bytes, exclude: Sequence[str], own_data: Sequence[bytes], confined_to: Sequence[bytes] | None
) -> Listing:
    """Hidden files are left out, and so is each file or folder whose name or path fits a pattern of `exclude`.

    A link is followed only where it leads to something that the scan does not reach anyway, and that lies
    within `confined_to` if that is given.
    """
    listing = Listing()
    is_excluded = _excluding(exclude)
    reached = {root}
    waiting = [(root, b"")]

    def visit(entry: os.DirEntry[bytes], path: bytes) -> None:
        place = entry.path
        if entry.is_symlink():
            place = os.path.realpath(place, strict=True)
            if confined_to is not None and not is_among(place, confined_to):
                listing.unreadable[path] = LEADS_OUTSIDE
                return
            if is_within(root, place) or (is_within(place, root) and b"/." not in place[len(root) :]):
                return
        status = entry.stat()
        if stat.S_ISREG(status.st_mode):
            listing.files[path] = Stamp.of(status)
        elif stat.S_ISDIR(status.st_mode) and place not in reached and not is_among(place, own_data):
            reached.add(place)
            waiting.append((place, path + b"/"))

    while waiting:
        folder, prefix = waiting.pop()
        try:
            with os.scandir(folder) as found:
                entries = sorted(
                    (entry for entry in found if _is_visible(entry.name)), key=lambda entry: entry.name
                )
        except OSError as error:
            listing.unreadable[prefix.rstrip(b"/")] = f"The folder cannot be read: {error.strerror}."
            continue
        if not entries:
            listing.empty_folders.add(prefix.rstrip(b"/"))
        for entry in entries:
            path = prefix + entry.name
            if is_excluded(path):
                continue
            try:
                visit(entry, path)
            except OSError as error:
                what = "The link leads nowhere" if entry.is_symlink() else "The file cannot be read"
                listing.unreadable[path] = f"{what}: {error.strerror}."
    return listing


def scan_bucket(store: S3Store, exclude: Sequence[str]) -> Listing:
    """As if the parts of the keys were folders."""
    listing, is_excluded = Listing(), _excluding(exclude)
    with plain_errors():
        for entry in (entry for batch in store.list(chunk_size=1_000) for entry in batch):
            parts = entry["path"].encode().split(b"/")
            lineage = accumulate(parts, lambda folder, name: folder + b"/" + name)
            if entry["size"] and all(map(_is_visible, parts)) and not any(map(is_excluded, lineage)):
                stamp = Stamp(entry["size"], round(entry["last_modified"].timestamp() * 1e6) * 1_000)
                listing.files[entry["path"].encode()] = stamp
    return listing


def stamps_within(root: bytes, settings: Settings) -> Callable[[bytes], Stamp | None]:
    """Gives a function that tells a file's stamp, or None if it is not there. A bucket is listed once, now."""
    if is_bucket(root):
        return scan_bucket(bucket_at(root, settings), ()).files.get

    def stamp_of(path: bytes) -> Stamp | None:
        try:
            return Stamp.of(os.stat(root + b"/" + path))  # noqa: PTH116  (pathlib takes no bytes)
        except OSError:
            return None

    return stamp_of


def _excluding(exclude: Sequence[str]) -> Callable[[bytes], bool]:
    patterns = (translate(pattern.replace("\\", "/").removeprefix("./").strip("/")) for pattern in exclude)
    fits = re.compile("|".join(patterns), re.IGNORECASE).match
    return lambda path: bool(
        exclude and (fits(shown_path(path)) or fits(shown_path(path.rpartition(b"/")[2])))
    )


def _is_visible(name: bytes) -> bool:
    return not name.startswith(b".") and name.lower() not in _SYSTEM_NAMES
