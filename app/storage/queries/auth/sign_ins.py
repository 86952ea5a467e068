"""The table of sign-in links and sessions. It holds their tokens' hashes, never the tokens."""

import time
from collections.abc import Sequence

import sqlalchemy as sa

from likelens.app.storage.database import Connection
from likelens.app.storage.statements import as_json, in_list
from likelens.app.storage.tables import sign_ins

_FIND = sa.select(sign_ins.c.key_id).where(
    in_list(sign_ins.c.sha256, sa.bindparam("hashes")),
    sign_ins.c.purpose == sa.bindparam("purpose"),
    sign_ins.c.expires > sa.bindparam("now"),
)


def find_key_id(connection: Connection, purpose: str, hashes: Sequence[str]) -> str | None:
    """Look up the id of the API key whose unexpired token has one of these hashes."""
    wanted = {"hashes": as_json(hashes), "purpose": purpose, "now": time.time()}
    return connection.scalars(_FIND, wanted).first()


def insert(connection: Connection, sha256: str, purpose: str, key_id: str, expires: float, keep: int) -> None:
    """Store a token. Expired ones go, and so do the oldest once the API key has `keep` for this purpose."""
    own = {"purpose": purpose, "key_id": key_id}
    surplus = sa.select(sign_ins.c.sha256).filter_by(**own).order_by(sign_ins.c.expires.desc())
    is_surplus = sign_ins.c.sha256.in_(surplus.offset(keep - 1).correlate(None))
    connection.execute(sign_ins.delete().where(is_surplus | (sign_ins.c.expires < time.time())))
    connection.execute(sign_ins.insert().values(sha256=sha256, expires=expires, **own))


def delete(connection: Connection, hashes: Sequence[str]) -> None:
    """Delete the tokens that have these hashes."""
    connection.execute(sign_ins.delete().where(in_list(sign_ins.c.sha256, hashes)))
