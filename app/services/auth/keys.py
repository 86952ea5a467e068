"""API keys. Only their hashes are in the database; a key is 256 random bits, so SHA-256 is enough."""

import hashlib
import hmac
import os
import secrets
import time
from pathlib import Path

from likelens.app.errors import Conflict, NotFound, Unauthenticated
from likelens.app.index.filters.parsing import parse_filter
from likelens.app.runtime import Runtime
from likelens.app.schemas.keys import PUBLIC_PREFIX, IssuedKey, Key, KeyChange, NewKey, Revoked
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.auth import api_keys
from likelens.app.storage.queries.collections import DELETED, names_starting
from likelens.app.storage.queries.feedback import marks, searches

_PREFIX_LENGTH = 7
"""`lk_` and 24 bits of the secret."""
CONFIGURED = Key(id="configured", name="LIKELENS_ADMIN_KEY", role="admin")


def authenticate(runtime: Runtime, secret: str) -> Key:
    """Find the API key that a secret belongs to. Raises `Unauthenticated` if it is unknown or revoked."""
    configured = runtime.settings.admin_key
    if configured and hmac.compare_digest(_hash(secret), _hash(configured.get_secret_value())):
        return CONFIGURED
    with runtime.database.read() as connection:
        found = api_keys.find_active(connection, _hash(secret))
    if not found:
        raise Unauthenticated("The key is unknown or revoked. `likelens keys admin` prints the admin key.")
    return found


def create_key(runtime: Runtime, new: NewKey) -> IssuedKey:
    """Create an API key. Its secret is returned this once."""
    parse_filter(new.filter)
    with runtime.database.write() as connection:
        if new.role == "public" and new.collections is None:  # so that no later one is published by accident
            names = [name for name in names_starting(connection, "") if not name.startswith(DELETED)]
            new = new.model_copy(update={"collections": names})
            if not new.collections:
                raise Conflict(
                    "There is no collection yet. Create one first, or name the key's `collections`."
                )
        return _insert(connection, new)


def change_key(runtime: Runtime, id: str, change: KeyChange) -> Key:
    """Say whether a public key's marks teach. Lenses follow when they are next retrained."""
    with runtime.database.write() as connection:
        if not ((api_key := api_keys.find(connection, id)) and api_key.is_public):
            raise NotFound(f"There is no public key with the id {id!r}.")
        api_keys.set_teaches(connection, id, change.teaches)
    return api_key.model_copy(update=vars(change))


def admits_origin(runtime: Runtime, collection: str, origin: str) -> bool:
    """Tell whether any public key for a collection allows pages of this origin."""
    with runtime.database.read() as connection:
        return any(
            each.reaches(collection) and each.allows_origin(origin)
            for each in api_keys.list_public(connection)
        )


def list_keys(runtime: Runtime) -> list[Key]:
    """List all API keys, revoked ones too, oldest first."""
    with runtime.database.read() as connection:
        return api_keys.list_all(connection)


def revoke_key(runtime: Runtime, id: str, *, delete_marks: bool = False) -> Revoked:
    """Revoke an API key, and so the sessions that were opened with it. Count its marks, or delete them."""
    if id == CONFIGURED.id:
        raise Conflict("That key comes from LIKELENS_ADMIN_KEY. Change the setting and restart.")
    with runtime.room_to_delete():
        with runtime.database.write() as connection:
            if not api_keys.revoke(connection, id):
                raise NotFound(f"There is no key with the id {id!r}.")
            count = marks.delete_given(connection, id) if delete_marks else marks.count_given(connection, id)
        if delete_marks:
            runtime.database.delete_in_batches(searches.unmarked_of(id), 200)
    return Revoked(marks=count, marks_deleted=delete_marks)


def admin_key_file(runtime: Runtime) -> Path:
    """Return the path of the file that holds the generated admin key."""
    return runtime.data_dir / "admin.key"


def admin_key(runtime: Runtime) -> str:
    """Return the configured admin key, or else the data folder's, which is created if missing or revoked."""
    if runtime.settings.admin_key:
        return runtime.settings.admin_key.get_secret_value()
    path = admin_key_file(runtime)
    with runtime.database.write() as connection:
        secret = path.read_text(errors="replace").strip() if path.exists() else ""
        if not api_keys.find_active(connection, _hash(secret)):
            secret = _insert(connection, NewKey(name="admin", role="admin")).key
            path.unlink(missing_ok=True)
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                file.write(secret + "\n")
    return secret


def _insert(connection: Connection, new: NewKey) -> IssuedKey:
    secret = "lk_" + secrets.token_urlsafe(32)
    id = PUBLIC_PREFIX * (new.role == "public") + secrets.token_hex(6)
    api_key = Key(id=id, prefix=secret[:_PREFIX_LENGTH], created=time.time(), **vars(new))
    api_keys.insert(connection, api_key, _hash(secret), secrets.token_hex(32) if api_key.is_public else None)
    return IssuedKey(key=secret, **vars(api_key))


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="backslashreplace")).hexdigest()
