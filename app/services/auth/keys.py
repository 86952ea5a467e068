"""API keys. Only their hashes are in the database; a key is 256 random bits, so SHA-256 is enough."""

import hashlib
import hmac
import os
import secrets
import time
from pathlib import Path

import orjson
import sqlalchemy as sa

from likelens.app.errors import Conflict, NotFound, Unauthenticated
from likelens.app.runtime import Runtime
from likelens.app.schemas.keys import IssuedKey, Key, NewKey
from likelens.app.storage.statements import Statement
from likelens.app.storage.tables import keys

_ACTIVE = Statement(
    sa.select(keys.c.id, keys.c.name, keys.c.role, keys.c.collections, keys.c.created).where(
        keys.c.sha256 == sa.bindparam("sha256"), keys.c.revoked.is_(None)
    )
)


_CONFIGURED = Key(id="configured", name="LIKELENS_ADMIN_KEY", role="admin")


def authenticate(runtime: Runtime, secret: str) -> Key:
    configured = runtime.settings.admin_key
    if configured and hmac.compare_digest(_hash(secret), _hash(configured.get_secret_value())):
        return _CONFIGURED
    with runtime.database.read() as connection:
        found = _ACTIVE.run(connection, {"sha256": _hash(secret)})
    if not found:
        raise Unauthenticated("The key is unknown or revoked. `likelens keys admin` prints the admin key.")
    id, name, role, within, created = found[0]
    return Key(id=id, name=name, role=role, collections=orjson.loads(within or "null"), created=created)


def create_key(runtime: Runtime, new: NewKey) -> IssuedKey:
    with runtime.database.write() as connection:
        return _insert(connection, new)


def list_keys(runtime: Runtime) -> list[Key]:
    with runtime.database.read() as connection:
        rows = connection.execute(sa.select(keys).order_by(keys.c.created))
        return [Key.model_validate(row, from_attributes=True) for row in rows]


def revoke_key(runtime: Runtime, id: str) -> None:
    if id == _CONFIGURED.id:
        raise Conflict("That key comes from LIKELENS_ADMIN_KEY. Change the setting and restart.")
    revoked = sa.func.coalesce(keys.c.revoked, time.time())
    with runtime.database.write() as connection:
        if not connection.execute(keys.update().where(keys.c.id == id).values(revoked=revoked)).rowcount:
            raise NotFound(f"There is no key with the id {id!r}.")


def admin_key_file(runtime: Runtime) -> Path:
    return runtime.data_dir / "admin.key"


def admin_key(runtime: Runtime) -> str:
    """The configured one, or else the one in the data folder, made anew when it is missing or revoked."""
    if runtime.settings.admin_key:
        return runtime.settings.admin_key.get_secret_value()
    path = admin_key_file(runtime)
    with runtime.database.write() as connection:
        secret = path.read_text(errors="replace").strip() if path.exists() else ""
        if not _ACTIVE.run(connection, {"sha256": _hash(secret)}):
            secret = _insert(connection, NewKey(name="admin", role="admin")).key
            path.unlink(missing_ok=True)
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                file.write(secret + "\n")
    return secret


def _insert(connection: sa.Connection, new: NewKey) -> IssuedKey:
    secret = "lk_" + secrets.token_urlsafe(32)
    values = {**new.model_dump(), "id": secrets.token_hex(6), "created": time.time()}
    connection.execute(keys.insert().values(sha256=_hash(secret), **values))
    return IssuedKey(key=secret, **values)


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="backslashreplace")).hexdigest()
