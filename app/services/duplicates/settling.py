"""Settling a group of copies: keeping one image, which gets what users have said about the others."""

from collections.abc import Sequence
from typing import Any

from likelens.app.errors import Conflict, NotFound
from likelens.app.runtime import Runtime
from likelens.app.schemas.images import ImageInfo, Settlement
from likelens.app.services.duplicates.copies import current_groups
from likelens.app.services.garbage import try_collect_garbage
from likelens.app.services.images.descriptions import own_fields
from likelens.app.services.images.management import sources_of
from likelens.app.services.images.pictures import open_original
from likelens.app.services.inputs import check_metadata
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import Collection, find_collection
from likelens.app.storage.queries.content.duplicates import dismissals_of, hand_over
from likelens.app.storage.queries.content.image_writes import edit_images, remove_images
from likelens.app.storage.queries.content.images import ImageFile, ImageRow, image_files, image_rows, keys_of
from likelens.core.errors import BadInput

_TRUE_OF_ANY_COPY = ("taken", "camera")
"""The rest of an image's file info describes its own file."""


def settle(runtime: Runtime, name: str, wanted: Settlement, *, with_source: bool = False) -> ImageInfo:
    """Delete copies of an image, all or none, and describe the kept one. Refuses what is no longer a group."""
    if wanted.keep in wanted.delete:
        raise BadInput(f"The image {wanted.keep!r} cannot be both kept and deleted.")
    ids = list(dict.fromkeys([wanted.keep, *wanted.delete]))
    with current_groups(runtime, name) as (connection, groups):
        collection = find_collection(connection, name)
        files = _files(connection, collection, ids)
    keep, *others = keys = [file.key for file in files]
    if not set(keys) <= set(next((group for group in groups if keep in group), ())):
        raise _stale("These images are not all copies of each other.")
    try:
        open_original(runtime, files[0]).close()
    except NotFound as error:
        raise _stale(str(error)) from error

    with runtime.room_to_delete(), runtime.database.write() as connection:
        if _files(connection, collection, ids) != files:
            raise _stale("One of these images has just been replaced.")
        dismissed = [id for ids in dismissals_of(connection, keys).values() for id in ids]
        if len(set(dismissed)) < len(dismissed):  # also two that are both to be deleted
            raise _stale("These images were dismissed as not duplicates. Undo that first.")
        rows = image_rows(connection, keys)
        metadata = check_metadata(_merged(rows[keep], [rows[key] for key in others]))
        edit_images(connection, collection, {keep: {"metadata": metadata}})
        hand_over(connection, collection, others, keep)
        remove_images(connection, collection, others)
        source = sources_of(connection, [keep])[keep] if with_source else None
    try_collect_garbage(runtime)
    return ImageInfo(id=wanted.keep, metadata=metadata, file=rows[keep].file_info, source=source)


def _files(connection: Connection, collection: Collection, ids: Sequence[str]) -> list[ImageFile]:
    try:
        keys = keys_of(connection, collection, ids)
    except NotFound as error:
        raise _stale(str(error)) from error
    files = image_files(connection, keys)
    return [files[key] for key in keys]


def _stale(reason: str) -> Conflict:
    return Conflict(f"{reason} Nothing was deleted; list the duplicates again.")


def _merged(kept: ImageRow, others: list[ImageRow]) -> dict[str, Any]:
    """Add the fields that the kept image lacks, and join lists. Otherwise the first value stands."""
    merged, removed = dict(kept.metadata), own_fields(kept) - kept.metadata.keys()
    for row in others:
        for name, value in row.metadata.items():
            is_of_file = (name, value) in (row.file_info or {}).items() and name not in _TRUE_OF_ANY_COPY
            if is_of_file or name in removed:
                continue
            if (own := merged.get(name)) in (None, ""):
                merged[name] = value
            elif value is not None and (isinstance(own, list) or isinstance(value, list)):
                merged[name] = _as_list(own) + [each for each in _as_list(value) if each not in _as_list(own)]
    return merged


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
