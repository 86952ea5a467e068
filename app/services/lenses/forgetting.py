"""Telling whether a live lens was taught something that has been taken back since.

A mark that is given or changed gets the time of that. So of the marks up to the last one that a version was
trained on, there are fewer only if one was deleted or changed. That also holds after a restore.
A field or pairs that are replaced leave no such trace, so the versions are flagged when it happens.
"""

from typing import Any, NamedTuple

from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.feedback import lenses
from likelens.app.storage.queries.feedback.marks import marks_until


class Labels(NamedTuple):
    """What a lens is set to learn from besides marks."""

    field: str | None
    pairs: set[tuple[int, ...]]


def labels_of(connection: Connection, lens_id: int) -> Labels:
    """Read a lens's field and labelled pairs."""
    pairs = lenses.pairs_of(connection, lens_id).tolist()
    return Labels(lenses.label_field(connection, lens_id), set(map(tuple, pairs)))


def flag_if_withdrawn(connection: Connection, lens_id: int, before: Labels) -> None:
    """Flag a lens's versions for `must_forget` if it has lost the field or any of the pairs that it had."""
    now = labels_of(connection, lens_id)
    if before.field not in (None, now.field) or not before.pairs <= now.pairs:
        for each in lenses.versions_of(connection, lens_id):
            lenses.set_report(connection, lens_id, each.version, each.report | {"labels_withdrawn": True})


def tally_marks(connection: Connection, collection: Collection) -> dict[str, Any]:
    """Make the entry of a new version's report from which `must_forget` works."""
    count, until = marks_until(connection, collection.lens_id)
    return {"stored_marks": {"count": count, "until": until}}


def must_forget(connection: Connection, collection: Collection) -> bool:
    """Tell whether the live version learned from marks, pairs or a field that are gone or changed."""
    id = collection.lens_id
    live = next(
        (each for each in lenses.versions_of(connection, id) if each.version == collection.lens_version), None
    )
    if live is None:
        return False
    if live.report.get("labels_withdrawn"):
        return True
    field = lenses.label_field(connection, id)
    # Release 0.2.0 kept no tally, and its count includes marks that it made up from a field or pairs.
    estimate = 0 if field or lenses.count_pairs(connection, id) else live.report.get("marks", 0)
    tally = live.report.get("stored_marks", {"count": estimate, "until": live.created})
    return bool(marks_until(connection, id, tally["until"])[0] < tally["count"])
