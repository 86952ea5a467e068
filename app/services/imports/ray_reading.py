"""Reading files on a Ray cluster. The nodes run the same code as a local import; only this process writes."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from itertools import islice
from typing import Any, TypeVar

from likelens.app.errors import Conflict
from likelens.app.settings import Settings
from likelens.app.storage.database import chunks
from likelens.app.storage.queries.collections import Collection
from likelens.core.errors import LikelensError, Unavailable
from likelens.core.features.catalogue import Extractor, open_extractor

Item = TypeVar("Item")
Result = TypeVar("Result")

_FILES_PER_TASK = 16
_RETRIES = 8


def on_ray(
    address: str, collection: Collection, read: Callable[[Extractor, Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """Apply `read` to each item on the cluster, and give the results in any order. Ray retries lost tasks."""
    if find_spec("ray") is None:
        raise Unavailable("--ray needs an extra: install likelens[ray], here and on every node.")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    from likelens.app.services.imports.ray_cluster import connected, gpu_share

    waiting, running = chunks(items, _FILES_PER_TASK), list[Any]()
    with connected(address), _translated_errors():
        # Without max_calls=0, Ray ends a process after each task on a GPU, and the model is loaded again.
        task = ray.remote(num_cpus=1, num_gpus=gpu_share(), max_calls=0, max_retries=_RETRIES)(_read_chunk)
        while True:
            free_slots = max(0, 2 * max(1, int(ray.cluster_resources().get("CPU", 0))) - len(running))
            running += [task.remote(collection, read, chunk) for chunk in islice(waiting, free_slots)]
            if not running:
                return
            done, running = ray.wait(running)
            yield from ray.get(done[0])


@contextmanager
def _translated_errors() -> Iterator[None]:
    import ray

    try:
        yield
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", error)
        if isinstance(cause, LikelensError):
            raise cause from None
        raise Unavailable(
            f"The Ray cluster failed ({type(cause).__name__}). Every node needs this version of likelens. "
            "What was read is kept; the same command goes on from there."
        ) from error


def _read_chunk(
    collection: Collection, read: Callable[[Extractor, Item], Result], items: Sequence[Item]
) -> list[Result]:
    extractor, space = _extractor(collection.features), collection.layout.space
    if extractor.layout.space != space:
        raise Conflict(f"A Ray node extracts {extractor.layout.space}, but the collection has {space}.")
    extractor = extractor if collection.region_space else extractor.without_regions()
    return [read(extractor, item) for item in items]


@cache
def _extractor(features: str) -> Extractor:
    """Open the extractor with the node's own settings, as its cache and its GPU are its own."""
    return open_extractor(features, Settings().model_options())
