import json
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
import typer

from likelens.app.cli.main import app, run_command
from likelens.app.services.backup import exporting
from likelens.app.services.check.checking import check
from tests.support.library import by_path, imported
from tests.support.pictures import write_files
from tests.support.service import Server, command, environment, eventually, ok


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, and gives its exit code and what it printed on both streams."""
    monkeypatch.setattr("os.environ", environment(data_dir=tmp_path / "data"))
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path / "photos", {"1.jpg": 1, "2.jpg": 2, "bad\x1b[2J.jpg": b"junk"})

    def run(line):
        monkeypatch.setattr(sys, "argv", ["likelens", *line.split()])
        with pytest.raises(SystemExit) as ended:
            run_command()
        return ended.value.code, *capsys.readouterr()

    return run


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *command("--help")[1:]], capture_output=True, text=True
    )
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in modules and "restore" in done.stdout
    assert not modules & {"numpy", "sqlalchemy", "pydantic", "fastapi", "PIL", "faiss", "rich", "tqdm"}


def test_every_command_explains_itself(cli):
    for name in typer.main.get_command(app).commands:
        code, printed, _ = cli(f"{name} --help")
        assert code == 0 and printed.split("\n\n")[1].strip().endswith("."), name


def test_a_tag_is_made_listed_and_exported(cli, tmp_path):
    cli("import photos")
    [image] = json.loads(cli("images --sort newest -k 1 --json")[1])["items"]
    assert "holds 1" in cli(f"tags album best {image['id']}")[1]
    assert cli("dataset set --tag best")[0] == 0
    cli(f"tags mark best --unmark {image['id']}")
    assert "--force" in cli("dataset set --tag best --rest")[2]
    assert cli("dataset set --tag best --rest --force")[0] == 0
    assert [path.parent.name for path in tmp_path.glob("set/*/*")] == ["not best"] * 2
    assert "likelens dataset" in cli("export best.csv")[2]


def test_json_is_all_that_is_printed(cli, tmp_path):
    def result(line):
        code, printed, errors = cli(f"{line} --json")
        assert code == 0, errors
        return json.loads(printed)

    (tmp_path / "labels.csv").write_text("path,kind\n1.jpg,cat\n9.jpg,dog\n")
    np.save(tmp_path / "v.npy", np.eye(3))
    summary = result("import photos --labels labels.csv")
    assert (summary["added"], summary["labels"]["matched"], summary["labels"]["unmatched"][0]["line"]) == (
        2,
        1,
        3,
    )
    assert result("search photos/1.jpg -k 1")["results"][0]["metadata"]["kind"] == "cat"
    assert result("load v.npy -c own") == {"added": 3, "replaced": 0, "notes": []}
    assert result("export a.tar")["collections"] == {"default": 2, "own": 3}
    assert result("collections features default shape")["features"] == "shape"
    assert cli("collections delete own --yes")[0] == 0
    assert result("restore a.tar -c own")["collections"] == {"own": 3}
    assert [(each["name"], each["features"]) for each in result("collections")["items"]] == [
        ("default", "shape"),
        ("own", "vectors"),
    ]
    assert result("check") == {"clean": True, "collections": 2, "images": 5, "faults": [], "notes": []}


def test_an_import_ends_with_the_skipped_files_and_a_summary(cli):
    code, printed, _ = cli("import photos")
    skipped, summary = printed.splitlines()
    assert (code, summary) == (0, "2 added, 1 skipped.")
    assert skipped.startswith("Skipped bad\\x1b[2J.jpg: The file is not a picture")


def test_check_exits_with_zero_only_when_no_fault_is_left(cli, tmp_path):
    cli("import photos")
    next(tmp_path.glob("data/thumbnails/*/*")).unlink()
    assert [cli(line)[0] for line in ("check", "check --repair", "check")] == [1, 0, 0]


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("import nowhere", 1, "no folder 'nowhere'"),
        ("import photos --features sift", 1, "Choose from"),
        ("import photos -c a/b", 2, "name"),
        ("import photos --labels photos/1.jpg", 1, "not a text file"),
        ("search -c caf\udce9 --like a", 2, "not text in UTF-8"),
        ("load photos/1.jpg", 1, ".npy"),
        ("export photos", 1, "not a file"),
        ("export nowhere/a.tar", 1, "no folder"),
        ("export a.tar -c nothing", 1, "no collection"),
        ("restore photos/1.jpg", 1, "no archive"),
        ("collections features nothing shape", 1, "no collection"),
    ],
)
def test_an_error_is_one_line_and_changes_nothing(cli, line, code, cause):
    ended, printed, errors = cli(line)
    assert (ended, printed, errors.count("\n")) == (code, "", 1) and cause in errors
    assert json.loads(cli("collections --json")[1]) == {"items": []}


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_import_is_searchable_while_it_runs_and_resumes(sqlite_service, tmp_path, stop, code):
    service, photos = sqlite_service, write_files(tmp_path / "photos", {f"{n:02}.jpg": n for n in range(30)})
    service.create()
    # A drive that is slow at the tenth file, and hangs at the twentieth.
    slow_drive = (
        "import time, itertools; from likelens.app.services.imports import reading as f; n = itertools.count();"
        "f.on_all_cores = map; o = f.open_within;"
        "f.open_within = lambda *place: time.sleep({9: 1, 19: 600}.get(next(n), 0)) or o(*place);"
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); import likelens.app.__main__"
    )
    arguments = [sys.executable, "-c", slow_drive, "import", photos, "-c", "c"]
    env = environment(data_dir=service.runtime.data_dir)
    with subprocess.Popen(arguments, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            eventually(lambda: service.count() >= 10)
            assert len(service.search(like=[by_path(service)["00.jpg"]["id"]])["results"]) >= 9
        finally:
            process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    early = {path: image["id"] for path, image in by_path(service).items()}
    assert (process.returncode, check(service.runtime, False).faults) == (code, [])
    counts, found = imported(service, photos)
    assert counts == {"unchanged": len(early), "added": 30 - len(early)} and found.items() > early.items()


def test_serve_follows_its_folder(sqlite_service, tmp_path):
    def between_looks():
        return sqlite_service.runtime.lock(f"import-{sqlite_service.runtime.collection('default').uid}")

    photos = write_files(tmp_path / "photos", {"1.jpg": 1, "2.jpg": 2, "3.jpg": 3})
    with Server(tmp_path / "log", photos, data_dir=tmp_path / "data", follow_seconds=0.05) as server:

        def having(*paths):
            items = ok(server.http.get("/v1/collections/default/images"))["items"]
            found = {image["metadata"]["path"]: image["id"] for image in items}
            return found.keys() == set(paths) and found

        before = eventually(lambda: having("1.jpg", "2.jpg", "3.jpg"))
        with between_looks():
            (photos / "1.jpg").rename(photos / "one.jpg")
            (photos / "2.jpg").unlink()
            write_files(photos, {"4.jpg": 4})
        assert eventually(lambda: having("one.jpg", "3.jpg", "4.jpg"))["one.jpg"] == before["1.jpg"]
        with between_looks():
            away = photos.rename(tmp_path / "away")
        eventually(lambda: "Is its drive connected" in server.log.read_text())
        with between_looks():
            write_files(away, {"5.jpg": 5}).rename(photos)
        assert eventually(lambda: having("one.jpg", "3.jpg", "4.jpg", "5.jpg"))["3.jpg"] == before["3.jpg"]


@pytest.mark.parametrize(
    "line", ["keys --json create", "collections --json delete c", "lenses --json rollback"]
)
def test_an_option_before_its_command_is_not_dropped(cli, line):
    ended, printed, errors = cli(line)
    assert (ended, printed) == (2, "") and "put the options after" in errors


def test_an_export_that_is_told_to_stop_leaves_no_file(cli, tmp_path, monkeypatch):
    cli("import photos")
    usual = signal.getsignal(signal.SIGTERM)
    monkeypatch.setattr(exporting, "read_manifest", lambda _: signal.raise_signal(signal.SIGTERM))
    try:
        assert cli("export all.tar")[0] == 130
    finally:
        signal.signal(signal.SIGTERM, usual)
    assert not list(tmp_path.glob("*all.tar*"))


def test_rounds_of_feedback_add_up(cli, tmp_path):
    def ids(printed):
        return [line.split()[1] for line in printed.splitlines()[1:]]

    np.save(tmp_path / "v.npy", np.random.default_rng(0).normal(size=(30, 4)))
    cli("load v.npy -c own")
    _, printed, hint = cli("search --like 0 -c own -k 6")
    feedback, (a, b, c, d, e, _) = re.search(r"likelens (feedback \w+ -c own)", hint)[1], ids(printed)
    code, printed, again = cli(f"{feedback} --relevant {a} {b} --irrelevant={c} {d}")
    assert (code, again, len(ids(printed))) == (0, hint, 6) and not {a, b, c, d} & set(ids(printed))
    page = json.loads(cli(f"{feedback} --unmark {a} -k 29 --relevant {e} --relevant {d} --json")[1])
    assert a in [result["id"] for result in page["results"]] and page["learned"]
    marks = json.loads(cli("lenses marks -c own --json")[1])["items"]
    assert {mark["image_id"]: mark["relevant"] for mark in marks} == {b: True, c: False, d: True, e: True}
    assert cli(f"{feedback} --relevant nothing")[0] == 1 and cli(f"{feedback} -k 0")[0] == 2


def test_the_fields_of_a_collection_and_the_prefix_of_a_key_are_listed(cli):
    cli("import photos")
    assert re.search(r"format +2 +1\n", cli("collections fields default")[1])
    assert re.search(r"1\.jpg +1\n", cli("collections fields default path")[1])
    secret = cli("keys create shop")[1].strip()
    assert f" {secret[:7]} " in cli("keys")[1]


def test_download_takes_the_features_of_a_collection_that_exists(cli, tmp_path):
    assert "The classic features" in str(cli("download --collection default"))
    cli(f"import {write_files(tmp_path / 'photos', {'a.jpg': 1})} --features shape")
    assert "The shape features" in str(cli("download --collection default"))
