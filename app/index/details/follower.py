"""The index of a collection's details, which follows the database's log of changes.

New images gather in a block in memory. When there are many, and when a process starts, the stored blocks are compared
with the database: a row is alive if its image still has that change, and images without a live row go into new blocks.
So blocks need no order, and any of them may be deleted at any time.
"""

import threading
from pathlib import Path

import numpy as np
from filelock import FileLock

from likelens.app.cache import LruCache
from likelens.app.index.details import blocks
from likelens.app.index.details.blocks import Block
from likelens.app.index.details.snapshot import DetailSnapshot, Part
from likelens.app.index.transforms import changed_meanwhile
from likelens.app.storage.database import Connection, Database
from likelens.app.storage.queries.collections import Collection, find_again
from likelens.app.storage.queries.content.changes import backlog, removed_keys, resumable
from likelens.app.storage.queries.content.regions import details_of, image_versions
from likelens.core.arrays import Indices
from likelens.core.details.background import Background

MEMORY_ROWS = 4_096
"""Up to this many rows are kept only in memory."""
BLOCK_ROWS = 16_384
"""The most in a stored block. One with under half as many live rows is merged into the next that is written."""


class DetailIndex:
    """The region vectors of one collection in one space."""

    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._folder = database, folder
        self._backgrounds = LruCache[Background](1)
        self._loaded: DetailSnapshot | None = None
        self._advancing = threading.Lock()

    def snapshot(self, collection: Collection) -> DetailSnapshot:
        """Catch up to at least `collection.change`, and return a snapshot."""
        if self._loaded is None or self._loaded.change < collection.change:
            with self._advancing:
                if self._loaded is None or self._loaded.change < collection.change:
                    self._loaded = (
                        self._loaded and self._extended(collection, self._loaded)
                    ) or self._reconciled(collection)
        return self._loaded

    def _extended(self, collection: Collection, snapshot: DetailSnapshot) -> DetailSnapshot | None:
        """Add the latest changes to the block in memory, which is the last. None if they are too many or unknown."""
        after, in_memory = snapshot.change, len(snapshot.parts[-1].alive)
        with self._database.snapshot() as connection:
            change = _latest_change(connection, collection)
            if (
                not resumable(connection, collection, after)
                or in_memory + backlog(connection, collection, after) > MEMORY_ROWS
            ):
                return None
            written, _ = image_versions(connection, collection, after)
            new = _read(connection, collection, written)
            outdated = np.concatenate([written, removed_keys(connection, collection, after)])
        *stored, last = (part.without(outdated) for part in snapshot.parts)
        last = Part(last.block.followed_by(new), np.append(last.alive, np.ones(len(new.keys), bool)))
        return DetailSnapshot(change, (*stored, last), self._backgrounds)

    def _reconciled(self, collection: Collection) -> DetailSnapshot:
        """Use what is stored, and read the rest from the database."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder / "lock"), self._database.snapshot() as connection:
            change = _latest_change(connection, collection)
            parts, missing = self._stored(*image_versions(connection, collection))
            if len(missing) > MEMORY_ROWS // 2:
                small = [part for part in parts if len(part.rows) < BLOCK_ROWS // 2]
                parts = [part for part in parts if part not in small]
                missing = np.sort(np.concatenate([missing, *(part.block.keys[part.rows] for part in small)]))
                for path in filter(None, (part.path for part in small)):
                    blocks.discard(path)
                for keys in np.array_split(missing, -(-len(missing) // BLOCK_ROWS)):
                    built = _read(connection, collection, keys)
                    path = blocks.store(self._folder, built)
                    parts.append(Part(blocks.read(path) or built, np.ones(len(built.keys), bool), path))
                missing = missing[:0]
            last = _read(connection, collection, missing)
        return DetailSnapshot(change, (*parts, Part(last, np.ones(len(last.keys), bool))), self._backgrounds)

    def _stored(self, keys: Indices, changes: Indices) -> tuple[list[Part], Indices]:
        """Open the stored blocks, given the images there are, and list the images that they lack.

        One that is damaged, or of which most is outdated, is deleted.
        """
        opened = {part.path: part.block for part in self._loaded.parts} if self._loaded else {}
        parts, is_missing = [], np.ones(len(keys), bool)
        for path in blocks.stored_blocks(self._folder):
            if len(keys) and (block := opened.get(path) or blocks.read(path)):
                at = keys.searchsorted(block.keys).clip(max=len(keys) - 1)
                alive = (keys[at] == block.keys) & (changes[at] == block.changes) & is_missing[at]
                if 2 * alive.sum() > len(alive):
                    is_missing[at[alive]] = False
                    parts.append(Part(block, alive, path))
                    continue
            blocks.discard(path)
        return parts, keys[is_missing]


def _latest_change(connection: Connection, collection: Collection) -> int:
    now = find_again(connection, collection)
    if now.region_space != collection.region_space:
        raise changed_meanwhile(now)
    return now.change


def _read(connection: Connection, collection: Collection, keys: Indices) -> Block:
    return Block.of(details_of(connection, collection, keys.tolist()), collection.region_width)
