"""An id for the database, by which the stored files know whose they are."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    installation = op.create_table("installation", sa.Column("id", sa.Text(), primary_key=True))
    op.bulk_insert(installation, [{"id": secrets.token_hex(16)}])
