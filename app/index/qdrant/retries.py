"""Retries for calls to Qdrant. An error that persists becomes `Unavailable`."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from qdrant_client import QdrantClient
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ApiException

from likelens.core.errors import Unavailable

_PAUSES = (0.1, 0.5)
_TRANSIENT_STATUSES = (429, 500, 502, 503, 504)
"""A cluster gives these while a node is away or overloaded."""
_RETRY_WITHIN_SECONDS = 10
"""A call that took longer to fail is not tried again, since its caller would wait several times as long."""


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
                symptom = f"answers with status {status}" if status else "does not answer"
                advice = "Check LIKELENS_QDRANT_API_KEY." if status in (401, 403) else "Try again shortly."
                raise Unavailable(f"Qdrant {symptom}. {advice}") from error
            time.sleep(pause)
