"""The job that learns a lens from everything stored for it, and puts it live if it is better."""

from dataclasses import replace
from typing import Any

import numpy as np

from likelens.app.index.filters.clauses import group_of
from likelens.app.runtime import Runtime
from likelens.app.services.jobs import Lease, LensParameters
from likelens.app.services.lenses.forgetting import flag_if_withdrawn, labels_of, must_forget, tally_marks
from likelens.app.services.lenses.sources import read_sources
from likelens.app.services.search.queries import in_current_space
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import Collection, find_again, find_collection
from likelens.app.storage.queries.content.images import ids_of, sample_keys, to_matrix, vectors_of
from likelens.app.storage.queries.feedback import lenses
from likelens.app.storage.queries.feedback.marks import marks_by_search
from likelens.app.storage.queries.feedback.searches import marked_searches
from likelens.core.arrays import Indices, Matrix
from likelens.core.learning.lens.training import (
    LabelledSearch,
    searches_from_labels,
    searches_from_pairs,
    train_lens,
)
from likelens.core.learning.space.search_space import SearchSpace

_BACKGROUND_IMAGES = 2_000
_FORGOT = "Version {} is no longer live, because some of what taught it has been deleted or changed."


def retrain(lease: Lease) -> None:
    """Run a `retrain` job: train on marks, pairs and the label field, then index under the new version.

    A live version that must forget something is replaced in any case: by the new one, or else by none.
    """
    runtime, rng = lease.runtime, np.random.default_rng(0)
    lens = lease.parameters(LensParameters).lens
    collection = runtime.indexes.with_transform(runtime.collection(lease.collection, lens))
    live = runtime.indexes.search_space(collection)
    with runtime.database.snapshot() as connection:
        if find_collection(connection, collection.name).layout != collection.layout:
            return retrain(lease)
        if forgets := must_forget(connection, collection):
            live = SearchSpace(live.transform)
        labels = labels_of(connection, collection.lens_id)
        marked, queries = _from_marks(runtime, connection, collection)
        # Where there is too much, the end of the list is kept.
        labelled = _from_field(connection, collection, rng) + _from_pairs(connection, collection) + marked

        def fetch(keys: Indices) -> Matrix:
            raw = np.empty((len(keys), collection.layout.width), np.float32)
            raw[keys >= 0] = vectors_of(connection, collection.layout, keys[keys >= 0])
            raw[keys < 0] = queries[-1 - keys[keys < 0]]
            return raw

        background = sample_keys(connection, collection, _BACKGROUND_IMAGES, rng)
        outcome = train_lens(labelled, fetch, background, live, rng, lambda share: lease.report(0.9 * share))
        outcome = read_sources(connection, collection).annotate(outcome)
        report = outcome.report | tally_marks(connection, collection)

    result: dict[str, Any] = {
        "lens": collection.lens,
        "went_live": False,
        "forgot": False,
        "version": collection.lens_version,
        "reason": outcome.reason,
        "report": outcome.report,
    }
    if outcome.lens is None and not forgets:
        return lease.finish(result)
    trained = replace(collection, lens_version=0)
    if outcome.lens is not None:
        with runtime.database.write() as connection:
            lens_id = find_again(connection, collection).lens_id
            trained = replace(collection, lens_version=lenses.reserve_version(connection, lens_id))
        runtime.indexes.prebuild(trained, SearchSpace(live.transform, outcome.lens))
    with lease.finishing(result) as connection:
        now = find_collection(connection, collection.name, collection.lens)
        if (now.layout, now.lens_id, now.lens_version) != (
            collection.layout,
            collection.lens_id,
            collection.lens_version,
        ):
            result["reason"] = "The lens or the collection's features were changed during training."
            return None
        if outcome.lens is not None:
            lenses.insert_version(connection, trained, report, outcome.lens.to_bytes())
            flag_if_withdrawn(connection, trained.lens_id, labels)  # during the training
        lenses.set_live_version(connection, trained.lens_id, trained.lens_version)
        result |= {"went_live": outcome.lens is not None, "version": trained.lens_version, "forgot": forgets}
        if forgets:
            result["reason"] = f"{_FORGOT.format(collection.lens_version)} {outcome.reason}"
    return None


def _from_marks(
    runtime: Runtime, connection: Connection, collection: Collection
) -> tuple[list[LabelledSearch], Matrix]:
    """Read the lens's marked searches, and the vectors of queries that are no stored image.

    Row i of those vectors has the key -1 - i.
    """
    given = marks_by_search(connection, collection.lens_id)
    stored = {
        search.id: replace(in_current_space(runtime, collection, search), picture=None)
        for search in marked_searches(connection, collection.lens_id)
        if search.id in given
    }
    existing = ids_of(connection, list({key for s in stored.values() for key in s.like_keys + s.unlike_keys}))
    labelled, vectors = [], []
    for search_id, marks in given.items():
        search = stored[search_id]
        query = [key for key in search.examples if key in existing and key not in marks]
        if search.vector:
            vectors.append(search.vector)
            query.append(-len(vectors))
        marks = {key: False for key in search.unlike_keys if key in existing} | marks
        keys, relevant = np.array(list(marks), np.int64), np.array(list(marks.values()), bool)
        labelled.append(LabelledSearch(np.array(query, np.int64), keys[relevant], keys[~relevant]))
    return labelled, to_matrix(vectors, collection.layout.width)


def _from_pairs(connection: Connection, collection: Collection) -> list[LabelledSearch]:
    labelled = lenses.pairs_of(connection, collection.lens_id)
    present = list(ids_of(connection, np.unique(labelled[:, :2]).tolist()))
    labelled = labelled[np.isin(labelled[:, :2], present).all(axis=1)]
    return searches_from_pairs(labelled[:, 0], labelled[:, 1], labelled[:, 2] > 0) if len(labelled) else []


def _from_field(
    connection: Connection, collection: Collection, rng: np.random.Generator
) -> list[LabelledSearch]:
    field = lenses.label_field(connection, collection.lens_id)
    if field is None:
        return []
    labels = {key: group_of(value) for key, value in lenses.field_values(connection, collection, field)}
    keys = sorted(labels)
    return searches_from_labels(np.array(keys, np.int64), [labels[key] for key in keys], rng) if keys else []
