"""The socket that `serve` listens on."""

import resource
import socket

from likelens.core.errors import Unavailable

_OPEN_FILES = 10_240


def listen(host: str, port: int, *, shared: bool = False) -> socket.socket:
    """Linux deals connections out among `shared` sockets. From a single one, the quickest process would take all."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)  # each client takes one; macOS starts with 256
    if 0 < soft < _OPEN_FILES:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (min(hard, _OPEN_FILES) if hard > 0 else _OPEN_FILES, hard)
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048, reuse_port=shared)
    except OSError as error:
        raise Unavailable(f"Cannot listen on {host}, port {port}: {error.strerror}. Try --port.") from error
