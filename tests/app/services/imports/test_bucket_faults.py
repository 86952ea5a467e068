"""Importing from a bucket that fails in ways which the tests' real one cannot be made to."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from likelens.app.services.check.checking import check
from likelens.core.errors import BadInput, Unavailable
from tests.support.library import imported
from tests.support.pictures import jpeg
from tests.support.service import Service

BUCKET = "s3://test"
_ENTRY = "<Contents><Key>{}</Key><Size>{}</Size><LastModified>2024-01-01T00:00:00Z</LastModified></Contents>"


class Bucket(BaseHTTPRequestHandler):
    """The server's `objects` hold bytes, or the status that a read gets. Reading `fatal.jpg` starts an outage."""

    def do_GET(self):
        objects, key = (
            self.server.objects,
            unquote(urlsplit(self.path).path).removeprefix("/test").lstrip("/"),
        )
        self.server.is_out |= key == "fatal.jpg"
        entries = (_ENTRY.format(k, len(v) if isinstance(v, bytes) else 1) for k, v in objects.items())
        answer = (
            objects.get(key, 404)
            if key
            else f"<ListBucketResult>{''.join(entries)}</ListBucketResult>".encode()
        )
        answer = 503 if self.server.is_out else answer
        status, body = (200, answer) if isinstance(answer, bytes) else (answer, b"")
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", "0")
        self.send_header("Last-Modified", "Mon, 01 Jan 2024 00:00:00 GMT")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def bucket():
    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.objects, server.is_out = {f"{n}.jpg": jpeg(n) for n in range(4)}, False
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def service(bucket, tmp_path):
    endpoint = f"http://127.0.0.1:{bucket.server_port}"
    running = Service(data_dir=tmp_path, s3_endpoint=endpoint, s3_access_key="a", s3_secret_key="b")
    yield running
    running.stop()


def test_an_unreadable_object_is_skipped_and_tried_again(service, bucket):
    bucket.objects |= {"cold.jpg": 403, "lost.jpg": 500}
    counts, _ = imported(service, BUCKET)
    assert counts["added"] == 4
    assert counts["skipped"] == [
        {
            "path": "cold.jpg",
            "reason": "The file cannot be read: the bucket refuses access to it, or has archived it.",
        },
        {"path": "lost.jpg", "reason": "The file cannot be read: the bucket fails to deliver it."},
    ]
    bucket.objects |= {"cold.jpg": jpeg(5), "lost.jpg": jpeg(6)}
    assert imported(service, BUCKET)[0] == {"added": 2, "unchanged": 4}


def test_an_outage_stops_the_import_and_removes_nothing(service, bucket):
    imported(service, BUCKET)
    bucket.objects["fatal.jpg"] = jpeg(5)
    for _ in ("while reading", "while listing"):
        with pytest.raises(Unavailable, match="does not answer"):
            imported(service, BUCKET)
    assert service.count() == 4


def test_a_key_that_cannot_be_listed_is_named(service, bucket):
    bucket.objects["a//5.jpg"] = jpeg(5)
    with pytest.raises(BadInput, match="a//5"):
        imported(service, BUCKET)


def test_changed_objects_are_a_note_and_corrupt_ones_a_fault(service, bucket):
    _, found = imported(service, BUCKET)
    bucket.objects["0.jpg"] += b"longer"
    del bucket.objects["1.jpg"]
    for quick in (True, False):
        checked = check(service.runtime, False, quick=quick)
        assert checked.faults == [] and "2 imported files have changed" in checked.notes[0]
    bucket.objects["2.jpg"] = bucket.objects["2.jpg"][::-1]
    assert [(f.kind, f.image) for f in check(service.runtime, False).faults] == [("original", found["2.jpg"])]
