"""Cropping, converting and shrinking a picture tile by tile, so that no second copy of it is made."""

from collections.abc import Iterable, Iterator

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
    levels = grey_range(image.mode, map(image.crop, _tiles((0, 0, *image.size), (1, 1))))
    tiles = _tiles(box, block_of(box, size))
    return shrink_tiles(((*tile[:2], resizable(image.crop(tile), levels)) for tile in tiles), box, size)


def block_of(box: Box, size: tuple[int, int]) -> tuple[int, int]:
    """Give the width and height of the blocks of pixels that are averaged first."""
    return max(1, (box[2] - box[0]) // size[0] // 2), max(1, (box[3] - box[1]) // size[1] // 2)


def shrink_tiles(
    tiles: Iterable[tuple[int, int, Image.Image]], box: Box, size: tuple[int, int]
) -> Image.Image:
    """Resize a region that is given as tiles of whole blocks, each with its left and top edge."""
    width, height = box[2] - box[0], box[3] - box[1]
    across, down = block = block_of(box, size)
    reduced = None
    for left, top, tile in tiles:
        reduced = reduced or Image.new(tile.mode, (-(-width // across), -(-height // down)))
        reduced.paste(tile.reduce(block), ((left - box[0]) // across, (top - box[1]) // down))
    assert reduced
    return reduced.resize(size, Image.Resampling.HAMMING, box=(0, 0, width / across, height / down))


def _tiles(box: Box, block: tuple[int, int]) -> Iterator[Box]:
    """Cut a region into tiles of whole blocks."""
    left, top, right, bottom = box
    width, height = (side * max(1, _TILE_SIDE // side) for side in block)
    for y in range(top, bottom, height):
        for x in range(left, right, width):
            yield x, y, min(x + width, right), min(y + height, bottom)
