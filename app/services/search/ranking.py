"""Learning a scorer from a search and its marks, and finding the best images that it has not shown yet."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from likelens.app.index.details.matches import DetailMatches
from likelens.app.index.filters.clauses import Condition, Filter, group_of
from likelens.app.index.searchable import Hit, Searchable, ranked, records_of
from likelens.app.runtime import Runtime
from likelens.app.services.duplicates.management import first_copies
from likelens.app.services.search.details import learn_details
from likelens.app.services.search.exposures import one_per_exposure
from likelens.app.services.search.words import phrase_of
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.feedback.searches import Search, SearchOptions
from likelens.app.tracing import Stage
from likelens.core.arrays import Indices, Matrix
from likelens.core.errors import BadInput
from likelens.core.learning.feedback.learner import Evidence, Ranker, learn
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.retrieval.scan import Scorer
from likelens.core.words import Phrase

_SUGGESTED_FROM = 200


class NothingLiked(Exception):
    """The search's own images have been deleted or marked irrelevant, and no other is marked relevant."""


@dataclass(frozen=True)
class Ranking:
    """A scorer, with the snapshot that it was learned on."""

    snapshot: Searchable
    scorer: Scorer
    keys: Mapping[str, Sequence[int | None]]
    """The image behind each row of the evidence, by kind. None stands for an upload, a crop or a vector."""
    parts: DetailMatches | None = field(default=None, kw_only=True)
    """In a detail search: what boxes the images' matching parts."""
    evidence: Evidence | None = field(default=None, kw_only=True)
    """What the boosted learner was given."""

    def explain(self, hits: Sequence[Hit]) -> list[dict[str, Any]]:
        """Say for each hit which examples and features made its score."""
        assert isinstance(self.scorer, Ranker)
        used = np.array([key for keys in self.keys.values() for key in keys if key is not None], np.int64)
        ids = {key: record.id for key, record in self.snapshot.records(used).items()}
        explanations = self.scorer.explain(
            self.snapshot.rows(np.array([hit.key for hit in hits], np.int64))[1]
        )
        for explanation in explanations:
            for example in explanation["examples"]:
                index = example.pop("index")
                key = None if index is None else self.keys[example["kind"]][index]
                example["id"] = None if key is None else ids[key]
        for explanation, hit in zip(explanations, hits, strict=True):
            if self.parts and hit.key in self.parts.verified:
                add_part(explanation, "verified", self.parts.verified[hit.key][1])
        return explanations


def add_part(explanation: dict[str, Any], name: str, part: float) -> None:
    """Add to an explanation a bonus that no example or feature gave."""
    explanation["groups"].append({"group": name, "measure": "match", "part": part})
    explanation["examples"].append({"kind": name, "id": None, "part": part})
    for parts in (explanation["groups"], explanation["examples"]):
        parts.sort(key=lambda each: -abs(each["part"]))


def check_method(search: Search, options: SearchOptions) -> bool:
    """Tell whether the method is `boosted`. Raises `BadInput` if it is not, but the search needs it."""
    if not options.get("measure") and options.get("method") != "paper":
        return True
    if search.finds_details:
        raise BadInput("Only the `boosted` method matches details. Leave out `method` and `measure`.")
    if search.direction or any(map(options.get, ("unlike_text", "keywords", "explain", "suggest"))):
        raise BadInput(
            "Only the `boosted` method takes a text, keywords, a bare embedding, `explain` or `suggest`."
        )
    return False


def learn_ranking(
    runtime: Runtime,
    collection: Collection,
    search: Search,
    marks: Mapping[int, bool],
    options: SearchOptions,
) -> Ranking:
    """Learn a scorer from the query and its marks.

    `marks` map keys to relevance, oldest first. A mark overrides the query's `like` and `unlike`.
    """
    is_boosted = check_method(search, options)
    if search.finds_details:
        if (learned := learn_details(runtime, collection, search, _evidence_keys(search, marks))) is None:
            raise NothingLiked
        matches, keys = learned
        return Ranking(matches, matches.ranker.ranker, keys, parts=matches)
    with Stage("index"):
        indexes = runtime.indexes
        search_space, snapshot = (
            indexes.snapshot(collection) if is_boosted else (None, indexes.raw_snapshot(collection))
        )
    with Stage("learn"):
        phrase = phrase_of(runtime, collection, search)
        has_both = phrase and search.text and (search.examples or search.vector)
        words = runtime.text_encoder(collection).words(search.text or "") if has_both else None
        return _learn(search_space, snapshot, search, marks, options.get("measure"), phrase, words)


def _evidence_keys(search: Search, marks: Mapping[int, bool]) -> dict[str, list[int]]:
    return {
        "query": [key for key in search.examples if marks.get(key, True)],
        "relevant": [key for key, relevant in marks.items() if relevant and key not in search.examples],
        "irrelevant": [key for key in search.unlike_keys if key not in marks]
        + [key for key, relevant in marks.items() if not relevant],
    }


