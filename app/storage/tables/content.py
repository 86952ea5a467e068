"""The tables of collections, their images and what indexes are built from."""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, Table, Text

from likelens.app.storage.tables.columns import Json, Serial, index_where_set, owner, required, schema

# SQLite generates values only for a primary key of type INTEGER.


collections = Table(
    "collections",
    schema,
    Column("id", Serial, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    required("uid", Text),  # names the index's folder, and is never used again
    required("features", Text),
    required("layout", Json),
    required("change", BigInteger),  # the number of the latest row of `changes`
    required("size", BigInteger),
    required("vector_writes", BigInteger),  # vectors ever written or removed
    Column("transform_id", BigInteger),
    required("created", Double),
    Column("region_space", Text),  # that of its images' details; null if it has none
    Column("unread_heic", Json),  # by a folder's id, the files skipped for want of the extra
    sqlite_autoincrement=True,
)

changes = Table(
    "changes",
    schema,
    owner("collection_id", "collections.id", primary_key=True),
    Column("number", BigInteger, primary_key=True),
    required("size", Integer),  # images written or removed
    required("removed", LargeBinary),  # their keys, as little-endian int64
)

transforms = Table(
    "transforms",
    schema,
    Column("id", Serial, primary_key=True),
    owner("collection_id", "collections.id"),
    required("size", BigInteger),  # the collection's size and vector_writes when it was fitted
    required("vector_writes", BigInteger),
    required("model", LargeBinary),
    sqlite_autoincrement=True,
)

remote_indexes = Table(  # the collections that likelens has made in Qdrant
    "remote_indexes",
    schema,
    Column("name", Text, primary_key=True),
    required("change", BigInteger),  # the last one that Qdrant has
    required("written", Double),
    required("projections", LargeBinary),
)

folders = Table(
    "folders",
    schema,
    Column("id", Serial, primary_key=True),
    owner("collection_id", "collections.id"),
    required("root", LargeBinary),  # paths are bytes, because not every name is UTF-8
    required("exclude", Json),
)

skipped_files = Table(  # files that an import need not open again until they change
    "skipped_files",
    schema,
    owner("folder_id", "folders.id", index=True),
    required("path", LargeBinary),
    required("file_size", BigInteger),
    required("modified_ns", BigInteger),
    Column("reason", Text),  # null when there is nothing to report, as with a text file
    Column("sha256", Text),  # of a file whose image was deleted
    Column("outdated", Boolean),  # true if an earlier release skipped it, which read fewer formats; else null
)

skipped_pages = Table(  # pages without an image, of imported files whose other pages have one
    "skipped_pages",
    schema,
    owner("collection_id", "collections.id"),
    required("sha256", Text),
    required("page", Integer),
    Column("reason", Text),  # null for one that was deleted
    Index("ix_skipped_pages_sha256", "collection_id", "sha256"),
)

UNDESCRIBED_UPLOAD = sa.text("description IS NULL AND sha256 IS NOT NULL AND path IS NULL")

images = Table(
    "images",
    schema,
    Column("key", Serial, primary_key=True),
    Column("collection_id", sa.ForeignKey("collections.id", ondelete="CASCADE")),  # null if soft-deleted
    required("id", Text),
    required("change", BigInteger),
    required("metadata", Json),
    Column("file_info", Json),  # read from the file: size, format, EXIF
    Column(
        "description", Json
    ),  # see services/images/descriptions.py; null until the file has been read for it
    Column("sha256", Text),
    Column("media_type", Text),
    Column("fingerprint", LargeBinary),
    Column("page", Integer),  # from 1; null for a single picture. A file's pages share its hash and its place
    Column(
        "outdated", Boolean
    ),  # true if an earlier release read it, and may have done so otherwise; else null
    Column("folder_id", sa.ForeignKey("folders.id")),  # this and the rest: for a file that is read in place
    Column("path", LargeBinary),
    Column("file_size", BigInteger),
    Column("modified_ns", BigInteger),
    Column("sidecar_stamp", BigInteger),  # a hash of its sidecars' names, sizes and times
    Column("added", Double, nullable=False, server_default="0"),  # first; replacing the image keeps it
    Index("ix_images_id", "collection_id", "id", unique=True),
    Index("ix_images_change", "collection_id", "change"),
    index_where_set("images", "sha256"),
    index_where_set("images", "folder_id"),
    Index(
        "ix_images_undescribed",
        "collection_id",
        sqlite_where=UNDESCRIBED_UPLOAD,
        postgresql_where=UNDESCRIBED_UPLOAD,
    ),
    index_where_set("images", "outdated"),
    sqlite_autoincrement=True,  # a key is never used again, so a stale one cannot name another image
)

# The full-text index. It is outside `schema`, as each database has its own kind: see the migration `0007`.
image_terms = sa.table(
    "image_terms", sa.column("rowid", BigInteger), sa.column("terms", Text)
)  # by image key

features = Table(
    "features",
    schema,
    owner("image_key", "images.key", primary_key=True),
    Column("space", Text, primary_key=True),
    required("vector", LargeBinary),  # little-endian float32
)

regions = Table(  # the details of a picture
    "regions",
    schema,
    owner("image_key", "images.key", primary_key=True),
    Column("space", Text, primary_key=True),
    required("vectors", LargeBinary),  # see core/details/codes.py
    required("keypoints", LargeBinary),
)

garbage_candidates = Table(  # hashes whose files may have no image any more
    "garbage_candidates",
    schema,
    Column("id", Serial, primary_key=True),
    required("sha256", Text),
    required("due", Double),
)
