"""Keeping what was extracted from an experiment's pictures for its next run."""

import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from likelens.core.arrays import Progress, pack, unpack
from likelens.core.threads import on_all_cores


def cached_arrays(
    space: str,
    folder: Path,
    files: Sequence[Path],
    open_reader: Callable[[], Callable[[Path], NDArray[Any]]],
    cache_dir: Path,
    progress: Progress,
) -> list[NDArray[Any]]:
    """Read an array from each of a folder's files, unless one is cached for this space and the file is unchanged."""
    store = cache_dir / "evaluation" / f"{_digest(space, folder)}.safetensors"
    known = unpack(store.read_bytes()) if store.exists() else {}
    keys = [_digest(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    if missing := {key: file for key, file in zip(keys, files, strict=True) if key not in known}:
        arrays = on_all_cores(open_reader(), missing.values())
        try:
            for done, (key, array) in enumerate(zip(missing, arrays, strict=True)):
                known[key] = array
                progress(done / len(missing))
        finally:
            store.parent.mkdir(parents=True, exist_ok=True)
            draft = store.with_suffix(f".{os.getpid()}")
            draft.write_bytes(pack(known))
            draft.replace(store)
    return [known[key] for key in keys]


def _digest(*parts: object) -> str:
    return hashlib.blake2b(repr([str(part) for part in parts]).encode(), digest_size=16).hexdigest()
