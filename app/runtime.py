"""What a process holds open: the database, the stored files, the indexes and the models."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Self

import sqlalchemy as sa

from likelens.app.cache import LruCache
from likelens.app.errors import Conflict
from likelens.app.settings import Settings
from likelens.app.storage.database import Database
from likelens.app.storage.files.blobs import Blobs
from likelens.app.storage.locks import hold
from likelens.app.storage.migrate import migrate
from likelens.app.storage.queries.collections import DEFAULT_LENS, Collection, find_again, find_collection
from likelens.app.storage.recent_searches import open_recent_searches
from likelens.app.storage.tables import collections, installation
from likelens.core.arrays import Vector
from likelens.core.errors import BadInput, Unavailable

if TYPE_CHECKING:
    from likelens.app.index.qdrant.follower import Qdrant
    from likelens.app.index.registry import Indexes
    from likelens.core.features.catalogue import Extractor


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.data_dir = settings.data_dir.resolve()
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        default = sa.URL.create("sqlite", database=str(self.data_dir / "likelens.db"))
        self.database = Database(
            settings.database_url.get_secret_value() if settings.database_url else default
        )
        migrate(self.database)
        self.blobs = Blobs(self.data_dir, settings)
        self._extractors: LruCache[Extractor] = LruCache(8)
        self._text_encoders: LruCache[Callable[[str], Vector]] = LruCache(2)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()
        if "recent_database" in vars(self):
            self.recent_database.close()

    @cached_property
    def installation(self) -> str:
        with self.database.read() as connection:
            return str(connection.execute(sa.select(installation.c.id)).scalar_one())

    @cached_property
    def recent_database(self) -> Database:
        return open_recent_searches(self.database)

    @cached_property
    def indexes(self) -> "Indexes":
        from likelens.app.index.registry import Indexes

        return Indexes(self.database, self.data_dir / "index", self.qdrant)

    @cached_property
    def qdrant(self) -> "Qdrant | None":
        if self.settings.qdrant_url is None:
            return None
        if find_spec("qdrant_client") is None:
            raise Unavailable("LIKELENS_QDRANT_URL needs an extra: install likelens[qdrant].")
        from likelens.app.index.qdrant.follower import Qdrant

        return Qdrant(self.settings, self.database, self.lock)

    def collection(self, name: str, lens: str = DEFAULT_LENS) -> Collection:
        with self.database.read() as connection:
            return find_collection(connection, name, lens)

    def collection_again(self, collection: Collection) -> Collection:
        with self.database.read() as connection:
            return find_again(connection, collection)

    def lock(self, name: str, *, wait: bool = True) -> AbstractContextManager[None]:
        """Held against every process on this database. Without `wait`, entering may raise `Busy`."""
        return hold(self.database, self.data_dir, name, wait=wait)

    def has_collection(self, name: str) -> bool:
        with self.database.read() as connection:
            return connection.scalar(sa.select(collections.c.id).filter_by(name=name)) is not None

    def extractor(self, collection: Collection) -> "Extractor":
        """The one that gives vectors in the collection's own space."""
        from likelens.core.features.catalogue import open_extractor

        collection.require_pictures()
        try:
            extractor = self._extractors.get(
                collection.layout.space,
                lambda: open_extractor(collection.features, self.settings.model_options()),
            )
        except BadInput as error:  # the model's file is at fault, not the caller
            raise Unavailable(str(error)) from error
        if extractor.layout.space != collection.layout.space:
            raise Conflict(
                f"The collection {collection.name!r} was built with {collection.layout.space}, but its model now "
                f"gives {extractor.layout.space}. Put the model back, or extract again: "
                f"likelens collections features {collection.name} {collection.features}"
            )
        return extractor

    def text_encoder(self, collection: Collection) -> Callable[[str], Vector]:
        from likelens.core.features.catalogue import open_text_encoder, reads_text

        if not collection.holds_pictures or not reads_text(collection.features):
            raise Conflict(
                f"The collection {collection.name!r} has {collection.features} features, which do not read text. "
                f"Search by text needs siglip; to switch: likelens collections features {collection.name} siglip"
            )
        return self._text_encoders.get(
            collection.features, lambda: open_text_encoder(collection.features, self.settings.model_options())
        )
