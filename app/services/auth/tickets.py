"""Tickets: stand-ins for a key that serve one purpose and expire. The sign-in link and the cookie hold one.

A ticket is `key id.expiry.sealed key`. The key is sealed with a pad that SHAKE-256 draws from the key's stored
hash, the purpose and the expiry. So no table is needed, any replica can open a ticket, and one with another
purpose or expiry opens to noise, which is no key. A signature made with the hash would do as much, but then
a copy of the database would be enough to forge one.
"""

import hashlib
import re
import time
from functools import lru_cache
from typing import Literal, TypeAlias

import sqlalchemy as sa

from likelens.app.errors import Unauthenticated
from likelens.app.runtime import Runtime
from likelens.app.services.auth.keys import authenticate
from likelens.app.storage.tables import keys

Purpose: TypeAlias = Literal["link", "session"]
SECONDS: dict[Purpose, int] = {"link": 15 * 60, "session": 30 * 24 * 3600}

_TICKET = re.compile(r"([0-9a-z]{1,32})\.([0-9]{1,12})\.((?:[0-9a-f]{2})+)")
_HASH_OF = sa.select(keys.c.sha256).where(keys.c.id == sa.bindparam("id"))


def issue(runtime: Runtime, purpose: Purpose, secret: str) -> str:
    id, expiry = authenticate(runtime, secret).id, int(time.time()) + SECONDS[purpose]
    return f"{id}.{expiry}.{_flip(runtime, purpose, id, expiry, secret.encode()).hex()}"


def redeem(runtime: Runtime, purpose: Purpose, ticket: str) -> str:
    """The key in the ticket, yet to be authenticated."""
    parts = _TICKET.fullmatch(ticket)
    if not parts or int(parts[2]) < time.time():
        raise Unauthenticated(f"The {purpose} has expired or is incomplete. Sign in with a key.")
    return _flip(runtime, purpose, parts[1], int(parts[2]), bytes.fromhex(parts[3])).decode(errors="replace")


def _flip(runtime: Runtime, purpose: Purpose, id: str, expiry: int, data: bytes) -> bytes:
    """Seals what is open, and opens what is sealed."""
    if id == "configured" and runtime.settings.admin_key:
        seed = _stretched(runtime.settings.admin_key.get_secret_value())
    else:
        with runtime.database.read() as connection:
            seed = connection.scalar(_HASH_OF, {"id": id})
    if seed is None:
        raise Unauthenticated(f"The {purpose} is not from this service. Sign in with a key.")
    pad = hashlib.shake_256(f"{seed} {purpose} {expiry}".encode()).digest(len(data))
    return bytes(a ^ b for a, b in zip(data, pad, strict=True))


@lru_cache(maxsize=1)
def _stretched(secret: str) -> str:
    """A person may have chosen the configured key, so guesses against a logged link must be slow."""
    return hashlib.scrypt(secret.encode(), salt=b"likelens ticket", n=2**14, r=8, p=1).hex()
