"""The experiments' pair learner: boosted trees over many weak distances."""

from likelens.core.learning.similarity.learner import learn_from_classes, learn_from_pairs

__all__ = ["learn_from_classes", "learn_from_pairs"]
