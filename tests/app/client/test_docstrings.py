"""Every public method of the Python API has an example, and each runs on both back ends."""

import doctest
import inspect
from pathlib import Path

import numpy as np
import pytest

import likelens
from tests.support.pictures import jpeg, write_files
from tests.support.service import ForkedServer

CLASSES = [
    exported
    for exported in (getattr(likelens, name) for name in likelens.__all__)
    if exported.__module__.startswith("likelens.app.client") and not issubclass(exported, Exception)
]
PUBLIC = {"open": likelens.open} | {
    f"{kind.__name__}.{name}": member
    for kind in CLASSES
    for base in kind.__mro__
    if base.__module__.startswith("likelens")
    for name, member in vars(base).items()
    if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, property))
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The examples' working directory, which is also the server's import root."""
    content = {"photo.jpg": jpeg(0, "red"), "photos/1.jpg": 11, "photos/2.jpg": 12}
    return write_files(
        tmp_path_factory.mktemp("examples"), content | {"labels.csv": b"path,kind\n1.jpg,cat\n"}
    )


@pytest.fixture(scope="module")
def server(tmp_path_factory, files):
    folder = tmp_path_factory.mktemp("server")
    with ForkedServer(folder / "log", data_dir=folder / "data", import_roots=files) as running:
        yield running


def test_inherited_methods_and_properties_are_covered():
    assert {"Collection.add", "Collection.retrain", "Results.ids", "Job.wait", "Listing.to_pandas"} < set(
        PUBLIC
    )


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(client, files, tmp_path, monkeypatch, name):
    for each in ("photo.jpg", "photos", "labels.csv"):
        (tmp_path / each).symlink_to(files / each)
    monkeypatch.chdir(tmp_path)
    photos = client.create_collection("default")
    photos.add_many(
        likelens.Upload(jpeg(4 * at + number, colour), f"{colour}-{number}", {"colour": colour})
        for at, colour in enumerate(("red", "blue"))
        for number in range(4)
    )
    points = client.create_collection("points", "vectors", dimensions=3)
    names = {"likelens": likelens, "np": np, "Path": Path, "Upload": likelens.Upload, "client": client}
    names |= {"photos": photos, "points": points, "results": photos.search("photo.jpg")}

    test = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__ or "", names, name, None, 0)
    assert any(name.rpartition(".")[2] in example.source for example in test.examples), "it needs an example"
    report = []
    assert not doctest.DocTestRunner().run(test, out=report.append).failed, "".join(report)
