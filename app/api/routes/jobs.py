"""Lenses, and the jobs that retrain, import and change features."""

from typing import Annotated

from fastapi import Form, Request, UploadFile

from likelens.app import limits
from likelens.app.api.guard import key_of, router, runtime_of
from likelens.app.api.parameters import ADMIN, COLLECTION, Limit
from likelens.app.schemas.collections import FeatureChange
from likelens.app.schemas.inputs import Label, Name
from likelens.app.schemas.jobs import ImportRequest, Job, JobList, Started
from likelens.app.schemas.lenses import LensInfo, LensList, Retraining, Rollback
from likelens.app.services import jobs
from likelens.app.services.collections import reembedding
from likelens.app.services.imports import import_jobs
from likelens.app.services.lenses import management as lenses

reading = router("search", "lenses")
managing = router("admin", "lenses and jobs")
with_pairs = router("admin", "lenses and jobs", body_bytes=limits.BATCH_BODY_BYTES)
ROUTERS = (reading, managing, with_pairs)


@reading.get(COLLECTION + "/lenses")
def list_lenses(request: Request, name: Name) -> LensList:
    return LensList(items=lenses.list_lenses(runtime_of(request), name))


@managing.post(ADMIN + "/retrain", status_code=202)
def retrain(request: Request, name: Name, wanted: Retraining | None = None) -> Started:
    """Learn a lens from its stored marks. It goes live only if it beats the live one on held-out searches."""
    return Started(job_id=lenses.start_retraining(runtime_of(request), name, wanted or Retraining()))


@with_pairs.post(ADMIN + "/retrain/pairs", status_code=202)
def retrain_from_pairs(
    request: Request, name: Name, file: UploadFile, lens: Annotated[Name | None, Form()] = None
) -> Started:
    """The same, also from a CSV file with the columns first, second and similar."""
    return Started(
        job_id=lenses.start_retraining(runtime_of(request), name, Retraining(lens=lens), file.file.read())
    )


@managing.post(ADMIN + "/lenses/{lens}/rollback")
def roll_back(request: Request, name: Name, lens: Name, wanted: Rollback | None = None) -> LensInfo:
    return lenses.roll_back(runtime_of(request), name, lens, wanted.version if wanted else None)


@managing.delete(ADMIN + "/lenses/{lens}", status_code=204)
def delete_lens(request: Request, name: Name, lens: Name) -> None:
    """With its searches and their marks."""
    lenses.delete_lens(runtime_of(request), name, lens)


@managing.post(ADMIN + "/import", status_code=202)
def import_folder(request: Request, name: Name, wanted: ImportRequest) -> Started:
    return Started(job_id=import_jobs.start_import(runtime_of(request), name, wanted))


@managing.post(ADMIN + "/features", status_code=202)
def change_features(request: Request, name: Name, wanted: FeatureChange) -> Started:
    """Extract other features beside the live ones, swap, and retrain the lenses."""
    return Started(job_id=reembedding.start_changing_features(runtime_of(request), name, wanted.features))


@managing.get("/v1/jobs")
def list_jobs(request: Request, limit: Limit = 50) -> JobList:
    return JobList(items=jobs.list_jobs(runtime_of(request), limit, key_of(request).collections))


@managing.get("/v1/jobs/{id}")
def get_job(request: Request, id: Label) -> Job:
    return jobs.get_job(runtime_of(request), id, key_of(request).collections)
