"""Clients that write at random and remember what was acknowledged, for the tests of kills, faults and load."""

import copy
import io
import json
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from likelens.app.runtime import Runtime
from likelens.app.services.check.checking import check
from likelens.app.services.images.pictures import read_picture
from likelens.app.settings import Settings
from likelens.core.features.catalogue import open_extractor
from tests.support.pictures import jpeg
from tests.support.service import C, connect, eventually, ids, ok

WRITES = {"upload": 4, "batch": 1, "edit": 1, "delete": 3, "feedback": 4, "search": 2}


class Unanswered(Exception):
    """The service went away, or said that it cannot work now."""


class Client:
    """Owns some images of the collection `c`, and searches among them. It has one call under way at a time."""

    def __init__(self, name, seed=0):
        self.name = name
        self.random = random.Random(f"{name} {seed}")
        self.anchor, *self.slots = (f"{name}-{n}" for n in range(12))
        self.state = {"images": {}, "marks": {}}
        self.perhaps = None
        """The state if the call without an answer took effect."""
        self.done, self.cut_short = Counter(), Counter()
        self.verified = set()

    def step(self, http, weights=WRITES):
        self.http = http
        [action] = self.random.choices(list(weights), list(weights.values()))
        action = action if len(self.state["images"]) > 2 else "batch"
        try:
            getattr(self, action)(copy.deepcopy(self.state))
        except Unanswered:
            self.cut_short[action] += 1
            raise
        self.done[action] += 1

    def call(self, after, method, path, **content):
        self.perhaps = after
        try:
            response = self.http.request(method, C + path, **content)
        except httpx2.TransportError as error:
            raise Unanswered(repr(error)) from error
        if response.status_code == 503:
            raise Unanswered(response.text)
        assert response.is_success, (method, path, response.text)
        self.state, self.perhaps = after, None
        return response.json() if response.content else None

    def fresh(self, id):
        """Few seeds, so that clients often hold, add and delete the same bytes."""
        return {"id": id, "owner": self.name, "seed": self.random.randrange(200)}

    def some(self, count):
        own = sorted(self.state["images"].keys() - {self.anchor})
        return self.random.sample(own, min(count, len(own)))

    def upload(self, after):
        id = self.random.choice(self.slots)
        metadata = after["images"][id] = self.fresh(id)
        fields = {"id": id, "metadata": json.dumps(metadata)}
        self.call(after, "POST", "/images", files={"file": jpeg(metadata["seed"])}, data=fields)

    def batch(self, after):
        new = {id: self.fresh(id) for id in [self.anchor, *self.random.sample(self.slots, 3)]}
        after["images"] |= new
        files = [("files", jpeg(metadata["seed"])) for metadata in new.values()]
        items = json.dumps([{"id": id, "metadata": metadata} for id, metadata in new.items()])
        self.call(after, "POST", "/images/batch", files=files, data={"items": items})

    def edit(self, after):
        [id], edits = self.some(1), {"note": self.random.randrange(10**6)}
        after["images"][id] |= edits
        self.call(after, "PATCH", f"/images/{id}", json={"metadata": edits})

    def delete(self, after):
        gone = self.some(self.random.randint(1, 2))
        for held in (after["images"], *after["marks"].values()):
            for id in gone:
                held.pop(id, None)
        self.call(after, "POST", "/images/delete", json={"ids": gone})

    def feedback(self, after):
        if not after["marks"] or self.random.random() < 0.2:
            after["marks"][self.search(self.state)] = {}
        search_id = list(after["marks"])[-1]
        new = {id: self.random.random() < 0.5 for id in self.some(3)}
        after["marks"][search_id] |= new
        body = {"search_id": search_id, "relevant": [], "irrelevant": []}
        for id, relevant in new.items():
            body["relevant" if relevant else "irrelevant"].append(id)
        page = self.call(after, "POST", "/feedback", json=body)
        self.require_own(page, left_out={self.anchor, *after["marks"][search_id]})

    def search(self, after):
        page = self.call(
            after, "POST", "/search", json={"like": [self.anchor], "filter": {"owner": self.name}}
        )
        self.require_own(page, left_out={self.anchor})
        return page["search_id"]

    def search_by_upload(self, after):
        """Among everyone's images. The best has the very same bytes."""
        seed = self.state["images"][self.anchor]["seed"]
        page = self.call(after, "POST", "/search/upload", files={"file": jpeg(seed)})
        assert page["results"][0]["metadata"]["seed"] == seed, page
        assert all(result["id"] == result["metadata"]["id"] for result in page["results"]), page

    def require_own(self, page, left_out):
        expected = {id: metadata for id, metadata in self.state["images"].items() if id not in left_out}
        assert sorted(ids(page)) == sorted(expected), (page, expected)
        assert {result["id"]: result["metadata"] for result in page["results"]} == expected

    def verify(self, http):
        """All that was acknowledged is there, and the call without an answer took effect wholly or not at all."""
        listed = ok(http.get(f"{C}/images", params={"filter": json.dumps({"owner": self.name})}))["items"]
        marks = {}
        for mark in all_marks(http):
            if mark["image_id"].startswith(f"{self.name}-"):
                marks.setdefault(mark["search_id"], {})[mark["image_id"]] = mark["relevant"]
        found = {"images": {image["id"]: image["metadata"] for image in listed}, "marks": marks}
        allowed = [
            {"images": state["images"], "marks": {id: given for id, given in state["marks"].items() if given}}
            for state in filter(None, (self.state, self.perhaps))
        ]
        assert found in allowed, (found, allowed)
        self.state, self.perhaps = found, None
        held = {(id, metadata["seed"]) for id, metadata in found["images"].items()}
        for id, seed in held - self.verified:
            require_picture(http, f"{C}/images/{id}", seed)
        self.verified = held


