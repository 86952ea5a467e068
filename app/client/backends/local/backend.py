"""The local back end, with its calls on collections, lenses, jobs and keys."""

from collections.abc import Generator, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field

from likelens.app import limits
from likelens.app.client.backends.local.calls import LOCAL_KEY, api_call
from likelens.app.client.backends.local.images import ImageCalls
from likelens.app.client.backends.local.searches import SearchCalls
from likelens.app.client.errors import as_service_errors
from likelens.app.schemas.collections import CollectionInfo, DetailsChange, FeatureChange, NewCollection
from likelens.app.schemas.explore import AreaRequest, Grouping, Groups, MapPoints, MapRequest
from likelens.app.schemas.exports import Export, NeighbourExport
from likelens.app.schemas.images import (
    ImageList,
)
from likelens.app.schemas.inputs import Label, Name
from likelens.app.schemas.jobs import ImportRequest, ImportRoot, Job, LabelOptions
from likelens.app.schemas.keys import IssuedKey, Key, KeyChange, NewKey, Revocation, Revoked
from likelens.app.schemas.lenses import LensInfo, Retraining, Rollback
from likelens.app.services import jobs
from likelens.app.services.auth import keys
from likelens.app.services.collections import deleting, reembedding
from likelens.app.services.collections import management as collections
from likelens.app.services.imports import import_jobs, vector_files
from likelens.app.services.imports.importing import ImportOptions, Report
from likelens.app.services.lenses import management as lenses

Mapped = TypeVar("Mapped", Groups, MapPoints)


class Local(ImageCalls, SearchCalls):
    """The REST API's calls on a data folder, with an admin's rights."""

    is_local: Literal[True] = True

    @api_call
    def collections(self) -> list[CollectionInfo]:
        return list(map(collections.describe, collections.list_collections(self._runtime)))

    @api_call
    def collection(self, name: Name) -> CollectionInfo:
        return collections.describe(self._runtime.collection(name))

    @api_call
    def create_collection(self, body: NewCollection, exist_ok: bool) -> None:
        collections.create_collection(self._runtime, body)

    @api_call
    def delete_collection(self, name: Name) -> None:
        deleting.delete_collection(self._runtime, name)

    @api_call
    def groups(self, name: Name, body: Grouping) -> Groups:
        from likelens.app.services.explore import views

        return self._mapping(name, views.list_groups(self._runtime, name, body, with_source=True))

    @api_call
    def map(self, name: Name, body: MapRequest) -> MapPoints:
        from likelens.app.services.explore import views

        return self._mapping(name, views.list_points(self._runtime, name, body, LOCAL_KEY))

    @api_call
    def area(self, name: Name, body: AreaRequest) -> ImageList:
        from likelens.app.services.explore import views

        return views.list_area(self._runtime, name, body, with_source=True)

    @api_call
    def export(self, name: Name, body: Export) -> Generator[bytes, None, None]:
        from likelens.app.services.exports.exporting import export_images

        return _with_service_errors(export_images(self._runtime, name, body, LOCAL_KEY))

    @api_call
    def neighbours(self, name: Name, body: NeighbourExport) -> Generator[bytes, None, None]:
        from likelens.app.services.exports.neighbours import export_neighbours

        return _with_service_errors(export_neighbours(self._runtime, name, body))

    @api_call
    def load_vectors(
        self, name: Name, file: Path, items: Path | None, encoding: str | None, report: Report
    ) -> dict[str, Any]:
        loaded = vector_files.load_vectors(self._runtime, name, file, items, report, encoding)
        self._service.index_after(name, loaded.added + loaded.replaced)
        return asdict(loaded)

    @api_call
    def sync_folder(
        self,
        body: NewCollection,
        folder: Any,
        labels: Any,
        how: LabelOptions,
        options: ImportOptions,
        report: Report,
    ) -> dict[str, Any]:
        place, file = import_jobs.place_of(folder), Path(labels).expanduser() if labels else None
        summary = import_jobs.import_now(self._runtime, body, place, file, how, options, report)
        self._service.index_after(body.name, summary["added"] + summary["updated"] + summary["moved"])
        return summary

    @api_call
    def start_import(self, name: Name, body: ImportRequest) -> str:
        return self._started(name, import_jobs.start_import(self._runtime, name, body, confined=False))

    @api_call
    def import_roots(self) -> list[ImportRoot]:
        return import_jobs.list_import_roots(self._runtime)

    @api_call
    def change_features(self, name: Name, body: FeatureChange) -> str:
        return self._started(
            name, reembedding.start_changing_features(self._runtime, name, body.features, body.details)
        )

    @api_call
    def change_details(self, name: Name, body: DetailsChange) -> str:
        return self._started(name, reembedding.start_changing_details(self._runtime, name, body.details))

    @api_call
    def lenses(self, name: Name) -> list[LensInfo]:
        return lenses.list_lenses(self._runtime, name)

    @api_call
    def retrain(self, name: Name, body: Retraining, pairs: bytes | None = None) -> str:
        return self._started(name, lenses.start_retraining(self._runtime, name, body, pairs))

    @api_call
    def roll_back(self, name: Name, lens: Name, body: Rollback) -> LensInfo:
        return lenses.roll_back(self._runtime, name, lens, body.version)

    @api_call
    def delete_lens(self, name: Name, lens: Name) -> None:
        lenses.delete_lens(self._runtime, name, lens)

    @api_call
    def job(self, id: Label) -> Job:
        return self._resumed(jobs.get_job(self._runtime, id))

    @api_call
    def jobs(self, limit: Annotated[int, Field(ge=1, le=limits.RESULTS)]) -> list[Job]:
        return list(map(self._resumed, jobs.list_jobs(self._runtime, limit)))

    @api_call
    def me(self) -> Key:
        return LOCAL_KEY.model_copy()

    @api_call
    def keys(self) -> list[Key]:
        return keys.list_keys(self._runtime)

    @api_call
    def create_key(self, body: NewKey) -> IssuedKey:
        return keys.create_key(self._runtime, body)

    @api_call
    def change_key(self, id: Label, body: KeyChange) -> Key:
        return keys.change_key(self._runtime, id, body)

    @api_call
    def revoke_key(self, id: Label, body: Revocation) -> Revoked:
        return keys.revoke_key(self._runtime, id, delete_marks=body.delete_marks)

    def _started(self, name: str, job_id: str) -> str:
        self._service.run_jobs_of(name)
        return job_id

    def _mapping(self, name: str, answer: Mapped) -> Mapped:
        if answer.status.state == "working":
            self._service.run_jobs_of(name)
        return answer

    def _resumed(self, job: Job) -> Job:
        if job.state in ("queued", "running"):
            self._service.run_jobs_of(job.collection)
        return job


def _with_service_errors(pieces: Iterator[bytes]) -> Generator[bytes, None, None]:
    with as_service_errors():
        yield from pieces
