"""The part of `check` that compares the stored indexes with the database. An index that lags is no fault."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import sqlalchemy as sa
from filelock import FileLock

from likelens.app.errors import Conflict
from likelens.app.index.local import files
from likelens.app.index.segment import Segment
from likelens.app.runtime import Runtime
from likelens.app.services.check.findings import Fault, Finding
from likelens.app.services.validation import is_valid_vector
from likelens.app.storage.queries.changes import is_logged
from likelens.app.storage.queries.collections import Collection, find_collection
from likelens.app.storage.queries.images import to_matrix
from likelens.app.storage.tables import changes, features, images, lenses
from likelens.core.errors import BadInput, Unavailable
from likelens.core.learning.space.search_space import SearchSpace


def index_findings(runtime: Runtime, name: str) -> Iterator[Finding]:
    with runtime.database.snapshot() as connection:
        collection = find_collection(connection, name)
        names = connection.scalars(sa.select(lenses.c.name).filter_by(collection_id=collection.id)).all()
        views = [find_collection(connection, name, lens) for lens in names]
    raw = runtime.indexes.folders(collection)[1]
    under_lenses = {runtime.indexes.folders(view)[0]: view for view in views}
    for folder, seen in under_lenses.items():
        yield from _qdrant_findings(runtime, seen, (folder.parent.name, folder.name))
    for folder, seen in (under_lenses | {raw: collection}).items():
        if not (spans := _widest_spans(folder)):
            continue
        try:
            space = None if folder == raw else runtime.indexes.search_space(seen)
        except (BadInput, Conflict):
            continue  # the frame or the lens is at fault, or has just been replaced
        for span in spans:
            if cause := _fault(runtime, seen, space, folder, span):
                fault = Fault("index", name, None, f"A part of its index {cause}.")
                yield fault, partial(_rebuild, runtime, seen, folder, span, is_raw=folder == raw)


def _qdrant_findings(runtime: Runtime, collection: Collection, place: tuple[str, str]) -> Iterator[Finding]:
    if (qdrant := runtime.qdrant) is None:
        return
    from likelens.app.index.qdrant.check import wrong_points
    from likelens.app.index.qdrant.follower import name_of

    def rewrite() -> None:
        qdrant.follower(collection, runtime.indexes.search_space(collection), place).rewrite(wrong)

    try:
        if wrong := wrong_points(qdrant, collection, name_of(place)):
            detail = f"Its index in Qdrant disagrees with the database on {len(wrong):,} images."
            yield Fault("index", collection.name, None, detail), rewrite
    except Unavailable as error:
        yield Fault("index", collection.name, None, f"Its index could not be checked. {error}"), None


def _widest_spans(folder: Path) -> list[tuple[int, int]]:
    """One that lies within another is no longer read, and may be half removed."""
    spans = set(files.stored_spans(folder))
    return sorted(s for s in spans if not any(o[0] <= s[0] and s[1] <= o[1] for o in spans - {s}))


def _fault(
    runtime: Runtime, collection: Collection, space: SearchSpace | None, folder: Path, span: tuple[int, int]
) -> str | None:
    segment = files.read(folder, *span)
    if segment is None:
        return "is damaged" if span in _widest_spans(folder) else None
    with runtime.database.snapshot() as connection:
        now = find_collection(connection, collection.name)
        if now.layout != collection.layout or not is_logged(connection, collection, segment.until):
            return None  # no search would use it
        wrong = _differences(connection, collection, space, segment)
    return f"disagrees with the database on {wrong:,} images" if wrong else None


def _differences(
    connection: sa.Connection, collection: Collection, space: SearchSpace | None, segment: Segment
) -> int:
    """The images that the segment lacks, holds otherwise, or holds though the log has no end for them."""
    layout, own = collection.layout, images.c.collection_id == collection.id
    in_space = (features.c.image_key == images.c.key) & (features.c.space == layout.space)
    columns = (images.c.key, images.c.id, images.c.metadata, images.c.file_info, features.c.vector)
    spanned = images.c.change.between(segment.after + 1, segment.until)
    select = sa.select(*columns).outerjoin(features, in_space).where(own, spanned)
    accounted, wrong = np.zeros(len(segment), bool), 0
    # Among copies, neighbour coordinates turn on how a batch was rounded. They follow from the other columns.
    compared = np.ones(segment.rows.shape[1], bool)
    if space:
        for name in space.transform.neighbours:
            compared[space.columns[name]] = False
    for batch in connection.execute(select.execution_options(yield_per=1_024)).partitions():
        places = segment.find(np.array([row.key for row in batch]))
        accounted[places[places >= 0]] = True
        sound = [at for at, row in enumerate(batch) if is_valid_vector(row.vector, layout.width)]
        held = [at for at in sound if places[at] >= 0]
        raw = to_matrix((batch[at].vector for at in held), layout.width)
        expected = space.prepare(raw, plain=True) if space else raw
        close = np.isclose(segment.rows[places[held]], expected, rtol=1e-3, atol=1e-3)[:, compared].all(
            axis=1
        )
        alike = [segment.records(places[at], places[at] + 1)[0] == tuple(batch[at][1:4]) for at in held]
        wrong += len(sound) - int(np.count_nonzero(close & np.array(alike, bool)))

    later = sa.select(images.c.key).where(own, images.c.change > segment.until)
    log = sa.select(changes.c.removed).filter_by(collection_id=collection.id)
    removed = b"".join(connection.scalars(log.where(changes.c.number > segment.until)))
    ended = np.concatenate([np.fromiter(connection.scalars(later), np.int64), np.frombuffer(removed, "<i8")])
    return wrong + int(np.count_nonzero(~np.isin(segment.keys[~accounted], ended)))


def _rebuild(
    runtime: Runtime, collection: Collection, folder: Path, span: tuple[int, int], *, is_raw: bool
) -> None:
    with FileLock(folder / "lock"):
        files.discard(folder, *span)
    if not is_raw:  # which few searches need
        runtime.indexes.snapshot(runtime.collection(collection.name, collection.lens))
