"""Writing a streamed export to a file or into a folder: all or nothing, and never over a user's files."""

import filecmp
import io
import json
import os
import secrets
import shutil
import tarfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from likelens.app.client.errors import BadRequest, ClientError, Conflict
from likelens.app.schemas.exports import SKIPPED

_STAGING = ".likelens-unfinished"


def save_file(pieces: Iterator[bytes], path: Path, overwrite: bool) -> None:
    """Write a file under another name, and rename it once it is whole. One with the same bytes may be there."""
    unfinished = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.part")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with unfinished.open("xb") as file:
            file.writelines(pieces)
        if os.path.lexists(path) and not overwrite and not _is_same(unfinished, path):
            raise Conflict(f"{path} is there already. Choose another name, or ask to overwrite it.", 409)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def save_folders(pieces: Iterator[bytes], folder: Path, links: bool) -> dict[str, Any]:
    """Unpack a tar stream of class folders, and return the number of pictures in each and the skipped images.

    The folder may hold some of the same export already. Anything else in a class would spoil the data set, and is
    not ours to delete, so then nothing is written.
    """
    if folder.exists() and not folder.is_dir():
        raise Conflict(f"{folder} is a file. Choose another name for the folder.", 409)
    staging, was_there = folder / _STAGING, folder.exists()
    shutil.rmtree(staging, ignore_errors=True)  # what a killed export left
    others = {
        path.relative_to(folder).as_posix() for path in folder.glob("*/*") if not path.name.startswith(".")
    }
    classes: Counter[str] = Counter()
    skipped = []
    try:
        staging.mkdir(parents=True)
        for member, content in _members(pieces):
            if member.name == SKIPPED and content:
                skipped = json.load(content)
                continue
            _unpack(member, content, staging, links)
            classes[member.name.partition("/")[0]] += 1
            if member.name in others and _is_same(staging / member.name, folder / member.name):
                others.remove(member.name)
                (staging / member.name).unlink()
        blocked = [name for name in classes if (folder / name).is_symlink() or (folder / name).is_file()]
        if spoiling := [*others, *blocked]:
            raise Conflict(
                f"{folder} holds {min(spoiling)!r}, which is no part of this export. Nothing was changed. "
                "Choose a new folder.",
                409,
            )
        for name in classes:
            (folder / name).mkdir(exist_ok=True)
            for path in (staging / name).iterdir():
                path.rename(folder / name / path.name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        if not was_there and folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
    return {"classes": dict(sorted(classes.items())), "skipped": skipped}


def _unpack(member: tarfile.TarInfo, content: Any, staging: Path, links: bool) -> None:
    parts = member.name.split("/")
    is_safe = len(parts) == 2 and all(
        PureWindowsPath(part).name == part and part[:1] not in "." for part in parts
    )
    if not is_safe or not (content or (links and member.issym())):
        raise ClientError(f"The export holds {member.name!r}, which likelens would not write.")
    path = staging / member.name
    path.parent.mkdir(exist_ok=True)
    if content:
        with path.open("xb") as file:
            shutil.copyfileobj(content, file)
    elif Path(member.linkname).is_file():
        path.symlink_to(member.linkname)
    else:
        raise BadRequest(
            f"A link to {member.linkname} would lead nowhere on this machine. Export copies.", 422
        )


def _members(pieces: Iterator[bytes]) -> Iterator[tuple[tarfile.TarInfo, Any]]:
    with tarfile.open(fileobj=io.BufferedReader(_Reader(pieces)), mode="r|", encoding="utf-8") as archive:
        while member := archive.next():
            yield member, archive.extractfile(member) if member.isfile() else None
            vars(archive)["members"].clear()  # which would grow with every file


class _Reader(io.RawIOBase):
    """A stream of pieces as a file."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._piece = filter(None, pieces), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (count := self._piece.readinto(buffer)):
            self._piece = io.BytesIO(next(self._pieces, b""))
        return count or self._piece.readinto(buffer)


def _is_same(new: Path, present: Path) -> bool:
    return present.is_file() and (new.samefile(present) or filecmp.cmp(new, present, shallow=False))
