"""Tracing: the request or job that a thread works for, and its time by stage."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from time import perf_counter


@dataclass(slots=True)
class Trace:
    """The id and the timings of one request or job."""

    kind: str
    """`request` or `job`."""
    id: str
    seconds: dict[str, float] = field(default_factory=dict)
    """By stage."""

    def add(self, other: "Trace", share: float) -> None:
        """Add a `share` of another trace's timings, such as one request's part of a batch."""
        for stage, spent in other.seconds.items():
            self.seconds[stage] = self.seconds.get(stage, 0) + share * spent


current: ContextVar[Trace | None] = ContextVar("trace", default=None)


class Stage:
    """A context manager that adds its block's time to the current trace. A class is cheaper than a generator."""

    __slots__ = ("_name", "_started")

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        self._started = perf_counter()

    def __exit__(self, *_: object) -> None:
        if trace := current.get():
            trace.seconds[self._name] = trace.seconds.get(self._name, 0) + perf_counter() - self._started
