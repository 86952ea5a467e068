"""What a check finds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias


@dataclass
class Fault:
    """Something that is missing or damaged. The kind `frame` stands for a collection's feature transform."""

    kind: Literal[
        "database",
        "count",
        "vector",
        "details",
        "frame",
        "lens",
        "map",
        "original",
        "thumbnail",
        "orphan",
        "owner",
        "index",
        "keywords",
    ]
    collection: str | None
    image: str | None
    detail: str
    repaired: bool = False


Finding: TypeAlias = tuple[Fault, Callable[[], object] | None]
"""A fault, and the function that repairs it, if one can."""
