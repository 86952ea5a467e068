"""Rate limits that all processes share, in the database of recent searches.

Each call moves its bucket's time forward by a minute divided by the limit. A bucket is full while that time is a
minute ahead of the clock. This is the generic cell rate algorithm.
"""

import time

import sqlalchemy as sa

from likelens.app.storage.database import Connection
from likelens.app.storage.recent_searches import rate_limits
from likelens.app.storage.statements import Rows

_TAKE = sa.text(
    "INSERT INTO rate_limits (bucket, until) VALUES (:bucket, :fresh) ON CONFLICT (bucket) DO UPDATE "
    "SET until = CASE WHEN rate_limits.until > :now THEN rate_limits.until + :cost ELSE :fresh END "
    "WHERE rate_limits.until <= :latest RETURNING until"
)
_UNTIL = sa.select(rate_limits.c.until).where(rate_limits.c.bucket == sa.bindparam("bucket"))


def take(recent: Connection, bucket: str, limit: int, calls: int) -> float:
    """Count calls against a limit a minute, and return 0. If the bucket is full, return the seconds to wait."""
    now, interval = time.time(), 60 / limit
    cost, latest = calls * interval, now + 60 - interval
    given = {"bucket": bucket, "now": now, "cost": cost, "fresh": now + cost, "latest": latest}
    if recent.execute(_TAKE, given).all():
        return 0
    return max(float(recent.scalar(_UNTIL, {"bucket": bucket}) or 0) - latest, 0.001)


def emptied() -> Rows:
    """Select the buckets that no longer hold any call."""
    return Rows(rate_limits.c.bucket, rate_limits.c.until < time.time())
