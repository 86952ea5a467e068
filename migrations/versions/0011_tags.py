"""Tags, their cached models, and the images that were drawn for their samples."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "tags",
        sa.Column("id", serial, primary_key=True),
        sa.Column(
            "collection_id", serial, sa.ForeignKey("collections.id", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column(
            "search_id",
            sa.Text(),
            sa.ForeignKey("searches.id", ondelete="CASCADE"),
            nullable=False,
            index=True,
        ),
        sa.Column("album", sa.Boolean(), nullable=False),
        sa.Column("labels", sa.Text()),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Index("ix_tags_name", "collection_id", "name", unique=True),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "tag_models",
        sa.Column("tag_id", serial, sa.ForeignKey("tags.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("basis", sa.Text(), nullable=False),
        sa.Column("change", sa.BigInteger(), nullable=False),
        sa.Column("vector_writes", sa.BigInteger(), nullable=False),
        sa.Column("model", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "draws",
        sa.Column("search_id", sa.Text(), sa.ForeignKey("searches.id", ondelete="CASCADE"), primary_key=True),
        sa.Column(
            "image_key", serial, sa.ForeignKey("images.key", ondelete="CASCADE"), primary_key=True, index=True
        ),
    )
