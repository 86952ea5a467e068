"""Suggesting a name for each group: by a model that reads words, or else by a label that its images share."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import numpy as np

from likelens.core.arrays import Matrix

_LONGEST_LABEL = 40
_NO_LABELS = ("path", "folder", "format", "camera", "taken", "creator")
_SHARED = 0.6
_LABEL_WEIGHT = 0.06
"""What a word's cosine gains if all of a group's images carry it as a label."""
_RUNNERS_UP = 6
_CLOSE = 0.65
"""A second word stands at least this far above the usual word, as a share of the first's lead."""


def vocabulary() -> list[str]:
    """Read the general words, which name common subjects, scenes and kinds of picture."""
    text = files(__package__).joinpath("vocabulary.txt").read_text("utf-8")
    return [
        word for line in text.splitlines() if not line.startswith("#") for word in line.split(", ") if word
    ]


def prompt(word: str) -> str:
    """Put a word into the sentence that the model reads."""
    return f"a photo of {word.replace('-', ' ')}."


def labels_of(metadata: Mapping[str, Any]) -> set[str]:
    """Collect an image's short texts that could name a group: its fields' values, its keywords, and its folder."""
    values = [value for name, value in metadata.items() if name not in _NO_LABELS]
    values += str(metadata.get("path", "")).split("/")[-2:-1]
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    texts = (item for item in items if isinstance(item, str) and 2 <= len(item) <= _LONGEST_LABEL)
    spaced = (" ".join(text.replace("_", " ").split()) for text in texts if text.isprintable())
    return {text for text in spaced if sum(map(str.isalpha, text)) > max(2 * sum(map(str.isdigit, text)), 1)}


def shares_of(labels: Sequence[set[str]]) -> dict[str, float]:
    """Compute the share of some images that carries each label."""
    return {label: count / len(labels) for label, count in Counter(x for own in labels for x in own).items()}


def names_by_labels(shares: Sequence[Mapping[str, float]]) -> list[str | None]:
    """Name each group by the label that most of it carries and that is rarest in the others, if there is one."""
    totals: dict[str, float] = defaultdict(float)
    for own in shares:
        for label, share in own.items():
            totals[label] += share

    def name(own: Mapping[str, float]) -> str | None:
        leads = {
            label: share - (totals[label] - share) / max(len(shares) - 1, 1)
            for label, share in sorted(own.items())
            if share >= _SHARED
        }
        return max((label for label in leads if leads[label] > 0.2), key=leads.__getitem__, default=None)

    return list(map(name, shares))


def names_by_words(
    means: Matrix, shares: Sequence[Mapping[str, float]], words: Sequence[str], vectors: Matrix
) -> list[str]:
    """Name each group by the word nearest to its mean embedding. Groups that share it get a second, if one fits."""
    scores = means @ vectors.T
    # Half of a word's mean score is taken off, or vague words that fit everything a little would win.
    scores -= 0.5 * scores.mean(axis=0) * (len(means) > 3)
    # Where a group's images have labels, one that few of them carry is too narrow a name.
    is_own = ~np.isin(words, vocabulary())
    carried = np.array([[own.get(word, 0) for word in words] for own in shares])
    scores += _LABEL_WEIGHT * (carried - _SHARED * is_own * carried.sum(axis=1, keepdims=True).clip(max=1))
    plain = [re.sub("^(a|an|the) ", "", word) for word in words]
    ranked = np.argsort(-scores, axis=1)[:, :_RUNNERS_UP]
    names = []
    for own, (best, *others) in zip(scores, ranked.tolist(), strict=True):
        namesakes, first, usual = scores[ranked[:, 0] == best], plain[best].casefold(), np.median(own)
        fitting = [
            at
            for at in others
            if own[at] - usual >= _CLOSE * (own[best] - usual)
            and first not in plain[at].casefold()
            and plain[at].casefold() not in first
        ]
        second = max(fitting, key=(own - namesakes.mean(axis=0)).__getitem__, default=None)
        names.append(
            plain[best] if len(namesakes) == 1 or second is None else f"{plain[best]}, {plain[second]}"
        )
    return names
