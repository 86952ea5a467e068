"""Record what an image's file and sidecars say. Existing images have no description until theirs is read."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("images", sa.Column("description", sa.Text()))
    op.add_column("images", sa.Column("sidecar_stamp", sa.BigInteger()))
    due = sa.text("description IS NULL AND sha256 IS NOT NULL AND path IS NULL")
    op.create_index(
        "ix_images_undescribed", "images", ["collection_id"], sqlite_where=due, postgresql_where=due
    )
