"""From pixels to keypoints: a few for a stored picture, and many for a query."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.keypoints.codes import MAX_KEYPOINTS, Entries, Points, vocabulary, write_record
from likelens.core.keypoints.description import describe, oriented
from likelens.core.keypoints.detection import find_peaks, scale_space

_AREA, _MAX_ZOOM = 230_000, 1.6
_PIXELS_A_KEYPOINT = 64
_COARSE_SIGMA, _COARSE_SHARE = 2.5, 0.15
"""Fine keypoints find small things. Some coarse ones find the whole picture in a blurred photo of it."""
_CELLS, _CROWDING = 150, 1.5
_QUERY_AREA, _QUERY_ZOOM = 400_000, 2
_QUERY_LARGE, _QUERY_SPREAD = 800, 1200
_QUERY_CROWDING = 8
"""High, or sharp clutter would leave none for a soft print."""
_RIVAL = 0.75
_MIN_PROBES, _MAX_PROBES, _ALL_PROBES = 6, 18, 10_000
"""A plain query has few keypoints, so it can look each up under more words."""


@dataclass(frozen=True)
class Query:
    """The keypoints of a picture that is searched for."""

    grey: Image.Image
    """The picture at the size to which its points refer."""
    points: Points
    axes: Points
    words: Indices
    """Shape (keypoints, probes), like `signatures`."""
    signatures: Entries

    @classmethod
    def of(cls, pixels: Image.Image) -> "Query":
        """Find large keypoints, for where this is a small part of a picture, and others all over, for the reverse."""
        grey = _resized(pixels, _QUERY_AREA, _QUERY_ZOOM)
        octaves = scale_space(np.asarray(grey, np.float32))
        peaks, is_top = find_peaks(octaves, every_scale=True)
        large = np.argsort(-peaks[:, 3] * peaks[:, 2] ** 3)[:_QUERY_LARGE]
        tops = np.flatnonzero(is_top)
        spread = tops[_spread_out(peaks[tops], peaks[tops, 3], grey.size, _QUERY_CROWDING)[:_QUERY_SPREAD]]
        frames = oriented(octaves, peaks[np.union1d(large, spread)], _RIVAL)
        x, y, sigma, angle = frames.T
        points, axes = x + 0.5 + 1j * (y + 0.5), sigma * np.exp(2j * np.pi * angle)
        probes = min(max(_ALL_PROBES // (len(frames) + 1), _MIN_PROBES), _MAX_PROBES)
        return cls(grey, points, axes, *vocabulary().encode(describe(octaves, frames), probes))


def extract_keypoints(pixels: Image.Image) -> bytes:
    """Compute the record that is stored of a picture. It is empty if the picture is blank."""
    grey = _resized(pixels, _AREA, _MAX_ZOOM)
    octaves = scale_space(np.asarray(grey, np.float32))
    count = min(MAX_KEYPOINTS, pixels.width * pixels.height // _PIXELS_A_KEYPOINT)
    peaks, _ = find_peaks(octaves)
    is_coarse = peaks[:, 2] > _COARSE_SIGMA
    coarse, fine = (
        each[_spread_out(each, each[:, 3] / each[:, 2], grey.size, _CROWDING)]
        for each in (peaks[is_coarse], peaks[~is_coarse])
    )
    reserved = int(_COARSE_SHARE * count)
    chosen = np.concatenate([coarse[:reserved], fine, coarse[reserved:]])[: 2 * count]  # some get no angle
    frames = oriented(octaves, chosen)[:count]
    words, signatures = vocabulary().encode(describe(octaves, frames), probes=1)
    return write_record(max(grey.size), words[:, 0], signatures[:, 0], frames)


def _resized(pixels: Image.Image, area: int, max_zoom: float) -> Image.Image:
    zoom = min(max_zoom, math.sqrt(area / pixels.width / pixels.height))
    grey = pixels.convert("L")
    if 0.95 < zoom < 1.05:
        return grey
    size = max(1, round(zoom * pixels.width)), max(1, round(zoom * pixels.height))
    return grey.resize(size, Image.Resampling.BICUBIC)


def _spread_out(peaks: Matrix, strengths: Vector, size: tuple[int, int], crowding: float) -> Indices:
    """Order peaks by strength, less for each stronger one in their cell, so that all parts of a picture get some."""
    cells = ((peaks[:, :2] // math.sqrt(size[0] * size[1] / _CELLS)) @ [1, _CELLS]).astype(np.uint16)
    order = np.argsort(-strengths)
    order = order[np.argsort(cells[order], kind="stable")]
    ranks = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    return np.asarray(order[np.argsort(crowding * np.log1p(ranks) - np.log(strengths[order]))])
