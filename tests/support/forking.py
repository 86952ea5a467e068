"""Running `likelens` in forks of a process that has done its imports, which are most of the cost of a start."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

_TURN = threading.Lock()


class Fork(psutil.Process):
    """A `likelens` command. It is like a `Popen`, except that its exit code is unknown."""

    def __init__(self, arguments, variables, log):
        with _TURN:
            parent = _parent()
            print(json.dumps([list(map(str, arguments)), variables, str(log)]), file=parent.stdin, flush=True)
            super().__init__(int(parent.stdout.readline()))

    def poll(self):
        return None if self.is_running() else "ended"

    def kill(self):
        with suppress(psutil.NoSuchProcess):
            super().kill()


@cache
def _parent():
    """It ends with this process, when its input closes."""
    pipe = subprocess.PIPE
    single = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")  # as the command sets them
    return subprocess.Popen(
        [sys.executable, "-P", __file__], stdin=pipe, stdout=pipe, text=True, env=os.environ | single
    )


def _fork_on_request():
    import alembic.command  # noqa: F401
    import psycopg  # noqa: F401
    import uvicorn  # noqa: F401

    from likelens.app import worker  # noqa: F401
    from likelens.app.api import application  # noqa: F401
    from likelens.app.cli.main import main

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that no fork stays as a zombie
    for line in sys.stdin:
        if pid := os.fork():
            print(pid, flush=True)
            continue
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        sys.argv[1:], variables, log = json.loads(line)
        os.environ.clear()
        os.environ.update(variables)
        with Path(os.devnull).open() as nothing, Path(log).open("a") as output:
            for file, descriptor in ((nothing, 0), (output, 1), (output, 2)):
                os.dup2(file.fileno(), descriptor)
        return main()


if __name__ == "__main__":
    _fork_on_request()
