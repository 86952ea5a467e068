"""The boosted distance of Yu et al. 2008, as published."""

from likelens.core.learning.paper.learner import train_paper

__all__ = ["train_paper"]
