import os

import pytest

import likelens
from tests.support.service import ADMIN_KEY, ForkedServer
from tests.support.templates import prepare_folder


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """It may import from any test's folder."""
    folder = tmp_path_factory.mktemp("server")
    with ForkedServer(
        folder / "log", data_dir=folder / "data", import_roots=tmp_path_factory.getbasetemp()
    ) as running:
        yield running


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("LIKELENS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("LIKELENS_FEATURES", "classic")


@pytest.fixture(params=["local", "remote"])
def client(request, tmp_path):
    """A client without collections, on each back end."""
    is_local = request.param == "local"
    target = prepare_folder(tmp_path / "data") if is_local else request.getfixturevalue("server").url
    with likelens.open(target, ADMIN_KEY) as opened:
        yield opened
        for collection in opened.collections():
            opened.delete_collection(collection.name)
