"""Learn a lens from many searches, and decide on held-out searches whether it deserves to go live."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from likelens.core.arrays import Indices, Progress, no_progress
from likelens.core.learning.lens.concepts import link_searches
from likelens.core.learning.lens.fit import Learner
from likelens.core.learning.lens.model import Lens
from likelens.core.learning.lens.searches import (
    LabelledSearch,
    by_first_image,
    searches_from_labels,
    searches_from_pairs,
    usable_searches,
)
from likelens.core.learning.lens.selection import choose, make_folds
from likelens.core.learning.lens.table import Fetch, gather_table
from likelens.core.learning.lens.validation import Trial, ValidationSet, beyond_chance, by_query
from likelens.core.learning.space.search_space import SearchSpace

__all__ = ["LabelledSearch", "Outcome", "searches_from_labels", "searches_from_pairs", "train_lens"]

LEAST_SEARCHES = 3
_BEYOND_CHANCE = 2.5
"""Standard deviations by which a lens must order the held-out marks better than chance."""


@dataclass(frozen=True)
class Outcome:
    lens: Lens | None
    """None when the new lens does not beat the live distance."""
    reason: str
    """A sentence or two for the user."""
    report: dict[str, Any]
    """Counts, and the held-out figures where it came to a trial. Ready for JSON."""


def train_lens(
    searches: Sequence[LabelledSearch],
    fetch: Fetch,
    background: Indices,
    live: SearchSpace,
    rng: np.random.Generator,
    progress: Progress = no_progress,
) -> Outcome:
    """Learn a lens, and return it if it ranks held-out searches better than `live` does.

    `searches` and their marks come oldest first; `background` holds the keys of random images.
    """
    searches = usable_searches(searches)
    if len(by_first_image(searches)) < LEAST_SEARCHES:
        return _too_few(searches)
    table = gather_table(searches, background, fetch, live.transform.layout, rng)
    located = usable_searches([table.locate(search) for search in searches])
    queries, report, digests = len(by_first_image(located)), _counts(located), table.digests(located)
    if queries < LEAST_SEARCHES:
        return _too_few(located)
    concepts = link_searches(located)
    progress(0.15)

    known = np.isin(digests, live.lens.taught if live.lens else digests[:0])
    taught, fresh = ([located[place] for place in np.flatnonzero(kind)] for kind in (known, ~known))
    if stale := len(by_first_image(fresh)) < LEAST_SEARCHES:
        taught, fresh = [], located
    folds = make_folds(
        taught, fresh, table, ValidationSet(table, fetch, live, concepts, background, rng), rng
    )
    if not folds or not concepts:
        reason = "These searches mark the same few images. Search for other images, mark those, then retrain."
        return Outcome(None, reason, report)
    progress(0.4)

    trials = [trial for fold in folds for trial in fold.trials]
    old = float(by_query(trials, [trial.precision(trial.live) for trial in trials]).mean())
    chosen = choose(folds, table, queries, old)
    del folds
    new = float(chosen.precisions.mean())
    sureness = beyond_chance(trials, chosen.distances)
    report["held_out"] = {"searches": len(trials), "live": old, "new": new, "beyond_chance": sureness}
    figures = f"{len(trials)} held-out searches (average precision {new:.3f} against {old:.3f})"
    if new <= old or sureness < _BEYOND_CHANCE:
        return Outcome(None, _why_not(trials, sureness, stale, figures), report)
    progress(0.75)

    learner = Learner(table, concepts, table.keys[:0], rng)
    lens = Lens(
        table.scaling, table.widen(learner.embedder(chosen.rounds, chosen.concepts)), chosen.share, digests
    )
    report |= {
        "concepts": len(concepts),
        "rounds": chosen.rounds,
        "share": chosen.share,
        "width": lens.width,
        "groups": dict(zip(live.transform.layout.columns, learner.group_weights.tolist(), strict=True)),
    }
    progress(1)
    return Outcome(lens, f"The new lens beats the live distance on {figures}.", report)


def _counts(searches: Sequence[LabelledSearch]) -> dict[str, Any]:
    return {"searches": len(searches), "marks": sum(len(s.relevant) + len(s.irrelevant) for s in searches)}


def _too_few(searches: Sequence[LabelledSearch]) -> Outcome:
    count = len(by_first_image(searches))
    reason = (
        f"A lens needs at least {LEAST_SEARCHES} searches for different images, each with a relevant mark, "
        f"and there {'is' if count == 1 else 'are'} {count}. Mark a page in 10 to 30 searches, then retrain."
    )
    return Outcome(None, reason, _counts(searches))


def _why_not(trials: Sequence[Trial], sureness: float, stale: bool, figures: str) -> str:
    if stale:
        return (
            "The live lens already knows all or nearly all of these marks, and the new one is not clearly "
            f"better on {figures}. Mark {LEAST_SEARCHES} or more new searches, then retrain."
        )
    if not any(trial.irrelevant for trial in trials):
        return (
            f"The new lens is not clearly better than the live distance on {figures}, in which nothing is "
            "marked irrelevant. Mark the wrong results too, then retrain."
        )
    if sureness < _BEYOND_CHANCE:
        return (
            f"The marks are too few or too mixed to tell the new lens from chance on {figures}. Mark more "
            'searches with one meaning of "similar", keep other meanings in lenses of their own, then retrain.'
        )
    return (
        f"The new lens does not beat the live distance on {figures}. "
        "Mark more searches, above all ones whose first page has wrong results, then retrain."
    )
