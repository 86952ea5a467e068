"""Fitting every measure and training every learner on template searches whose answers are known."""

from collections.abc import Iterator, Sequence

import numpy as np

from likelens.core.arrays import Indices, Matrix
from likelens.core.evaluation.classify import closeness
from likelens.core.evaluation.matching.distboost import train_distboost
from likelens.core.evaluation.matching.templates import (
    Matcher,
    Searches,
    best_candidates,
    measure_matcher,
    similarity_matcher,
)
from likelens.core.evaluation.results import Result
from likelens.core.learning.pairs import Pairs
from likelens.core.learning.paper.learner import train_paper
from likelens.core.learning.similarity.learner import Similarity, learn_from_pairs
from likelens.core.measures.fit import Fit, fit_measure
from likelens.core.measures.table import get_measure, measure_names

FITTED_SEARCHES = 250
PAPER_SEARCHES = 3000
FIRST_RIVALS = 3
BASELINES = 10
MINED_SEARCHES = (1000, 1000, 2000)
"""How many searches are gone through for rivals, before each retraining."""


def fit_measures(train: Searches) -> Iterator[Fit]:
    """Every measure of the table, at the parameter with the least chi-square on some training searches."""
    some = train.take(np.arange(len(train.queries))[:: -(-len(train.queries) // FITTED_SEARCHES)])
    for name in measure_names():
        yield fit_measure(
            get_measure(name),
            some.candidates[some.answers].astype(float),
            some.queries.astype(float),
            lambda trial: some.candidates[measure_matcher(trial, train.queries)(some)].astype(float),
        )


def chi_square_result(dataset: str, fits: Sequence[Fit]) -> Result:
    """One measure's mean chi-square over its fits, with the parameter of each."""
    mean = float(np.mean([fit.chi_square for fit in fits]))
    return Result(dataset, fits[0].measure.name, "chi_square", mean, parameter=parameter_of(fits))


def parameter_of(fits: Sequence[Fit]) -> str | None:
    found = [fit.measure.parameter for fit in fits if fit.measure.parameter]
    return f"{found[0].symbol}={', '.join(f'{one.value:g}' for one in found)}" if found else None


def learn_boosted(train: Searches, rng: np.random.Generator) -> Similarity:
    """Nearly all wrong candidates are easy, so the learner is retrained on those that it liked best."""
    asked, rivals = _random_rivals(train, FIRST_RIVALS, rng)
    unmined = rng.permutation(len(train.queries))
    for count in MINED_SEARCHES:
        mined, unmined = unmined[:count], np.roll(unmined, -count)
        model = learn_from_pairs(*_pairs(train, asked, rivals), rng)
        liked = best_candidates(train.take(mined), model.compare, model.embed, BASELINES)
        asked, rivals = np.r_[asked, mined.repeat(BASELINES)], np.r_[rivals, liked.ravel()]
    return learn_from_pairs(*_pairs(train, asked, rivals), rng)


def paper_matcher(train: Searches, rng: np.random.Generator) -> Matcher:
    """L1 breaks the many ties in H. Rivals are random: on hard ones the stumps did worse."""
    some = train.take(rng.permutation(len(train.queries))[:PAPER_SEARCHES])
    model = train_paper(*_pairs(some, *_random_rivals(some, BASELINES, rng)))
    tie_break = closeness("l1", some.queries.astype(float))
    return similarity_matcher(lambda x, m: model.similarity(x, m) + 1e-9 * tie_break(x, m))


def distboost_matcher(train: Searches, rng: np.random.Generator) -> Matcher:
    some = train.take(rng.permutation(len(train.queries))[:PAPER_SEARCHES])
    model = train_distboost(*_pairs(some, *_random_rivals(some, 1, rng)), rng)
    return similarity_matcher(model.compare, model.embed)


def _random_rivals(train: Searches, count: int, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """Queries, each `count` times over, and a candidate from each one's own search."""
    asked = np.arange(len(train.queries)).repeat(count)
    return asked, rng.integers(train.spans[asked, 0], train.spans[asked, 1])


def _pairs(train: Searches, asked: Indices, rivals: Indices) -> tuple[Matrix, Pairs]:
    """Each query with its answer, and with those of its rivals that would be misses."""
    wrong, count = ~train.take(asked).hits(rivals), len(train.queries)
    named, at = np.unique(np.r_[train.answers, rivals[wrong]], return_inverse=True)
    rows = np.vstack([train.queries, train.candidates[named]]).astype(np.float32)
    return rows, Pairs(count + at, np.r_[np.arange(count), asked[wrong]], np.arange(len(at)) < count)
