"""Labelled pictures whose labels are words, and the product's ranking of them."""

import csv
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from likelens.app.settings import Settings
from likelens.core.arrays import no_progress, unit_rows
from likelens.core.evaluation.feedback.datasets import Labelled, features_of
from likelens.core.features.catalogue import FEATURE_SETS, open_extractor, open_text_encoder
from likelens.core.layout import EMBEDDING
from likelens.core.learning.feedback.learner import BACKGROUND_ROWS, Evidence, learn
from likelens.core.learning.feedback.tuning import DEFAULT_TUNING
from likelens.core.learning.space.search_space import SearchSpace, fit_transform

OPTIONS = Settings().model_options()


def read_rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@cache
def encoder_of(features):
    return open_text_encoder(features, OPTIONS)


@dataclass
class Pictures:
    """A collection, with an array of lower-case words for each label."""

    name: str
    features: str
    raw: np.ndarray
    labels: dict

    @cached_property
    def space(self):
        return SearchSpace(
            fit_transform(self.raw, FEATURE_SETS[self.features].layout, np.random.default_rng(0))
        )

    @cached_property
    def rows(self):
        return self.space.prepare(self.raw)

    @cached_property
    def embeddings(self):
        return unit_rows(self.raw[:, FEATURE_SETS[self.features].layout.columns[EMBEDDING]])

    @cached_property
    def background(self):
        return np.random.default_rng(0).permutation(self.rows)[:BACKGROUND_ROWS]

    def only(self, kept):
        labels = {name: words[kept] for name, words in self.labels.items()}
        return Pictures(self.name, self.features, self.raw[kept], labels)

    def search(self, text=None, like=(), unlike_text=None, relevant=(), irrelevant=(), tuning=DEFAULT_TUNING):
        """Score every picture as the service does. The examples and marks are row numbers."""
        encoder, phrase = encoder_of(self.features), (None, None)
        if text or unlike_text:
            phrase = encoder.phrase(text and encoder(text), unlike_text and encoder(unlike_text))
        marks = (self.rows[np.array(each, int)] for each in (like, relevant, irrelevant))
        words = encoder.words(text) if text and len(like) else None
        evidence = Evidence(*marks, self.background, *phrase, words=words)
        return learn(self.space, evidence, tuning).score(self.rows)


def load(folder: Path, features: str, names: Path | None = None):
    """Read a folder with a labels.csv, or with a folder for each class of `names`."""
    if names:
        words = {row["folder"]: row["name"] for row in read_rows(names)}
        table = [{"path": file, "name": words[file.parent.name]} for file in sorted(folder.glob("*/*.jpg"))]
    else:
        table = read_rows(folder / "labels.csv")
    found = Labelled(folder, tuple(folder / row.pop("path") for row in table), {})
    layout = FEATURE_SETS[features].layout
    raw = features_of(
        found, layout, lambda: open_extractor(features, OPTIONS), OPTIONS.cache_dir, no_progress
    )
    spaced = str.maketrans("-_", "  ")
    labels = {name: np.array([row[name].lower().translate(spaced) for row in table]) for name in table[0]}
    return Pictures("large" if names else folder.name, features, raw, labels)
