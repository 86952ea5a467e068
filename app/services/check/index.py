"""The part of `check` that compares the stored indexes with the database. An index that lags is no fault."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from filelock import FileLock

from likelens.app.errors import Conflict
from likelens.app.index.details import blocks
from likelens.app.index.local import files
from likelens.app.index.segment import Segment
from likelens.app.runtime import Runtime
from likelens.app.services.check.findings import Fault, Finding
from likelens.app.services.validation import is_valid_vector
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.admin.check import indexed_images
from likelens.app.storage.queries.collections import Collection, find_collection, with_each_lens
from likelens.app.storage.queries.content.changes import is_logged, removed_keys
from likelens.app.storage.queries.content.images import keys_changed_since, to_matrix
from likelens.app.storage.queries.content.regions import details_of
from likelens.core.errors import BadInput, Unavailable
from likelens.core.learning.space.search_space import SearchSpace


def index_findings(runtime: Runtime, name: str) -> Iterator[Finding]:
    """Compare a collection's index under each lens, and its raw index, with the database."""
    with runtime.database.snapshot() as connection:
        collection = find_collection(connection, name)
        lensed = with_each_lens(connection, name)
    raw = runtime.indexes.folders(collection)[1]
    by_folder = {runtime.indexes.folders(each)[0]: each for each in lensed}
    for folder, with_lens in by_folder.items():
        yield from _qdrant_findings(runtime, with_lens, (folder.parent.name, folder.name))
    for folder, with_lens in (by_folder | {raw: collection}).items():
        if not (spans := _widest_spans(folder)):
            continue
        try:
            space = None if folder == raw else runtime.indexes.search_space(with_lens)
        except (BadInput, Conflict):
            continue  # the transform or the lens is at fault, or has just been replaced
        for span in spans:
            if cause := _segment_fault(runtime, with_lens, space, folder, span):
                fault = Fault("index", name, None, f"A part of its index {cause}.")
                yield fault, partial(_rebuild, runtime, with_lens, folder, span, is_raw=folder == raw)


def detail_index_findings(runtime: Runtime, collection: Collection) -> Iterator[Finding]:
    """Compare the stored blocks of a collection's index of details with the database."""
    for path in blocks.stored_blocks(runtime.indexes.details_folder(collection)):
        if block := blocks.read(path):
            rows = {
                version: row
                for row, version in enumerate(zip(block.keys.tolist(), block.changes.tolist(), strict=True))
            }
            with runtime.database.read() as connection:
                stored = details_of(connection, collection, block.keys.tolist())
            if all(
                each.vectors == block.records[rows[each[:2]]].tobytes() for each in stored if each[:2] in rows
            ):
                continue
        if path.exists():  # or a search has just replaced it
            detail = (
                f"A part of its index of details {'disagrees with the database' if block else 'is damaged'}."
            )
            yield Fault("index", collection.name, None, detail), partial(blocks.discard, path)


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
    """List the spans of the stored segments. One within another is no longer read, and may be half removed."""
    spans = set(files.stored_spans(folder))
    return sorted(s for s in spans if not any(o[0] <= s[0] and s[1] <= o[1] for o in spans - {s}))


def _segment_fault(
    runtime: Runtime, collection: Collection, space: SearchSpace | None, folder: Path, span: tuple[int, int]
) -> str | None:
    segment = files.read(folder, *span)
    if segment is None:
        return "is damaged" if span in _widest_spans(folder) else None
    with runtime.database.snapshot() as connection:
        now = find_collection(connection, collection.name)
        if now.layout != collection.layout or not is_logged(connection, collection, segment.until):
            return None  # no search would use it
        wrong = _count_differences(connection, collection, space, segment)
    return f"disagrees with the database on {wrong:,} images" if wrong else None


def _count_differences(
    connection: Connection, collection: Collection, space: SearchSpace | None, segment: Segment
) -> int:
    """Count the images that a segment lacks, holds with other values, or holds though they are long gone."""
    width, accounted, wrong = collection.layout.width, np.zeros(len(segment), bool), 0
    # Among copies, neighbour coordinates depend on how a batch was rounded. They follow from the other columns.
    compared = np.ones(segment.rows.shape[1], bool)
    if space:
        for name in space.transform.neighbours:
            compared[space.columns[name]] = False
    for batch in indexed_images(connection, collection, segment.after, segment.until):
        rows = segment.find(np.array([image.key for image in batch]))
        accounted[rows[rows >= 0]] = True
        valid = [at for at, image in enumerate(batch) if is_valid_vector(image.vector, width)]
        held = [at for at in valid if rows[at] >= 0]
        raw = to_matrix((batch[at].vector or b"" for at in held), width)
        expected = space.prepare(raw, plain=True) if space else raw
        close = np.isclose(segment.rows[rows[held]], expected, rtol=1e-3, atol=1e-3)[:, compared]
        same_record = [segment.records(rows[at], rows[at] + 1)[0] == batch[at][1:5] for at in held]
        wrong += len(valid) - int(np.count_nonzero(close.all(axis=1) & np.array(same_record, bool)))

    rewritten = np.array(keys_changed_since(connection, collection, segment.until), np.int64)
    superseded = np.concatenate([rewritten, removed_keys(connection, collection, segment.until)])
    return wrong + int(np.count_nonzero(~np.isin(segment.keys[~accounted], superseded)))


def _rebuild(
    runtime: Runtime, collection: Collection, folder: Path, span: tuple[int, int], *, is_raw: bool
) -> None:
    with FileLock(folder / "lock"):
        files.discard(folder, *span)
    if not is_raw:  # which few searches need
        runtime.indexes.snapshot(runtime.collection(collection.name, collection.lens))
