"""The id of the request or job that a thread works for, and where its time goes."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from time import perf_counter


@dataclass(slots=True)
class Trace:
    kind: str
    """`request` or `job`."""
    id: str
    seconds: dict[str, float] = field(default_factory=dict)
    """By stage."""

    def add(self, other: "Trace", share: float) -> None:
        for stage, spent in other.seconds.items():
            self.seconds[stage] = self.seconds.get(stage, 0) + share * spent


current: ContextVar[Trace | None] = ContextVar("trace", default=None)


class Stage:
    """Adds the time of its `with` block to the current trace. A class, as that costs a third of a generator."""

    __slots__ = ("_name", "_started")

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        self._started = perf_counter()

    def __exit__(self, *_: object) -> None:
        if trace := current.get():
            trace.seconds[self._name] = trace.seconds.get(self._name, 0) + perf_counter() - self._started
