"""The client against a real server, and its retries against one that answers as scripted."""

import base64
import io
import socket
import subprocess
import sys
import threading
from datetime import date
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import ExifTags, Image

import likelens
from likelens import Client, Upload
from likelens.app.client import transport
from tests.support.pictures import draw, jpeg, saved, write_files
from tests.support.service import ADMIN_KEY, Server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("client")
    photos = write_files(folder / "photos", {"trip/a.jpg": 1, "trip/b.jpg": 2})
    with Server(folder / "log", data_dir=folder / "data", import_roots=photos) as running:
        yield running


def test_importing_it_loads_nothing_heavy():
    heavy = "{'numpy', 'sqlalchemy', 'fastapi', 'pydantic', 'PIL'}"
    code = "import sys, likelens; assert 'httpx2' not in sys.modules; from likelens import Client; "
    code += f"print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_from_a_picture_through_feedback_to_results(client, tmp_path):
    photos = client.create_collection("default")
    colours = ["red", "blue"] * 18
    outcomes = photos.add_many(
        Upload(jpeg(at, colour), str(at), {"colour": colour}) for at, colour in enumerate(colours)
    )
    assert [outcome.status for outcome in outcomes] == [201] * 36
    picture = draw(99, "red")
    picture.save(path := tmp_path / "query.png")
    results = photos.search(path, k=36)
    for same in (str(path), path.read_bytes(), io.BytesIO(path.read_bytes()), picture):
        assert photos.search(same, k=36).ids == results.ids
    assert photos.search(path, crop=(0, 0, 0.5, 0.5))[0].score != results[0].score

    red, blue = ([r for r in results if r.metadata["colour"] == colour] for colour in ("red", "blue"))
    better = results.feedback(relevant=red[:3], irrelevant=blue[0], k=5, explain=True)
    assert [r.metadata["colour"] for r in better] == ["red"] * 5
    assert sum(part["part"] for part in better[0].explanation["groups"]) == pytest.approx(
        better[0].score, abs=1e-3
    )
    assert sum(better.learned["groups"].values()) == pytest.approx(1)
    assert [r.id for r in better.all()] == photos.resume(results.search_id).ids
    assert len(list(better.all())) == 32

    offered = better.feedback(unmark=blue[0].id, suggest=2).suggestions
    assert len(offered) == 2 and not set(offered.ids) & {r.id for r in red[:3]}
    assert {mark.image_id for mark in photos.marks()} == {r.id for r in red[:3]}
    assert photos.delete_marks(search_id=results.search_id) == 3


def test_images_under_awkward_ids_and_in_a_notebook(client):
    photos, awkward = client.create_collection("default"), "a/../b?c#<i>%20/thumbnail"
    photos.add(jpeg(1), awkward, {"day": date(2024, 7, 1), "old": 1})
    good, bad = photos.add_many([jpeg(1), b"no picture"])
    assert (good.error, bad.status) == (None, 422)
    assert photos.edit(awkward, {"old": None}).metadata == {"day": "2024-07-01"}
    assert photos.original(awkward) == jpeg(1)
    assert sum(map(len, photos.image(awkward, vector=True).features.values())) == photos.info().dimensions

    html = photos.search(like=good.id)[:1]._repr_html_()
    assert base64.b64encode(photos.thumbnail(awkward)).decode() in html
    assert "&lt;i&gt;" in html and "<i>" not in html and ADMIN_KEY not in html

    [group] = photos.duplicates()
    assert group.exact and {image.id for image in group.images} == {awkward, good.id}
    photos.dismiss_duplicates(group.images)
    assert list(photos.duplicates()) == []
    photos.delete_images(awkward)
    assert [image.id for image in photos.images()] == [good.id]
    with pytest.raises(likelens.BadRequest):
        client.delete_collection("..")
    with pytest.raises(likelens.ClientError, match="does not fit into a URL"):
        list(client.collection("any").images({"a": "x" * 70_000}))


