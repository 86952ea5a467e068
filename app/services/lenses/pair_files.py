"""Reading a user's CSV file of labelled pairs: two images a row, and whether they are alike."""

from contextlib import suppress

from likelens.app import limits
from likelens.app.runtime import Runtime
from likelens.app.services.images.path_matching import match_paths
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.images import known_keys
from likelens.core.errors import BadInput, TooLarge
from likelens.core.tabular.tables import read_table

_LABELS: dict[str | float, bool] = {
    **dict.fromkeys([1, "true", "yes", "y", "similar", "same", "relevant"], True),
    **dict.fromkeys([0, -1, "false", "no", "n", "dissimilar", "different", "irrelevant"], False),
}


def read_pairs(runtime: Runtime, collection: Collection, data: bytes) -> list[tuple[int, int, bool]]:
    """Parse a table into (first key, second key, similar).

    A cell names an image by its id, or by its path if it was imported.
    """
    _check_length(max(data.count(b"\n"), data.count(b"\r")))
    table = read_table(data, "The file of pairs", columns=["first", "second", "similar"])
    _check_length(len(table.rows))  # a workbook's
    if not table.rows:
        raise BadInput("The file of pairs has a header but no rows.")
    named = {*table.texts("first"), *table.texts("second")}
    with runtime.database.snapshot() as connection:
        keys = known_keys(connection, collection, [name for name in named if "\0" not in name])
        paths = match_paths(connection, collection, named - keys.keys()) if len(keys) < len(named) else {}

    def key(row: int, column: int) -> int:
        name = table.rows[row][column]
        found = [keys[name]] if name in keys else paths[name]
        if len(found) != 1:
            raise table.fault(row, column, f"{len(found) or 'no'} images have the id or path {name!r}")
        return found[0]

    first, second, labelled = table.position("first"), table.position("second"), []
    for row, label in enumerate(table.texts("similar")):
        parsed: str | float = label.casefold()
        with suppress(ValueError):
            parsed = float(label.replace(",", "."))
        if parsed not in _LABELS:
            raise table.fault(row, "similar", f"{label!r} is none of 1, 0, yes, no, true and false")
        labelled.append((key(row, first), key(row, second), _LABELS[parsed]))
    return labelled


def _check_length(lines: int) -> None:
    if lines > limits.PAIR_LINES:
        raise TooLarge(f"A file of pairs may have up to {limits.PAIR_LINES:,} lines.")
