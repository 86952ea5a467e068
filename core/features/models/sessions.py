"""ONNX Runtime sessions, and the cache of graphs that were built from published weights."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from likelens.core.errors import Unavailable
from likelens.core.features.extractor import CPU, ModelOptions
from likelens.core.features.models.weights import sha256_of

Session: TypeAlias = Any
"""An `onnxruntime.InferenceSession`. Threads may run it at once."""


def open_session(path: Path, providers: tuple[str, ...]) -> Session:
    """Open a graph, with each run kept on its caller's thread.

    Several images in parallel use the cores better than one image on several threads.
    """
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    _require(providers, onnxruntime.get_available_providers())
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    settings.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, settings, providers=list(providers), enable_fallback=False)
    # A provider whose driver is missing is dropped with only a warning.
    _require(providers, session.get_providers())
    return session


def cached_session(name: str, build: Callable[[bool], bytes], options: ModelOptions) -> Session:
    """Open the cached graph, first building it if it is missing or damaged.

    `build` is told whether to use int8, which only the CPU runs well. `name` must change with the graph.
    """
    import onnxruntime

    _require(options.providers, onnxruntime.get_available_providers())
    int8 = options.providers[:1] == (CPU,)
    file = f"{name}-{'int8' if int8 else 'float32'}.onnx"
    path = cached_file(file, lambda target: target.write_bytes(build(int8)), options)
    return open_session(path, options.providers)


def cached_file(name: str, write: Callable[[Path], object], options: ModelOptions) -> Path:
    """Return a file of the cache folder, first having it written if it is missing or damaged."""
    path = options.cache_dir / name
    if not _is_intact(path):
        from filelock import FileLock

        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                if not _is_intact(path):
                    unfinished = path.with_suffix(".part")
                    write(unfinished)
                    path.with_suffix(".sha256").write_text(sha256_of(unfinished))
                    unfinished.replace(path)
        except OSError as error:
            raise Unavailable(
                f"Could not build the model in the cache folder ({error.strerror}). "
                "Make sure that the folder can be written to and has room."
            ) from error
    return path


def _is_intact(path: Path) -> bool:
    with suppress(OSError):
        return path.with_suffix(".sha256").read_bytes() == sha256_of(path).encode()
    return False


def _require(wanted: tuple[str, ...], present: list[str]) -> None:
    if missing := [provider for provider in wanted if provider not in present]:
        raise Unavailable(
            f"ONNX Runtime cannot use {', '.join(missing)} here, only {', '.join(present)}. Install a build "
            "that has it (such as onnxruntime-gpu in place of onnxruntime) and its drivers, or change the "
            "providers setting."
        )
