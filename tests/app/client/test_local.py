"""What only a data folder has: choosing it, sharing it with a server, and ending without `close`."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import likelens
from tests.support.pictures import jpeg, write_files
from tests.support.service import ADMIN_KEY, PATIENCE, ForkedServer, eventually, ok


def run_script(code, *arguments):
    ran = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, timeout=PATIENCE
    )
    assert (ran.returncode, ran.stderr) == (0, "")
    return ran.stdout.strip()


def test_importing_is_light_and_leaves_the_builtin_open_alone():
    code = """
import builtins, sys, likelens
heavy = {"numpy", "sqlalchemy", "fastapi", "PIL", "pandas", "httpx2"}
print((heavy | {"pydantic"}) & set(sys.modules))
from likelens import *
print(heavy & set(sys.modules), open is builtins.open, Client is likelens.Client, "open" in dir(likelens))
"""
    assert run_script(code) == "set()\nset() True True True"


@pytest.mark.parametrize(
    "target",
    [
        "localhost:8000",
        "localhost",
        "127.0.0.1",
        "[::1]:8000",
        "http:/host",
        "http//host",
        "s3://b",
        "x.example.com",
        "",
    ],
)
def test_a_mistyped_url_does_not_become_a_folder(target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(likelens.ClientError, match="URL"):
        likelens.open(target)
    assert not list(tmp_path.iterdir())


def test_a_folder_of_photos_is_not_made_a_data_folder(tmp_path):
    write_files(tmp_path, {"2024/a.jpg": 1})
    for target, words in ((tmp_path, "sync_folder"), (tmp_path / "2024/a.jpg", "is a file")):
        with pytest.raises(likelens.ClientError, match=words):
            likelens.open(target)
    assert [each.name for each in tmp_path.rglob("*")] == ["2024", "a.jpg"]


def test_the_environments_database_belongs_to_its_own_data_folder(tmp_path, monkeypatch):
    def names(target):
        with likelens.open(target) as client:
            return [each.name for each in client.collections()]

    monkeypatch.setenv("LIKELENS_DATA_DIR", str(tmp_path / "configured"))
    monkeypatch.setenv("LIKELENS_DATABASE_URL", f"sqlite:///{tmp_path}/elsewhere.db")
    monkeypatch.setenv("LIKELENS_FEATURES", "shape")
    with likelens.open(tmp_path / "configured") as configured, likelens.open(tmp_path / "own") as own:
        configured.create_collection("theirs").add(jpeg(1))
        assert own.create_collection("mine").info().features == "shape"
    assert names(tmp_path / "own") == ["mine"]
    assert names(tmp_path / "configured") == names(likelens.Settings()) == ["theirs"]
    monkeypatch.delenv("LIKELENS_DATABASE_URL")
    with pytest.raises(likelens.ClientError, match="database_url"):
        names(tmp_path / "configured")
    with pytest.raises(likelens.ClientError, match="closed"):
        own.collections()


def test_a_server_and_a_script_share_a_folder(tmp_path, caplog):
    caplog.set_level("INFO", "likelens")
    folder = write_files(tmp_path / "photos", {f"{seed}.jpg": seed for seed in range(3, 9)})
    with (
        ForkedServer(tmp_path / "log", data_dir=tmp_path / "data") as server,
        likelens.open(server.url, ADMIN_KEY) as remote,
        likelens.open(tmp_path / "data") as local,
    ):
        here, there = local.create_collection("default"), remote.collection()
        for seed, (writer, reader) in enumerate([(here, there), (there, here)]):
            writer.add(jpeg(seed), str(seed))
            results = reader.search(jpeg(seed))
            assert results[0].id == str(seed)
            writer.feedback(results.search_id, relevant=str(seed))
            assert reader.search_info(results.search_id).relevant == [str(seed)]

        jobs = [here.import_folder(folder), there.retrain("a"), here.retrain("b"), there.retrain("c")]
        for job in jobs:
            assert local.job(job.id).wait(PATIENCE) == remote.job(job.id).wait(PATIENCE)
        assert jobs[0].wait()["added"] == 6 and len(there.search(like="0")) == 7
        assert server.log.read_text().count("job started") + caplog.messages.count("job started") == len(jobs)


_UNFINISHED_IMPORT = """
import sys, time, likelens
from likelens.app.services.imports import reading

