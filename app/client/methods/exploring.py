"""A collection's methods for seeing what it holds: groups of like images, and a map."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from likelens.app.client.errors import JobFailed
from likelens.app.client.inputs import Metadata
from likelens.app.client.listing import Listing, listing_of
from likelens.app.client.methods.handle import CollectionHandle
from likelens.app.progress import Progress, reporting
from likelens.app.schemas.explore import Group, Groups, MapPoints
from likelens.app.schemas.images import ImageInfo

Answer = TypeVar("Answer", Groups, MapPoints)


class ExploreMethods(CollectionHandle):
    """The part of `Collection` that is about its groups and its map."""

    def groups(
        self,
        filter: Metadata | None = None,
        *,
        lens: str | None = None,
        count: int | None = None,
        within: Group | str | None = None,
        progress: Progress = False,
    ) -> list[Group]:
        """Part the images into up to `count` groups of like ones, and return those, the largest first.

        A group has an `id`, a `size`, `typical` images and a suggested `name`. `within` parts one group further.
        The call waits for the job that makes the map, if that is missing or out of date.

        >>> [(group.name, group.size) for group in photos.groups({"colour": "red"}, count=1)]
        [('red', 4)]
        """
        body = _scope(filter, lens, within) | {"count": count}
        return self._when_ready(partial(self._backend.groups, self.name, body), progress).groups

    def map(
        self,
        filter: Metadata | None = None,
        *,
        lens: str | None = None,
        count: int | None = None,
        within: Group | str | None = None,
        window: Sequence[Sequence[float]] | None = None,
        limit: int = 10_000,
        field: str | None = None,
        tag: str | None = None,
        search_id: str | None = None,
        progress: Progress = False,
    ) -> MapPoints:
        """Return the images' places on a map, as the lists `ids`, `x`, `y`, `groups` and `values`.

        Of more than `limit` images between the two corners of `window`, it takes a sample. The `values` are those of
        `field`, a tag's probabilities or a search's scores. The other options are those of `groups`.

        >>> points = photos.map(field="colour")
        >>> len(points.x), sorted(set(points.values))
        (8, ['blue', 'red'])
        """
        body = _scope(filter, lens, within) | {"count": count, "window": window, "limit": limit}
        body |= {"field": field, "tag": tag, "search_id": search_id}
        return self._when_ready(partial(self._backend.map, self.name, body), progress)

    def members(
        self,
        group: Group | str | None = None,
        filter: Metadata | None = None,
        *,
        lens: str | None = None,
        lasso: Sequence[Sequence[float]] | None = None,
    ) -> Listing[ImageInfo]:
        """Iterate over the images of a group, or inside a polygon on the map. Give the filter and the lens again.

        >>> largest = photos.groups()[0]
        >>> len(list(photos.members(largest))) == largest.size
        True
        >>> len(list(photos.members(lasso=[(0, 0), (1, 0), (1, 1), (0, 1)])))
        8
        """
        body = _scope(filter, lens, group) | {"lasso": lasso, "limit": 2_000}
        return listing_of(
            lambda cursor: self._backend.area(self.name, body | {"cursor": cursor or "0"}), ["id"]
        )

    def _when_ready(self, ask: Callable[[], Answer], progress: Progress) -> Answer:
        """Ask until the map has what the collection had at the start."""
        wanted, started = self._backend.collection(self.name).change, time.monotonic()
        with reporting(progress, "Mapping") as report:
            while (status := (answer := ask()).status).change is None or status.change < wanted:
                if status.state == "failed":
                    raise JobFailed(status.error)
                if status.state == "ready":  # another collection has taken the name
                    break
                report(int(99 * status.progress), 100)
                time.sleep(min(0.1 + (time.monotonic() - started) / 10, 1))
            report(100, 100)
        return answer


def _scope(filter: Metadata | None, lens: str | None, group: Group | str | None) -> Metadata:
    return {"filter": filter, "lens": lens, "group": group.id if isinstance(group, Group) else group}
