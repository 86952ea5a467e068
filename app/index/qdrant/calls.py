"""Calls to Qdrant: their size, and their retries. An error that persists becomes `Unavailable`."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import orjson
from qdrant_client import QdrantClient
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ApiException

from likelens.core.errors import Unavailable

Item = TypeVar("Item")

CALL_BYTES = 8_000_000
"""Qdrant refuses a request of more than 32 MB."""
_PAUSES = (0.1, 0.5)
_TRANSIENT_STATUSES = (429, 500, 502, 503, 504)
"""A cluster gives these while a node is away or overloaded."""
_RETRY_WITHIN_SECONDS = 10
"""A call that took longer to fail is not tried again, since its caller would wait several times as long."""


def by_size(items: Iterable[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Group items into batches of up to `CALL_BYTES`."""
    batch: list[Item] = []
    total = 0
    for item in items:
        size = size_of(item)
        if batch and total + size > CALL_BYTES:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size
    if batch:
        yield batch


def with_retries(client: QdrantClient) -> QdrantClient:
    """Wrap a client so that transient errors are retried. All calls that likelens makes are idempotent."""
    return cast(QdrantClient, _Retrying(client))


class _Retrying:
    def __init__(self, client: QdrantClient) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(_call, getattr(self._client, name))


def _call(method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    pauses, deadline = iter(_PAUSES), time.monotonic() + _RETRY_WITHIN_SECONDS
    while True:
        try:
            return method(*arguments, **options)
        except (ApiException, QdrantException) as error:
            status = 429 if isinstance(error, QdrantException) else getattr(error, "status_code", None)
            pause = next(pauses, None)
            if pause is None or status not in (None, *_TRANSIENT_STATUSES) or time.monotonic() > deadline:
                raise Unavailable(_explained(error, status)) from error
            time.sleep(pause)


def _explained(error: Exception, status: int | None) -> str:
    """Word an error with the text that Qdrant, a proxy or the connection gave."""
    content = getattr(error, "content", None)
    text = str(getattr(error, "source", error)) if content is None else content.decode(errors="replace")
    with suppress(ValueError, LookupError, TypeError):
        text = str(orjson.loads(text)["status"]["error"])
    text = " ".join(text.split())[:300].rstrip(".")
    symptom = (f"answers with status {status}" if status else "does not answer") + (text and f": {text}")
    if status in (None, *_TRANSIENT_STATUSES):
        return f"Qdrant {symptom}. Try again shortly."
    return f"Qdrant {symptom}." + (" Check LIKELENS_QDRANT_API_KEY." if status in (401, 403) else "")
