"""What only a remote client has: API keys, retries, and servers of other versions."""

import io
import json
import socket
import subprocess
import sys
import threading
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

import likelens
from likelens import Client
from likelens.app.client.backends.remote import transport
from tests.support.pictures import jpeg, write_files
from tests.support.service import ADMIN_KEY, refused


def test_an_empty_key_does_not_become_the_admins(monkeypatch):
    monkeypatch.setenv("LIKELENS_ADMIN_KEY", ADMIN_KEY)
    with pytest.raises(likelens.ClientError, match="Give a key"):
        Client(key="")


def test_a_key_has_its_role_and_sees_no_server_paths(server, tmp_path):
    with Client(server.url, ADMIN_KEY) as admin:
        admin.collection("paths").sync_folder(write_files(tmp_path, {"a.jpg": 1, "b.jpg": 1, "c.jpg": 2}))
        key = admin.create_key("writer", "write")
        with Client(server.url, key.key + "\n") as writer:
            for client, is_told in ((admin, True), (writer, False)):
                photos = client.collection("paths")
                [first, *_], [group] = photos.images(), photos.duplicates()
                results = photos.search(like=first, k=1)
                seen = [first, photos.image(first), photos.edit(first, {}), *group.images, *results.all()]
                seen += [*photos.search(like=first), *photos.search(jpeg(1)), *results.feedback()]
                assert {each.source is not None for each in seen} == {is_told}
            with pytest.raises(likelens.Forbidden):
                writer.delete_collection("paths")
            admin.revoke_key(key.id)
            with pytest.raises(likelens.Unauthenticated):
                writer.me()


def test_an_import_cannot_leave_the_import_roots(sqlite_service, tmp_path):
    sqlite_service.create()
    write_files(tmp_path, {"photos/a.jpg": 1, "private/a.jpg": 2, "private/labels.csv": b"path,x\na.jpg,1\n"})
    (tmp_path / "photos/link.csv").symlink_to(tmp_path / "private/labels.csv")
    for body, status in (
        ({"folder": ".", "labels": "../private/labels.csv"}, 403),
        ({"folder": ".", "labels": "link.csv"}, 403),
        ({"folder": str(tmp_path / "private"), "confined": False}, 422),
    ):
        refused(sqlite_service.http.post("/v1/admin/collections/c/import", json=body), status)


def test_it_works_without_numpy_and_says_when_pandas_is_missing(server):
    code = f"""
import sys
sys.modules["numpy"] = sys.modules["pandas"] = None
import likelens
points = likelens.open({server.url!r}, {ADMIN_KEY!r}).create_collection("plain", "vectors", dimensions=2)
points.put_vectors(["a", "b"], [[1, 0], (0, 1)])
results = points.search(vector=[0, 1])
print(results.ids, {{"sqlalchemy", "fastapi", "PIL"}} & set(sys.modules))
try:
    results.to_pandas()
except likelens.ClientError as error:
    print(error)
"""
    found, complaint = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert found == "['b', 'a'] set()" and "likelens[pandas]" in complaint


@pytest.fixture
def scripted(monkeypatch):
    """A server that answers as scripted.

    A step of `script` is a status, a status with its Retry-After, "drop" or "stall". Pauses are only recorded.
    """
    stage = SimpleNamespace(script=[], bodies=[], pauses=[])
    stage.answer = {"search_id": "s", "results": [], "next_cursor": None}
    ending = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            stage.bodies.append(self.rfile.read(int(self.headers["content-length"])))
            step = stage.script.pop(0)
            if step == "stall":
                ending.wait()
            elif step != "drop":
                status, after = step if isinstance(step, tuple) else (step, "")
                self.send_response_only(status)
                self.send_header("Retry-After", after)
                self.end_headers()
                self.wfile.write(json.dumps(stage.answer).encode())

    monkeypatch.setattr(transport, "time", SimpleNamespace(sleep=stage.pauses.append, time=lambda: 1_000))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as stage.server:
        threading.Thread(target=stage.server.serve_forever, args=[0.01], daemon=True).start()
        stage.url = f"http://127.0.0.1:{stage.server.server_port}"
        with Client(stage.url, "key") as stage.client:
            yield stage
        ending.set()
        stage.server.shutdown()


def test_a_safe_call_is_sent_again_whole_after_the_pause_asked_for(scripted):
    scripted.script += [(503, "7"), "drop", (429, formatdate(1_050, usegmt=True)), 200]
    assert scripted.client.collection().search(io.BytesIO(b"the picture")).search_id == "s"
    assert [b"the picture" in body for body in scripted.bodies] == [True] * 4
    assert scripted.pauses[0] == 7 and scripted.pauses[1] <= 0.5 and scripted.pauses[2] == 50


@pytest.mark.parametrize(
    ("script", "is_safe", "error"),
    [
        ([503] * 4, True, likelens.Unavailable),
        ([(503, "3600")], True, likelens.Unavailable),
        ([500], True, likelens.ServiceError),
        (["drop"], False, likelens.Unreachable),
        ([429, 502], False, likelens.Unavailable),
    ],
)
def test_retries_stop(scripted, script, is_safe, error):
    scripted.script += script
    photos = scripted.client.collection()
    with pytest.raises(error):
        photos.search(like="a") if is_safe else photos.roll_back()
    assert len(scripted.bodies) == len(script)


def test_silence_times_out_and_a_refused_connection_is_tried_again(scripted):
    scripted.script.append("stall")
    with Client(scripted.url, "key", timeout=0.5) as impatient, pytest.raises(TimeoutError):
        impatient.collection().search(like="a")
    scripted.pauses.clear()
    with socket.socket() as unused:  # held, so that no other test's server gets its port
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        with Client(url, "key") as refused, pytest.raises(likelens.Unreachable, match=url):
            refused.create_key("never sent")
    assert len(scripted.pauses) == 3


def test_fields_of_a_newer_server_are_ignored_and_another_service_is_noticed(scripted):
    scripted.script += [200, 200]
    scripted.answer |= {
        "facets": {},
        "results": [{"id": "a", "score": 1, "metadata": {}, "box": [0, 0, 1, 1]}],
    }
    assert scripted.client.collection().search(like="b").ids == ["a"]
    scripted.answer = {"hello": "world"}
    with pytest.raises(likelens.ClientError, match="not one that likelens gives"):
        scripted.client.collection().search(like="b")


def test_a_role_of_a_newer_server_is_accepted(scripted):
    scripted.script.append(201)
    scripted.answer = {"id": "1", "name": "shop", "role": "label", "key": "lk_1"}
    assert scripted.client.create_key("shop", "label").role == "label"


def test_a_filter_too_long_for_a_url_is_explained(scripted):
    with pytest.raises(likelens.ClientError, match="does not fit into a URL"):
        list(scripted.client.collection().images({"a": "x" * 70_000}))


def test_an_empty_field_beside_pairs_is_not_silently_ignored(scripted, tmp_path):
    (tmp_path / "pairs.csv").touch()
    with pytest.raises(likelens.BadRequest, match="retrain"):
        scripted.client.collection().retrain_from_pairs(tmp_path / "pairs.csv", field="")
