"""Deleting the records that would otherwise grow without end: finished jobs, and the change log."""

import time

from likelens.app.runtime import Runtime
from likelens.app.storage.queries.content.changes import log_lengths, older_entries
from likelens.app.storage.queries.jobs import finished_before

JOB_DAYS = 30
LOGGED_IMAGES = 50_000
"""The log covers at least so many images written or removed, and at least as many as the collection holds.

An index that is further behind than that is built from nothing, which costs no more than catching up would.
"""
_ROWS_PER_WRITE = 5_000


def prune_jobs(runtime: Runtime) -> None:
    """Delete the jobs that ended more than `JOB_DAYS` ago."""
    runtime.database.delete_in_batches(finished_before(time.time() - JOB_DAYS * 86_400), _ROWS_PER_WRITE)


def prune_changes(runtime: Runtime) -> None:
    """Truncate each change log that is twice as long as it need be. The oldest go first, so it never has a gap."""
    with runtime.database.read() as connection:
        outdated = [
            older_entries(connection, id, keep)
            for id, size, length in log_lengths(connection)
            if length > 2 * (keep := max(size, LOGGED_IMAGES))
        ]
    for entries in outdated:
        runtime.database.delete_in_batches(entries, _ROWS_PER_WRITE)
