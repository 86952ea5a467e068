"""The examples of the README and the docs run as printed: each block that follows `<!-- tested -->`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.pictures import COLOURS, PATTERNS, jpeg, write_files
from tests.support.service import ADMIN_KEY, Server, environment, eventually

ROOT = Path(__file__).parents[3]
MARK = "<!-- tested -->"
TESTED = [
    page.relative_to(ROOT).as_posix()
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if MARK in page.read_text()
]
PHOTOS = {
    f"photos/{colour}/{pattern}-{at}.jpg": (colour, pattern)
    for colour in COLOURS
    for pattern in PATTERNS
    for at in range(4)
}

# One shell runs a file's blocks, and hands those in Python to one interpreter, so that both keep their variables.
# An error answer ends the shell even from within a pipe or a $(...).
_SHELL = """set -euo pipefail
curl() { command curl --fail-with-body --show-error --noproxy '*' "$@" || kill $$; }
mkfifo .blocks .ran
python -c '
import sys
names = {"__name__": "__main__"}
with open(".ran", "w", buffering=1) as ran:
    for path in sys.stdin:
        exec(compile(open(path.strip()).read(), path.strip(), "exec"), names)
        print(file=ran)
' < .blocks &
exec 8> .blocks 9< .ran
"""


def blocks_of(text):
    blocks = re.findall(rf"{MARK}\s*^```(sh|python)\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)
    assert 0 < len(blocks) == text.count(MARK), f"each {MARK} must come before an sh or a python block"
    return blocks


def run_examples(text, folder, url):
    script = _SHELL
    for at, (language, code) in enumerate(blocks_of(text.replace("http://127.0.0.1:8000", url))):
        if language == "python":
            (folder / f"block{at}.py").write_text(code)
        script += code if language == "sh" else f"echo block{at}.py >&8\nread -u 9\n"
    programs = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = environment(data_dir=folder / "data", url=url) | {
        "URL": url,
        "KEY": ADMIN_KEY,
        "PATH": programs,
    }
    return subprocess.run(
        ["bash", "-c", script], cwd=folder, env=variables, capture_output=True, text=True, timeout=300
    )


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The server's folder, with the pictures that the examples name."""
    files = {path: jpeg(at, *kind) for at, (path, kind) in enumerate(PHOTOS.items())}
    return write_files(tmp_path_factory.mktemp("docs"), files | {"photo.jpg": jpeg(99, "red", "discs")})


@pytest.fixture(scope="module")
def server(home):
    """One server for all pages, so no page may remove what another needs."""
    photos = home / "photos"
    with Server(home / "log", photos, data_dir=home / "data", import_roots=photos) as running:
        eventually(lambda: running.http.get("/v1/collections/default").json()["count"] == len(PHOTOS))
        yield running


@pytest.mark.parametrize("name", TESTED)
def test_the_examples_run(server, home, tmp_path, name):
    for each in ("photo.jpg", "photos", "data"):
        (tmp_path / each).symlink_to(home / each)
    ran = run_examples((ROOT / name).read_text(), tmp_path, server.url)
    assert ran.returncode == 0, f"{ran.stdout[-2000:]}\n{ran.stderr[-4000:]}"


def test_a_failing_example_is_noticed(server, tmp_path):
    for at, (language, code, complaint) in enumerate(
        [("sh", 'echo "$(curl -s $URL/v1/me | cat)"', "401"), ("python", "1 / 0", "ZeroDivisionError")]
    ):
        (folder := tmp_path / str(at)).mkdir()
        ran = run_examples(f"{MARK}\n```{language}\n{code}\n```\n", folder, server.url)
        assert ran.returncode != 0 and complaint in ran.stderr
