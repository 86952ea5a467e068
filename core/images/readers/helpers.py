"""Helper processes, in which decoders run that may crash, or take memory or time without bound.

A helper reads its file through its parent, a block at a time, and takes its memory from the parent's budget.
So any file object will do, and none is copied whole.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any, BinaryIO, cast

from likelens.core.errors import TooLarge, Unavailable, UnreadableImage
from likelens.core.images import budget

Call = Callable[..., Any]
"""Takes a function's name as `module:function`, and the arguments that follow the file, and gives its result."""

_IDLE_SECONDS = 30
_DEATHS_A_FILE = 3
_IDLE: dict["_Helper", threading.Timer] = {}
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def send(pipe: IO[bytes], *message: Any) -> None:
    """Write a message for the other process."""
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


@contextmanager
def in_helper(source: BinaryIO, seconds: int) -> Iterator[Call]:
    """Give a function that calls others on a file in one helper, each for at most so many CPU seconds.

    A helper that dies is replaced, so that one bad page spoils no other; but only a few times for one file.
    """
    file, helper = (os.urandom(8), source.seek(0, os.SEEK_END)), _idle_helper() or _Helper()
    deaths = 0

    def call(function: str, *arguments: Any) -> Any:
        nonlocal helper, deaths
        if helper.process.poll() is not None:
            if (deaths := deaths + 1) >= _DEATHS_A_FILE:
                raise UnreadableImage(
                    f"It was not tried, as the decoder has failed on {_DEATHS_A_FILE} pages."
                )
            helper = _idle_helper() or _Helper()
        return helper.run(source, file, seconds, function, arguments)

    try:
        yield call
    finally:
        if helper.process.poll() is None:
            _IDLE[helper] = timer = threading.Timer(_IDLE_SECONDS, _retire, [helper])
            timer.daemon = True
            with suppress(RuntimeError):  # at the interpreter's exit, which ends the helper anyway
                timer.start()


def _idle_helper() -> "_Helper | None":
    with suppress(KeyError):
        while True:
            helper, timer = _IDLE.popitem()
            timer.cancel()
            if helper.process.poll() is None:
                return helper
            helper.close()
    return None


def _retire(helper: "_Helper") -> None:
    if _IDLE.pop(helper, None):
        helper.close()


class _Helper:
    """A process that runs `helper_main`. It ends when its input is closed, and so with its parent."""

    def __init__(self) -> None:
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.helper_main"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                start_new_session=True,  # or Ctrl-C would end it as a damaged file does
            )
            self._input, self._output = (
                cast(IO[bytes], self.process.stdin),
                cast(IO[bytes], self.process.stdout),
            )
            pickle.load(self._output)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise Unavailable(f"A process for decoding pictures cannot be started ({error!r}).") from error

    def run(
        self,
        source: BinaryIO,
        file: tuple[bytes, int],
        seconds: int,
        function: str,
        arguments: tuple[Any, ...],
    ) -> Any:
        """Call a function on a file, which has a random id and a size. If that is cut short, the process ends."""
        try:
            kind, outcome = self._serve(source, (file, seconds, function, arguments))
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(5)
            self.close()
            raise self._cause_of_death(seconds) from None
        except BaseException:
            self.close()
            raise
        if kind == "error":
            raise outcome
        return outcome

    def close(self) -> None:
        """End the process."""
        self.process.kill()
        with suppress(OSError), self.process:
            pass

    def _serve(self, source: BinaryIO, request: tuple[Any, ...]) -> tuple[str, Any]:
        """Send a request, and answer the helper's own until its result or error comes."""
        send(self._input, *request)
        with ExitStack() as reserved:
            while True:
                match pickle.load(self._output):
                    case "read", offset, length:
                        source.seek(offset)
                        send(self._input, source.read(length))
                    case "reserve", size:
                        reserved.close()
                        reserved.enter_context(budget.reserve(size))
                        send(self._input, None)
                    case kind, outcome:
                        return kind, outcome

    def _cause_of_death(self, seconds: int) -> Exception:
        name = signal.Signals(-code).name if (code := self.process.returncode) < 0 else f"exit code {code}"
        if name == "SIGPROF" or (sys.platform == "win32" and code == 1):
            return TooLarge(f"Decoding the picture takes more than {seconds} seconds, which is the limit.")
        if name in ("SIGKILL", "SIGTERM"):  # from outside, as by the system when memory is short
            return MemoryError("The process that decoded the picture was ended.")
        return RuntimeError(f"its decoder ran out of memory or crashed, with {name}")


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_IDLE.clear)
