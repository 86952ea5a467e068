"""Listing a folder's files with their sizes and times, without opening any."""

import os
import re
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import translate
from typing import NamedTuple

from likelens.app.services.path_matching import shown_path

# What Windows and network drives keep beside the pictures; `@eaDir` holds thumbnails of them all.
_SYSTEM_NAMES = frozenset(
    name.lower().encode()
    for name in ("@eaDir", "#recycle", "#snapshot", "$RECYCLE.BIN", "System Volume Information", "__MACOSX")
)


class Stamp(NamedTuple):
    """A file with the same stamp as before is taken to be unchanged."""

    file_size: int
    modified_ns: int


@dataclass
class Listing:
    """Paths are relative to the root, with `/` between their parts."""

    files: dict[bytes, Stamp] = field(default_factory=dict)
    unreadable: dict[bytes, str] = field(default_factory=dict)
    """Files and folders, each with the reason. What was imported from them stays."""
    refused: dict[bytes, str] = field(default_factory=dict)
    empty_folders: set[bytes] = field(default_factory=set)


def is_within(path: bytes, folder: bytes) -> bool:
    """Both are absolute and free of links."""
    return path == folder or path.startswith(folder.rstrip(b"/") + b"/")


def scan_folder(
    root: bytes, exclude: Sequence[str], own_data: bytes, confined_to: Sequence[bytes] | None
) -> Listing:
    """Hidden files are left out, and so is each file or folder whose name or path fits a pattern of `exclude`.

    A link is followed only where it leads to something that the scan does not reach anyway, and that lies
    within `confined_to` if that is given.
    """
    listing = Listing()
    patterns = "|".join(
        translate(pattern.replace("\\", "/").removeprefix("./").strip("/")) for pattern in exclude
    )
    excluded = re.compile(patterns, re.IGNORECASE).match if exclude else None
    reached = {root}
    waiting = [(root, b"")]

    def visit(entry: os.DirEntry[bytes], path: bytes) -> None:
        place = entry.path
        if entry.is_symlink():
            place = os.path.realpath(place, strict=True)
            if confined_to is not None and not any(is_within(place, folder) for folder in confined_to):
                listing.refused[path] = "It is a link that leads outside the folders that may be imported."
                return
            if is_within(root, place) or (is_within(place, root) and b"/." not in place[len(root) :]):
                return
        status = entry.stat()
        if stat.S_ISREG(status.st_mode):
            listing.files[path] = Stamp(status.st_size, status.st_mtime_ns)
        elif stat.S_ISDIR(status.st_mode) and place not in reached and not is_within(place, own_data):
            reached.add(place)
            waiting.append((place, path + b"/"))

    while waiting:
        folder, prefix = waiting.pop()
        try:
            with os.scandir(folder) as found:
                entries = sorted(found, key=lambda entry: entry.name)
        except OSError as error:
            listing.unreadable[prefix.rstrip(b"/")] = f"The folder cannot be read: {error.strerror}."
            continue
        if not entries:
            listing.empty_folders.add(prefix.rstrip(b"/"))
        for entry in entries:
            path = prefix + entry.name
            if entry.name.startswith(b".") or entry.name.lower() in _SYSTEM_NAMES:
                continue
            if excluded and (excluded(shown_path(entry.name)) or excluded(shown_path(path))):
                continue
            try:
                visit(entry, path)
            except OSError as error:
                what = "The link leads nowhere" if entry.is_symlink() else "The file cannot be read"
                listing.unreadable[path] = f"{what}: {error.strerror}."
    return listing
