"""Finding the sidecars of pictures among a folder's files, and reading them: XMP, and Google Takeout's JSON."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import orjson

from likelens.core.descriptions.fields import Fields, fields, merged
from likelens.core.descriptions.tags import MAX_BLOCK_BYTES
from likelens.core.descriptions.xmp import read_xmp
from likelens.core.errors import BadInput
from likelens.core.tabular.paths import shown_path

_SUPPLEMENTAL = {f".{'supplemental-metadata'[:length]}" for length in range(22)}
"""Takeout cuts a long name anywhere."""
_MIN_CUT_NAME = 40
_MAX_CANDIDATES = 8
_COUNTER = re.compile(r"\(\d{1,4}\)$")
_EDITED = re.compile(
    "-(edited|effects|bearbeitet|bewerkt|edytowane|modificato|modifié|editado|editat|ha editado|redigerad|"
    "redigeret|redigert|muokattu|upraveno|измененный|編集済み|수정됨|已修改|已編輯)$"
)
_MAX_ZONE = timedelta(hours=14)


def find_sidecars(paths: Collection[bytes]) -> dict[bytes, list[bytes]]:
    """Find the sidecars of each file that has any, in their order of precedence. Only names are compared."""
    is_sidecar = re.compile(rb"\.(xmp|json)", re.IGNORECASE).fullmatch
    folders: dict[bytes, _Folder] = defaultdict(_Folder)
    others = []
    for path in paths:
        if is_sidecar(path, path.rfind(b".")):
            folder, _, name = path.rpartition(b"/")
            folders[folder].add(path, _folded(name))
        else:
            others.append(path)
    found = {}
    for path in others if folders else ():
        folder, _, name = path.rpartition(b"/")
        if folder in folders and (sidecars := folders[folder].sidecars_of(path, _folded(name))):
            found[path] = sidecars
    return found


class _Folder:
    """One folder's sidecars, by the name that they describe."""

    def __init__(self) -> None:
        self.xmp: dict[str, list[bytes]] = {}
        self.json: dict[tuple[str, str], list[bytes]] = {}
        """By the name and the counter that Takeout gives the second file of that name, such as "(1)"."""
        self.stems: dict[tuple[str, str], bytes] = {}
        """The same without the picture's suffix, which an edit of a HEIC does not share."""
        self.cut: dict[str, list[bytes]] = {}
        """Those whose name may be only the start of the picture's."""

    def add(self, path: bytes, name: str) -> None:
        name, _, suffix = name.rpartition(".")
        if suffix == "xmp":
            self.xmp.setdefault(name, []).append(path)
            return
        name, counter = _split_counter(name)
        if name[(dot := name.rfind(".")) :] in _SUPPLEMENTAL:
            name = name[:dot]
        self.json.setdefault((name, counter), []).append(path)
        self.stems[name.rpartition(".")[0], counter] = path
        if len(name) >= _MIN_CUT_NAME:
            self.cut.setdefault(name, []).append(path)

    def sidecars_of(self, path: bytes, name: str) -> list[bytes]:
        stem = name.rpartition(".")[0] or name
        found = [_closest(path, self.xmp[key]) for key in dict.fromkeys((name, stem)) if key in self.xmp]
        return found + self._takeout(path, name, stem) if self.json else found

    def _takeout(self, path: bytes, name: str, stem: str) -> list[bytes]:
        if exact := self.json.get((name, "")):
            return [_closest(path, exact)]
        suffix, (plain, counter) = name[len(stem) :], _split_counter(stem)
        unedited = _EDITED.sub("", plain)
        original = _split_counter(unedited + counter)
        for base, number in ((plain, counter), (unedited + counter, ""), original):
            if each := self.json.get((base + suffix, number)) or self.json.get((base, number)):
                return [_closest(path, each)]
        if unedited != plain and original in self.stems:
            return [self.stems[original]]
        whole = unedited + suffix
        for length in range(len(whole), _MIN_CUT_NAME - 1, -1):
            if alike := self.cut.get(whole[:length]):
                own = self.json.get((whole[:length], counter), [])
                # Other pictures may start alike, and then only the title within tells whose it is.
                return own if counter else list(dict.fromkeys(own + sorted(alike)))[:_MAX_CANDIDATES]
        return []


def read_sidecar(path: bytes, data: bytes, picture: bytes, embedded: Mapping[str, Any]) -> Fields:
    """Read a sidecar of the file `picture`, which itself says `embedded`. JSON of other programs says nothing."""
    is_xmp = path.lower().endswith(b".xmp")
    if len(data) > MAX_BLOCK_BYTES:
        raise BadInput(f"The sidecar is larger than {MAX_BLOCK_BYTES >> 20} MiB.")
    if is_xmp:
        found, created = read_xmp(data)
        return found if "taken" in embedded else merged([found, created])
    try:
        document = orjson.loads(data.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise BadInput(f"The sidecar is not JSON: {error}.") from error
    if not isinstance(document, dict) or not _is_about(document, picture):
        return {}
    caption = document.get("description")
    return fields(
        caption=[caption] if isinstance(caption, str) else [],
        taken=_takeout_time(document, embedded.get("taken")),
    )


def _is_about(document: Mapping[str, Any], picture: bytes) -> bool:
    """Tell whether Takeout wrote this, and for this picture. Its `title` is the file's name before any cut."""
    title = document.get("title")
    stem = _split_counter(_folded(picture.rpartition(b"/")[2]).rpartition(".")[0])[0]
    letters = "".join(filter(str.isalnum, _EDITED.sub("", stem)))
    titled = "".join(filter(str.isalnum, _folded(title.encode()))) if isinstance(title, str) else ""
    if titled and len(stem) >= _MIN_CUT_NAME and not titled.startswith(letters):
        return False
    return (
        "photoTakenTime" in document
        or "creationTime" in document
        or (titled.startswith(letters) and bool(titled))
    )


def _takeout_time(document: Mapping[str, Any], own: str | None) -> list[str]:
    """Give the time taken, in UTC, unless it is the picture's `own` time in another zone."""
    try:
        time = datetime(1970, 1, 1) + timedelta(seconds=int(document["photoTakenTime"]["timestamp"]))
    except (LookupError, OverflowError, TypeError, ValueError):
        return []
    with suppress(ValueError):
        apart = abs(time - datetime.fromisoformat(own or ""))
        if apart <= _MAX_ZONE and (apart.total_seconds() + 1) % 900 <= 2:
            return []
    return [time.isoformat()] if time != datetime(1970, 1, 1) else []


def _folded(name: bytes) -> str:
    return name.decode().lower() if name.isascii() else shown_path(name).casefold()


def _split_counter(name: str) -> tuple[str, str]:
    found = _COUNTER.search(name) if name.endswith(")") else None
    return (name[: found.start()], found[0]) if found else (name, "")


def _closest(picture: bytes, sidecars: list[bytes]) -> bytes:
    """Choose among names that differ in their letter case, or in how much of Takeout's ending they have."""
    if len(sidecars) == 1:
        return sidecars[0]
    return max(sidecars, key=lambda path: (sum(map(int.__eq__, path, picture)), len(path), path))
