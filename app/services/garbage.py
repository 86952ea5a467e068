"""Garbage collection: removing the stored files that no image uses.

Two databases may name the same files, as during and after a move to Postgres. Only their owner removes any.
"""

import time
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from typing import get_args

from likelens.app.runtime import Runtime
from likelens.app.storage.database import Connection
from likelens.app.storage.files.blobs import OWNER, Kind
from likelens.app.storage.locks import Busy
from likelens.app.storage.queries import garbage
from likelens.core.errors import Unavailable

_UPLOAD_SECONDS = 3_600


class NotOwner(Unavailable):
    """The stored files belong to another database."""


def require_owner(runtime: Runtime) -> None:
    """Raise `NotOwner` if the stored files belong to another database."""
    if runtime.blobs.owner() not in (None, runtime.installation):
        raise NotOwner(
            "The stored files belong to another database, so this one removes none. "
            f"If no other uses them any more, delete the file {OWNER} beside them."
        )


def take_ownership(runtime: Runtime) -> None:
    """Make this database the owner of the stored files.

    Its due candidates are dropped, since the other database may use those files. `check` finds what is left over.
    """
    if runtime.blobs.owner() != runtime.installation:
        with runtime.database.write() as connection:
            garbage.delete_due_candidates(connection)
        runtime.blobs.claim(runtime.installation)


def register_pending_files(runtime: Runtime, hashes: Iterable[str]) -> None:
    """Note files that are about to be stored, so that they are collected if their images are never written."""
    runtime.blobs.claim_if_free(runtime.installation)
    with runtime.database.write_unsynced() as connection:
        garbage.add_candidates(connection, hashes, time.time() + _UPLOAD_SECONDS)


def pause_garbage_collection(runtime: Runtime, *, wait: bool = True) -> AbstractContextManager[None]:
    """Pause garbage collection while this is held, so that the files of an earlier snapshot stay readable."""
    return runtime.lock("files", wait=wait)


def collect_garbage(runtime: Runtime) -> None:
    """Remove the files of all due candidates that no image uses."""
    while True:
        with runtime.database.read() as connection:
            if not (due := garbage.due_candidates(connection, 500)):
                return
        with runtime.database.write() as connection:
            if not remove_unused(runtime, connection, set(due.values())):
                return
            garbage.delete_candidates(connection, due)


def try_collect_garbage(runtime: Runtime) -> None:
    """Collect garbage after a committed write, whose call must not fail for it. The worker tries again later."""
    with suppress(Unavailable, OSError):
        collect_garbage(runtime)


def remove_unused(runtime: Runtime, connection: Connection, hashes: set[str]) -> bool:
    """Remove those of these hashes' files that no image uses. Returns False if garbage collection is paused.

    It writes no row, so it works on a full disk. Call it in a write transaction: an upload checks for its
    files in its own, so the two cannot interleave.
    """
    require_owner(runtime)
    try:
        with pause_garbage_collection(runtime, wait=False):
            pass
    except Busy:
        return False
    for kind in get_args(Kind):
        for sha256 in hashes - garbage.hashes_in_use(connection, kind, hashes):
            runtime.blobs.remove(kind, sha256)
    return True
