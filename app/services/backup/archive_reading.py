"""Reading an archive. Nothing in it is trusted: what comes out can be stored, and searched afterwards."""

import re
from array import array
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import numpy as np
import orjson
from pydantic import ValidationError

from likelens.app import limits
from likelens.app.schemas.inputs import describe_faults
from likelens.app.services.backup.archive_file import Damaged, members, verify
from likelens.app.services.backup.archive_records import (
    FORMAT,
    IMAGE_KEYS,
    KINDS,
    MANIFEST,
    MEMBER_NAMES,
    VERSION,
    Manifest,
)
from likelens.app.services.images.pictures import hash_of
from likelens.app.services.validation import is_valid_lens, is_valid_transform, is_valid_vector
from likelens.app.storage.files.blobs import Kind
from likelens.app.storage.queries.collections import DEFAULT_LENS
from likelens.core.errors import BadInput
from likelens.core.layout import EMBEDDING, Layout

Rows: TypeAlias = list[dict[str, Any]]

_KIND_OF = {name: kind for kind, name in MEMBER_NAMES.items()}
_RECORDS = re.compile(rf"records/\d+-({'|'.join(_KIND_OF)})\.jsonl")


class Records(NamedTuple):
    kind: str
    rows: Rows
    source: BinaryIO
    """From which `parse` reads the rows again."""


class StoredFile(NamedTuple):
    kind: Kind
    sha256: str
    source: BinaryIO


def read_manifest(file: BinaryIO) -> Manifest:
    """Also verifies the checksum of the whole archive."""
    try:
        name, size, content = next(members(file))
        head = orjson.loads(content.read(size)) if name == MANIFEST and size <= limits.BODY_BYTES else None
    except (Damaged, StopIteration, orjson.JSONDecodeError):
        head = None
    if not isinstance(head, dict) or head.get("format") != FORMAT:
        raise Damaged(
            "it is no archive that `likelens export` wrote, or it is damaged, cut short or compressed"
        )
    if type(head.get("version")) is int and head["version"] > VERSION:
        raise Damaged(f"it has format {head['version']}, and this likelens reads up to {VERSION}. Upgrade it")
    verify(file)
    try:
        return Manifest.model_validate(head)
    except ValidationError as error:
        raise Damaged(f"in its manifest, {describe_faults(error.errors()).rstrip('.')}") from error


def read_contents(file: BinaryIO, manifest: Manifest) -> Iterator[Records | StoredFile]:
    """Everything after the manifest. `Damaged` may be raised at any point, and also after the last item."""
    left, current = dict(manifest.collections), None
    wanted: dict[str, tuple[Kind, str]] = {}
    found = members(file)
    next(found)
    for name, size, content in found:
        table = _table_of(name)
        _require(table or name in wanted, f"it has the unexpected member {name!r}")
        most = limits.ARCHIVE_RECORDS_BYTES if table else limits.FILE_BYTES
        _require(size <= most, f"its member {name} has {size:,} bytes, and the limit is {most:,}")
        if not table:
            kind, sha256 = wanted[name]
            _require(
                kind != "originals" or hash_of(content) == sha256, f"{name} has other bytes than it says"
            )
            yield StoredFile(kind, sha256, content)
            continue
        try:
            rows = parse(table, content)
            if table == "collections":
                _require(len(rows) == 1 and rows[0]["name"] in left, "the manifest lists no such collection")
                if current:
                    current.finish()
                current = _Collection(manifest, left.pop(rows[0]["name"]), **rows[0])
            elif table != "keys":
                if current is None:
                    raise Damaged("it belongs to no collection")
                current.add(table, rows)
        except BadInput as error:
            raise Damaged(f"in {name}, {str(error).rstrip('.')}") from error
        wanted = files_of(rows) if table == "images" else {}
        yield Records(table, rows, content)
    if current:
        current.finish()
    _require(not left, f"it lacks the collections {', '.join(left)}")


def narrowed(file: BinaryIO, manifest: Manifest, names: Container[str]) -> Manifest:
    """With the first and last key of these collections alone."""
    keys, is_wanted = list[int](), False
    for name, size, content in members(file):
        kind = size <= limits.ARCHIVE_RECORDS_BYTES and _table_of(name)
        if kind == "collections":
            is_wanted = parse(kind, content)[0]["name"] in names
        elif kind == "images" and is_wanted:
            own = [row["key"] for row in parse(kind, content)]
            keys += min(own), max(own)
    return manifest.model_copy(update={"first_key": min(keys, default=0), "last_key": max(keys, default=0)})


