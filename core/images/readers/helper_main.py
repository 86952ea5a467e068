"""The program of a helper process: it runs the functions that `helpers` asks for, within limits."""

import faulthandler
import io
import os
import pickle
import signal
import sys
from contextlib import nullcontext, suppress
from functools import lru_cache
from pkgutil import resolve_name
from typing import Any

from likelens.core.errors import LikelensError, MissingDecoder, TooLarge, UnreadableImage
from likelens.core.images import budget
from likelens.core.images.limits import MAX_HELPER_BYTES
from likelens.core.images.readers.helpers import send

_BUFFER_BYTES = 2**16
_MOST_A_READ = 2**22


class _Parent:
    """The pipes to the parent. Libraries may print, so standard output is taken from them."""

    def __init__(self) -> None:
        self.output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)

    def ask(self, *request: Any) -> Any:
        """Send a message, and wait for the next one. The process ends when the parent has."""
        try:
            send(self.output, *request)
            return pickle.load(sys.stdin.buffer)
        except (EOFError, OSError, pickle.UnpicklingError):
            os._exit(0)


class _ParentsFile(io.RawIOBase):
    """The file that the parent has open."""

    def __init__(self, parent: _Parent, size: int) -> None:
        self._parent, self._size, self._at = parent, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (at := offset + (0, self._at, self._size)[whence]) < 0:
            raise ValueError("it points before its own start")
        self._at = at
        return at

    def readinto(self, buffer: Any) -> int:
        length = min(len(buffer), self._size - self._at, _MOST_A_READ)
        [data] = self._parent.ask("read", self._at, length) if length > 0 else [b""]
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)

    def readall(self) -> bytes:
        whole = io.BytesIO()
        while block := self.read(_MOST_A_READ):
            whole.write(block)
        return whole.getvalue()


def main() -> None:
    """Answer requests until the parent closes the pipe."""
    parent = _Parent()
    budget.reserve = lambda size: nullcontext(parent.ask("reserve", size))
    _limit_memory()

    @lru_cache(1)
    def opened(id: bytes, size: int) -> io.BufferedReader:
        return io.BufferedReader(_ParentsFile(parent, size), _BUFFER_BYTES)

    answer: tuple[str, Any] = "ready", None
    while True:
        file, seconds, function, arguments = parent.ask(*answer)
        _limit_time(seconds)
        try:
            answer = "result", resolve_name(function)(opened(*file), *arguments)
        except Exception as error:
            answer = "error", _for_parent(error)
        _limit_time(0)


def _for_parent(error: Exception) -> Exception:
    """Make an error that the parent can take without importing any decoder."""
    if isinstance(error, MemoryError):
        return TooLarge(
            f"Decoding the picture takes more than {MAX_HELPER_BYTES // 2**20:,} MiB of memory, which is the limit. "
            "It is too large, or damaged."
        )
    if isinstance(error, ImportError):
        return MissingDecoder(f"The decoder for this format cannot be loaded here ({error}).")
    if isinstance(error, NotImplementedError):
        return UnreadableImage(f"This variant of the format is not read ({error}). Save it in another way.")
    return type(error)(*error.args) if isinstance(error, LikelensError) else RuntimeError(str(error)[:200])


def _limit_memory() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError):  # a lower limit is set already
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_HELPER_BYTES, MAX_HELPER_BYTES))


def _limit_time(seconds: int) -> None:
    """Have the process ended after so many seconds, or with 0, not at all. Windows has only the wall clock."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, seconds)
    elif seconds:
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main()
