"""Deciding whether a file with new bytes is an edit of an image that had its path, or another picture."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from likelens.app.runtime import Runtime
from likelens.app.services.images.pictures import Extracted
from likelens.app.storage.files.blobs import thumbnail_name
from likelens.app.storage.queries.content.folders import ImportedImage, appearances

Place = tuple[bytes, int | None]
"""A file's path, and a page of it."""

_UNSET_CLOCK = "T00:00:00"


def find_originals(
    runtime: Runtime, pictures: Mapping[Place, Extracted], earlier: Mapping[Place, Sequence[ImportedImage]]
) -> dict[Place, ImportedImage]:
    """Find for each picture, by its place, the first of the `earlier` images that it is a version of."""
    keys = [image.key for path in pictures for image in earlier[path]]
    if not keys:
        return {}
    with runtime.database.read() as connection:
        known = appearances(connection, keys)

    def is_version(picture: Extracted, image: ImportedImage) -> bool:
        fingerprint, before = known[image.key]
        if picture.sha256 == image.sha256:
            return True
        try:
            with runtime.blobs.open("thumbnails", thumbnail_name(image.sha256, image.page)) as file:
                thumbnail = file.read()
        except OSError:  # a soft-deleted image has none
            thumbnail = None
        with suppress(OSError):  # the thumbnail is damaged
            return _looks_edited(picture, fingerprint, before, thumbnail)
        return _looks_edited(picture, fingerprint, before, None)

    originals = {}
    for path, picture in pictures.items():
        versions = (image for image in earlier[path] if image.key in known and is_version(picture, image))
        if original := next(versions, None):
            originals[path] = original
    return originals


def _looks_edited(
    picture: Extracted, fingerprint: bytes, before: Mapping[str, Any], thumbnail: bytes | None
) -> bool:
    """Compare a picture with the fingerprint, file info and thumbnail of an earlier one."""
    from likelens.core.images import edit_detection  # SciPy would take a sixth of every start

    if edit_detection.is_saved_again(fingerprint, picture.fingerprint, thumbnail, picture.thumbnail):
        return True
    taken, taken_before = picture.file_info.get("taken"), before.get("taken")
    if taken and taken_before and not (taken == taken_before and taken.endswith(_UNSET_CLOCK)):
        return bool(taken == taken_before and picture.file_info.get("camera") == before.get("camera"))
    if thumbnail is None:
        return edit_detection.is_edit_by_fingerprint(fingerprint, picture.fingerprint)
    return edit_detection.is_edit(thumbnail, picture.thumbnail)
