"""A public key's rate limits: one for each visitor, so that none can use up the one for all of them."""

import math

from likelens.app.errors import RateLimited
from likelens.app.runtime import Runtime
from likelens.app.schemas.keys import Key
from likelens.app.storage.queries.auth import rate_limits


def count_calls(runtime: Runtime, api_key: Key, visitor: str, calls: int = 1) -> None:
    """Count a visitor's calls, or raise `RateLimited`. Those that are refused count against neither limit."""
    buckets = (
        (f"{api_key.id} {visitor}", api_key.visitor_rate_limit, " from one address"),
        (api_key.id, api_key.rate_limit, ""),
    )
    with runtime.recent_database.write_unsynced() as recent:
        for bucket, limit, whose in buckets:
            if limit and (seconds := math.ceil(rate_limits.take(recent, bucket, limit, calls))):
                raise RateLimited(
                    f"This key takes {limit:,} calls a minute{whose}. Try again in {seconds} s.", seconds
                )
