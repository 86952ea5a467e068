"""The socket that `serve` listens on."""

import socket
from contextlib import suppress

from likelens.core.errors import Unavailable

_OPEN_FILES = 10_240


def listen(host: str, port: int, *, reuse_port: bool = False) -> socket.socket:
    """Open a listening socket. With `reuse_port`, each process can have its own on the same port.

    Linux spreads connections evenly over such sockets. From one shared socket, the quickest process takes most.
    """
    if reuse_port and not hasattr(socket, "SO_REUSEPORT"):
        raise Unavailable("Processes cannot share a port on this system. Leave out --processes.")
    _raise_open_file_limit()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048, reuse_port=reuse_port)
    except OSError as error:
        raise Unavailable(f"Cannot listen on {host}, port {port}: {error.strerror}. Try --port.") from error


def _raise_open_file_limit() -> None:
    """Allow many connections: each takes a file descriptor, and macOS starts with 256."""
    with suppress(ImportError):  # Windows has no such limit
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft < _OPEN_FILES:
            wanted = min(hard, _OPEN_FILES) if hard > 0 else _OPEN_FILES
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
