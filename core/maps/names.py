"""Suggesting a name for each group: by a model that reads words, or else by a label that its images share."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import numpy as np

from likelens.core.arrays import Mask, Matrix, Vector

_LONGEST_LABEL = 40
_NO_LABELS = ("path", "folder", "format", "camera", "taken", "creator")
_SHARED = 0.6
_LABEL_WEIGHT = 0.06
"""What a word's cosine gains if all of a group's images carry it as a label."""
_RUNNERS_UP = 6
_CLOSE = 0.65
"""A word fits if it stands at least this far above the usual word, as a share of the best one's lead."""
_SECOND_SUBJECT = 0.2
"""The least share of a group that gets a word of its own."""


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
    samples: Sequence[Matrix], shares: Sequence[Mapping[str, float]], words: Sequence[str], vectors: Matrix
) -> list[str]:
    """Name each group by the word nearest to a sample of its embeddings.

    It gets a second word for the images that the first does not fit, or else to tell it from groups with the same.
    """
    cosines = [sample @ vectors.T for sample in samples]
    means = np.array([own.mean(axis=0) for own in cosines])
    # Where a group's images have labels, one that few of them carry is too narrow a name.
    is_own = ~np.isin(words, vocabulary())
    carried = np.array([[own.get(word, 0) for word in words] for own in shares])
    bonuses = _LABEL_WEIGHT * (carried - _SHARED * is_own * carried.sum(axis=1, keepdims=True).clip(max=1))
    # Half of a word's mean score is taken off, or vague words that fit everything a little would win.
    bonuses -= 0.5 * means.mean(axis=0) * (len(means) > 3)
    scores, plain = means + bonuses, [re.sub("^(a|an|the) ", "", word) for word in words]
    firsts, names = scores.argmax(axis=1), []
    for own, bonus, best in zip(cosines, bonuses, firsts, strict=True):
        first = plain[best].casefold()
        is_other = np.array([first not in word and word not in first for word in map(str.casefold, plain)])
        leads = own + bonus - np.median(own + bonus, axis=1, keepdims=True)
        second = _for_the_rest(leads, best, is_other)
        if second is None and len(namesakes := scores[firsts == best]) > 1:
            second = _to_tell_apart(own.mean(axis=0) + bonus, namesakes, is_other)
        names.append(plain[best] if second is None else f"{plain[best]}, {plain[second]}")
    return names


def _for_the_rest(leads: Matrix, best: int, allowed: Mask) -> int | None:
    """Choose the word that fits the images which `best` does not, if it fits enough. `leads` has a row an image."""
    fits = leads >= _CLOSE * leads.max(axis=1, keepdims=True)
    gained = fits & ~fits[:, [best]] & allowed
    second = int((gained * leads).sum(axis=0).argmax())
    return second if gained[:, second].mean() >= _SECOND_SUBJECT else None


def _to_tell_apart(scores: Vector, namesakes: Matrix, allowed: Mask) -> int | None:
    """Choose, among the words that fit a group nearly as well as its first, the one that fits its namesakes least."""
    leads = scores - np.median(scores)
    best, *others = np.argsort(-scores)[:_RUNNERS_UP].tolist()
    fitting = [at for at in others if allowed[at] and leads[at] >= _CLOSE * leads[best]]
    return max(fitting, key=(scores - namesakes.mean(axis=0)).__getitem__, default=None)
