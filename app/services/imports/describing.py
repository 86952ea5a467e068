"""The last step of an import: reading the sidecars that have come, changed or gone, and what earlier releases left."""

import hashlib
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from likelens.app.runtime import Runtime
from likelens.app.services.images.descriptions import STALE_STAMP, described_again, store_described
from likelens.app.services.imports.planning.scan import Listing
from likelens.app.services.imports.reading import Source
from likelens.app.storage.database import chunks
from likelens.app.storage.files.roots import FileStat
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content import descriptions as queries
from likelens.app.storage.queries.content.images import ImageRow, image_rows
from likelens.core.descriptions.embedded import read_embedded
from likelens.core.descriptions.fields import Fields, merged
from likelens.core.descriptions.sidecars import find_sidecars, read_sidecar
from likelens.core.descriptions.tags import MAX_BLOCK_BYTES
from likelens.core.errors import BadInput
from likelens.core.threads import on_all_cores

_FILES_A_BATCH = 500


class Sidecars(NamedTuple):
    """The sidecars that a scan found."""

    by_file: Mapping[bytes, Sequence[bytes]]
    stats: Mapping[bytes, FileStat]

    def stamp(self, path: bytes) -> int | None:
        """Hash the names, sizes and times of a file's sidecars. None if it has none."""
        if not (sidecars := self.by_file.get(path)):
            return None
        text = b"".join([b"%b\0%d %d\0" % (each, *self.stats[each]) for each in sidecars])
        return int.from_bytes(hashlib.blake2s(text, digest_size=8).digest(), signed=True)


@dataclass
class Described:
    """What reading descriptions has done."""

    changed: set[bytes] = field(default_factory=set)
    """The files whose images have other metadata now."""
    unread: dict[bytes, str] = field(default_factory=dict)
    """Sidecars, each with the reason."""


def take_sidecars(listing: Listing) -> Sidecars:
    """Find each file's sidecars, and take them out of the listing, so that none is opened as a picture."""
    by_file = find_sidecars([*listing.files, *listing.unreadable])
    paths = {path for each in by_file.values() for path in each}
    return Sidecars(by_file, {path: listing.files.pop(path, FileStat(0, 0)) for path in paths})


def describe_files(
    runtime: Runtime,
    collection: Collection,
    source: Source,
    files: Container[bytes],
    sidecars: Sidecars,
    report: Callable[[int, int], None],
) -> Described:
    """Update the descriptions of the images of `files`, which are listed and readable. No picture is decoded."""
    with runtime.database.snapshot() as connection:
        stamps = queries.sidecar_stamps(connection, source.folder, of_all=bool(sidecars.by_file))
        due: dict[bytes, list[int]] = {}
        for key, path, stamp, is_described in stamps:
            if (not is_described or stamp != sidecars.stamp(path)) and path in files:
                due.setdefault(path, []).append(key)
    outcome, done = Described(), 0
    for paths in chunks(list(due), _FILES_A_BATCH):
        with runtime.database.read() as connection:
            before = image_rows(connection, (due[path][0] for path in paths))
        known = {path: before[due[path][0]] for path in paths if due[path][0] in before}
        read = on_all_cores(lambda each: _read(source, sidecars, *each, outcome.unread), known.items())
        parts = {path: each for path, each in zip(known, read, strict=True) if each is not None}
        with runtime.database.write() as connection:
            path_of = {key: path for path in parts for key in due[path]}
            rows = [
                (row, described_again(row, row.metadata, row.file_info or {}, **parts[path]))
                for row in image_rows(connection, path_of).values()
                if row.sha256 == known[path := path_of[row.key]].sha256  # unless an upload has replaced it
            ]
            for row, columns in rows:
                path = path_of[row.key]
                is_whole = outcome.unread.keys().isdisjoint(sidecars.by_file.get(path, ()))
                columns["sidecar_stamp"] = sidecars.stamp(path) if is_whole else STALE_STAMP
            outcome.changed.update(path_of[key] for key in store_described(connection, collection, rows))
        if len(due) > _FILES_A_BATCH:
            report(done := done + len(paths), len(due))
    return outcome


def _read(
    source: Source, sidecars: Sidecars, path: bytes, row: ImageRow, unread: dict[bytes, str]
) -> dict[str, Any] | None:
    """Read a file's sidecars, and the file if it never was. While a sidecar is broken, its fields stay."""
    if row.description is None:
        try:
            with source.open(path) as file:
                embedded = read_embedded(file)
        except OSError:
            return None
    else:
        embedded = row.description.get("embedded", {})
    found: list[Fields] = []
    for sidecar in sidecars.by_file.get(path, ()):
        try:
            with source.open(sidecar) as file:
                found.append(read_sidecar(sidecar, file.read(MAX_BLOCK_BYTES + 1), path, embedded))
        except (BadInput, OSError) as error:
            unread[sidecar] = (
                f"The file cannot be read: {error.strerror}." if isinstance(error, OSError) else str(error)
            )
            found.append((row.description or {}).get("sidecars", {}))
    return {"embedded": embedded, "sidecars": merged(found)}
