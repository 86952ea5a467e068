"""The job that makes a lens's map and keeps it up to date, and loading what it stored."""

import hashlib
import io
import time
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from likelens.app.index.transforms import changed_meanwhile, repeat_if_changed
from likelens.app.runtime import Runtime
from likelens.app.schemas.explore import MapStatus
from likelens.app.services.jobs import Lease, LensParameters, enqueue
from likelens.app.storage.database import Connection, chunks
from likelens.app.storage.queries import maps
from likelens.app.storage.queries.collections import Collection, find_again, find_collection
from likelens.app.storage.queries.content import images
from likelens.app.storage.queries.jobs import last_job
from likelens.core.arrays import Indices, Matrix, Progress, places_in, unit_rows
from likelens.core.errors import BadInput
from likelens.core.features.catalogue import reads_text
from likelens.core.features.models.sessions import cached_file
from likelens.core.maps.names import labels_of, prompt, vocabulary
from likelens.core.threads import on_all_cores

if TYPE_CHECKING:
    from likelens.core.maps.atlas import Atlas

_OWN_WORDS = 150
_RETRY_SECONDS = 30
_ROWS_PER_READ = 2_000


def current_map(runtime: Runtime, collection: Collection) -> tuple["Atlas | None", MapStatus]:
    """Load the lens's map, if it has one, and start the job unless that is up to date."""
    parameters = LensParameters(lens=collection.lens)
    with runtime.database.snapshot() as connection:
        change, atlas = _load(runtime, connection, collection)
        is_current = change is not None and change >= collection.change
        job = None if is_current else last_job(connection, collection, "map", parameters.model_dump())
    layout = atlas.layout if atlas else None
    status = MapStatus(state="ready", progress=1, error=None, change=change, layout=layout, unplaced=0)
    if is_current:
        return atlas, status
    status.state, status.progress = "working", 0
    if job and job.state == "failed" and job.leased_until > time.time() - _RETRY_SECONDS:
        status.state, status.error = "failed", (job.result or {})["error"]
    elif job and job.state in ("queued", "running"):
        status.progress = job.progress
    else:
        with runtime.database.write() as connection:
            enqueue(connection, find_again(connection, collection), "map", parameters)
    return atlas, status


@repeat_if_changed
def update_map(lease: Lease) -> None:
    """Run a `map` job."""
    from likelens.core.maps.atlas import chart

    runtime = lease.runtime
    with runtime.database.snapshot() as connection:
        collection = find_collection(connection, lease.collection, lease.parameters(LensParameters).lens)
        change, earlier = _load(runtime, connection, collection)
        keys = images.embedded_keys(connection, collection)
        checksums: Indices = np.zeros(len(keys), np.uint32)
        unknown = np.arange(len(keys))
        if earlier and len(earlier.keys):
            at = places_in(earlier.keys, keys)
            written = np.isin(keys, images.keys_changed_since(connection, collection, change or 0))
            checksums, unknown = earlier.checksums[at], np.flatnonzero(written | (at < 0))
        for start in range(0, len(unknown), _ROWS_PER_READ):
            lease.report(0.1 * start / len(unknown))
            some = unknown[start : start + _ROWS_PER_READ]
            vectors = images.vectors_of(connection, collection.layout, keys[some])
            checksums[some] = [zlib.crc32(vector.data) for vector in vectors]
    space, snapshot = runtime.indexes.snapshot(collection)
    atlas = chart(
        keys, checksums, snapshot.rows, space.prior, earlier, lambda done: lease.report(0.1 + 0.6 * done)
    )
    if len(keys) and reads_text(collection.features):
        atlas = _with_words(runtime, collection, atlas, earlier, lambda done: lease.report(0.7 + 0.3 * done))
    model = atlas.to_bytes()
    with lease.finishing({"images": len(atlas.keys)}) as connection:
        now = find_again(connection, collection)
        if (now.lens_id, now.layout) != (collection.lens_id, collection.layout):
            raise changed_meanwhile(collection)
        maps.put_map(connection, collection, model)


def _load(
    runtime: Runtime, connection: Connection, collection: Collection
) -> tuple[int | None, "Atlas | None"]:
    """Read the lens's map and the change that it is of. A damaged one counts as none, and so is made again."""
    from likelens.core.maps.atlas import Atlas

    if (change := maps.map_change(connection, collection)) is not None:
        name = collection.uid, collection.lens_id, collection.lens_version, collection.layout.space, change
        read = partial(maps.map_model, connection, collection)
        with suppress(BadInput):
            return change, runtime.maps.get(name, lambda: Atlas.from_bytes(read() or b""))
    return None, None


def _with_words(
    runtime: Runtime, collection: Collection, atlas: "Atlas", earlier: "Atlas | None", report: Progress
) -> "Atlas":
    """Add the words that may name a group: the general ones, and the collection's most common labels."""
    counts: Counter[str] = Counter()
    for keys in chunks(atlas.keys[atlas.is_landmark > 0].tolist(), _ROWS_PER_READ):
        with runtime.database.read() as connection:
            rows = images.image_rows(connection, keys).values()
        counts.update(label for row in rows for label in sorted(labels_of(row.metadata)))
    general = vocabulary()
    nearly_all = 0.9 * np.count_nonzero(atlas.is_landmark)
    own = (word for word, count in counts.most_common(_OWN_WORDS) if 1 < count < nearly_all)
    words = list(dict.fromkeys([*general, *own]))
    known = {}
    if earlier and earlier.word_vectors is not None:
        known = dict(zip(earlier.words, earlier.word_vectors, strict=True))

    def encode(texts: list[str]) -> Matrix:
        vectors = []
        for vector in on_all_cores(lambda word: runtime.text_encoder(collection)(prompt(word)), texts):
            vectors.append(unit_rows(vector).astype(np.float16))
            report((len(known) + len(vectors)) / (len(words) + len(known)))
        return np.array(vectors)

    def encode_general() -> bytes:
        np.save(file := io.BytesIO(), encode(general))
        return file.getvalue()

    if not known:  # every collection with these features shares them
        digest = hashlib.sha256(repr([collection.layout.space, *map(prompt, general)]).encode()).hexdigest()
        options = runtime.settings.model_options()
        stored = cached_file(
            f"words-{digest[:16]}.npy", lambda path: path.write_bytes(encode_general()), options
        )
        known = dict(zip(general, np.load(stored), strict=True))
    missing = [word for word in words if word not in known]
    known |= dict(zip(missing, encode(missing), strict=True))
    return replace(atlas, words=tuple(words), word_vectors=np.array([known[word] for word in words]))
