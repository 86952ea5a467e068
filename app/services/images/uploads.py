"""Adding and replacing images: uploaded pictures, and the user's own vectors."""

import io
import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from likelens.app import limits
from likelens.app.errors import Conflict
from likelens.app.runtime import Runtime
from likelens.app.schemas.images import Stored
from likelens.app.schemas.vectors import Written
from likelens.app.services.garbage import storing_files, try_collect_garbage
from likelens.app.services.images.descriptions import described_upload
from likelens.app.services.images.pictures import Extracted, UnreadablePage, read_pages
from likelens.app.services.images.swapping import wait_for_swap
from likelens.app.services.inputs import check_metadata, check_vectors
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.image_writes import (
    FeaturesChanged,
    ImageColumns,
    put_images,
    remove_images,
)
from likelens.app.storage.queries.content.images import ImageRow, image_rows, known_keys
from likelens.app.tracing import Stage
from likelens.core.errors import BadInput, TooLarge
from likelens.core.features.catalogue import Extractor
from likelens.core.keywords.terms import FILE_NAME
from likelens.core.threads import on_all_cores

_NAME_CHARACTERS = 255


@dataclass(frozen=True)
class Upload:
    """A picture to store. Without an id it gets a random one. Each page of a file is an image, under its `page_id`."""

    source: BinaryIO
    id: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    file_name: str | None = None
    only_over: ImageRow | None = None
    """The image that it must replace. It is a `Conflict` if that has changed or gone."""


class _File(NamedTuple):
    """An upload that has been read, with a picture and a row for each page."""

    upload: Upload
    pictures: list[Extracted]
    rows: list[ImageColumns]


def page_id(id: str, page: int | None) -> str:
    """Give the id of an upload's page. The first has the upload's own."""
    return id if page in (None, 1) else f"{id}~p{page}"


def new_id() -> str:
    """Generate a random image id."""
    return secrets.token_hex(10)


def upload_pictures(
    runtime: Runtime, name: str, uploads: Sequence[Upload], found: Collection | None = None
) -> list[Stored | BadInput]:
    """Store the readable pictures in one transaction. Returns for each what was stored, or why nothing was.

    `found` is the collection, if the caller has looked it up.
    """
    collection = found or runtime.collection(name)
    if wait_for_swap(runtime, collection):
        collection = runtime.collection_again(collection)
    try:
        return _upload(runtime, collection, uploads)
    except FeaturesChanged:
        return _upload(runtime, runtime.collection_again(collection), uploads)


def _upload(runtime: Runtime, collection: Collection, uploads: Sequence[Upload]) -> list[Stored | BadInput]:
    extractor = runtime.extractor(collection)

    def read(entry: tuple[str, Upload]) -> _File | BadInput:
        try:
            return _read(extractor, *entry)
        except BadInput as error:
            return error

    entries = [(upload.id or new_id(), upload) for upload in uploads]
    _check_distinct([id for id, _ in entries])
    with Stage("extract"):
        outcomes = list(on_all_cores(read, entries) if len(uploads) > 1 else map(read, entries))
    good = [outcome for outcome in outcomes if isinstance(outcome, _File)]
    _check_distinct([row["id"] for file in good for row in file.rows])
    replaced = _store(runtime, collection, good) if good else set()
    return [_described(each, replaced) if isinstance(each, _File) else each for each in outcomes]


def _read(extractor: Extractor, id: str, upload: Upload) -> _File:
    """Read all of a file's pages, or raise for the first that cannot be read."""
    check_metadata(upload.metadata)
    file = _File(upload, [], [])
    for picture in read_pages(extractor, upload.source):
        if isinstance(picture, UnreadablePage):
            raise type(picture.error)(f"Page {picture.page}: {picture.error}")
        picture = replace(picture, file_info=picture.file_info | _named(upload))
        own_id = page_id(id, picture.page)
        if len(own_id) > limits.ID_CHARACTERS:
            raise TooLarge(f"With a page's number, the id has more than {limits.ID_CHARACTERS} characters.")
        metadata = (
            check_metadata({"page": picture.page} | upload.metadata) if picture.page else upload.metadata
        )
        file.pictures.append(picture)
        file.rows.append(ImageColumns(id=own_id) | picture.columns | described_upload(picture, metadata))
    return file