def all_marks(http):
    page = {"next_cursor": None}
    while True:
        cursor = {"cursor": page["next_cursor"]} if page["next_cursor"] else {}
        page = ok(http.get(f"{C}/marks", params={"limit": 2_000, **cursor}))
        yield from page["items"]
        if not page["next_cursor"]:
            return


def require_picture(http, path, seed):
    """Its bytes and its vector are those of the seed's picture."""
    assert http.get(f"{path}/original").content == jpeg(seed), path
    expected = read_picture(open_extractor("classic", None), io.BytesIO(jpeg(seed))).vector
    stored = ok(http.get(path, params={"vector": True}))["features"]
    np.testing.assert_allclose(np.concatenate(list(stored.values())), expected, atol=1e-5)


@contextmanager
def writing(server, clients, weights=WRITES, pause=0.0):
    """Each client works in its own thread, until the block ends or a call of its own goes unanswered."""
    stopping = threading.Event()

    def work(client):
        with connect(server.url, server.http.headers) as http:
            while not stopping.wait(client.random.uniform(0, 2 * pause)):
                try:
                    client.step(http, weights)
                except Unanswered as error:
                    unanswered.append(str(error))
                    return

    unanswered = []
    with ThreadPoolExecutor(len(clients)) as pool:
        running = [pool.submit(work, client) for client in clients]
        try:
            yield unanswered
        finally:
            stopping.set()
    for each in running:
        each.result()


def require_clean(place):
    with Runtime(Settings(**place)) as runtime:
        faults = check(runtime, repair=False).faults
    assert not faults, faults


def require_down(service, *parts):
    """These parts and no others. A look that is under way may have begun before they went or came back."""
    eventually(lambda: service.http.get("/readyz?strict=true").status_code == (503 if parts else 200))
    assert ok(service.http.get("/readyz")) == {
        "status": "degraded" if parts else "ready",
        "down": list(parts),
    }


def scrape(service):
    """Gives a function from a sample's name and labels to its value."""
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    samples = {(s.name, frozenset(s.labels.items())): s.value for family in families for s in family.samples}
    return lambda name, **labels: samples.get((f"likelens_{name}", frozenset(labels.items())))


def logged(server):
    return [json.loads(line) for line in server.log.read_text().splitlines() if line.startswith('{"time"')]


def require_no_errors(server):
    errors = [line for line in logged(server) if line["level"] == "error" or line.get("status") == 500]
    assert not errors, errors
