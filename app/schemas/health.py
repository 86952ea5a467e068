"""Response models of the health checks."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel

from likelens.app.schemas.fields import doc

Part: TypeAlias = Literal["models", "storage", "qdrant"]


class Health(BaseModel):
    """The result of the liveness check."""

    status: Annotated[Literal["ok"], doc("Always `ok`.")] = "ok"


class Ready(BaseModel):
    """The result of the readiness check."""

    status: Annotated[
        Literal["ready", "degraded"],
        doc("`degraded` if a part is down; calls that do not need it still work."),
    ]
    down: Annotated[list[Part], doc("The parts that failed their latest check.", [])]
