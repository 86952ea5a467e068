"""`make run` in a scratch clone, with stand-in interpreters."""

import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]


class Clone:
    """The project's set-up files, and a PATH that holds no real Python."""

    def __init__(self, root):
        self.folder, self.bin, self.home = root / "a clone", root / "usr/bin", root / "my home"
        self.folder.mkdir()
        self.bin.mkdir(parents=True)
        for name in ("Makefile", "install.sh", "pyproject.toml"):
            shutil.copy(PROJECT / name, self.folder)
        for tool in ("cat", "cksum", "ls", "make", "mkdir", "rm", "seq", "sh"):
            (self.bin / tool).symlink_to(shutil.which(tool))

    def install_python(self, name, minor, ensurepip=True):
        code = (PROJECT / "tests/support/stand_in_python.py").read_text().replace("(3, 11)", f"(3, {minor})")
        code = code if ensurepip else code.replace(', "ensurepip"', "")
        (self.bin / name).write_text(f"#!{sys.executable} -IS\n{code}")
        (self.bin / name).chmod(0o755)

    def run(self, command="make run", shell="sh", succeeds=True, **env):
        env = {"PATH": str(self.bin), "HOME": str(self.home)} | env
        done = subprocess.run(
            [shutil.which(shell), "-c", command], cwd=self.folder, env=env, capture_output=True, text=True
        )
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        return done.stdout + done.stderr

    def lines(self, log):
        return (self.folder / log).read_text().splitlines()

    def installs(self):
        return self.lines("installs.log")


@pytest.fixture
def clone(tmp_path):
    clone = Clone(tmp_path)
    clone.install_python("python3", 11)
    return clone


def test_it_installs_once_and_again_when_the_extras_or_dependencies_change(clone):
    clone.run("make run && make run")
    assert clone.installs() == ["3.11 .[postgres,parquet]"]
    assert clone.lines("arguments.log") == ["serve", "--host", "127.0.0.1", "--port", "8000"]
    (clone.folder / ".venv/lib/my-package").touch()
    clone.run("make run EXTRAS=heic && echo >>pyproject.toml && make run")
    assert clone.installs()[1:] == ["3.11 .[postgres,parquet,heic]", "3.11 .[postgres,parquet]"]
    assert (clone.folder / ".venv/lib/my-package").exists()


@pytest.mark.parametrize("minor", [9, 10, 15])
def test_an_unsuitable_python_is_refused_before_anything_is_made(clone, minor):
    clone.install_python("python3", minor)
    assert f"needs Python 3.11 to 3.14, but python3 is Python 3.{minor}.0" in clone.run(succeeds=False)
    assert not (clone.folder / ".venv").exists()
    clone.install_python("python3.12", 12)
    clone.run()
    assert clone.installs() == ["3.12 .[postgres,parquet]"]


def test_a_missing_python_is_named(clone):
    assert "but python4 is missing" in clone.run("make run PYTHON=python4", succeeds=False)


def test_a_newer_python_is_tried_when_chosen_and_its_environment_is_kept(clone):
    clone.install_python("python3.15", 15)
    clone.run("make run PYTHON=python3.15 && make run")
    assert clone.installs() == ["3.15 .[postgres,parquet]"]


def test_a_python_without_ensurepip_is_told_which_package_it_lacks(clone):
    clone.install_python("python3", 11, ensurepip=False)
    assert "apt install python3-venv" in clone.run(succeeds=False)
    assert not (clone.folder / ".venv").exists()


@pytest.mark.parametrize(
    "spoil",
    [
        "python3.9 -m venv .venv",
        "python3.15 -m venv .venv",
        "python3 -m venv .venv && rm -r .venv/lib/pip",
        "make run PYTHON=python3.12 && rm installs.log ../usr/bin/python3.12",
    ],
    ids=["too old", "too new", "without pip", "its interpreter is gone"],
)
def test_an_unusable_environment_is_built_anew_even_while_it_is_active(clone, spoil):
    for minor in (9, 12, 15):
        clone.install_python(f"python3.{minor}", minor)
    clone.run(spoil)
    (clone.bin / "python3.12").unlink(missing_ok=True)
    clone.install_python("python3.11", 11)
    (clone.folder / ".venv/notes.txt").touch()
    assert "built anew" in clone.run('PATH="$PWD/.venv/bin:$PATH" make run')
    assert clone.installs() == ["3.11 .[postgres,parquet]"]
    assert (clone.folder / ".venv/notes.txt").exists()


def test_a_failed_first_install_is_started_clean(clone):
    assert "The install failed" in clone.run(succeeds=False, PIP_FAILS="1")
    assert not (clone.folder / "arguments.log").exists()
    clone.run()
    assert len(clone.installs()) == 2
    assert not (clone.folder / ".venv/lib/half-installed").exists()


def test_a_failed_later_install_leaves_the_environment_working(clone):
    clone.run()
    clone.run("make dev", succeeds=False, PIP_FAILS="1")
    clone.run(PIP_FAILS="1")


def test_a_moved_clone_is_installed_again(clone):
    clone.run()
    clone.folder = clone.folder.rename(clone.folder.with_name("moved"))
    assert "built anew" in clone.run()
    assert len(clone.installs()) == 2


def test_a_folder_that_is_no_environment_is_left_alone(clone):
    clone.run("mkdir -p mine/bin mine/lib && : >mine/lib/work")
    assert "mine exists and is not a virtual environment" in clone.run("make run VENV=mine", succeeds=False)
    assert sorted(path.name for path in (clone.folder / "mine").rglob("*")) == ["bin", "lib", "work"]


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh"])
def test_the_folder_of_photos_arrives_as_it_was_meant(clone, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    awkward = 'a  b/$HOME $(shell ls) `ls` "c" #* \\d'
    for typed, meant in {
        "~": str(clone.home),
        "~/Pictures": f"{clone.home}/Pictures",
        f"~/'{awkward}'": f"{clone.home}/{awkward}",
        '"~backup\'s"': "~backup's",
        "-photos": "-photos",
    }.items():
        clone.run(f"make run PHOTOS={typed}", shell)
        assert clone.lines("arguments.log")[-2:] == ["--", meant]
    clone.run(f"PHOTOS='{awkward}' make run", shell)
    assert clone.lines("arguments.log")[-1] == awkward


def test_the_check_and_the_package_name_the_same_python_versions():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    oldest, newest = re.search(r"OLDEST=(\d+) NEWEST=(\d+)", (PROJECT / "install.sh").read_text()).groups()
    assert project["requires-python"] == f">=3.{oldest}"
    listed = re.findall(r"Python :: 3\.(\d+)", " ".join(project["classifiers"]))
    assert list(map(int, listed)) == list(range(int(oldest), int(newest) + 1))
