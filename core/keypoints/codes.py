"""The 10 bytes in which a keypoint is stored: a word, and an entry that holds its frame above its signature.

A descriptor is projected so that its noise is alike in all directions. Its word is the nearest centre in each of two
halves of the leading axes, and its signature has the signs of what the word leaves (Hamming embedding). The vocabulary
is fixed, and made from drawn pictures by `benchmarks/details/vocabulary.py`.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Indices, Matrix, Vector, unpack

KEYPOINT_SIDE, QUERY_SIDE = 420, 560
"""The shorter sides to which stored pictures and queries are decoded."""
MAX_KEYPOINTS = 315
"""With the regions, three pictures' records then fill a page of SQLite."""
BITS = 36
"""Of a signature."""
CENTRES = 256
WORDS = CENTRES**2
GRID = 512
"""Stored frames are measured in steps of which a picture's longer side has this many."""
KEYPOINT = np.dtype([("word", "<u2"), ("entry", "<u8")])

# A frame has 9 bits each for x and y, and 5 each for sigma and the angle.
_SIGMAS, _ANGLES = 0.75 * 2 ** (np.arange(32) / 6), np.arange(32) / 32
_AXES = np.outer(np.exp(2j * np.pi * _ANGLES), _SIGMAS).astype(np.complex64).ravel()

Entries = NDArray[np.uint64]
Points = NDArray[np.complexfloating[Any, Any]]
"""Places as x + iy. A frame's axis is such a number too, with its sigma as length and its angle."""


@dataclass(frozen=True)
class Vocabulary:
    """What turns descriptors into words and signatures."""

    mean: Vector
    projection: Matrix
    centres: Matrix
    """Shape (2, CENTRES, BITS). The two halves are orthogonal, and a word stands for the sum of its two centres."""

    def encode(self, descriptors: Matrix, probes: int) -> tuple[Indices, Entries]:
        """Return each descriptor's nearest words and its signatures under them, of shape (descriptors, probes)."""
        vectors = (descriptors - self.mean) @ self.projection
        costs = vectors @ (-2 * self.centres.transpose(0, 2, 1))
        costs += np.square(self.centres).sum(axis=2)[:, None]
        nearest = np.empty((2, len(vectors), probes), np.intp)
        least = np.empty(nearest.shape, np.float32)
        for rank in range(probes):  # quicker than sorting, for so few
            nearest[..., rank : rank + 1] = best = costs.argmin(axis=2, keepdims=True)
            least[..., rank : rank + 1] = np.take_along_axis(costs, best, axis=2)
            np.put_along_axis(costs, best, np.inf, axis=2)
        sums = (least[0, :, :, None] + least[1, :, None]).reshape(len(vectors), probes**2)
        ranks = np.divmod(np.argsort(sums, axis=1)[:, :probes], probes)
        first, second = (np.take_along_axis(nearest[half], ranks[half], axis=1) for half in (0, 1))
        signs = np.zeros((len(vectors), probes, 64), bool)
        signs[..., :BITS] = vectors[:, None] > self.centres[0][first] + self.centres[1][second]
        return first * CENTRES + second, np.packbits(signs, axis=2, bitorder="little").view("<u8")[..., 0]


@cache
def vocabulary() -> Vocabulary:
    """Load the vocabulary that all stored keypoints use."""
    return Vocabulary(**unpack((files(__package__) / "vocabulary.safetensors").read_bytes()))


def write_record(side: int, words: Indices, signatures: Entries, frames: Matrix) -> bytes:
    """Serialise the keypoints of a picture with this longer side."""
    zoom = GRID / side
    x, y = ((frames[:, :2].T + 0.5) * zoom).clip(0, GRID - 1).astype(np.uint64)
    sigmas = np.abs(np.log(zoom * frames[:, 2:3] / _SIGMAS)).argmin(axis=1).astype(np.uint64)
    angles = np.rint(frames[:, 3] * len(_ANGLES)).astype(np.uint64) % len(_ANGLES)
    keypoints = np.empty(len(words), KEYPOINT)
    keypoints["word"] = words
    keypoints["entry"] = (angles << 23 | sigmas << 18 | y << 9 | x) << BITS | signatures
    return keypoints.tobytes()


def is_keypoints(record: bytes) -> bool:
    """Tell whether bytes are a record of keypoints. Any values are valid."""
    count, rest = divmod(len(record), KEYPOINT.itemsize)
    return count <= MAX_KEYPOINTS and not rest


def frames_of(entries: Entries) -> tuple[Points, Points]:
    """Return the points and the axes of stored keypoints."""
    frames = (entries >> BITS).astype(np.int32)
    places = np.stack([frames & 511, frames >> 9 & 511], axis=1, dtype=np.float32) + 0.5
    return places.view(np.complex64)[:, 0], _AXES[frames >> 18]
