"""Pictures' regions and keypoints, and the part of a picture that a mark is about."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "regions",
        sa.Column("image_key", key, sa.ForeignKey("images.key", ondelete="CASCADE"), primary_key=True),
        sa.Column("space", sa.Text(), primary_key=True),
        sa.Column("vectors", sa.LargeBinary(), nullable=False),
        sa.Column("keypoints", sa.LargeBinary(), nullable=False),
    )
    op.add_column("collections", sa.Column("region_space", sa.Text()))
    op.add_column("marks", sa.Column("box", sa.Text()))
