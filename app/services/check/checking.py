"""Comparing the database, the stored files and the index, and rebuilding what can be rebuilt.

It is safe beside a running service, and what a killed process leaves behind is no fault.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.backup.staging import RESTORE_LOCK, discard_hidden, hidden_names
from likelens.app.services.check.database import database_findings, row_findings
from likelens.app.services.check.files import FileCounts, file_findings, orphan_findings
from likelens.app.services.check.findings import Fault, Finding
from likelens.app.services.check.index import detail_index_findings, index_findings
from likelens.app.services.collections.management import list_collections
from likelens.app.services.garbage import NotOwner, require_owner
from likelens.app.services.imports.importing import Report
from likelens.app.storage.locks import Busy
from likelens.core.errors import LikelensError


@dataclass
class Checked:
    """The result of a check."""

    collections: int = 0
    images: int = 0
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What is worth knowing but is no fault."""

    @property
    def clean(self) -> bool:
        """Whether no fault is left."""
        return all(fault.repaired for fault in self.faults)


def check(
    runtime: Runtime, repair: bool, *, quick: bool = False, report: Report = lambda done, total: None
) -> Checked:
    """Look for faults, and with `repair` fix those that can be fixed.

    Without `repair` nothing is changed. `quick` reads neither the pictures' files nor every value.
    """
    checked = Checked()

    def record(findings: Iterator[Finding]) -> None:
        for fault, fix in list(findings):  # a repair must not run inside the snapshot that found its fault
            checked.faults.append(fault)
            if repair and fix:
                try:
                    fix()
                    fault.repaired = True
                except LikelensError as error:
                    fault.detail += f" It could not be repaired: {error}"

    record(database_findings(runtime, quick=quick))
    if checked.faults:
        return checked  # files must not be judged, let alone removed, by a damaged database
    for collection in list_collections(runtime):
        with suppress(NotFound):  # deleted meanwhile
            counts = FileCounts()
            record(row_findings(runtime, collection.name))
            record(file_findings(runtime, collection, counts, report, quick=quick))
            record(index_findings(runtime, collection.name))
            record(detail_index_findings(runtime, collection))
            checked.collections += 1
            checked.images += counts.images
            if counts.changed:
                checked.notes.append(
                    f"{collection.name}: {counts.changed:,} imported files have changed or are not there. "
                    "`likelens import` brings the collection up to date."
                )
    try:
        require_owner(runtime)
        record(orphan_findings(runtime))
    except NotOwner as error:
        checked.faults.append(Fault("owner", None, None, str(error)))
    if hidden_names(runtime):
        with suppress(Busy), runtime.lock(RESTORE_LOCK, wait=False):
            if repair:
                discard_hidden(runtime)
            if hidden_names(runtime):
                checked.notes.append(
                    "An unfinished restore or deletion left data behind. A repair removes it, if the disk has room."
                )
    return checked
