"""Fitting every measure and training every learner on template searches whose answers are known."""

from collections.abc import Iterator, Sequence

import numpy as np

from likelens.core.arrays import Indices, Matrix
from likelens.core.evaluation.classify import measure_similarity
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
from likelens.core.learning.similarity.from_pairs import PairSimilarity, learn_from_pairs
from likelens.core.measures.fit import Fit, fit_measure
from likelens.core.measures.table import get_measure, measure_names

FITTED_SEARCHES = 250
PAPER_SEARCHES = 3000
FIRST_NEGATIVES = 3
NEGATIVES = 10
MINED_SEARCHES = (1000, 1000, 2000)
"""How many searches are mined for hard negatives before each retraining."""


def fit_measures(train: Searches) -> Iterator[Fit]:
    """Fit every measure's parameter by the least chi-square on some training searches."""
    some = train.take(np.arange(len(train.queries))[:: -(-len(train.queries) // FITTED_SEARCHES)])
    for name in measure_names():
        yield fit_measure(
            get_measure(name),
            some.candidates[some.answers].astype(float),
            some.queries.astype(float),
            lambda trial: some.candidates[measure_matcher(trial, train.queries)(some)].astype(float),
        )


def chi_square_result(dataset: str, fits: Sequence[Fit]) -> Result:
    """Report one measure's mean chi-square over its fits, with the parameter of each."""
    mean = float(np.mean([fit.chi_square for fit in fits]))
    return Result(dataset, fits[0].measure.name, "chi_square", mean, parameter=parameter_of(fits))


def parameter_of(fits: Sequence[Fit]) -> str | None:
    """Format the fitted parameters, such as "r=1.5, 2"."""
    found = [fit.measure.parameter for fit in fits if fit.measure.parameter]
    return f"{found[0].symbol}={', '.join(f'{one.value:g}' for one in found)}" if found else None


def learn_boosted(train: Searches, rng: np.random.Generator) -> PairSimilarity:
    """Train the boosted similarity with hard-negative mining, as nearly all wrong candidates are easy."""
    queries, negatives = _random_negatives(train, FIRST_NEGATIVES, rng)
    unmined = rng.permutation(len(train.queries))
    for count in MINED_SEARCHES:
        mined, unmined = unmined[:count], np.roll(unmined, -count)
        model = learn_from_pairs(*_pairs(train, queries, negatives), rng)
        hardest = best_candidates(train.take(mined), model.compare, model.embed, NEGATIVES)
        queries, negatives = np.r_[queries, mined.repeat(NEGATIVES)], np.r_[negatives, hardest.ravel()]
    return learn_from_pairs(*_pairs(train, queries, negatives), rng)


def paper_matcher(train: Searches, rng: np.random.Generator) -> Matcher:
    """Train the paper's stumps. L1 breaks the many ties in H. Negatives are random: hard ones did worse."""
    some = train.take(rng.permutation(len(train.queries))[:PAPER_SEARCHES])
    model = train_paper(*_pairs(some, *_random_negatives(some, NEGATIVES, rng)))
    tie_break = measure_similarity("l1", some.queries.astype(float))
    return similarity_matcher(lambda x, m: model.similarity(x, m) + 1e-9 * tie_break(x, m))


def distboost_matcher(train: Searches, rng: np.random.Generator) -> Matcher:
    """Train DistBoost on random negatives."""
    some = train.take(rng.permutation(len(train.queries))[:PAPER_SEARCHES])
    model = train_distboost(*_pairs(some, *_random_negatives(some, 1, rng)), rng)
    return similarity_matcher(model.compare, model.embed)


def _random_negatives(train: Searches, count: int, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """Queries, each `count` times over, and a candidate from each one's own search."""
    queries = np.arange(len(train.queries)).repeat(count)
    return queries, rng.integers(train.spans[queries, 0], train.spans[queries, 1])


def _pairs(train: Searches, queries: Indices, negatives: Indices) -> tuple[Matrix, Pairs]:
    """Each query with its answer, and with those of its negatives that would be misses."""
    wrong, count = ~train.take(queries).hits(negatives), len(train.queries)
    named, at = np.unique(np.r_[train.answers, negatives[wrong]], return_inverse=True)
    rows = np.vstack([train.queries, train.candidates[named]]).astype(np.float32)
    return rows, Pairs(count + at, np.r_[np.arange(count), queries[wrong]], np.arange(len(at)) < count)
