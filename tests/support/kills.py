"""SIGKILL a real server again and again, each time in the middle of something, and look at what is left.

python -m tests.support.kills sqlite|postgres [KILLS] [SEED]
"""

import json
import os
import random
import sys
import time
from collections import Counter
from itertools import cycle, islice

import numpy as np
import sqlalchemy as sa

from likelens.app.index.local.follower import EXACT_ROWS
from likelens.app.storage.database import Database
from likelens.app.storage.tables import schema
from tests.support.forking import Fork
from tests.support.ledger import WRITES, Client, require_clean, require_no_errors, require_picture, writing
from tests.support.pictures import write_files
from tests.support.postgres import scratch_places
from tests.support.service import ForkedServer, Service, environment, eventually, ids, ok
from tests.support.wire import Wire

ACTIVITIES = ("upload", "delete", "feedback", "importing", "retraining", "index_saving", "migrating")
ADMIN = "/v1/admin/collections"


class Kills:
    """One installation lives through all the kills. `new_place` gives the settings of an empty one."""

    def __init__(self, folder, new_place, seed):
        self.folder, self.new_place, self.place = folder, new_place, new_place()
        self.random = random.Random(seed)
        self.clients = [Client(name, seed) for name in "abcd"]
        self.files = {}
        self.kills, self.hits = Counter(), Counter()
        """A hit is a kill that is known to have cut its activity short."""

    def run(self, activities):
        self.start()
        try:
            self.server.create()
            for activity in activities:
                self.kills[activity] += 1
                self.hits[activity] += (
                    self.write(activity) if activity in WRITES else getattr(self, activity)()
                )
            require_clean(self.place)
        finally:
            self.server.kill()
        return {
            "kills": dict(self.kills),
            "hits": dict(self.hits),
            "acknowledged calls": sum(client.done.total() for client in self.clients),
            "calls cut short": sum(client.cut_short.total() for client in self.clients),
        }

    def start(self):
        settings = {"lease_seconds": 1, "import_roots": self.folder / "photos", **self.place}
        self.server = ForkedServer(self.folder / "log", **settings)
        self.http = self.server.http

    def kill(self, within, after=lambda: True, weights=WRITES, witness=lambda: None):
        """At a random moment of the `within` seconds from when `after` holds. Gives what `witness` then sees."""
        with writing(self.server, self.clients, weights, pause=0.02 if weights is WRITES else 0):
            eventually(after, pause=0.002)
            time.sleep(self.random.uniform(0, within))
            self.server.kill()
        seen = witness()
        require_no_errors(self.server)
        require_clean(self.place)
        self.start()
        for client in self.clients:
            client.verify(self.http)
        return seen

    def write(self, action):
        def count(tally):
            return sum(getattr(client, tally)[action] for client in self.clients)

        done, cut_short = count("done"), count("cut_short")
        self.kill(0.5, lambda: count("done") > done, WRITES | {action: 15})
        return count("cut_short") > cut_short

    def kill_job(self, path, body, within):
        """Gives whether the job was still running, and its result from after the restart."""
        id = ok(self.http.post(f"{ADMIN}/{path}", json=body), 202)["job_id"]
        state = sa.text("SELECT state FROM jobs WHERE id = :id").bindparams(id=id)
        with Peek(self.place) as peek:
            seen = self.kill(within, lambda: peek(state) != "queued", witness=lambda: peek(state))
        eventually(lambda: ok(self.http.get(f"/v1/jobs/{id}"))["result"])
        job = ok(self.http.get(f"/v1/jobs/{id}"))
        assert job["state"] == "done", job
        return seen == "running", job["result"]

    def importing(self):
        """Files are added, changed and removed."""
        if not self.files:
            ok(self.http.post("/v1/collections", json={"name": "imported"}), 201)
        for path in self.random.sample(sorted(self.files), len(self.files) // 3):
            del self.files[path]
            (self.folder / "photos" / path).unlink()
        new = {f"{n}.jpg": self.random.randrange(10**9) for n in self.random.sample(range(150), 50)}
        self.files |= new
        write_files(self.folder / "photos", new)
        hit, _ = self.kill_job("imported/import", {"folder": ".", "prune": True}, within=0.3)
        images = "/v1/collections/imported/images"
        listed = ok(self.http.get(images, params={"limit": 1_000}))["items"]
        assert sorted(image["metadata"]["path"] for image in listed) == sorted(self.files)
        for image in listed:
            if seed := new.get(image["metadata"]["path"]):
                require_picture(self.http, f"{images}/{image['id']}", seed)
        return hit

    def retraining(self):
        """The kind shows only in two quiet columns, so there is always a better lens to learn."""
        vectors = np.random.default_rng(0).normal(size=(160, 12))
        vectors[:, :2] = 0.3 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]] * 40) + 0.03 * vectors[:, :2]
        path = self.fill("taught", vectors)
        hit, result = self.kill_job("taught/retrain", {"field": "kind"}, within=1)
        [lens] = ok(self.http.get(f"{path}/lenses"))["items"]
        assert result["went_live"]
        assert [lens["live"]] == [each["version"] for each in lens["versions"]] == [result["version"]]
        page = ok(self.http.post(f"{path}/search", json={"like": ["0"], "k": 5}))
        assert {found["metadata"]["kind"] for found in page["results"]} == {0}
        ok(self.http.delete(path), 204)
        return hit

    def index_saving(self):
        """Only a collection past `EXACT_ROWS` is saved to files, which its first search does."""
        vectors = np.random.default_rng(self.random.randrange(10**9)).normal(size=(EXACT_ROWS + 500, 8))
        path = self.fill("large", vectors)

        def saved(pattern):
            return any((self.place["data_dir"] / "index").glob(f"*/*/{pattern}"))

        with Wire(self.server).request("POST", f"{path}/search", b'{"like": ["0"]}'):
            hit = self.kill(0.3, lambda: saved("*/rows"), witness=lambda: saved("building"))
        assert ok(self.http.get(f"{path}/images"))["total"] == len(vectors)
        for at in self.random.sample(range(len(vectors)), 10):
            page = ok(self.http.post(f"{path}/search", json={"vector": vectors[at].tolist(), "k": 1}))
            assert ids(page) == [str(at)]
        require_clean(self.place)
        ok(self.http.delete(path), 204)
        return hit

    def fill(self, name, vectors):
        new = {"name": name, "features": "vectors", "dimensions": vectors.shape[1]}
        ok(self.http.post("/v1/collections", json=new), 201)
        items = [
            {"id": str(n), "vector": v, "metadata": {"kind": n % 4}} for n, v in enumerate(vectors.tolist())
        ]
        for start in range(0, len(items), 10_000):
            ok(
                self.http.put(
                    f"/v1/collections/{name}/vectors", json={"items": items[start : start + 10_000]}
                )
            )
        return f"/v1/collections/{name}"

    def migrating(self):
        """The first start of another installation."""
        place = self.new_place()
        with Peek(place) as peek:
            process = Fork(["serve", "--port", 0], environment(**place), os.devnull)
            try:
                if place["database_url"]:
                    here = "SELECT oid FROM pg_database WHERE datname = current_database()"
                    locks = sa.text(
                        f"SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND database = ({here})"
                    )
                    eventually(lambda: peek(locks) or peek.tables(), pause=0.002)
                else:
                    eventually((place["data_dir"] / "likelens.db-wal").exists, pause=0.002)
                time.sleep(self.random.uniform(0, 0.08))
            finally:
                process.kill()
                process.wait()
            tables = peek.tables()
        assert tables in (set(), {*schema.tables, "alembic_version"})
        service = Service(**place)
        service.create()
        client = Client("a")
        client.step(service.http)
        client.verify(service.http)
        service.stop()
        require_clean(place)
        return not tables


class Peek:
    """Reads a database without starting a service on it."""

    def __init__(self, place):
        self.database = Database(place["database_url"] or f"sqlite:///{place['data_dir']}/likelens.db")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.database.close()

    def __call__(self, select):
        with self.database.read() as connection:
            return connection.scalar(select)

    def tables(self):
        with self.database.read() as connection:
            return set(sa.inspect(connection).get_table_names())


def main(database, kills=100, seed=0):
    with scratch_places(database) as (folder, new_place):
        report = Kills(folder, new_place, int(seed)).run(islice(cycle(ACTIVITIES), int(kills)))
    print(json.dumps({"database": database, **report}, indent=2))


if __name__ == "__main__":
    main(*sys.argv[1:])
