"""The full-text index for keywords, filled from the images that are there."""

import sqlalchemy as sa
from alembic import op

from likelens.app.storage.database import chunks
from likelens.app.storage.queries.content.keywords import refresh_terms

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name == "sqlite":
        op.execute(
            "CREATE VIRTUAL TABLE image_terms "
            """USING fts5(terms, tokenize="ascii tokenchars '_'", detail=none, columnsize=0)"""
        )
    else:
        op.execute("CREATE TABLE image_terms (rowid BIGINT PRIMARY KEY, terms TEXT NOT NULL)")
        op.execute(  # every lookup reads the whole list of pending entries, so it is kept short
            "CREATE INDEX ix_image_terms ON image_terms "
            "USING gin (array_to_tsvector(string_to_array(terms, ' '))) WITH (gin_pending_list_limit = 512)"
        )
    for id in connection.scalars(sa.text("SELECT id FROM collections")).all():
        keys = connection.scalars(sa.text("SELECT key FROM images WHERE collection_id = :id"), {"id": id})
        for some in chunks(sorted(keys), 2_000):
            refresh_terms(connection, id, some)
