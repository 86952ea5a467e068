"""What earlier releases wrote still opens, whole. Only exact distances promise the same scores."""

import gzip
import tarfile
from importlib.metadata import version

import pytest

from likelens.app.services.backup.restoring import RestoreOptions, restore
from tests.support.service import Service
from tests.support.stored import RELEASES, require_as_it_was

each_release = pytest.mark.parametrize("release", sorted(RELEASES.glob("*")), ids=lambda path: path.name)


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
