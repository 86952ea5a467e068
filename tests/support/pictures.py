"""Generated pictures, in which a colour and a pattern vary independently."""

import io

import numpy as np
from PIL import Image, ImageDraw

COLOURS = {"red": (200, 40, 40), "green": (40, 170, 60), "blue": (40, 70, 200), "yellow": (215, 195, 40)}
PATTERNS = ("discs", "bars", "boxes")


def draw(seed, colour=None, pattern=None, size=(96, 72)):
    rng = np.random.default_rng(seed)
    base = np.array(COLOURS[colour] if colour else rng.integers(0, 256, 3))
    pattern = pattern or PATTERNS[seed % 3]
    picture = Image.new("RGB", size, tuple(np.clip(base + rng.integers(-25, 25, 3), 0, 255).tolist()))
    pen = ImageDraw.Draw(picture)
    for _ in range(9):
        x, y, extent = *(rng.random(2) * size).tolist(), min(size) * rng.uniform(0.08, 0.2)
        ink = (int(rng.choice([10, 245])),) * 3
        if pattern == "discs":
            pen.ellipse([x - extent, y - extent, x + extent, y + extent], fill=ink)
        elif pattern == "bars":
            pen.line([x, 0, x, size[1]], fill=ink, width=2)
        else:
            pen.rectangle([x - extent, y - extent, x + extent, y + extent], outline=ink)
    return picture


def saved(picture, format="JPEG", **options):
    data = io.BytesIO()
    picture.save(data, format, **options)
    return data.getvalue()


def jpeg(seed, *args, **kwargs):
    return saved(draw(seed, *args, **kwargs))


def write_files(folder, files):
    """`files` go from a relative path to bytes, or to the seed of a JPEG."""
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(jpeg(content) if isinstance(content, int) else content)
    return folder


def textured(seed, size=(480, 360)):
    """Hundreds of small shapes, which give a picture keypoints everywhere, as a photo has."""
    rng = np.random.default_rng(seed)
    picture = Image.new("RGB", size, "grey")
    pen = ImageDraw.Draw(picture)
    for centre in rng.random((400, 2)) * size:
        corners = centre + rng.normal(0, min(size) / 20, (4, 2))
        pen.polygon(corners.ravel().tolist(), tuple(rng.integers(0, 256, 3).tolist()))
    return picture
