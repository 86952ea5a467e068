"""Searching for a detail: the query's vector, and learning from the parts that were marked."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from likelens.app.index.details.matches import DetailMatches
from likelens.app.runtime import Runtime
from likelens.app.services.images.details import require_details
from likelens.app.services.search.words import phrase_of
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.feedback.marks import boxes_of
from likelens.app.storage.queries.feedback.searches import Search
from likelens.app.tracing import Stage
from likelens.core.arrays import Indices, Matrix
from likelens.core.details.boxes import WHOLE
from likelens.core.details.codes import Records
from likelens.core.details.learning import learn_detail
from likelens.core.details.phrases import for_regions
from likelens.core.details.ranking import parts_in, summaries_of
from likelens.core.learning.feedback.learner import Evidence


def learn_details(
    runtime: Runtime, collection: Collection, search: Search, wanted: Mapping[str, list[int]]
) -> tuple[DetailMatches, dict[str, list[int | None]]] | None:
    """Learn to rank by parts, given the keys of each kind of evidence. A mark is about its box.

    It also returns the image behind each row of the evidence. None if nothing is liked, or there are no images.
    """
    require_details(collection)
    with Stage("index"):
        _, images = runtime.indexes.snapshot(collection)
        details = runtime.indexes.details(collection)
    found = {kind: details.find(np.array(listed, np.int64)) for kind, listed in wanted.items()}
    keys: dict[str, list[int | None]] = {kind: listed.tolist() for kind, (listed, _) in found.items()}
    summaries = summaries_of(found["query"][1])
    if search.vector:
        summaries = np.vstack([summaries, np.frombuffer(search.vector, "<f4")])
        keys["query"].append(None)
    if phrase := phrase_of(runtime, collection, search):
        phrase = for_regions(phrase, runtime.text_encoder(collection))
    weight = search.options.get("text_weight", Evidence.text_weight)
    has_query = bool(keys["query"] or search.direction)
    if not len(details.keys) or not (has_query or keys["relevant"]):
        return None

    with runtime.database.read() as connection:
        boxes = boxes_of(connection, search.id) if keys["relevant"] or keys["irrelevant"] else {}

    neighbours = partial(details.best, left_out=search.like_keys + wanted["irrelevant"])
    learn = partial(learn_detail, details.background, neighbours)

    def marked_parts(listed: Indices, records: Records) -> Matrix:
        # An image in `unlike` has no box. It stands for what in it is most like the query.
        unboxed = np.isin(listed, list(boxes), invert=True)
        if unboxed.any() and has_query:
            unmarked = learn(summaries, phrase=phrase, text_weight=weight)
            boxes.update(zip(listed[unboxed].tolist(), unmarked.boxes(records[unboxed]), strict=True))
        return parts_in(details.background, records, [boxes.get(key, WHOLE) for key in listed.tolist()])

    with Stage("learn"):
        relevant, irrelevant = marked_parts(*found["relevant"]), marked_parts(*found["irrelevant"])
        ranker = learn(summaries, relevant, irrelevant, phrase, weight)
    from likelens.app.services.search.keypoints import prover_of  # it loads Numba

    prover = prover_of(runtime, collection, details, search, found["query"][0].tolist())
    trust = 0 if phrase and weight == 1 else prover.trust(wanted["relevant"], wanted["irrelevant"])
    return DetailMatches(images, details, ranker, prover, trust), keys
