"""Rename tables and columns to the words that the code uses, and drop the feature transforms.

Those lack the neighbour graph. They are derived from the vectors, and the next search fits them again.
API keys gain a column for the first characters of their secrets.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_TABLES = {"frames": "transforms", "passed_over": "skipped_files", "loose_blobs": "garbage_candidates"}
_COLUMNS = (
    ("collections", "turnover", "vector_writes"),
    ("collections", "frame_id", "transform_id"),
    ("transforms", "turnover", "vector_writes"),
    ("images", "facts", "file_info"),
    ("remote_indexes", "sketching", "projections"),
)


def upgrade() -> None:
    op.drop_index("ix_passed_over_folder_id", "passed_over")
    for old, new in _TABLES.items():
        op.rename_table(old, new)
    for table, old, new in _COLUMNS:
        op.alter_column(table, old, new_column_name=new)
    op.create_index("ix_skipped_files_folder_id", "skipped_files", ["folder_id"])
    op.execute("UPDATE collections SET transform_id = NULL")
    op.execute("DELETE FROM transforms")
    op.add_column("keys", sa.Column("prefix", sa.Text))
