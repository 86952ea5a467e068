"""Uploading a batch of files, without storing again those that a collection has."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.schemas.images import FileItem, FileResult, Stored
from likelens.app.services.images.pictures import hash_of
from likelens.app.services.images.uploads import Upload, upload_pictures
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.images import images_with_hashes


def upload_batch(
    runtime: Runtime,
    name: str,
    uploads: Sequence[Upload],
    *,
    skip_stored: bool = False,
    uid: str | None = None,
) -> list[FileResult]:
    """Store files. With `uid`, only in the collection that has it.

    With `skip_stored`, a file without an id is left out if an image has the same bytes and the same `path`.
    """
    collection = runtime.collection(name)
    if uid not in (None, collection.uid):
        raise NotFound(f"That collection {name!r} has been deleted. Another has its name now.")
    ids, stored = _identify(runtime, collection, uploads) if skip_stored else ({}, set())
    first = {id: at for at, id in reversed(ids.items()) if id not in stored}
    new = {
        at: replace(upload, id=ids.get(at, upload.id))
        for at, upload in enumerate(uploads)
        if at not in ids or first.get(ids[at]) == at
    }
    outcomes = dict(zip(new, upload_pictures(runtime, name, list(new.values()), collection), strict=True))
    results = []
    for at, upload in enumerate(uploads):
        outcome = outcomes.get(at if at in new else first.get(ids[at], at))
        if outcome is None or (at not in new and isinstance(outcome, Stored)):
            results.append(FileResult(filename=upload.file_name, status=200, id=ids[at]))
        else:
            results.append(FileResult.of(upload.file_name, FileItem(id=upload.id), outcome))
    return results


def _identify(
    runtime: Runtime, collection: Collection, uploads: Sequence[Upload]
) -> tuple[dict[int, str], set[str]]:
    """Choose an id for each upload that has none, by position, and return them with those that are stored.

    A new id comes from the bytes and the path, so two calls at once store a file only once.
    """
    hashes = {at: hash_of(upload.source) for at, upload in enumerate(uploads) if upload.id is None}
    with runtime.database.read() as connection:
        rows = images_with_hashes(connection, collection, hashes.values())
    rows.sort(key=lambda row: -(row.file_info or {}).get("page", 0))  # so that a file goes by its first page
    stored = {_content_id(row.sha256, row.metadata.get("path")): row.id for row in rows}
    fresh = {at: _content_id(sha256, uploads[at].metadata.get("path")) for at, sha256 in hashes.items()}
    return {at: stored.get(id, id) for at, id in fresh.items()}, {row.id for row in rows}


def _content_id(sha256: str | None, path: object) -> str:
    return hashlib.sha256(ascii((sha256, path)).encode()).hexdigest()[:20]
