"""Writing a streamed export to a file or into a folder: all or nothing, and never over a user's files."""

import filecmp
import io
import json
import os
import secrets
import shutil
import tarfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from likelens.app.client.errors import BadRequest, ClientError, Conflict
from likelens.app.schemas.exports import SKIPPED

_STAGING = ".likelens-unfinished"
_LISTING = ".likelens-export"
"""Lists the files that the last export wrote into a folder, which are the only ones that the next may remove."""
_OVERWRITE = "`--force` or `overwrite=True`"


def save_file(pieces: Iterator[bytes], path: Path, overwrite: bool) -> None:
    """Write a file under another name, and rename it once it is whole. One with the same bytes may be there."""
    unfinished = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.part")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with unfinished.open("xb") as file:
            file.writelines(pieces)
        if os.path.lexists(path) and not overwrite and not _is_same(unfinished, path):
            raise Conflict(
                f"{path} is there already. Choose another name, or replace it with {_OVERWRITE}.", 409
            )
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def save_folders(pieces: Iterator[bytes], folder: Path, links: bool, overwrite: bool) -> dict[str, Any]:
    """Unpack a tar stream of class folders, and return the number of pictures in each and the skipped images.

    The folder may hold some of the same export already. Anything else in a class would spoil the data set, so then
    nothing is written, unless an earlier export wrote it and `overwrite` allows removing it.
    """
    if folder.exists() and not folder.is_dir():
        raise Conflict(f"{folder} is a file. Choose another name for the folder.", 409)
    staging, was_there = folder / _STAGING, folder.exists()
    shutil.rmtree(staging, ignore_errors=True)  # what a killed export left
    outdated = {path.relative_to(folder).as_posix() for path in folder.glob("[!.]*/[!.]*")}
    names, skipped = [], []
    try:
        staging.mkdir(parents=True)
        for member, content in _members(pieces):
            if member.name == SKIPPED and content:
                skipped = json.load(content)
                continue
            _unpack(member, content, staging, links)
            names.append(member.name)
            if member.name in outdated and _is_same(staging / member.name, folder / member.name):
                outdated.remove(member.name)
                (staging / member.name).unlink()
        classes = Counter(name.partition("/")[0] for name in names)
        _check_removable(folder, outdated, classes, overwrite)
        if names:  # with the outdated ones, in case this is cut short
            (staging / _LISTING).write_text("\n".join([*names, *outdated]), "utf-8")
            (staging / _LISTING).replace(folder / _LISTING)
        for name in outdated:
            (folder / name).unlink()
            with suppress(OSError):  # torchvision refuses an empty class
                (folder / name).parent.rmdir()
        for name in classes:
            (folder / name).mkdir(exist_ok=True)
            for path in (staging / name).iterdir():
                path.rename(folder / name / path.name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        if not was_there and folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
    return {"classes": dict(sorted(classes.items())), "removed": len(outdated), "skipped": skipped}


def _check_removable(folder: Path, outdated: set[str], classes: Iterable[str], overwrite: bool) -> None:
    """Raise `Conflict` if a user's file is in the way, or without `overwrite` one of an earlier export."""
    listing = folder / _LISTING
    earlier = listing.read_text("utf-8").split("\n") if listing.is_file() else []
    touched = {*classes, *(name.partition("/")[0] for name in outdated)}
    blocked = {name for name in touched if (folder / name).is_symlink() or (folder / name).is_file()}
    if foreign := outdated.difference(earlier) | blocked:
        raise Conflict(
            f"{folder} holds {min(foreign)!r}, which no export wrote. Nothing was changed. Choose a new folder.",
            409,
        )
    if outdated and not overwrite:
        raise Conflict(
            f"{folder} holds {min(outdated)!r} from an earlier export, which is no part of this one. Nothing was "
            f"changed. Choose a new folder, or remove all such files with {_OVERWRITE}.",
            409,
        )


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
    if not present.is_file() or new.is_symlink() != present.is_symlink():
        return False
    return new.samefile(present) or filecmp.cmp(new, present, shallow=False)
