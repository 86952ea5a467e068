"""Searches that agree on the images they share are after the same thing: a concept."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from likelens.core.arrays import Indices, Matrix
from likelens.core.learning.lens.searches import LabelledSearch

_SURE_LINK = 3
"""This many more agreements than conflicts link any two concepts. A small one needs a tenth of its images."""
_CONFLICT = 3
"""The agreements that one conflict cancels."""
_PASSES = 8
_RIDGE = 0.3
_SIMILARITY_GAIN = 1.6

_Votes: TypeAlias = Counter[int]
"""For each image, its relevant marks less its irrelevant ones."""


@dataclass(frozen=True, eq=False)
class Concept:
    members: Indices
    rejects: Indices
    """Images that its searches marked irrelevant."""


def link_searches(searches: Sequence[LabelledSearch]) -> list[Concept]:
    """The concepts, largest first. One wrong mark does not join two large ones."""
    tallies = []
    for search in searches:
        votes = Counter(search.alike.tolist())
        votes.subtract(search.irrelevant.tolist())
        tallies.append(votes)
    for _ in range(_PASSES):
        count, tallies = len(tallies), _merge_pass(tallies)
        if len(tallies) == count:
            break
    concepts = []
    for votes in tallies:
        images, net = (np.fromiter(values, np.int64) for values in (votes.keys(), votes.values()))
        concepts.append(Concept(images[net > 0], images[net < 0]))
    return sorted((found for found in concepts if len(found.members)), key=lambda found: -len(found.members))


def _merge_pass(tallies: list[_Votes]) -> list[_Votes]:
    """From the largest down, each joins the earlier one that agrees with it most, if that is enough."""
    merged: list[_Votes] = []
    owners: dict[int, set[int]] = defaultdict(set)
    for members, votes in sorted(((+votes, votes) for votes in tallies), key=lambda found: -len(found[0])):
        shared = Counter(owner for image in members for owner in owners[image])
        support = {owner: _support(votes, merged[owner]) for owner, _ in shared.most_common(4)}
        home = max(support, key=support.__getitem__, default=None)
        if home is None or support[home] < min(_SURE_LINK, len(members) / 10):
            home = len(merged)
            merged.append(Counter())
        merged[home].update(votes)
        for image in members:
            owners[image].add(home)
    return merged


def _support(votes: _Votes, others: _Votes) -> int:
    """The images that both want, less those that one wants and the other rejects."""
    both = ((vote, others[image]) for image, vote in votes.items())
    return sum((mine > 0 and theirs > 0) - _CONFLICT * (mine * theirs < 0) for mine, theirs in both)


def indicator(sets: Sequence[Indices], count: int) -> Matrix:
    """Shape (count, sets): 1 where the row is in the set."""
    table = np.zeros((count, len(sets)), np.float32)
    for column, rows in enumerate(sets):
        table[rows, column] = 1
    return table


def concept_similarity(concepts: Sequence[Concept], rows: Matrix) -> Matrix:
    """Shape (concepts, concepts): how likely two concepts are parts of one that no shared image has linked.

    Sketched dogs and photographed dogs may never meet on a page. Each concept is hidden in turn, and a ridge
    fit to the others says which of them its images look like. Concepts that reject each other are no kin.
    """
    members = indicator([concept.members for concept in concepts], len(rows))
    rejects = indicator([concept.rejects for concept in concepts], len(rows))
    conflicts = members.T @ rejects
    known = members.any(axis=1)
    inputs = np.hstack([rows[known], np.ones((known.sum(), 1))])
    targets = members[known]
    gram, moments = inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1]), inputs.T @ targets
    likeness = np.empty((len(concepts), len(concepts)))
    for place, hidden in enumerate(targets.T > 0):
        own = inputs[hidden]
        reach = np.linalg.solve(gram - own.T @ own, own.mean(axis=0))
        likeness[place] = reach @ moments - (own @ reach) @ targets[hidden]
    likeness = np.clip(likeness, 0, 1)
    compatible = conflicts + conflicts.T <= members.T @ members
    return np.where(np.eye(len(concepts)) > 0, 1, _SIMILARITY_GAIN * compatible * (likeness + likeness.T) / 2)
