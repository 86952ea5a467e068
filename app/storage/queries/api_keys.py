"""The table of API keys. It holds their hashes, never the secrets."""

import time

import sqlalchemy as sa

from likelens.app.schemas.keys import Key
from likelens.app.storage.database import Connection
from likelens.app.storage.tables import keys

_ROWS = sa.select(*keys.c[tuple(Key.model_fields)])
_ACTIVE = _ROWS.where(keys.c.sha256 == sa.bindparam("sha256"), keys.c.revoked.is_(None))
_HASH = sa.select(keys.c.sha256).where(keys.c.id == sa.bindparam("id"))


def find_active(connection: Connection, sha256: str) -> Key | None:
    """Look up an API key that is not revoked, by its hash."""
    row = connection.execute(_ACTIVE, {"sha256": sha256}).first()
    return None if row is None else Key(**row._asdict())


def hash_of(connection: Connection, id: str) -> str | None:
    """Look up an API key's hash by its id."""
    return connection.scalars(_HASH, {"id": id}).first()


def list_all(connection: Connection) -> list[Key]:
    """List all API keys, revoked ones too, oldest first."""
    return [Key(**row._asdict()) for row in connection.execute(_ROWS.order_by(keys.c.created))]


def insert(connection: Connection, api_key: Key, sha256: str) -> None:
    """Store a new API key."""
    connection.execute(keys.insert().values(sha256=sha256, **vars(api_key)))


def revoke(connection: Connection, id: str) -> bool:
    """Revoke an API key, and tell whether it exists. A second call keeps the time of the first."""
    revoked = sa.func.coalesce(keys.c.revoked, time.time())
    return bool(connection.execute(keys.update().filter_by(id=id).values(revoked=revoked)).rowcount)
