"""A lens: a saved distance, as learned directions and a score for each marked concept."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Indices, Matrix, Vector, pack, unit_rows, unpack
from likelens.core.errors import BadInput
from likelens.core.learning.lens.blend import Blend, ConceptCodes
from likelens.core.linalg import standardise

_SHARPNESS = 2.0
"""How fast the kernel falls with the cosine."""
_JITTER = 0.01
"""Added to the diagonal of a kernel matrix, whose rows may be nearly equal."""
_HIGHEST_SCORE = 1.5
_LARGEST = 30
"""A bound on standardised values, so that a wild vector can neither overflow nor swamp a fit."""
_FORMAT, _FIRST_FORMAT = b"likelens lens 2", b"likelens lens 1"
_FIRST_FORMAT_THRESHOLD = 0.8
_FIRST_FORMAT_SHARE = 0.1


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
    """Make a float32 copy in which each of the runs has unit length."""
    rows = np.array(raw, dtype=np.float32)
    for start, stop in unit_runs:
        rows[:, start:stop] = unit_rows(rows[:, start:stop])
    return rows


@dataclass(frozen=True, eq=False)
class Embedder:
    """The map from scaled rows to boosted directions, and to a score for each concept."""

    linear: Matrix
    """Shape (scaled width, directions + concepts)."""
    offset: Vector
    anchors: Matrix
    """Shape (anchors, directions): the centres of small neighbourhoods of relevant images."""
    readout: Matrix
    """Shape (directions + anchors, concepts): what these add to the linear part of the concepts' scores."""

    def apply(self, rows: Matrix, graph_scores: Matrix | float = 0) -> tuple[Matrix, Matrix]:
        """Return unit directions, and scores of about 1 for members and 0 for others, `graph_scores` included."""
        projected, scores = np.hsplit(rows @ self.linear + self.offset, [self.anchors.shape[1]])
        directions = unit_rows(projected)
        scores = scores + np.hstack([directions, kernel(directions, self.anchors)]) @ self.readout
        return directions, np.clip(scores + graph_scores, 0, _HIGHEST_SCORE)


def kernel(rows: Matrix, anchors: Matrix) -> Matrix:
    """Compute a Gaussian kernel between unit rows, of shape (rows, anchors)."""
    return np.asarray(np.exp(_SHARPNESS * (rows @ anchors.T - 1)))


def kernel_matrix(anchors: Matrix) -> Matrix:
    """Compute the anchors' own kernel, made safe to invert."""
    return kernel(anchors, anchors) + _JITTER * np.eye(len(anchors))


@dataclass(frozen=True, eq=False)
class Lens:
    """A trained lens. It holds nothing in the coordinates of a feature transform, so it outlives a refit."""

    scaling: Scaling
    embedder: Embedder
    blend: Blend
    codes: ConceptCodes
    examples: NDArray[np.float16]
    """Scaled rows of some images, which locate the concepts in a collection's neighbour graph."""
    example_scores: Matrix
    """Shape (examples, concepts): the part of their scores that comes from the graph."""
    taught: Indices
    """A digest of each search that it was trained with: those cannot compare it fairly with a successor."""

    @property
    def share(self) -> float:
        return self.blend.share

    @property
    def width(self) -> int:
        """The number of its columns."""
        return len(self.codes.similarity) + self.blend.general * int(self.embedder.anchors.shape[1])

    def projector(self, smooth: Callable[[Matrix], Matrix]) -> Callable[[Matrix, Matrix], Matrix]:
        """Fit the lens to the graph in which `smooth` places raw rows.

        Returns the map from raw rows and their places to the lens's columns, each row on its own.
        """
        anchors = smooth(self.examples * self.scaling.spread + self.scaling.centre)
        weights = np.linalg.solve(kernel_matrix(anchors), self.example_scores).astype(np.float32)

        def project(raw: Matrix, smoothed: Matrix) -> Matrix:
            graph_scores = kernel(smoothed, anchors) @ weights
            return self.blend.columns(*self.embedder.apply(self.scaling.apply(raw), graph_scores), self.codes)

        return project

    def to_bytes(self) -> bytes:
        """Serialise as a checksum, then safetensors."""
        own = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        blend = {"blend": np.array(astuple(self.blend)), "similarity": self.codes.similarity}
        arrays = pack(vars(self.scaling) | vars(self.embedder) | blend | own)
        return _checksum(_FORMAT, arrays) + arrays

    @classmethod
    def from_bytes(cls, data: bytes) -> "Lens":
        """Read what `to_bytes` wrote, in this release or an earlier one."""
        size = hashlib.sha256().digest_size
        checksum, arrays = data[:size], data[size:]
        if checksum == _checksum(_FORMAT, arrays):
            stored = unpack(arrays)
        elif checksum == _checksum(_FIRST_FORMAT, arrays):
            stored = _upgraded(unpack(arrays))
        else:
            raise BadInput(
                "The stored lens is damaged or of another format. Retrain it, or roll back to an earlier version."
            )
        share, general, threshold = stored["blend"].tolist()
        return cls(
            Scaling(*(stored[field.name] for field in fields(Scaling))),
            Embedder(*(stored[field.name] for field in fields(Embedder))),
            Blend(share, bool(general), threshold),
            ConceptCodes(stored["similarity"]),
            *(stored[name] for name in ("examples", "example_scores", "taught")),
        )


def _upgraded(stored: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Convert the arrays of format 1, whose effect on untaught subjects was never checked, to cautious ones.

    Its digests are dropped, so that a retraining is compared with no lens.
    """
    count = stored["readout"].shape[1]
    codes = unit_rows(stored["mix"][stored["anchors"].shape[1] :])
    share = min(float(stored["share"][0]), _FIRST_FORMAT_SHARE)
    return dict(stored) | {
        "blend": np.array([share, not count, _FIRST_FORMAT_THRESHOLD]),
        "similarity": np.clip(codes @ codes.T, 0, 1),
        "examples": np.empty((0, len(stored["centre"])), np.float16),
        "example_scores": np.empty((0, count), np.float32),
        "taught": stored["taught"][:0],
    }


def _checksum(format: bytes, arrays: bytes) -> bytes:
    return hashlib.sha256(format + arrays).digest()
