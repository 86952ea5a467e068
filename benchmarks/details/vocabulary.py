"""Make the keypoints' vocabulary from drawn pictures, so that it favours no collection.

    python -m benchmarks.details.vocabulary core/keypoints/vocabulary.safetensors

Stored keypoints mean nothing under another vocabulary: a new one needs a new name for the details' space.
"""

import string
import sys
from dataclasses import asdict
from pathlib import Path

import faiss
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from scipy import linalg, ndimage, stats

from likelens.core.arrays import Matrix, pack
from likelens.core.keypoints.codes import BITS, CENTRES, Vocabulary
from likelens.core.keypoints.description import describe, oriented
from likelens.core.keypoints.detection import find_peaks, scale_space

SIDE, PICTURES, WORD_AXES = 384, 150, 22


def dead_leaves(rng: np.random.Generator) -> Matrix:
    """Overlapping shapes, strokes and letters of all sizes, which have much of the statistics of photos."""
    picture = Image.new("L", (2 * SIDE, 2 * SIDE), 128)
    draw = ImageDraw.Draw(picture)
    for radius in np.sort(rng.uniform(4, 12) * (1 + rng.pareto(1.3, 1200)).clip(max=40))[::-1]:
        centre, shade, kind = rng.uniform(0, 2 * SIDE, 2), int(rng.normal(128, 55)) % 256, rng.random()
        corners = [tuple(corner) for corner in centre + radius * rng.normal(size=(4, 2))]
        if kind < 0.3:
            draw.ellipse([*centre, *(centre + radius * rng.uniform(0.7, 3, 2))], shade)
        elif kind < 0.5:
            draw.rectangle([*centre, *(centre + radius * rng.uniform(0.3, 4, 2))], shade)
        elif kind < 0.8:
            draw.polygon(corners, shade)
        elif kind < 0.98:
            draw.line(corners[:3], shade, int(rng.integers(1, 6)))
        else:
            word = "".join(rng.choice(list(string.ascii_letters), 5))
            draw.text(tuple(centre), word, shade, ImageFont.load_default(3 * radius))
    soft = picture.filter(ImageFilter.GaussianBlur(rng.uniform(0, 2))).reduce(2)
    noise = sum(ndimage.gaussian_filter(rng.normal(size=soft.size), sigma) * sigma for sigma in (1, 3, 9))
    return np.asarray(np.asarray(soft) + rng.uniform(3, 25) * noise, np.float32)


def described_twice(grey: Matrix, rng: np.random.Generator) -> tuple[Matrix, Matrix]:
    """Describe a picture's keypoints, and again with the noise, blur and misplacement that a copy has."""
    octaves = scale_space(grey)
    peaks, _ = find_peaks(octaves)
    frames = oriented(octaves, peaks[np.argsort(-peaks[:, 3])[:800]])
    copy = ndimage.gaussian_filter(grey + rng.normal(0, 6, grey.shape), rng.uniform(0, 1.2, 2))
    moved = frames + rng.normal(size=frames.shape) * np.where([1, 1, 1, 0], frames[:, 2:3], 1) * (
        0.2,
        0.2,
        0.08,
        0.02,
    )
    return describe(octaves, frames), describe(scale_space(copy.astype(np.float32)), moved.astype(np.float32))


def fit(first: Matrix, second: Matrix) -> Vocabulary:
    """Find the axes along which keypoints differ most for their noise, and cluster the leading ones."""
    axes = linalg.eigh(np.cov(first.T), np.cov((first - second).T))[1][:, ::-1][:, :BITS]
    vectors = ((first - first.mean(axis=0)) @ axes).astype(np.float32)
    centres = np.zeros((2, CENTRES, BITS))
    for half in (0, 1):
        columns = np.flatnonzero((np.arange(WORD_AXES) + 1) // 2 % 2 == half)
        clusters = faiss.Kmeans(len(columns), CENTRES, niter=20, seed=0, max_points_per_centroid=1000)
        clusters.train(vectors[:, columns])
        centres[half][:, columns] = clusters.centroids
    turn = stats.ortho_group.rvs(BITS, random_state=0)  # so that each bit carries as much
    parts = first.mean(axis=0), axes @ turn, centres @ turn
    return Vocabulary(*(part.astype(np.float32) for part in parts))


def main() -> None:
    rng = np.random.default_rng(0)
    first, second = zip(*(described_twice(dead_leaves(rng), rng) for _ in range(PICTURES)), strict=True)
    Path(sys.argv[1]).write_bytes(pack(asdict(fit(np.concatenate(first), np.concatenate(second)))))


if __name__ == "__main__":
    main()
