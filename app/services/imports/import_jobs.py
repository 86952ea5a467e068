"""Imports as jobs, which an admin starts over the API. They reach only the folders that the operator configured."""

from dataclasses import asdict
from pathlib import Path

from likelens.app.errors import Forbidden, NotFound
from likelens.app.runtime import Runtime
from likelens.app.schemas.jobs import ImportRequest
from likelens.app.services.imports.importing import ImportOptions, import_folder
from likelens.app.services.jobs import Lease, enqueue
from likelens.app.storage.queries.collections import find_collection

_SKIPPED_LISTED = 1_000


def start_import(runtime: Runtime, name: str, request: ImportRequest) -> str:
    """Queue an import, and return the job's id."""
    _permitted_folder(runtime, request.folder)
    with runtime.database.write() as connection:
        collection = find_collection(connection, name)
        collection.require_pictures()
        return enqueue(connection, collection, "import", request)


def run_import(lease: Lease) -> None:
    """Run a queued import."""
    runtime, request = lease.runtime, lease.parameters(ImportRequest)
    options = ImportOptions(request.exclude, request.prune, request.retry, runtime.settings.import_roots)
    folder = _permitted_folder(runtime, request.folder)
    summary = import_folder(
        runtime, lease.collection, folder, options, lambda done, of: lease.report(done / of)
    )
    skipped = {"skipped": summary.skipped[:_SKIPPED_LISTED], "skipped_count": len(summary.skipped)}
    lease.finish(asdict(summary) | skipped | {"folder": request.folder})  # not the server's own path


def _permitted_folder(runtime: Runtime, folder: str) -> Path:
    roots = [root.resolve() for root in runtime.settings.import_roots]
    try:
        path = (roots[0] / folder).resolve() if roots else None
        if path is None or not any(path.is_relative_to(root) for root in roots):
            raise Forbidden(f"The folder {folder!r} is not within the folders of LIKELENS_IMPORT_ROOTS.")
        if path.is_dir():
            return path
    except (OSError, RuntimeError):  # a name that is too long, or a loop of links
        pass
    raise NotFound(f"There is no folder {folder!r}. Is its drive connected?")
