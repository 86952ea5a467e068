import numpy as np
import pytest

from likelens import Upload
from tests.support.browser import visit
from tests.support.pictures import jpeg, write_files
from tests.support.service import ForkedServer


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """The server's import root."""
    files = {"trip/a.jpg": 1, "trip/b.jpg": 2, "trip/bad.jpg": b"no picture"}
    return write_files(tmp_path_factory.mktemp("photos"), files)


@pytest.fixture(scope="session")
def server(folder, tmp_path_factory):
    """One for all modules, each of which leaves it without collections."""
    own = tmp_path_factory.mktemp("page")
    with ForkedServer(own / "log", data_dir=own / "data", import_roots=folder) as running:
        yield running


@pytest.fixture
def page(browser, server, client):
    with visit(browser, server) as opened:
        yield opened


@pytest.fixture
def photos(client):
    """Six pictures, red-0 to blue-2."""
    made = client.create_collection("default")
    made.add_many(
        Upload(jpeg(3 * at + number, colour), f"{colour}-{number}", {"colour": colour})
        for at, colour in enumerate(("red", "blue"))
        for number in range(3)
    )
    return made


@pytest.fixture
def points(client):
    """240 vectors of four kinds, which a lens can learn to tell apart."""
    rng, kinds = np.random.default_rng(0), np.arange(240) % 4
    vectors = np.c_[np.eye(4)[kinds] + 0.1 * rng.normal(size=(240, 4)), rng.normal(size=(240, 12))]
    made = client.create_collection("points", "vectors", dimensions=16)
    made.put_vectors(map(str, range(240)), vectors, ({"kind": kinds[at], "serial": at} for at in range(240)))
    return made
