"""The back end that calls the services in this process."""

import functools
import io
import json
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import ConfigDict, Field, validate_call

from likelens.app import limits
from likelens.app.client.backends.embedded import EmbeddedService
from likelens.app.client.errors import as_service_errors
from likelens.app.client.inputs import PictureFile, to_json
from likelens.app.schemas.collections import CollectionInfo, DetailsChange, FeatureChange, NewCollection
from likelens.app.schemas.explore import AreaRequest, Grouping, Groups, MapPoints, MapRequest
from likelens.app.schemas.exports import Export, NeighbourExport
from likelens.app.schemas.facets import FacetOptions, Facets
from likelens.app.schemas.images import (
    DismissalList,
    DuplicateList,
    Edit,
    Edited,
    EditMany,
    FileItem,
    FileResult,
    Ids,
    ImageDetail,
    ImageInfo,
    ImageList,
    LookUp,
    Order,
    Settlement,
    Stored,
)
from likelens.app.schemas.inputs import Id, Label, Name
from likelens.app.schemas.jobs import ImportRequest, ImportRoot, Job, LabelOptions
from likelens.app.schemas.keys import IssuedKey, Key, KeyChange, NewKey, Revocation, Revoked
from likelens.app.schemas.lenses import LensInfo, Retraining, Rollback
from likelens.app.schemas.marks import MarkList, MarkSelection
from likelens.app.schemas.search import (
    Feedback,
    MarkChanges,
    Page,
    Query,
    QueryBatch,
    SavedSearchList,
    SearchInfo,
)
from likelens.app.schemas.tags import (
    Review,
    ReviewItem,
    Sampling,
    TagDefinition,
    TagInfo,
    TagName,
    TagRenaming,
    TagScore,
)
from likelens.app.schemas.vectors import VectorPage, VectorRow, Written
from likelens.app.services import jobs
from likelens.app.services.auth import keys
from likelens.app.services.collections import deleting, reembedding
from likelens.app.services.collections import management as collections
from likelens.app.services.images import batches, duplicates, facets, pictures, settling, uploads, vectors
from likelens.app.services.images import management as images
from likelens.app.services.imports import import_jobs, vector_files
from likelens.app.services.imports.importing import ImportOptions, Report
from likelens.app.services.lenses import management as lenses
from likelens.app.services.search import marks
from likelens.app.settings import Settings

Answer = TypeVar("Answer")
Mapped = TypeVar("Mapped", Groups, MapPoints)

_LOCAL_KEY = Key(id="local", name="likelens.open", role="admin")
_PAGE_SIZE = 10_000


def _call(method: Callable[..., Answer]) -> Callable[..., Answer]:
    """Give a method what the REST API gives a route: arguments as JSON has them, validation, and the same errors."""
    validated = validate_call(config=ConfigDict(defer_build=True, extra="forbid"))(method)
    names = method.__code__.co_varnames[1:]

    @functools.wraps(method)
    def call(self: "Local", *arguments: Any) -> Answer:
        with as_service_errors():
            self._service.before_call()
            if arguments and isinstance(arguments[0], str):
                arguments[0].encode()  # a name with a lone surrogate is refused as it is in a URL
            return validated(self, **dict(zip(names, map(_as_sent, arguments), strict=False)))

    return call


def _as_sent(value: Any) -> Any:
    """Convert dates, tuples and NumPy scalars as JSON would. A query's vector is spared the trip."""
    if isinstance(value, dict) and hasattr(value.get("vector"), "tolist"):
        return _as_sent(value | {"vector": None}) | {"vector": value["vector"].tolist()}
    return json.loads(to_json(value)) if isinstance(value, dict | list) else value


