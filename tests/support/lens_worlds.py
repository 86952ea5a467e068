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

    def placed(self, lens=None):
        space = SearchSpace(self.space.transform, lens)
        return space.prepare(self.raw) * np.sqrt(space.prior)

    def searches(self, queries, labels=None):
        """One page of 20 for each query, marked by the labels."""
        labels, rows, found = self.labels if labels is None else labels, self.placed()[: self.marked], []
        for query in queries:
            order = np.argsort(np.square(rows - rows[query]).sum(axis=1))
            page = order[order != query][:20]
            liked = labels[page] == labels[query]
            found.append(LabelledSearch(np.array([query]), page[liked], page[~liked]))
        return found

    def train(self, searches, live=None, seed=0, **options):
        space, rng = SearchSpace(self.space.transform, live), np.random.default_rng(seed)
        return train_lens(
            searches, lambda keys: self.raw[keys], np.arange(self.marked), space, rng, **options
        )

    def precision(self, lens=None, among=None):
        """The mean average precision of new queries, of the classes `among`, with no marks."""
        rows, labels = self.placed(lens)[self.marked :], self.labels[self.marked :]
        queries = np.arange(len(rows)) if among is None else np.flatnonzero(np.isin(labels, among))
        found = []
        for query in queries[:60]:
            others = np.arange(len(rows)) != query
            scores = -np.square(rows[others] - rows[query]).sum(axis=1)
            found.append(average_precision(scores, labels[others] == labels[query]))
        return np.mean(found)


def by_colour(seed=0, classes=4, count=600, marked=400):
    """The class shows in a group that has almost no say before any marks."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    colour = rng.normal(size=(classes, 6))[labels] + 0.25 * rng.normal(size=(count, 6))
    raw = np.hstack([rng.normal(size=(count, 12)), colour]).astype(np.float32)
    return World(raw, LAYOUT, labels, marked)
