"""The part of `check` that compares images with their originals and thumbnails."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import get_args

import sqlalchemy as sa

from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.check.findings import Fault, Finding
from likelens.app.services.garbage import in_use
from likelens.app.services.images.pictures import LOCATED, hash_of, open_original, thumbnail_of
from likelens.app.services.imports.folders import known_folders
from likelens.app.services.imports.importing import Report
from likelens.app.services.imports.scan import stamps_within
from likelens.app.storage.database import Row, chunks
from likelens.app.storage.files.blobs import Kind
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.images import PRESENT
from likelens.app.storage.statements import in_list
from likelens.app.storage.tables import garbage_candidates, images
from likelens.core.errors import BadInput
from likelens.core.images.decode import decode
from likelens.core.tabular.paths import shown_path
from likelens.core.threads import on_all_cores

_STAMPED = LOCATED.add_columns(images.c.file_size, images.c.modified_ns).where(PRESENT)
_ASIDE = "orphans"
_SHA256 = re.compile(r"[0-9a-f]{64}")


@dataclass
class Survey:
    images: int = 0
    out_of_step: int = 0
    """Files read in place that have changed or gone, as their owner may well have meant them to."""


def file_findings(
    runtime: Runtime, collection: Collection, survey: Survey, report: Report, *, quick: bool
) -> Iterator[Finding]:
    """Reading files takes long, so it holds no snapshot; what looks wrong is looked at a second time."""
    if not collection.holds_pictures:
        survey.images = collection.size
        return

    stamps_in = cache(partial(stamps_within, settings=runtime.settings))
    with runtime.database.read() as connection:
        imported = known_folders(connection, collection)
    for folder in imported:
        stamps_in(folder.root)  # or each thread would list a bucket

    def examine(image: Row) -> tuple[bool, list[Finding]]:
        in_step = image.path is None or stamps_in(image.root)(image.path) == (
            image.file_size,
            image.modified_ns,
        )
        found: list[Finding] = []
        if in_step and (detail := _original_fault(runtime, image, quick)):
            aside = runtime.data_dir / _ASIDE / image.sha256
            mend = partial(_fetch_back, runtime, aside) if image.path is None and aside.exists() else None
            found.append((Fault("original", collection.name, image.id, detail), mend))
        if not _has_thumbnail(runtime, image, quick):
            fault = Fault("thumbnail", collection.name, image.id, "Its thumbnail is missing or damaged.")
            found.append((fault, partial(_draw_again, runtime, image)))
        return in_step, found

    def examine_twice(image: Row) -> tuple[bool, list[Finding]]:
        in_step, found = examine(image)
        if not found:
            return in_step, found
        with runtime.database.read() as connection:
            now = connection.execute(_STAMPED.where(images.c.key == image.key)).first()
        return examine(now) if now == image else (True, [])

    for in_step, found in on_all_cores(examine_twice, _pictures(runtime, collection)):
        survey.images += 1
        survey.out_of_step += not in_step
        report(min(survey.images, collection.size), max(collection.size, 1))
        yield from found


def _pictures(runtime: Runtime, collection: Collection) -> Iterator[Row]:
    own = _STAMPED.where(images.c.collection_id == collection.id).order_by(images.c.id).limit(1_000)
    after = ""
    while True:
        with runtime.database.read() as connection:
            if not (rows := connection.execute(own.where(images.c.id > after)).all()):
                return
        yield from rows
        after = rows[-1].id


def _original_fault(runtime: Runtime, image: Row, quick: bool) -> str | None:
    if image.path is None and not runtime.blobs.has("originals", image.sha256):
        return "Its original is missing. Upload it again, or delete the image."
    if quick:
        return None
    try:
        with open_original(runtime, image) as source:  # which itself compares a file that is read in place
            if image.path is None and hash_of(source) != image.sha256:
                return "Its original has other bytes than were uploaded. Upload it again."
    except OSError as error:
        return f"Its original cannot be read: {error.strerror}."
    except NotFound as error:
        if error.__cause__:
            return str(error)
        return (
            f"Its file {shown_path(image.path)!r} has other bytes, though its size and time are the same. "
            "Put a good copy back, or touch the file and import again."
        )
    return None


def _has_thumbnail(runtime: Runtime, image: Row, quick: bool) -> bool:
    try:
        with runtime.blobs.open("thumbnails", image.sha256) as stored:
            if not quick:
                decode(stored, 8)
    except (OSError, BadInput):
        return False
    return True


def _draw_again(runtime: Runtime, image: Row) -> None:
    runtime.blobs.remove("thumbnails", image.sha256)
    thumbnail_of(runtime, image)


def _fetch_back(runtime: Runtime, aside: Path) -> None:
    """An original that a repair has set aside for another database, or for an old copy of this one."""
    with aside.open("rb") as source:
        if hash_of(source) != aside.name:
            raise NotFound("The copy that was set aside is damaged too.")
        runtime.blobs.put("originals", aside.name, source)


def orphan_findings(runtime: Runtime) -> Iterator[Finding]:
    """Stored files that no image uses and that no sweep will look at."""
    with runtime.database.read() as connection:
        announced = set(connection.scalars(sa.select(garbage_candidates.c.sha256)))
    for kind in get_args(Kind):
        stored = (h for h in runtime.blobs.hashes(kind) if _SHA256.fullmatch(h) and h not in announced)
        orphans: list[str] = []
        while batch := set(islice(stored, 2_000)):
            with runtime.database.read() as connection:
                batch -= in_use(connection, kind, batch)
            if batch:
                with runtime.database.write() as connection:  # in which no sweep is half done
                    orphans += _orphans(runtime, connection, kind, batch)
        if orphans:
            fate = "sets them aside in the folder `orphans`" if kind == "originals" else "removes them"
            detail = f"{len(orphans):,} stored {kind} belong to no image. A repair {fate}."
            yield Fault("orphan", None, None, detail), partial(_clear, runtime, kind, orphans)


def _orphans(runtime: Runtime, connection: sa.Connection, kind: Kind, hashes: set[str]) -> list[str]:
    announced = connection.scalars(
        sa.select(garbage_candidates.c.sha256).where(in_list(garbage_candidates.c.sha256, hashes))
    )
    unclaimed = hashes - set(announced) - in_use(connection, kind, hashes)
    return [sha256 for sha256 in unclaimed if runtime.blobs.has(kind, sha256)]


def _clear(runtime: Runtime, kind: Kind, orphans: list[str]) -> None:
    """Originals are never destroyed: the database may be the wrong one, or an old copy."""
    aside = runtime.data_dir / _ASIDE
    for chunk in chunks(orphans, 50):
        with runtime.database.write() as connection:
            for sha256 in _orphans(runtime, connection, kind, set(chunk)):
                if kind == "originals":
                    aside.mkdir(exist_ok=True)
                    with runtime.blobs.open(kind, sha256) as source, (aside / sha256).open("wb") as copy:
                        shutil.copyfileobj(source, copy)
                        copy.flush()
                        os.fsync(copy.fileno())
                runtime.blobs.remove(kind, sha256)
