"""Comparing a folder's listing with what was imported from it: what to read, move and remove."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from likelens.app.services.imports.planning.pages import Files
from likelens.app.services.imports.planning.scan import Listing
from likelens.app.storage.files.roots import FileStat
from likelens.app.storage.queries.content.folders import ImportedImage, Skip, SkippedFile
from likelens.core.images.readers.table import SUFFIXES

_MOUNTED_IMAGES = 20
"""An empty folder that held this many images is taken for a drive that is not mounted."""


class MoveCandidates(NamedTuple):
    """Images and skipped files whose files have left their paths, and may turn up in this folder."""

    images: Sequence[ImportedImage] = ()
    """Those of other folders."""
    skipped_files: Sequence[Skip] = ()
    """Those of other folders, by their full paths."""
    soft_deleted_here: Sequence[ImportedImage] = ()
    soft_deleted_elsewhere: Sequence[ImportedImage] = ()


@dataclass
class Plan:
    """What an import has to do. The dictionaries go by a file's path."""

    unchanged: int = 0
    files: Files = field(default_factory=Files)
    skipped_files: dict[bytes, SkippedFile] = field(default_factory=dict)
    outdated_skips: set[Skip] = field(default_factory=set)
    matched: dict[bytes, ImportedImage] = field(default_factory=dict)
    """Files with the bytes of a known image, which has moved or only has a new time. `files` has its other pages."""
    to_read: dict[bytes, list[ImportedImage]] = field(default_factory=dict)
    """Each with the images that it may be a version of, the likeliest first."""
    gone: list[ImportedImage] = field(default_factory=list)
    """Images to soft-delete."""
    missing: list[ImportedImage] = field(default_factory=list)
    """Images without a file that are kept, because it looks as if a drive were disconnected."""


def make_plan(
    listing: Listing,
    known: Sequence[ImportedImage],
    skipped_files: Sequence[Skip],
    find_move_candidates: Callable[[set[int]], MoveCandidates],
    hash_files: Callable[[list[bytes]], Mapping[bytes, str | None]],
    *,
    prune: bool,
    retry: bool = False,
) -> Plan:
    """Decide the fate of each listed file and each known image.

    `find_move_candidates` is given the sizes of the new files, if there are any. Only new files with the size of
    an image that has lost its own file, or of a deleted one's file that has left, are hashed.
    """
    files, image_count = Files(), len(known)
    known = files.representatives(known)
    unchanged = {image.path: image for image in known if listing.files.get(image.path) == image[4:6]}
    displaced = [image for image in known if unchanged.get(image.path) is not image]
    pending = sorted(listing.files.keys() - unchanged.keys())
    plan = Plan(image_count - len(files.images_of(displaced)), files)
    remembered = () if retry else skipped_files
    plan.skipped_files = {
        p: f for p, f in remembered if p not in unchanged and listing.files.get(p) == f.stat
    }
    new = {path: listing.files[path].file_size for path in pending if path not in plan.skipped_files}

    moved = find_move_candidates(set(new.values())) if new else MoveCandidates()
    elsewhere = files.representatives(moved.images)
    soft_deleted_here = files.representatives(moved.soft_deleted_here)
    soft_deleted = [*soft_deleted_here, *files.representatives(moved.soft_deleted_elsewhere)]
    candidates = [
        i for each in (displaced, elsewhere, soft_deleted) for i in sorted(each, key=lambda i: i.path)
    ]
    left = [
        (p, f) for p, f in (*remembered, *moved.skipped_files) if not retry and listing.files.get(p) != f.stat
    ]
    sizes = {image.file_size for image in candidates} | {f.stat.file_size for _, f in left if f.sha256}
    hashes = hash_files([path for path, size in new.items() if size in sizes])
    matches = _match_by_hash(hashes, candidates) if hashes else {}
    soft_deleted_keys = {image.key for image in soft_deleted}
    for path, match in matches.items():
        if match.key in soft_deleted_keys:
            plan.to_read[path] = [match]
        else:
            plan.matched[path] = match

    accounted = {image.key for image in matches.values()}
    at_path: dict[bytes, list[ImportedImage]] = defaultdict(list)
    for image in (*displaced, *reversed(soft_deleted_here)):
        if image.key not in accounted:
            at_path[image.path].append(image)
    followed = _follow_skipped({p: listing.files[p] for p in new if p not in matches}, hashes, left)
    for path, (_, file) in followed.items():
        plan.skipped_files[path] = file._replace(stat=listing.files[path])
    for path in pending:
        skipped = plan.skipped_files.get(path)
        if path not in matches and not (skipped and skipped.sha256):
            # An image whose file has become unreadable stays as it was, until the file is fixed.
            accounted.update(image.key for image in at_path[path])
            if not skipped:
                plan.to_read[path] = at_path[path]
        elif (
            path in plan.to_read and matches[path].page
        ):  # an earlier version, whose other pages may have stayed
            accounted.update(image.key for image in at_path[path])
            plan.to_read[path] += at_path[path]
    _hash_deleted(plan.skipped_files, hash_files)
    plan.outdated_skips = set(followed.values()).intersection(skipped_files) | {
        (path, file)
        for path, file in skipped_files
        if plan.skipped_files.get(path) != file
        and (prune or (path in listing.files and (retry or not file.sha256)))
    }
    _sort_absent(
        plan, listing, known, [image for image in displaced if image.key not in accounted], prune=prune
    )
    plan.gone, plan.missing = files.images_of(plan.gone), files.images_of(plan.missing)
    plan.to_read = {path: files.images_of(images) for path, images in plan.to_read.items()}
    return plan


