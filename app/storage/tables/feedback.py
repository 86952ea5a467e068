"""The tables of what users have said, and of what is learned from it."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, Table, Text

from likelens.app.storage.tables.columns import Json, Serial, owner, required, schema

lenses = Table(
    "lenses",
    schema,
    Column("id", Serial, primary_key=True),
    owner("collection_id", "collections.id"),
    required("name", Text),
    Column("field", Text),  # a metadata field whose values it learns from
    required("live", Integer),  # the version in use; 0 is the untrained distance
    required("latest", Integer),  # the last version number handed out
    Index("ix_lenses_name", "collection_id", "name", unique=True),
    sqlite_autoincrement=True,
)
lens_versions = Table(
    "lens_versions",
    schema,
    owner("lens_id", "lenses.id", primary_key=True),
    Column("version", Integer, primary_key=True),
    required("space", Text),
    required("report", Json),
    required("created", Double),
    required("model", LargeBinary),
)
maps = Table(  # where each image lies on a lens's map, and its groups
    "maps",
    schema,
    owner("lens_id", "lenses.id", primary_key=True),
    required("version", Integer),  # the lens version, the feature space and the last change that it is of
    required("space", Text),
    required("change", BigInteger),
    required("model", LargeBinary),
)
pairs = Table(
    "pairs",
    schema,
    owner("lens_id", "lenses.id", index=True),
    owner("first_key", "images.key", index=True),
    owner("second_key", "images.key", index=True),
    required("similar", Boolean),
)
searches = Table(  # those that have been given marks; the others are only recent searches
    "searches",
    schema,
    Column("id", Text, primary_key=True),
    owner("lens_id", "lenses.id", index=True),
    required("like_keys", Json),
    required("unlike_keys", Json),
    Column("text", Text),
    required("options", Json),
    required("used", Double),
    required("space", Text),  # that of the two vectors
    Column("vector", LargeBinary),  # a whole feature vector: of an uploaded picture, a crop, or the caller's
    Column("direction", LargeBinary),  # an embedding alone: of the text, or the caller's
    Column("picture", LargeBinary),  # a small copy of the upload, from which to extract again
    Column("key_id", Text, index=True),  # of the API key that started it; null if that is not known
)
marks = Table(
    "marks",
    schema,
    owner("search_id", "searches.id", primary_key=True),
    owner("image_key", "images.key", primary_key=True, index=True),
    required("relevant", Boolean),
    Column("key_id", Text, nullable=False, index=True),  # of the API key that gave it
    required("created", Double),
    Column("box", Json),  # in a detail search: the part that matched, as the fields of a `Crop`
)
tags = Table(
    "tags",
    schema,
    Column("id", Serial, primary_key=True),
    owner("collection_id", "collections.id"),
    required("name", Text),
    owner("search_id", "searches.id", index=True),  # its examples and marks define the tag
    required("album", Boolean),
    Column("labels", Json),  # a metadata `field`, and the members' `value` of it
    required("created", Double),
    Index("ix_tags_name", "collection_id", "name", unique=True),
    sqlite_autoincrement=True,
)
tag_models = Table(  # a cache: each tag's calibration, and the score of every image
    "tag_models",
    schema,
    owner("tag_id", "tags.id", primary_key=True),
    required("basis", Text),  # a digest of all that it learned from
    required("change", BigInteger),  # the collection's change and vector_writes when it was fitted
    required("vector_writes", BigInteger),
    required("model", LargeBinary),
)
draws = Table(  # the images that came up in a tag's random samples, whose marks are therefore unbiased
    "draws",
    schema,
    owner("search_id", "searches.id", primary_key=True),
    owner("image_key", "images.key", primary_key=True, index=True),
)
dismissals = Table(  # the images of one `group_id` are not duplicates of each other
    "dismissals",
    schema,
    owner("image_key", "images.key", primary_key=True),
    Column("group_id", Text, primary_key=True),
)
