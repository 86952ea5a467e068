"""Blocks: the immutable pieces of the index of details, in memory or as mapped files that processes share."""

import logging
import secrets
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from likelens.app.index.local.files import checksum
from likelens.app.storage.queries.content.regions import DetailRow
from likelens.core.arrays import Indices
from likelens.core.details.background import sample_hashes
from likelens.core.details.codes import Records, parse
from likelens.core.keypoints.inverted_file import InvertedFile

log = logging.getLogger(__name__)

_MANIFEST = "manifest.json"
_BY_ROW, _INVERTED = ("keys", "changes", "hashes", "records"), ("starts", "entries", "rows")


@dataclass(frozen=True, eq=False)
class Block:
    """The details of some images, each as one change wrote it."""

    keys: Indices
    changes: Indices
    hashes: Indices
    records: Records
    keypoints: InvertedFile

    @classmethod
    def of(cls, rows: Sequence[DetailRow], width: int) -> "Block":
        """Build a block from the database's rows, whose vectors have this length."""
        keys, changes = np.array([row[:2] for row in rows], np.int64).reshape(-1, 2).T.copy()
        records = parse(b"".join(row.vectors for row in rows), width)
        return cls(
            keys,
            changes,
            sample_hashes(records),
            records,
            InvertedFile.build([row.keypoints for row in rows]),
        )

    def followed_by(self, other: "Block") -> "Block":
        """Join two blocks in memory."""
        keys, changes, hashes, records = (
            np.concatenate([vars(self)[name], vars(other)[name]]) for name in _BY_ROW
        )
        return Block(keys, changes, hashes, records, InvertedFile.join([self.keypoints, other.keypoints]))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """List the arrays to store."""
        return {name: vars(self)[name] for name in _BY_ROW} | {
            name: vars(self.keypoints)[name] for name in _INVERTED
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]]) -> "Block":
        """Read the result of `to_arrays`."""
        keys, changes, hashes, records = (arrays[name] for name in _BY_ROW)
        return cls(
            keys, changes, hashes, records, InvertedFile(len(keys), *(arrays[name] for name in _INVERTED))
        )


def stored_blocks(folder: Path) -> list[Path]:
    """List the folders of an index's blocks."""
    return sorted(manifest.parent for manifest in folder.glob(f"block-*/{_MANIFEST}"))


def store(folder: Path, block: Block) -> Path:
    """Write a block, and return its folder. The caller holds the index's lock."""
    building = folder / "building"
    discard(building)  # left by a process that was killed
    building.mkdir()
    try:
        for name, array in block.to_arrays().items():
            np.save(building / name, array, allow_pickle=False)
        (building / _MANIFEST).write_bytes(
            orjson.dumps({each.name: checksum(each) for each in building.iterdir()})
        )
        return building.rename(folder / f"block-{secrets.token_hex(8)}")
    finally:
        discard(building)


def read(path: Path) -> Block | None:
    """Map a stored block into memory. None if its files are damaged or missing."""
    try:
        sums = orjson.loads((path / _MANIFEST).read_bytes())
        if all(checksum(path / name) == expected for name, expected in sums.items()):
            return Block.from_arrays(
                {Path(name).stem: np.asarray(np.load(path / name, "r")) for name in sums}
            )
    except (OSError, ValueError, KeyError):
        pass
    log.warning("A part of the index of details is damaged or missing")
    return None


def discard(path: Path) -> None:
    """Delete a block's files. A process that has them mapped can go on using them."""
    shutil.rmtree(path, ignore_errors=True)
