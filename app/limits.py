"""The documented limits on requests and data. Each is set above what real use needs."""

MEBIBYTE = 1 << 20

FILE_BYTES = 512 * MEBIBYTE
"""The body of a call with pictures; an original in an archive."""
BATCH_BODY_BYTES = 128 * MEBIBYTE
"""The body of a call with vectors, a batch of ids or a file of pairs."""
BODY_BYTES = 4 * MEBIBYTE
"""The body of any other call; a form field that is no file."""
ARCHIVE_RECORDS_BYTES = 128 * MEBIBYTE
"""A member of records in an archive. Exports stay far below this, except for a feature transform or a lens."""
HEAD_BYTES = 64 * 1024
"""A request's URL and headers."""
JSON_VALUES = 16_000_000
"""Values in a JSON body. A number counts once, a list or an object three times, a string five times."""
FILES_A_BATCH = 1_000
"""Files in a batch."""
ITEMS_A_BATCH = 10_000
"""Vectors or ids in a batch."""
DIMENSIONS = 8_192
"""Dimensions of a collection of vectors."""
RESULTS = 2_000
"""A search's `k`, and the `limit` of a list."""
QUERIES_A_BATCH = 1_000
"""Queries in a batch of searches."""
RESULTS_A_BATCH = 100_000
"""The sum of their `k`."""
PUBLIC_BATCH_SHARE = 10
"""A public key's batch may be so many times less than either."""
EXPORTED = 2_000_000
"""An export's `k`, and the ids that it lists. One of a tag or a filter has no limit."""
WORKBOOK_ROWS = 100_000
"""Rows of an export to .xlsx."""
GROUPS = 300
"""The `count` of groups."""
MAP_POINTS = 50_000
"""Points in one answer of the map."""
LASSO_CORNERS = 1_000
"""Corners of a lasso."""
EXAMPLES = 1_000
"""Ids in a search's `like`, and in its `unlike`."""
MARKS_A_SEARCH = 10_000
"""Marks in a search."""
PUBLIC_MARKS_A_SEARCH = 500
"""Marks in a search by a public key."""
PUBLIC_FILE_BYTES = 32 * MEBIBYTE
"""The body of a public key's call with a picture. Any other of its calls has the limit of a plain one."""
TAGS = 1_000
"""Tags and albums in a collection."""
TAGS_A_REVIEW = 50
"""Tags that are reviewed together, or named in a filter."""
TAG_CHARACTERS = 100
"""Characters of a tag's name."""
PAIR_LINES = 500_000
"""Lines in a file of pairs."""
TEXT_CHARACTERS = 2_000
"""Characters of a text query."""
ID_CHARACTERS = 512
"""Characters of an id."""
METADATA_BYTES = 64 * 1024
"""An image's metadata, as compact JSON."""
METADATA_DEPTH = 16
"""Nesting of metadata."""
FILTER_FIELDS = 64
"""Different fields in a filter."""
FILTER_ENTRIES = 256
"""Entries in a filter and in all the filters of its `$or` and `$and`."""
FILTER_DEPTH = 8
"""Nesting of `$or` and `$and`."""
FILTER_VALUES = 50_000
"""Values in a filter's lists."""
