"""A user's CSV file of labelled pairs: two images a row, and whether they are alike."""

from contextlib import suppress
from typing import Any

from likelens.app.runtime import Runtime
from likelens.app.services.path_matching import match_paths
from likelens.app.storage.collections import Collection
from likelens.app.storage.images import known_keys
from likelens.core.errors import BadInput
from likelens.core.tables import read_table

_VERDICTS: dict[str | float, bool] = {
    **dict.fromkeys([1, "true", "yes", "y", "similar", "same", "relevant"], True),
    **dict.fromkeys([0, -1, "false", "no", "n", "dissimilar", "different", "irrelevant"], False),
}


def read_pairs(runtime: Runtime, collection: Collection, data: bytes) -> list[dict[str, Any]]:
    """Rows for the table `pairs`. A cell names an image by its id, or by its path if it was imported."""
    table = read_table(data, "The file of pairs", columns=["first", "second", "similar"])
    if not table.rows:
        raise BadInput("The file of pairs has a header but no rows.")
    named = {*table.texts("first"), *table.texts("second")}
    with runtime.database.snapshot() as connection:
        keys = known_keys(connection, collection, [name for name in named if "\0" not in name])
        paths = match_paths(connection, collection, named - keys.keys()) if len(keys) < len(named) else {}

    def key(row: int, column: str) -> int:
        name = table.rows[row][table.position(column)]
        found = [keys[name]] if name in keys else paths[name]
        if len(found) != 1:
            raise table.fault(row, column, f"{len(found) or 'no'} images have the id or path {name!r}")
        return found[0]

    labelled = []
    for row, verdict in enumerate(table.texts("similar")):
        meant: str | float = verdict.casefold()
        with suppress(ValueError):
            meant = float(verdict.replace(",", "."))
        if meant not in _VERDICTS:
            raise table.fault(row, "similar", f"{verdict!r} is none of 1, 0, yes, no, true and false")
        ends = {"first_key": key(row, "first"), "second_key": key(row, "second")}
        labelled.append({**ends, "similar": _VERDICTS[meant]})
    return labelled
