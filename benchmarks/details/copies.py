"""Measure how often detail search finds an exact copy first, and how often it verifies an unrelated picture.

    python -m benchmarks.details.copies DATA/photos --things grocery corel1k --scenes DATA/details/logos

All sets in the first folder are searched. The things that are pasted, and the prints, come from the named ones.
"""

import argparse
import io
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.details.scenes import SCENES, pasted, photographed, photos_in
from likelens.app.cli.evaluation.details import load_gallery
from likelens.core.evaluation.details.benchmark import MIN_OVERLAP, PAGE, overlap
from likelens.core.evaluation.details.gallery import DetailSearch, Gallery, extract
from likelens.core.evaluation.folders import children, read_picture
from likelens.core.images.decode import Crop, decode
from likelens.core.keypoints.codes import QUERY_SIDE
from likelens.core.threads import on_all_cores

TASKS = ("3%", "1%", "askew", "unrelated")


def report(name, outcomes):
    print(f"| {name} | {100 * np.mean(outcomes):.1f}% ({sum(outcomes)} of {len(outcomes)}) |", flush=True)


def measure_pasted(photos, things, scenes, share, rng):
    """Add a scene for each thing to the gallery, and search for the thing, leaving its own photo out."""

    def search(at):
        own = len(files) + things[at]
        ranked = DetailSearch(gallery, read_picture(gallery.files[own], QUERY_SIDE), [own]).ranked(
            {}, {}, depth=PAGE
        )
        ranked.scores[own] = -np.inf
        first = ranked.scores.argmax()
        is_found = first == at and overlap(ranked.boxes([at])[0], boxes[at]) >= MIN_OVERLAP
        return is_found, at in ranked.proofs, first != at and at in ranked.proofs

    with tempfile.TemporaryDirectory() as folder:
        files, boxes = [Path(folder, f"{at}.jpg") for at in range(len(things))], []
        for at, thing in enumerate(things):
            data, box = pasted(photos.files[thing], scenes, share, at % len(SCENES), rng)
            files[at].write_bytes(data)
            boxes.append(box)
        details = on_all_cores(partial(extract, photos.extractor), files)
        gallery = Gallery(photos.extractor, [*files, *photos.files], [*details, *photos.details])
        found, verified, beaten = zip(*on_all_cores(search, range(len(things))), strict=True)
    report(f"Pasted at {share:.0%}: first and rightly boxed", found)
    report("verified", verified)
    report("verified, but behind another verified picture", beaten)
    for kind, (side, _) in enumerate(SCENES):
        report(f"first and rightly boxed, in scenes of {side} px", found[kind :: len(SCENES)])


def measure_askew(photos, prints, scenes, rng):
    def search(item):
        number, own_rng = item
        photo = decode(io.BytesIO(photographed(photos.files[number], scenes, own_rng)), QUERY_SIDE)
        ranked = DetailSearch(photos, photo.pixels).ranked({}, {}, depth=PAGE)
        return ranked.scores.argmax() == number, number in ranked.proofs

    found, verified = zip(
        *on_all_cores(search, zip(prints, rng.spawn(len(prints)), strict=True)), strict=True
    )
    report("A print askew: first", found)
    report("verified", verified)


def measure_unrelated(photos, sets, count, rng):
    """Search the other sets for photos of each set, every other one cropped to a random part."""

    def queries():
        for own in sets:
            others = np.flatnonzero([file not in own for file in photos.files])
            for at, file in enumerate(rng.choice(sorted(own), count // len(sets), replace=False)):
                size = rng.uniform(0.3, 0.7, 2)
                yield file, Crop(*rng.uniform(0, 1 - size), *size) if at % 2 else None, others

    def is_wrong(query):
        file, crop, others = query
        proofs = photos.prover(read_picture(file, QUERY_SIDE, crop)).best(others, others[:0], 1)
        for number in proofs:
            print("Verified:", file, crop, photos.files[number])
        return bool(proofs)

    report("Searches that verify a picture of another set", list(on_all_cores(is_wrong, queries())))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=lambda path: Path(path).resolve())
    parser.add_argument("--things", nargs="+", required=True)
    parser.add_argument("--scenes", type=Path, required=True)
    parser.add_argument("--count", type=int, default=120)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--seed", type=int, default=7)
    given = parser.parse_args()
    scenes = photos_in(given.scenes.resolve())
    sets = {folder: set(photos_in(folder)) for folder in children(given.photos) if folder.is_dir()}
    photos = load_gallery("siglip2", {folder: sorted(files) for folder, files in sets.items()})
    numbers = {file: at for at, file in enumerate(photos.files)}

    for task in given.tasks:
        rng = np.random.default_rng([given.seed, TASKS.index(task)])
        each = (rng.permutation(sorted(sets[given.photos / name])) for name in given.things)
        drawn = [numbers[file] for files in each for file in files[: given.count // len(given.things)]]
        if task == "askew":
            measure_askew(photos, drawn, scenes, rng)
        elif task == "unrelated":
            measure_unrelated(photos, [*sets.values(), set(scenes)], 4 * given.count, rng)
        else:
            measure_pasted(photos, drawn, scenes, int(task[:-1]) / 100, rng)


if __name__ == "__main__":
    main()
