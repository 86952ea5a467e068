"""The learner's settings: one set for every collection. docs/measurements/feedback.md says how they were chosen."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from likelens.core.learning.space.search_space import LENS
from likelens.core.learning.space.transform import LOOK, NEIGHBOURS, SUBJECT


@dataclass(frozen=True)
class Tuning:
    """The settings of feedback. Those that depend on the number of likes are given for ten."""

    # The distance that boosting starts from.
    evenness: float = 0.66
    """A feature group starts with its weight before any marks to this power."""
    whitening: float = 0.4
    """A feature column's weight falls with its variance to this power."""
    neighbour_shares: Mapping[str, float] = field(
        default_factory=lambda: {NEIGHBOURS: 0.02, SUBJECT: 0.3, LOOK: 0.036}
    )
    """Beside the feature groups' total of 1."""
    diverse_factors: Mapping[str, float] = field(
        default_factory=lambda: {NEIGHBOURS: 13.0, SUBJECT: 0.0057, LOOK: 0.009}
    )
    """What multiplies those shares in a large collection of many subjects, where broad clusters say little."""
    diverse_minor_factor: float = 0.5
    """The same for feature groups beside the embedding: among many images, some agree in colour by chance."""
    smoothing_decay: float = 1.25
    """The smoothed columns stand in for likes, so their share falls with the number of likes to this power."""
    unmarked_share: float = 0.7
    """The part that the distance without marks keeps while no dislike speaks against it."""
    unmarked_half_life: float = 12.0
    """So many dislikes halve that part."""
    lens_patience: float = 3.0
    """Every this many dislikes give the groups beside a lens their first share once more."""

    # Boosting the weights of the bands.
    rounds: int = 3
    sharpness: float = 1.8
    """How fast a pair's score falls with its distance."""
    against_random: float = 1.15
    """The step, over all rounds, towards bands where the liked are closer than random images."""
    against_disliked: float = 3.6
    """The same, for bands where they are closer than the disliked."""
    prior_likes: float = 0.7
    """The similar pairs' distances are shrunk towards a neutral value, with the weight of so many likes."""
    prior_dislikes: float = 2.0
    """So many dislikes are half believed."""
    noise: float = 0.8
    """Added to a band's mean distances before they are compared."""

    # Boosting a direction in each band.
    trend: float = 0.55
    """The directions' weight in the score."""
    trend_growth: float = 0.47
    """That weight grows with the number of likes to this power."""
    aversion: float = 0.17
    """How far a direction turns away from the disliked."""
    direction_whitening: float = 0.9
    """For feature columns; at 1, a direction is Fisher's discriminant against the collection."""
    smoothed_direction_whitening: float = 0.42
    direction_evenness: float = 0.69
    """A band's direction counts with the band's share to this power."""
    direction_gains: Mapping[str, float] = field(
        default_factory=lambda: {NEIGHBOURS: 1.8, SUBJECT: 1.3, LOOK: 8.7, LENS: 0.7}
    )
    minor_direction_gain: float = 0.75
    saturation: float = 5.4
    """The trend levels off at this many times the liked images' distance from the average one. Where vectors can have
    any length, it does so at the liked images."""

    # Weighting the examples.
    falloff: float = 0.87
    """Similarity is exp(-falloff * distance), where random images are 2 apart."""
    ridge: float = 0.62
    """The variance of the noise in a mark."""
    level_variance: float = 3.0
    """How freely the fit moves the level of images that are like no example."""

    # A text, or a bare embedding.
    text_weight: float = 0.2
    """What a standard deviation of agreement with it adds to the estimate."""
    text_weight_beside_pictures: float = 0.02
    """The same for a bare embedding beside pictures; at this the two count about equally."""
    lone_dislike: float = 0.25
    """What a dislike takes away while nothing is liked."""

    # Words beside pictures, before any marks. docs/measurements/words.md says how these were chosen.
    overlaps: tuple[float, float] = (0.1, 0.5)
    """Correlations, over the collection, between the words' scores and the pictures'."""
    picture_shares: tuple[float, float] = (0.38, 0.08)
    """The pictures' share at those. Words that already name what a picture shows leave it little to add."""
    subject_share_beside_words: float = 0.3
    """The part of the pictures' distance that goes to the clusters by subject."""


DEFAULT_TUNING = Tuning()
