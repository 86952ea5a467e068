"""The interface of every feature set, and the options for opening models."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from likelens.core.arrays import Vector
from likelens.core.features.windows import Regions
from likelens.core.layout import Layout

CPU = "CPUExecutionProvider"


@dataclass(frozen=True)
class ModelOptions:
    """Where models are found and kept, and what runs them."""

    cache_dir: Path
    """Where built models are kept."""
    folder: Path | None = None
    """Local models, by name. One found here is never downloaded."""
    providers: tuple[str, ...] = (CPU,)
    """ONNX Runtime's execution providers, the preferred one first."""


@dataclass(frozen=True)
class Extractor:
    """An opened feature set."""

    layout: Layout
    side: int
    """The size in pixels to pass to `decode`."""
    extract: Callable[[Image.Image], Vector]
    """From RGB pixels to float32 of shape (layout.width,). Threads may share it; a call uses one core."""
    extract_with_regions: Callable[[Image.Image], tuple[Vector, Regions]] | None = None
    """The same, with the region vectors of the same pass of the model. None if it gives none."""

    @classmethod
    def with_regions(
        cls, layout: Layout, side: int, extract: Callable[[Image.Image], tuple[Vector, Regions]]
    ) -> "Extractor":
        """Make the extractor of a model that gives region vectors too."""
        return cls(layout, side, lambda pixels: extract(pixels)[0], extract)

    def without_regions(self) -> "Extractor":
        """Return the extractor of a collection that has no details."""
        return replace(self, extract_with_regions=None)
