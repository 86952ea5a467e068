"""The table of API keys. It holds their hashes, never the secrets."""

import time
from typing import NamedTuple

import sqlalchemy as sa

from likelens.app.storage.database import Connection
from likelens.app.storage.tables import keys


class ApiKeyRow(NamedTuple):
    """An API key, without its hash."""

    id: str
    name: str
    role: str
    collections: list[str] | None
    created: float
    revoked: float | None = None


_ROWS = sa.select(*keys.c[ApiKeyRow._fields])
_ACTIVE = _ROWS.where(keys.c.sha256 == sa.bindparam("sha256"), keys.c.revoked.is_(None))
_HASH = sa.select(keys.c.sha256).where(keys.c.id == sa.bindparam("id"))


def find_active(connection: Connection, sha256: str) -> ApiKeyRow | None:
    """Look up an API key that is not revoked, by its hash."""
    row = connection.execute(_ACTIVE, {"sha256": sha256}).first()
    return None if row is None else ApiKeyRow._make(row)


def hash_of(connection: Connection, id: str) -> str | None:
    """Look up an API key's hash by its id."""
    return connection.scalars(_HASH, {"id": id}).first()


def list_all(connection: Connection) -> list[ApiKeyRow]:
    """List all API keys, revoked ones too, oldest first."""
    return list(map(ApiKeyRow._make, connection.execute(_ROWS.order_by(keys.c.created))))


def insert(connection: Connection, row: ApiKeyRow, sha256: str) -> None:
    """Store a new API key."""
    connection.execute(keys.insert().values(sha256=sha256, **row._asdict()))


def revoke(connection: Connection, id: str) -> bool:
    """Revoke an API key, and tell whether it exists. A second call keeps the time of the first."""
    revoked = sa.func.coalesce(keys.c.revoked, time.time())
    return bool(connection.execute(keys.update().filter_by(id=id).values(revoked=revoked)).rowcount)
