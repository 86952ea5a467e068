"""Comparing a folder's listing with what was imported from it: what to read, move and remove."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from likelens.app.services.imports.scan import Listing
from likelens.app.storage.queries.folders import ImportedImage, SkippedFile

_MOUNTED_IMAGES = 20
"""An empty folder that held this many images is taken for a drive that is not mounted."""


class MoveCandidates(NamedTuple):
    """Images and skipped files whose files have left their paths, and may turn up in this folder."""

    images: Sequence[ImportedImage] = ()
    """Those of other folders."""
    skipped_files: Mapping[bytes, SkippedFile] = {}
    """Those of other folders, by their full paths."""
    soft_deleted_here: Sequence[ImportedImage] = ()
    soft_deleted_elsewhere: Sequence[ImportedImage] = ()


@dataclass
class Plan:
    """What an import has to do. The dictionaries go by a file's path."""

    unchanged: int = 0
    skipped_files: dict[bytes, SkippedFile] = field(default_factory=dict)
    matched: dict[bytes, ImportedImage] = field(default_factory=dict)
    """Files with the bytes of a known image, which has moved or only has a new time."""
    to_read: dict[bytes, ImportedImage | None] = field(default_factory=dict)
    """Each with the image that it replaces or undeletes."""
    gone: list[ImportedImage] = field(default_factory=list)
    """Images to soft-delete."""
    missing: list[ImportedImage] = field(default_factory=list)
    """Images without a file that are kept, because it looks as if a drive were disconnected."""


def make_plan(
    listing: Listing,
    known: Sequence[ImportedImage],
    skipped_files: Mapping[bytes, SkippedFile],
    find_move_candidates: Callable[[set[int]], MoveCandidates],
    hash_files: Callable[[list[bytes]], Mapping[bytes, str | None]],
    *,
    prune: bool,
    retry: bool = False,
) -> Plan:
    """Decide the fate of each listed file and each known image.

    `find_move_candidates` is given the sizes of the new files, if there are any. Only new files with the size of
    an image that has lost its own file are hashed.
    """
    unchanged = {image.path: image for image in known if listing.files.get(image.path) == image[-2:]}
    displaced = [image for image in known if unchanged.get(image.path) is not image]
    pending = sorted(listing.files.keys() - unchanged.keys())
    plan = Plan(unchanged=len(unchanged))
    plan.skipped_files = {
        path: skipped
        for path in pending
        if not retry and (skipped := skipped_files.get(path)) and skipped.stat == listing.files[path]
    }
    new = {path: listing.files[path].file_size for path in pending if path not in plan.skipped_files}

    moved = find_move_candidates(set(new.values())) if new else MoveCandidates()
    soft_deleted = [*moved.soft_deleted_here, *moved.soft_deleted_elsewhere]
    candidates = [
        i for each in (displaced, moved.images, soft_deleted) for i in sorted(each, key=lambda i: i.path)
    ]
    sizes = {image.file_size for image in candidates}
    hashes = hash_files([path for path, size in new.items() if size in sizes])
    matches = _match_by_hash(hashes, candidates) if hashes else {}
    soft_deleted_keys = {image.key for image in soft_deleted}
    for path, match in matches.items():
        if match.key in soft_deleted_keys:
            plan.to_read[path] = match
        else:
            plan.matched[path] = match

    accounted = {image.key for image in matches.values()}
    at_path = {i.path: i for i in (*moved.soft_deleted_here, *displaced) if i.key not in accounted}
    remembered = {} if retry else {**moved.skipped_files, **skipped_files}
    vacated = {(_tail(path), f.stat): f for path, f in remembered.items() if path not in listing.files}
    for path in pending:
        if path in matches:
            continue
        # An image whose file has become unreadable stays as it was, until the file is fixed.
        image = at_path.get(path)
        accounted.update([image.key] if image else [])
        if skipped := plan.skipped_files.get(path) or vacated.get((_tail(path), listing.files[path])):
            plan.skipped_files[path] = skipped
        else:
            plan.to_read[path] = image

    absent = [image for image in displaced if image.key not in accounted]
    emptied = Counter(f for image in absent for f in _ancestors(image.path) if f in listing.empty_folders)
    offline = {*listing.unreadable, *(folder for folder, n in emptied.items() if n >= _MOUNTED_IMAGES)}
    mostly_empty = 2 * len(absent) > len(known)
    for image in absent:
        is_kept = not prune and (mostly_empty or not offline.isdisjoint(_ancestors(image.path)))
        (plan.missing if is_kept else plan.gone).append(image)
    return plan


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
