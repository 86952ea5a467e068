"""Learning a detail's ranker from the query's neighbours, and from marks and words as all searches do."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from likelens.core.arrays import Matrix, Vector, unit_rows
from likelens.core.details.background import Background
from likelens.core.details.codes import Records
from likelens.core.details.probe import Probe
from likelens.core.details.ranking import DetailRanker, along, parts_in
from likelens.core.learning.feedback.learner import Evidence, learn
from likelens.core.words import Phrase

Neighbours: TypeAlias = Callable[[Probe, int], Records]
"""Finds so many pictures that a probe scores best, in order, other than the query's own and the disliked."""

_MATCHES = slice(0, 8)
"""The neighbours that are added to a query, since they show the thing in other ways."""
_LOOK_ALIKES = slice(50, 200)
"""Those that are taken from it. To a logo they are other logos, so this leaves what tells them apart."""
_GOOD_MATCH = 0.5
"""A neighbour with a higher score is no mere look-alike, whatever its rank."""
_MATCH_POWER = 5
"""A match counts by its score to this power, so that weak ones do not lead the search for a rare thing astray."""
_STEERING = 0.15
"""Beside a picture, what the words add to a score for each unit of their log-odds. They reorder its matches."""
_QUERY_REACH = 0.9
"""To the learner, a query is a region that lies so many spreads from the look-alikes, in the query's direction."""
_AVERSION, _BELIEVED_DISLIKES = 0.3, 10
"""How far the screening direction turns away from what is disliked, once there are so many."""


def learn_detail(
    background: Background,
    neighbours: Neighbours,
    summaries: Matrix,
    relevant: Matrix | None = None,
    irrelevant: Matrix | None = None,
    phrase: Phrase | None = None,
    text_weight: float = Evidence.text_weight,
) -> DetailRanker:
    """Learn a ranker from the summaries of query pictures, the marked parts, and words."""
    liked, disliked = (summaries[:0] if parts is None else parts for parts in (relevant, irrelevant))
    queries = unit_rows(background.centred(summaries))
    asked, centre = unit_rows(queries.sum(axis=0)), background.mean
    has_marks = bool(len(liked) + len(disliked))
    if phrase and (text_weight == 1 or not len(queries)):
        asked = phrase.direction
    elif len(queries):
        expanded, centre = _expand(background, neighbours, asked)
        kept, steering = 1.0, None
        if phrase and text_weight:
            kept, given = np.array([1 - text_weight, text_weight]) / max(1 - text_weight, text_weight)
            steering = given * _STEERING * phrase.scale.slope * background.spread * phrase.direction
        if not has_marks and (len(queries) == 1 or steering is not None):
            return along(background, kept * background.damped(expanded), steering)
        steered = expanded if steering is None else unit_rows(kept * expanded + steering)
        asked, queries, phrase = steered, unit_rows(queries + steered - asked), None

    pulls = unit_rows(np.array([asked, (liked - centre).sum(axis=0), (disliked - centre).sum(axis=0)]))
    direction = (
        np.array([1, min(len(liked), 2), -_AVERSION * min(len(disliked) / _BELIEVED_DISLIKES, 1)]) @ pulls
    )
    direction = unit_rows(direction) if phrase and not len(liked) else background.damped(direction)

    space, usual = background.around(centre)
    as_regions = centre + _QUERY_REACH * background.spread * queries
    evidence = Evidence(space.prepare(as_regions), space.prepare(liked), space.prepare(disliked), usual)
    if phrase:
        ranker = learn(
            space, replace(evidence, direction=phrase.direction, scale=phrase.scale, text_weight=text_weight)
        )
    else:  # the direction steadies what is learned from the first few marks
        ranker = learn(space, replace(evidence, direction=direction))
        ranker = replace(ranker, sources=(*ranker.sources[:-1], ("neighbours", None)))
    return DetailRanker(background, direction, ranker)


def _expand(background: Background, neighbours: Neighbours, asked: Vector) -> tuple[Vector, Vector]:
    """Turn a direction towards its best matches and away from its look-alikes. Also give the latter's centre."""
    first = along(background, background.damped(asked))
    records = neighbours(first.probe, _LOOK_ALIKES.stop)
    scores, rows = first.match(records)

    matches, weights = records[_MATCHES], (scores[_MATCHES].clip(0) / _GOOD_MATCH) ** _MATCH_POWER
    parts = unit_rows(parts_in(background, matches, first.boxes(matches)) - background.mean)
    towards = unit_rows(asked + weights @ parts / max(weights.sum(), 2))

    look_alikes = rows[_LOOK_ALIKES][scores[_LOOK_ALIKES] < _GOOD_MATCH]
    away = background.spread * look_alikes.sum(axis=0) / (_LOOK_ALIKES.stop - _LOOK_ALIKES.start)
    return unit_rows(towards - away), background.mean + away
