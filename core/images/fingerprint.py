"""A perceptual fingerprint: a tiny version of a picture, nearly unchanged by resizing or recompression."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

LUMA_SIDE, CHROMA_SIDE = 16, 6
_FIELDS = np.dtype(
    [
        ("luma", np.uint8, (LUMA_SIDE, LUMA_SIDE)),  # Stretched, so that a faint picture keeps its detail.
        ("chroma", np.int8, (2, CHROMA_SIDE, CHROMA_SIDE)),
        ("darkest", np.uint8),
        ("span", np.uint8),
        ("elongation", np.uint8),  # Tells blank pictures of different shapes apart.
    ]
)
SIZE = _FIELDS.itemsize
_RGB_TO_CHROMA = np.array([[-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]])

Planes = NDArray[np.float32]


def fingerprint(pixels: Image.Image) -> bytes:
    """Compute the `SIZE` bytes of a fingerprint from RGB pixels."""
    luma = np.asarray(pixels.convert("L").convert("F").resize((LUMA_SIDE,) * 2, Image.Resampling.BILINEAR))
    luma = luma.round(3)
    darkest = math.floor(luma.min())
    span = math.ceil(luma.max()) - darkest
    colours = np.asarray(pixels.resize((CHROMA_SIDE,) * 2, Image.Resampling.BILINEAR))
    record = (
        np.rint((luma - darkest) * (255 / max(span, 1))),
        np.rint(colours @ _RGB_TO_CHROMA.T).clip(-127, 127).transpose(2, 0, 1),
        darkest,
        span,
        round(8 * math.log2(max(pixels.size) / min(pixels.size))),
    )
    return np.array(record, _FIELDS).tobytes()


def planes(fingerprints: NDArray[np.uint8]) -> tuple[Planes, Planes]:
    """Unpack fingerprints (n, SIZE) into luma (n, 16, 16) and chroma (n, 2, 6, 6), both in 8-bit levels."""
    records = np.ascontiguousarray(fingerprints).view(_FIELDS)[:, 0]
    luma = records["luma"] * (records["span"] / np.float32(255))[:, None, None]
    luma += records["darkest"][:, None, None]
    return luma, records["chroma"].astype(np.float32)


def likeness(first: bytes, second: bytes) -> float:
    """Correlate two fingerprints' luma by rank, which no change of tone affects. A blank picture is like none."""
    luma = planes(np.frombuffer(first + second, np.uint8).reshape(2, SIZE))[0].reshape(2, -1)
    ranks = np.array([np.searchsorted(np.sort(each), each) for each in luma], float)
    return float(np.corrcoef(ranks)[0, 1]) if ranks.any(axis=1).all() else 0.0
