"""The payload indexes that ranges need in Qdrant, each made at its first use."""

import logging
import threading

from qdrant_client import QdrantClient, models

from likelens.app.index.filters.clauses import Filter, conditions_in
from likelens.app.index.qdrant.filters import has_key, range_key
from likelens.core.errors import Unavailable

log = logging.getLogger(__name__)

MOST_INDEXES = 64
"""In one collection. Qdrant Cloud allows 100, which leaves room for processes that add one at the same moment."""


class RangeIndexes:
    """The indexed payload keys of one collection in Qdrant."""

    def __init__(self, client: QdrantClient, name: str) -> None:
        self._client = client
        self._name = name
        self._known = frozenset[str]()
        self._adding = threading.Lock()

    def provide(self, conditions: Filter) -> frozenset[str]:
        """Index the keys of a filter's ranges that some image has, while there is room. Returns all indexed keys."""
        known = self._known
        for key in sorted({key for each in conditions_in(conditions) if (key := range_key(each))} - known):
            if len(known) < MOST_INDEXES and self._is_used(key):
                known = self._add(key)
        return known

    def forget(self) -> None:
        """Ask Qdrant again at the next use."""
        self._known = frozenset()

    def _is_used(self, key: str) -> bool:
        return bool(self._client.scroll(self._name, has_key(key), 1, with_payload=False)[0])

    def _add(self, key: str) -> frozenset[str]:
        with self._adding:
            known = self._known.union(self._client.get_collection(self._name).payload_schema)
            if key not in known and len(known) < MOST_INDEXES:
                try:
                    self._client.create_payload_index(
                        self._name, key, models.PayloadSchemaType.FLOAT, wait=False
                    )
                    known |= {key}
                except Unavailable as error:  # such as a lower limit. The range is then tested here
                    log.warning("A payload index could not be made. %s", error)
            self._known = known
            return known
