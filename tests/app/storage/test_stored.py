"""What earlier releases wrote still opens, whole. Only exact distances promise the same scores."""

import gzip
import json
import tarfile
from importlib.metadata import version

import pytest

from likelens.app.services.backup.restoring import RestoreOptions, restore
from likelens.app.services.check.checking import check
from tests.support.pictures import jpeg
from tests.support.service import Service, ids, ok
from tests.support.stored import RELEASES, observe

each_release = pytest.mark.parametrize("release", sorted(RELEASES.glob("*")), ids=lambda path: path.name)


def require_as_it_was(service, release):
    expected, found = json.loads((release / "expected.json").read_bytes()), observe(service)
    for name, scores in expected.pop("scores").items():
        assert found["scores"][name].keys() == scores.keys(), name
        if name in ("l1", "vectors"):
            assert found["scores"][name] == pytest.approx(scores, rel=1e-3, abs=1e-3), name
    assert max(found["scores"]["upload"].items(), key=lambda item: item[1]) == ("5", pytest.approx(1))
    colour_of = {id: fields["colour"] for id, fields in found["metadata"].items() if "colour" in fields}
    through_lens = [colour_of[id] for id in found["scores"]["lens"] if id in colour_of]
    assert set(through_lens[:4]) == {colour_of["1"]}
    assert {name: found[name] for name in expected} == expected
    assert check(service.runtime, repair=False).faults == []
    ok(service.upload(jpeg(200), "new"), 201)
    for search_id, *_ in expected["marks"]:
        assert "new" in ids(service.feedback({"search_id": search_id}, k=100))


def test_this_release_is_among_them():
    assert (RELEASES / version("likelens")).is_dir(), "run: python -m tests.support.stored"


@each_release
def test_its_data_folder_opens(release, tmp_path):
    with tarfile.open(release / "data.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    service = Service(data_dir=tmp_path / "data")
    require_as_it_was(service, release)
    service.stop()


@each_release
def test_its_export_restores(release, service, tmp_path):
    (tmp_path / "export.tar").write_bytes(gzip.decompress((release / "export.tar.gz").read_bytes()))
    restore(service.runtime, tmp_path / "export.tar", RestoreOptions((), False, True))
    require_as_it_was(service, release)
