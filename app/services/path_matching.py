"""Finding imported files by their paths as people write them in tables."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable


def shown_path(path: bytes) -> str:
    """A file's path as text: valid Unicode, composed, whatever the file system made of it."""
    return unicodedata.normalize("NFC", path.decode(errors="replace"))


class PathMatcher:
    """Takes backslashes, `./`, any letter case, folders before the imported one, and bare file names."""

    def __init__(self, files: Iterable[tuple[int, bytes]]) -> None:
        """`files` are keys with their paths, relative to the imported folder."""
        self._by_name: dict[str, dict[tuple[str, ...], list[tuple[int, tuple[str, ...]]]]] = defaultdict(dict)
        for key, path in files:
            parts = _parts(shown_path(path))
            self._by_name[parts[-1].casefold()].setdefault(_folded(parts), []).append((key, parts))

    def match(self, written: str) -> list[int]:
        """The keys that fit best. More than one means that the path is ambiguous."""
        parts = _parts(unicodedata.normalize("NFC", written))
        named = self._by_name.get(parts[-1].casefold(), {}) if parts else {}
        for start in range(len(parts)):
            if found := named.get(_folded(parts[start:])):
                return [key for key, own in found if own == parts[start:]] or [key for key, _ in found]
        ending = _folded(parts)
        return [key for path, found in named.items() if path[-len(ending) :] == ending for key, _ in found]


def _parts(path: str) -> tuple[str, ...]:
    return tuple(part for part in path.replace("\\", "/").split("/") if part not in ("", "."))


def _folded(parts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(part.casefold() for part in parts)
