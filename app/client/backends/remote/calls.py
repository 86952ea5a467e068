"""What all calls of the remote back end share."""

from typing import Any

from likelens.app.client.backends.remote.transport import Transport, segment

Body = dict[str, Any]
PAGE_SIZE = 1_000


class Calls:
    """What the parts of `Remote` share."""

    def __init__(self, transport: Transport) -> None:
        self._send, self._call, self._get = transport.send, transport.call, transport.get
        self._stream, self.close = transport.stream, transport.close


def collection_path(*parts: str) -> str:
    return "/".join(["/v1/collections", *map(segment, parts)])
