import os

import pytest
from hypothesis import settings

from likelens import Client
from likelens.app.index import registry
from likelens.app.index.local import follower
from tests.support.bucket import S3
from tests.support.postgres import Postgres, find_programs
from tests.support.service import ADMIN_KEY, C, Service
from tests.support.templates import migrated_database

settings.register_profile("long", max_examples=500, deadline=None, database=None, derandomize=False)


@pytest.fixture(scope="session")
def postgres():
    programs = find_programs()
    if not programs:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("Postgres is not installed; on Debian: apt-get install postgresql")
    server = Postgres(programs)
    yield server
    server.remove()


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, tmp_path):
    """The settings of an empty installation, on each database."""
    url = migrated_database(request.getfixturevalue("postgres")) if request.param == "postgres" else None
    return {"data_dir": tmp_path / "data", "database_url": url}


@pytest.fixture(params=["sqlite", "postgres"])
def bare_place(request, tmp_path):
    """Like `place`, but its database has no tables yet."""
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    return {"data_dir": tmp_path / "data", "database_url": url}


@pytest.fixture
def service(place, tmp_path):
    running = Service(**place, import_roots=[tmp_path / "photos"])
    yield running
    running.stop()


@pytest.fixture
def sqlite_service(tmp_path):
    """For what does not depend on the database."""
    running = Service(data_dir=tmp_path / "data", import_roots=[tmp_path / "photos"])
    yield running
    running.stop()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    server = S3(tmp_path_factory.mktemp("s3"))
    yield server
    server.stop()
    server.claims.close()


@pytest.fixture(scope="module")
def browser():
    from tests.support.browser import chromium  # Playwright is slow to import

    with chromium() as launched:
        yield launched


@pytest.fixture
def client(server):
    """For a module's own `server`, which is left without collections."""
    with Client(server.url, ADMIN_KEY) as connected:
        yield connected
        for collection in connected.collections():
            connected.delete_collection(collection.name)


@pytest.fixture(params=["faiss", "qdrant"])
def shortlisting(request, tmp_path, monkeypatch):
    """A service on each index, for which a collection is large from 100 images on."""
    from likelens.app.index.qdrant import follower as qdrant_follower  # Qdrant's client is slow to import
    from tests.support.qdrant import EdgeClient

    server = os.environ.get("LIKELENS_TEST_QDRANT_URL")
    monkeypatch.setattr(follower, "EXACT_ROWS", 100)
    monkeypatch.setattr(registry, "REFIT_AT_ONCE", 1_000)
    if not server:
        engine = EdgeClient(tmp_path / "qdrant")
        monkeypatch.setattr(qdrant_follower, "QdrantClient", lambda *_, **__: engine)
    url = (server or "embedded") if request.param == "qdrant" else None
    service = Service(data_dir=tmp_path, qdrant_url=url)
    yield service
    service.http.delete(C)
    service.stop()
