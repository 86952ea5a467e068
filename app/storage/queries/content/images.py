"""Reading images and their vectors. All writes are in `image_writes`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from likelens.app.errors import NotFound
from likelens.app.storage.database import Connection, Select
from likelens.app.storage.files.blobs import thumbnail_name
from likelens.app.storage.files.roots import FileStat, SourceFile
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.statements import as_json, in_list
from likelens.app.storage.tables import features, folders, images, regions
from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.layout import Layout


class ImageRow(NamedTuple):
    """An image's description, without its vector."""

    key: int
    id: str
    change: int
    metadata: dict[str, Any]
    file_info: dict[str, Any] | None
    sha256: str | None
    added: float
    description: dict[str, Any] | None


class ImageFile(NamedTuple):
    """What is needed to open an image's original or thumbnail."""

    key: int
    id: str
    sha256: str
    """Empty for an image that was given as a vector."""
    media_type: str | None
    source: SourceFile | None
    """None unless the image was imported."""
    page: int | None
    outdated: bool | None

    @property
    def thumbnail_name(self) -> str:
        return thumbnail_name(self.sha256, self.page)


PRESENT = images.c.collection_id.is_not(None)
"""The condition that an image is not soft-deleted."""

# A subquery hides the id from Postgres's planner, which takes a collection that it has not analysed for empty,
# and would scan all of it for each id.
_COLLECTION_ID = sa.select(sa.bindparam("collection", type_=sa.BigInteger)).scalar_subquery()
IDS_AND_KEYS = sa.select(images.c.id, images.c.key).where(images.c.collection_id == _COLLECTION_ID)
_KEYS_BY_ID = IDS_AND_KEYS.where(in_list(images.c.id, sa.bindparam("ids", type_=sa.Text)))
_ROWS = sa.select(*(images.c[name] for name in ImageRow._fields))
_FILES = sa.select(
    *images.c["key", "id", "sha256", "media_type", "path", "file_size", "modified_ns", "page", "outdated"],
    folders.c.root,
).outerjoin(folders, folders.c.id == images.c.folder_id)


def owned_by(collection: Collection) -> sa.ColumnElement[bool]:
    """Build the condition that an image is in the collection, or was soft-deleted from it."""
    own_folders = sa.select(folders.c.id).filter_by(collection_id=collection.id).correlate(None)
    return (images.c.collection_id == collection.id) | (~PRESENT & images.c.folder_id.in_(own_folders))


def with_vector(space: str | sa.BindParameter[str]) -> sa.ColumnElement[bool]:
    """Build the condition that joins an image to its vector in a feature space."""
    return (features.c.image_key == images.c.key) & (features.c.space == space)


def with_regions(space: str | None) -> sa.ColumnElement[bool]:
    """Build the condition that joins an image to its details in a space."""
    return (regions.c.image_key == images.c.key) & (regions.c.space == space)


def to_bytes(vector: Vector) -> bytes:
    """Encode a vector as it is stored."""
    return vector.astype("<f4", copy=False).tobytes()


def to_matrix(stored: Iterable[bytes], width: int) -> Matrix:
    """Decode stored vectors into the rows of a matrix."""
    return np.frombuffer(bytearray().join(stored), "<f4").reshape(-1, width)


def known_keys(connection: Connection, collection: Collection, ids: Sequence[str]) -> dict[str, int]:
    """Look up keys by id. Unknown ids are left out."""
    rows = connection.execute(_KEYS_BY_ID, {"collection": collection.id, "ids": as_json(ids)}) if ids else ()
    return dict(map(tuple, rows))


def keys_of(connection: Connection, collection: Collection, ids: Sequence[str]) -> list[int]:
    """Look up the key of each id, in order. Raises `NotFound` for an unknown one."""
    return keys_in(known_keys(connection, collection, ids), collection, ids)


def keys_in(found: Mapping[str, int], collection: Collection, ids: Sequence[str]) -> list[int]:
    """Pick the key of each id from a result of `known_keys`. Raises `NotFound` for an unknown one."""
    if unknown := [id for id in ids if id not in found]:
        more = f" and {len(unknown) - 5} more" if len(unknown) > 5 else ""
        listed = ", ".join(map(repr, unknown[:5]))
        raise NotFound(f"The collection {collection.name!r} has no image {listed}{more}.")
    return [found[id] for id in ids]


def all_keys(connection: Connection, collection: Collection, *, with_soft_deleted: bool = False) -> list[int]:
    """List the keys of a collection's images, sorted."""
    own = owned_by(collection) if with_soft_deleted else images.c.collection_id == collection.id
    return sorted(connection.scalars(sa.select(images.c.key).where(own)))


