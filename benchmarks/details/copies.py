"""Measure how often detail search finds an exact copy first, and how often it verifies an unrelated picture.

    python -m benchmarks.details.copies DATA/photos --things grocery corel1k --scenes DATA/details/logos

All sets in the first folder are searched. The things that are pasted, and the prints, come from the named ones.
Settings were chosen with `--things pacs --scenes DATA/photos/corel1k`.
"""

import argparse
import io
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.details.scenes import SCENES, pasted, photographed, photos_in
from likelens.app.cli.evaluation.details import load_gallery
from likelens.core.evaluation.details.benchmark import MIN_OVERLAP, overlap
from likelens.core.evaluation.details.gallery import DetailSearch, Gallery, extract
from likelens.core.evaluation.folders import children, read_picture
from likelens.core.images.decode import Crop, decode
from likelens.core.keypoints.codes import QUERY_SIDE


def report(name, outcomes):
    print(f"| {name} | {100 * np.mean(outcomes):.1f}% ({sum(outcomes)} of {len(outcomes)}) |", flush=True)


def measure_pasted(photos, things, scenes, share, rng):
    """Add a scene for each thing to the gallery, and search for the thing, leaving its own photo out."""
    with tempfile.TemporaryDirectory() as folder:
        files, boxes = [Path(folder, f"{at}.jpg") for at in range(len(things))], []
        for at, thing in enumerate(things):
            data, box = pasted(photos.files[thing], scenes, share, at % len(SCENES), rng)
            files[at].write_bytes(data)
            boxes.append(box)
        details = [extract(photos.extractor, file) for file in files]
        gallery = Gallery(photos.extractor, [*files, *photos.files], [*details, *photos.details])
        found, verified, beaten = [], [], []
        for at, thing in enumerate(things):
            own = len(files) + thing
            ranked = DetailSearch(gallery, read_picture(gallery.files[own], QUERY_SIDE), [own]).ranked({}, {})
            ranked.scores[own] = -np.inf
            first = ranked.scores.argmax()
            found.append(first == at and overlap(ranked.boxes([at])[0], boxes[at]) >= MIN_OVERLAP)
            verified.append(at in ranked.proofs)
            beaten.append(first != at and at in ranked.proofs)
    report(f"Pasted at {share:.0%}: first and rightly boxed", found)
    report("verified", verified)
    report("verified, but behind another verified picture", beaten)
    for kind, (side, _) in enumerate(SCENES):
        report(f"first and rightly boxed, in scenes of {side} px", found[kind :: len(SCENES)])


def measure_askew(photos, prints, scenes, rng):
    found, verified = [], []
    for number in prints:
        photo = decode(io.BytesIO(photographed(photos.files[number], scenes, rng)), QUERY_SIDE)
        ranked = DetailSearch(photos, photo.pixels).ranked({}, {})
        found.append(ranked.scores.argmax() == number)
        verified.append(number in ranked.proofs)
    report("A print askew: first", found)
    report("verified", verified)


def measure_unrelated(photos, sets, count, rng):
    """Search the other sets for photos of each set, every other one cropped to a random part."""
    wrong = []
    for own in sets.values():
        others = np.flatnonzero([file not in own for file in photos.files])
        for at, file in enumerate(rng.choice(sorted(own), count // len(sets), replace=False)):
            size = rng.uniform(0.3, 0.7, 2)
            crop = Crop(*rng.uniform(0, 1 - size), *size) if at % 2 else None
            proofs = photos.prover(read_picture(file, QUERY_SIDE, crop)).best(others, others[:0], 1)
            wrong.append(bool(proofs))
            for number in proofs:
                print("Verified:", file, crop, photos.files[number])
    report("Searches that verify a picture of another set", wrong)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=lambda path: Path(path).resolve())
    parser.add_argument("--things", nargs="+", required=True)
    parser.add_argument("--scenes", type=Path, required=True)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=7)
    given = parser.parse_args()
    rng, scenes = np.random.default_rng(given.seed), photos_in(given.scenes.resolve())
    sets = {folder: set(photos_in(folder)) for folder in children(given.photos) if folder.is_dir()}
    photos = load_gallery("siglip2", {folder: sorted(files) for folder, files in sets.items()})
    numbers = {file: at for at, file in enumerate(photos.files)}

    def draw():
        each = (rng.permutation(sorted(sets[given.photos / name])) for name in given.things)
        return [numbers[file] for files in each for file in files[: given.count // len(given.things)]]

    for share in (0.03, 0.01):
        measure_pasted(photos, draw(), scenes, share, rng)
    measure_askew(photos, draw(), scenes, rng)
    measure_unrelated(photos, sets | {given.scenes: set(scenes)}, 3 * given.count, rng)


if __name__ == "__main__":
    main()
