"""Measure what details add to a picture's import, in CPU time, and to the disk.

    python -m benchmarks.details.cost DATA

DATA has `photos/grocery`, `details/logos` and `camera`. The baseline is the same model with no windows in its graph,
given pictures that are decoded at 256 pixels.
"""

import io
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.details.scenes import photos_in
from benchmarks.details.speed import fill
from likelens.app.runtime import Runtime
from likelens.app.services.images.pictures import read_picture
from likelens.app.settings import Settings
from likelens.core.features.catalogue import open_extractor
from likelens.core.features.models import siglip, siglip_graph

PICTURES, COLLECTION = 24, 6_000


def cpu_seconds(extractor, data):
    start = time.process_time()
    read_picture(extractor, io.BytesIO(data))
    return time.process_time() - start


def measure_time(data, scratch):
    options = Settings().model_options()
    with patch.object(siglip_graph, "WINDOWS", siglip_graph.WINDOWS[:1]):
        plain = replace(
            open_extractor("siglip2", replace(options, cache_dir=scratch)).without_regions(), side=256
        )
    with_details = open_extractor("siglip2", options)
    print("| Pictures | CPU ms without | With details | Added |\n| --- | --- | --- | --- |")
    for name in ("photos/grocery", "details/logos", "camera"):
        times = []
        for file in islice(cycle(photos_in(data / name)), PICTURES + 1):
            with patch.object(siglip, "owners_of", lambda *_: None):
                without = cpu_seconds(plain, file.read_bytes())
            times.append((without, cpu_seconds(with_details, file.read_bytes())))
        without, added = 1e3 * np.mean(times[1:], axis=0)
        print(f"| {name} | {without:.1f} | {added:.1f} | {added / without - 1:.0%} |", flush=True)


def measure_disk(data, scratch):
    with Runtime(Settings(data_dir=scratch)) as runtime:
        fill(runtime, photos_in(data / "photos/grocery")[::100], COLLECTION)
        folder = runtime.indexes.details_folder(runtime.collection("c"))
        index = sum(file.stat().st_size for file in folder.rglob("*.npy"))
    with closing(sqlite3.connect(scratch / "likelens.db")) as database:
        query = "SELECT sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name) WHERE tbl_name = 'regions'"
        (rows,) = database.execute(query).fetchone()
    print(f"Bytes a picture: {rows / COLLECTION:.0f} in SQLite, {index / COLLECTION:.0f} in the index")


if __name__ == "__main__":
    for measure in (measure_time, measure_disk):
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(sys.argv[1]), Path(folder))
