"""The distance that boosting starts from, given only how many likes and dislikes there are."""

import numpy as np

from likelens.core.arrays import Vector
from likelens.core.layout import EMBEDDING
from likelens.core.learning.feedback.tuning import Tuning
from likelens.core.learning.space.search_space import LENS, SearchSpace
from likelens.core.learning.space.transform import NEIGHBOURS


def start_weights(space: SearchSpace, variances: Vector, liked: int, disliked: int, tuning: Tuning) -> Vector:
    """Return column weights under which two random images are 2 apart.

    They mix the distance without marks with one that is partly whitened and gives every group a chance.
    """
    damping = relative_variances(space, variances) ** -tuning.whitening
    damping[space.transform.layout.width :] = 1
    even = np.zeros(space.width, np.float32)
    for name, share in _group_shares(space, liked, disliked, tuning).items():
        columns = space.columns[name]
        if spread := damping[columns] @ variances[columns]:
            even[columns] = damping[columns] * share / spread
    unmarked, kept = space.smoothed_prior, tuning.unmarked_share / (1 + disliked / tuning.unmarked_half_life)
    weights = kept * unmarked / (unmarked @ variances) + (1 - kept) * even / (even @ variances)
    return np.asarray(weights, np.float32)


def relative_variances(space: SearchSpace, variances: Vector) -> Vector:
    """Divide each column's variance by the average of its group, and keep it away from 0."""
    groups = (variances[columns] for columns in space.columns.values())
    return np.concatenate([group / (group.sum() / len(group) + 1e-12) + 0.05 for group in groups])


def is_minor(space: SearchSpace, group: str) -> bool:
    """Tell whether a group is one of the feature groups beside an embedding."""
    columns = space.transform.layout.columns
    return group in columns and group != EMBEDDING and EMBEDDING in columns


def _group_shares(space: SearchSpace, liked: int, disliked: int, tuning: Tuning) -> dict[str, float]:
    diversity = space.transform.diversity
    weights = {name: weight**tuning.evenness for name, weight in space.transform.group_weights().items()}
    shares = {
        name: weight
        / sum(weights.values())
        * tuning.diverse_minor_factor ** (diversity * is_minor(space, name))
        for name, weight in weights.items()
    }
    for name in space.transform.neighbours:
        shares[name] = tuning.neighbour_shares[name] * tuning.diverse_factors[name] ** diversity
    if NEIGHBOURS in shares:
        shares[NEIGHBOURS] *= (max(liked, 1) / 10) ** -tuning.smoothing_decay
    if space.lens is None:
        return shares
    # A lens has seen many searches, so the other groups come in only as dislikes show it to be wrong.
    rest = (1 - space.lens.share) * (1 + disliked / tuning.lens_patience) / sum(shares.values())
    return {name: share * rest for name, share in shares.items()} | {LENS: space.lens.share}
