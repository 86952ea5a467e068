"""What confines a public API key, and the secret that signs its thumbnails' URLs."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    for name in ("origins", "fields", "filter", "lenses", "signing_secret"):
        op.add_column("keys", sa.Column(name, sa.Text()))
    for name in ("rate_limit", "visitor_rate_limit"):
        op.add_column("keys", sa.Column(name, sa.Integer()))
    op.add_column("keys", sa.Column("teaches", sa.Boolean(), nullable=False, server_default=sa.true()))
