"""The current schema. A change here needs a migration. Times are seconds since 1970."""

from typing import Any

import orjson
import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, Table, Text

from likelens.app.errors import DatabaseDamaged
from likelens.app.storage.statements import as_json


class Json(sa.TypeDecorator[Any]):
    """JSON kept as text, so that both databases give back exactly what they were given."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return as_json(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        try:
            return None if value is None else orjson.loads(value)
        except orjson.JSONDecodeError as error:
            raise DatabaseDamaged("A value in the database is damaged. `likelens check` names it.") from error


# SQLite generates values only for a primary key of type INTEGER.
Serial = BigInteger().with_variant(Integer, "sqlite")

schema = sa.MetaData()


def _owner(name: str, target: str, **options: Any) -> Column[Any]:
    """Make a foreign key whose row is deleted with its target."""
    return Column(name, sa.ForeignKey(target, ondelete="CASCADE"), nullable=False, **options)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _index_where_set(table: str, column: str) -> Index:
    is_set = sa.text(f"{column} IS NOT NULL")
    return Index(f"ix_{table}_{column}", column, sqlite_where=is_set, postgresql_where=is_set)


installation = Table("installation", schema, Column("id", Text, primary_key=True))  # one random row

collections = Table(
    "collections",
    schema,
    Column("id", Serial, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    _required("uid", Text),  # names the index's folder, and is never used again
    _required("features", Text),
    _required("layout", Json),
    _required("change", BigInteger),  # the number of the latest row of `changes`
    _required("size", BigInteger),
    _required("vector_writes", BigInteger),  # vectors ever written or removed
    Column("transform_id", BigInteger),
    _required("created", Double),
    Column("region_space", Text),  # that of its images' details; null if it has none
    Column("unread_heic", Json),  # by a folder's id, the files skipped for want of the extra
    sqlite_autoincrement=True,
)

changes = Table(
    "changes",
    schema,
    _owner("collection_id", "collections.id", primary_key=True),
    Column("number", BigInteger, primary_key=True),
    _required("size", Integer),  # images written or removed
    _required("removed", LargeBinary),  # their keys, as little-endian int64
)

transforms = Table(
    "transforms",
    schema,
    Column("id", Serial, primary_key=True),
    _owner("collection_id", "collections.id"),
    _required("size", BigInteger),  # the collection's size and vector_writes when it was fitted
    _required("vector_writes", BigInteger),
    _required("model", LargeBinary),
    sqlite_autoincrement=True,
)

remote_indexes = Table(  # the collections that likelens has made in Qdrant
    "remote_indexes",
    schema,
    Column("name", Text, primary_key=True),
    _required("change", BigInteger),  # the last one that Qdrant has
    _required("written", Double),
    _required("projections", LargeBinary),
)

folders = Table(
    "folders",
    schema,
    Column("id", Serial, primary_key=True),
    _owner("collection_id", "collections.id"),
    _required("root", LargeBinary),  # paths are bytes, because not every name is UTF-8
    _required("exclude", Json),
)

skipped_files = Table(  # files that an import need not open again until they change
    "skipped_files",
    schema,
    _owner("folder_id", "folders.id", index=True),
    _required("path", LargeBinary),
    _required("file_size", BigInteger),
    _required("modified_ns", BigInteger),
    Column("reason", Text),  # null when there is nothing to report, as with a text file
    Column("sha256", Text),  # of a file whose image was deleted
    Column("outdated", Boolean),  # true if an earlier release skipped it, which read fewer formats; else null
)

skipped_pages = Table(  # pages without an image, of imported files whose other pages have one
    "skipped_pages",
    schema,
    _owner("collection_id", "collections.id"),
    _required("sha256", Text),
    _required("page", Integer),
    Column("reason", Text),  # null for one that was deleted
    Index("ix_skipped_pages_sha256", "collection_id", "sha256"),
)

UNDESCRIBED_UPLOAD = sa.text("description IS NULL AND sha256 IS NOT NULL AND path IS NULL")

images = Table(
    "images",
    schema,
    Column("key", Serial, primary_key=True),
    Column("collection_id", sa.ForeignKey("collections.id", ondelete="CASCADE")),  # null if soft-deleted
    _required("id", Text),
    _required("change", BigInteger),
    _required("metadata", Json),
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
    _index_where_set("images", "sha256"),
    _index_where_set("images", "folder_id"),
    Index(
        "ix_images_undescribed",
        "collection_id",
        sqlite_where=UNDESCRIBED_UPLOAD,
        postgresql_where=UNDESCRIBED_UPLOAD,
    ),
    _index_where_set("images", "outdated"),
    sqlite_autoincrement=True,  # a key is never used again, so a stale one cannot name another image
)

# The full-text index. It is outside `schema`, as each database has its own kind: see the migration `0007`.
image_terms = sa.table(
    "image_terms", sa.column("rowid", BigInteger), sa.column("terms", Text)
)  # by image key

features = Table(
    "features",
    schema,
    _owner("image_key", "images.key", primary_key=True),
    Column("space", Text, primary_key=True),
    _required("vector", LargeBinary),  # little-endian float32
)

regions = Table(  # the details of a picture
    "regions",
    schema,
    _owner("image_key", "images.key", primary_key=True),
    Column("space", Text, primary_key=True),
    _required("vectors", LargeBinary),  # see core/details/codes.py
    _required("keypoints", LargeBinary),
)

garbage_candidates = Table(  # hashes whose files may have no image any more
    "garbage_candidates",
    schema,
    Column("id", Serial, primary_key=True),
    _required("sha256", Text),
    _required("due", Double),
)

lenses = Table(
    "lenses",
    schema,
    Column("id", Serial, primary_key=True),
    _owner("collection_id", "collections.id"),
    _required("name", Text),
    Column("field", Text),  # a metadata field whose values it learns from
    _required("live", Integer),  # the version in use; 0 is the untrained distance
    _required("latest", Integer),  # the last version number handed out
    Index("ix_lenses_name", "collection_id", "name", unique=True),
    sqlite_autoincrement=True,
)

lens_versions = Table(
    "lens_versions",
    schema,
    _owner("lens_id", "lenses.id", primary_key=True),
    Column("version", Integer, primary_key=True),
    _required("space", Text),
    _required("report", Json),
    _required("created", Double),
    _required("model", LargeBinary),
)

maps = Table(  # where each image lies on a lens's map, and its groups
    "maps",
    schema,
    _owner("lens_id", "lenses.id", primary_key=True),
    _required("version", Integer),  # the lens version, the feature space and the last change that it is of
    _required("space", Text),
    _required("change", BigInteger),
    _required("model", LargeBinary),
)

pairs = Table(
    "pairs",
    schema,
    _owner("lens_id", "lenses.id", index=True),
    _owner("first_key", "images.key", index=True),
    _owner("second_key", "images.key", index=True),
    _required("similar", Boolean),
)

searches = Table(  # those that have been given marks; the others are only recent searches
    "searches",
    schema,
    Column("id", Text, primary_key=True),
    _owner("lens_id", "lenses.id", index=True),
    _required("like_keys", Json),
    _required("unlike_keys", Json),
    Column("text", Text),
    _required("options", Json),
    _required("used", Double),
    _required("space", Text),  # that of the two vectors
    Column("vector", LargeBinary),  # a whole feature vector: of an uploaded picture, a crop, or the caller's
    Column("direction", LargeBinary),  # an embedding alone: of the text, or the caller's
    Column("picture", LargeBinary),  # a small copy of the upload, from which to extract again
    Column("key_id", Text, index=True),  # of the API key that started it; null if that is not known
)

marks = Table(
    "marks",
    schema,
    _owner("search_id", "searches.id", primary_key=True),
    _owner("image_key", "images.key", primary_key=True, index=True),
    _required("relevant", Boolean),
    Column("key_id", Text, nullable=False, index=True),  # of the API key that gave it
    _required("created", Double),
    Column("box", Json),  # in a detail search: the part that matched, as the fields of a `Crop`
)

tags = Table(
    "tags",
    schema,
    Column("id", Serial, primary_key=True),
    _owner("collection_id", "collections.id"),
    _required("name", Text),
    _owner("search_id", "searches.id", index=True),  # its examples and marks define the tag
    _required("album", Boolean),
    Column("labels", Json),  # a metadata `field`, and the members' `value` of it
    _required("created", Double),
    Index("ix_tags_name", "collection_id", "name", unique=True),
    sqlite_autoincrement=True,
)

tag_models = Table(  # a cache: each tag's calibration, and the score of every image
    "tag_models",
    schema,
    _owner("tag_id", "tags.id", primary_key=True),
    _required("basis", Text),  # a digest of all that it learned from
    _required("change", BigInteger),  # the collection's change and vector_writes when it was fitted
    _required("vector_writes", BigInteger),
    _required("model", LargeBinary),
)

draws = Table(  # the images that came up in a tag's random samples, whose marks are therefore unbiased
    "draws",
    schema,
    _owner("search_id", "searches.id", primary_key=True),
    _owner("image_key", "images.key", primary_key=True, index=True),
)

dismissals = Table(  # the images of one `group_id` are not duplicates of each other
    "dismissals",
    schema,
    _owner("image_key", "images.key", primary_key=True),
    Column("group_id", Text, primary_key=True),
)

jobs = Table(
    "jobs",
    schema,
    Column("id", Text, primary_key=True),
    _owner("collection_id", "collections.id"),
    _required("kind", Text),
    _required("parameters", Json),
    Column("state", Text, nullable=False, index=True),
    _required("progress", Double),
    Column("result", Json),
    _required("attempts", Integer),  # also tells the worker that holds the lease from those before it
    _required("leased_until", Double),
    _required("created", Double),
)

keys = Table(  # API keys
    "keys",
    schema,
    Column("id", Text, primary_key=True),
    Column("sha256", Text, nullable=False, unique=True),
    _required("name", Text),
    _required("role", Text),
    Column("collections", Json),  # names; null for all
    Column("former_collections", Json, nullable=False, server_default="{}"),  # see queries/api_keys.py
    Column("originals", Boolean, nullable=False, server_default=sa.false()),
    Column(
        "stored_bytes", BigInteger
    ),  # at least what its marks and kept searches take; null if not measured
    _required("created", Double),
    Column("revoked", Double),
    Column("prefix", Text),  # the secret's first characters, by which its holder can find it
    Column("teaches", Boolean, nullable=False, server_default=sa.true()),
    Column("origins", Json),  # this and the rest: null unless it is a public key
    Column("fields", Json),
    Column("filter", Json),
    Column("lenses", Json),
    Column("rate_limit", Integer),
    Column("visitor_rate_limit", Integer),
    Column("signing_secret", Text),  # for its thumbnails' URLs. Anyone can compute a public key's `sha256`
)

sign_ins = Table(  # the tokens of sign-in links and of the web page's cookies
    "sign_ins",
    schema,
    Column("sha256", Text, primary_key=True),
    _required("purpose", Text),
    Column("key_id", Text, nullable=False, index=True),
    _required("expires", Double),
)
