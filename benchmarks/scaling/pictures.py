"""Timings of the calls that need pictures, and of the web page, on a collection padded to a given size.

Its first images are real. Each further one is a blend of real ones, in features and in fingerprint, that shows the
thumbnail of its first source. One in fifty is an exact copy of the one before it.
"""

import shutil
import subprocess
import time

import numpy as np
import sqlalchemy as sa

from benchmarks.processes import cli
from benchmarks.speed.engine import exact_ids
from benchmarks.timing import timed
from likelens.app.runtime import Runtime
from likelens.app.schemas.search import Feedback, Query
from likelens.app.services.auth.keys import CONFIGURED
from likelens.app.services.results import searching
from likelens.app.settings import Settings
from likelens.app.storage.queries.content.image_writes import put_images
from likelens.app.storage.queries.content.images import vectors_of
from likelens.app.storage.tables import images
from likelens.core.retrieval.scan import nearest_rows
from tests.support import browser
from tests.support.service import ids, ok

C = "/v1/collections/default"
SUBJECTS = [
    "a yellow flower",
    "a coach",
    "the sea",
    "fruit",
    "a glacier",
    "a foal",
    "a temple",
    "a child",
    "a lizard",
]


def fill(folder, count, work, data_dir):
    """Make a collection of `count` images from the real pictures in `folder`, which are imported once into `work`."""
    if not (real := work / "siglip").exists():
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        assert cli(real, "import", folder, "--features", "siglip", **quiet).wait() == 0
    shutil.copytree(real, data_dir)
    rng = np.random.default_rng(0)
    with Runtime(Settings(data_dir=data_dir)) as runtime:
        collection = runtime.collection("default")
        with runtime.database.read() as connection:
            sources = connection.execute(sa.select(images)).all()
            vectors = vectors_of(connection, collection.layout, np.array([source.key for source in sources]))
        fingerprints = np.array([np.frombuffer(source.fingerprint, np.uint8) for source in sources])
        neighbours, spread = (
            nearest_rows(vectors, vectors, np.ones(vectors.shape[1]), 31),
            vectors.std(axis=0),
        )
        for start in range(len(sources), count, 2_000):
            size = min(2_000, count - start)
            first = rng.integers(len(sources), size=size)
            shares = rng.dirichlet([2, 1, 1], size).astype(np.float32)
            near = np.c_[first, neighbours[first[:, None], rng.integers(31, size=(size, 2))]]
            blends = np.einsum("np,npd->nd", shares, vectors[near])
            blends += 0.15 * spread * rng.standard_normal(blends.shape, np.float32)
            mixed = fingerprints[first]
            for rows in np.split(np.arange(256), 4):  # strips of luma from unrelated pictures
                mixed[:, rows] = fingerprints[rng.integers(len(sources), size=size)][:, rows]
            blends[1::50], mixed[1::50] = blends[:-1:50], mixed[:-1:50]
            rows = [
                {
                    "id": str(start + at),
                    "metadata": {"hundredth": at % 100},
                    "fingerprint": mixed[at].tobytes(),
                }
                | {name: getattr(sources[source], name) for name in ("file_info", "sha256", "media_type")}
                for at, source in enumerate(first)
            ]
            with runtime.database.write() as connection:
                put_images(connection, collection, rows, blends)
        runtime.indexes.update(runtime.collection("default"))


def search_recall(data_dir, unrelated):
    """Measure the recall of the exact top 20. `unrelated` are pictures unlike any in the collection."""
    with Runtime(Settings(data_dir=data_dir)) as runtime:

        def upload(file, text=None):
            with file.open("rb") as source:
                return searching.search(runtime, "default", Query(text=text), source)

        def shown(page):
            return [result.id for result in page["results"]]

        def marked(page):
            sides = {"relevant": shown(page)[::2], "irrelevant": shown(page)[1::2]}
            feedback = Feedback(search_id=page["search_id"], **sides)
            return searching.give_feedback(runtime, "default", feedback, CONFIGURED)

        def share(pages):
            return f"{np.mean([np.isin(exact_ids(runtime, page), shown(page)).mean() for page in pages]):.3f}"

        texts = [searching.search(runtime, "default", Query(text=f"a photo of {each}")) for each in SUBJECTS]
        uploads = list(map(upload, unrelated))
        yield "exact top 20 found by an upload with a text", share(map(upload, unrelated, SUBJECTS))
        for name, pages in (("a text", texts), ("an upload unlike all images", uploads)):
            yield f"exact top 20 found by {name}", share(pages)
            yield f"exact top 20 found by {name}, with 20 marks", share(map(marked, pages))


def calls(http, files, median):
    """Time each call that needs pictures. `files` are real pictures that the collection does not hold."""

    def duplicates():
        return ok(http.get(f"{C}/duplicates"))

    def upload(path, n):
        return http.post(C + path, files={"file": files[n].read_bytes()})

    yield (
        "the first text search after a start",
        timed(lambda: ok(http.post(f"{C}/search", json={"text": "a dog"})))[0],
    )
    yield "text search", median(lambda n: http.post(f"{C}/search", json={"text": SUBJECTS[n]}))
    yield "search by an upload", median(lambda n: upload("/search/upload", n))
    shown = ids(ok(upload("/search/upload", 0)))
    collapsed = {"collapse_copies": True}
    yield (
        "search, copies collapsed",
        median(lambda n: http.post(f"{C}/search", json={"like": [shown[n]]} | collapsed)),
    )
    yield "get a thumbnail", median(lambda n: http.get(f"{C}/images/{shown[n]}/thumbnail"))
    yield "upload", median(lambda n: upload("/images", n))
    yield "duplicates, the first time", timed(duplicates)[0]
    yield "duplicates, again", timed(duplicates)[0]
    ok(http.delete(f"{C}/images/{shown[0]}"), 204)
    yield "duplicates after a delete", timed(duplicates)[0]
    ok(upload("/images", 0), 201)
    yield "duplicates after an upload", timed(duplicates)[0]


def page_loads(server, key):
    """Time each action from the click until the page has drawn every response and the visible thumbnails."""
    with browser.chromium() as chromium, browser.visit(chromium, server, key) as page:

        def seconds(act, awaited):
            start = time.perf_counter()
            act()
            page.wait_for_selector(awaited)
            browser.settle(page)
            page.wait_for_function(
                "() => [...document.images].every(i => i.complete || i.getBoundingClientRect().top > innerHeight)"
            )
            return time.perf_counter() - start

        def click(label):
            return lambda: page.get_by_label(label).first.dispatch_event("click")

        yield "page: open and browse", seconds(lambda: page.goto("/"), ".tile")
        yield "page: find similar", seconds(click("Find similar: "), ".panel")
        yield "page: mark a result", seconds(click("Relevant: "), ".learned >> text=%")
        for view in ("duplicates", "lenses"):
            opened = seconds(lambda view=view: page.goto(f"/#/{view}/default"), f"h1:has-text('{view}')")
            yield f"page: {view}", opened
