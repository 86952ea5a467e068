"""Finding files by their paths as people write them in tables."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import takewhile
from typing import NamedTuple, TypeAlias

from likelens.core.tabular.tables import Table, read_table

_PATH_TITLES = ("path", "file", "filename", "file name", "filepath", "file path", "image", "image path")
_Parts: TypeAlias = tuple[str, ...]
_ABSOLUTE = re.compile(r"[\\/~]|\w+:[\\/]")


class _File(NamedTuple):
    key: int
    root: bytes
    parts: _Parts


def shown_path(path: bytes) -> str:
    """Turn a path into text for display and matching: valid Unicode, in composed form."""
    return unicodedata.normalize("NFC", path.decode(errors="replace"))


def join_path(folder: bytes, path: bytes) -> bytes:
    """Append a relative path to a folder."""
    return folder.rstrip(b"/") + b"/" + path


def is_within(path: bytes, folder: bytes) -> bool:
    """Tell whether a path is a folder or lies in it. Both are absolute and free of links."""
    return path == folder or path.startswith(join_path(folder, b""))


def read_file_table(data: bytes, name: str) -> tuple[Table, int]:
    """Read a table with a row for each file, and find the position of the column of paths."""
    table = read_table(data, name)
    if table.find(*_PATH_TITLES) is None:
        table = read_table(data, name, columns=["path"])
    return table, table.find(*_PATH_TITLES) or 0


def match_files(
    known: Iterable[tuple[int, bytes, bytes]], written: Iterable[str], root: bytes | None = None
) -> dict[str, list[int]]:
    """Find the keys that fit each written path best. More than one means that it is ambiguous.

    `known` gives each file's key, its folder, and its path within that.
    Takes backslashes, `./`, any letter case, folders before the known one, and the end of a path alone.
    With `root`, a file of another folder fits only a path that names that folder.
    """
    whole: dict[_Parts, list[_File]] = defaultdict(list)
    endings: dict[_Parts, list[int]] = defaultdict(list)
    paths = {path: _parts(path) for path in written}
    wanted = set(map(_folded, paths.values()))
    roots = set() if root is None else {root}
    for key, folder, path in known:
        roots.add(folder)
        parts = _parts(shown_path(path))
        folded = _folded(parts)
        whole[folded].append(_File(key, folder, parts))
        for at in range(1, len(parts)):
            if folded[at:] in wanted and root in (None, folder):
                endings[folded[at:]].append(key)

    @cache
    def folders_named_by(prefix: _Parts) -> set[bytes]:
        """Find the known folders that end most like `prefix`; of those, `root` or one around it."""
        depths = {folder: _shared_depth(prefix, folder) for folder in roots}
        deepest = max(depths.values())
        best = {folder for folder, depth in depths.items() if depth == deepest}
        enclosing = [folder for folder in best if root and is_within(root, folder)]
        return {max(enclosing)} if enclosing else best

    found: dict[str, tuple[_Parts, list[_File]]] = {}
    for named, parts in paths.items():
        folded = _folded(parts)
        for start in range(len(parts)):
            prefix, rest = folded[:start], folded[start:]
            if files := [file for file in whole.get(rest, ()) if file.root in folders_named_by(prefix)]:
                found[named] = prefix, [file for file in files if file.parts == parts[start:]] or files
                break
    prefixes = {prefix for prefix, _ in found.values()}

    def keys(path: str) -> list[int]:
        if path in found:
            # Where other rows show that the known folder ends earlier, `lost/1.jpg` is not the file `1.jpg`.
            prefix, files = found[path]
            shorter = (prefix[:length] for length in range(bool(_ABSOLUTE.match(path)), len(prefix)))
            if _shared_depth(prefix, files[0].root) or prefixes.isdisjoint(shorter):
                return [file.key for file in files]
        return endings.get(_folded(paths[path]), [])

    return {path: keys(path) for path in paths}


def _shared_depth(prefix: _Parts, root: bytes) -> int:
    """Count how many of the folders written before a path are the last ones of `root`."""
    pairs = zip(reversed(prefix), reversed(_folded(_parts(shown_path(root)))), strict=False)
    return sum(takewhile(bool, (written == real for written, real in pairs)))


def _parts(path: str) -> _Parts:
    composed = unicodedata.normalize("NFC", path).replace("\\", "/")
    return tuple(part for part in composed.split("/") if part not in ("", "."))


def _folded(parts: _Parts) -> _Parts:
    return tuple(part.casefold() for part in parts)
