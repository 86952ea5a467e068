"""What an import reports: its counts, and each file that has no image, with the reason or the kind."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypedDict

from likelens.app.runtime import Runtime
from likelens.app.services.collections.management import heic_notice
from likelens.app.services.imports.planning.plan import Plan
from likelens.app.services.imports.planning.scan import Listing
from likelens.app.storage.queries.collections import Collection, update_collection
from likelens.app.storage.queries.content.folders import Folder, list_folders
from likelens.app.storage.queries.content.pages import SkippedPages, skipped_pages_of
from likelens.core.images.readers.table import NEEDS_HEIC
from likelens.core.tabular.paths import shown_path

_VIDEO = "3g2 3gp asf avi dv flv insv lrv m2t m2ts m4v mkv mod mov mp4 mpeg mpg mts mxf ogv vob webm wmv"
_OTHER_PICTURES = (
    "ai cdr dcm dds emf eps exr fits hdr icns ico jxr kra ora pbm pcx pgm pict ppm qoi tga wmf xcf"
)
_KINDS = (
    dict.fromkeys(_VIDEO.split(), "video")
    | {suffix: suffix.upper() for suffix in _OTHER_PICTURES.split()}
    | {"svg": "SVG", "svgz": "SVG"}
)


class SkipReport(TypedDict):
    """A file or a page that was not imported, and why."""

    path: str
    reason: str


class IgnoredFile(TypedDict):
    """A file of a kind that is not read."""

    path: str
    kind: str


@dataclass
class ImportSummary:
    """What an import has done, in numbers of images. Each page of a file is one."""

    folder: str = ""
    """The folder that was scanned: the given one, or a known one that it lies in."""
    added: int = 0
    updated: int = 0
    moved: int = 0
    unchanged: int = 0
    removed: int = 0
    missing: int = 0
    described: int = 0
    """Files that were not read again, but have other captions, keywords and the like: mostly from a sidecar."""
    ignored: int = 0
    """Files in no format that is read, those whose image was deleted, and folders of an application's previews."""
    ignored_kinds: dict[str, int] = field(default_factory=dict)
    ignored_files: list[IgnoredFile] = field(default_factory=list)
    skipped: list[SkipReport] = field(default_factory=list)
    unread_sidecars: list[SkipReport] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    """What the user should do something about."""

    @property
    def unread_heic(self) -> int:
        return sum(entry["reason"] == NEEDS_HEIC for entry in self.skipped)

    def _list_unread(
        self,
        reasons: Mapping[bytes, str | None],
        kinds: Mapping[bytes, str],
        pages: Mapping[bytes, SkippedPages],
    ) -> None:
        """Report files by their reasons. One without is ignored, and is of one of `kinds` or as its name says."""
        reported = [(path, reason) for path, reason in reasons.items() if reason]
        for path, skipped in pages.items():
            by_reason: dict[str, list[int]] = {}
            for page, reason in sorted(skipped.items()):
                if reason:
                    by_reason.setdefault(reason, []).append(page)
            reported += [(path, f"{_pages(numbers)}: {reason}") for reason, numbers in by_reason.items()]
        skips = (SkipReport(path=shown_path(path), reason=reason) for path, reason in reported)
        self.skipped = sorted(skips, key=lambda entry: entry["path"])
        self.ignored_files = [
            IgnoredFile(path=shown_path(path), kind=kinds.get(path) or _kind_of(path))
            for path in sorted(path for path, reason in reasons.items() if not reason)
        ]
        self.ignored = len(self.ignored_files)
        self.ignored_kinds = dict(Counter(entry["kind"] for entry in self.ignored_files).most_common())
        self.notices = heic_notice(self.unread_heic)


def report_unread(
    runtime: Runtime,
    collection: Collection,
    folder: Folder,
    listing: Listing,
    plan: Plan,
    unread: dict[bytes, str | None],
    with_pages: dict[bytes, str],
    summary: ImportSummary,
) -> None:
    """List in the summary what has no image, and keep the count of unread HEIC files for the web page."""
    with runtime.database.read() as connection:
        pages = skipped_pages_of(connection, collection, with_pages.values())
        ids = {str(each.id) for each in list_folders(connection, collection)}
    kinds = {path: "deleted" for path, file in plan.skipped_files.items() if file.sha256}
    summary._list_unread(
        unread | dict.fromkeys(listing.previews),
        kinds | dict.fromkeys(listing.previews, "previews"),
        {path: pages[sha256] for path, sha256 in with_pages.items() if sha256 in pages},
    )
    counts = (collection.unread_heic or {}) | {str(folder.id): summary.unread_heic}
    if (kept := {id: n for id, n in counts.items() if n and id in ids} or None) != collection.unread_heic:
        with runtime.database.write() as connection:
            update_collection(connection, collection.id, unread_heic=kept)


def _kind_of(path: bytes) -> str:
    return _KINDS.get(os.fsdecode(path.rpartition(b".")[2]).lower(), "other")


def _pages(numbers: list[int]) -> str:
    if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return f"Pages {numbers[0]} to {numbers[-1]}"
    return f"Page{'s' if len(numbers) > 1 else ''} {', '.join(map(str, numbers))}"
