"""The map of one collection under one lens: building it, bringing it up to date, and storing it."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import orjson

from likelens.core.arrays import (
    Indices,
    Matrix,
    Progress,
    Vector,
    no_progress,
    pack,
    places_in,
    shuffled_ranks,
    unpack,
)
from likelens.core.errors import BadInput
from likelens.core.maps.groups import Tree, fit_tree
from likelens.core.maps.layout import LANDMARKS, fit_projection, lay_out, place
from likelens.core.threads import on_all_cores

ReadRows = Callable[[Indices], tuple[Indices, Matrix]]
"""Returns those of some keys that exist, and their prepared rows."""

_TURNOVER = 0.1
"""The map is laid out anew once this share of its images has come or gone."""
_QUICK = 1_000
"""A map of no more images is laid out anew for any new one."""
_BATCH_ROWS = 4_096
_PER_IMAGE = ("keys", "checksums", "places", "leaves", "is_landmark")


@dataclass(frozen=True, eq=False)
class Atlas:
    """Each image's place on the map and its leaf in the tree of groups, in the order of the keys."""

    keys: Indices
    checksums: Indices
    """Of the vectors, to tell an image that was replaced from one whose metadata was edited."""
    places: Matrix
    leaves: Indices
    is_landmark: Indices
    tree: Tree
    layout: str
    """A random name, which stays for as long as the places and the tree do."""
    turnover: int = 0
    """How many images have come or gone since it was laid out."""
    words: tuple[str, ...] = ()
    word_vectors: Matrix | None = None
    """The text model's embeddings of the words that may name a group."""

    @cached_property
    def shuffled(self) -> Indices:
        """The images' numbers in a fixed random order, of which the first that pass any test are a fair sample."""
        return np.argsort(shuffled_ranks(self.keys))

    def to_bytes(self) -> bytes:
        """Serialise as safetensors."""
        arrays = {name: getattr(self, name) for name in _PER_IMAGE} | vars(self.tree)
        arrays["text"] = np.frombuffer(orjson.dumps([self.layout, self.turnover, self.words]), np.uint8)
        return pack(arrays | ({} if self.word_vectors is None else {"word_vectors": self.word_vectors}))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Atlas":
        """Read what `to_bytes` wrote. Raises `BadInput` if it is damaged."""
        arrays = unpack(data)
        try:
            layout, turnover, words = orjson.loads(arrays.pop("text").tobytes())
            tree = Tree(arrays.pop("splits"), arrays.pop("gaps"))
            return cls(tree=tree, layout=layout, turnover=turnover, words=tuple(words), **arrays)
        except (KeyError, TypeError, ValueError) as error:
            raise BadInput("The stored map is damaged.") from error


def chart(
    keys: Indices,
    checksums: Indices,
    read: ReadRows,
    weights: Vector,
    earlier: Atlas | None = None,
    report: Progress = no_progress,
) -> Atlas:
    """Map the images with these sorted keys. After few changes, those on an `earlier` map stay where they are."""
    if earlier and len(earlier.keys):
        at = places_in(earlier.keys, keys)
        is_same = (at >= 0) & (earlier.checksums[at] == checksums)
        new, gone = int((~is_same).sum()), len(earlier.keys) - int(is_same.sum())
        turnover = earlier.turnover + max(new, gone)
        if turnover <= _TURNOVER * len(keys) and (len(keys) > _QUICK or not new):
            kept = {name: getattr(earlier, name)[at[is_same]] for name in _PER_IMAGE}
            atlas = replace(earlier, turnover=turnover, **kept)
            return _extended(atlas, keys, checksums, read, weights, report)

    landmarks, rows = read(np.sort(keys[np.argsort(shuffled_ranks(keys))[:LANDMARKS]]))
    points = fit_projection(rows, weights)(rows) if len(rows) else rows
    leaves, tree = fit_tree(points)
    report(0.2)
    places = lay_out(points) if len(rows) else np.empty((0, 2), np.float32)
    flags = np.ones(len(rows), np.uint8)
    own = checksums[keys.searchsorted(landmarks)]
    atlas = Atlas(landmarks, own, places, leaves.astype(np.uint16), flags, tree, secrets.token_hex(4))
    return _extended(atlas, keys, checksums, read, weights, lambda share: report(0.7 + 0.3 * share))


def _extended(
    atlas: Atlas, keys: Indices, checksums: Indices, read: ReadRows, weights: Vector, report: Progress
) -> Atlas:
    """Place those of the images that are not on the map among its landmarks."""
    rest = keys[places_in(atlas.keys, keys) < 0]
    if not len(rest):
        return atlas
    found, rows = read(atlas.keys[atlas.is_landmark > 0])
    if not len(found):
        return atlas
    project, at = fit_projection(rows, weights), atlas.keys.searchsorted(found)
    landmarks, places, leaves = project(rows), atlas.places[at], atlas.leaves[at]
    del rows

    def place_batch(start: int) -> tuple[Indices, Indices, Matrix, Indices, Indices]:
        some, own = read(rest[start : start + _BATCH_ROWS])
        closest, spots = place(project(own), landmarks, places, int(rest[start]))
        return some, checksums[keys.searchsorted(some)], spots, leaves[closest], np.zeros(len(some), np.uint8)

    pieces = [tuple(getattr(atlas, name) for name in _PER_IMAGE)]
    for piece in on_all_cores(place_batch, range(0, len(rest), _BATCH_ROWS), ahead=1):
        pieces.append(piece)
        report(min(1, (len(pieces) - 1) * _BATCH_ROWS / len(rest)))
    columns = [np.concatenate(column) for column in zip(*pieces, strict=True)]
    order = np.argsort(columns[0])
    joined: dict[str, Any] = {name: column[order] for name, column in zip(_PER_IMAGE, columns, strict=True)}
    return replace(atlas, **joined)