def slowly(work, items, spread=reading.on_all_cores):
    return spread(lambda item: time.sleep(0.2) or work(item), items, 1)

def main():
    photos = likelens.open(sys.argv[1]).create_collection("default")
    photos.add(sys.argv[2] + "/0.jpg", "uploaded")
    photos.search(like="uploaded")
    reading.on_all_cores = slowly
    job = photos.import_folder(sys.argv[2])
    while job.info().progress == 0:
        time.sleep(0.05)
    print(job.id)

main()
"""


@pytest.mark.parametrize("resumed_by", ["client", "server"])
def test_a_script_may_end_during_a_job_without_closing(tmp_path, resumed_by):
    folder = write_files(tmp_path / "photos", {f"{seed}.jpg": seed for seed in range(150)})
    job_id = run_script(_UNFINISHED_IMPORT, tmp_path / "data", folder)
    with likelens.open(likelens.Settings(data_dir=tmp_path / "data")) as client:
        photos = client.collection()
        assert 1 < photos.info().count < 151 and photos.image("uploaded")
        if resumed_by == "server":
            with ForkedServer(tmp_path / "log", data_dir=tmp_path / "data") as server:
                eventually(lambda: server.http.get(f"/v1/jobs/{job_id}").json()["state"] == "done")
        summary = client.job(job_id).wait(PATIENCE)
        assert summary["added"] + summary["unchanged"] == 150 and photos.info().count == 151


def test_threads_share_a_client(place):
    with likelens.open(likelens.Settings(**place)) as client, ThreadPoolExecutor(4) as pool:
        photos = client.create_collection("default")

        def add_and_find(seed):
            return photos.add(jpeg(seed)).id == photos.search(jpeg(seed))[0].id

        assert all(pool.map(add_and_find, range(12)))


def test_it_can_run_an_import_that_a_server_accepted(sqlite_service, tmp_path):
    sqlite_service.create()
    folder = write_files(tmp_path, {"photos/trip/a.jpg": 1, "private.jpg": 2}) / "photos/trip"
    (folder / "link.jpg").symlink_to(tmp_path / "private.jpg")
    started = ok(sqlite_service.http.post("/v1/admin/collections/c/import", json={"folder": "trip"}), 202)
    with likelens.open(tmp_path / "data") as client:
        client.job(started["job_id"]).wait(PATIENCE)
        assert [image.source for image in client.collection("c").images()] == [str(folder / "a.jpg")]


def test_processes_may_create_a_folder_at_once(tmp_path):
    code = "import sys, likelens; likelens.open(sys.argv[1]).create_collection('a', exist_ok=True)"
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run_script, [code] * 3, [tmp_path / "data"] * 3)) == [""] * 3


def test_a_folder_whose_files_are_in_a_bucket_stores_none_without_its_settings(tmp_path):
    bucket = {"storage_url": "s3://b/p", "s3_access_key": "a", "s3_secret_key": "s"}
    with socket.create_server(("127.0.0.1", 0)) as silent:
        bucket["s3_endpoint"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with likelens.open(likelens.Settings(data_dir=tmp_path, **bucket)) as client:
            client.create_collection("default")
    with likelens.open(tmp_path) as client:
        with pytest.raises(likelens.Unavailable, match="LIKELENS_STORAGE_URL"):
            client.collection().add(jpeg(1))
        assert not client.collection().search(jpeg(1)) and not (tmp_path / "originals").exists()
    (tmp_path / "files.in-bucket").unlink()
    with likelens.open(tmp_path) as client:
        assert client.collection().add(jpeg(1))


def test_a_thread_may_import_after_the_main_thread_has_ended(tmp_path):
    code = """
import sys, threading, likelens
photos = likelens.open(sys.argv[1]).collection()

def later():
    threading.main_thread().join()
    print(photos.sync_folder(sys.argv[2])["added"])

threading.Thread(target=later).start()
"""
    assert run_script(code, tmp_path / "data", write_files(tmp_path / "photos", {"a.jpg": 1})) == "1"
