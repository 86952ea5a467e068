"""The table of API keys. It holds their hashes, never the secrets.

A limited key is bound to collections, not to their names. When one is deleted, its name moves from the key's
`collections` to its `former_collections`, with the time of its creation, by which a restored one is recognised.
"""

import time
from collections.abc import Mapping

import sqlalchemy as sa

from likelens.app.schemas.keys import PUBLIC_PREFIX, Key
from likelens.app.storage.database import Connection
from likelens.app.storage.tables import keys

_ROWS = sa.select(*keys.c[tuple(Key.model_fields)])
_ACTIVE = _ROWS.where(keys.c.sha256 == sa.bindparam("sha256"), keys.c.revoked.is_(None))
_BY_ID = _ROWS.where(keys.c.id == sa.bindparam("id"))
_SCOPES = sa.select(*keys.c["id", "collections", "former_collections"]).where(keys.c.collections.is_not(None))


def teaches(key_id: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    """Make the condition that what the key of this id gave may teach. That of an unknown public key may not."""
    return ~key_id.startswith(PUBLIC_PREFIX) | key_id.in_(sa.select(keys.c.id).where(keys.c.teaches))


def may_teach(connection: Connection, id: str | None) -> bool:
    """Tell whether what an API key gave may teach."""
    return bool(connection.scalar(sa.select(teaches(sa.literal(id or "", sa.Text)))))


def set_teaches(connection: Connection, id: str, allowed: bool) -> None:
    """Say whether what a public key gives may teach."""
    connection.execute(keys.update().filter_by(id=id).values(teaches=allowed))


def find_active(connection: Connection, sha256: str) -> Key | None:
    """Look up an API key that is not revoked, by its hash."""
    row = connection.execute(_ACTIVE, {"sha256": sha256}).first()
    return None if row is None else Key(**row._asdict())


def find(connection: Connection, id: str) -> Key | None:
    """Look up an API key, even a revoked one, by its id."""
    row = connection.execute(_BY_ID, {"id": id}).first()
    return None if row is None else Key(**row._asdict())


def list_all(connection: Connection) -> list[Key]:
    """List all API keys, revoked ones too, oldest first."""
    return [Key(**row._asdict()) for row in connection.execute(_ROWS.order_by(keys.c.created))]


def list_public(connection: Connection) -> list[Key]:
    """List the public keys that are not revoked."""
    return [Key(**row._asdict()) for row in connection.execute(_ROWS.filter_by(role="public", revoked=None))]


def signing_secret(connection: Connection, id: str) -> str | None:
    """Read the secret that signs a public key's URLs. None for any other key, and for a revoked one."""
    secret: str | None = connection.scalar(sa.select(keys.c.signing_secret).filter_by(id=id, revoked=None))
    return secret


def insert(connection: Connection, api_key: Key, sha256: str, signing_secret: str | None) -> None:
    """Store a new API key."""
    connection.execute(keys.insert().values(sha256=sha256, signing_secret=signing_secret, **vars(api_key)))


def revoke(connection: Connection, id: str) -> bool:
    """Revoke an API key, and tell whether it exists. A second call keeps the time of the first."""
    revoked = sa.func.coalesce(keys.c.revoked, time.time())
    return bool(connection.execute(keys.update().filter_by(id=id).values(revoked=revoked)).rowcount)


def unbind(connection: Connection, name: str, created: float) -> None:
    """Take a collection that is being deleted from the keys that are limited to it."""
    for id, names, former in connection.execute(_SCOPES).all():
        if name in names:
            _set_scope(connection, id, [each for each in names if each != name], former | {name: created})


def rebind(connection: Connection, created: Mapping[str, float]) -> None:
    """Give keys back those of their former collections that exist again. `created` has all that exist, by name."""
    for id, names, former in connection.execute(_SCOPES).all():
        if back := [name for name in former if name in created and former[name] == created[name]]:
            _set_scope(connection, id, names + back, {name: former[name] for name in former.keys() - back})


def add_stored_bytes(connection: Connection, id: str, count: int) -> int | None:
    """Add to the running total of what a key has stored, and return it. None if it has yet to be measured."""
    update = keys.update().filter_by(id=id).values(stored_bytes=keys.c.stored_bytes + count)
    return connection.scalars(update.returning(keys.c.stored_bytes)).first()


def set_stored_bytes(connection: Connection, id: str, count: int) -> None:
    """Replace the running total of what a key has stored."""
    connection.execute(keys.update().filter_by(id=id).values(stored_bytes=count))


def forget_stored_bytes(connection: Connection) -> None:
    """Have every key's total measured again."""
    connection.execute(keys.update().values(stored_bytes=None))


def _set_scope(connection: Connection, id: str, names: list[str], former: dict[str, float | None]) -> None:
    connection.execute(keys.update().filter_by(id=id).values(collections=names, former_collections=former))
