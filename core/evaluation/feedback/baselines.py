"""The baselines as they are run: the features that each sees, and its settings.

benchmarks/learning/feedback_baselines.py chose the settings, on the tasks that the default learner's were chosen on.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector, unit_rows
from likelens.core.evaluation.feedback import rules
from likelens.core.evaluation.feedback.protocol import Method, Trial
from likelens.core.layout import EMBEDDING
from likelens.core.learning.feedback.pair_boosting import boost_pairs
from likelens.core.learning.feedback.tuning import DEFAULT_TUNING

ALL = "all features"
PREPARED = "our start"
"""The distance that the default learner starts from: whitened groups and the neighbour groups."""

RULES: dict[str, Callable[..., Vector]] = {
    "average_vector": rules.average_vector,
    "best_score": rules.best_score,
    "sum_scores": rules.sum_scores,
    "Rocchio": rules.rocchio,
    "linear SVM": rules.svm,
    "RBF SVM": rules.svm,
    "anchored logistic": rules.anchored_logistic,
}


@dataclass(frozen=True)
class Baseline:
    rule: str
    features: str
    settings: Mapping[str, float]
    evenness: float = 0.0
    """On all features, a group weighs its share before any marks to this power."""

    @property
    def name(self) -> str:
        return f"{self.rule}, {self.features}"

    def method(self, trial: Trial, cosines: Matrix) -> Method:
        """Beyond the embedding, the first page is the product's, so that all start alike."""
        rule = partial(RULES[self.rule], cosines.__getitem__, background=trial.marked, **self.settings)

        def rank(liked: Indices, disliked: Indices) -> Vector:
            if len(liked) + len(disliked) > 1:
                return rule(liked, disliked)
            return np.asarray(cosines[liked[0]]) if self.features == EMBEDDING else trial.unmarked(liked[0])

        return rank


BASELINES = (
    Baseline("average_vector", EMBEDDING, {}),
    Baseline("best_score", EMBEDDING, {}),
    Baseline("sum_scores", EMBEDDING, {}),
    Baseline("Rocchio", EMBEDDING, {"query": 0.1, "against": 0.6, "centre": 0.4}),
    Baseline("linear SVM", EMBEDDING, {"cost": 3, "random": 64, "trust": 0.1}),
    Baseline("RBF SVM", EMBEDDING, {"cost": 3, "random": 64, "trust": 0.1, "gamma": 1}),
    Baseline("anchored logistic", EMBEDDING, {"cost": 30, "random": 256, "trust": 0.03, "anchor": 4}),
    Baseline("average_vector", ALL, {}, 0.75),
    Baseline("best_score", ALL, {}, 0.75),
    Baseline("sum_scores", ALL, {}, 1.0),
    Baseline("Rocchio", ALL, {"query": 0.1, "against": 0.6, "centre": 0}, 0.75),
    Baseline("linear SVM", ALL, {"cost": 3, "random": 256, "trust": 0.03}, 0.75),
    Baseline("RBF SVM", ALL, {"cost": 3, "random": 64, "trust": 0.1, "gamma": 0.5}, 0.75),
    Baseline("anchored logistic", ALL, {"cost": 10, "random": 256, "trust": 0.1, "anchor": 0}, 0.75),
    Baseline("RBF SVM", PREPARED, {"cost": 3, "random": 64, "trust": 0.03, "gamma": 0.5}),
    Baseline("anchored logistic", PREPARED, {"cost": 10, "random": 16, "trust": 0.1, "anchor": 2}),
)


def rivals(trial: Trial) -> Iterator[tuple[str, Method]]:
    """One matrix of cosines is held at a time."""
    layout = trial.task.layout
    for features, evenness in dict.fromkeys((rival.features, rival.evenness) for rival in BASELINES):
        if features == EMBEDDING and EMBEDDING not in layout.columns:
            continue
        cosines = cosines_of(trial, features, evenness)
        if features == EMBEDDING:
            yield f"no feedback, {EMBEDDING}", partial(_by_query, cosines)
        for rival in BASELINES:
            if (rival.features, rival.evenness) == (features, evenness):
                yield rival.name, rival.method(trial, cosines)


def cosines_of(trial: Trial, features: str, evenness: float) -> Matrix:
    space, layout = trial.space, trial.task.layout
    if features == EMBEDDING:
        rows = trial.task.raw[:, layout.columns[EMBEDDING]]
    elif features == ALL:
        rows = trial.rows[:, : layout.width] * space.prior[: layout.width] ** (evenness / 2)
    else:
        start = boost_pairs(space, trial.rows[:1], 1, space.variances, DEFAULT_TUNING)
        rows = trial.rows * np.sqrt(start.weights)
    rows = unit_rows(rows)
    return rows @ rows.T


def _by_query(cosines: Matrix, liked: Indices, disliked: Indices) -> Vector:
    return np.asarray(cosines[liked[0]])
