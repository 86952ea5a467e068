"""Garbage collection: removing the stored files that no image uses.

Two databases may name the same files, as during and after a move to Postgres. Only their owner removes any.

No file is touched under the database's write lock. Instead, whoever stores or removes a file has a candidate for its
hash meanwhile. A remover leaves the hashes that others have pending, and a writer waits for a removal under way.
"""

import random
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import get_args

from likelens.app.errors import DiskFull
from likelens.app.runtime import Runtime
from likelens.app.storage.database import Connection
from likelens.app.storage.files.blobs import Kind
from likelens.app.storage.locks import Busy
from likelens.app.storage.queries.content import garbage
from likelens.core.errors import Unavailable

_UPLOAD_SECONDS = 3_600
_UNKNOWN_OWNER = "another database"


class NotOwner(Unavailable):
    """The stored files belong to another database."""


def owns_files(runtime: Runtime) -> bool:
    """Tell whether this database may remove stored files."""
    return runtime.blobs.owner() in (None, runtime.installation, _id_alone(runtime))


def pin_ownership(runtime: Runtime) -> None:
    """Add the database's place to a claim of release 0.2.0, which its copies would otherwise share."""
    if runtime.blobs.owner() == _id_alone(runtime):
        runtime.blobs.claim(runtime.installation)


def _id_alone(runtime: Runtime) -> str:
    return runtime.installation.partition("@")[0]


def require_owner(runtime: Runtime) -> None:
    """Raise `NotOwner` if the stored files belong to another database."""
    if not owns_files(runtime):
        raise NotOwner(
            "The stored files belong to another database, or to the one that this is a copy of, "
            "so this one removes none. "
            "If no other uses them any more, run `likelens check --take-over-files`."
        )


def claim_free_files(runtime: Runtime) -> None:
    """Give files that have no owner one: this database, unless they were there before its first picture."""
    if not runtime.blobs.has_owner():
        is_empty = next(runtime.blobs.hashes("thumbnails"), None) is None
        is_empty = is_empty and next(runtime.blobs.hashes("originals"), None) is None
        with runtime.database.read() as connection:
            is_ours = is_empty or garbage.names_any_file(connection)
        if not runtime.blobs.has_owner():  # a file that was just found may be from another of our threads
            runtime.blobs.claim(runtime.installation if is_ours else _UNKNOWN_OWNER)


def take_ownership(runtime: Runtime) -> None:
    """Make this database the owner of the stored files. Only a user's explicit step may call it.

    Its due candidates are dropped, since the other database may use those files. `check` finds what is left over.
    """
    pin_ownership(runtime)
    if runtime.blobs.owner() != runtime.installation:
        with runtime.database.write() as connection:
            garbage.delete_due_candidates(connection)
        runtime.blobs.claim(runtime.installation)


@dataclass(frozen=True)
class PendingFiles:
    """Hashes whose files are safe from garbage collection until they are due."""

    hashes: set[str]
    due: float
    """Also tells these candidates from others of the same hashes."""

    def release(self, connection: Connection) -> None:
        """Delete the candidates, in the transaction that writes the files' images."""
        if time.time() > self.due - 60:
            raise Unavailable("Storing the files took too long. Try again.")
        garbage.delete_pending(connection, self.hashes, self.due)


def register_pending_files(runtime: Runtime, hashes: set[str]) -> PendingFiles:
    """Note files that are about to be stored, so that they are collected only if their images are never written."""
    pending = PendingFiles(hashes, time.time() + _UPLOAD_SECONDS + random.random())
    if hashes:
        claim_free_files(runtime)
        with runtime.database.write_unsynced() as connection:
            garbage.add_candidates(connection, hashes, pending.due)
        with runtime.database.read() as connection:
            is_contested = garbage.candidate_hashes(connection, hashes, but_due=pending.due)
        if is_contested:
            wait_for_removals(runtime)
    return pending


@contextmanager
def storing_files(runtime: Runtime, hashes: set[str]) -> Iterator[PendingFiles]:
    """Keep files pending while the block stores them and writes their images. If it fails, they are garbage."""
    pending = register_pending_files(runtime, hashes)
    try:
        yield pending
    except Exception as error:
        if isinstance(error, OSError | DiskFull):  # or the files that did fit would keep the disk full
            with suppress(Unavailable, OSError), removing_files(runtime):
                _remove_unused(runtime, hashes, pending.due)
        with suppress(Unavailable), runtime.database.write_unsynced() as connection:
            garbage.make_due(connection, hashes, pending.due)
        raise


def removing_files(runtime: Runtime) -> AbstractContextManager[None]:
    """Hold this from deciding that files are unused until they are removed."""
    return runtime.lock("removing")


def wait_for_removals(runtime: Runtime) -> None:
    """Wait for a removal under way, which may have been decided before the caller's last write."""
    with removing_files(runtime):
        pass


def pause_garbage_collection(runtime: Runtime, *, wait: bool = True) -> AbstractContextManager[None]:
    """Pause garbage collection while this is held, so that the files of an earlier snapshot stay readable."""
    return runtime.lock("files", wait=wait)


def collect_garbage(runtime: Runtime) -> None:
    """Remove the files of all due candidates that no image uses."""
    while _due_candidates(runtime, 1):
        with removing_files(runtime):
            due = _due_candidates(runtime, 500)
            if not _remove_unused(runtime, set(due.values())):
                return
            with runtime.database.write() as connection:
                garbage.delete_candidates(connection, due)


def try_collect_garbage(runtime: Runtime) -> None:
    """Collect garbage after a committed write, whose call must not fail for it. The worker tries again later."""
    with suppress(Unavailable, OSError):
        collect_garbage(runtime)


def _due_candidates(runtime: Runtime, limit: int) -> dict[int, str]:
    with runtime.database.read() as connection:
        return garbage.due_candidates(connection, limit)


def _remove_unused(runtime: Runtime, hashes: set[str], own_due: float | None = None) -> bool:
    """Remove those of these hashes' files that nobody uses. Returns False if garbage collection is paused.

    It writes no row, so it works on a full disk.
    """
    require_owner(runtime)
    with runtime.database.write() as connection:  # so that no commit is under way
        try:
            with pause_garbage_collection(runtime, wait=False):
                pass
        except Busy:
            return False
        free = hashes - garbage.candidate_hashes(connection, hashes, but_due=own_due, only_pending=True)
        unused = {kind: free - garbage.hashes_in_use(connection, kind, free) for kind in get_args(Kind)}
    for kind, each in unused.items():
        for sha256 in each:
            runtime.blobs.remove(kind, sha256)
    return True
