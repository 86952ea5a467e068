"""Keeping what files say in their images' metadata, beneath what users say.

An image's `description` holds the fields `embedded` in its file, those of its `sidecars`, and the names of those that
users have made their `own` by setting or removing them. A part that is empty is left out.
"""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.images.pictures import Extracted
from likelens.app.services.inputs import check_metadata
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.descriptions import undescribed_uploads
from likelens.app.storage.queries.content.image_writes import ImageColumns, annotate_images, edit_images
from likelens.app.storage.queries.content.images import ImageRow, image_rows
from likelens.core.descriptions.embedded import read_embedded
from likelens.core.descriptions.fields import NAMES, Fields, merged
from likelens.core.errors import TooLarge
from likelens.core.threads import on_all_cores

STALE_STAMP = 0
"""A `sidecar_stamp` that has the next import read the sidecars again."""
_UPLOADS_A_BATCH = 200


def said_by_files(description: dict[str, Any] | None, file_info: dict[str, Any] | None) -> Fields:
    """Give the described fields as an image's metadata has them until a user changes any."""
    description, file_info = description or {}, file_info or {}
    clock = {"taken": file_info["taken"]} if "taken" in file_info else {}
    found = merged([description.get("sidecars", {}), description.get("embedded", {}), clock])
    if found.get("rating") == 0:  # unrated, as cameras write it into every file
        del found["rating"]
    if (
        clock and "path" not in file_info and found["taken"] == clock["taken"]
    ):  # an upload has it under `file`
        del found["taken"]
    return found


def check_description(description: dict[str, Any]) -> dict[str, Any]:
    """Return a description from an archive, or raise `ValueError` if it has another form."""
    parts, own = _without(description, ["own"]), description.get("own", [])
    is_valid = parts.keys() <= {"embedded", "sidecars"} and all(
        isinstance(part, dict) and part.keys() <= {*NAMES} and isinstance(part.get("taken", ""), str)
        for part in parts.values()
    )
    if not (is_valid and isinstance(own, list) and all(name in NAMES for name in own)):
        raise ValueError("it has parts or fields that a description does not have")
    return description


def own_fields(row: ImageRow) -> set[str]:
    """Name the described fields that users have set or removed."""
    said = said_by_files(row.description, row.file_info)
    changed = {name for name in NAMES if row.metadata.get(name) != said.get(name)}
    return changed.union((row.description or {}).get("own", ()))


def is_edited(row: ImageRow) -> bool:
    """Tell whether users have changed an imported image's metadata."""
    return bool(own_fields(row)) or _without(row.metadata, NAMES) != _without(row.file_info or {}, NAMES)


def described(
    metadata: dict[str, Any], file_info: dict[str, Any], own: Fields, **parts: Fields
) -> ImageColumns:
    """Give `metadata` the described fields: the users' `own`, of which None is removed, and else the files'."""
    description = {name: part for name, part in (parts | {"own": sorted(own)}).items() if part}
    users = {
        name: value for name, value in metadata.items() if name not in NAMES or own.get(name, ...) == value
    }
    users |= {name: value for name, value in own.items() if value is not None}
    try:
        said = _without(said_by_files(description, file_info), own)
        return ImageColumns(metadata=check_metadata(users | said) if said else users, description=description)
    except TooLarge:  # the users' fields have taken all the room
        return ImageColumns(metadata=users, description=description)


def described_again(
    before: ImageRow, metadata: dict[str, Any], file_info: dict[str, Any], **parts: Fields
) -> ImageColumns:
    """Like `described`, for a stored image of which `embedded` or `sidecars` has been read again."""
    earlier = _without(before.description or {}, ["own"])
    return described(
        metadata,
        file_info,
        {name: before.metadata.get(name) for name in own_fields(before)},
        **earlier | parts,
    )


def described_upload(picture: Extracted, metadata: dict[str, Any]) -> ImageColumns:
    """Describe an upload. The fields that came with it win."""
    own = {name: metadata[name] for name in NAMES if name in metadata}
    return described(metadata, picture.file_info, own, embedded=picture.embedded)


def described_file(row: ImageColumns, picture: Extracted, before: ImageRow | None) -> ImageColumns:
    """Describe an imported file that has just been read. A later step reads its sidecars, again if it had any."""
    if before is None:
        columns = described(row["metadata"], row["file_info"], {}, embedded=picture.embedded)
    else:
        columns = described_again(before, row["metadata"], row["file_info"], embedded=picture.embedded)
    return columns | {"sidecar_stamp": STALE_STAMP if "sidecars" in (columns["description"] or {}) else None}


def with_own(row: ImageRow, names: Iterable[str]) -> dict[str, Any] | None:
    """Record in a description that a user has set these fields, which may be to the values that they had."""
    if row.description is None or not (new := set(NAMES).intersection(names)):
        return row.description
    return row.description | {"own": sorted(new | own_fields(row))}


def store_described(
    connection: Connection, collection: Collection, rows: Iterable[tuple[ImageRow, ImageColumns]]
) -> list[int]:
    """Write new columns for images, and return the keys of those whose metadata that changes."""
    edits, notes = {}, {}
    for row, columns in rows:
        if columns["metadata"] != row.metadata:
            edits[row.key] = columns
        else:
            notes[row.key] = columns
    edit_images(connection, collection, edits)
    annotate_images(connection, notes)
    return list(edits)


def describe_uploads(runtime: Runtime, seconds: float = 2) -> bool:
    """Read the descriptions of pictures that an earlier release stored. Tells whether the time ran out."""

    def read(sha256: str) -> Fields:
        try:
            with runtime.blobs.open("originals", sha256) as original:
                return read_embedded(original)
        except OSError:  # which `check` reports
            return {}

    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with runtime.database.read() as connection:
            collection, hashes = undescribed_uploads(connection, _UPLOADS_A_BATCH)
        if collection is None:
            return False
        embedded = dict(zip(hashes, on_all_cores(read, hashes.values()), strict=True))
        with suppress(NotFound), runtime.database.write() as connection:  # the collection may be gone by now
            rows = [row for row in image_rows(connection, hashes).values() if row.description is None]
            columns = [
                described_again(r, r.metadata, r.file_info or {}, embedded=embedded[r.key]) for r in rows
            ]
            store_described(connection, collection, zip(rows, columns, strict=True))
    return True


def _without(fields: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in names}
