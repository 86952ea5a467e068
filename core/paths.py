"""Finding files by their paths as people write them in tables."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from likelens.core.tables import Table, read_table

_PATH_TITLES = ("path", "file", "filename", "file name", "filepath", "file path", "image", "image path")
_Parts: TypeAlias = tuple[str, ...]
_ABSOLUTE = re.compile(r"[\\/~]|\w+:[\\/]")


class _File(NamedTuple):
    key: int
    root: bytes
    parts: _Parts


def shown_path(path: bytes) -> str:
    """A file's path as text: valid Unicode, composed, whatever the file system made of it."""
    return unicodedata.normalize("NFC", path.decode(errors="replace"))


def read_file_table(data: bytes, name: str) -> tuple[Table, int]:
    """A table with a row a file, and the position of the column that names it."""
    table = read_table(data, name)
    if table.find(*_PATH_TITLES) is None:
        table = read_table(data, name, columns=["path"])
    return table, table.find(*_PATH_TITLES) or 0


def match_files(
    known: Iterable[tuple[int, bytes, bytes]], written: Iterable[str], root: bytes | None = None
) -> dict[str, list[int]]:
    """The keys that fit each path best. More than one means that it is ambiguous; those in `root` go first.

    `known` gives each file's key, its folder, and its path within that.
    Takes backslashes, `./`, any letter case, folders before the known one, and the end of a path alone.
    """
    whole: dict[_Parts, list[_File]] = defaultdict(list)
    endings: dict[_Parts, list[int]] = defaultdict(list)
    paths = {path: _parts(path) for path in written}
    wanted = set(map(_folded, paths.values()))
    for key, folder, path in known:
        parts = _parts(shown_path(path))
        folded = _folded(parts)
        whole[folded].append(_File(key, folder, parts))
        for at in range(1, len(parts)):
            if folded[at:] in wanted:
                endings[folded[at:]].append(key)

    found: dict[str, tuple[_Parts, list[_File]]] = {}
    for named, parts in paths.items():
        folded = _folded(parts)
        if (start := next((at for at in range(len(parts)) if folded[at:] in whole), None)) is not None:
            files = whole[folded[start:]]
            files = [file for file in files if _is_named(file, folded[:start])] or files
            files = [file for file in files if file.root == root] or files
            found[named] = folded[:start], [file for file in files if file.parts == parts[start:]] or files
    leads = {lead for lead, _ in found.values()}

    def keys(path: str) -> list[int]:
        if path in found:
            # Where other rows show that the known folder ends earlier, `lost/1.jpg` is not the file `1.jpg`.
            lead, files = found[path]
            shorter = (lead[:length] for length in range(bool(_ABSOLUTE.match(path)), len(lead)))
            if _is_named(files[0], lead) or leads.isdisjoint(shorter):
                return [file.key for file in files]
        return endings.get(_folded(paths[path]), [])

    return {path: keys(path) for path in paths}


def _is_named(file: _File, lead: _Parts) -> bool:
    """Whether the folders written before a path end with the known one's name."""
    return lead[-1:] == _folded(_parts(shown_path(file.root))[-1:])


def _parts(path: str) -> _Parts:
    composed = unicodedata.normalize("NFC", path).replace("\\", "/")
    return tuple(part for part in composed.split("/") if part not in ("", "."))


def _folded(parts: _Parts) -> _Parts:
    return tuple(part.casefold() for part in parts)