def _named(upload: Upload) -> dict[str, str]:
    """Give the file's name as a field, unless `path` has it. Clients make up ones without a dot, such as `blob`."""
    name = "".join(filter(str.isprintable, " ".join((upload.file_name or "").split())))
    name = name.replace("\\", "/").rpartition("/")[2][-_NAME_CHARACTERS:]
    is_known = f"/{upload.metadata.get('path')}".endswith(f"/{name}")
    return {FILE_NAME: name} if "." in name and not is_known else {}


def _described(file: _File, replaced: set[str]) -> Stored:
    first = file.rows[0]
    return Stored(
        id=first["id"],
        metadata=first["metadata"],
        file=first["file_info"],
        replaced=first["id"] in replaced,
        pages=[row["id"] for row in file.rows if row["page"]],
    )


def _store(runtime: Runtime, collection: Collection, files: list[_File]) -> set[str]:
    """Store the files and then the rows. Returns the ids that were replaced."""
    pictures = [picture for file in files for picture in file.pictures]
    rows = [row for file in files for row in file.rows]
    vectors = np.array([picture.vector for picture in pictures])
    names = {name for picture in pictures for name in (picture.sha256, picture.thumbnail_name)}
    with storing_files(runtime, names) as pending:
        with Stage("files"):
            for file in files:  # a file that is there may be damaged, or not yet on the disk
                runtime.blobs.put("originals", file.pictures[0].sha256, file.upload.source)
            for picture in pictures:
                runtime.blobs.put("thumbnails", picture.thumbnail_name, io.BytesIO(picture.thumbnail))
        with runtime.database.write() as connection:
            remove_images(connection, collection, _surplus_pages(connection, collection, files))
            replaced = put_images(connection, collection, rows, vectors, [each.details for each in pictures])
            pending.release(connection)
    if replaced:
        try_collect_garbage(runtime)
    return replaced


def _surplus_pages(connection: Connection, collection: Collection, files: list[_File]) -> list[int]:
    """Find the keys of the pages that the replaced files have, and the new ones lack.

    Raises `Conflict` if a page's id is that of an image which is no such page.
    """

    def existing(ids: Iterable[str]) -> dict[str, ImageRow]:
        keys = known_keys(connection, collection, list(ids))
        return {row.id: row for row in image_rows(connection, keys.values()).values()} if keys else {}

    def number(row: ImageRow | None, name: str) -> int:
        return int((row.file_info or {}).get(name, 0)) if row else 0

    written = {row["id"] for file in files for row in file.rows}
    before, surplus = existing(written), dict[str, tuple[str | None, int]]()
    for file in files:
        id = file.rows[0]["id"]
        old = before.get(id)
        if file.upload.only_over not in (None, old):
            raise Conflict(f"The image {id!r} has just been changed.")
        for row in file.rows[1:]:
            if row["id"] in before and number(before[row["id"]], "page") != row["page"]:
                raise Conflict(f"Page {row['page']} would replace the image {row['id']!r}. Give another id.")
        if old and number(old, "page") == 1:
            surplus |= {page_id(id, page): (old.sha256, page) for page in range(2, number(old, "pages") + 1)}
    found = existing(surplus.keys() - written).values()
    return [row.key for row in found if surplus[row.id] == (row.sha256, number(row, "page"))]


def put_vectors(
    runtime: Runtime,
    collection: Collection,
    ids: list[str],
    vectors: ArrayLike,
    metadata: list[dict[str, Any]],
) -> Written:
    """Add or replace vectors by id, all or none. They must have the collection's dimensions."""
    if not ids:
        return Written(added=0, replaced=0)
    _check_distinct(ids)
    matrix = check_vectors(vectors, ids, collection.layout.groups[0])
    rows: list[ImageColumns] = [
        {"id": id, "metadata": check_metadata(fields)} for id, fields in zip(ids, metadata, strict=True)
    ]
    with runtime.database.write() as connection:
        replaced = len(put_images(connection, collection, rows, matrix))
    return Written(added=len(ids) - replaced, replaced=replaced)


def _check_distinct(ids: Sequence[str]) -> None:
    if len(set(ids)) < len(ids):
        twice = Counter(ids).most_common(1)[0][0]
        raise BadInput(f"The id {twice!r} is given more than once. Give each item its own.")