def test_a_pillow_image_keeps_its_orientation_in_any_mode(client):
    photos, exif = client.create_collection("default"), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for mode in ("RGB", "CMYK"):
        sideways = Image.open(io.BytesIO(saved(draw(1, size=(96, 72)).convert(mode), exif=exif)))
        assert photos.add(sideways).file["width"] == 72


def test_vectors_pages_and_lenses(client, tmp_path):
    rng, kinds = np.random.default_rng(0), np.arange(620) % 4
    vectors = np.c_[np.eye(4)[kinds], rng.normal(size=(620, 12))].astype(np.float32)
    points = client.create_collection("points", "vectors", dimensions=16)
    points.put_vectors(map(str, range(620)), vectors, ({"kind": kind} for kind in kinds))
    assert [image.id for image in points.images()] == list(map(str, range(620)))
    assert len(list(points.images({"kind": 1}))) == 155
    results = points.search(vector=vectors[7], k=3)
    assert results[0].id == "7" and "<img" not in results._repr_html_()
    with pytest.raises(ValueError, match="2 ids, 620 vectors"):
        points.put_vectors(["a", "b"], vectors)

    assert points.retrain("kinds", field="kind").wait(60)["went_live"]
    assert points.lenses()[1].versions[0].version == 1
    assert points.roll_back("kinds").live == 0
    (pairs := tmp_path / "pairs.csv").write_text("first,second,similar\n0,4,1\n0,1,0\n")
    assert not points.retrain_from_pairs(pairs).wait(60)["went_live"]
    points.delete_lens("kinds")
    assert [(lens.name, lens.pairs) for lens in points.lenses()] == [("default", 2)]


def test_jobs_keys_and_typed_errors(client, server):
    photos = client.create_collection("default", "classic")
    job = photos.import_folder("trip")
    assert job.wait(60)["added"] == 2 and client.jobs() == [client.job(job.id).info()]
    (server.log.parent / "photos/trip/a.jpg").unlink()
    with pytest.raises(likelens.JobFailed, match="cannot be read"):
        photos.change_features("shape").wait(60)

    assert client.create_collection("default", exist_ok=True).info().count == 2
    with pytest.raises(likelens.Conflict, match="already"):
        client.create_collection("default", "shape", exist_ok=True)
    with pytest.raises(likelens.NotFound, match="nowhere"):
        client.collection("nowhere").info()
    with pytest.raises(likelens.BadRequest, match="not a picture") as caught:
        photos.search(b"text")
    assert caught.value.status == 422

    key = client.create_key("reader")
    [listed] = client.keys()
    assert key.key not in repr(key) and (listed.id, listed.key) == (key.id, None)
    with Client(server.url, key.key + "\n") as reader:
        with pytest.raises(likelens.Forbidden):
            reader.delete_collection("default")
        client.revoke_key(key.id)
        with pytest.raises(likelens.Unauthenticated):
            reader.me()


def test_an_empty_key_does_not_become_the_admins(monkeypatch):
    monkeypatch.setenv("LIKELENS_ADMIN_KEY", ADMIN_KEY)
    with pytest.raises(likelens.ClientError, match="Give a key"):
        Client(key="")


@pytest.fixture
def scripted(monkeypatch):
    """A step of `script` is a status, a status with its Retry-After, "drop" or "stall". Pauses are only noted."""
    stage = SimpleNamespace(script=[], bodies=[], pauses=[])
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
                self.wfile.write(b'{"search_id": "s", "results": [], "next_cursor": null}')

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
def test_where_retries_end(scripted, script, is_safe, error):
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
    with socket.socket() as deaf:  # held, so that no other test's server gets its port
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        with Client(url, "key") as refused, pytest.raises(likelens.Unreachable, match=url):
            refused.create_key("never sent")
    assert len(scripted.pauses) == 3
