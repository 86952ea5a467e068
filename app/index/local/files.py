"""Large segments on disk, a folder each, mapped into memory and shared between processes."""

import logging
import mmap
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import faiss
import numpy as np
import orjson
from numpy.typing import NDArray

from likelens.app.index.segment import Segment
from likelens.core.arrays import Indices, Matrix, pack, unpack
from likelens.core.errors import BadInput
from likelens.core.retrieval.ivf import IvfIndex
from likelens.core.retrieval.prefilter import Prefilter
from likelens.core.retrieval.shortlist import Projections

log = logging.getLogger(__name__)

_MANIFEST = "manifest.json"
_WRITE_BYTES = 32 << 20
"""Linux can cache in huge pages what is written in large pieces, or first read with that advice. Searches then
spend less on translating addresses."""


def stored_spans(folder: Path) -> Iterator[tuple[int, int]]:
    """List the `after` and `until` of each segment in an index's folder."""
    for manifest in folder.glob(f"*-*/{_MANIFEST}"):
        after, until = manifest.parent.name.split("-")
        yield int(after), int(until)


def discard(folder: Path, after: int, until: int) -> None:
    """Delete a segment's files. A process that has them mapped can go on using them."""
    shutil.rmtree(folder / f"{after}-{until}", ignore_errors=True)


def store(
    folder: Path,
    after: int,
    until: int,
    width: int,
    copy: Callable[[BinaryIO, BinaryIO], dict[str, Indices]],
    prefilter: Callable[[Matrix], Prefilter | None],
) -> Segment:
    """Build a segment from what `copy` writes. The caller holds the folder's lock."""
    building, path = folder / "building", folder / f"{after}-{until}"
    shutil.rmtree(building, ignore_errors=True)  # left by a process that was killed
    building.mkdir(parents=True)
    try:
        with (
            (building / "rows").open("wb", _WRITE_BYTES) as rows,
            (building / "text").open("wb", _WRITE_BYTES) as text,
        ):
            arrays: dict[str, NDArray[Any]] = {**copy(rows, text)}
        rows_written = _mapped(building / "rows").view(np.float32).reshape(-1, width)
        if (built := prefilter(rows_written)) is not None:
            arrays |= built.projections.to_arrays() | {"reach": np.array([built.scanned, built.regions])}
            for name, ivf in (("near", built.near), ("wide", built.wide)):
                arrays |= ivf.to_arrays(name)
                with (building / name).open("wb", _WRITE_BYTES) as file:
                    faiss.write_index(ivf.index, faiss.PyCallbackIOWriter(file.write))
        (building / "arrays").write_bytes(pack(arrays))
        manifest = {"width": width, "checksums": {each.name: checksum(each) for each in building.iterdir()}}
        (building / _MANIFEST).write_bytes(orjson.dumps(manifest))
        discard(folder, after, until)
        building.rename(path)
    finally:
        shutil.rmtree(building, ignore_errors=True)
    return _open(path, after, until)


def read(folder: Path, after: int, until: int) -> Segment | None:
    """Open a stored segment. None if its files are damaged or missing."""
    path = folder / f"{after}-{until}"
    try:
        sums = orjson.loads((path / _MANIFEST).read_bytes())["checksums"]
        if all(checksum(path / name) == expected for name, expected in sums.items()):
            return _open(path, after, until)
    except (OSError, ValueError, KeyError, RuntimeError, BadInput):
        pass
    return None


def load(folder: Path, after: int, until: int) -> Segment | None:
    """Open a stored segment like `read`, and delete it if it is damaged."""
    if (segment := read(folder, after, until)) is None:
        log.warning("A part of the index is damaged or missing, and is built again")
        discard(folder, after, until)
    return segment


def _open(path: Path, after: int, until: int) -> Segment:
    width = orjson.loads((path / _MANIFEST).read_bytes())["width"]
    arrays = unpack((path / "arrays").read_bytes())

    def ivf(name: str) -> IvfIndex:
        index = faiss.read_index(str(path / name), faiss.IO_FLAG_MMAP_IFC)
        return IvfIndex.from_arrays(index, name, arrays)

    prefilter = None
    if "steps" in arrays:
        prefilter = Prefilter(
            Projections.from_arrays(arrays), ivf("near"), ivf("wide"), *arrays["reach"].tolist()
        )
    keys, changes, removed, sample_hash, offsets = (
        arrays[name] for name in ("keys", "changes", "removed", "sample_hash", "offsets")
    )
    rows = _mapped(path / "rows").view(np.float32).reshape(len(keys), width)
    text = _mapped(path / "text")
    return Segment(
        after, until, keys, changes, removed, sample_hash, rows, text, offsets, prefilter, is_mapped=True
    )


def _mapped(path: Path, *, to_read_whole: bool = False) -> NDArray[np.uint8]:
    if not path.stat().st_size:
        return np.empty(0, np.uint8)
    with path.open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if to_read_whole:
        with suppress(AttributeError, OSError):  # on a system without huge pages
            mapping.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(mapping, np.uint8)


def checksum(path: Path) -> list[int]:
    """Return a file's length and the sum of its words. That runs at the speed of memory, and warms the page cache."""
    data = _mapped(path, to_read_whole=True)
    whole = len(data) - len(data) % 8
    return [len(data), int(data[:whole].view(np.uint64).sum()), int(data[whole:].sum())]
