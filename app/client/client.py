"""The entry to the Python API: `open`, and the client's methods for collections, jobs and API keys."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self, Unpack

from likelens.app.client.backends import Backend
from likelens.app.client.collection import Collection
from likelens.app.client.errors import ClientError
from likelens.app.client.inputs import FilePath
from likelens.app.client.jobs import Job
from likelens.app.schemas.collections import CollectionInfo
from likelens.app.schemas.jobs import ImportRoot
from likelens.app.schemas.jobs import Job as JobInfo
from likelens.app.schemas.keys import IssuedKey, Key, PublicKeywords, Revoked, Role

if TYPE_CHECKING:
    from likelens.app.settings import Settings

_SCHEMES = ("http://", "https://")


def open(target: "FilePath | Settings", key: str | None = None) -> "Client":
    """Open a data folder, which is created if need be, or connect to the server at a URL.

    A data folder needs no server and no key: `key` is ignored, and everything is permitted. A server may use the
    folder meanwhile. The LIKELENS_* settings apply, except that those of the database, the file storage and Qdrant
    belong to LIKELENS_DATA_DIR alone. To choose them yourself, give a `likelens.Settings` in place of the folder.

    >>> with likelens.open("my-data") as library:
    ...     library.collection().sync_folder("photos", features="classic")["added"]
    2
    """
    if isinstance(target, str) and target.strip().lower().startswith(_SCHEMES):
        return Client(target.strip(), key)
    from likelens.app.client.backends.local.data_folder import settings_for

    settings = settings_for(target)  # before the slow import, so that a mistake is reported at once
    from likelens.app.client.backends.local.backend import Local

    return client_on(Local(settings))


def client_on(backend: Backend) -> "Client":
    """Return a client on a back end that is already open."""
    client = Client.__new__(Client)
    client._backend = backend
    return client


class Client:
    """A connection to a server, or from `likelens.open` to a data folder. Threads may share one.

    `url` defaults to $LIKELENS_URL, or else to where `likelens serve` listens; `key` to $LIKELENS_KEY, or else
    to $LIKELENS_ADMIN_KEY. `timeout` is how many seconds a call waits for the server's next bytes.

    In the examples, `client` is a client. `photos` is its collection `default`, with the images `red-0` to `red-3`
    and `blue-0` to `blue-3`, `results` is `photos.search("photo.jpg")`, and `points` holds vectors of 3 dimensions.
    """

    _backend: Backend

    def __init__(
        self, url: str | None = None, key: str | None = None, *, timeout: float = 60, retries: int = 3
    ) -> None:
        from likelens.app.client.backends.remote.backend import Remote
        from likelens.app.client.backends.remote.transport import Transport

        url = url or os.environ.get("LIKELENS_URL") or "http://127.0.0.1:8000"
        if not str(url).lower().startswith(_SCHEMES):
            raise ClientError(
                "The URL must start with http:// or https://. It comes first, and the key second. "
                "For a data folder, use `likelens.open`."
            )
        if key is None:  # an empty key must not become the admin's
            key = os.environ.get("LIKELENS_KEY") or os.environ.get("LIKELENS_ADMIN_KEY", "")
        key = key.strip()
        if not (key and key.isascii() and key.isprintable()):
            raise ClientError("Give a key, or set LIKELENS_KEY. `likelens keys admin` prints the admin key.")
        self._backend = Remote(Transport(url, key, timeout, retries))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections. On a data folder, unfinished jobs stop and stay queued.

        A `with` block does this at its end. A script that does neither loses nothing.

        >>> likelens.open("my-data").close()
        """
        self._backend.close()

    def collection(self, name: str = "default") -> Collection:
        """Return a handle on a collection, without checking that it exists.

        >>> client.collection("default").info().count
        8
        """
        return Collection(self._backend, name)

    def collections(self) -> list[CollectionInfo]:
        """List the collections that the API key may use, by name.

        >>> [(each.name, each.count) for each in client.collections()]
        [('default', 8), ('points', 0)]
        """
        return self._backend.collections()

    def create_collection(
        self,
        name: str,
        features: str | None = None,
        *,
        dimensions: int | None = None,
        normalise: bool = True,
        details: bool | None = None,
        exist_ok: bool = False,
    ) -> Collection:
        """Create a collection with the features siglip2, dinov2, siglip, classic, shape, onnx:NAME or vectors.

        `vectors` need `dimensions`, and are compared by cosine unless `normalise` is false. `details` overrules
        the features' default. With `exist_ok`, an existing collection is accepted if it has all that was asked for.

        >>> client.create_collection("embeddings", "vectors", dimensions=512, exist_ok=True).info().dimensions
        512
        """
        collection = self.collection(name)
        collection._create(features, dimensions, normalise, exist_ok, details)
        return collection

    def delete_collection(self, name: str) -> None:
        """Delete a collection with its uploads, marks and lenses. Imported files stay where they are.

        >>> client.delete_collection("points")
        """
        self._backend.delete_collection(name)

    def job(self, id: str) -> Job:
        """Return a handle on a job, such as one that another process started.

        >>> job_id = photos.retrain().id
        >>> client.job(job_id).wait()["lens"]
        'default'
        """
        return Job(self._backend, id)

    def jobs(self, limit: int = 50) -> list[JobInfo]:
        """List the jobs, newest first.

        >>> _ = photos.retrain().wait()
        >>> [(job.kind, job.state) for job in client.jobs(limit=1)]
        [('retrain', 'done')]
        """
        return self._backend.jobs(limit)

    def import_roots(self) -> list[ImportRoot]:
        """List the folders of LIKELENS_IMPORT_ROOTS, within which a server imports, each with the folders in it.

        >>> allowed = [root.path for root in client.import_roots()]
        """
        return self._backend.import_roots()

    def me(self) -> Key:
        """Describe this client's API key. A data folder is used as an admin with the id `local`.

        >>> client.me().role
        'admin'
        """
        return self._backend.me()

    def keys(self) -> list[Key]:
        """List the API keys, revoked ones too. Their secrets are not stored.

        >>> _ = client.create_key("shop")
        >>> client.keys()[-1].name
        'shop'
        """
        return self._backend.keys()

    def create_key(
        self,
        name: str,
        role: Role = "search",
        collections: Sequence[str] | None = None,
        *,
        originals: bool = False,
        **public: Unpack[PublicKeywords],
    ) -> IssuedKey:
        """Create an API key with the role public, search, write or admin. The answer's `key` is the secret's only copy.

        A key for some `collections` reaches no later ones of their names. A search key gets previews of images, and
        their files only with `originals`.

        A public key may stand in the web pages of its `origins`. It sees only its `fields`, of the images that pass
        its `filter`. It also takes `lenses`, `teaches`, `rate_limit` and `visitor_rate_limit`.

        >>> client.create_key("widget", "public", origins=["https://shop.example"], fields=["colour"]).teaches
        False
        >>> client.create_key("shop", "search", collections=["default"]).key[:3]
        'lk_'
        """
        return self._backend.create_key(
            {"name": name, "role": role, "collections": collections, "originals": originals, **public}
        )

    def change_key(self, id: str, *, teaches: bool) -> Key:
        """Let a public key's marks teach, or stop that. Lenses follow when they are next retrained.

        >>> client.change_key(client.create_key("widget", "public").id, teaches=True).teaches
        True
        """
        return self._backend.change_key(id, {"teaches": teaches})

    def revoke_key(self, id: str, *, delete_marks: bool = False) -> Revoked:
        """Stop an API key from working, at once and for good. The answer tells how many `marks` it gave.

        With `delete_marks` those are deleted, also if the key was revoked before.

        >>> client.revoke_key(client.create_key("temporary").id, delete_marks=True).marks
        0
        """
        return self._backend.revoke_key(id, {"delete_marks": delete_marks})
