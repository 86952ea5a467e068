"""Training a lens on many searches, and deciding whether it goes live."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from likelens.core.arrays import Indices, Progress, no_progress
from likelens.core.learning.lens.concepts import link_searches
from likelens.core.learning.lens.fit import fit_concepts
from likelens.core.learning.lens.model import Lens
from likelens.core.learning.lens.searches import (
    LabelledSearch,
    by_first_image,
    searches_from_labels,
    searches_from_pairs,
    usable_searches,
)
from likelens.core.learning.lens.selection import boldest, safe_blends, try_blends
from likelens.core.learning.lens.table import Fetch, gather_table
from likelens.core.learning.lens.untaught import untaught_folds
from likelens.core.learning.lens.validation import Trial, ValidationSet, beyond_chance, by_query
from likelens.core.learning.space.search_space import SearchSpace

__all__ = ["LabelledSearch", "Outcome", "searches_from_labels", "searches_from_pairs", "train_lens"]

LEAST_SEARCHES = 3
_BEYOND_CHANCE = 2.5
"""Standard deviations by which a lens must order the held-out marks better than chance."""
_SAME_IMAGES = "These searches mark the same few images. Search for other images, mark those, then retrain."


@dataclass(frozen=True)
class Outcome:
    """The result of a training."""

    lens: Lens | None
    """None when the new lens should not go live."""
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
    """Learn a lens, and return it if it ranks held-out searches better than `live` and harms no others.

    `searches` and their marks come oldest first; `background` holds the keys of random images.
    """
    searches = usable_searches(searches)
    if len(by_first_image(searches)) < LEAST_SEARCHES:
        return _too_few(searches)
    table = gather_table(searches, background, fetch, live, rng)
    located = usable_searches([table.locate(search) for search in searches])
    queries, report, digests = len(by_first_image(located)), _counts(located), table.digests(located)
    if queries < LEAST_SEARCHES:
        return _too_few(located)
    concepts = link_searches(located)
    progress(0.1)

    if live.lens and not len(live.lens.taught):  # an upgraded lens, which may know any of the searches
        live = SearchSpace(live.transform)
    known = np.isin(digests, live.lens.taught if live.lens else digests[:0])
    taught, fresh = ([located[place] for place in np.flatnonzero(kind)] for kind in (known, ~known))
    if stale := len(by_first_image(fresh)) < LEAST_SEARCHES:
        taught, fresh = [], located
    if not concepts or len(concepts[0].members) < 2:
        return Outcome(None, _SAME_IMAGES, report)

    validation = ValidationSet(table, fetch, live, concepts, rng)
    fit = fit_concepts(table, concepts, np.arange(len(table.rows)), rng)
    progress(0.3)
    safe = safe_blends(
        table, fit, untaught_folds(table, concepts, fit.codes.similarity, validation, rng), queries
    )
    progress(0.6)
    trials, tried = try_blends(taught, fresh, table, validation, list(safe), rng)
    if not trials:
        return Outcome(None, _SAME_IMAGES, report)

    old = float(by_query(trials, [trial.precision(trial.live) for trial in trials]).mean())
    chosen = boldest(tried, old)
    new, effect = float(chosen.precisions.mean()), safe[chosen.blend]
    sureness = beyond_chance(trials, chosen.distances)
    report["held_out"] = {"searches": len(trials), "live": old, "new": new, "beyond_chance": sureness}
    report["untaught"] = effect and asdict(effect)
    figures = f"{len(trials)} held-out searches (average precision {new:.3f} against {old:.3f})"
    if new <= old or sureness < _BEYOND_CHANCE:
        return Outcome(None, _why_not(trials, sureness, stale, figures), report)
    if effect and not effect.is_harmless:
        reason = "The new lens would harm subjects that it was not taught. Mark more searches, then retrain."
        return Outcome(None, reason, report)

    embedder, examples = table.widen(fit.embedder), table.scaling.apply(fetch(table.keys[fit.examples]))
    lens = Lens(
        table.scaling,
        embedder,
        chosen.blend,
        fit.codes,
        examples.astype(np.float16),
        fit.example_scores,
        digests,
    )
    report |= asdict(chosen.blend) | {
        "concepts": len(concepts),
        "rounds": fit.rounds,
        "width": lens.width,
        "groups": dict(zip(live.transform.layout.columns, fit.group_weights.tolist(), strict=True)),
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
