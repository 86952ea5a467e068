"""Run the main job on an installed likelens: serve a folder, search, give feedback, retrain, search again.

    python main_job.py [IMAGE_CONFIG.json]

It needs only the package's own dependencies and two files of tests/support. Given the configuration of the image
that it runs in, it uses that image's start command and health check.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import httpx2
import numpy as np
from imagecodecs import jpegxl_encode
from pyarrow import parquet

from likelens import Client
from tests.support.formats import dng, pages
from tests.support.pictures import COLOURS, PATTERNS, draw, jpeg, saved, textured, write_files

IMAGES = 96
TIMEOUT_SECONDS = 300


def picture(seed: int, colour: str) -> bytes:
    return jpeg(seed, colour, PATTERNS[seed % 3])


def learn_colours(photos) -> None:
    """Mark results by colour, and check that retraining then improves searches that nobody has marked."""

    def hits() -> int:
        return sum(
            result.metadata["folder"] == colour
            for seed, colour in enumerate(COLOURS, 500)
            for result in photos.search(picture(seed, colour), k=20)
        )

    before = hits()
    for seed, colour in enumerate([*COLOURS] * 3, 1_000):
        results = photos.search(picture(seed, colour), k=20)
        for _ in range(2):
            relevant = [result for result in results if result.metadata["folder"] == colour]
            results = results.feedback(relevant, [result for result in results if result not in relevant])
    outcome = photos.retrain().wait(timeout=TIMEOUT_SECONDS)
    assert outcome["went_live"], outcome
    after = hits()
    assert after > before, (before, after)
    print(f"The main job runs: {before} of 80 results right before retraining, {after} after.")


def finish_work(photos, scratch: Path) -> None:
    """Find a detail, tag, group and export, which each bring in libraries of their own."""
    photos.change_details().wait(timeout=TIMEOUT_SECONDS)
    photos.add(saved(textured(0)), "scene")
    found = photos.search(saved(textured(0).crop((100, 80, 320, 260))), match="detail")[0]
    assert (found.id, found.verified) == ("scene", True), found
    if photos.info().features != "dinov2":
        assert photos.search(text="red")[0].metadata["folder"] == "red"
    assert sum(group.size for group in photos.groups()) == IMAGES + 1
    photos.save_tag("red", field="folder", value="red")
    photos.export(scratch / "red.parquet", tags="red")
    assert parquet.read_metadata(scratch / "red.parquet").num_rows >= IMAGES // len(COLOURS)


def read_formats(client: Client) -> None:
    """Use each decoding library once. They run in helper processes, and bring their own native code."""
    scans, drawn = client.create_collection("scans", "classic"), draw(0)
    files = [pages([drawn] * 2, "PDF"), pages([drawn] * 2), dng(drawn), jpegxl_encode(np.asarray(drawn))]
    assert [scans.add(file).file["format"] for file in files] == ["PDF", "TIFF", "RAW", "JXL"]
    assert scans.info().count == 6


def use(server: subprocess.Popen, log: Path, health_check: list[str] | None) -> None:
    """Wait for the server and its import, then work with it as a user would."""

    def wait_for(what: str, condition: Callable):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (result := condition()):
            assert server.poll() is None, "the server has stopped"
            assert time.monotonic() < deadline, f"timed out waiting for {what}"
            time.sleep(0.5)
        return result

    url = wait_for("the address", lambda: re.search(r"likelens is at (\S+)\n", log.read_text()))[1]
    if health_check:
        wait_for("the health check", lambda: subprocess.run(health_check).returncode == 0)
    for page in ("/", "/docs"):  # files other than Python's must be in the wheel too
        assert "<script" in httpx2.get(url + page, timeout=TIMEOUT_SECONDS, trust_env=False).text, page
    api_key = subprocess.check_output(["likelens", "keys", "admin"], text=True).strip()
    with Client(url, api_key, timeout=TIMEOUT_SECONDS) as client:
        photos = client.collection("default")
        assert photos.info().features == os.environ.get("LIKELENS_FEATURES", "siglip2")
        wait_for("the import", lambda: photos.info().count == IMAGES)
        learn_colours(photos)
        finish_work(photos, log.parent)
        read_formats(client)


def main(scratch: Path, image_config: str | None = None) -> None:
    serve, health_check = ["likelens", "serve", "--port", "0"], None
    if image_config:
        config = json.loads(Path(image_config).read_text())
        serve, health_check = config["Cmd"], config["Healthcheck"]["Test"][1:]
    colours = enumerate([*COLOURS] * (IMAGES // len(COLOURS)))
    folder = write_files(scratch / "photos", {f"{c}/{seed}.jpg": picture(seed, c) for seed, c in colours})
    log = scratch / "server.log"
    with log.open("w") as output, subprocess.Popen([*serve, folder], stdout=output, stderr=output) as server:
        try:
            use(server, log, health_check)
            assert "Traceback" not in log.read_text()
        except BaseException:
            print(log.read_text(), file=sys.stderr)
            raise
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