def keys_changed_since(connection: Connection, collection: Collection, change: int) -> list[int]:
    """List the keys of the images that were written after a change."""
    select = sa.select(images.c.key).where(images.c.collection_id == collection.id, images.c.change > change)
    return list(connection.scalars(select))


def ids_of(connection: Connection, keys: Iterable[int]) -> dict[int, str]:
    """Look up ids by key. Like the look-ups below, it leaves out deleted and soft-deleted images."""
    return dict(map(tuple, connection.execute(by_keys(sa.select(images.c.key, images.c.id), keys))))


def image_rows(connection: Connection, keys: Iterable[int]) -> dict[int, ImageRow]:
    """Look up descriptions by key."""
    return {row.key: ImageRow._make(row) for row in connection.execute(by_keys(_ROWS, keys))}


def images_with_hashes(
    connection: Connection, collection: Collection, hashes: Iterable[str]
) -> list[ImageRow]:
    """List a collection's images whose files have one of these SHA-256 hashes."""
    select = _ROWS.add_columns(images.c.collection_id).where(in_list(images.c.sha256, hashes))
    # The collection is tested here, so that no planner prefers its index to that of the hashes.
    return [ImageRow._make(row[:-1]) for row in connection.execute(select) if row[-1] == collection.id]


def image_files(connection: Connection, keys: Iterable[int]) -> dict[int, ImageFile]:
    """Look up where each image's bytes are, by key."""
    return {file.key: file for file in _files(connection, by_keys(_FILES, keys))}


def files_after(connection: Connection, collection: Collection, after: str, limit: int) -> list[ImageFile]:
    """Read a page of a collection's files in the order of their ids, starting above the id `after`."""
    select = _FILES.where(images.c.collection_id == collection.id, images.c.id > after)
    return _files(connection, select.order_by(images.c.id).limit(limit))


def files_without_vector(
    connection: Connection, collection: Collection, limit: int | None = None
) -> list[ImageFile]:
    """List the files of the images that have no vector in the collection's feature space, or lack its details."""
    has_vector: sa.ColumnElement[bool] = sa.exists().where(with_vector(collection.layout.space))
    if collection.region_space:
        has_vector &= sa.exists().where(with_regions(collection.region_space))
    return _files(connection, _FILES.where(images.c.collection_id == collection.id, ~has_vector).limit(limit))


def outdated_files(connection: Connection, collection: Collection) -> list[ImageFile]:
    """List the files of the images that an earlier release may have decoded otherwise."""
    # The collection is tested here, so that no planner prefers its index to that of the few outdated images.
    owners = sa.select(images.c.key, images.c.collection_id).where(images.c.outdated == sa.true())
    keys = [key for key, owner in connection.execute(owners) if owner == collection.id]
    return list(image_files(connection, keys).values())


def vectors_of(connection: Connection, layout: Layout, keys: Indices) -> Matrix:
    """Read the raw vector of each key, in order. Call it in the snapshot that the keys came from."""
    wanted = keys.tolist()
    select = sa.select(features.c.image_key, features.c.vector).where(
        features.c.space == layout.space, in_list(features.c.image_key, wanted)
    )
    found: dict[int, bytes] = dict(map(tuple, connection.execute(select)))
    return to_matrix((found[key] for key in wanted), layout.width)


def embedded_keys(connection: Connection, collection: Collection) -> Indices:
    """List the keys, sorted, of the images that have a vector in the collection's space."""
    has_vector = sa.exists().where(with_vector(collection.layout.space))
    select = sa.select(images.c.key).where(images.c.collection_id == collection.id, has_vector)
    return np.sort(np.fromiter(connection.scalars(select), np.int64))


def sample_keys(
    connection: Connection, collection: Collection, size: int, rng: np.random.Generator
) -> Indices:
    """Draw up to `size` of the `embedded_keys` at random."""
    keys = embedded_keys(connection, collection)
    return np.sort(rng.choice(keys, min(size, len(keys)), replace=False))


def by_keys(select: Select, keys: Iterable[int]) -> Select:
    """Narrow a query to those of the given images that are not soft-deleted."""
    return select.where(PRESENT, in_list(images.c.key, keys))


def _files(connection: Connection, select: Select) -> list[ImageFile]:
    return [
        ImageFile(
            key,
            id,
            sha256 or "",
            media_type,
            SourceFile(root, path, FileStat(size, at)) if path else None,
            page,
            old,
        )
        for key, id, sha256, media_type, path, size, at, page, old, root in connection.execute(select)
    ]
