"""The connection to a service: its collections, jobs and keys."""

import os
from collections.abc import Sequence
from typing import Self

from likelens.app.client.collection import Collection
from likelens.app.client.errors import ClientError, Conflict
from likelens.app.client.jobs import Job
from likelens.app.client.records import CollectionInfo, JobInfo, Key, Role
from likelens.app.client.transport import Transport, segment


class Client:
    """Threads may share one.

    `url` defaults to $LIKELENS_URL, or else to where `likelens serve` listens; `key` to $LIKELENS_KEY, or else
    to $LIKELENS_ADMIN_KEY. `timeout` is the longest silence, in seconds, that a call waits through.
    """

    def __init__(
        self, url: str | None = None, key: str | None = None, *, timeout: float = 60, retries: int = 3
    ) -> None:
        url = url or os.environ.get("LIKELENS_URL") or "http://127.0.0.1:8000"
        if key is None:  # an empty key must not become the admin's
            key = os.environ.get("LIKELENS_KEY") or os.environ.get("LIKELENS_ADMIN_KEY", "")
        key = key.strip()
        if not (key and key.isascii() and key.isprintable()):
            raise ClientError("Give a key, or set LIKELENS_KEY. `likelens keys admin` prints the admin key.")
        if not url.lower().startswith(("http://", "https://")):
            raise ClientError(
                "The URL must start with http:// or https://. It comes first, and the key second."
            )
        self._transport = Transport(url, key, timeout, retries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def collection(self, name: str = "default") -> Collection:
        return Collection(self._transport, name)

    def collections(self) -> list[CollectionInfo]:
        return [CollectionInfo.of(each) for each in self._transport.get("/v1/collections")["items"]]

    def create_collection(
        self,
        name: str,
        features: str | None = None,
        *,
        dimensions: int | None = None,
        normalise: bool = True,
        exist_ok: bool = False,
    ) -> Collection:
        """With `exist_ok`, one of that name will do if it has the features and dimensions asked for."""
        new = {"name": name, "features": features, "dimensions": dimensions, "normalise": normalise}
        try:
            self._transport.call("POST", "/v1/collections", new, repeatable=exist_ok)
        except Conflict:
            found = self.collection(name).info() if exist_ok else None
            if (
                not found
                or features not in (None, found.features)
                or dimensions not in (None, found.dimensions)
            ):
                raise
        return self.collection(name)

    def delete_collection(self, name: str) -> None:
        """With its uploads, marks and lenses. Imported files stay where they are."""
        self._transport.call("DELETE", f"/v1/collections/{segment(name)}")

    def job(self, id: str) -> Job:
        return Job(self._transport, id)

    def jobs(self, limit: int = 50) -> list[JobInfo]:
        """Newest first."""
        return [JobInfo.of(each) for each in self._transport.get("/v1/jobs", limit=limit)["items"]]

    def me(self) -> Key:
        """The key that this client uses."""
        return Key.of(self._transport.get("/v1/me"))

    def keys(self) -> list[Key]:
        return [Key.of(each) for each in self._transport.get("/v1/admin/keys")["items"]]

    def create_key(self, name: str, role: Role = "search", collections: Sequence[str] | None = None) -> Key:
        """The answer's `key` is the only copy of the key itself."""
        new = {"name": name, "role": role, "collections": collections}
        return Key.of(self._transport.call("POST", "/v1/admin/keys", new))

    def revoke_key(self, id: str) -> None:
        self._transport.call("DELETE", f"/v1/admin/keys/{segment(id)}", repeatable=True)
