"""The experiments' `boosted` similarities, learned from class labels or from labelled pairs."""

from likelens.core.learning.similarity.from_classes import learn_from_classes
from likelens.core.learning.similarity.from_pairs import learn_from_pairs

__all__ = ["learn_from_classes", "learn_from_pairs"]
