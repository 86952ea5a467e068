"""Choosing how far to trust a lens: as far as untaught subjects allow and held-out searches support."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from likelens.core.arrays import Matrix, Vector
from likelens.core.learning.lens.blend import Blend
from likelens.core.learning.lens.concepts import link_searches
from likelens.core.learning.lens.fit import Fit, fit_concepts
from likelens.core.learning.lens.searches import LabelledSearch, by_first_image
from likelens.core.learning.lens.table import Table
from likelens.core.learning.lens.untaught import Effect, UntaughtFold, effect_of
from likelens.core.learning.lens.validation import Trial, ValidationSet, by_query

_MOST_QUERIES = 400
"""That are held out, over all the folds."""
_MOST_REPEATS = 3
_HALF_TRUST = 5
"""With this many searches, a lens may take half of the distance."""
_GENERAL_SHARES = (0.92, 0.5)
_CARRIES_OVER = 0.02
"""What the directions must add to the average precision of untaught subjects, to be used for all queries."""
_THRESHOLDS = (0.75, 0.7, 0.65, 0.6, 0.55, 0.5, 0.4, 0.3)
_LEEWAY = 0.35
"""How far the threshold may fall where the concepts cover the collection. The less they cover, the more
untaught subjects there are that the folds say nothing of. Directions that carry over make up for those."""
_SPARSE = 1 / 3
"""Below this coverage, wrong recognitions outweigh all that the untaught gain, except at the highest thresholds."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A blend, and how it did on the held-out searches."""

    blend: Blend
    distances: list[Matrix]
    """Of each trial."""
    precisions: Vector
    """Of each held-out query."""


def safe_blends(
    table: Table, fit: Fit, folds: Sequence[UntaughtFold], queries: int
) -> Mapping[Blend, Effect | None]:
    """List blends, boldest first, each with the lowest threshold at which it does no harm.

    The last is the most cautious, and is listed even if it does harm. The number of `queries` bounds the share.
    """
    totals = fit.codes.memberships(fit.codes.encode(fit.scores[table.background])).sum(axis=1)
    coverage, largest = float(np.mean(totals > 0.5)), queries / (queries + _HALF_TRUST)
    local = Blend(min(max(0.5 * coverage, 0.1), largest), general=False, threshold=_THRESHOLDS[0])
    if not folds:
        return {local: None}

    least = _THRESHOLDS[1] if coverage < _SPARSE else _THRESHOLDS[0] - _LEEWAY * coverage - 0.025

    def lowered(blend: Blend, effect: Effect) -> tuple[Blend, Effect]:
        for threshold in _THRESHOLDS[1:] if effect.is_harmless else ():
            lower = replace(blend, threshold=threshold)
            if threshold < least and not blend.general:
                break
            if not (then := effect_of(lower, folds, coverage)).is_harmless:
                break
            blend, effect = lower, then
        return blend, effect

    found, needed = [], effect_of(replace(local, share=min(0.5, largest)), folds, 1).gain + _CARRIES_OVER
    for share in _GENERAL_SHARES:
        general = Blend(min(share, largest), general=True, threshold=1)
        effect = effect_of(general, folds, coverage)
        if effect.is_harmless and effect.gain > needed:
            found += [lowered(general, effect), (general, effect)]
    if not (cautious := effect_of(local, folds, coverage)).is_harmless:
        local = replace(local, share=local.share / 5)
        cautious = effect_of(local, folds, coverage)
    return dict([*found, lowered(local, cautious)])


def try_blends(
    taught: Sequence[LabelledSearch],
    fresh: Sequence[LabelledSearch],
    table: Table,
    validation: ValidationSet,
    blends: Sequence[Blend],
    rng: np.random.Generator,
) -> tuple[list[Trial], list[Candidate]]:
    """Cross-validate over the `fresh` searches. The `taught` ones, which the live lens knows, are never held out.

    A fold that is left with no similar pair is dropped.
    """
    groups = by_first_image(fresh)
    count = min(len(groups), 5 if len(groups) <= 15 else 3 if len(groups) < 3 * _MOST_QUERIES else 1)
    order = rng.permutation(len(groups))[:_MOST_QUERIES]
    trials: list[Trial] = []
    distances: dict[Blend, list[Matrix]] = {blend: [] for blend in blends}
    for fold in range(count):
        held = [groups[place] for place in order[fold::count]]
        own = [validation.trial(search) for group in held for search in group[:_MOST_REPEATS]]
        probes = {row for trial in own for row in trial.probes.tolist()}
        withheld = {search for group in held for search in group}
        searches = [*taught, *(search.without(probes) for search in fresh if search not in withheld)]
        concepts = link_searches(searches)
        if concepts and len(concepts[0].members) > 1:
            shown = [np.setdiff1d(table.background, list(probes)), *(search.images for search in searches)]
            fit = fit_concepts(table, concepts, np.unique(np.concatenate(shown)), rng)
            trials += own
            for blend, found in distances.items():
                found += [trial.under(fit, blend) for trial in own]
    return trials, [
        Candidate(blend, found, by_query(trials, list(map(Trial.precision, trials, found))))
        for blend, found in distances.items()
        if trials
    ]


def boldest(candidates: Sequence[Candidate], live: float) -> Candidate:
    """Choose the first candidate that beats the `live` precision and is not clearly worse than the best.

    Marks favour the distance that found them, so the best on the marks is too cautious.
    """
    candidates = [candidate for candidate in candidates if candidate.precisions.mean() > live] or candidates
    best = max(candidates, key=lambda candidate: float(candidate.precisions.mean()))
    shortfalls = (best.precisions - candidate.precisions for candidate in candidates)
    return next(
        candidate
        for candidate, short in zip(candidates, shortfalls, strict=True)
        if short.mean() <= short.std() / np.sqrt(len(short))
    )
