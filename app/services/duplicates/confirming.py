"""Confirming that images with matching fingerprints are copies, by their stored pictures."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from likelens.app.cache import LruCache
from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.images.pictures import open_original, thumbnail_of
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.content.images import ImageFile, ImageRow, image_files, image_rows
from likelens.core.arrays import Indices, Mask
from likelens.core.errors import BadInput
from likelens.core.images.decode import THUMBNAIL_SIDE, decode
from likelens.core.threads import on_all_cores

_VERDICTS: LruCache[list[bool]] = LruCache(100_000)
"""By the pair's names. An entry is filled outside the cache's lock, so that pairs are compared in parallel."""


@dataclass(frozen=True)
class StoredPictures:
    """The `Pictures` of the images with these keys."""

    runtime: Runtime
    connection: Connection
    keys: Indices

    def confirm(self, first: Indices, second: Indices) -> Mask:
        """Compare pairs of images. One whose picture cannot be read is a copy only of the same bytes."""
        pairs = list(zip(self.keys[first].tolist(), self.keys[second].tolist(), strict=True))
        wanted = list({key for pair in pairs for key in pair})
        files, rows = image_files(self.connection, wanted), image_rows(self.connection, wanted)

        def is_copy(pair: tuple[int, int]) -> bool:
            if not all(key in files and key in rows for key in pair):  # deleted meanwhile
                return False
            one, other = sorted(pair, key=lambda key: files[key].thumbnail_name)
            if files[one].thumbnail_name == files[other].thumbnail_name:
                return True
            if not (verdict := _VERDICTS.get((files[one].thumbnail_name, files[other].thumbnail_name), list)):
                try:
                    verdict.append(self._compare([files[one], files[other]], [rows[one], rows[other]]))
                except (NotFound, BadInput):
                    return False
            return verdict[0]

        return np.fromiter(on_all_cores(is_copy, pairs), bool, len(pairs))

    def areas(self, rows: Indices) -> Sequence[int]:
        """Count each picture's pixels."""
        found = image_rows(self.connection, keys := self.keys[rows].tolist())
        return [area_of(found[key]) if key in found else 0 for key in keys]

    def _compare(self, files: list[ImageFile], rows: list[ImageRow]) -> bool:
        from likelens.core.images.copy_confirmation import PAGE_SIDE, is_page, same_picture

        infos = [row.file_info or {} for row in rows]
        if len({info["taken"] for info in infos if info.get("taken")}) > 1:
            return False  # two exposures, however alike
        small = [
            decode(io.BytesIO(thumbnail_of(self.runtime, file)), THUMBNAIL_SIDE).pixels for file in files
        ]
        if not same_picture(*small):
            return False
        if is_page(small[0]) and all(max(info["width"], info["height"]) > THUMBNAIL_SIDE for info in infos):
            return same_picture(*(self._original(file, PAGE_SIDE) for file in files))
        return True

    def _original(self, file: ImageFile, side: int) -> Image.Image:
        with open_original(self.runtime, file) as source:
            return decode(source, side, page=file.page).pixels


def area_of(row: ImageRow) -> int:
    """Count the pixels of an image's original."""
    info = row.file_info or {}
    return int(info["width"] * info["height"])
