"""Writing everything, as it is at one moment, to an archive. The service goes on meanwhile."""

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
from typing import Any

import orjson
import sqlalchemy as sa

from likelens.app import limits
from likelens.app.errors import Conflict, NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.backup.archive_file import Damaged, Writer
from likelens.app.services.backup.archive_reading import Rows, read_contents, read_manifest
from likelens.app.services.backup.archive_records import FORMAT, KINDS, MANIFEST, MEMBER_NAMES, VERSION
from likelens.app.services.garbage import files_kept, sweep_after_write
from likelens.app.services.images.pictures import hash_of
from likelens.app.services.imports.importing import Report
from likelens.app.storage.database import Select
from likelens.app.storage.files.blobs import Kind, sync
from likelens.app.storage.queries.collections import HIDDEN, Collection, find_collection
from likelens.app.storage.queries.images import PRESENT, soft_deleted_in
from likelens.app.storage.tables import (
    collections,
    features,
    folders,
    images,
    lenses,
    marks,
    schema,
    searches,
    transforms,
)
from likelens.core.errors import BadInput, Unavailable

_MEMBER_BYTES = 2 * limits.MEBIBYTE


@dataclass
class Exported:
    collections: dict[str, int]
    """The number of images in each."""
    size: int = 0
    in_place: int = 0
    """Images whose files stay in their folders."""
    without_original: list[dict[str, str]] = field(default_factory=list)
    """Uploads whose stored original is missing or damaged. All else of them is exported."""


def export(
    runtime: Runtime,
    target: Path,
    only: Sequence[str] = (),
    *,
    overwrite: bool = False,
    report: Report = lambda done, total: None,
) -> Exported:
    """The file appears whole, read back and synced, or not at all. `only` names collections, and leaves out keys."""
    _require_room_for(target, overwrite)
    partial = target.with_name(f".{target.name}.partial")
    with suppress(Unavailable, OSError):  # before a restore shares them; a full disk must not stop a backup
        runtime.blobs.claim_if_free(runtime.installation)
    with files_kept(runtime):
        partial.unlink(missing_ok=True)  # left by an export that was killed
        try:
            with os.fdopen(os.open(partial, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600), "w+b") as file:
                with runtime.database.snapshot() as connection:
                    exported = _Export(runtime, connection, Writer(file), report).write(only)
                exported.size = file.tell()
                file.flush()
                os.fsync(file.fileno())
                deque(read_contents(file, read_manifest(file)), maxlen=0)
            _require_room_for(target, overwrite)
            partial.replace(target)
            with suppress(OSError):  # not every drive can
                sync(target.parent)
        except Damaged as error:
            raise Conflict(
                f"Nothing was exported, because the archive could not have been restored: {error}. "
                "Run `likelens check --repair` first."
            ) from error
        finally:
            partial.unlink(missing_ok=True)
    sweep_after_write(runtime)
    return exported


def _require_room_for(target: Path, overwrite: bool) -> None:
    if not target.parent.is_dir():
        raise NotFound(f"There is no folder {str(target.parent)!r} to write to.")
    if target.exists() and not target.is_file():
        raise BadInput(f"{target} is not a file. Give the name of one, such as backup.tar.")
    if target.exists() and not overwrite:
        raise Conflict(f"{target} is already there. Choose another name, or overwrite it with --force.")