def _hash_deleted(
    skipped: dict[bytes, SkippedFile], hash_files: Callable[[list[bytes]], Mapping[bytes, str | None]]
) -> None:
    """Add the hashes that release 0.2 did not record. Only a deleted picture is skipped without a reason."""
    bare = (path for path, file in skipped.items() if not (file.reason or file.sha256 or file.outdated))
    if pictures := [path for path in bare if Path(os.fsdecode(path)).suffix.lower() in SUFFIXES]:
        for path, sha256 in hash_files(pictures).items():
            skipped[path] = skipped[path]._replace(sha256=sha256)


def _sort_absent(
    plan: Plan, listing: Listing, known: Sequence[ImportedImage], absent: list[ImportedImage], *, prune: bool
) -> None:
    """Count images without a file as gone, or as missing if a drive seems to be disconnected."""
    excluded = {
        image.key
        for image in absent
        if any(
            path in listing.previews or listing.is_excluded(path) for path in _ancestors(image.path) if path
        )
    }
    lost = {i.key: i for i in absent if i.key not in excluded and i.path not in listing.files}
    emptied = Counter(
        f for image in lost.values() for f in _ancestors(image.path) if f in listing.empty_folders
    )
    offline = {*listing.unreadable, *(folder for folder, n in emptied.items() if n >= _MOUNTED_IMAGES)}
    mostly_empty = 2 * len(lost) > len(known) - len(excluded)
    for image in absent:
        is_away = image.key in lost and (mostly_empty or not offline.isdisjoint(_ancestors(image.path)))
        (plan.missing if is_away and not prune else plan.gone).append(image)


def _follow_skipped(
    new: Mapping[bytes, FileStat], hashes: Mapping[bytes, str | None], left: Sequence[Skip]
) -> dict[bytes, Skip]:
    """Pair new files with skipped ones that have left their paths: by hash, or else by size and time.

    A file that was reported must also have its name, which tells it from others that were cut short alike.
    """
    free: dict[object, list[Skip]] = defaultdict(list)
    for path, file in left:
        free[file.sha256 or (file.stat, _tail(path) if file.reason else None)].append((path, file))
    found = {}
    for path, stat in new.items():
        if skips := free.get(hashes.get(path)) or free.get((stat, _tail(path))) or free.get((stat, None)):
            found[path] = skips.pop()
    return found


def _match_by_hash(
    hashes: Mapping[bytes, str | None], images: Sequence[ImportedImage]
) -> dict[bytes, ImportedImage]:
    """Pair files with images of the same bytes.

    Of several exact copies, a file gets the one that had its path, else its folder's and its own name, else its
    own name. Among equals it gets the first in `images`.
    """
    found: dict[bytes, ImportedImage] = {}
    for depth in (None, 2, 1, 0):
        claimed = {image.key for image in found.values()}
        free: dict[tuple[str | None, bytes], list[ImportedImage]] = defaultdict(list)
        for image in reversed(images):
            if image.key not in claimed:
                free[image.sha256, _tail(image.path, depth)].append(image)
        for path, sha256 in hashes.items():
            if path not in found and (copies := free.get((sha256, _tail(path, depth)))):
                found[path] = copies.pop()
    return found


def _tail(path: bytes, depth: int | None = 1) -> bytes:
    """Take the last `depth` parts of a path, or all, in reverse order."""
    return b"/".join(path.split(b"/")[::-1][:depth])


def _ancestors(path: bytes) -> Iterator[bytes]:
    """Give the path and each folder above it, up to the root, which is empty."""
    yield path
    while path:
        path = path.rpartition(b"/")[0]
        yield path
