"""Applying all of a collection's tags to one picture."""

from typing import BinaryIO

import numpy as np

from likelens.app.index.transforms import changed_meanwhile, repeat_if_changed
from likelens.app.runtime import Runtime
from likelens.app.schemas.tags import Classification, TagScore
from likelens.app.services.tags.management import find_tags
from likelens.app.services.tags.models import Decisions, load_model
from likelens.app.storage.queries.collections import find_collection
from likelens.app.storage.queries.content.images import keys_of
from likelens.core.arrays import Matrix
from likelens.core.images.decode import decode


@repeat_if_changed
def classify(runtime: Runtime, name: str, upload: BinaryIO) -> Classification:
    """Score a picture by every tag that learns. Nothing is stored."""
    collection = runtime.collection(name)
    extractor = runtime.extractor(collection)
    upload.seek(0)
    picture = decode(upload, extractor.side)
    raw, scores = extractor.extract(picture.pixels)[None], []
    prepared: dict[tuple[int | None, ...], Matrix] = {}
    for tag in (tag for tag in find_tags(runtime, name) if not tag.album):
        model, probability = load_model(runtime, name, tag, catch_up=False), 0.0
        if (own := model.knowledge.collection).layout != collection.layout:
            raise changed_meanwhile(collection)
        if model.ranker:
            if (space := (own.transform_id, own.lens_id, own.lens_version)) not in prepared:
                prepared[space] = model.ranker.space.prepare(raw)
            probability = float(model.predict(prepared[space])[0])
        scores.append(
            TagScore(name=tag.name, probability=probability, applies=probability >= model.threshold)
        )
    return _best_first(scores).model_copy(update={"query_pages": picture.pages or 1})


@repeat_if_changed
def tags_of_image(runtime: Runtime, name: str, id: str) -> Classification:
    """Say what every tag and album makes of a stored image."""
    with runtime.database.read() as connection:
        keys = np.array(keys_of(connection, find_collection(connection, name), [id]))
    tags = find_tags(runtime, name)
    return _best_first([score_of(tag.name, load_model(runtime, name, tag).decide(keys), 0) for tag in tags])


def score_of(tag_name: str, decisions: Decisions, at: int) -> TagScore:
    """Describe one of a tag's decisions."""
    applies, marked = bool(decisions.applies[at]), bool(decisions.marked[at])
    return TagScore(
        name=tag_name, probability=float(decisions.probabilities[at]), applies=applies, marked=marked
    )


def _best_first(scores: list[TagScore]) -> Classification:
    return Classification(tags=sorted(scores, key=lambda score: -score.probability))
