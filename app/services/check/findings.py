"""What a check finds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias


@dataclass
class Fault:
    kind: Literal[
        "database", "count", "vector", "frame", "lens", "original", "thumbnail", "orphan", "owner", "index"
    ]
    collection: str | None
    image: str | None
    detail: str
    repaired: bool = False


Finding: TypeAlias = tuple[Fault, Callable[[], object] | None]
"""A fault, and what repairs it if it can be rebuilt."""
