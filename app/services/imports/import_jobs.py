"""Imports with their labels, as jobs or at once. Over the REST API they reach only the configured import roots."""

from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

from likelens.app.errors import Forbidden, NotFound
from likelens.app.runtime import Runtime
from likelens.app.schemas.collections import NewCollection
from likelens.app.schemas.jobs import ImportRequest, ImportRoot, LabelOptions
from likelens.app.services.collections.management import ensure_collection
from likelens.app.services.imports.importing import ImportOptions, Report, import_folder, require_folder
from likelens.app.services.imports.labels import Labels, apply_labels, read_labels
from likelens.app.services.imports.planning.scan import folders_in
from likelens.app.services.jobs import Lease, enqueue
from likelens.app.storage.files.roots import Place
from likelens.app.storage.queries.collections import find_collection
from likelens.core.errors import BadInput
from likelens.core.tabular.paths import shown_path

_MAX_OFFERED = 200
_MAX_LISTED = 1_000
"""How many skipped files, how many ignored ones, and how many unmatched labels, a job's result lists."""


class _ImportJob(ImportRequest):
    """A queued import. A request cannot set the added fields."""

    confined: bool = True
    """False only for a caller who has opened the data folder itself."""
    roots: tuple[str, ...] = ()
    """The import roots of the server that accepted it, for a process that runs it and has none of its own."""

    def roots_in(self, runtime: Runtime) -> list[Path]:
        return [root.resolve() for root in runtime.settings.import_roots or map(Path, self.roots)]


def place_of(folder: str | PathLike[str]) -> Place:
    """Return a bucket's URL as it is, and anything else as a path."""
    return folder if isinstance(folder, str) and folder.startswith("s3://") else Path(folder).expanduser()


def import_now(
    runtime: Runtime,
    new: NewCollection,
    folder: Place,
    labels: Path | None,
    label_options: LabelOptions,
    options: ImportOptions,
    report: Report,
) -> dict[str, Any]:
    """Import in this thread, and return the summary. A missing collection is created once the input is checked."""
    table = _read_labels(labels, label_options)
    if not runtime.has_collection(new.name):
        require_folder(folder)
    ensure_collection(runtime, new)
    return _import(runtime, new.name, folder, table, options, report)


def start_import(runtime: Runtime, name: str, request: ImportRequest, *, confined: bool = True) -> str:
    """Queue an import, and return the job's id."""
    job = _ImportJob(**request.model_dump(), confined=confined)
    job.roots = tuple(map(str, job.roots_in(runtime)))
    folder, labels = _locate(runtime, job)
    _read_labels(labels, job)
    if not confined:  # whoever runs the job may have another working directory
        job.folder = str(folder.absolute() if isinstance(folder, Path) else folder)
        job.labels = str(labels.absolute()) if labels else None
    with runtime.database.write() as connection:
        collection = find_collection(connection, name)
        collection.require_pictures()
        return enqueue(connection, collection, "import", job)


def list_import_roots(runtime: Runtime) -> list[ImportRoot]:
    """List the folders within which the REST API may import, each with the folders directly in it."""
    roots = (bytes(root.resolve()) for root in runtime.settings.import_roots)
    return [
        ImportRoot(path=shown_path(root), folders=list(map(shown_path, folders_in(root)[:_MAX_OFFERED])))
        for root in roots
    ]


def run_import(lease: Lease) -> None:
    """Run a queued import."""
    runtime, job = lease.runtime, lease.parameters(_ImportJob)
    options = ImportOptions(job.exclude, job.prune, job.retry)
    if job.confined:
        options = replace(options, confined_to=job.roots_in(runtime))
    folder, labels = _locate(runtime, job)
    table = _read_labels(labels, job)
    summary = _import(runtime, lease.collection, folder, table, options, lambda n, of: lease.report(n / of))
    del summary["skipped"][_MAX_LISTED:], summary["unread_sidecars"][_MAX_LISTED:]
    summary["ignored_files"].sort(key=lambda entry: entry["kind"] == "other")
    del summary["ignored_files"][_MAX_LISTED:]
    if summary["labels"]:
        del summary["labels"]["unmatched"][_MAX_LISTED:]
    lease.finish(summary | {"folder": job.folder})  # as it was asked for, not the server's own path


def _import(
    runtime: Runtime, name: str, folder: Place, labels: Labels | None, options: ImportOptions, report: Report
) -> dict[str, Any]:
    summary = import_folder(runtime, name, folder, options, report)
    labelled = asdict(apply_labels(runtime, name, labels, folder)) if labels else None
    return asdict(summary) | {"skipped_count": len(summary.skipped), "labels": labelled}


def _read_labels(file: Path | None, options: LabelOptions) -> Labels | None:
    if file is None:
        if given := [name for name in LabelOptions.model_fields if getattr(options, name)]:
            raise BadInput(f"`{given[0]}` says how to read a file of labels, but none is given.")
        return None
    try:
        return read_labels(file.read_bytes(), file.name, options)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
        raise NotFound(f"There is no file of labels {file.name!r}.") from error


def _locate(runtime: Runtime, job: _ImportJob) -> tuple[Place, Path | None]:
    """Return a job's folder and its file of labels."""
    if not job.confined:
        require_folder(folder := place_of(job.folder))
        return folder, Path(job.labels).expanduser() if job.labels else None
    labels = _within(job.roots_in(runtime), job.labels, "file") if job.labels else None
    return _within(job.roots_in(runtime), job.folder, "folder"), labels


def _within(roots: list[Path], given: str, kind: str) -> Path:
    try:
        path = (roots[0] / given).resolve() if roots else None
        if path is None or not any(path.is_relative_to(root) for root in roots):
            raise Forbidden(f"The {kind} {given!r} is not within the folders of LIKELENS_IMPORT_ROOTS.")
        if path.is_dir() if kind == "folder" else path.is_file():
            return path
    except (OSError, RuntimeError):  # a name that is too long, or a loop of links
        pass
    raise NotFound(f"There is no {kind} {given!r}. Is its drive connected?")
