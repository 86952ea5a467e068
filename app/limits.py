"""The documented limits on requests and data. Each is set above what real use needs."""

MEBIBYTE = 1 << 20

FILE_BYTES = 512 * MEBIBYTE
"""A request that carries files."""
BATCH_BODY_BYTES = 128 * MEBIBYTE
"""A JSON request that carries vectors or a batch of ids."""
BODY_BYTES = 4 * MEBIBYTE
"""Any other request."""
ARCHIVE_RECORDS_BYTES = 128 * MEBIBYTE
"""A member of records in an archive. Exports stay far below this, except for a feature transform or a lens."""
HEAD_BYTES = 64 * 1024
"""A request's URL and headers."""
JSON_VALUES = 16_000_000
"""In one body. A number counts once, a list or an object three times, a string five times."""
FILES_A_BATCH = 1_000
ITEMS_A_BATCH = 10_000
DIMENSIONS = 8_192
RESULTS = 2_000
EXAMPLES = 1_000
"""Ids in a search's `like`, and in its `unlike`."""
MARKS_A_SEARCH = 10_000
PAIR_LINES = 500_000
TEXT_CHARACTERS = 2_000
ID_CHARACTERS = 512
METADATA_BYTES = 64 * 1024
METADATA_DEPTH = 16
FILTER_FIELDS = 64
FILTER_VALUES = 50_000
