"""The service as tests drive it: in this process, or as real processes on loopback."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress

import httpx2
from fastapi.testclient import TestClient

from likelens.app.api.application import create_app
from likelens.app.runtime import Runtime
from likelens.app.services.jobs import claim
from likelens.app.settings import Settings
from likelens.app.worker import run_job
from tests.support.forking import Fork
from tests.support.templates import prepare_folder

ADMIN_KEY = "the-admin-key-of-the-tests"
C = "/v1/collections/c"
PATIENCE = 180
"""Seconds. It ends a test that has failed, and is far more than a busy machine needs."""
_SETTINGS = {"admin_key": ADMIN_KEY, "features": "classic", "ready_seconds": PATIENCE}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def ids(page):
    return [result["id"] for result in page["results"]]


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def refused(response, status, *words):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert all(word in response.json()["detail"] for word in words), response.text


def eventually(condition, seconds=PATIENCE, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return result


class Calls:
    """Shorthands over `self.http`, all on the collection `c`."""

    def create(self, features="classic", **more):
        return ok(self.http.post("/v1/collections", json={"name": "c", "features": features, **more}), 201)

    def upload(self, data, id=None, metadata=None):
        fields = {"id": id, "metadata": metadata and json.dumps(metadata)}
        fields = {name: value for name, value in fields.items() if value}
        return self.http.post(f"{C}/images", files={"file": ("picture", data)}, data=fields)

    def put(self, vectors, metadata=lambda id: {}):
        """`vectors` go from id to vector."""
        items = [
            {"id": id, "vector": list(map(float, v)), "metadata": metadata(id)} for id, v in vectors.items()
        ]
        return ok(self.http.put(f"{C}/vectors", json={"items": items}))

    def search(self, **query):
        return ok(self.http.post(f"{C}/search", json=query))

    def feedback(self, page, **marks):
        return ok(self.http.post(f"{C}/feedback", json={"search_id": page["search_id"], **marks}))

    def count(self):
        return ok(self.http.get(C))["count"]


class Service(Calls):
    """Jobs run only when `run_jobs` is called."""

    def __init__(self, **settings):
        self.settings = Settings(**_SETTINGS | settings)
        if not self.settings.database_url:
            prepare_folder(self.settings.data_dir)
        self.start()

    def start(self):
        self.runtime = Runtime(self.settings)
        self.http = TestClient(create_app(self.runtime), headers=bearer(ADMIN_KEY)).__enter__()

    def stop(self):
        self.http.__exit__(None, None, None)
        self.runtime.indexes.wait()
        self.runtime.close()

    def restart(self):
        self.stop()
        self.start()

    def run_jobs(self):
        while lease := claim(self.runtime):
            run_job(lease)

    def job(self, action, **body):
        """Start an admin's job on `c`, run it, and give it as it ended."""
        job_id = ok(self.http.post(f"/v1/admin/collections/c/{action}", json=body), 202)["job_id"]
        self.run_jobs()
        return ok(self.http.get(f"/v1/jobs/{job_id}"))


def environment(**settings):
    """For a `likelens` process. A setting that is None is left unset."""
    settings = _SETTINGS | settings
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("LIKELENS_")}
    return inherited | {f"LIKELENS_{name.upper()}": str(v) for name, v in settings.items() if v is not None}


def command(*arguments):
    return [sys.executable, "-m", "likelens.app", *map(str, arguments)]


def run_cli(*arguments, **settings):
    return subprocess.run(command(*arguments), env=environment(**settings), capture_output=True, text=True)


def connect(url, headers):
    """Each call gets a connection of its own, since the server may be closing an idle one at that moment."""
    once = httpx2.Limits(max_keepalive_connections=0)
    # Plain HTTP on loopback: loading certificates would take longer than a round of calls.
    return httpx2.Client(
        base_url=url, headers=headers, timeout=PATIENCE, limits=once, trust_env=False, verify=False
    )


class Server(Calls):
    """`likelens serve` on a free port. What it prints goes to the file `log`."""

    def __init__(self, log, *arguments, **settings):
        self.log, self._arguments, self._settings = log, arguments, settings
        self._start(port=0)

    def start_again(self):
        """After `kill`, start at the same address."""
        self._start(self.url.rpartition(":")[2])

    def _start(self, port):
        log = self.log
        log.write_text("")
        self.process = self._launch(
            ["serve", "--port", port, *self._arguments], environment(**self._settings)
        )

        def address():
            assert self.process.poll() is None, log.read_text()
            return re.search(r"likelens is at (\S+)\n", log.read_text())

        def is_ready():
            assert self.process.poll() is None, log.read_text()
            with suppress(httpx2.TransportError):
                return self.http.get("/readyz").status_code == 200

        try:
            self.url = eventually(address)[1]
            self.http = connect(self.url, bearer(ADMIN_KEY))
            eventually(is_ready)
        except BaseException:
            self.process.kill()
            raise

    def _launch(self, arguments, variables):
        with self.log.open("a") as output:
            return subprocess.Popen(command(*arguments), env=variables, stdout=output, stderr=output)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.http.close()


class ForkedServer(Server):
    """One that starts several times as fast, for tests that are not about its start, its exit or its memory."""

    def _launch(self, arguments, variables):
        return Fork(arguments, variables, self.log)
