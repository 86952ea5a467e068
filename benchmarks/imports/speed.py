"""Measure the images per second of `likelens import`, from start to exit, against peers that only embed.

python -m benchmarks.imports.speed DATA [--torch-python PYTHON]

DATA has `photos/grocery` and `camera`. The camera's few files are repeated, each time with other trailing
bytes, so that none is skipped as already known.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path


def fill(folder, sources, count):
    folder.mkdir()
    for number, source in enumerate(islice(cycle(sorted(sources.rglob("*.jpg"))), count)):
        (folder / f"{number}.jpg").write_bytes(source.read_bytes() + str(number).encode())
    return folder


def seconds(command, folder):
    with tempfile.TemporaryDirectory() as data:
        start = time.perf_counter()
        environment = {**os.environ, "LIKELENS_DATA_DIR": data}
        subprocess.run([*command, folder], env=environment, check=True, capture_output=True)
        return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=1000, help="of each kind")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--torch-python", help="an interpreter that has likelens, torch and transformers")
    arguments = parser.parse_args()
    commands = {
        "likelens": [shutil.which("likelens", path=Path(sys.executable).parent), "import"],
        "ONNX Runtime, float32": [sys.executable, "-m", "benchmarks.imports.peers", "onnx"],
    }
    if arguments.torch_python:
        commands["transformers"] = [arguments.torch_python, "-m", "benchmarks.imports.peers", "torch"]
    kinds = {"small": arguments.data / "photos/grocery", "camera": arguments.data / "camera"}

    print("| Pictures | Tool | Images a second | Ratio (least to most) |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        warm_up = fill(Path(scratch, "warm-up"), kinds["small"], 2)
        for command in commands.values():
            seconds(command, warm_up)  # Downloads and builds the models.
        for kind, sources in kinds.items():
            folder = fill(Path(scratch, kind), sources, arguments.images)
            rounds = [
                {tool: seconds(command, folder) for tool, command in commands.items()}
                for _ in range(arguments.rounds)
            ]
            for tool in commands:
                rate = arguments.images / statistics.median(times[tool] for times in rounds)
                ratios = [times[tool] / times["likelens"] for times in rounds]
                spread = f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
                print(
                    f"| {kind} | {tool} | {rate:.1f} | {'' if tool == 'likelens' else spread} |", flush=True
                )


if __name__ == "__main__":
    main()