def _learn(
    search_space: SearchSpace | None,
    snapshot: Searchable,
    search: Search,
    marks: Mapping[int, bool],
    measure: str | None,
    phrase: Phrase | None,
    words: Matrix | None,
) -> Ranking:
    keys: dict[str, list[int | None]] = {}
    rows: dict[str, Matrix] = {}
    for kind, listed in _evidence_keys(search, marks).items():
        found, rows[kind] = snapshot.rows(np.array(listed, np.int64))
        keys[kind] = found.tolist()
    direction = np.frombuffer(search.direction, "<f4") if search.direction else None
    has_one_example = (
        sum(map(len, keys.values())) + bool(search.vector) + bool(search.direction or phrase) == 1
    )
    if search.vector:
        raw = np.frombuffer(search.vector, "<f4")[None]
        rows["query"] = np.concatenate(
            [rows["query"], search_space.prepare(raw, plain=has_one_example) if search_space else raw]
        )
        keys["query"].append(None)
    steers_keywords = phrase is not None and "keywords" in search.options
    if direction is None and not (keys["query"] or keys["relevant"] or steers_keywords):
        raise NothingLiked

    if search_space:
        direction, scale = phrase or (direction, None)
        needs_background = not has_one_example and (search_space.lens is not None or direction is not None)
        background = snapshot.background if needs_background else rows["query"][:0]
        weight = search.options.get("text_weight", Evidence.text_weight)
        evidence = Evidence(
            rows["query"], rows["relevant"], rows["irrelevant"], background, direction, scale, weight, words
        )
        return Ranking(snapshot, learn(search_space, evidence), keys, evidence=evidence)
    liked = np.concatenate([rows["query"], rows["relevant"]])
    if measure:
        from likelens.core.learning.feedback.by_measure import rank_by_measure

        return Ranking(
            snapshot, rank_by_measure(measure, liked, rows["irrelevant"], snapshot.background), keys
        )
    from likelens.core.learning.paper.learner import learn_paper

    return Ranking(snapshot, learn_paper(liked, rows["irrelevant"], snapshot.background), keys)


def next_hits(
    runtime: Runtime,
    ranking: Ranking,
    options: SearchOptions,
    conditions: Filter,
    hidden: Indices,
    shown: Indices,
    count: int,
    own: Sequence[int],
) -> list[Hit]:
    """Return the best `count` images that are neither `hidden` nor `shown`, or all that there are.

    With `group_by`, the groups of the search's `own` images count as shown.
    """
    left_out = np.concatenate([hidden, shown])
    wanted = count
    while True:
        if options.get("group_by"):
            seen = np.concatenate([np.array(own, np.int64), shown])
            found = _best_of_groups(ranking, conditions, left_out, seen, options, wanted)
        else:
            found = ranking.snapshot.best(ranking.scorer, conditions, left_out, wanted)
        hits = [hit for hit in found if "min_score" not in options or hit.score >= options["min_score"]]
        is_all = len(hits) < wanted
        # An exposure's two files rank close together, so long paging need not look at all that it has shown.
        hits = one_per_exposure(runtime, ranking.snapshot, np.concatenate([hidden, shown[-2_000:]]), hits)
        if options.get("collapse_copies"):
            kept = first_copies(runtime, left_out.tolist() + [hit.key for hit in hits])
            hits = [hit for hit in hits if hit.key in kept]
        if is_all or len(hits) >= count:
            return hits[:count]
        wanted *= 4


def most_informative(
    ranking: Ranking, options: SearchOptions, conditions: Filter, left_out: Indices
) -> list[Hit]:
    """Choose the images whose marks would teach most: well ranked, but near the decision boundary."""
    assert isinstance(ranking.scorer, Ranker)
    if not (hits := ranking.snapshot.best(ranking.scorer, conditions, left_out, _SUGGESTED_FROM)):
        return []
    keys, rows = ranking.snapshot.rows(np.array([hit.key for hit in hits], np.int64))
    by_key = {hit.key: hit for hit in hits}
    return [by_key[key] for key in keys[ranking.scorer.informative(rows, options["suggest"])].tolist()]


def _best_of_groups(
    ranking: Ranking,
    conditions: Filter,
    left_out: Indices,
    shown: Indices,
    options: SearchOptions,
    count: int,
) -> list[Hit]:
    """Return the best image of each of the best `count` groups not yet shown.

    An image without the field is a group of its own.
    """
    snapshot, field, hits = ranking.snapshot, options["group_by"], list[Hit]()
    seen = {group_of(record.get(field)) for record in snapshot.records(shown).values()} - {None}
    wanted, narrowed = count, conditions
    while True:
        taken = np.array([hit.key for hit in hits], np.int64)
        found = snapshot.best(ranking.scorer, narrowed, np.concatenate([left_out, taken]), wanted)
        for hit, record in zip(found, records_of(found), strict=True):
            if (group := group_of(record.get(field))) not in seen:
                hits.append(hit)
                seen |= {group} - {None}
        if len(found) < wanted or len(hits) >= count or found[-1].score < options.get("min_score", -math.inf):
            return ranked(hits)[:count]
        if wanted < 16 * count or not snapshot.can_filter_groups:
            wanted *= 4
        else:  # the groups are large, and looking ever deeper would read the whole collection
            narrowed = (*conditions, Condition(field, "not_in", frozenset(seen), on_groups=True))
