"""Generated pictures, the same on every machine."""

import io
import random
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter


def scene(seed, size=(320, 240)):
    """Overlapping shapes of many sizes, with no symmetry."""
    chance = random.Random(seed).random

    def colour():
        return tuple(int(256 * chance()) for _ in range(3))

    picture = Image.new("RGB", size, colour())
    draw = ImageDraw.Draw(picture)
    for number in range(60):
        x, y, reach = chance() * size[0], chance() * size[1], min(size) / (3 + number / 3)
        across, down = reach * (0.3 + chance()), reach * (0.3 + chance())
        shape = draw.ellipse if chance() < 0.5 else draw.rectangle
        shape((int(x - across), int(y - down), int(x + across), int(y + down)), colour())
    return picture.filter(ImageFilter.BoxBlur(1))


def reference_pictures():
    """What the pinned vectors describe."""
    house = Image.new("RGB", (256, 256), "skyblue")
    draw = ImageDraw.Draw(house)
    draw.rectangle((0, 190, 256, 256), "forestgreen")
    draw.rectangle((60, 120, 190, 210), "wheat")
    draw.polygon([(45, 120), (125, 50), (205, 120)], "firebrick")
    draw.rectangle((110, 160, 140, 210), "saddlebrown")
    draw.rectangle((72, 138, 98, 164), "steelblue")
    board = Image.new("RGB", (8, 8))
    board.putdata([(255,) * 3 if (cell + cell // 8) % 2 else (0,) * 3 for cell in range(64)])
    return {"house": house, "board": board.resize((200, 280), Image.Resampling.NEAREST), "shapes": scene(1)}


REFERENCE_SENTENCES = {
    "house": "a drawing of a house with a red roof",
    "board": "A black-and-white CHESS board!",
    "shapes": "colourful  overlapping shapes,\nà la Matisse",
    "long": "a dog runs along the beach and " * 20,
    "other scripts": "Большая СОБАКА, 海辺を走る犬 🐕",
}


def saved(picture, kind="PNG", **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    file.seek(0)
    return file


def agreement(vector, name):
    """The cosine to a vector that benchmarks/features/reference_vectors.py took from `transformers`."""
    with np.load(Path(__file__).with_name("reference_vectors.npz")) as pinned:
        reference = pinned[name].astype(float)
    return vector @ reference / np.linalg.norm(vector) / np.linalg.norm(reference)
