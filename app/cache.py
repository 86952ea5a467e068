"""A small cache for values that are costly to compute."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class LruCache(Generic[Value]):
    """A thread-safe LRU cache. It computes one value at a time, so concurrent misses share the work."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._values: OrderedDict[Hashable, Value] = OrderedDict()
        self._computing = threading.Lock()
        self._ordering = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return the cached value, or compute and cache it."""
        with self._ordering:
            if key in self._values:
                self._values.move_to_end(key)
                return self._values[key]
        with self._computing:
            value = self._values[key] if key in self._values else compute()
            with self._ordering:
                self._values[key] = value
                if len(self._values) > self._size:
                    self._values.popitem(last=False)
            return value
