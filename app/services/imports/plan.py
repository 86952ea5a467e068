"""Comparing a folder's listing with what was imported from it: what to read, move and remove."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from likelens.app.services.imports.scan import Listing, Stamp

_MOUNTED_IMAGES = 20
"""An empty folder that held this many images is taken for a drive that is not mounted."""


class Known(NamedTuple):
    """An imported image, and its file as it was last seen."""

    key: int
    id: str
    sha256: str
    path: bytes
    file_size: int
    modified_ns: int


class Passed(NamedTuple):
    """A file that need not be opened again while it keeps its stamp, wherever it moves."""

    stamp: Stamp
    reason: str | None
    """None when there is nothing to report: it is no picture, or its image was deleted."""


class MoveCandidates(NamedTuple):
    """What has left its place before, and may turn up here."""

    images: Sequence[Known] = ()
    """Those of other folders whose files are not there."""
    skipped_files: Mapping[bytes, Passed] = {}
    """The same for files without an image, by their whole paths."""
    soft_deleted_here: Sequence[Known] = ()
    soft_deleted_elsewhere: Sequence[Known] = ()


@dataclass
class Plan:
    unchanged: int = 0
    skipped_files: dict[bytes, Passed] = field(default_factory=dict)
    found_again: dict[bytes, Known] = field(default_factory=dict)
    """Files with the bytes of a known image, which has moved or only has a new time."""
    to_read: dict[bytes, Known | None] = field(default_factory=dict)
    """Each with the image that it replaces, or brings back from the shelf."""
    gone: list[Known] = field(default_factory=list)
    missing: list[Known] = field(default_factory=list)
    """Not there now, but kept, because it looks as if a drive were away."""


def make_plan(
    listing: Listing,
    known: Sequence[Known],
    skipped_files: Mapping[bytes, Passed],
    find_move_candidates: Callable[[set[int]], MoveCandidates],
    hash_files: Callable[[list[bytes]], Mapping[bytes, str | None]],
    *,
    prune: bool,
    retry: bool = False,
) -> Plan:
    """`find_strays` is given the sizes of the files that are new here, if there are any."""
    plan = Plan()
    settled = {image.path: image for image in known if listing.files.get(image.path) == image[-2:]}
    displaced = [image for image in known if settled.get(image.path) is not image]
    plan.unchanged = len(settled)
    unsettled = sorted(listing.files.keys() - settled.keys())
    plan.skipped_files = {
        path: passed
        for path in unsettled
        if not retry and (passed := skipped_files.get(path)) and passed.stamp == listing.files[path]
    }
    fresh = [path for path in unsettled if path not in plan.skipped_files]

    move_candidates = (
        find_move_candidates({listing.files[path].file_size for path in fresh}) if fresh else MoveCandidates()
    )
    shelved = [*move_candidates.soft_deleted_here, *move_candidates.soft_deleted_elsewhere]
    candidates = [
        i for each in (displaced, move_candidates.images, shelved) for i in sorted(each, key=lambda i: i.path)
    ]
    sizes = {image.file_size for image in candidates}
    hashes = hash_files([path for path in fresh if listing.files[path].file_size in sizes])
    recognised = _recognised(hashes, candidates) if hashes else {}
    soft_deleted_keys = {image.key for image in shelved}
    for path, found in recognised.items():
        if found.key in soft_deleted_keys:
            plan.to_read[path] = found
        else:
            plan.found_again[path] = found
    accounted = {image.key for image in recognised.values()}
    at_path = {i.path: i for i in (*move_candidates.soft_deleted_here, *displaced) if i.key not in accounted}
    remembered = {} if retry else {**move_candidates.skipped_files, **skipped_files}
    vacated = {(_name(path), p.stamp): p for path, p in remembered.items() if path not in listing.files}
    for path in unsettled:
        if path in recognised:
            continue
        # An image whose file has become unreadable stays as it was, until the file is mended.
        image = at_path.get(path)
        accounted.update([image.key] if image else [])
        if passed := plan.skipped_files.get(path) or vacated.get((_name(path), listing.files[path])):
            plan.skipped_files[path] = passed
        else:
            plan.to_read[path] = image

    absent = [image for image in displaced if image.key not in accounted]
    emptied = Counter(f for image in absent for f in _lineage(image.path) if f in listing.empty_folders)
    away = {*listing.unreadable, *(folder for folder, count in emptied.items() if count >= _MOUNTED_IMAGES)}
    mostly_empty = 2 * len(absent) > len(known)
    for image in absent:
        is_kept = not prune and (mostly_empty or not away.isdisjoint(_lineage(image.path)))
        (plan.missing if is_kept else plan.gone).append(image)
    return plan


def _recognised(hashes: Mapping[bytes, str | None], images: Sequence[Known]) -> dict[bytes, Known]:
    """Of several exact copies, a file is the one that had its path, or else its folder's and its own name.

    Among equals it is the first in `images`.
    """
    found: dict[bytes, Known] = {}
    for depth in (None, 2, 1, 0):
        claimed = {image.key for image in found.values()}
        free: dict[tuple[str | None, bytes], list[Known]] = defaultdict(list)
        for image in reversed(images):
            if image.key not in claimed:
                free[image.sha256, _name(image.path, depth)].append(image)
        for path, sha256 in hashes.items():
            if path not in found and (copies := free.get((sha256, _name(path, depth)))):
                found[path] = copies.pop()
    return found


def _name(path: bytes, depth: int | None = 1) -> bytes:
    """The last `depth` parts of a path, or all."""
    return b"/".join(path.split(b"/")[::-1][:depth])


def _lineage(path: bytes) -> Iterator[bytes]:
    """The path and each folder above it, up to the root, which is empty."""
    yield path
    while path:
        path = path.rpartition(b"/")[0]
        yield path
