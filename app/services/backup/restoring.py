"""Restoring an archive, all or nothing, beside a running service.

Each collection is built in short transactions under a hidden name. One last transaction adds the marks and
gives all of them their names.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import sqlalchemy as sa

from likelens.app import limits
from likelens.app.errors import Conflict, DiskFull, NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.backup.archive_file import Damaged, members
from likelens.app.services.backup.archive_reading import (
    Records,
    Rows,
    StoredFile,
    files_of,
    narrowed,
    parse,
    read_contents,
    read_manifest,
)
from likelens.app.services.backup.archive_records import Manifest
from likelens.app.services.backup.staging import (
    RESTORING,
    Staged,
    discard_hidden,
    insert_records,
    make_ready,
    reserve_keys,
    stage,
)
from likelens.app.services.collections.deleting import mark_deleted
from likelens.app.services.garbage import take_ownership
from likelens.app.services.imports.importing import Report
from likelens.app.services.maintenance.readiness import free_bytes
from likelens.app.storage.files.blobs import Kind
from likelens.app.storage.files.roots import is_bucket
from likelens.app.storage.tables import collections, keys
from likelens.core.errors import BadInput, Unavailable

_RESERVE_BYTES = 64 * limits.MEBIBYTE
"""Removing what was staged needs room too."""


@dataclass(frozen=True)
class RestoreOptions:
    only: Sequence[str] = ()
    """Names of collections; none for all."""
    replace: bool = False
    with_keys: bool = False


@dataclass
class Restored:
    collections: dict[str, int]
    """The number of images in each."""
    keys: int = 0
    keys_left_out: int = 0
    missing_folders: list[str] = field(default_factory=list)
    """Those that images are read from, and that this machine does not have."""


def restore(
    runtime: Runtime, archive: Path, options: RestoreOptions, report: Report = lambda done, total: None
) -> Restored:
    try:
        with archive.open("rb") as file, runtime.lock(RESTORING):
            manifest = read_manifest(file)
            if unknown := set(options.only) - manifest.collections.keys():
                listed = ", ".join(manifest.collections)
                raise NotFound(f"The archive has no collection {min(unknown)!r}; it has {listed}.")
            chosen = {name: manifest.collections[name] for name in options.only or manifest.collections}
            with runtime.database.read() as connection:
                _in_the_way(connection, list(chosen), options)
            discard_hidden(runtime)
            size, free = archive.stat().st_size, free_bytes(runtime)
            if size > free and not options.only:
                raise DiskFull(
                    f"The archive has {size:,} bytes, but the data folder's disk only {free:,} free."
                )
            try:
                return _restore(runtime, file, manifest, Restored(chosen), options, report)
            finally:
                discard_hidden(runtime)
    except Damaged as error:
        raise BadInput(f"{archive.name} cannot be restored: {error}. Nothing was changed.") from error


def _in_the_way(connection: sa.Connection, names: list[str], options: RestoreOptions) -> dict[str, int]:
    select = sa.select(collections.c.name, collections.c.id).where(collections.c.name.in_(names))
    found: dict[str, int] = dict(map(tuple, connection.execute(select)))
    if found and not options.replace:
        raise Conflict(
            f"There is already a collection {', '.join(map(repr, sorted(found)))}. Nothing was changed. "
            "--replace puts the archive's in its place, and deletes what it holds now."
        )
    return found


def _restore(
    runtime: Runtime,
    file: BinaryIO,
    manifest: Manifest,
    restored: Restored,
    options: RestoreOptions,
    report: Report,
) -> Restored:
    # Keys that are set aside in vain would widen each later archive's run of them.
    chosen = narrowed(file, manifest, options.only) if options.only else manifest
    with runtime.database.write() as connection:
        key_shift = reserve_keys(connection, chosen)
    reserve = min(file.seek(0, os.SEEK_END), _RESERVE_BYTES)
    awaited: dict[str, tuple[Kind, str]] = {}
    staged: list[Staged] = []
    access_keys: Rows = []
    is_wanted, done = False, 0
    for item in read_contents(file, manifest):
        if free_bytes(runtime) < reserve:
            raise DiskFull(
                "The data folder's disk has too little room for the archive. Nothing was restored."
            )
        if not isinstance(item, Records):
            if is_wanted:
                _store(runtime, item)
                awaited.pop(f"{item.kind}/{item.sha256}", None)
        elif item.kind == "keys":
            access_keys += item.rows
        elif item.kind == "collections":
            if is_wanted := item.rows[0]["name"] in restored.collections:
                staged.append(stage(runtime, item.rows[0], key_shift))
        elif is_wanted and item.kind in ("searches", "marks"):
            staged[-1].for_last.append((item.kind, item.source))
        elif is_wanted:
            if item.kind == "folders":
                roots = (os.fsdecode(row["root"]) for row in item.rows if not is_bucket(row["root"]))
                restored.missing_folders += [root for root in roots if not os.path.isdir(root)]  # noqa: PTH112
            if item.kind == "images":
                awaited |= files_of(item.rows) if options.only else {}
                done += sum(not row["shelved"] for row in item.rows)
                report(done, max(done, sum(restored.collections.values())))
            with runtime.database.write() as connection:
                insert_records(connection, staged[-1], item.kind, item.rows)
    for name, _, content in members(file) if awaited else ():  # a file comes once, with its first collection
        if name in awaited:
            _store(runtime, StoredFile(*awaited[name], content))
    for each in staged:
        make_ready(runtime, each)

    with runtime.database.write() as connection:
        for id in _in_the_way(connection, list(restored.collections), options).values():
            mark_deleted(connection, id)
        for each in staged:
            for kind, source in each.for_last:
                insert_records(connection, each, kind, parse(kind, source))
            connection.execute(
                collections.update().filter_by(id=each.collection.id).values(name=each.record["name"])
            )
        for row in access_keys:  # one that is here stays as it is, so a revoked key is not revived
            same = (keys.c.id == row["id"]) | (keys.c.sha256 == row["sha256"])
            if not connection.scalar(sa.select(keys.c.id).where(same)):
                if options.with_keys:
                    connection.execute(keys.insert(), row)
                restored.keys += options.with_keys
                restored.keys_left_out += not options.with_keys and row["revoked"] is None
    with suppress(Unavailable, OSError):  # `check` tells of it then
        take_ownership(runtime)
    return restored


def _store(runtime: Runtime, item: StoredFile) -> None:
    """Its image is already there, so no sweep takes it."""
    if item.kind == "originals" or not runtime.blobs.has(item.kind, item.sha256):
        runtime.blobs.put(*item)
