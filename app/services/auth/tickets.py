"""Tickets: expiring tokens that carry an API key for one purpose. The sign-in link and the cookie hold one.

A ticket is `key id.expiry.encrypted key`. The key is XORed with a pad that SHAKE-256 derives from the key's
stored hash, the purpose and the expiry. So no table is needed, any replica can decrypt a ticket, and one with
another purpose or expiry decrypts to noise, which is no key. A signature made with the hash would do as much,
but then a copy of the database would be enough to forge one.
"""

import hashlib
import re
import time
from functools import lru_cache
from typing import Literal, TypeAlias

from likelens.app.errors import Unauthenticated
from likelens.app.runtime import Runtime
from likelens.app.services.auth.keys import authenticate
from likelens.app.storage.queries import api_keys

Purpose: TypeAlias = Literal["link", "session"]
SECONDS: dict[Purpose, int] = {"link": 15 * 60, "session": 30 * 24 * 3600}

_TICKET = re.compile(r"([0-9a-z]{1,32})\.([0-9]{1,12})\.((?:[0-9a-f]{2})+)")


def issue(runtime: Runtime, purpose: Purpose, secret: str) -> str:
    """Authenticate an API key, and make a ticket for it."""
    id, expiry = authenticate(runtime, secret).id, int(time.time()) + SECONDS[purpose]
    return f"{id}.{expiry}.{_xor_pad(runtime, purpose, id, expiry, secret.encode()).hex()}"


def redeem(runtime: Runtime, purpose: Purpose, ticket: str) -> str:
    """Return the API key in a ticket. It is yet to be authenticated."""
    parts = _TICKET.fullmatch(ticket)
    if not parts or int(parts[2]) < time.time():
        raise Unauthenticated(f"The {purpose} has expired or is incomplete. Sign in with a key.")
    return _xor_pad(runtime, purpose, parts[1], int(parts[2]), bytes.fromhex(parts[3])).decode(
        errors="replace"
    )


def _xor_pad(runtime: Runtime, purpose: Purpose, id: str, expiry: int, data: bytes) -> bytes:
    """Encrypt or decrypt an API key."""
    seed: str | None
    if id == "configured" and runtime.settings.admin_key:
        seed = _stretched(runtime.settings.admin_key.get_secret_value())
    else:
        with runtime.database.read() as connection:
            seed = api_keys.hash_of(connection, id)
    if seed is None:
        raise Unauthenticated(f"The {purpose} is not from this service. Sign in with a key.")
    pad = hashlib.shake_256(f"{seed} {purpose} {expiry}".encode()).digest(len(data))
    return bytes(a ^ b for a, b in zip(data, pad, strict=True))


@lru_cache(maxsize=1)
def _stretched(secret: str) -> str:
    """Hash the configured key slowly. A person may have chosen it, and a logged link allows guessing."""
    return hashlib.scrypt(secret.encode(), salt=b"likelens ticket", n=2**14, r=8, p=1).hex()
