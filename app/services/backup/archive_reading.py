"""Reading an archive. Nothing in it is trusted: what comes out can be stored, and searched afterwards."""

import re
from collections.abc import Container, Iterable, Iterator
from itertools import islice
from typing import BinaryIO, NamedTuple

import orjson
from pydantic import ValidationError

from likelens.app import limits
from likelens.app.schemas.inputs import describe_faults
from likelens.app.services.backup import archive_records as types
from likelens.app.services.backup.archive_checks import ArchiveChecker, require
from likelens.app.services.backup.archive_file import Damaged, members, verify
from likelens.app.services.images.pictures import hash_of
from likelens.app.storage.files.blobs import Kind, thumbnail_name
from likelens.core.errors import BadInput
from likelens.core.learning.space.transform import is_outdated

_TABLES = {name: table for table, name in types.MEMBER_NAMES.items()}
_RECORDS_NAME = re.compile(rf"records/\d+-({'|'.join(_TABLES)})\.jsonl")


class Records(NamedTuple):
    """A member that holds records of one table."""

    table: str
    records: list[types.Record]
    source: BinaryIO
    """From which `parse` reads them again."""


class StoredFile(NamedTuple):
    """A member that holds an original or a thumbnail."""

    kind: Kind
    sha256: str
    source: BinaryIO


def read_manifest(file: BinaryIO) -> types.Manifest:
    """Read the manifest, and verify the checksum of the whole archive."""
    try:
        name, size, content = next(members(file))
        head = (
            orjson.loads(content.read(size)) if name == types.MANIFEST and size <= limits.BODY_BYTES else None
        )
    except (Damaged, StopIteration, orjson.JSONDecodeError):
        head = None
    if not isinstance(head, dict) or head.get("format") != types.FORMAT:
        raise Damaged(
            "it is no archive that `likelens export` wrote, or it is damaged, cut short or compressed"
        )
    if type(head.get("version")) is int and head["version"] > types.VERSION:
        raise Damaged(
            f"it has format {head['version']}, and this likelens reads up to {types.VERSION}. Upgrade it"
        )
    verify(file)
    try:
        return types.Manifest.model_validate(head)
    except ValidationError as error:
        raise Damaged(f"in its manifest, {describe_faults(error.errors()).rstrip('.')}") from error


def read_contents(file: BinaryIO, manifest: types.Manifest) -> Iterator[Records | StoredFile]:
    """Give everything after the manifest. `Damaged` may be raised at any point, and also after the last item."""
    checker = ArchiveChecker(manifest)
    expected: dict[str, tuple[Kind, str]] = {}
    for name, size, content in islice(members(file), 1, None):
        table = _table_of(name)
        require(table or name in expected, f"it has the unexpected member {name!r}")
        most = limits.ARCHIVE_RECORDS_BYTES if table else limits.FILE_BYTES
        require(size <= most, f"its member {name} has {size:,} bytes, and the limit is {most:,}")
        if not table:
            kind, sha256 = expected[name]
            require(kind != "originals" or hash_of(content) == sha256, f"{name} has other bytes than it says")
            yield StoredFile(kind, sha256, content)
            continue
        try:
            records = parse(table, content)
            if isinstance(records[0], types.TransformRecord) and is_outdated(records[0].model):
                continue
            checker.add(records)
        except BadInput as error:
            raise Damaged(f"in {name}, {str(error).rstrip('.')}") from error
        expected = files_of(records)
        yield Records(table, records, content)
    checker.finish()


def key_range_of(file: BinaryIO, names: Container[str]) -> tuple[int, int]:
    """Find the lowest and the highest image key of some of an archive's collections, or zeros."""
    keys, is_wanted = list[int](), False
    for name, size, content in members(file):
        table = size <= limits.ARCHIVE_RECORDS_BYTES and _table_of(name)
        if table == "collections" or (table == "images" and is_wanted):
            records = parse(str(table), content)
            if isinstance(records[0], types.CollectionRecord):
                is_wanted = records[0].name in names
            elif own := [record.key for record in records if isinstance(record, types.ImageRecord)]:
                keys += min(own), max(own)
    return min(keys, default=0), max(keys, default=0)


def _table_of(member: str) -> str | None:
    """Name the table whose records a member holds, or give None for any other member."""
    match = _RECORDS_NAME.fullmatch(member)
    return _TABLES[match[1]] if match else None


def parse(table: str, source: BinaryIO) -> list[types.Record]:
    """Parse and validate the records of one member."""
    source.seek(0)
    try:
        records = [types.RECORD_TYPES[table].model_validate_json(line) for line in source]
    except ValidationError as error:
        raise Damaged(describe_faults(error.errors())) from error
    require(records, "there are no records")
    return records


def files_of(records: Iterable[types.Record]) -> dict[str, tuple[Kind, str]]:
    """List the members that may follow. Only these, and never a member's own name, say where a file is stored."""
    files: dict[str, tuple[Kind, str]] = {}
    for image in records:
        if isinstance(image, types.ImageRecord) and image.sha256 and not image.soft_deleted:
            name = thumbnail_name(image.sha256, image.page)
            files[f"thumbnails/{name}"] = "thumbnails", name
            if image.path is None:
                files[f"originals/{image.sha256}"] = "originals", image.sha256
    return files
