"""The baselines as they are run: the features that each sees, and its settings.

benchmarks/learning/feedback_baselines.py chose the settings, on data that the default learner's were chosen on.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector, unit_rows
from likelens.core.evaluation.feedback import rules
from likelens.core.evaluation.feedback.protocol import Method, Trial
from likelens.core.layout import EMBEDDING
from likelens.core.learning.feedback.start import start_weights
from likelens.core.learning.feedback.tuning import DEFAULT_TUNING

NO_FEEDBACK = "no feedback"
CENTRED = "centred embedding"
ALL = "all features"
PREPARED = "our start"
"""The distance that boosting starts from at 10 likes and 20 dislikes, with the neighbour groups."""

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
    """A rule, on some features, with its settings."""

    rule: str
    features: str
    settings: Mapping[str, float]
    evenness: float = 0.0
    """On all features, a group weighs its share before any marks to this power."""

    @property
    def name(self) -> str:
        return f"{self.rule}, {self.features}"

    def method(self, trial: Trial, rows: Matrix) -> Method:
        """Bind the rule to `rows_for` its features. On all features, the first page is the product's."""
        rule = partial(RULES[self.rule], rows, background=trial.marked, **self.settings)

        def rank(liked: Indices, disliked: Indices) -> Vector:
            if len(liked) + len(disliked) > 1:
                return rule(liked, disliked)
            return trial.unmarked(liked[0]) if self.features in (ALL, PREPARED) else rows @ rows[liked[0]]

        return rank


BASELINES = (
    Baseline("average_vector", EMBEDDING, {}),
    Baseline("best_score", EMBEDDING, {}),
    Baseline("sum_scores", EMBEDDING, {}),
    Baseline("Rocchio", EMBEDDING, {"query": 0.1, "against": 0.6, "centre": 0.4}),
    Baseline("linear SVM", EMBEDDING, {"cost": 3, "random": 64, "trust": 0.1}),
    Baseline("RBF SVM", EMBEDDING, {"cost": 3, "random": 64, "trust": 0.1, "gamma": 1}),
    Baseline("anchored logistic", EMBEDDING, {"cost": 30, "random": 256, "trust": 0.03, "anchor": 4}),
    Baseline("anchored logistic", CENTRED, {"cost": 10, "random": 256, "trust": 0.1, "anchor": 0}),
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


def baselines(trial: Trial, chosen: Sequence[Baseline] = BASELINES) -> Iterator[tuple[str, Method]]:
    """Yield each baseline's name and method. One matrix of features is held at a time."""
    for features, evenness in dict.fromkeys((each.features, each.evenness) for each in chosen):
        if features in (EMBEDDING, CENTRED) and EMBEDDING not in trial.task.layout.columns:
            continue
        rows = rows_for(trial, features, evenness)
        if features in (EMBEDDING, CENTRED):
            yield f"{NO_FEEDBACK}, {features}", partial(_by_query, rows)
        for baseline in chosen:
            if (baseline.features, baseline.evenness) == (features, evenness):
                yield baseline.name, baseline.method(trial, rows)


def rows_for(trial: Trial, features: str, evenness: float) -> Matrix:
    """Make the unit rows that a baseline works on."""
    space, layout = trial.space, trial.task.layout
    if features == ALL:
        return unit_rows(trial.rows[:, : layout.width] * space.prior[: layout.width] ** (evenness / 2))
    if features == PREPARED:
        return unit_rows(trial.rows * np.sqrt(start_weights(space, space.variances, 10, 20, DEFAULT_TUNING)))
    return unit_rows((trial.rows if features == CENTRED else trial.task.raw)[:, layout.columns[EMBEDDING]])


def _by_query(rows: Matrix, liked: Indices, disliked: Indices) -> Vector:
    return np.asarray(rows @ rows[liked[0]])
