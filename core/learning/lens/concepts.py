"""Concepts: groups of searches that agree on the images that they share."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from likelens.core.arrays import Indices, Matrix, unit_rows
from likelens.core.learning.lens.searches import LabelledSearch

_SURE_LINK = 3
"""This many more agreements than conflicts link any two concepts. A small one needs a tenth of its images."""
_CONFLICT = 3
"""The agreements that one conflict cancels."""
_PASSES = 8
_RIDGE = 0.3
_SIMILARITY_SLOPES = np.array([10.0, 7.4, -1.8])
_SIMILARITY_OFFSET = -7.4
"""A logistic model of whether two concepts are one, fitted on labelled photo sets."""

_Votes: TypeAlias = Counter[int]
"""For each image, its relevant marks less its irrelevant ones."""


@dataclass(frozen=True, eq=False)
class Concept:
    """The images that some linked searches marked."""

    members: Indices
    rejects: Indices
    """Images that its searches marked irrelevant."""


def link_searches(searches: Sequence[LabelledSearch]) -> list[Concept]:
    """Link searches into concepts, largest first. One wrong mark does not join two large ones."""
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
    """From the largest down, join each to the earlier one that agrees with it most, if that is enough."""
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
    """Count the images that both want, less those that one wants and the other rejects."""
    both = ((vote, others[image]) for image, vote in votes.items())
    return sum((mine > 0 and theirs > 0) - _CONFLICT * (mine * theirs < 0) for mine, theirs in both)


def indicator(sets: Sequence[Indices], count: int) -> Matrix:
    """Make a matrix (count, sets) that is 1 where the row is in the set."""
    table = np.zeros((count, len(sets)), np.float32)
    for column, rows in enumerate(sets):
        table[rows, column] = 1
    return table


def concept_similarity(
    concepts: Sequence[Concept], rows: Matrix, directions: Matrix, smoothed: Matrix
) -> Matrix:
    """Estimate, for each two concepts, how likely they are parts of one that no shared image has linked.

    Sketched dogs and photographed dogs may never meet on a page. It speaks for them if either is predicted as the
    other, and if they are close in the learned `directions`; less so if they are close in the `smoothed` columns
    too, as they would then have met. Concepts that reject each other's members are not similar at all.
    """
    members = indicator([concept.members for concept in concepts], len(rows))
    conflicts = members.T @ indicator([concept.rejects for concept in concepts], len(rows))
    centres = [unit_rows(members.T @ view) for view in (directions - directions.mean(axis=0), smoothed)]
    confusion = _confusion(rows, members)
    signs = np.stack([(confusion + confusion.T) / 2, *(centre @ centre.T for centre in centres)], axis=-1)
    # The root lifts doubtful pairs: ranking a wrong concept second costs less than missing a right one.
    similarity = (1 + np.exp(-signs @ _SIMILARITY_SLOPES - _SIMILARITY_OFFSET)) ** -0.5
    similarity *= conflicts + conflicts.T <= members.T @ members
    np.fill_diagonal(similarity, 1)
    return np.asarray(similarity, np.float32)


def _confusion(rows: Matrix, members: Matrix) -> Matrix:
    """Leave out each concept in turn, and predict its members' concept by a ridge fit to the others."""
    known = members.any(axis=1)
    inputs = np.hstack([rows[known], np.ones((known.sum(), 1))])
    targets = members[known]
    gram, moments = inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1]), inputs.T @ targets
    predicted = np.empty((members.shape[1],) * 2)
    for place, hidden in enumerate(targets.T > 0):
        own = inputs[hidden]
        reach = np.linalg.solve(gram - own.T @ own, own.mean(axis=0))
        predicted[place] = reach @ moments - (own @ reach) @ targets[hidden]
    return np.clip(predicted, 0, 1)
