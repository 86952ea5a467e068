"""What is sent to an S3 server, and how its refusals are explained."""

import io
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from likelens.app.settings import Settings
from likelens.app.storage.files.blobs import Blobs
from likelens.core.errors import Unavailable
from tests.support.library import imported
from tests.support.pictures import jpeg
from tests.support.service import Service, ok, refused


class Recorder(BaseHTTPRequestHandler):
    """It notes each request, and gives the server's `answer`: a status and a body."""

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {
            name.lower(): value for name, value in self.headers.items() if name.lower() != "x-amz-date"
        }
        headers["authorization"] = headers.get("authorization", "").partition("Signature=")[0]
        self.server.seen.append((self.command, self.path, headers))
        status, body = self.server.answer
        self.send_response_only(status)
        self.send_header("ETag", "0")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body.encode())

    do_PUT = do_POST = do_HEAD = do_DELETE = do_GET


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as running:
        running.seen, running.answer = [], (200, "")
        running.url = f"http://127.0.0.1:{running.server_port}"
        keys = {"s3_access_key": "ours", "s3_secret_key": "secret"}
        running.settings = {"storage_url": "s3://test", "s3_endpoint": running.url, **keys}
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield running
        running.shutdown()


def test_aws_variables_change_nothing_and_stay_set(server, tmp_path, monkeypatch):
    def send():
        Blobs(tmp_path, Settings(**server.settings)).put("thumbnails", "a" * 64, io.BytesIO(b"picture"))

    send()
    elsewhere = f"{server.url}/elsewhere"
    for name, value in {
        "ENDPOINT_URL_S3": elsewhere,
        "ENDPOINT_URL": elsewhere,
        "PROXY_URL": server.url,
        "SESSION_TOKEN": "theirs",
        "ACCESS_KEY_ID": "theirs",
        "REGION": "eu-west-1",
        "SKIP_SIGNATURE": "true",
        "UNSIGNED_PAYLOAD": "true",
        "REQUEST_PAYER": "true",
        "SERVER_SIDE_ENCRYPTION": "aws:kms",
        "CHECKSUM_ALGORITHM": "sha256",
        "CONDITIONAL_PUT": "nonsense",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    send()
    without, with_variables = server.seen
    assert with_variables == without
    inherited = subprocess.check_output(["printenv", "AWS_SESSION_TOKEN"], text=True).strip()
    assert inherited == os.environ["AWS_SESSION_TOKEN"] == "theirs"


@pytest.mark.parametrize(
    ("status", "details", "cause"),
    [
        (404, "<Code>NoSuchBucket</Code>", "bucket does not exist"),
        (301, "<Code>PermanentRedirect</Code>", "LIKELENS_S3_REGION"),
        (400, "<Code>AuthorizationHeaderMalformed</Code><Region>eu-west-1</Region>", "LIKELENS_S3_REGION"),
        (403, "<Code>InvalidAccessKeyId</Code>", "Check its keys"),
        (405, "", "status 405"),
    ],
)
def test_a_refusal_is_named_and_fails_strict_readiness(server, tmp_path, caplog, status, details, cause):
    server.answer = status, f"<Error>{details}</Error>"
    service = Service(data_dir=tmp_path, **server.settings)
    service.create()
    refused(service.upload(jpeg(1)), 503, cause)
    refused(service.http.get("/readyz?strict=true"), 503, "storage")
    assert any(cause in line for line in caplog.messages if line.startswith("A part is down"))
    with pytest.raises(Unavailable, match=cause):
        imported(service, "s3://test")
    for read in (service.runtime.blobs.open, service.runtime.blobs.has):
        with pytest.raises(Unavailable, match=cause):
            read("originals", "a" * 64)
    assert service.count() == 0
    service.stop()


def test_a_server_that_makes_the_bucket_at_the_first_write_is_ready(s3, tmp_path):
    service = Service(data_dir=tmp_path, storage_url="s3://unmade", **s3.settings)
    assert ok(service.http.get("/readyz?strict=true"))["status"] == "ready"
    service.stop()


def test_the_compose_files_seaweedfs_listens_on_loopback_alone(s3):
    sockets = psutil.Process(s3.process.pid).net_connections()
    listening = {tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN}
    assert listening == {("127.0.0.1", port) for port in s3.ports.values()}
