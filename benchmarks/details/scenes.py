"""Pictures with a known copy in them: a thing pasted into a scene, and a print photographed among clutter."""

import io
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from likelens.core.images.decode import Crop

SCENES = ((256, 1), (640, 1), (1024, 2), (2400, 2))
"""The longer side of a scene, and how many photos across fill it."""


def photos_in(folder: Path) -> list[Path]:
    return sorted(folder.rglob("*.jpg"))


def pasted(
    thing: Path, photos: Sequence[Path], share: float, kind: int, rng: np.random.Generator
) -> tuple[bytes, Crop]:
    """Paste a picture over a share of a scene, half of the time turned by any angle. Returns a JPEG and the box."""
    scene, copy = _scene(photos, *SCENES[kind], rng), Image.open(thing).convert("RGBA")
    zoom = math.sqrt(share * scene.width * scene.height / copy.width / copy.height)
    copy = copy.resize((round(zoom * copy.width), round(zoom * copy.height)), Image.Resampling.LANCZOS)
    if rng.random() < 0.5:
        copy = copy.rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC, expand=True)
    corner = rng.integers(0, np.maximum(1, np.subtract(scene.size, copy.size)))
    scene.paste(copy, tuple(corner.tolist()), copy)
    return _jpeg(scene, rng), Crop(*corner / scene.size, *np.minimum(1, np.divide(copy.size, scene.size)))


def photographed(picture: Path, photos: Sequence[Path], rng: np.random.Generator) -> bytes:
    """Show a picture over 10% to 40% of a cluttered scene: turned, in perspective, unevenly lit, soft and noisy."""
    scene, copy = _scene(photos, 1200, 3, rng), Image.open(picture).convert("RGBA")
    zoom = math.sqrt(rng.uniform(0.1, 0.4) * scene.width * scene.height / copy.width / copy.height)
    corners = np.array([0, 1, 1 + 1j, 1j]).view(float).reshape(4, 2) * copy.size
    seen = (corners - corners.mean(axis=0) + rng.uniform(-0.15, 0.15, (4, 2)) * copy.size) @ [1, 1j]
    seen = zoom * seen * np.exp(1j * rng.uniform(-0.6, 0.6)) + (scene.size * rng.uniform(0.4, 0.6, 2)) @ [
        1,
        1j,
    ]
    equations = [
        row
        for (x, y), (u, v) in zip(seen.view(float).reshape(4, 2), corners, strict=True)
        for row in ([x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y])
    ]
    homography = np.linalg.solve(equations, corners.ravel()).tolist()
    copy = copy.transform(scene.size, Image.Transform.PERSPECTIVE, homography, Image.Resampling.BICUBIC)
    scene.paste(copy, (0, 0), copy)
    levels = np.asarray(scene.filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 1.5))), np.float32)
    light = np.linspace(*rng.uniform(0.55, 1.1, 2), scene.width, dtype=np.float32)[:, None]
    levels = levels * light + 15 + 4 * rng.standard_normal((scene.height, scene.width, 1), np.float32)
    return _jpeg(Image.fromarray(levels.clip(0, 255).astype(np.uint8)), rng)


def _scene(photos: Sequence[Path], side: int, across: int, rng: np.random.Generator) -> Image.Image:
    width, height = side // across, side * 3 // 4 // across
    scene = Image.new("RGB", (width * across, height * across))
    for place, number in enumerate(rng.choice(len(photos), across**2, replace=False)):
        tile = Image.open(photos[number]).convert("RGB").resize((width, height), Image.Resampling.BICUBIC)
        scene.paste(tile, (place % across * width, place // across * height))
    return scene


def _jpeg(picture: Image.Image, rng: np.random.Generator) -> bytes:
    saved = io.BytesIO()
    picture.save(saved, "JPEG", quality=int(rng.integers(70, 93)))
    return saved.getvalue()
