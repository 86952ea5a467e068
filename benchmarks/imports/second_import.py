"""Measure the cost of importing an unchanged folder again.

python -m benchmarks.imports.second_import SCRATCH_FOLDER [--files 100000]
"""

import argparse
import io
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

from PIL import Image

# Runs the command line, and counts the pictures that it opens.
_WATCHED = """
import os, sys
opened = []
def watch(event, arguments):
    if event == "open" and not isinstance(arguments[0], int) and os.fsdecode(arguments[0]).endswith(".jpg"):
        opened.append(arguments[0])
sys.addaudithook(watch)
try:
    import likelens.app.__main__
finally:
    print(len(opened), file=sys.stderr)
"""


def write_pictures(folder: Path, count: int) -> None:
    for number in range(count):
        data = io.BytesIO()
        Image.new("RGB", (8, 8), (number % 256, 0, 0)).save(data, "JPEG")
        path = folder / str(number // 500) / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.getvalue())


def run_import(scratch: Path) -> dict[str, float]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("LIKELENS_")}
    command = [
        sys.executable,
        "-c",
        _WATCHED,
        "import",
        str(scratch / "pictures"),
        "--features",
        "classic",
        "--json",
    ]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        command, env=inherited | {"LIKELENS_DATA_DIR": str(scratch / "data")}, capture_output=True, check=True
    )
    after, summary = resource.getrusage(resource.RUSAGE_CHILDREN), json.loads(done.stdout)
    return {
        "added": summary["added"],
        "unchanged": summary["unchanged"],
        "opened": int(done.stderr.split()[-1]),
        "cpu_seconds": round(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--files", type=int, default=100_000)
    arguments = parser.parse_args()
    if not (arguments.scratch / "pictures").exists():
        write_pictures(arguments.scratch / "pictures", arguments.files)
    for run in ("first", "second"):
        print(run, run_import(arguments.scratch), flush=True)


if __name__ == "__main__":
    main()
