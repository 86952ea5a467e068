"""What every feature set offers, and what it may be told."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from likelens.core.arrays import Vector
from likelens.core.layout import Layout

CPU = "CPUExecutionProvider"


@dataclass(frozen=True)
class ModelOptions:
    cache_dir: Path
    """Where built models are kept."""
    folder: Path | None = None
    """Local models, by name. One found here is never downloaded."""
    providers: tuple[str, ...] = (CPU,)
    """ONNX Runtime's execution providers, the preferred one first."""


@dataclass(frozen=True)
class Extractor:
    layout: Layout
    side: int
    """What to hand to `decode`."""
    extract: Callable[[Image.Image], Vector]
    """From RGB pixels to float32 of shape (layout.width,). Threads may share it; a call uses one core."""
