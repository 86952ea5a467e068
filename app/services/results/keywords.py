"""Searching by keywords: alone, or fused with what the pictures and the marks say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from likelens.app.index.fused import Fused
from likelens.app.index.searchable import Hit, records_of
from likelens.app.runtime import Runtime
from likelens.app.schemas.keys import Key
from likelens.app.services.results.confinement import visible_metadata
from likelens.app.services.results.public_keywords import match_visible
from likelens.app.services.search.ranking import NothingLiked, Ranking, add_part, check_method, learn_ranking
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.images import known_keys
from likelens.app.storage.queries.content.keywords import find_keys
from likelens.app.storage.queries.feedback.searches import Search, SearchOptions
from likelens.app.tracing import Stage
from likelens.core.keywords import fusion
from likelens.core.keywords.excerpts import excerpts
from likelens.core.keywords.matching import Level, match
from likelens.core.keywords.terms import with_file_name
from likelens.core.learning.feedback.learner import Evidence, learn
from likelens.core.learning.feedback.rankers import FlatRanker


@dataclass(frozen=True)
class KeywordRanking(Ranking):
    """A ranking in which the matches of keywords get a bonus."""

    snapshot: Fused
    keywords: str
    caller: Key

    def explain(self, hits: Sequence[Hit]) -> list[dict[str, Any]]:
        """Say what made each score, with the bonus as one more part."""
        explanations = super().explain(hits)
        for explanation, bonus in zip(
            explanations, self.snapshot.bonus_of([hit.key for hit in hits]), strict=True
        ):
            if bonus:
                add_part(explanation, "keywords", bonus)
        return explanations

    def matched(self, hits: Sequence[Hit]) -> list[dict[str, str] | None]:
        """Say where each hit has the keywords. None for one that is no match."""
        return [
            None
            if bonus is None
            else excerpts(
                self.keywords,
                record.id,
                visible_metadata(self.caller, with_file_name(record.metadata, record.file_info)),
            )
            for record, bonus in zip(
                records_of(hits), self.snapshot.bonus_of([hit.key for hit in hits]), strict=True
            )
        ]


def rank_with_keywords(
    runtime: Runtime,
    collection: Collection,
    search: Search,
    marks: Mapping[int, bool],
    options: SearchOptions,
    caller: Key,
) -> KeywordRanking:
    """Learn a ranking for a search with keywords. While nothing is liked, it holds only their matches."""
    check_method(search, options)
    keywords = search.options["keywords"]
    with Stage("keywords"):
        if caller.is_public:
            levels = match_visible(runtime, collection, caller, keywords)
        else:
            levels = runtime.keyword_matches.get(
                (collection.uid, collection.change, keywords), partial(_match, runtime, collection, keywords)
            )
    try:
        visual = learn_ranking(runtime, collection, search, marks, options)
    except NothingLiked:
        visual = _from_dislikes(runtime, collection, search, marks)
        return KeywordRanking(
            Fused(visual.snapshot, levels, True), visual.scorer, visual.keys, keywords, caller
        )

    weight = _weight(search, marks, levels)
    background = visual.snapshot.background
    spread = float(visual.scorer.score(background).std()) if len(background) else 0.0
    added = zip(
        fusion.bonuses(levels, keywords, collection.size, spread, weight).tolist(), levels, strict=True
    )
    merged = [
        (bonus, np.sort(np.concatenate([level.keys for _, level in alike]), kind="stable"))
        for bonus, alike in groupby(added, itemgetter(0))
    ]
    return KeywordRanking(
        Fused(visual.snapshot, merged, False),
        visual.scorer,
        visual.keys,
        keywords,
        caller,
        parts=visual.parts,
    )


def _weight(search: Search, marks: Mapping[int, bool], levels: list[Level]) -> float:
    """Choose how much the keywords count. That falls with each match marked irrelevant, and each other one relevant."""
    has_other_text = search.direction and search.text != search.options["keywords"]
    if search.like_keys or search.vector or has_other_text:
        weight = fusion.BESIDE_PICTURES
    else:
        weight = fusion.BESIDE_MARKS if any(marks.values()) else fusion.AS_THE_QUERY
    is_match, is_relevant = np.zeros(len(marks), bool), np.array(list(marks.values()), bool)
    for level in levels if marks else ():
        is_match |= np.isin(list(marks), level.keys)
    return weight * float((1 + np.sum(is_match & is_relevant)) / (1 + np.sum(is_match | is_relevant)))


def _match(runtime: Runtime, collection: Collection, keywords: str) -> list[Level]:
    with runtime.database.snapshot() as connection:
        with_that_id = known_keys(connection, collection, [keywords]).values()
        return match(keywords, partial(find_keys, connection, collection.id), collection.size, with_that_id)


def _from_dislikes(
    runtime: Runtime, collection: Collection, search: Search, marks: Mapping[int, bool]
) -> Ranking:
    """Learn a ranking that only steers away from the irrelevant images. Without any, all images score 0."""
    space, snapshot = runtime.indexes.snapshot(collection)
    keys, rows = snapshot.rows(np.array(list(dict.fromkeys([*search.unlike_keys, *marks])), np.int64))
    if not len(keys):
        return Ranking(snapshot, FlatRanker(space, rows, np.zeros(0), space.prior, ()), {})
    scorer = learn(space, Evidence(rows[:0], rows[:0], rows, snapshot.background))
    return Ranking(snapshot, scorer, {"irrelevant": keys.tolist()})
