"""Deleting the records that would otherwise grow without end: finished jobs, and the log of changes."""

import time
from typing import Any

import sqlalchemy as sa

from likelens.app.runtime import Runtime
from likelens.app.storage.tables import changes, collections, jobs

JOB_DAYS = 30
LOGGED_IMAGES = 50_000
"""The log covers at least so many images written or removed, and at least as many as the collection holds.

An index that is further behind than that is built from nothing, which costs no more than catching up would.
"""
_ROWS_A_WRITE = 5_000


def prune_jobs(runtime: Runtime) -> None:
    """A finished job's last lease tells when it ended."""
    old = jobs.c.state.in_(["done", "failed"]) & (jobs.c.leased_until < time.time() - JOB_DAYS * 86_400)
    _delete_in_order(runtime, jobs.c.id, old)


def prune_changes(runtime: Runtime) -> None:
    """A log is cut back once it is twice as long as it need be. What is left never has a gap."""
    lengths = sa.select(collections.c.id, collections.c.size, sa.func.sum(changes.c.size)).join(changes)
    with runtime.database.read() as connection:
        logs = connection.execute(lengths.group_by(collections.c.id)).all()
    for id, size, length in logs:
        kept, own = max(size, LOGGED_IMAGES), changes.c.collection_id == id
        if length > 2 * kept:
            later = sa.func.sum(changes.c.size).over(order_by=changes.c.number.desc()) - changes.c.size
            log = sa.select(changes.c.number, later.label("later")).where(own).subquery()
            with runtime.database.read() as connection:
                first = connection.scalar(sa.select(sa.func.max(log.c.number)).where(log.c.later >= kept))
            _delete_in_order(runtime, changes.c.number, own & (changes.c.number < (first or 0)))


def _delete_in_order(runtime: Runtime, key: sa.Column[Any], which: sa.ColumnElement[bool]) -> None:
    """In short transactions, between which other writers get their turn."""
    while True:
        with runtime.database.read() as connection:
            keys = connection.scalars(sa.select(key).where(which).order_by(key).limit(_ROWS_A_WRITE)).all()
        if not keys:
            return
        with runtime.database.write() as connection:
            connection.execute(key.table.delete().where(which, key <= keys[-1]))
