"""Finding files by their paths as people write them in tables."""

import math
import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, TypeAlias

from likelens.core.errors import BadInput
from likelens.core.tabular.tables import Table, read_table

_PATH_TITLES = ("path", "file", "filename", "file name", "filepath", "file path", "image", "image path")
_Parts: TypeAlias = tuple[str, ...]
_ABSOLUTE = re.compile(r"[\\/~]|\w+:[\\/]")


class _File(NamedTuple):
    key: int | None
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


def read_file_table(
    data: bytes, name: str, column: str | None = None, encoding: str | None = None
) -> tuple[Table, int]:
    """Read a table with a row for each file, and find the position of its `column` of paths, or of a usual one."""
    table = read_table(data, name, any_of=[column] if column else _PATH_TITLES, encoding=encoding)
    found = table.find(*[column] if column else _PATH_TITLES)
    try:
        return table, table.position(column or "path") if found is None else found
    except BadInput as error:
        raise BadInput(f"{error} Name the column of paths with --path-column.") from None


def match_files(
    known: Iterable[tuple[int | None, bytes, bytes]], written: Iterable[str], root: bytes | None = None
) -> dict[str, list[int]]:
    """Find the keys that fit each written path best. More than one means that it is ambiguous.

    `known` gives each file's key, its folder, and its path within that. A file without a key takes no row, and
    keeps its own from going to another. Takes backslashes, `./`, any letter case, the end of a path alone, and
    folders before the known one if they name it. With `root`, a file of another folder fits only a path that
    names that folder.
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
            if key is not None and folded[at:] in wanted and root in (None, folder):
                endings[folded[at:]].append(key)

    @cache
    def folders_named_by(prefix: _Parts, is_absolute: bool) -> dict[bytes, float]:
        """Find the known folders that `prefix` names best; of those, `root` or one around it."""
        fits = {folder: fit for folder in roots if (fit := _fit(prefix, folder, is_absolute)) is not None}
        best = {folder: fit for folder, fit in fits.items() if fit == max(fits.values())}
        enclosing = [folder for folder in best if root and is_within(root, folder)]
        return {max(enclosing): best[max(enclosing)]} if enclosing else best

    found: dict[str, tuple[_Parts, list[_File]]] = {}
    claims: dict[bytes, dict[_Parts, float]] = defaultdict(dict)  # the absolute paths that may be each folder
    for named, parts in paths.items():
        folded, is_absolute = _folded(parts), bool(_ABSOLUTE.match(named))
        for start in range(len(parts)):
            files = whole.get(folded[start:], [])
            fits = folders_named_by(parts[:start], is_absolute) if files else {}
            if files := [file for file in files if file.root in fits]:
                found[named] = (
                    folded[:start],
                    [file for file in files if file.parts == parts[start:]] or files,
                )
                if is_absolute:
                    claims[files[0].root][folded[:start]] = fits[files[0].root]
                break

    @cache
    def is_contested(prefix: _Parts, folder: bytes) -> bool:
        """Tell whether other rows have another path for the folder, which fits it as well or better."""
        own = claims[folder].get(prefix, math.inf)
        return own < len(prefix) and any(fit >= own and p != prefix for p, fit in claims[folder].items())

    def keys(path: str) -> list[int]:
        if path in found:
            prefix, files = found[path]
            return [f.key for f in files if f.key is not None and not is_contested(prefix, f.root)]
        ending = endings.get(_folded(paths[path]), [])
        is_left_out = ending and any(os.path.lexists(_local(r).joinpath(*paths[path])) for r in own_roots)
        return [] if is_left_out or _ABSOLUTE.match(path) else ending

    own_roots = roots if root is None else {root}
    return {path: keys(path) for path in paths}


def _fit(prefix: _Parts, folder: bytes, is_absolute: bool) -> float | None:
    """Score how well the folders written before a path name a known folder. None if they name another.

    An absolute path may be that of another machine, so it need only end like the folder.
    """
    if not is_absolute and prefix[-1:] != ("..",):
        prefix = tuple(part for part in prefix if part != "..")
    written, real = _folded(prefix), _folded(_parts(shown_path(folder)))
    depth, here = _shared_depth(written, real), Path("/", *prefix)
    if is_absolute and prefix and (written == real or os.path.isdir(here)):  # noqa: PTH112  (never raises)
        return math.inf if written == real or here.resolve() == _local(folder) else None
    if depth == len(written) or depth == len(real) > 0:
        return depth
    if not (is_absolute and depth) or set(written[:-depth]) & set(real[:-depth]):
        return None  # the last: two branches of one tree, such as photos/2023/raw and photos/2024/raw
    beside = _local(folder).joinpath(*[".."] * (depth + 1), *prefix[-depth - 1 :])
    return None if os.path.isdir(beside) else depth  # noqa: PTH112


def _local(folder: bytes) -> Path:
    return Path(os.fsdecode(folder))


def _shared_depth(one: _Parts, other: _Parts) -> int:
    """Count the parts in which two paths end alike."""
    return sum(takewhile(bool, map(str.__eq__, reversed(one), reversed(other))))


def _parts(path: str) -> _Parts:
    composed = posixpath.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))
    return tuple(part for part in composed.split("/") if part not in ("", "."))


def _folded(parts: _Parts) -> _Parts:
    return tuple(part.casefold() for part in parts)
