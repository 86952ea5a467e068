"""A similarity learned from class labels: the log-probability that two rows share a class.

The boosting loop runs on (row, class) pairs, a pair being similar when the row is of that class. Its rounds
alternate between a randomised tree and a kernel step under whichever distance measure suits the residuals.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import TypeAlias, TypeVar

import numpy as np
from scipy.special import expit, logit, softmax

from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.learning.boosting import Proposal, Round, boost
from likelens.core.learning.pairs import check_training_data
from likelens.core.learning.similarity.class_kernels import KernelLearner, Kernels, KernelStep, fit_kernels
from likelens.core.learning.similarity.class_trees import ClassTree, grow_tree

ROUNDS = 100
RELEVANCE_ROUNDS = 60
MAX_ROWS = 10_000
"""Of more training rows, a random sample of this many is used."""
_BLOCK_ROWS = 2048

Step = TypeVar("Step")
Fit: TypeAlias = Callable[[Matrix, Matrix], tuple[Step, Matrix]]
"""From residuals and curvatures, a step and what it adds to the training scores; all are (rows, classes)."""


@dataclass(frozen=True)
class ClassSimilarity:
    """A boosted score for each class, and the similarity that follows from it."""

    classes: Indices
    start: Vector
    """Each class's log-odds among the training rows."""
    trees: tuple[ClassTree, ...]
    kernels: Kernels
    coefficients: dict[str, Matrix]
    """The sum of the kernel steps under each measure that was chosen, (anchors, classes)."""

    def similarity(self, candidates: Matrix, queries: Matrix) -> Matrix:
        """Score every query with every candidate: (queries, candidates), higher is closer."""
        return np.asarray(np.log(self.probabilities(queries) @ self.probabilities(candidates).T + 1e-12))

    def probabilities(self, rows: Matrix) -> Matrix:
        """Estimate each row's probability of each class: (rows, classes)."""
        blocks = np.array_split(rows, len(rows) // _BLOCK_ROWS + 1)
        return np.vstack([softmax(self._scores(block), axis=1) for block in blocks])

    def _scores(self, rows: Matrix) -> Matrix:
        steps = [self.kernels.values(name, rows) @ summed for name, summed in self.coefficients.items()]
        return np.asarray(self.start + sum(steps) + sum(tree.predict(rows) for tree in self.trees))


def learn_from_classes(rows: Matrix, labels: Indices, rng: np.random.Generator) -> ClassSimilarity:
    """Learn to compare new rows of these same classes. For new classes, give `learn_from_pairs` their pairs."""
    classes, sizes = np.unique(labels, return_counts=True)
    check_training_data(rows, has_both_kinds=len(classes) > 1 and sizes.max() > 1)
    sample = rng.permutation(len(rows))[:MAX_ROWS]
    rows, labels = np.asarray(rows[sample], np.float64), labels[sample]
    kernels = fit_kernels(rows, column_relevance(rows, labels, rng))
    members = labels[:, None] == classes
    fits: list[Fit[ClassTree | KernelStep]] = [KernelLearner(kernels, rows), partial(grow_tree, rows, rng)]
    trees: list[ClassTree] = []
    coefficients: dict[str, Matrix] = {}
    for step in _boost_classes(fits, members, ROUNDS):
        if isinstance(step, ClassTree):
            trees.append(step)
        else:
            coefficients[step.measure] = coefficients.get(step.measure, 0) + step.coefficients
    return ClassSimilarity(classes, _log_odds(members), tuple(trees), kernels, coefficients)


def column_relevance(rows: Matrix, labels: Indices, rng: np.random.Generator) -> Vector:
    """Estimate how much each column says about the class; the results sum to 1.

    Half is the column's gain in a short run of boosted trees, which sees interactions. Half is the share of its
    variance that lies between the classes, which is steadier.
    """
    members = labels[:, None] == np.unique(labels)
    gains = np.full(rows.shape[1], 1e-12)
    for tree in _boost_classes([partial(grow_tree, rows, rng)], members, RELEVANCE_ROUNDS):
        np.add.at(gains, tree.columns, tree.gains)
    centred = rows - rows.mean(axis=0)
    between = (1 / members.sum(axis=0)) @ np.square(members.T @ centred)
    shares = between / np.maximum(np.square(centred).sum(axis=0), 1e-30) + 1e-12
    return np.asarray((gains / gains.sum() + shares / shares.sum()) / 2)


def _boost_classes(fits: list[Fit[Step]], members: Mask, rounds: int) -> Iterator[Step]:
    """Run the loop on every (row, class) pair, with the weak learners taking turns.

    Left to compete on the training loss, the one that overfits most would win every round.
    """
    turns = cycle(fits)

    def learner(state: Round) -> Proposal[Step]:
        probabilities = expit(state.scores).reshape(members.shape)
        step, change = next(turns)(members - probabilities, probabilities * (1 - probabilities))
        return Proposal(step, change.ravel())

    start = np.tile(_log_odds(members), len(members))
    return boost([learner], members.ravel(), rounds, loss="logistic", start=start)


def _log_odds(members: Mask) -> Vector:
    return np.asarray(logit(members.mean(axis=0).clip(1e-6, 1 - 1e-6)))
