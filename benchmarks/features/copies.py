"""Measure the precision and recall of near-duplicate detection, against imagededup's pHash.

pip install imagededup
python -m benchmarks.features.copies DATA/photos

The folder has a directory for each set, with a `labels.csv` whose `path` column lists the pictures.
"""

import argparse
import csv
import io
import math
import random
from itertools import combinations
from pathlib import Path

import numpy as np
from imagededup.methods import PHash
from PIL import Image, ImageOps
from scipy.sparse.csgraph import connected_components

from likelens.core.features.classic import SIDE
from likelens.core.images.copy_confirmation import same_picture
from likelens.core.images.decode import decode, thumbnail
from likelens.core.images.fingerprint import fingerprint
from likelens.core.retrieval.copies import copy_groups

COPIED = 600
"""Pictures of each set that get a copy, in each trial."""
TUNING_SET = "fashion"
"""likelens's limits were chosen on this set's even rows, so only its odd rows are scored."""
FILTERS = (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS)


def saved(picture, kind, quality):
    file = io.BytesIO()
    picture.save(file, kind, quality=quality)
    return file.getvalue()


def upright(picture, rng):
    """Make a copy that is resized, recompressed or both."""
    resize, recompress = rng.choice([(True, False), (False, True), (True, True)])
    if resize:
        picture = ImageOps.scale(picture, rng.uniform(0.4, 0.9), rng.choice(FILTERS))
    return saved(picture, rng.choice(["JPEG", "JPEG", "WEBP"]), rng.randint(20, 75) if recompress else 90)


def turned(picture, rng):
    return upright(picture.transpose(rng.choice(list(Image.Transpose))), rng)


def tilted(picture, rng):
    """Make a copy rotated by 1 to 5 degrees with black corners, or trimmed by 1 to 4% on every side."""
    if rng.random() < 0.5:
        return saved(
            picture.rotate(rng.choice([-1, 1]) * rng.uniform(1, 5), Image.Resampling.BICUBIC), "JPEG", 85
        )
    share = rng.uniform(0.01, 0.04)
    return saved(ImageOps.crop(picture, tuple(round(share * length) for length in picture.size)), "JPEG", 85)


TRIALS = {"resized, recompressed": upright, "also turned or mirrored": turned, "tilted or trimmed": tilted}


def originals(folder):
    """Read the set's files, less those whose pixels repeat. Its near copies count against both sides."""
    with (folder / "labels.csv").open() as labels:
        paths = [folder / row["path"] for row in csv.DictReader(labels)]
    files = [path.read_bytes() for path in (paths[1::2] if folder.name == TUNING_SET else paths)]
    return list({hash(opened(file).tobytes()): file for file in files}.values())


def opened(file):
    return Image.open(io.BytesIO(file)).convert("RGB")


class Thumbnails(list):
    """The pictures as the service confirms them. No set has pictures that are larger than their thumbnails."""

    def confirm(self, first, second):
        pairs = zip(first, second, strict=True)
        return np.array([same_picture(opened(self[one]), opened(self[other])) for one, other in pairs], bool)

    def areas(self, rows):
        return [math.prod(opened(self[row]).size) for row in rows]


def describe(files):
    """Compute each file's fingerprint, pHash and thumbnail."""
    hasher = PHash(verbose=False)
    fingerprints, thumbnails = [], []
    for file in files:
        picture = decode(io.BytesIO(file), SIDE)
        fingerprints.append(np.frombuffer(fingerprint(picture.pixels), np.uint8))
        thumbnails.append(thumbnail(picture))
    hashes = [int(hasher.encode_image(image_array=np.asarray(opened(file))), 16) for file in files]
    return np.array(fingerprints), np.array(hashes, np.uint64), np.array(thumbnails, object)


def score(pairs, truth):
    """Return the precision and recall of `pairs`."""
    right = len(pairs & truth)
    return right / len(pairs) if pairs else 1.0, right / len(truth)


def pairs_within(groups):
    return {pair for group in groups for pair in combinations(group.tolist(), 2)}


def phash_scores(hashes, truth):
    """Score pHash at each threshold, both as the pairs that imagededup reports and with those joined into groups."""
    distances = np.bitwise_count(hashes[:, None] ^ hashes)
    for threshold in range(0, 22, 2):  # Half of a pHash's bits are set, so distances are even.
        near = np.triu(distances <= threshold, 1)
        precision, recall = score(set(map(tuple, np.argwhere(near).tolist())), truth)
        yield precision, recall
        if precision < 0.5:
            return
        count, labels = connected_components(near, directed=False)
        yield score(pairs_within(np.flatnonzero(labels == label) for label in range(count)), truth)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    print(
        "| Set | Copies | Precision | Missed | pHash missed, equal precision | pHash missed, precision 0.9 |"
    )
    print("| --- | --- | --- | --- | --- | --- |")
    for labels in sorted(arguments.photos.glob("*/labels.csv")):
        files, rng = originals(labels.parent), random.Random(arguments.seed)
        described = describe(files)
        for trial, change in TRIALS.items():
            chosen = rng.sample(range(len(files)), min(COPIED, len(files)))
            copies = describe([change(opened(files[row]), rng) for row in chosen])
            fingerprints, hashes, thumbnails = map(np.concatenate, zip(described, copies, strict=True))
            truth = {(row, len(files) + number) for number, row in enumerate(chosen)}
            precision, recall = score(pairs_within(copy_groups(fingerprints, Thumbnails(thumbnails))), truth)
            theirs = list(phash_scores(hashes, truth))
            cells = [f"{labels.parent.name} ({len(files):,})", trial, f"{precision:.3f}", f"{1 - recall:.1%}"]
            cells += [fewest_misses(theirs, least) for least in (precision, 0.9)]
            print("|", " | ".join(cells), "|", flush=True)


def fewest_misses(scores, least_precision):
    """Format pHash's miss rate at its best threshold that is this precise, or else at its most precise one."""
    reached = [recall for precision, recall in scores if precision >= least_precision]
    if reached:
        return f"{1 - max(reached):.1%}"
    precision, recall = max(scores)
    return f"{1 - recall:.1%} (reaches only {precision:.3f})"


if __name__ == "__main__":
    main()
