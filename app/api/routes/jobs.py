"""Routes of lenses, and of the jobs that retrain, import and re-embed."""

from typing import Annotated

from fastapi import File, Form, Path, Request, UploadFile

from likelens.app import limits
from likelens.app.api.access.guard import key_of, router, runtime_of
from likelens.app.api.parameters import ADMIN, COLLECTION, CollectionName, LensName, Limit
from likelens.app.schemas.collections import DetailsChange, FeatureChange
from likelens.app.schemas.inputs import Label, Name
from likelens.app.schemas.jobs import ImportRequest, ImportRootList, Job, JobList, Started
from likelens.app.schemas.lenses import LensInfo, LensList, Retraining, Rollback
from likelens.app.services import jobs
from likelens.app.services.collections import reembedding
from likelens.app.services.imports import import_jobs
from likelens.app.services.lenses import management as lenses

reading = router("search", "lenses and jobs")
managing = router("admin", "lenses and jobs")
with_pairs = router("admin", "lenses and jobs", body_bytes=limits.BATCH_BODY_BYTES)
ROUTERS = (reading, managing, with_pairs)


@reading.get(COLLECTION + "/lenses")
def list_lenses(request: Request, name: CollectionName) -> LensList:
    """List a collection's lenses, with their versions and held-out figures."""
    return LensList(items=lenses.list_lenses(runtime_of(request), name))


@managing.post(ADMIN + "/retrain", status_code=202)
def retrain(request: Request, name: CollectionName, body: Retraining | None = None) -> Started:
    """Start a job that learns a lens from its marks. It goes live if it beats the live one on held-out searches."""
    return Started(job_id=lenses.start_retraining(runtime_of(request), name, body or Retraining()))


@with_pairs.post(ADMIN + "/retrain/pairs", status_code=202)
def retrain_from_pairs(
    request: Request,
    name: CollectionName,
    file: Annotated[
        UploadFile,
        File(description="CSV with the columns first, second and similar.", examples=["@pairs.csv"]),
    ],
    lens: Annotated[Name | None, Form(description="`default` if left out.", examples=["default"])] = None,
    field: Annotated[
        Label | None, Form(description="As in a plain retraining.", examples=["product"])
    ] = None,
    new: Annotated[bool, Form(description="As in a plain retraining.", examples=[False])] = False,
) -> Started:
    """Start a job that learns a lens from labelled pairs, named by id or path, as well as from its marks."""
    wanted = Retraining(lens=lens, field=field, new=new)
    return Started(job_id=lenses.start_retraining(runtime_of(request), name, wanted, file.file.read()))


@managing.post(ADMIN + "/lenses/{lens}/rollback")
def roll_back(
    request: Request, name: CollectionName, lens: LensName, body: Rollback | None = None
) -> LensInfo:
    """Put another version of a lens live."""
    return lenses.roll_back(runtime_of(request), name, lens, body.version if body else None)


@managing.delete(ADMIN + "/lenses/{lens}", status_code=204)
def delete_lens(request: Request, name: CollectionName, lens: LensName) -> None:
    """Delete a lens, with its searches and their marks."""
    lenses.delete_lens(runtime_of(request), name, lens)


@managing.post(ADMIN + "/import", status_code=202)
def import_folder(request: Request, name: CollectionName, body: ImportRequest) -> Started:
    """Start a job that imports a folder on the server. The files are read in place."""
    return Started(job_id=import_jobs.start_import(runtime_of(request), name, body))


@managing.get("/v1/admin/import-roots")
def list_import_roots(request: Request) -> ImportRootList:
    """List the folders on the server within which imports are allowed."""
    return ImportRootList(items=import_jobs.list_import_roots(runtime_of(request)))


@managing.post(ADMIN + "/features", status_code=202)
def change_features(request: Request, name: CollectionName, body: FeatureChange) -> Started:
    """Start a job that extracts other features beside the live ones, swaps them, and retrains the lenses."""
    return Started(
        job_id=reembedding.start_changing_features(runtime_of(request), name, body.features, body.details)
    )


@managing.post(ADMIN + "/details", status_code=202)
def change_details(request: Request, name: CollectionName, body: DetailsChange | None = None) -> Started:
    """Start a job that adds what `match: detail` needs to every image. Searches and uploads go on meanwhile."""
    wanted = (body or DetailsChange()).details
    return Started(job_id=reembedding.start_changing_details(runtime_of(request), name, wanted))


@managing.get("/v1/jobs")
def list_jobs(request: Request, limit: Limit = 50) -> JobList:
    """List the latest jobs of the collections that the API key is for."""
    return JobList(items=jobs.list_jobs(runtime_of(request), limit, key_of(request).collections))


@managing.get("/v1/jobs/{id}")
def get_job(
    request: Request,
    id: Annotated[Label, Path(description="A `job_id`.", examples=["5f0c2e9a7b3d4c61e08a92b7"])],
) -> Job:
    """Get a job's state, progress and result."""
    return jobs.get_job(runtime_of(request), id, key_of(request).collections)
