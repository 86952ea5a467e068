"""Removing the stored files that no image uses.

Two databases may name the same files, as during and after a move to Postgres. Only their owner removes any.
"""

import time
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from typing import get_args

import sqlalchemy as sa

from likelens.app.runtime import Runtime
from likelens.app.storage.files.blobs import OWNER, Kind
from likelens.app.storage.locks import Busy
from likelens.app.storage.queries.images import PRESENT
from likelens.app.storage.statements import in_list
from likelens.app.storage.tables import garbage_candidates, images
from likelens.core.errors import Unavailable

_UPLOAD_SECONDS = 3_600


class NotOwner(Unavailable):
    """The stored files are another database's."""


def require_owner(runtime: Runtime) -> None:
    if runtime.blobs.owner() not in (None, runtime.installation):
        raise NotOwner(
            "The stored files belong to another database, so this one removes none. "
            f"If no other uses them any more, delete the file {OWNER} beside them."
        )


def take_ownership(runtime: Runtime) -> None:
    """What this database let go of until now may be in the other's use. `check` sets the rest aside."""
    if runtime.blobs.owner() != runtime.installation:
        with runtime.database.write() as connection:
            connection.execute(garbage_candidates.delete().where(garbage_candidates.c.due <= time.time()))
        runtime.blobs.claim(runtime.installation)


def announce_blobs(runtime: Runtime, hashes: Iterable[str]) -> None:
    """Call this before storing files for images, so that a sweep removes them if their images never come."""
    runtime.blobs.claim_if_free(runtime.installation)
    with runtime.database.write_unsynced() as connection:
        due = time.time() + _UPLOAD_SECONDS
        connection.execute(garbage_candidates.insert(), [{"sha256": sha256, "due": due} for sha256 in hashes])


def files_kept(runtime: Runtime, *, wait: bool = True) -> AbstractContextManager[None]:
    """While this is held, no sweep removes a file, so those of an earlier snapshot can still be read."""
    return runtime.lock("files", wait=wait)


def sweep_blobs(runtime: Runtime) -> None:
    """Remove the files that no image uses."""
    due = sa.select(garbage_candidates).where(garbage_candidates.c.due <= time.time()).limit(500)
    while True:
        with runtime.database.read() as connection:
            if not (loose := connection.execute(due).all()):
                return
        with runtime.database.write() as connection:
            if not remove_unused(runtime, connection, {row.sha256 for row in loose}):
                return
            connection.execute(
                garbage_candidates.delete().where(in_list(garbage_candidates.c.id, (row.id for row in loose)))
            )


def remove_unused(runtime: Runtime, connection: sa.Connection, hashes: set[str]) -> bool:
    """False if files are being kept just now. It writes no row, so it works on a full disk.

    The caller holds the writers' turn, in which an upload also makes sure of its files, so the two cannot cross.
    """
    require_owner(runtime)
    try:
        with files_kept(runtime, wait=False):
            pass
    except Busy:
        return False
    for kind in get_args(Kind):
        for sha256 in hashes - in_use(connection, kind, hashes):
            runtime.blobs.remove(kind, sha256)
    return True


def in_use(connection: sa.Connection, kind: Kind, hashes: set[str]) -> set[str]:
    """An image that is read in place needs no stored original."""
    users = sa.select(images.c.sha256).where(PRESENT, in_list(images.c.sha256, hashes)).distinct()
    return set(connection.scalars(users.where(images.c.path.is_(None)) if kind == "originals" else users))


def sweep_after_write(runtime: Runtime) -> None:
    """The write is committed, so trouble here must not make its call fail. The worker sweeps later."""
    with suppress(Unavailable, OSError):
        sweep_blobs(runtime)
