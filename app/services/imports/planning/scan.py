"""Listing a folder's files with their sizes and times, without opening any."""

import os
import re
import stat
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import translate
from functools import cache, partial
from itertools import accumulate
from operator import attrgetter

from obstore.store import S3Store

from likelens.app.settings import Settings
from likelens.app.storage.files.buckets import translated_errors
from likelens.app.storage.files.roots import FileStat, bucket_at, is_bucket, with_slashes
from likelens.core.tabular.paths import is_within, join_path, shown_path

# What Windows and network drives keep beside the pictures, in lower case; `@eaDir` holds thumbnails of them all.
_SYSTEM_NAMES = {
    *(b"$recycle.bin", b"system volume information", b"__macosx", b"lost+found"),
    *(b"@eadir", b"#recycle", b"#snapshot", b"@recycle", b"@recently-snapshot"),
}
# In lower case: the folders of Lightroom's, Capture One's and QNAP's previews; and the libraries of Apple's
# Photos, iPhoto and Aperture, Lightroom and Capture One, in which all but the originals is derived from those.
_PREVIEWS = re.compile(rb".*/([^/]*\.(lrdata|lrcat-data)|captureone/cache|@__thumb)", re.DOTALL)
_IN_LIBRARY = re.compile(
    rb".*(/iphoto library|\.(photos?|ap|lr|migratedphoto|migratedap)library|\.cocatalog)/(?!(originals|masters)$)[^/]*",
    re.DOTALL,
)
_LEADS_OUTSIDE = "It is a link that leads outside the folders that may be imported."


@dataclass
class Listing:
    """What a scan found. Paths are relative to the root, with `/` between their parts."""

    files: dict[bytes, FileStat] = field(default_factory=dict)
    unreadable: dict[bytes, str] = field(default_factory=dict)
    """Files and folders, each with the reason. What was imported from them stays."""
    empty_folders: set[bytes] = field(default_factory=set)
    previews: set[bytes] = field(default_factory=set)
    """An application's own folders and files, which were left out."""
    is_excluded: Callable[[bytes], bool] = field(default=lambda path: False, compare=False)
    """Tests the path of one file or folder, not the folders above it."""


def is_within_any(path: bytes, folders: Sequence[bytes]) -> bool:
    """Tell whether a path lies in one of the folders."""
    return any(is_within(path, folder) for folder in folders)


def real_path(path: bytes) -> bytes:
    """Resolve the links in a path, which must exist."""
    return with_slashes(os.path.realpath(path, strict=True))


def scan_folder(
    root: bytes, exclude: Sequence[str], own_data: Sequence[bytes], confined_to: Sequence[bytes] | None
) -> Listing:
    """List the files under `root`, without hidden ones and those whose name or path matches `exclude`.

    A link is followed only where it leads to something that the scan does not reach anyway, and that lies
    within `confined_to` if that is given.
    """
    listing = Listing(is_excluded=_exclusion_test(exclude))
    reached = {root}
    queue = [(root, b"")]

    def visit(entry: os.DirEntry[bytes], path: bytes) -> None:
        place = entry.path
        if entry.is_symlink():
            place = real_path(place)
            if confined_to is not None and not is_within_any(place, confined_to):
                listing.unreadable[path] = _LEADS_OUTSIDE
                return
            if is_within(root, place) or (is_within(place, root) and b"/." not in place[len(root) :]):
                return
        status = entry.stat()
        if stat.S_ISREG(status.st_mode):
            listing.files[path] = FileStat.of(status)
        elif stat.S_ISDIR(status.st_mode):
            if _is_previews(root, path):
                listing.previews.add(path)
            elif (place := with_slashes(place)) not in reached and not is_within_any(place, own_data):
                reached.add(place)
                queue.append((place, path + b"/"))

    while queue:
        folder, prefix = queue.pop()
        try:
            with os.scandir(folder) as found:
                entries = sorted(
                    (entry for entry in found if _is_visible(entry.name)), key=attrgetter("name")
                )
        except OSError as error:
            listing.unreadable[prefix.rstrip(b"/")] = f"The folder cannot be read: {error.strerror}."
            continue
        if not entries:
            listing.empty_folders.add(prefix.rstrip(b"/"))
        is_library = _is_previews(root, prefix + b"any")
        for entry in entries:
            path = prefix + entry.name
            if exclude and listing.is_excluded(path):
                continue
            if is_library and _is_previews(root, path):
                listing.previews.add(path)
                continue
            try:
                visit(entry, path)
            except OSError as error:
                what = "The link leads nowhere" if entry.is_symlink() else "The file cannot be read"
                listing.unreadable[path] = f"{what}: {error.strerror}."
    return listing


def _is_previews(root: bytes, path: bytes) -> bool:
    """Tell whether a folder or file is an application's own, by its name and that of the folder above it."""
    place = (root + b"/" + path).lower()
    return bool(_PREVIEWS.fullmatch(place) or _IN_LIBRARY.fullmatch(place))


def folders_in(root: bytes) -> list[bytes]:
    """List the visible folders directly in `root`, without links. None if it cannot be read."""
    try:
        with os.scandir(root) as found:
            return sorted(
                each.name for each in found if _is_visible(each.name) and each.is_dir(follow_symlinks=False)
            )
    except OSError:
        return []


def scan_bucket(store: S3Store, exclude: Sequence[str]) -> Listing:
    """List a bucket's objects as `scan_folder` would, taking the parts of their keys for folders."""
    is_excluded = _exclusion_test(exclude)
    listing = Listing(is_excluded=is_excluded)
    is_previews = cache(partial(_is_previews, b""))
    with translated_errors():
        for entry in (entry for batch in store.list(chunk_size=1_000) for entry in batch):
            parts = entry["path"].encode().split(b"/")
            ancestors = list(accumulate(parts, lambda folder, name: folder + b"/" + name))
            if previews := next(filter(is_previews, ancestors[:-1]), None):
                listing.previews.add(previews)
            elif entry["size"] and all(map(_is_visible, parts)) and not any(map(is_excluded, ancestors)):
                file_stat = FileStat(entry["size"], round(entry["last_modified"].timestamp() * 1e6) * 1_000)
                listing.files[entry["path"].encode()] = file_stat
    return listing


def stat_lookup(root: bytes, settings: Settings) -> Callable[[bytes], FileStat | None]:
    """Make a function that gives a file's size and time, or None if it is missing. A bucket is listed now."""
    if is_bucket(root):
        return scan_bucket(bucket_at(root, settings), ()).files.get

    def stat_of(path: bytes) -> FileStat | None:
        try:
            return FileStat.of(os.stat(join_path(root, path)))  # noqa: PTH116  (pathlib takes no bytes)
        except OSError:
            return None

    return stat_of


def normal_pattern(pattern: str) -> str:
    """Spell a pattern as paths are shown: composed, with `/` between its parts and none around them."""
    return unicodedata.normalize("NFC", pattern).replace("\\", "/").removeprefix("./").strip("/")


def _exclusion_test(exclude: Sequence[str]) -> Callable[[bytes], bool]:
    patterns = map(translate, map(normal_pattern, exclude))
    matches = re.compile("|".join(patterns), re.IGNORECASE).match
    return lambda path: bool(
        exclude and (matches(shown_path(path)) or matches(shown_path(path.rpartition(b"/")[2])))
    )


def _is_visible(name: bytes) -> bool:
    return not name.startswith(b".") and name.lower() not in _SYSTEM_NAMES
