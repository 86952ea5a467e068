"""Restoring an archive, all or nothing, beside a running service.

Each collection is built in short transactions under a hidden name. One last transaction adds the marks and
gives all of them their names.
"""

import os
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path
from typing import BinaryIO

from likelens.app import limits
from likelens.app.errors import Conflict, DiskFull, NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.backup import archive_records as types
from likelens.app.services.backup.archive_file import Damaged, members
from likelens.app.services.backup.archive_reading import (
    Records,
    StoredFile,
    files_of,
    key_range_of,
    read_contents,
    read_manifest,
)
from likelens.app.services.backup.staging import RESTORE_LOCK, StagedCollection, discard_hidden
from likelens.app.services.garbage import claim_free_files, owns_files, take_ownership, wait_for_removals
from likelens.app.services.imports.importing import Report
from likelens.app.services.maintenance.readiness import free_bytes
from likelens.app.storage.database import Connection
from likelens.app.storage.files.blobs import Kind
from likelens.app.storage.files.roots import is_bucket
from likelens.app.storage.queries.admin import restore as queries
from likelens.app.storage.queries.admin.export import TableRow
from likelens.app.storage.queries.auth import api_keys
from likelens.app.storage.queries.collections import mark_deleted
from likelens.core.errors import BadInput, Unavailable

_RESERVE_BYTES = 64 * limits.MEBIBYTE
"""Removing what was staged needs room too."""


@dataclass(frozen=True)
class RestoreOptions:
    """The options of `restore`."""

    only: Sequence[str] = ()
    """Names of collections; none for all."""
    replace: bool = False
    with_keys: bool = False
    take_over_files: bool = False
    """Whether this database becomes the one that removes stored files, in place of another."""


@dataclass
class Restored:
    """What a restore has added."""

    collections: dict[str, int]
    """The number of images in each."""
    keys: int = 0
    """The number of API keys."""
    keys_left_out: int = 0
    missing_folders: list[str] = field(default_factory=list)
    """Those that images are read from, and that this machine does not have."""
    owns_files: bool = True
    """False if the stored files are another database's, so that this one removes none."""


def restore(
    runtime: Runtime, archive: Path, options: RestoreOptions, report: Report = lambda done, total: None
) -> Restored:
    """Add an archive's collections to this installation, all or none."""
    try:
        with archive.open("rb") as file, runtime.lock(RESTORE_LOCK):
            manifest = read_manifest(file)
            if unknown := set(options.only) - manifest.collections.keys():
                listed = ", ".join(manifest.collections)
                raise NotFound(f"The archive has no collection {min(unknown)!r}; it has {listed}.")
            chosen = {name: manifest.collections[name] for name in options.only or manifest.collections}
            with runtime.database.read() as connection:
                _to_replace(connection, chosen, options)
            claim_free_files(runtime)
            discard_hidden(runtime)
            size, free = archive.stat().st_size, free_bytes(runtime)
            if size > free and not options.only:
                raise DiskFull(
                    f"The archive has {size:,} bytes, but the data folder's disk only {free:,} free."
                )
            try:
                job = _Restore(runtime, options, Restored(chosen), report)
                job.stage(file, manifest)
                return job.publish(manifest)
            finally:
                discard_hidden(runtime)
    except (Damaged, queries.DuplicateRow) as error:
        raise BadInput(f"{archive.name} cannot be restored: {error}. Nothing was changed.") from error


def _to_replace(connection: Connection, names: Iterable[str], options: RestoreOptions) -> dict[str, int]:
    """Find the ids of the collections that have these names, and refuse if they may not be replaced."""
    found = queries.collection_ids(connection, names)
    if found and not options.replace:
        raise Conflict(
            f"There is already a collection {', '.join(map(repr, sorted(found)))}. Nothing was changed. "
            "--replace puts the archive's in its place, and deletes what it holds now."
        )
    return found


