"""Cropping, converting and shrinking a picture tile by tile, so that no second copy of it is made."""

from collections.abc import Iterator

from PIL import Image

from likelens.core.images.srgb import grey_range, resizable

Box = tuple[int, int, int, int]

_TILE_SIDE = 512


def shrink(image: Image.Image, box: Box, size: tuple[int, int]) -> Image.Image:
    """Resize a region, always into a new image, in a mode that `to_srgb` takes.

    Blocks of pixels are averaged first, down to no less than twice `size`.
    """
    if image.mode in ("L", "RGB") and not image.has_transparency_data and box == (0, 0, *image.size):
        return image.resize(size, Image.Resampling.HAMMING, reducing_gap=2)
    width, height = box[2] - box[0], box[3] - box[1]
    across, down = factors = max(1, width // size[0] // 2), max(1, height // size[1] // 2)
    levels = grey_range(image.mode, map(image.crop, _tiles((0, 0, *image.size), (1, 1))))
    mode = resizable(image.crop((0, 0, 1, 1)), levels).mode
    reduced = Image.new(mode, (-(-width // across), -(-height // down)))
    for tile in _tiles(box, factors):
        corner = (tile[0] - box[0]) // across, (tile[1] - box[1]) // down
        reduced.paste(resizable(image.crop(tile), levels).reduce(factors), corner)
    return reduced.resize(size, Image.Resampling.HAMMING, box=(0, 0, width / across, height / down))


def _tiles(box: Box, block: tuple[int, int]) -> Iterator[Box]:
    """Cut a region into tiles of whole blocks."""
    left, top, right, bottom = box
    width, height = (side * max(1, _TILE_SIDE // side) for side in block)
    for y in range(top, bottom, height):
        for x in range(left, right, width):
            yield x, y, min(x + width, right), min(y + height, bottom)
