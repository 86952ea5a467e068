"""Exporting one snapshot of the database, with its files, to an archive. The service keeps running."""

import io
import os
import time
from base64 import urlsafe_b64encode
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any, TypedDict

import orjson

from likelens.app import limits
from likelens.app.errors import Conflict, NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.backup.archive_file import Damaged, Writer
from likelens.app.services.backup.archive_reading import read_contents, read_manifest
from likelens.app.services.backup.archive_records import FORMAT, MANIFEST, MEMBER_NAMES, RECORD_TYPES, VERSION
from likelens.app.services.garbage import claim_free_files, pause_garbage_collection, try_collect_garbage
from likelens.app.services.images.pictures import hash_of
from likelens.app.services.imports.importing import Report
from likelens.app.storage.database import Connection
from likelens.app.storage.files.blobs import Kind, sync_folder, thumbnail_name
from likelens.app.storage.queries.admin.export import TableRow, key_range, table_rows
from likelens.app.storage.queries.collections import HIDDEN, Collection, find_collection, names_starting
from likelens.core.errors import BadInput, Unavailable

_MEMBER_BYTES = 2 * limits.MEBIBYTE


class LostOriginal(TypedDict):
    """An upload whose stored original is missing or damaged. All else of it is exported."""

    collection: str
    id: str


@dataclass
class Exported:
    """What an export has written."""

    collections: dict[str, int]
    """The number of images in each."""
    size: int = 0
    in_place: int = 0
    """Images whose files stay in their folders."""
    without_original: list[LostOriginal] = field(default_factory=list)


def export(
    runtime: Runtime,
    target: Path,
    only: Sequence[str] = (),
    *,
    overwrite: bool = False,
    report: Report = lambda done, total: None,
) -> Exported:
    """Write an archive, which appears whole, read back and synced, or not at all.

    `only` names collections, and leaves out the API keys.
    """
    _check_target(target, overwrite)
    temporary = target.with_name(f".{target.name}.partial")
    with suppress(Unavailable, OSError):  # before a restore shares them; a full disk must not stop a backup
        claim_free_files(runtime)
    with pause_garbage_collection(runtime):
        temporary.unlink(missing_ok=True)  # left by an export that was killed
        try:
            with open(temporary, "x+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                with runtime.database.snapshot() as connection:
                    exported = _Export(runtime, connection, Writer(file), report).write(only)
                exported.size = file.tell()
                file.flush()
                os.fsync(file.fileno())
                deque(read_contents(file, read_manifest(file)), maxlen=0)
            _check_target(target, overwrite)
            temporary.replace(target)
            with suppress(OSError):  # not every drive can
                sync_folder(target.parent)
        except Damaged as error:
            raise Conflict(
                f"Nothing was exported, because the archive could not have been restored: {error}. "
                "Run `likelens check --repair` first."
            ) from error
        finally:
            temporary.unlink(missing_ok=True)
    try_collect_garbage(runtime)
    return exported


def _check_target(target: Path, overwrite: bool) -> None:
    if not target.parent.is_dir():
        raise NotFound(f"There is no folder {str(target.parent)!r} to write to.")
    if target.exists() and not target.is_file():
        raise BadInput(f"{target} is not a file. Give the name of one, such as backup.tar.")
    if target.exists() and not overwrite:
        raise Conflict(f"{target} is already there. Choose another name, or overwrite it with --force.")


class _Export:
    def __init__(self, runtime: Runtime, connection: Connection, writer: Writer, report: Report) -> None:
        self._runtime, self._connection, self._writer, self._report = runtime, connection, writer, report
        self._numbers = count(1)
        self._is_written: dict[tuple[Kind, str], bool] = {}
        self._done = 0
        self._exported = Exported({})

    def write(self, only: Sequence[str]) -> Exported:
        connection = self._connection
        names = set(only) or {name for name in names_starting(connection, "") if not name.startswith(HIDDEN)}
        chosen = [find_collection(connection, name) for name in sorted(names)]
        self._exported.collections = {collection.name: collection.size for collection in chosen}
        first_key, last_key = key_range(connection, chosen)
        manifest = {
            "format": FORMAT,
            "version": VERSION,
            "written_by": f"likelens {version('likelens')}",
            "created": time.time(),
            "collections": self._exported.collections,
            "first_key": first_key,
            "last_key": last_key,
        }
        self._writer.add(MANIFEST, io.BytesIO(orjson.dumps(manifest, option=orjson.OPT_INDENT_2)))
        if not only:
            deque(self._write_records("keys", None), maxlen=0)
        for collection in chosen:
            for table in (table for table in RECORD_TYPES if table != "keys"):
                for rows in self._write_records(table, collection):
                    if table == "images":
                        self._write_files(collection, rows)
        self._writer.finish()
        return self._exported

    def _write_records(self, table: str, collection: Collection | None) -> Iterator[list[TableRow]]:
        """Write a table's rows as members, and give the rows of each member once it is written."""
        aliases = {name: field.alias or name for name, field in RECORD_TYPES[table].model_fields.items()}
        remaining = table_rows(self._connection, table, aliases, collection)
        while True:
            rows, lines = [], io.BytesIO()
            for row in remaining:
                rows.append(row)
                record = {aliases[name]: value for name, value in row.items()}
                lines.write(orjson.dumps(record, default=_base64, option=orjson.OPT_APPEND_NEWLINE))
                if lines.tell() >= _MEMBER_BYTES or len(rows) == 2_000:
                    break
            if not rows:
                return
            self._writer.add(f"records/{next(self._numbers):06}-{MEMBER_NAMES[table]}.jsonl", lines)
            yield rows

    def _write_files(self, collection: Collection, rows: list[TableRow]) -> None:
        total = sum(self._exported.collections.values())
        for row in (row for row in rows if not row["soft_deleted"]):
            if row["sha256"]:
                # A missing thumbnail is made again on demand.
                self._write_file("thumbnails", thumbnail_name(row["sha256"], row["page"]))
                if row["path"] is not None:
                    self._exported.in_place += 1
                elif not self._write_file("originals", row["sha256"]):
                    self._exported.without_original.append({"collection": collection.name, "id": row["id"]})
            self._done += 1
            self._report(self._done, total)

    def _write_file(self, kind: Kind, sha256: str) -> bool:
        """Write a stored file once, and tell whether the archive now holds it."""
        if (kind, sha256) not in self._is_written:
            self._is_written[kind, sha256] = False
            if self._runtime.blobs.has(kind, sha256):
                with self._runtime.blobs.open(kind, sha256) as source:
                    if kind == "thumbnails" or hash_of(source) == sha256:
                        self._writer.add(f"{kind}/{sha256}", source)
                        self._is_written[kind, sha256] = True
        return self._is_written[kind, sha256]


def _base64(data: Any) -> str:
    return urlsafe_b64encode(data).decode()
