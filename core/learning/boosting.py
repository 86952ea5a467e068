"""The one boosting loop. Feedback, lenses and the papers' experiments plug their weak learners into it.

The loop keeps a score for each labelled pair, higher meaning more alike. Each round it weights the pairs by
how wrong their scores are, asks every weak learner for a step, and takes the step that lowers the loss most.
With the exponential loss and stumps this is AdaBoost.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeAlias, TypeVar

import numpy as np

from likelens.core.arrays import Mask, Vector, logistic

Step = TypeVar("Step", covariant=True)
Loss: TypeAlias = Literal["exponential", "logistic"]


@dataclass(frozen=True)
class Round:
    """The state of a boosting round, given to each weak learner. Each array has one value per pair."""

    signs: Vector
    """+1 for a similar pair, -1 for a dissimilar one."""
    scores: Vector
    weights: Vector
    """The magnitude of the loss's gradient at each pair; they sum to 1."""
    curvatures: Vector
    """The loss's second derivative, on the scale of `weights`: a Newton step is their ratio."""


@dataclass(frozen=True)
class Proposal(Generic[Step]):
    """A weak learner's step, with its effect on the scores."""

    step: Step
    change: Vector
    """What taking the step adds to each pair's score."""


WeakLearner: TypeAlias = Callable[[Round], Proposal[Step] | None]
"""Returns its best step for the round, or None when it has none left."""


def boost(
    learners: Sequence[WeakLearner[Step]],
    similar: Mask,
    rounds: int,
    *,
    loss: Loss = "exponential",
    importance: Vector | None = None,
    start: Vector | None = None,
) -> Iterator[Step]:
    """Yield up to `rounds` steps. The caller may stop early, or update its learners between steps.

    `importance` weights the pairs (default: equally) and `start` gives their first scores (default: 0).
    """
    signs = np.where(similar, 1.0, -1.0)
    prior = np.ones(len(signs)) if importance is None else importance
    scores = np.zeros(len(signs)) if start is None else start

    def loss_after(proposal: Proposal[Step]) -> float:
        negative_margins = -signs * (scores + proposal.change)
        return float(
            prior @ (np.exp(negative_margins) if loss == "exponential" else np.logaddexp(0, negative_margins))
        )

    for _ in range(rounds if len(signs) else 0):
        state = _weigh(signs, scores, prior, loss)
        proposals = [proposal for learner in learners if (proposal := learner(state)) is not None]
        if not proposals:
            return
        best = proposals[0] if len(proposals) == 1 else min(proposals, key=loss_after)
        scores = scores + best.change
        yield best.step


def balanced(similar: Mask) -> Vector:
    """Make an `importance` under which the similar and the dissimilar pairs weigh the same in total."""
    count = int(similar.sum())
    return np.where(similar, 0.5 / max(count, 1), 0.5 / max(len(similar) - count, 1))


def _weigh(signs: Vector, scores: Vector, prior: Vector, loss: Loss) -> Round:
    margins = signs * scores
    if loss == "exponential":
        weights = prior * np.exp(margins.min() - margins)
        weights /= weights.sum()
        return Round(signs, scores, weights, weights)
    error_probability = logistic(-np.clip(margins, -30, 30))
    weights = prior * error_probability
    weights /= weights.sum()
    return Round(signs, scores, weights, weights * (1 - error_probability))
