"""Choosing what to ask about: a random sample that sharpens a tag's count, doubtful images, and suspect marks."""

import numpy as np

from likelens.app.errors import Conflict
from likelens.app.index.transforms import repeat_if_changed
from likelens.app.runtime import Runtime
from likelens.app.schemas.search import Page, Result
from likelens.app.schemas.tags import Review, ReviewItem, ReviewList
from likelens.app.services.images.management import sources_of
from likelens.app.services.tags.applying import score_of
from likelens.app.services.tags.management import find_tags
from likelens.app.services.tags.models import TagModel, load_model
from likelens.app.storage.queries.content.images import ImageRow, image_rows
from likelens.app.storage.queries.feedback import tags
from likelens.core.arrays import Indices, Vector
from likelens.core.learning.tags.choosing import doubt, draw_sample
from likelens.core.retrieval.scan import top_indices

_SCORES_AT_ONCE = 1 << 20


@repeat_if_changed
def sample(runtime: Runtime, name: str, tag_name: str, count: int, *, with_source: bool = False) -> Page:
    """Draw unmarked images at random, and remember them so that their marks count as an unbiased sample."""
    [model] = _learning_models(runtime, name, [tag_name])
    decisions, search_id = model.decide(), model.knowledge.search.id
    keys, probabilities = decisions.keys[~decisions.marked], decisions.predicted[~decisions.marked]
    chosen = draw_sample(probabilities, count, np.random.default_rng())
    with runtime.database.write() as connection:
        if tags.find_tag(connection, model.knowledge.collection, tag_name).search_id == search_id:
            tags.add_draws(connection, search_id, keys[chosen].tolist())
    results = [
        Result(id=row.id, score=float(probabilities[chosen[at]]), metadata=row.metadata, source=source)
        for at, row, source in _read(runtime, keys[chosen], with_source)
    ]
    return Page(search_id=search_id, results=results, next_cursor=None)


@repeat_if_changed
def review(runtime: Runtime, name: str, wanted: Review, *, with_source: bool = False) -> ReviewList:
    """List the most doubtful unmarked images, or the marks that look wrong, of tags that exclude each other."""
    models = _learning_models(runtime, name, list(dict.fromkeys(wanted.tags)))
    judge = _doubt if wanted.order == "doubtful" else _suspicion
    keys = max((model.fitted.keys if model.fitted else model.knowledge.known[0] for model in models), key=len)
    blocks = np.array_split(keys, 1 + len(keys) * len(models) // _SCORES_AT_ONCE)
    scores = np.concatenate([judge(models, block) for block in blocks])
    best = np.sort(top_indices(scores, wanted.k))
    best = best[scores[best] > 0]
    decided = [(model.knowledge.tag.name, model.decide(keys[best])) for model in models]
    items = [
        ReviewItem(
            id=row.id,
            metadata=row.metadata,
            file=row.file_info,
            source=source,
            score=float(scores[best[at]]),
            tags=[
                score_of(tag, each, at).model_copy(update={"probability": float(each.predicted[at])})
                for tag, each in decided
            ],
        )
        for at, row, source in _read(runtime, keys[best], with_source)
    ]
    return ReviewList(items=sorted(items, key=lambda item: -item.score))


def _doubt(models: list[TagModel], keys: Indices) -> Vector:
    """Score the images that no tag is known to apply to, and that some tag has no mark on."""
    decided = [model.decide(keys) for model in models]
    is_settled = np.any([each.marked & each.applies for each in decided], axis=0)
    is_settled |= np.all([each.marked for each in decided], axis=0)
    return np.where(is_settled, 0, doubt(np.array([each.probabilities for each in decided])))


def _suspicion(models: list[TagModel], keys: Indices) -> Vector:
    """Score marked images by how firmly a tag would decide otherwise. One that has two of the tags scores 1.

    A label that has a mark too has been checked, and is left out.
    """
    scores, claims = np.zeros(len(keys)), np.zeros(len(keys))
    for model in models:
        each = model.decide(keys)
        claims += each.marked & each.applies
        if model.fitted:
            is_odd = each.marked & np.where(
                each.applies, each.predicted < model.threshold, each.predicted > 0.5
            )
            checked = np.intersect1d(list(model.knowledge.marks), np.concatenate(model.knowledge.labelled))
            is_odd &= ~np.isin(keys, checked)
            scores = np.maximum(scores, is_odd * np.abs(each.applies - each.predicted))
    return np.where(claims > 1, 1, scores)


def _learning_models(runtime: Runtime, name: str, tag_names: list[str]) -> list[TagModel]:
    found = find_tags(runtime, name, tag_names)
    if albums := [tag.name for tag in found if tag.album]:
        raise Conflict(
            f"{albums[0]!r} is an album, which holds only what was picked. Make a tag from its search."
        )
    return [load_model(runtime, name, tag) for tag in found]


def _read(runtime: Runtime, keys: Indices, with_source: bool) -> list[tuple[int, ImageRow, str | None]]:
    """Read those of the images that still exist, each with its place in `keys` and its file."""
    with runtime.database.snapshot() as connection:
        rows = image_rows(connection, keys.tolist())
        sources = sources_of(connection, rows) if with_source else {}
    return [(at, rows[key], sources.get(key)) for at, key in enumerate(keys.tolist()) if key in rows]
