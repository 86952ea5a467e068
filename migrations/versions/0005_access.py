"""Sign-in tokens, owners of searches, and what limits an API key.

A key's names that no collection has now may be those of deleted ones, so it reaches no later one.
"""

import json

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "sign_ins",
        sa.Column("sha256", sa.Text(), primary_key=True),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("key_id", sa.Text(), nullable=False, index=True),
        sa.Column("expires", sa.Double(), nullable=False),
    )
    op.add_column("searches", sa.Column("key_id", sa.Text()))
    op.create_index("ix_searches_key_id", "searches", ["key_id"])
    op.create_index("ix_marks_key_id", "marks", ["key_id"])
    op.add_column("keys", sa.Column("originals", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("keys", sa.Column("former_collections", sa.Text(), nullable=False, server_default="{}"))
    op.add_column("keys", sa.Column("stored_bytes", sa.BigInteger()))

    connection = op.get_bind()
    existing = set(connection.scalars(sa.text("SELECT name FROM collections")))
    limited = connection.execute(sa.text("SELECT id, collections FROM keys WHERE collections IS NOT NULL"))
    update = sa.text("UPDATE keys SET collections = :kept, former_collections = :gone WHERE id = :id")
    for id, listed in limited.all():
        names = json.loads(listed)
        kept, gone = [name for name in names if name in existing], dict.fromkeys(set(names) - existing)
        connection.execute(update, {"id": id, "kept": json.dumps(kept), "gone": json.dumps(gone)})