class Local:
    """The REST API's calls on a data folder, with an admin's rights."""

    is_local: Literal[True] = True

    def __init__(self, settings: Settings, *, short_lived: bool = False) -> None:
        with as_service_errors():
            self._service = EmbeddedService(settings, short_lived=short_lived)
        self._runtime, self.close = self._service.runtime, self._service.close

    @_call
    def collections(self) -> list[CollectionInfo]:
        return list(map(collections.describe, collections.list_collections(self._runtime)))

    @_call
    def collection(self, name: Name) -> CollectionInfo:
        return collections.describe(self._runtime.collection(name))

    @_call
    def create_collection(self, body: NewCollection, exist_ok: bool) -> None:
        collections.create_collection(self._runtime, body)

    @_call
    def delete_collection(self, name: Name) -> None:
        deleting.delete_collection(self._runtime, name)

    @_call
    def search(self, name: Name, body: Query, file: PictureFile | None = None) -> Page:
        from likelens.app.services.search import searching  # it loads FAISS, which most commands do not need

        upload = io.BytesIO(file.data) if file else None
        return searching.search(self._runtime, name, body, upload, caller=_LOCAL_KEY)

    @_call
    def search_batch(self, name: Name, body: QueryBatch) -> list[Page]:
        from likelens.app.services.search import batches

        return batches.search_batch(self._runtime, name, body.queries, _LOCAL_KEY)

    @_call
    def feedback(self, name: Name, body: Feedback) -> Page:
        from likelens.app.services.search import searching

        return searching.give_feedback(self._runtime, name, body, _LOCAL_KEY)

    @_call
    def search_info(self, name: Name, search_id: Label) -> SearchInfo:
        return marks.describe_search(self._runtime, name, search_id, _LOCAL_KEY)

    @_call
    def save_marks(self, name: Name, search_id: Label, body: MarkChanges) -> SearchInfo:
        return marks.save_marks(self._runtime, name, search_id, body, _LOCAL_KEY)

    @_call
    def delete_search(self, name: Name, search_id: Label) -> None:
        marks.delete_search(self._runtime, name, search_id, _LOCAL_KEY)

    @_call
    def marks(self, name: Name, body: MarkSelection, cursor: str | None) -> MarkList:
        return marks.list_marks(self._runtime, name, body, _PAGE_SIZE, cursor)

    @_call
    def delete_marks(self, name: Name, body: MarkSelection) -> int:
        return marks.delete_marks(self._runtime, name, body)

    @_call
    def add(self, name: Name, file: PictureFile, body: FileItem) -> Stored:
        [stored] = uploads.upload_pictures(self._runtime, name, [_upload(file, body)])
        if isinstance(stored, Exception):
            raise stored
        return stored

    @_call
    def add_many(
        self, name: Name, files: Sequence[PictureFile], items: list[FileItem], skip_stored: bool
    ) -> list[FileResult]:
        named = [_upload(file, item) for file, item in zip(files, items, strict=True)]
        return batches.upload_batch(self._runtime, name, named, skip_stored=skip_stored)

    @_call
    def get_images(self, name: Name, body: LookUp) -> list[ImageInfo]:
        return images.get_images(self._runtime, name, body, with_source=True)

    @_call
    def facets(self, name: Name, filter: dict[str, Any], options: FacetOptions) -> Facets:
        return facets.count_facets(self._runtime, name, filter, options)

    @_call
    def edit_many(self, name: Name, body: EditMany) -> Edited:
        return images.edit_many(self._runtime, name, body)

    @_call
    def images(self, name: Name, filter: dict[str, Any], order: Order, cursor: str | None) -> ImageList:
        return images.list_images(
            self._runtime, name, filter, order, limits.RESULTS, cursor, with_source=True
        )

    @_call
    def image(self, name: Name, id: Id, vector: bool) -> ImageDetail:
        return images.get_image(self._runtime, name, id, with_vector=vector, with_source=True)

    @_call
    def thumbnail(self, name: Name, id: Id) -> bytes:
        return pictures.thumbnail_of(self._runtime, images.locate(self._runtime, name, id))

    @_call
    def preview(self, name: Name, id: Id) -> bytes:
        return pictures.preview_of(self._runtime, images.locate(self._runtime, name, id))

    @_call
    def original(self, name: Name, id: Id) -> bytes:
        with pictures.open_original(self._runtime, images.locate(self._runtime, name, id)) as file:
            file.seek(0)
            return file.read()

    @_call
    def edit(self, name: Name, id: Id, body: Edit) -> ImageInfo:
        return images.edit_metadata(self._runtime, name, id, body.metadata, with_source=True)

    @_call
    def delete_images(self, name: Name, body: Ids) -> None:
        images.delete_images(self._runtime, name, body.ids)

    @_call
    def duplicates(self, name: Name, cursor: int | None) -> DuplicateList:
        return duplicates.list_duplicates(self._runtime, name, _PAGE_SIZE, cursor or 0, with_source=True)

    @_call
    def dismiss_duplicates(self, name: Name, body: Ids) -> None:
        duplicates.dismiss(self._runtime, name, body.ids)

    @_call
    def settle_duplicates(self, name: Name, body: Settlement) -> ImageInfo:
        return settling.settle(self._runtime, name, body, with_source=True)

    @_call
    def dismissals(self, name: Name, cursor: Label | None) -> DismissalList:
        return duplicates.list_dismissals(self._runtime, name, _PAGE_SIZE, cursor or "", with_source=True)

    @_call
    def undo_dismissal(self, name: Name, id: Label) -> None:
        duplicates.undo_dismissal(self._runtime, name, id)

    @_call
    def groups(self, name: Name, body: Grouping) -> Groups:
        from likelens.app.services.explore import views

        return self._mapping(name, views.list_groups(self._runtime, name, body, with_source=True))

    @_call
    def map(self, name: Name, body: MapRequest) -> MapPoints:
        from likelens.app.services.explore import views

        return self._mapping(name, views.list_points(self._runtime, name, body, _LOCAL_KEY))

    @_call
    def area(self, name: Name, body: AreaRequest) -> ImageList:
        from likelens.app.services.explore import views

        return views.list_area(self._runtime, name, body, with_source=True)

    @_call
    def export(self, name: Name, body: Export) -> Generator[bytes, None, None]:
        from likelens.app.services.exports.exporting import export_images

        return _with_service_errors(export_images(self._runtime, name, body, _LOCAL_KEY))

    @_call
    def neighbours(self, name: Name, body: NeighbourExport) -> Generator[bytes, None, None]:
        from likelens.app.services.exports.neighbours import export_neighbours

        return _with_service_errors(export_neighbours(self._runtime, name, body))

    @_call
    def put_vectors(self, name: Name, items: list[VectorRow], matrix: Any) -> Written:
        return vectors.put_rows(self._runtime, name, items, matrix)

    @_call
    def vectors(self, name: Name, filter: dict[str, Any], cursor: int | None) -> VectorPage:
        return vectors.list_vectors(self._runtime, name, filter, _PAGE_SIZE, cursor or 0)

    @_call
    def load_vectors(
        self, name: Name, file: Path, items: Path | None, encoding: str | None, report: Report
    ) -> dict[str, Any]:
        loaded = vector_files.load_vectors(self._runtime, name, file, items, report, encoding)
        self._service.index_after(name, loaded.added + loaded.replaced)
        return asdict(loaded)

    @_call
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

    @_call
    def start_import(self, name: Name, body: ImportRequest) -> str:
        return self._started(name, import_jobs.start_import(self._runtime, name, body, confined=False))

    @_call
    def import_roots(self) -> list[ImportRoot]:
        return import_jobs.list_import_roots(self._runtime)

    @_call
    def change_features(self, name: Name, body: FeatureChange) -> str:
        return self._started(
            name, reembedding.start_changing_features(self._runtime, name, body.features, body.details)
        )

    @_call
    def change_details(self, name: Name, body: DetailsChange) -> str:
        return self._started(name, reembedding.start_changing_details(self._runtime, name, body.details))

    @_call
    def lenses(self, name: Name) -> list[LensInfo]:
        return lenses.list_lenses(self._runtime, name)

    @_call
    def retrain(self, name: Name, body: Retraining, pairs: bytes | None = None) -> str:
        return self._started(name, lenses.start_retraining(self._runtime, name, body, pairs))

    @_call
    def roll_back(self, name: Name, lens: Name, body: Rollback) -> LensInfo:
        return lenses.roll_back(self._runtime, name, lens, body.version)

    @_call
    def delete_lens(self, name: Name, lens: Name) -> None:
        lenses.delete_lens(self._runtime, name, lens)

    @_call
    def searches(self, name: Name, cursor: Label | None) -> SavedSearchList:
        return marks.list_searches(self._runtime, name, _LOCAL_KEY, limits.RESULTS, cursor)

    @_call
    def put_tag(self, name: Name, tag: TagName, body: TagDefinition) -> TagInfo:
        from likelens.app.services.tags import management as tags

        tags.put_tag(self._runtime, name, tag, body, _LOCAL_KEY)
        return self.tag(name, tag)

    @_call
    def tag(self, name: Name, tag: TagName) -> TagInfo:
        from likelens.app.services.tags import management as tags

        return tags.describe_tags(self._runtime, name, [tag])[0]

    @_call
    def tags(self, name: Name) -> list[TagInfo]:
        from likelens.app.services.tags import management as tags

        return tags.describe_tags(self._runtime, name)

    @_call
    def rename_tag(self, name: Name, tag: TagName, body: TagRenaming) -> TagInfo:
        from likelens.app.services.tags import management as tags

        tags.rename_tag(self._runtime, name, tag, body.name)
        return self.tag(name, body.name)

    @_call
    def delete_tag(self, name: Name, tag: TagName) -> None:
        from likelens.app.services.tags import management as tags

        tags.delete_tag(self._runtime, name, tag)

    @_call
    def sample_tag(self, name: Name, tag: TagName, body: Sampling) -> Page:
        from likelens.app.services.tags import reviewing

        return reviewing.sample(self._runtime, name, tag, body.k, with_source=True)

    @_call
    def review(self, name: Name, body: Review) -> list[ReviewItem]:
        from likelens.app.services.tags import reviewing

        return reviewing.review(self._runtime, name, body, with_source=True).items

    @_call
    def classify(self, name: Name, file: PictureFile) -> list[TagScore]:
        from likelens.app.services.tags import applying

        return applying.classify(self._runtime, name, io.BytesIO(file.data)).tags

    @_call
    def tags_of(self, name: Name, id: Id) -> list[TagScore]:
        from likelens.app.services.tags import applying

        return applying.tags_of_image(self._runtime, name, id).tags

    @_call
    def job(self, id: Label) -> Job:
        return self._resumed(jobs.get_job(self._runtime, id))

    @_call
    def jobs(self, limit: Annotated[int, Field(ge=1, le=limits.RESULTS)]) -> list[Job]:
        return list(map(self._resumed, jobs.list_jobs(self._runtime, limit)))

    @_call
    def me(self) -> Key:
        return _LOCAL_KEY.model_copy()

    @_call
    def keys(self) -> list[Key]:
        return keys.list_keys(self._runtime)

    @_call
    def create_key(self, body: NewKey) -> IssuedKey:
        return keys.create_key(self._runtime, body)

    @_call
    def change_key(self, id: Label, body: KeyChange) -> Key:
        return keys.change_key(self._runtime, id, body)

    @_call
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


def _upload(file: PictureFile, item: FileItem) -> uploads.Upload:
    return uploads.Upload(io.BytesIO(file.data), item.id, item.metadata or {}, file.name)
