"""A raw connection to a test's own server, for what HTTP libraries will not do: stall, or stop half way."""

import socket
from http.client import HTTPResponse
from urllib.parse import urlsplit

from tests.support.service import ADMIN_KEY, PATIENCE


class Wire:
    def __init__(self, server):
        address = urlsplit(server.url)
        self.socket = socket.create_connection((address.hostname, address.port), timeout=PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def request(self, method, path, body=b"", *, length=None, key=ADMIN_KEY, kind="application/json"):
        """Send a request. `length` is the declared one; "chunked" declares none."""
        size = (
            "Transfer-Encoding: chunked" if length == "chunked" else f"Content-Length: {length or len(body)}"
        )
        head = (
            f"{method} {path} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {key}\r\nContent-Type: {kind}"
        )
        return self.send(f"{head}\r\n{size}\r\n\r\n".encode() + body)

    def send(self, data):
        self.socket.sendall(data)
        return self

    def status(self):
        """Read the response and return its status. Its `headers` and `body` are kept."""
        response = HTTPResponse(self.socket)
        response.begin()
        self.headers, self.body = response.headers, response.read()
        return response.status

    def was_dropped(self):
        """Wait for the server to close the connection."""
        try:
            return self.socket.recv(1) == b""
        except ConnectionResetError:
            return True
