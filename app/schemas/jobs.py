"""Request and response models of jobs."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from likelens.app.schemas.inputs import Input, Label


class Job(BaseModel):
    id: str
    collection: str
    kind: str
    state: Literal["queued", "running", "done", "failed"]
    progress: float
    result: dict[str, Any] | None
    created: float


class JobList(BaseModel):
    items: list[Job]


class Started(BaseModel):
    job_id: str


class ImportRequest(Input):
    folder: Label = Field(description="Within one of LIKELENS_IMPORT_ROOTS; if relative, then to the first.")
    exclude: list[Label] | None = Field(default=None, max_length=100)
    prune: bool = False
    retry: bool = False
