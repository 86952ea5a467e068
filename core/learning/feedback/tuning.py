"""The learner's settings: one set for every collection. docs/learning.md says how they were chosen."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from likelens.core.learning.space.search_space import LENS
from likelens.core.learning.space.transform import LOOK, NEIGHBOURS, SUBJECT


@dataclass(frozen=True)
class Tuning:
    # The distance that boosting starts from.
    evenness: float = 0.6
    """A group starts with its share before any marks to this power."""
    whitening: float = 0.47
    """A column's weight falls with its variance to this power."""
    neighbour_shares: Mapping[str, float] = field(
        default_factory=lambda: {NEIGHBOURS: 0.12, SUBJECT: 0.23, LOOK: 0.055}
    )
    """Beside the other groups' total of 1."""
    lens_patience: float = 3.0
    """Every this many dislikes give the groups beside a lens their first say once more."""

    # Boosting the weights of the bands.
    rounds: int = 3
    sharpness: float = 1.8
    """How fast a pair's score falls with its distance."""
    against_random: float = 1.0
    """The step, over all rounds, towards bands where the liked are closer than random images."""
    against_disliked: float = 2.4
    """The same, for bands where they are closer than the disliked."""
    like_doubt: float = 0.9
    """Similar pairs are half believed at this many likes beyond the first."""
    dislike_doubt: float = 2.4
    noise: float = 0.7
    """Added to a band's mean distances before they are compared."""

    # Boosting a direction in each band.
    trend: float = 0.33
    """The directions' say in the score."""
    aversion: float = 0.5
    """How far a direction turns away from the disliked."""
    direction_whitening: float = 0.26
    """On top of `whitening`."""
    direction_evenness: float = 0.67
    direction_gains: Mapping[str, float] = field(
        default_factory=lambda: {NEIGHBOURS: 2.9, SUBJECT: 1.3, LOOK: 5.9, LENS: 3.0}
    )

    # Weighting the examples.
    falloff: float = 1.0
    """Similarity is exp(-falloff * distance), where random images are 2 apart."""
    focus: float = 0.24
    """The falloff grows with the tightness of the liked to this power."""
    like_ridge: float = 0.3
    dislike_ridge: float = 0.46
    level_variance: float = 2.2
    """How freely the fit moves the level of images that are like no example."""

    # A text, or a bare embedding.
    pull: float = 0.2
    """What a deviation of agreement with it adds to the estimate."""
    pull_beside_pictures: float = 0.02
    """The same when the query has pictures too; at this the two count about equally."""
    lone_dislike: float = 0.25
    """What a dislike takes away while nothing is liked."""

    breadth: float = 1.5
    """How strongly many likes widen the search; see `for_likes`."""

    def for_likes(self, liked: int) -> "Tuning":
        """The values above are for ten likes. More speak of a broad class, in which details matter less."""
        wider = self.breadth * (liked / (liked + 10) - 0.5)
        return replace(
            self,
            falloff=self.falloff * math.exp(-0.76 * wider),
            whitening=self.whitening * (1 - 0.65 * wider),
        )


DEFAULT_TUNING = Tuning()
