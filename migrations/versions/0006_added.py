"""Record when each image was added.

That was not kept, so existing images get the closest bound: keys are handed out in order, so an image was there
before the last write to itself or to any later one.
"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("images", sa.Column("added", sa.Double(), nullable=False, server_default="0"))
    op.execute(
        "UPDATE images SET added = bounds.change / 1000000.0 "
        "FROM (SELECT key, min(change) OVER (ORDER BY key DESC) AS change FROM images) AS bounds "
        "WHERE bounds.key = images.key"
    )
