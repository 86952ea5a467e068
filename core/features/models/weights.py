"""Published model files, from the user's model folder or else downloaded once."""

import hashlib
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from likelens.core.errors import Unavailable
from likelens.core.features.extractor import ModelOptions

Weights = dict[str, NDArray[np.float32]]


@dataclass(frozen=True)
class HubFile:
    """One file of a model on the Hugging Face Hub."""

    model: str
    """The name of the features, and of the model's directory in the user's folder."""
    repository: str
    revision: str
    file: str
    sha256: str


def locate(wanted: HubFile, options: ModelOptions) -> Path:
    """Find or download the file, and verify its checksum.

    Other weights would put other numbers into the same feature space.
    """
    local = options.folder and options.folder / wanted.model / wanted.file
    if local and local.is_file():
        if _checksum(local) != wanted.sha256:
            raise Unavailable(
                f"{wanted.model}/{wanted.file} in the model folder is damaged or is not the one from "
                f"{wanted.repository} (revision {wanted.revision}). Copy it again, or, for a model of your "
                "own, export it to ONNX and use the features onnx:NAME."
            )
        return local
    for again in (False, True):
        path = _download(wanted, options, again=again)
        if _checksum(path) == wanted.sha256:
            return path
    raise Unavailable(_failed(wanted, "it arrived with the wrong checksum"))


def read_weights(wanted: HubFile, options: ModelOptions, prefix: str = "", *, without: str = "") -> Weights:
    """Read the arrays whose names start with `prefix`, except the one called `without`."""
    with safe_open(locate(wanted, options), "numpy") as file:
        names = [name for name in file.offset_keys() if name.startswith(prefix) and name != without]
        return {name: file.get_tensor(name) for name in names}


def sha256_of(path: Path) -> str:
    """Hash a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _checksum(path: Path) -> str:
    """Hash a published file, once for as long as it is unchanged: each part of a model is built from it in turn."""
    found = path.stat()
    return _remembered_checksum(path, found.st_ino, found.st_size, found.st_mtime_ns)


@lru_cache(16)
def _remembered_checksum(path: Path, *_version: int) -> str:
    return sha256_of(path)


def _download(wanted: HubFile, options: ModelOptions, *, again: bool) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when the library is imported
    from huggingface_hub import hf_hub_download

    try:
        return Path(
            hf_hub_download(
                wanted.repository,
                wanted.file,
                revision=wanted.revision,
                cache_dir=options.cache_dir / "downloads",
                force_download=again,
            )
        )
    except Exception as error:  # The hub's client lets its HTTP library's errors through beside its own.
        cause = error.__cause__ or error
        raise Unavailable(
            _failed(wanted, getattr(cause, "strerror", None) or type(cause).__name__)
        ) from error


def _failed(wanted: HubFile, cause: str) -> str:
    return (
        f"Could not download {wanted.file} of {wanted.repository} from huggingface.co ({cause}). Check the "
        f"connection and try again, or put the file in the model folder as {wanted.model}/{wanted.file}. "
        "The features 'classic' need no download."
    )
