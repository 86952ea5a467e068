"""Measure how often an edit of a picture passes for another picture, and a look-alike for an edit, without EXIF.

python -m benchmarks.features.edits DATA [--tuning]

The limits were chosen on the sets of --tuning, which share no picture with the others.
"""

import argparse
import io
import random
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from likelens.core.features.classic import SIDE
from likelens.core.images import edit_detection
from likelens.core.images.decode import decode, thumbnail
from likelens.core.images.fingerprint import fingerprint

PAIRS = 120
"""Of each set: so many edits, and so many look-alikes."""


def toned(picture, rng):
    kind = rng.choice([ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color])
    return kind(picture).enhance(rng.uniform(0.7, 1.3))


def cropped(picture, rng):
    width, height = (length * rng.uniform(0.6, 0.95) for length in picture.size)
    left, top = rng.uniform(0, picture.width - width), rng.uniform(0, picture.height - height)
    return picture.crop((left, top, left + width, top + height))


def captioned(picture, rng):
    picture, (width, height) = picture.copy(), picture.size
    pen = ImageDraw.Draw(picture)
    pen.rectangle([0, 0.85 * height, width, height], "black")
    pen.text((0.05 * width, 0.86 * height), "Summer 2024", "white", font_size=0.1 * height)
    return picture


def retouched(picture, rng):
    picture, side = picture.copy(), min(picture.size) / 5
    left, top = (rng.uniform(0, length - side) for length in picture.size)
    ImageDraw.Draw(picture).ellipse([left, top, left + side, top + side], "grey")
    return picture


EDITS = {
    "tone": toned,
    "grey": lambda picture, rng: ImageOps.autocontrast(picture.convert("L")),
    "sharpness": lambda picture, rng: picture.filter(rng.choice([ImageFilter.SHARPEN, ImageFilter.SMOOTH])),
    "resize": lambda picture, rng: ImageOps.scale(picture, rng.uniform(0.5, 0.9)),
    "turn": lambda picture, rng: picture.transpose(rng.choice(list(Image.Transpose))),
    "straighten": lambda picture, rng: picture.rotate(rng.uniform(-5, 5), Image.Resampling.BICUBIC),
    "crop": cropped,
    "crop and tone": lambda picture, rng: toned(cropped(picture, rng), rng),
    "border": lambda picture, rng: ImageOps.expand(picture, round(min(picture.size) * 0.08), "white"),
    "caption": captioned,
    "retouch": retouched,
}


def sets(data, tuning):
    """Name each set's pictures."""

    def under(folder):
        return sorted(path for path in (data / folder).rglob("*") if path.suffix in (".jpg", ".png", ".pgm"))

    faces, fashion, bills = map(under, ("small-sample/orl-faces", "photos/fashion", "field-files/bills"))
    if tuning:
        return {
            "faces": faces[:200],
            "fashion": fashion[::2],
            "logos": under("details/logos"),
            "bills": bills[:4],
        }
    photos = {name: under(f"photos/{name}") for name in ("grocery", "corel1k")}
    return {"faces": faces[200:], "fashion": fashion[1::2], **photos, "bills": bills[4:]}


def stored(picture, quality=90):
    """Give the thumbnail and the fingerprint that an import keeps."""
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality)
    decoded = decode(file, SIDE)
    return thumbnail(decoded), fingerprint(decoded.pixels)


def pairs(paths, rng):
    """Give edits of every kind, and pictures with their nearest look-alikes, of which exact repeats are left out."""
    pictures = list({each.tobytes(): each for each in (Image.open(p).convert("RGB") for p in paths)}.values())
    tiny = np.array([np.ravel(each.convert("L").resize((16, 16))) for each in pictures], float)
    alike = np.corrcoef(tiny) - 2 * np.eye(len(tiny))
    for number in range(min(PAIRS, 4 * len(pictures))):
        kind, picture = list(EDITS)[number % len(EDITS)], rng.choice(pictures)
        yield kind, stored(picture), stored(EDITS[kind](picture, rng), rng.randint(70, 95))
    for row in rng.sample(range(len(pictures)), min(PAIRS, len(pictures))):
        yield None, stored(pictures[row]), stored(pictures[alike[row].argmax()])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    print("| Set | Look-alikes that inherit | Edits that do not | Soft-deleted: look-alikes | Edits |")
    print("| --- | --- | --- | --- | --- |")
    for name, paths in sets(arguments.data, arguments.tuning).items():
        wrong = {False: [], True: []}
        for kind, before, after in pairs(paths, random.Random(arguments.seed)):
            verdicts = (
                edit_detection.is_edit(before[0], after[0]),
                edit_detection.is_edit_by_fingerprint(before[1], after[1]),
            )
            wrong[bool(kind)].append([verdict != bool(kind) for verdict in verdicts])
        cells = [f"{np.sum(each, 0)[at]} of {len(each)}" for at in (0, 1) for each in wrong.values()]
        print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
