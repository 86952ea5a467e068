"""The baselines as they are run: the features that each sees, and its settings.

benchmarks/feedback_baselines.py chose the settings, on the tasks that the default learner's were chosen on.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector, unit_rows
from likelens.core.evaluation import feedback_baselines as baselines
from likelens.core.evaluation.feedback_protocol import Method, Trial
from likelens.core.layout import EMBEDDING
from likelens.core.learning.pair_boosting import boost_pairs
from likelens.core.learning.tuning import DEFAULT_TUNING

ALL = "all features"
PREPARED = "our start"
"""The distance that the default learner starts from: whitened groups and the neighbour groups."""

RULES: dict[str, Callable[..., Vector]] = {
    "average_vector": baselines.average_vector,
    "best_score": baselines.best_score,
    "sum_scores": baselines.sum_scores,
    "Rocchio": baselines.rocchio,
    "linear SVM": baselines.svm,
    "RBF SVM": baselines.svm,
    "anchored logistic": baselines.anchored_logistic,
}


@dataclass(frozen=True)
class Rival:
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


RIVALS = (
    Rival("average_vector", EMBEDDING, {}),
    Rival("best_score", EMBEDDING, {}),
    Rival("sum_scores", EMBEDDING, {}),
    Rival("Rocchio", EMBEDDING, {"query": 0.1, "against": 0.6, "centre": 0.4}),
    Rival("linear SVM", EMBEDDING, {"cost": 3, "random": 64, "trust": 0.1}),
    Rival("RBF SVM", EMBEDDING, {"cost": 3, "random": 64, "trust": 0.1, "gamma": 1}),
    Rival("anchored logistic", EMBEDDING, {"cost": 30, "random": 256, "trust": 0.03, "anchor": 4}),
    Rival("average_vector", ALL, {}, 0.75),
    Rival("best_score", ALL, {}, 0.75),
    Rival("sum_scores", ALL, {}, 1.0),
    Rival("Rocchio", ALL, {"query": 0.1, "against": 0.6, "centre": 0}, 0.75),
    Rival("linear SVM", ALL, {"cost": 3, "random": 256, "trust": 0.03}, 0.75),
    Rival("RBF SVM", ALL, {"cost": 3, "random": 64, "trust": 0.1, "gamma": 0.5}, 0.75),
    Rival("anchored logistic", ALL, {"cost": 10, "random": 256, "trust": 0.1, "anchor": 0}, 0.75),
    Rival("RBF SVM", PREPARED, {"cost": 3, "random": 64, "trust": 0.03, "gamma": 0.5}),
    Rival("anchored logistic", PREPARED, {"cost": 10, "random": 16, "trust": 0.1, "anchor": 2}),
)


def rivals(trial: Trial) -> Iterator[tuple[str, Method]]:
    """One matrix of cosines is held at a time."""
    layout = trial.task.layout
    for features, evenness in dict.fromkeys((rival.features, rival.evenness) for rival in RIVALS):
        if features == EMBEDDING and EMBEDDING not in layout.columns:
            continue
        cosines = cosines_of(trial, features, evenness)
        if features == EMBEDDING:
            yield f"no feedback, {EMBEDDING}", partial(_by_query, cosines)
        for rival in RIVALS:
            if (rival.features, rival.evenness) == (features, evenness):
                yield rival.name, rival.method(trial, cosines)


def cosines_of(trial: Trial, features: str, evenness: float) -> Matrix:
    geometry, layout = trial.geometry, trial.task.layout
    if features == EMBEDDING:
        rows = trial.task.raw[:, layout.columns[EMBEDDING]]
    elif features == ALL:
        rows = trial.rows[:, : layout.width] * geometry.prior[: layout.width] ** (evenness / 2)
    else:
        start = boost_pairs(geometry, trial.rows[:1], 1, geometry.variances, DEFAULT_TUNING)
        rows = trial.rows * np.sqrt(start.weights)
    rows = unit_rows(rows)
    return rows @ rows.T


def _by_query(cosines: Matrix, liked: Indices, disliked: Indices) -> Vector:
    return np.asarray(cosines[liked[0]])
