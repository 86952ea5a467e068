"""Add pages, and flag the files that were stored or skipped before TIFF, RAW and further formats were read as now."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("images", sa.Column("page", sa.Integer))
    op.add_column("images", sa.Column("outdated", sa.Boolean))
    op.execute("UPDATE images SET outdated = true WHERE media_type IN ('image/png', 'image/tiff')")
    is_set = sa.text("outdated IS NOT NULL")
    op.create_index(
        "ix_images_outdated", "images", ["outdated"], sqlite_where=is_set, postgresql_where=is_set
    )
    op.add_column("skipped_files", sa.Column("outdated", sa.Boolean))
    op.execute("UPDATE skipped_files SET outdated = true WHERE sha256 IS NULL")
    op.add_column("collections", sa.Column("unread_heic", sa.Text))
    serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "skipped_pages",
        sa.Column(
            "collection_id", serial, sa.ForeignKey("collections.id", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("page", sa.Integer, nullable=False),
        sa.Column("reason", sa.Text),
    )
    op.create_index("ix_skipped_pages_sha256", "skipped_pages", ["collection_id", "sha256"])
