"""Request and response models of health."""

from typing import Literal, TypeAlias

from pydantic import BaseModel

Part: TypeAlias = Literal["models", "storage", "qdrant"]


class Ready(BaseModel):
    status: Literal["ready", "degraded"]
    down: list[Part]
