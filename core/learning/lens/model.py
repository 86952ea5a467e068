"""A lens: a saved distance, as a map from raw features to a short vector."""

import hashlib
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Indices, Matrix, Vector, pack, unit_rows, unpack
from likelens.core.errors import BadInput
from likelens.core.linalg import standardise

_SHARPNESS = 2.0
"""How fast an anchor's pull fades as the cosine to it falls."""
_FAINT = 0.25
"""The part of a concept's score that is left unsharpened, so that weak scores keep their order."""
_LARGEST = 30
"""A bound on standardised values, so that a wild vector can neither overflow nor swamp a fit."""
_CHUNK = 2048
_FORMAT = b"likelens lens 1"


@dataclass(frozen=True, eq=False)
class Scaling:
    """Centres raw rows and gives each feature group about unit spread."""

    unit_runs: Indices
    """Shape (runs, 2): the start and stop of each run of columns of which only the direction counts."""
    centre: Vector
    spread: Vector

    def apply(self, raw: Matrix) -> Matrix:
        return standardise(directed(raw, self.unit_runs), self.centre, self.spread, _LARGEST)


def directed(raw: Matrix, unit_runs: Indices) -> Matrix:
    """A float32 copy in which each of the runs has unit length."""
    rows = np.array(raw, dtype=np.float32)
    for start, stop in unit_runs:
        rows[:, start:stop] = unit_rows(rows[:, start:stop])
    return rows


@dataclass(frozen=True, eq=False)
class Embedder:
    """Scaled rows as unit vectors made of boosted directions and sharpened scores for the marked concepts."""

    linear: Matrix
    """Shape (scaled width, directions + concepts)."""
    offset: Vector
    anchors: Matrix
    """Shape (anchors, directions): the centres of small neighbourhoods of relevant images."""
    readout: Matrix
    """Shape (directions + anchors, concepts): what these add to the linear part of the concepts' scores."""
    mix: Matrix
    """Shape (directions + concepts, width)."""

    def apply(self, rows: Matrix) -> Matrix:
        projected, scores = np.hsplit(rows @ self.linear + self.offset, [self.anchors.shape[1]])
        directions = unit_rows(projected)
        scores = scores + np.hstack([directions, nearness(directions, self.anchors)]) @ self.readout
        positive = np.maximum(scores, 0)
        sharpened = positive * np.sqrt(positive) + _FAINT * scores
        return unit_rows(np.hstack([directions, sharpened]) @ self.mix)


def nearness(places: Matrix, anchors: Matrix) -> Matrix:
    """Shape (places, anchors): a Gaussian kernel between unit rows."""
    return np.asarray(np.exp(_SHARPNESS * (places @ anchors.T - 1)))


@dataclass(frozen=True, eq=False)
class Lens:
    """Images that the marks would call alike lie close together after `project`."""

    scaling: Scaling
    embedder: Embedder
    share: float
    """The lens's part of the distance before any marks, from 0 to 1."""
    taught: Indices
    """A digest of each search that it was trained with: those cannot judge it fairly against a successor."""

    @property
    def width(self) -> int:
        return int(self.embedder.mix.shape[1])

    def project(self, raw: Matrix) -> Matrix:
        """Raw rows as float32 rows of `width` columns and at most unit length, each on its own."""
        if raw.shape[1] != len(self.scaling.centre):
            raise BadInput(
                f"This lens reads {len(self.scaling.centre)} features, not {raw.shape[1]}. Retrain it."
            )
        rows = np.empty((len(raw), self.width), np.float32)
        for start in range(0, len(raw), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            rows[chunk] = self.embedder.apply(self.scaling.apply(raw[chunk]))
        return rows

    def to_bytes(self) -> bytes:
        """The arrays, after a checksum."""
        own = {"share": np.array([self.share]), "taught": self.taught}
        arrays = pack(vars(self.scaling) | vars(self.embedder) | own)
        return _checksum(arrays) + arrays

    @classmethod
    def from_bytes(cls, data: bytes) -> "Lens":
        size = hashlib.sha256().digest_size
        if data[:size] != _checksum(data[size:]):
            raise BadInput(
                "The stored lens is damaged or of another format. Retrain it, or roll back to an earlier version."
            )
        stored = unpack(data[size:])

        def arrays(part: type[Scaling | Embedder]) -> list[NDArray[Any]]:
            return [stored[field.name] for field in fields(part)]

        share = float(stored["share"][0])
        return cls(Scaling(*arrays(Scaling)), Embedder(*arrays(Embedder)), share, stored["taught"])


def _checksum(arrays: bytes) -> bytes:
    return hashlib.sha256(_FORMAT + arrays).digest()
