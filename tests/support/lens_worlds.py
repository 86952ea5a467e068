"""Made-up collections whose classes are known, and users who search them."""

from dataclasses import dataclass

import numpy as np

from likelens.core.evaluation.feedback.protocol import average_precision
from likelens.core.layout import Group, Layout
from likelens.core.learning.lens.training import LabelledSearch, train_lens
from likelens.core.learning.space.search_space import SearchSpace, fit_transform

LAYOUT = Layout("test/1", (Group("embedding", 12, normalise=True), Group("colour", 6, weight=0.02)))


@dataclass
class World:
    """Searches are marked among the first `marked` rows, and the rest are scored."""

    raw: np.ndarray
    layout: Layout
    labels: np.ndarray
    marked: int = 400

    def __post_init__(self):
        self.space = SearchSpace(fit_transform(self.raw, self.layout, np.random.default_rng(0)))

    def distances(self, queries, rows, lens=None):
        space = SearchSpace(self.space.transform, lens)
        return space.distances(space.prepare(self.raw[queries]), space.prepare(self.raw[rows]))

    def searches(self, queries, labels=None):
        """One page of 20 for each query, marked by the labels."""
        labels, queries, found = self.labels if labels is None else labels, list(queries), []
        for query, order in zip(queries, self.distances(queries, slice(self.marked)).argsort(), strict=True):
            page = order[order != query][:20]
            liked = labels[page] == labels[query]
            found.append(LabelledSearch(np.array([query]), page[liked], page[~liked]))
        return found

    def train(self, searches, live=None, seed=0, **options):
        space, rng = SearchSpace(self.space.transform, live), np.random.default_rng(seed)
        return train_lens(
            searches, lambda keys: self.raw[keys], np.arange(self.marked), space, rng, **options
        )

    def precisions(self, lens=None, among=None, count=60):
        """The average precision of new queries, of the classes `among`, with no marks."""
        rows = np.arange(self.marked, len(self.raw))
        queries = (rows if among is None else rows[np.isin(self.labels[rows], among)])[:count]
        return np.array(
            [
                average_precision(-own[rows != query], self.labels[rows[rows != query]] == self.labels[query])
                for query, own in zip(queries, self.distances(queries, rows, lens), strict=True)
            ]
        )

    def precision(self, lens=None, among=None):
        return self.precisions(lens, among).mean()


def by_colour(seed=0, classes=4, count=600, marked=400):
    """The class shows in a group that has almost no say before any marks."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    colour = rng.normal(size=(classes, 6))[labels] + 0.25 * rng.normal(size=(count, 6))
    raw = np.hstack([rng.normal(size=(count, 12)), colour]).astype(np.float32)
    return World(raw, LAYOUT, labels, marked)


def many_subjects(seed=0, classes=80, count=3200):
    """Small classes in families of four, with nothing in common for a lens to carry over."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    centres = rng.normal(size=(classes // 4, 64))[rng.permutation(classes) // 4] + rng.normal(
        size=(classes, 64)
    )
    raw = (centres[labels] + 1.9 * rng.normal(size=(count, 64))).astype(np.float32)
    layout = Layout("test/3", (Group("embedding", 56, normalise=True), Group("colour", 8, weight=0.1)))
    return World(raw, layout, labels, count // 2)