def _table_of(member: str) -> str | None:
    """The table whose records a member holds, or None for any other member."""
    named = _RECORDS.fullmatch(member)
    return _KIND_OF[named[1]] if named else None


def parse(kind: str, source: BinaryIO) -> Rows:
    source.seek(0)
    try:
        rows = [vars(KINDS[kind].model_validate_json(line)) for line in source]
    except ValidationError as error:
        raise Damaged(describe_faults(error.errors())) from error
    _require(rows, "there are no records")
    return rows


def files_of(images: Rows) -> dict[str, tuple[Kind, str]]:
    """The members that may follow. Only these, and never a member's own name, say where a file is stored."""
    images = [row for row in images if not row["shelved"]]
    files: list[tuple[Kind, str]] = [("thumbnails", row["sha256"]) for row in images if row["sha256"]]
    files += [("originals", row["sha256"]) for row in images if row["sha256"] and row["path"] is None]
    return {f"{kind}/{sha256}": (kind, sha256) for kind, sha256 in files}


@dataclass
class _Collection:
    """What the records of one collection have defined so far, for later ones to refer to."""

    manifest: Manifest
    size: int
    name: str
    features: str
    layout: Layout
    vector_writes: int
    created: float
    keys: "array[int]" = field(default_factory=lambda: array("q"))
    shelved: int = 0
    defined: dict[str, dict[Any, dict[str, Any] | None]] = field(
        default_factory=lambda: {"folder_id": {}, "lens_id": {}, "search_id": {}}
    )
    usable_versions: set[tuple[int, int]] = field(default_factory=set)

    def add(self, kind: str, rows: Rows) -> None:
        for name, known in self.defined.items():
            if name in rows[0]:
                _require({row[name] for row in rows} - {None} <= known.keys(), f"a {name} refers to nothing")
        for name in (IMAGE_KEYS - {"key"}) & rows[0].keys():
            _require(np.isin([row[name] for row in rows], self.keys).all(), f"a {name} refers to no image")
        for row in rows:
            self._check(kind, row)
            if name := {"folders": "folder_id", "lenses": "lens_id", "searches": "search_id"}.get(kind, ""):
                _require(row["id"] not in self.defined[name], f"the id {row['id']!r} is given twice")
                self.defined[name][row["id"]] = dict(row) if kind == "lenses" else None

    def _check(self, kind: str, row: dict[str, Any]) -> None:
        layout = self.layout
        if kind == "images":
            first, last = self.manifest.first_key, self.manifest.last_key
            _require(0 < first <= row["key"] <= last, "a key lies outside those of the manifest")
            _require((row["sha256"] is None) == (self.features == "vectors"), "an image is of the wrong kind")
            is_valid = row["shelved"] or is_valid_vector(row["vector"], layout.width)
            _require(is_valid, f"the vector of {row['id']!r} is damaged")
            self.shelved += row["shelved"]
            self.keys.append(row["key"])
        elif kind == "transforms":
            _require(is_valid_transform(row["model"], layout), "the frame is damaged")
        elif kind == "lens_versions":
            lens = self.defined["lens_id"][row["lens_id"]] or {}
            _require(row["version"] <= lens["latest"], "a version is later than its lens's latest")
            if row["space"] == layout.space:
                _require(is_valid_lens(row["model"], layout), f"the lens {lens['name']!r} is damaged")
                self.usable_versions.add((row["lens_id"], row["version"]))
        elif kind == "searches" and row["space"] == layout.space:
            embedding = next((group.size for group in layout.groups if group.name == EMBEDDING), -1)
            for stored, width in ((row["vector"], layout.width), (row["direction"], embedding)):
                _require(stored is None or is_valid_vector(stored, width), "a query's vector is damaged")

    def finish(self) -> None:
        count = len(self.keys) - self.shelved
        lenses = [lens for lens in self.defined["lens_id"].values() if lens]
        _require(count == self.size, f"{self.name!r} has {count:,} images instead of {self.size:,}")
        _require(any(lens["name"] == DEFAULT_LENS for lens in lenses), f"{self.name!r} has no default lens")
        for lens in lenses:
            is_there = not lens["live"] or (lens["id"], lens["live"]) in self.usable_versions
            _require(is_there, f"the live version of the lens {lens['name']!r} is missing")


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise Damaged(fault)
