"""The job that learns a lens from everything stored for it, and puts it live if it is better."""

import time
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import sqlalchemy as sa

from likelens.app.index.filters import group_of
from likelens.app.runtime import Runtime
from likelens.app.services.jobs import Lease
from likelens.app.services.search.queries import in_space
from likelens.app.services.search.store import Search
from likelens.app.storage.queries.collections import Collection, find_collection
from likelens.app.storage.queries.images import PRESENT, rows_of, sample_keys, to_matrix, vectors_of
from likelens.app.storage.tables import images, lens_versions, lenses, marks, pairs, searches
from likelens.core.arrays import Indices, Matrix
from likelens.core.learning.lens.training import (
    LabelledSearch,
    searches_from_labels,
    searches_from_pairs,
    train_lens,
)
from likelens.core.learning.space.search_space import SearchSpace

_BACKGROUND_IMAGES = 2_000


def retrain(lease: Lease) -> None:
    runtime, rng = lease.runtime, np.random.default_rng(0)
    collection = runtime.indexes.with_transform(
        runtime.collection(lease.collection, lease.parameters["lens"])
    )
    live = runtime.indexes.search_space(collection)
    with runtime.database.snapshot() as connection:
        if find_collection(connection, collection.name).layout != collection.layout:
            return retrain(lease)
        marked, queries = _from_marks(runtime, connection, collection)
        # Where there is too much, the end of the list is kept.
        judged = _from_field(connection, collection, rng) + _from_pairs(connection, collection) + marked

        def fetch(keys: Indices) -> Matrix:
            raw = np.empty((len(keys), collection.layout.width), np.float32)
            raw[keys >= 0] = vectors_of(connection, collection.layout, keys[keys >= 0])
            raw[keys < 0] = queries[-1 - keys[keys < 0]]
            return raw

        background = sample_keys(connection, collection, _BACKGROUND_IMAGES, rng)
        outcome = train_lens(judged, fetch, background, live, rng, lambda share: lease.report(0.9 * share))

    result: dict[str, Any] = {
        "lens": collection.lens,
        "went_live": False,
        "version": collection.lens_version,
        "reason": outcome.reason,
        "report": outcome.report,
    }
    if outcome.lens is None:
        return lease.finish(result)
    own = lenses.update().filter_by(id=collection.lens_id)
    with runtime.database.write() as connection:
        version = connection.scalar(own.values(latest=lenses.c.latest + 1).returning(lenses.c.latest))
    runtime.indexes.prebuild(
        replace(collection, lens_version=version), SearchSpace(live.transform, outcome.lens)
    )
    with lease.finishing(result) as connection:
        now = find_collection(connection, collection.name, collection.lens)
        if (now.layout, now.lens_id, now.lens_version) != (
            collection.layout,
            collection.lens_id,
            collection.lens_version,
        ):
            result["reason"] = "The lens or the collection's features were changed during training."
            return None
        learned = {
            "space": collection.layout.space,
            "report": outcome.report,
            "model": outcome.lens.to_bytes(),
        }
        connection.execute(
            lens_versions.insert().values(
                lens_id=collection.lens_id, version=version, created=time.time(), **learned
            )
        )
        connection.execute(own.values(live=version))
        result |= {"went_live": True, "version": version}
    return None


def _from_marks(
    runtime: Runtime, connection: sa.Connection, collection: Collection
) -> tuple[list[LabelledSearch], Matrix]:
    """The lens's searches, and the vectors of queries that are no stored image: row i has the key -1 - i."""
    own = searches.c.lens_id == collection.lens_id
    given: dict[str, dict[int, bool]] = defaultdict(dict)
    select = sa.select(marks.c.search_id, marks.c.image_key, marks.c.relevant).join(searches)
    select = select.join(images, images.c.key == marks.c.image_key).where(own, PRESENT)
    for search_id, key, relevant in connection.execute(select.order_by(marks.c.created, marks.c.image_key)):
        given[search_id][key] = relevant

    marked = sa.select(searches).where(own, sa.exists().where(marks.c.search_id == searches.c.id))
    stored = {
        row.id: replace(in_space(runtime, collection, Search(*row)), picture=None)
        for row in connection.execute(marked.execution_options(yield_per=256))
    }
    existing = rows_of(
        connection, list({key for s in stored.values() for key in s.like_keys + s.unlike_keys})
    )
    judged, vectors = [], []
    for search_id, verdicts in given.items():
        search = stored[search_id]
        query = [key for key in search.examples if key in existing and key not in verdicts]
        if search.vector:
            vectors.append(search.vector)
            query.append(-len(vectors))
        verdicts = {key: False for key in search.unlike_keys if key in existing} | verdicts
        keys, relevant = np.array(list(verdicts), np.int64), np.array(list(verdicts.values()), bool)
        judged.append(LabelledSearch(np.array(query, np.int64), keys[relevant], keys[~relevant]))
    return judged, to_matrix(vectors, collection.layout.width)


def _from_pairs(connection: sa.Connection, collection: Collection) -> list[LabelledSearch]:
    columns = (pairs.c.first_key, pairs.c.second_key, pairs.c.similar)
    rows = connection.execute(sa.select(*columns).filter_by(lens_id=collection.lens_id).order_by(*columns))
    labelled = np.array(list(map(tuple, rows)), np.int64).reshape(-1, 3)
    present = list(rows_of(connection, np.unique(labelled[:, :2]).tolist()))
    labelled = labelled[np.isin(labelled[:, :2], present).all(axis=1)]
    return searches_from_pairs(labelled[:, 0], labelled[:, 1], labelled[:, 2] > 0) if len(labelled) else []


def _from_field(
    connection: sa.Connection, collection: Collection, rng: np.random.Generator
) -> list[LabelledSearch]:
    field = connection.scalar(sa.select(lenses.c.field).filter_by(id=collection.lens_id))
    if field is None:
        return []
    select = sa.select(images.c.key, images.c.metadata, images.c.file_info).filter_by(
        collection_id=collection.id
    )
    labels = {}
    for key, metadata, file_info in connection.execute(select.execution_options(yield_per=4_096)):
        if (value := metadata.get(field, (file_info or {}).get(field))) is not None:
            labels[key] = group_of(value)
    keys = sorted(labels)
    return searches_from_labels(np.array(keys, np.int64), [labels[key] for key in keys], rng) if keys else []
