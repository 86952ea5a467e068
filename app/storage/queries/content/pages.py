"""The pages of imported files that have no image: those that cannot be read, and those that users deleted."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import sqlalchemy as sa

from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.statements import in_list
from likelens.app.storage.tables import skipped_pages

SkippedPages = dict[int, str | None]
"""By number, why each cannot be read. None stands for a deleted one."""


def skipped_pages_of(
    connection: Connection, collection: Collection, hashes: Iterable[str]
) -> dict[str, SkippedPages]:
    """Read the skipped pages of files, by their hashes. Files without any are left out."""
    select = sa.select(*skipped_pages.c["sha256", "page", "reason"]).filter_by(collection_id=collection.id)
    found: dict[str, SkippedPages] = defaultdict(dict)
    for sha256, page, reason in connection.execute(select.where(in_list(skipped_pages.c.sha256, hashes))):
        found[sha256][page] = reason
    return dict(found)


def forget_skipped_pages(connection: Connection, collection: Collection, hashes: Iterable[str]) -> None:
    """Have all pages of these files imported when they are next read."""
    own = skipped_pages.delete().filter_by(collection_id=collection.id)
    connection.execute(own.where(in_list(skipped_pages.c.sha256, hashes)))


def set_unreadable_pages(
    connection: Connection, collection: Collection, files: Mapping[str, Mapping[int, str]]
) -> None:
    """Replace the reasons why pages cannot be read, by their files' hashes."""
    own = (
        skipped_pages.delete()
        .filter_by(collection_id=collection.id)
        .where(skipped_pages.c.reason.is_not(None))
    )
    connection.execute(own.where(in_list(skipped_pages.c.sha256, files)))
    rows = [
        {"collection_id": collection.id, "sha256": sha256, "page": page, "reason": reason}
        for sha256, pages in files.items()
        for page, reason in pages.items()
    ]
    if rows:
        connection.execute(skipped_pages.insert(), rows)
