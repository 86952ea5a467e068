"""What the parts of `Collection` share."""

from dataclasses import dataclass, field

from likelens.app.client.backends import Backend
from likelens.app.client.errors import Conflict


@dataclass(frozen=True)
class CollectionHandle:
    """A collection's name, and the back end that holds it."""

    _backend: Backend = field(repr=False)
    name: str

    def _create(
        self,
        features: str | None,
        dimensions: int | None = None,
        normalise: bool = True,
        exist_ok: bool = True,
        details: bool | None = None,
    ) -> None:
        new = {"name": self.name, "features": features, "dimensions": dimensions, "normalise": normalise}
        try:
            self._backend.create_collection(new | {"details": details}, exist_ok)
        except Conflict:
            found = self._backend.collection(self.name) if exist_ok else None
            if (
                not found
                or features not in (None, found.features)
                or dimensions not in (None, found.dimensions)
                or details not in (None, found.details)
            ):
                raise
