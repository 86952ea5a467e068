"""Comparing a folder's listing with what was imported from it: what to read, move and remove."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from likelens.app.services.folder_scan import Listing, Stamp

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


@dataclass
class Plan:
    unchanged: int = 0
    found_again: dict[bytes, Known] = field(default_factory=dict)
    """Files with the bytes of a known image, which has moved or only has a new time."""
    to_read: dict[bytes, Known | None] = field(default_factory=dict)
    """Each with the image that it replaces."""
    gone: list[Known] = field(default_factory=list)
    missing: list[Known] = field(default_factory=list)
    """Not there now, but kept, because it looks as if a drive were away."""


def make_plan(
    listing: Listing,
    known: Sequence[Known],
    strays: Sequence[Known],
    passed_over: Mapping[bytes, Stamp],
    hash_files: Callable[[list[bytes]], Mapping[bytes, str | None]],
    *,
    prune: bool,
) -> Plan:
    """`strays` are images of folders that no longer exist, which may have moved here."""
    plan = Plan()
    settled, displaced = set(), {}
    for image in known:
        if listing.files.get(image.path) == image[-2:]:
            settled.add(image.path)
        else:
            displaced[image.path] = image
    plan.unchanged = len(settled)
    fresh = sorted(
        p for p, stamp in listing.files.items() if p not in settled and passed_over.get(p) != stamp
    )

    sizes = {image.file_size for image in (*displaced.values(), *strays)}
    hashes = hash_files([path for path in fresh if listing.files[path].file_size in sizes])
    for path, sha256 in hashes.items():
        if path in displaced and displaced[path].sha256 == sha256:
            plan.found_again[path] = displaced.pop(path)
    by_hash: dict[str | None, list[Known]] = defaultdict(list)
    for image in (*displaced.values(), *strays):
        by_hash[image.sha256].append(image)
    for path, sha256 in hashes.items():
        if path not in plan.found_again and (copies := by_hash.get(sha256)):
            name = path.rpartition(b"/")[2]  # of several exact copies, the one that was called the same
            at = next(
                (at for at, image in enumerate(copies[:64]) if image.path.rpartition(b"/")[2] == name), 0
            )
            plan.found_again[path] = copies.pop(at)
    claimed = {image.key for image in plan.found_again.values()}
    displaced = {path: image for path, image in displaced.items() if image.key not in claimed}
    plan.to_read = {path: displaced.pop(path, None) for path in fresh if path not in plan.found_again}

    absent = [
        image for path, image in displaced.items() if path not in listing.files or path in plan.found_again
    ]
    emptied = Counter(f for image in absent for f in _lineage(image.path) if f in listing.empty_folders)
    away = {*listing.unreadable, *(folder for folder, count in emptied.items() if count >= _MOUNTED_IMAGES)}
    mostly_empty = 2 * len(absent) > len(known)
    for image in absent:
        is_kept = not prune and (mostly_empty or not away.isdisjoint(_lineage(image.path)))
        (plan.missing if is_kept else plan.gone).append(image)
    return plan


def _lineage(path: bytes) -> Iterator[bytes]:
    """The path and each folder above it, up to the root, which is empty."""
    yield path
    while path:
        path = path.rpartition(b"/")[0]
        yield path
