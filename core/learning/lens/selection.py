"""Cross-validation over searches: when to stop boosting, whether concepts help, and how far to trust the lens."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Matrix, Vector
from likelens.core.learning.lens.concepts import link_searches
from likelens.core.learning.lens.fit import STOPS, Learner
from likelens.core.learning.lens.searches import LabelledSearch, by_first_image
from likelens.core.learning.lens.table import Table
from likelens.core.learning.lens.validation import Trial, ValidationSet, by_query

_MOST_QUERIES = 400
"""That are held out, over all the folds."""
_MOST_REPEATS = 3
_HALF_TRUST = 5
"""With this many searches, a lens may take half of the distance."""
_LARGEST_SHARE = 0.96
_SHARES = (1, 0.75, 0.4)
"""That are tried, as parts of the largest that the number of searches allows."""
_HARM = 4
"""A query's loss outweighs a gain this many times as large: one group of users must not pay for another."""


@dataclass(frozen=True, eq=False)
class Fold:
    learner: Learner
    trials: list[Trial]
    """Searches that the learner was not shown."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A recipe for the lens, and how it did in the folds."""

    rounds: int
    concepts: bool
    share: float
    distances: list[Matrix]
    """Of each trial."""
    precisions: Vector
    """Of each held-out query."""
    safe: bool
    """Whether its gains over no lens at all outweigh its losses, or it has the smallest share."""


def make_folds(
    taught: Sequence[LabelledSearch],
    fresh: Sequence[LabelledSearch],
    table: Table,
    validation: ValidationSet,
    rng: np.random.Generator,
) -> list[Fold]:
    """Only `fresh` searches are held out. The `taught` ones, which the live lens knows, stay whole in each fold.

    A fold that is left with no similar pair is dropped.
    """
    groups = by_first_image(fresh)
    count = min(len(groups), 5 if len(groups) <= 15 else 3 if len(groups) < 3 * _MOST_QUERIES else 1)
    order, folds = rng.permutation(len(groups))[:_MOST_QUERIES], []
    for fold in range(count):
        held = [groups[place] for place in order[fold::count]]
        trials = [validation.trial(search) for group in held for search in group[:_MOST_REPEATS]]
        probes = {row for trial in trials for row in trial.probes.tolist()}
        withheld = {search for group in held for search in group}
        concepts = link_searches([*taught, *(s.without(probes) for s in fresh if s not in withheld)])
        if concepts and len(concepts[0].members) > 1:
            hidden = sorted(probes.difference(*(search.images.tolist() for search in taught)))
            folds.append(Fold(Learner(table, concepts, np.array(hidden, dtype=np.int64), rng), trials))
    return folds


def choose(folds: Sequence[Fold], table: Table, queries: int, live: float) -> Candidate:
    """The marks flatter the live distance, whose mean precision is `live`. So the boldest recipe wins that
    beats it and is not clearly worse than the best. The number of `queries` in all bounds the share.
    """
    share = min(queries / (queries + _HALF_TRUST), _LARGEST_SHARE)
    trials = [trial for fold in folds for trial in fold.trials]
    bare = by_query(trials, [trial.precision(trial.bare) for trial in trials])

    def tried(rounds: int, concepts: bool) -> list[Candidate]:
        seen: list[Matrix] = []
        for fold in folds:
            embedded = fold.learner.embedder(rounds, concepts).apply(table.rows)
            seen += [trial.under_lens(embedded) for trial in fold.trials]
        found = []
        for part in (share * part for part in _SHARES):
            mixed = [(1 - part) * trial.bare + part * own for trial, own in zip(trials, seen, strict=True)]
            precisions = by_query(trials, list(map(Trial.precision, trials, mixed)))
            gains = precisions - bare
            safe = part == share * _SHARES[-1] or np.where(gains > 0, gains, _HARM * gains).sum() > 0
            found.append(Candidate(rounds, concepts, part, mixed, precisions, bool(safe)))
        return found

    plain = tried(STOPS[0], concepts=False)
    for rounds in STOPS[1:]:
        longer = tried(rounds, concepts=False)
        if not _clearly_better(longer[0], plain[0], errors=1):
            break
        plain = longer
    safe = [candidate for candidate in tried(plain[0].rounds, concepts=True) + plain if candidate.safe]
    candidates = [candidate for candidate in safe if candidate.precisions.mean() > live] or safe
    best = max(candidates, key=lambda candidate: float(candidate.precisions.mean()))
    return next(candidate for candidate in candidates if not _clearly_better(best, candidate, errors=2))


def _clearly_better(one: Candidate, other: Candidate, errors: float) -> bool:
    """Whether `one` gains by more than so many standard errors."""
    gains = one.precisions - other.precisions
    return bool(gains.mean() > errors * gains.std() / np.sqrt(len(gains)))
