"""Telling whether a live lens was taught something that has been taken back since.

A mark that is given or changed gets the time of that. So of the marks up to the last one that a version was
trained on, there are fewer only if one was deleted or changed. That also holds after a restore.
"""

from typing import Any

from likelens.app.storage.database import Connection
from likelens.app.storage.queries import lenses
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.marks import marks_until


def tally_marks(connection: Connection, collection: Collection) -> dict[str, Any]:
    """Make the entry of a new version's report from which `must_forget` works."""
    count, until = marks_until(connection, collection.lens_id)
    return {"stored_marks": {"count": count, "until": until}}


def must_forget(connection: Connection, collection: Collection) -> bool:
    """Tell whether the live version learned from marks that are gone or changed, or from a field that was unset."""
    id = collection.lens_id
    live = next(
        (each for each in lenses.versions_of(connection, id) if each.version == collection.lens_version), None
    )
    if live is None:
        return False
    field = lenses.label_field(connection, id)
    if live.report.get("learned_from", {}).get("field") and field is None:
        return True
    # Release 0.2.0 kept no tally, and its count includes marks that it made up from a field or pairs.
    estimate = 0 if field or lenses.count_pairs(connection, id) else live.report.get("marks", 0)
    tally = live.report.get("stored_marks", {"count": estimate, "until": live.created})
    return bool(marks_until(connection, id, tally["until"])[0] < tally["count"])
