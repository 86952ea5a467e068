"""The exact half of a detail search: finding the query's keypoints in the index, and verifying the candidates."""

import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from likelens.app.errors import NotFound
from likelens.app.index.details.snapshot import DetailSnapshot
from likelens.app.runtime import Runtime
from likelens.app.services.images.pictures import decode_stored, thumbnail_of
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.images import image_files
from likelens.app.storage.queries.content.regions import DetailRow, details_of
from likelens.app.storage.queries.feedback.searches import Search
from likelens.app.tracing import Stage
from likelens.core.errors import BadInput
from likelens.core.images.decode import Crop, decode
from likelens.core.keypoints.codes import QUERY_SIDE
from likelens.core.keypoints.extraction import Query
from likelens.core.keypoints.proofs import Proof, Prover
from likelens.core.keypoints.verification import verify
from likelens.core.threads import on_all_cores

_MAX_EXAMPLES = 4
"""Of the images in `like`, the first so many are looked for by their keypoints."""


def prover_of(
    runtime: Runtime, collection: Collection, details: DetailSnapshot, search: Search, examples: Sequence[int]
) -> Prover:
    """Return what verifies images against a search's upload or crop, and the stored `examples`."""
    crop = Crop(**search.options["crop"]) if search.crops_stored_image else None
    stored = tuple(search.like_keys if crop else examples)[:_MAX_EXAMPLES]
    upload = None if crop else search.picture

    def make() -> Prover:
        pictures = [decode(io.BytesIO(upload), QUERY_SIDE)] if upload else []
        with runtime.database.read() as connection:
            files = image_files(connection, stored)
        for file in files.values():
            with suppress(NotFound):  # the regions still find it
                pictures.append(decode_stored(runtime, file, QUERY_SIDE, crop))
        queries = [Query.of(picture.pixels) for picture in pictures]
        votes = np.max([np.zeros(len(details.keys)), *map(details.votes, queries)], axis=0)
        return Prover.of(details.keys, votes, partial(_verify, runtime, collection, queries))

    with Stage("keypoints"):
        return runtime.provers.get((collection.uid, details.change, upload, stored, crop), make)


def _verify(
    runtime: Runtime, collection: Collection, queries: Sequence[Query], keys: list[int]
) -> Mapping[int, Proof | None]:
    with runtime.database.snapshot() as connection:
        rows, files = details_of(connection, collection, keys), image_files(connection, keys)

    def prove(row: DetailRow) -> tuple[int, Proof | None]:
        proofs = []
        with suppress(NotFound, BadInput):  # one whose thumbnail is lost or damaged stays unverified
            thumbnail = partial(thumbnail_of, runtime, files[row.key])
            proofs = [verify(query, row.keypoints, thumbnail) for query in queries]
        return row.key, max(filter(None, proofs), key=lambda proof: proof.agreement, default=None)

    return dict(on_all_cores(prove, rows))
