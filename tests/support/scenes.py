"""Generated scenes, some of which hold an emblem, and searching them for it."""

import json

from PIL import Image, ImageDraw

from tests.support.pictures import draw, saved
from tests.support.service import C, ok

SIDE = 256
PLACES = {"a": (0.15, 0.15), "b": (0.55, 0.5), "c": (0.15, 0.55), "d": (0.5, 0.15)}
"""The top left corner of the emblem in each scene that has it."""
SHARE = 0.32
"""The emblem's side."""


def emblem(side=160):
    picture = Image.new("RGB", (160, 160), "white")
    pen = ImageDraw.Draw(picture)
    pen.ellipse([8, 8, 152, 152], "gold", "black", 6)
    for x in (45, 95):
        pen.ellipse([x, 45, x + 20, 75], "black")
    pen.arc([35, 50, 125, 130], 20, 160, "red", 10)
    return picture.resize((side, side), Image.Resampling.LANCZOS)


def scene(seed, place=None):
    picture = draw(seed, pattern=("bars", "boxes")[seed % 2], size=(SIDE, SIDE))
    if place:
        picture.paste(emblem(round(SHARE * SIDE)), tuple(round(SIDE * at) for at in place))
    return saved(picture)


def add_scenes(service, plain=6):
    for seed, (id, place) in enumerate([*PLACES.items(), *((f"plain{n}", None) for n in range(plain))]):
        ok(service.upload(scene(seed, place), id, {"side": "odd" if seed % 2 else "even"}), 201)


def search_emblem(service, **options):
    form = {"options": json.dumps({"match": "detail", **options})}
    return service.http.post(f"{C}/search/upload", files={"file": saved(emblem())}, data=form)


def holds_emblem(id, box):
    """Whether the box is much smaller than the scene, and has its middle on the emblem."""
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    is_on_it = all(0 < at - start < SHARE for at, start in zip(middle, PLACES[id], strict=True))
    return is_on_it and box["width"] * box["height"] < 0.3
