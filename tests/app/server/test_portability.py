"""The main commands with everything Unix-only hidden from likelens. This simulates Windows only in part."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support import without_unix
from tests.support.pictures import jpeg
from tests.support.service import PATIENCE, Server, environment, eventually, ok, run_cli


@pytest.fixture(autouse=True)
def hide_unix(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    shutil.copy(without_unix.__file__, tmp_path / "site" / "sitecustomize.py")
    monkeypatch.setenv(
        "PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep if os.getenv("PYTHONPATH") else None
    )


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    for seed in range(3):
        (tmp_path / "photos" / f"{seed}.jpg").write_bytes(jpeg(seed))
    return tmp_path / "photos"


def run_python(code, *arguments):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, env=environment(), capture_output=True, text=True)


def output(process):
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.mark.parametrize("code", ["import resource", "os.nice(0)", "ctypes.CDLL(None)", "os.open('.', 0)"])
def test_the_simulation_affects_likelens_only(code):
    output(run_python(f"import os, ctypes; {code}"))
    assert run_python(f"import os, ctypes; __name__ = 'likelens.x'; {code}").returncode == 1


def test_version_import_and_search(tmp_path, photos):
    assert output(run_cli("--version"))[0].isdigit()
    output(run_cli("import", photos, data_dir=tmp_path / "data"))
    page = json.loads(output(run_cli("search", photos / "1.jpg", "--json", data_dir=tmp_path / "data")))
    assert page["results"][0]["metadata"]["path"] == "1.jpg"


def test_open_on_a_folder(tmp_path, photos):
    code = """
import sys, likelens
with likelens.open(sys.argv[1]) as library:
    collection = library.create_collection("c", "classic")
    collection.import_folder(sys.argv[2]).wait()
    collection.add(sys.argv[2] + "/0.jpg", "uploaded")
    print(collection.search(sys.argv[2] + "/1.jpg")[0].metadata["path"])
"""
    assert output(run_python(code, tmp_path / "data", photos)) == "1.jpg\n"


def test_serve_with_its_worker(tmp_path, photos):
    with Server(tmp_path / "log", photos, data_dir=tmp_path / "data") as server:
        eventually(lambda: "3 added" in (log := server.log.read_text()) or "failed" in log)
        page = ok(server.http.post("/v1/collections/default/search/upload", files={"file": jpeg(1)}))
        assert page["results"][0]["metadata"]["path"] == "1.jpg"
        ok(server.http.post("/v1/collections/default/images", files={"file": jpeg(5)}), 201)
        server.process.terminate()
        assert server.process.wait(PATIENCE) == 0
    assert '"level"' not in server.log.read_text()


def test_several_processes_are_refused_with_a_reason(tmp_path):
    process = run_cli("serve", "--port", 0, "--processes", 2, data_dir=tmp_path / "data")
    assert process.returncode == 3 and "Leave out --processes" in process.stderr
