"""Signing in to the web page. The link and the cookie each hold a random token, of which only a hash is stored."""

import hmac
import secrets
import time
from typing import Literal, TypeAlias

from likelens.app.errors import Unauthenticated
from likelens.app.runtime import Runtime
from likelens.app.schemas.keys import Key
from likelens.app.services.auth.keys import CONFIGURED, admin_key, authenticate
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.auth import api_keys, sign_ins

Purpose: TypeAlias = Literal["link", "session"]
SECONDS: dict[Purpose, int] = {"link": 15 * 60, "session": 30 * 24 * 3600}
TOKENS_A_KEY = 1_000

_REFUSALS: dict[Purpose, str] = {
    "link": "The link has been used or has expired. `likelens keys link` prints another.",
    "session": "The sign-in has ended or expired, or its key was revoked. Sign in again.",
}


def issue_token(runtime: Runtime, purpose: Purpose, api_key: Key) -> str:
    """Make a token for an API key. It works on a full disk too, where an admin signs in to make room."""
    api_key.require("search")
    with runtime.room_to_delete(), runtime.database.write() as connection:
        return _issue(runtime, connection, purpose, api_key)


def admin_link(runtime: Runtime, address: str) -> str:
    """Make a link that signs in once, as the admin, to the service at `address`."""
    token = issue_token(runtime, "link", authenticate(runtime, admin_key(runtime)))
    return f"{address.rstrip('/')}/#ticket={token}"


def redeem_link(runtime: Runtime, token: str) -> str:
    """Use up a link's token, and return that of a new session."""
    with runtime.database.read() as connection:  # a wrong token must not make writers wait
        _key_of(runtime, connection, "link", token)
    with runtime.room_to_delete(), runtime.database.write() as connection:
        api_key = _key_of(runtime, connection, "link", token)
        sign_ins.delete(connection, _hashes(runtime, token))
        return _issue(runtime, connection, "session", api_key)


def authenticate_session(runtime: Runtime, token: str) -> Key:
    """Find the API key that a session was opened with. Raises `Unauthenticated`."""
    with runtime.database.read() as connection:
        return _key_of(runtime, connection, "session", token)


def end_session(runtime: Runtime, token: str) -> None:
    """End a session, also for any copy of its cookie."""
    with runtime.room_to_delete(), runtime.database.write() as connection:
        sign_ins.delete(connection, _hashes(runtime, token))


def _issue(runtime: Runtime, connection: Connection, purpose: Purpose, api_key: Key) -> str:
    token = secrets.token_urlsafe(32)
    sha256 = _hashes(runtime, token)[api_key.id == CONFIGURED.id]
    sign_ins.insert(connection, sha256, purpose, api_key.id, time.time() + SECONDS[purpose], TOKENS_A_KEY)
    return token


def _key_of(runtime: Runtime, connection: Connection, purpose: Purpose, token: str) -> Key:
    id = sign_ins.find_key_id(connection, purpose, _hashes(runtime, token))
    found = CONFIGURED if id == CONFIGURED.id else id and api_keys.find(connection, id)
    if not found or found.revoked:
        raise Unauthenticated(_REFUSALS[purpose])
    return found


def _hashes(runtime: Runtime, token: str) -> list[str]:
    """Hash a token as a stored API key's, and as LIKELENS_ADMIN_KEY's, so that changing that setting ends those."""
    configured = runtime.settings.admin_key
    salts = ["", configured.get_secret_value()] if configured else [""]
    data = token.encode(errors="backslashreplace")
    return [hmac.new(salt.encode(), data, "sha256").hexdigest() for salt in salts]
