"""Starting likelens commands and servers as real processes."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager


def cli(data_dir, *arguments, settings=None, **options):
    """Start a `likelens` command on `data_dir`, free to use all cores."""
    env = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    env |= {
        "LIKELENS_DATA_DIR": str(data_dir),
        "LIKELENS_ADMIN_KEY": "benchmark",
        "LIKELENS_FEATURES": "dinov2",
    }
    env |= {f"LIKELENS_{name.upper()}": str(value) for name, value in (settings or {}).items()}
    return subprocess.Popen([sys.executable, "-m", "likelens.app", *map(str, arguments)], env=env, **options)


def load_likelens(dataset, data_dir, settings=None):
    shutil.rmtree(data_dir, ignore_errors=True)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    assert (
        cli(data_dir, "load", dataset.file, "--items", dataset.items, settings=settings, **quiet).wait() == 0
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(process, port):
    """Wait until `process` listens on `port`, and stop it at the end."""
    try:
        while True:
            assert process.poll() is None
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.01)
        yield process
    finally:
        process.terminate()
        process.wait()


def serving(data_dir, port, *options, **settings):
    process = cli(data_dir, "serve", "--port", port, *options, settings=settings, stderr=subprocess.DEVNULL)
    return running(process, port)
