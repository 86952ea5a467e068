"""A picture's region vectors as one record of about 2 KB.

Neighbouring windows have much in common, so all of them are stored as mixtures of a few planes of signs, which are
fitted to that picture alone. A record therefore depends on no collection, and never goes stale.
"""

import hashlib
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Matrix, unit_rows
from likelens.core.features.windows import GRID, WINDOWS, Regions

Records: TypeAlias = NDArray[np.void]
"""Shape (pictures,), of `record_type`."""

PLANES = 16
_REFINEMENTS = 3
_HIGHEST_GAIN = 1.5
_DECODED_AT_ONCE = 64


@cache
def record_type(width: int) -> np.dtype[np.void]:
    """Describe the record of vectors of this length. Rotated, they are (mixing * scales) @ signs."""
    return np.dtype(
        [
            ("signs", "<u8", (PLANES, width // 64)),
            ("scales", "<f4", PLANES),
            ("frame", "<f2", 2),
            ("owners", "u1", GRID**2),
            ("mixing", "i1", (len(WINDOWS), PLANES)),
        ]
    )


def width_of(records: Records) -> int:
    """Tell the length of the records' vectors."""
    return int(records["signs"].shape[-1] * 64)


@cache
def rotation(width: int) -> Matrix:
    """Make the fixed rotation that spreads a vector's few large values over all columns: signs, then a DCT."""
    columns = np.arange(width)
    cosines = np.cos(np.pi / width * np.outer(columns + 0.5, columns + 0.5)) * np.sqrt(2 / width)
    flips = np.frombuffer(hashlib.shake_128(b"likelens regions").digest(width), np.uint8) & 1
    return np.asarray(cosines * (1 - 2.0 * flips)[:, None], np.float32)


def encode(regions: Regions) -> bytes:
    """Compress a picture's region vectors into a record."""
    width = regions.vectors.shape[1]
    vectors = unit_rows(regions.vectors) @ rotation(width)
    mixing, signs = _factorise(vectors)
    # A least-squares fit draws the windows towards their mean, and a small thing's the most. Undo that.
    mean = mixing.mean(axis=0)
    true, fitted = vectors - mean @ signs, (mixing - mean) @ signs
    gains = np.vecdot(true, true) / np.vecdot(true, fitted).clip(min=1e-12)
    mixing = mean + (mixing - mean) * gains.clip(1, _HIGHEST_GAIN)[:, None]
    scales = np.abs(mixing).max(axis=0).clip(min=1e-12) / 127
    record = (pack_signs(signs > 0), scales, regions.frame, regions.owners, np.rint(mixing / scales))
    return np.array(record, record_type(width)).tobytes()


def parse(stored: bytes, width: int) -> Records:
    """View records that follow one another."""
    return np.frombuffer(stored, record_type(width))


def is_record(stored: bytes | None, width: int) -> bool:
    """Tell whether the bytes are one record that decodes to finite vectors."""
    if stored is None or width % 64 or len(stored) != record_type(width).itemsize:
        return False
    record = parse(stored, width)[0]
    has_frame = ((record["frame"] > 0) & (record["frame"] <= 1)).all()
    return bool(
        has_frame and (np.abs(record["scales"]) < 1).all() and (record["owners"] < len(WINDOWS)).all()
    )


def decode(records: Records, weights: Matrix) -> Matrix:
    """Compute weighted sums of each picture's region vectors: (pictures, sums, width).

    `weights` are (pictures, sums, windows), or (sums, windows) for all pictures alike.
    """
    width = width_of(records)
    mixing = np.asarray(weights, np.float32) @ (records["mixing"] * records["scales"][:, None])
    rotated = np.empty((*mixing.shape[:2], width), np.float32)
    for start in range(0, len(records), _DECODED_AT_ONCE):
        some = slice(start, start + _DECODED_AT_ONCE)
        bits = np.unpackbits(records["signs"][some].view(np.uint8), axis=-1).astype(np.float32)
        rotated[some] = 2 * mixing[some] @ bits - mixing[some].sum(axis=-1, keepdims=True)
    return (rotated.reshape(-1, width) @ rotation(width).T).reshape(rotated.shape)


def pack_signs(are_positive: NDArray[Any]) -> NDArray[np.uint64]:
    """Pack rows of signs into words."""
    return np.packbits(are_positive, axis=-1).view("<u8")


def _factorise(vectors: Matrix) -> tuple[Matrix, Matrix]:
    """Approximate vectors as mixing @ signs: greedily a plane at a time, then by alternating least squares."""
    width, one = vectors.shape[1], np.float32(1)
    signs, rest = np.empty((PLANES, width), np.float32), vectors.copy()
    for plane in signs:
        amounts = rest @ rest[np.vecdot(rest, rest).argmax()]
        for _ in range(_REFINEMENTS):
            np.copysign(one, amounts @ rest, out=plane)
            amounts = rest @ plane / width
        rest -= amounts[:, None] * plane

    def best_mixing() -> Matrix:
        return np.linalg.solve(signs @ signs.T + np.eye(PLANES, dtype=np.float32), signs @ vectors.T).T

    for _ in range(_REFINEMENTS):
        mixing = best_mixing()
        overlaps, targets = mixing.T @ mixing, mixing.T @ vectors
        np.fill_diagonal(overlaps, 0)
        for plane, overlap, target in zip(signs, overlaps, targets, strict=True):
            np.copysign(one, target - overlap @ signs, out=plane)
    return best_mixing(), signs
