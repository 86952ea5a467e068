"""A reverse proxy on loopback that ends HTTPS and serves under a path prefix, as one in production would."""

import http.client
import ssl
import subprocess
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextmanager
def https_proxy(upstream, prefix, folder, latency=0.0):
    """Yield an object with the proxy's `url`. It answers 502 while `upstream` is down, and 404 outside `prefix`."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            time.sleep(latency)
            status, headers, content = (
                self.ask(body) if self.path.startswith(f"{prefix}/") else (404, [], b"")
            )
            self.send_response_only(status)
            for name, value in headers:
                if name.lower() not in ("connection", "content-length", "transfer-encoding"):
                    self.send_header(name, value)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def ask(self, body):
            with (
                suppress(OSError, http.client.HTTPException),
                closing(http.client.HTTPConnection(host)) as inner,
            ):
                inner.request(self.command, self.path.removeprefix(prefix), body, dict(self.headers))
                response = inner.getresponse()
                return response.status, response.getheaders(), response.read()
            return 502, [("Content-Type", "text/html")], b"<h1>Bad Gateway</h1>"

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

    host, pem = upstream.removeprefix("http://"), folder / "proxy.pem"
    options = [
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-subj",
        "/CN=127.0.0.1",
    ]
    subprocess.run(["openssl", *options, "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.handle_error = lambda *_: None  # browsers drop connections as they like
        proxy.socket = context.wrap_socket(proxy.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield SimpleNamespace(url=f"https://127.0.0.1:{proxy.server_port}{prefix}")
        finally:
            proxy.shutdown()
