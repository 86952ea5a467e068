"""Record the hash of a file whose image was deleted, so that it stays out under another name."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("skipped_files", sa.Column("sha256", sa.Text))
