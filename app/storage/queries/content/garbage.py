"""Garbage candidates, which are hashes whose stored files may have no image, and which hashes are in use."""

import time
from collections.abc import Iterable

import sqlalchemy as sa

from likelens.app.storage.database import Connection
from likelens.app.storage.files.blobs import Kind, thumbnail_name
from likelens.app.storage.queries.content.images import PRESENT
from likelens.app.storage.statements import in_list
from likelens.app.storage.tables import garbage_candidates as candidates
from likelens.app.storage.tables import images


def add_candidates(connection: Connection, hashes: Iterable[str], due: float) -> None:
    """Have garbage collection look at these hashes from the time `due` on."""
    connection.execute(candidates.insert(), [{"sha256": sha256, "due": due} for sha256 in hashes])


def due_candidates(connection: Connection, limit: int) -> dict[int, str]:
    """Read the hashes of candidates whose time has come, by the candidate's id."""
    select = sa.select(candidates.c.id, candidates.c.sha256).where(candidates.c.due <= time.time())
    return dict(map(tuple, connection.execute(select.limit(limit))))


def candidate_hashes(
    connection: Connection,
    among: Iterable[str] | None = None,
    *,
    but_due: float | None = None,
    only_pending: bool = False,
) -> set[str]:
    """Find the hashes that are candidates: all, or those `among` the given ones. Pending ones are not yet due."""
    select = sa.select(candidates.c.sha256).where(
        sa.true() if among is None else in_list(candidates.c.sha256, among),
        sa.true() if but_due is None else candidates.c.due != but_due,
        candidates.c.due > time.time() if only_pending else sa.true(),
    )
    return set(connection.scalars(select))


def delete_pending(connection: Connection, hashes: Iterable[str], due: float) -> None:
    """Delete the candidates that one call of `add_candidates` has made."""
    connection.execute(candidates.delete().filter_by(due=due).where(in_list(candidates.c.sha256, hashes)))


def make_due(connection: Connection, hashes: Iterable[str], due: float) -> None:
    """Have the candidates that one call of `add_candidates` has made collected now."""
    chosen = candidates.update().filter_by(due=due).where(in_list(candidates.c.sha256, hashes))
    connection.execute(chosen.values(due=time.time()))


def delete_candidates(connection: Connection, ids: Iterable[int]) -> None:
    """Delete candidates by their ids."""
    connection.execute(candidates.delete().where(in_list(candidates.c.id, ids)))


def delete_due_candidates(connection: Connection) -> None:
    """Delete all candidates whose time has come."""
    connection.execute(candidates.delete().where(candidates.c.due <= time.time()))


def hashes_in_use(connection: Connection, kind: Kind, hashes: Iterable[str]) -> set[str]:
    """Find the hashes whose stored file of this kind an image needs. An imported image needs no original."""
    names = set(hashes)
    files = {name.partition("-")[0] for name in names}
    users = sa.select(images.c.sha256, images.c.page).where(PRESENT, in_list(images.c.sha256, files))
    if kind == "originals":
        return names & set(connection.scalars(users.where(images.c.path.is_(None))))
    return names & {thumbnail_name(*user) for user in connection.execute(users.distinct())}


def names_any_file(connection: Connection) -> bool:
    """Tell whether any image or candidate has a hash."""
    either = sa.exists().where(images.c.sha256.is_not(None)) | sa.exists().select_from(candidates)
    return bool(connection.scalar(sa.select(either)))