class _Export:
    def __init__(self, runtime: Runtime, connection: sa.Connection, writer: Writer, report: Report) -> None:
        self._runtime, self._connection, self._writer, self._report = runtime, connection, writer, report
        self._numbers = count(1)
        self._is_written: dict[tuple[Kind, str], bool] = {}
        self._done = 0
        self._exported = Exported({})

    def write(self, only: Sequence[str]) -> Exported:
        connection = self._connection
        names = set(only) or {n for n in connection.scalars(sa.select(collections.c.name)) if n[0] != HIDDEN}
        chosen = [find_collection(connection, name) for name in sorted(names)]
        self._exported.collections = {collection.name: collection.size for collection in chosen}
        extremes = sa.select(sa.func.min(images.c.key), sa.func.max(images.c.key))
        own = sa.or_(images.c.collection_id.in_([c.id for c in chosen]), *map(soft_deleted_in, chosen))
        first_key, last_key = connection.execute(extremes.where(own)).one()
        manifest = {
            "format": FORMAT,
            "version": VERSION,
            "written_by": f"likelens {version('likelens')}",
            "created": time.time(),
            "collections": self._exported.collections,
            "first_key": first_key or 0,
            "last_key": last_key or 0,
        }
        self._writer.add(MANIFEST, io.BytesIO(orjson.dumps(manifest, option=orjson.OPT_INDENT_2)))
        if not only:
            deque(self._records("keys", _fields("keys")), maxlen=0)
        for collection in chosen:
            for kind, select in _selects(collection).items():
                for rows in self._records(kind, select):
                    if kind == "images":
                        self._files(collection, rows)
        self._writer.finish()
        return self._exported

    def _records(self, kind: str, select: Select) -> Iterator[Rows]:
        """Gives the rows of each member once it is written."""
        result = self._connection.execute(
            select.execution_options(yield_per=1 if "model" in select.selected_columns else 256)
        )
        fields, remaining = list(map(str, result.keys())), iter(result)
        archived = [KINDS[kind].model_fields[name].alias or name for name in fields]
        while True:
            rows, lines = [], io.BytesIO()
            for row in remaining:
                rows.append(dict(zip(fields, row, strict=True)))
                record = dict(zip(archived, row, strict=True))
                lines.write(orjson.dumps(record, default=_as_text, option=orjson.OPT_APPEND_NEWLINE))
                if lines.tell() >= _MEMBER_BYTES or len(rows) == 2_000:
                    break
            if not rows:
                return
            self._writer.add(f"records/{next(self._numbers):06}-{MEMBER_NAMES[kind]}.jsonl", lines)
            yield rows

    def _files(self, collection: Collection, rows: Rows) -> None:
        total = sum(self._exported.collections.values())
        for row in (row for row in rows if not row["shelved"]):
            if row["sha256"]:
                self._file("thumbnails", row["sha256"])  # a missing one is made again when it is asked for
                if row["path"] is not None:
                    self._exported.in_place += 1
                elif not self._file("originals", row["sha256"]):
                    self._exported.without_original.append({"collection": collection.name, "id": row["id"]})
            self._done += 1
            self._report(self._done, total)

    def _file(self, kind: Kind, sha256: str) -> bool:
        """Whether the archive now holds it."""
        if (kind, sha256) not in self._is_written:
            self._is_written[kind, sha256] = False
            if self._runtime.blobs.has(kind, sha256):
                with self._runtime.blobs.open(kind, sha256) as source:
                    if kind == "thumbnails" or hash_of(source) == sha256:
                        self._writer.add(f"{kind}/{sha256}", source)
                        self._is_written[kind, sha256] = True
        return self._is_written[kind, sha256]


def _as_text(data: Any) -> str:
    return urlsafe_b64encode(data).decode()


def _fields(kind: str) -> Select:
    table = schema.tables[kind]
    columns = (table.c[name] for name in KINDS[kind].model_fields if name in table.c)
    return sa.select(*columns).select_from(table)


def _selects(collection: Collection) -> dict[str, Select]:
    """The collection's rows of each kind, in the archive's order."""
    in_space = (features.c.image_key == images.c.key) & (features.c.space == collection.layout.space)
    own_folder, own_lens = (table.c.collection_id == collection.id for table in (folders, lenses))
    own_image = (images.c.collection_id == collection.id) | soft_deleted_in(collection)
    is_marked = sa.exists().where(marks.c.search_id == searches.c.id)
    return {
        "collections": _fields("collections").where(collections.c.id == collection.id),
        "transforms": _fields("transforms").where(transforms.c.id == collection.transform_id),
        "folders": _fields("folders").where(own_folder),
        "skipped_files": _fields("skipped_files").join(folders).where(own_folder),
        "images": _fields("images")
        .add_columns((~PRESENT).label("shelved"), features.c.vector)
        .outerjoin(features, in_space)
        .where(own_image),
        "lenses": _fields("lenses").where(own_lens).order_by(lenses.c.id),
        "lens_versions": _fields("lens_versions").join(lenses).where(own_lens),
        "pairs": _fields("pairs").join(lenses).where(own_lens),
        "dismissals": _fields("dismissals").join(images).where(own_image),
        "searches": _fields("searches").join(lenses).where(own_lens, is_marked),
        "marks": _fields("marks")
        .join(searches)
        .join(lenses, searches.c.lens_id == lenses.c.id)
        .where(own_lens),
    }
