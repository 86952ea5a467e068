"""The first seconds of `likelens serve FOLDER`, with the model downloaded and nothing built from it yet.

python -m benchmarks.words.start FOLDER [FEATURES]
"""

import sys
import tempfile
import time
from pathlib import Path

import likelens
from benchmarks.processes import free_port, serving
from likelens.app.settings import Settings

TIMED_PICTURES = 200


def main(folder, features="siglip2"):
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "downloads").symlink_to(Settings().model_options().cache_dir / "downloads")
        port, started = free_port(), time.monotonic()
        with (
            serving(Path(scratch) / "data", port, folder, cache_dir=scratch, features=features),
            likelens.open(f"http://127.0.0.1:{port}", "benchmark") as client,
        ):
            photos = client.collection()

            def wait_for(count):
                while (found := photos.info().count) < count:
                    time.sleep(0.1)
                return found, time.monotonic()

            _, first = wait_for(1)
            print(f"The first pictures: {first - started:.1f} s after the start")
            for turn in ("first", "second") if photos.info().reads_text else ():
                asked = time.monotonic()
                assert photos.search(text=f"a {turn} try")
                print(f"The {turn} search by words: {time.monotonic() - asked:.2f} s")
            before, since = wait_for(1)
            after, until = wait_for(before + TIMED_PICTURES)
            print(f"Importing: {(after - before) / (until - since):.1f} pictures a second")


if __name__ == "__main__":
    main(*sys.argv[1:])
