"""The resources that a process holds open."""

from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self

from likelens.app import limits
from likelens.app.cache import LruCache
from likelens.app.errors import Conflict
from likelens.app.settings import Settings
from likelens.app.storage.database import Database
from likelens.app.storage.files.blobs import Blobs
from likelens.app.storage.locks import hold
from likelens.app.storage.migrate import migrate
from likelens.app.storage.queries.collections import (
    DEFAULT_LENS,
    Collection,
    collection_exists,
    find_again,
    find_collection,
    installation_id,
    storage_id,
)
from likelens.app.storage.recent_searches import open_recent_searches
from likelens.core.arrays import Indices
from likelens.core.errors import BadInput, Unavailable
from likelens.core.words import TextEncoder

if TYPE_CHECKING:
    from likelens.app.index.qdrant.follower import Qdrant
    from likelens.app.index.registry import Indexes
    from likelens.core.features.catalogue import Extractor
    from likelens.core.keypoints.proofs import Prover
    from likelens.core.maps.atlas import Atlas


class Runtime:
    """A process's database, stored files, indexes and models. Every service takes one.

    Several may use the same data folder at once, in one process or in many.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.data_dir = settings.data_dir.resolve()
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        url = settings.database_url
        self.database = Database(
            url.get_secret_value() if url else self.data_dir / "likelens.db",
            connections=settings.database_connections,
        )
        self.database.keep_reserve()
        migrate(self.database)
        self.blobs = Blobs(self.data_dir, settings)
        self.searched_bytes = Counter[str]()
        """What each API key has added to the recent searches since this process last trimmed its share."""
        self.orders: LruCache[tuple[Indices, Indices]] = LruCache(6)
        """The sorted lists, and the filtered maps, that were read last."""
        self.dates: LruCache[Any] = LruCache(4)
        """The dates taken, of the collections that were last sorted by them."""
        self.keyword_matches: LruCache[list[Any]] = LruCache(8)
        """The matches of the latest keywords, which their further pages and feedback need again."""
        self.public_terms: LruCache[Any] = LruCache(16)
        """For each public key and collection, the full-text index of what the key may see."""
        self.provers: LruCache[Prover] = LruCache(8)
        """What recent detail searches have verified, for their later pages and their feedback."""
        self.maps: LruCache[Atlas] = LruCache(4)
        self.tag_models: LruCache[Any] = LruCache(64)
        """What this process holds of each tag's model, by the tag's id."""
        self._extractors: LruCache[Extractor] = LruCache(8)
        self._text_encoders: LruCache[TextEncoder] = LruCache(2)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the databases."""
        self.database.close()
        if "recent_database" in vars(self):
            self.recent_database.close()

    @cached_property
    def installation(self) -> str:
        """What tells this database from others, and from its own copies: a random id, `@`, and where it is stored.

        A data folder that holds both the database and the files is copied whole, so its place does not matter.
        """
        with self.database.read() as connection:
            is_whole = not (self.settings.database_url or self.settings.storage_url)
            return f"{installation_id(connection)}@{'folder' if is_whole else storage_id(connection)}"

    @cached_property
    def recent_database(self) -> Database:
        """The database of recent searches."""
        return open_recent_searches(self.database)

    @cached_property
    def indexes(self) -> "Indexes":
        """The search indexes. FAISS is imported at their first use."""
        from likelens.app.index.registry import Indexes

        most_bytes = self.settings.lens_indexes_mib * limits.MEBIBYTE
        return Indexes(self.database, self.data_dir / "index", self.qdrant, most_bytes)

    @cached_property
    def qdrant(self) -> "Qdrant | None":
        """The Qdrant server, if one is configured."""
        if self.settings.qdrant_url is None:
            return None
        if find_spec("qdrant_client") is None:
            raise Unavailable("LIKELENS_QDRANT_URL needs an extra: install likelens[qdrant].")
        from likelens.app.index.qdrant.follower import Qdrant

        return Qdrant(self.settings, self.database, self.lock)

    def collection(self, name: str, lens: str = DEFAULT_LENS) -> Collection:
        """Read a collection and one of its lenses. Raises `NotFound` for either."""
        with self.database.read() as connection:
            return find_collection(connection, name, lens)

    def collection_again(self, collection: Collection) -> Collection:
        """Read a collection's current state. Raises `NotFound` if it has been deleted."""
        with self.database.read() as connection:
            return find_again(connection, collection)

    def lock(self, name: str, *, wait: bool = True) -> AbstractContextManager[None]:
        """Take a named lock against every process on this database. Without `wait`, entering may raise `Busy`."""
        return hold(self.database, self.data_dir, name, wait=wait)

    @contextmanager
    def room_to_delete(self) -> Iterator[None]:
        """Let a block that deletes work on a full disk, by lending it the space that SQLite keeps in reserve."""
        with ExitStack() as stack:
            if (reserve := self.database.reserve) and reserve.is_needed():
                stack.enter_context(reserve.released())
                stack.enter_context(self.database.saving_space())
                with suppress(Unavailable):  # a damaged file of recent searches stops no deletion
                    stack.enter_context(self.recent_database.saving_space())
            yield

    def has_collection(self, name: str) -> bool:
        """Tell whether a collection has this name."""
        with self.database.read() as connection:
            return collection_exists(connection, name)

    def extractor(self, collection: Collection) -> "Extractor":
        """Load the feature extractor, and check that it still gives the collection's feature space.

        It gives regions only if the collection has details.
        """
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
        return extractor if collection.region_space else extractor.without_regions()

    def text_encoder(self, collection: Collection) -> TextEncoder:
        """Load the encoder of texts into the collection's feature space."""
        from likelens.core.features.catalogue import open_text_encoder, reads_text

        if not collection.holds_pictures or not reads_text(collection.features):
            raise Conflict(
                f"The collection {collection.name!r} has {collection.features} features, which do not read text. "
                f"Search by text needs siglip2; to switch: likelens collections features {collection.name} siglip2"
            )
        return self._text_encoders.get(
            collection.features, lambda: open_text_encoder(collection.features, self.settings.model_options())
        )
