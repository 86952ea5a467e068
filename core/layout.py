"""What each column of a feature vector means."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

EMBEDDING = "embedding"
"""The name of the group that holds a model's main output, or the user's own vector."""


@dataclass(frozen=True)
class Group:
    """Neighbouring columns from one source, such as "colour"."""

    name: str
    size: int
    parts: tuple[int, ...] = ()
    """Sizes of the runs inside the group that measure different things; empty for one run."""
    weight: float = 1.0
    """The group's weight in a ranking before any marks, relative to the other groups."""
    normalise: bool = False
    """Whether only the direction counts, as with an embedding that is compared by cosine."""


@dataclass(frozen=True)
class Layout:
    """A feature space. Vectors are comparable only when their `space` is the same."""

    space: str
    """The versioned name, such as "dinov2/1". It changes whenever decoding or extraction would give other
    numbers."""
    groups: tuple[Group, ...]

    @cached_property
    def width(self) -> int:
        return sum(group.size for group in self.groups)

    @cached_property
    def columns(self) -> dict[str, slice]:
        """Each group's columns, by the group's name."""
        found, start = {}, 0
        for group in self.groups:
            found[group.name] = slice(start, start + group.size)
            start += group.size
        return found

    @property
    def is_bounded(self) -> bool:
        """Whether a group is normalised, so that no vector can lie far beyond the others."""
        return any(group.normalise for group in self.groups)

    def to_dict(self) -> dict[str, Any]:
        """Give the layout as JSON data."""
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Layout":
        """Read the result of `to_dict`."""
        groups = (Group(**{**group, "parts": tuple(group["parts"])}) for group in stored["groups"])
        return cls(stored["space"], tuple(groups))


def own_vectors(dimensions: int, *, normalise: bool = True) -> Layout:
    """Make the layout of vectors that the user computes."""
    return Layout(f"vectors/{dimensions}", (Group(EMBEDDING, dimensions, normalise=normalise),))