class _Restore:
    def __init__(self, runtime: Runtime, options: RestoreOptions, restored: Restored, report: Report) -> None:
        self._runtime, self._options, self._restored, self._report = runtime, options, restored, report
        self._staged: list[StagedCollection] = []
        self._api_keys: list[types.ApiKeyRecord] = []
        self._created: dict[str, float] = {}
        self._done = 0

    def stage(self, file: BinaryIO, manifest: types.Manifest) -> None:
        """Build the chosen collections under hidden names, with their files and indexes."""
        runtime, only = self._runtime, self._options.only
        # Keys that are reserved in vain would widen the range of each later archive.
        keys = key_range_of(file, only) if only else (manifest.first_key, manifest.last_key)
        with runtime.database.write() as connection:
            key_shift = queries.reserve_keys(connection, *keys)
        reserve = min(file.seek(0, os.SEEK_END), _RESERVE_BYTES)
        needed: dict[str, tuple[Kind, str]] = {}
        is_wanted = False
        for member in read_contents(file, manifest):
            if free_bytes(runtime) < reserve:
                raise DiskFull(
                    "The data folder's disk has too little room for the archive. Nothing was restored."
                )
            if isinstance(member, StoredFile):
                if is_wanted:
                    self._store(member)
                    needed.pop(f"{member.kind}/{member.sha256}", None)
            elif member.table == "keys":
                self._api_keys += [each for each in member.records if isinstance(each, types.ApiKeyRecord)]
            elif isinstance(first := member.records[0], types.CollectionRecord):
                self._created[first.name] = first.created
                if is_wanted := first.name in self._restored.collections:
                    self._staged.append(StagedCollection(runtime, first, key_shift))
            elif is_wanted:
                needed |= files_of(member.records) if only else {}
                self._track(member)
                self._staged[-1].add(member)
                wait_for_removals(runtime)  # of a file that these images are about to use
        for name, _, content in members(file) if needed else ():  # a shared file comes only once
            if name in needed:
                self._store(StoredFile(*needed[name], content))
        for each in self._staged:
            each.build_index()

    def publish(self, manifest: types.Manifest) -> Restored:
        """Replace the collections and add the API keys, in one transaction."""
        restored, with_keys = self._restored, self._options.with_keys
        with self._runtime.database.write() as connection:
            for id in _to_replace(connection, restored.collections, self._options).values():
                mark_deleted(connection, id)
            for each in self._staged:
                each.publish(connection)
            present = queries.creation_times(connection)
            for api_key in self._api_keys:
                if queries.has_api_key(connection, api_key.id, api_key.sha256):
                    continue  # it stays as it is, so that a revoked one is not revived
                if with_keys:
                    queries.restore_api_key(connection, self._unbound(api_key, manifest, present))
                restored.keys += with_keys
                restored.keys_left_out += not with_keys and api_key.revoked is None
            api_keys.rebind(connection, present)
            api_keys.forget_stored_bytes(connection)
        with suppress(Unavailable, OSError):  # `check` reports it then
            if self._options.take_over_files:
                take_ownership(self._runtime)
            restored.owns_files = owns_files(self._runtime)
        return restored

    def _unbound(
        self, api_key: types.ApiKeyRecord, manifest: types.Manifest, present: Container[str]
    ) -> TableRow:
        """Make a key's row with its collections as former ones, so that it gets only the archive's own back.

        It keeps a name that is waiting for its first collection. Format 1 cannot tell that from a deleted one's.
        """
        if api_key.collections is None:
            return dict(api_key)
        unused = [name for name in api_key.collections if name not in self._created and name not in present]
        waiting = unused if manifest.version > 1 else []
        former = {name: self._created.get(name) for name in api_key.collections if name not in waiting}
        return dict(api_key) | {
            "collections": waiting,
            "former_collections": api_key.former_collections | former,
        }

    def _track(self, member: Records) -> None:
        """Report progress for images, and list the folders that this machine lacks."""
        folders = (each.root for each in member.records if isinstance(each, types.FolderRecord))
        roots = (os.fsdecode(root) for root in folders if not is_bucket(root))
        self._restored.missing_folders += filterfalse(os.path.isdir, roots)
        if member.table == "images":
            self._done += sum(
                isinstance(each, types.ImageRecord) and not each.soft_deleted for each in member.records
            )
            self._report(self._done, max(self._done, sum(self._restored.collections.values())))

    def _store(self, file: StoredFile) -> None:
        """Store a file. Its image is already there, so garbage collection leaves it."""
        if file.kind == "originals" or not self._runtime.blobs.has(file.kind, file.sha256):
            self._runtime.blobs.put(*file)
