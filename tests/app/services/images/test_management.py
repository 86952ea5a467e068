"""Images' source files, and reading vectors in bulk."""

import os
from pathlib import Path

import numpy as np
import pytest

from likelens.app.schemas.images import Order
from likelens.app.services.browsing import listing
from likelens.app.services.browsing.listing import list_vectors
from likelens.app.services.duplicates.management import list_duplicates
from likelens.app.services.images import management
from likelens.app.storage.files.roots import FileStat, SourceFile
from tests.support.library import imported
from tests.support.pictures import jpeg, write_files
from tests.support.service import C, ok


def test_images_with_the_same_relative_path_each_name_their_own_file(service, tmp_path):
    runtime, expected = service.runtime, {}
    for folder in ("2020", "2021"):
        _, found = imported(service, write_files(tmp_path / folder, {"IMG_1.jpg": 1}))
        expected[found["IMG_1.jpg"]] = str(tmp_path / folder / "IMG_1.jpg")
    ok(service.upload(jpeg(1), "upload"), 201)
    expected["upload"] = None

    def described(**options):
        yield listing.list_images(runtime, "c", None, Order(), 10, **options).items
        yield list_duplicates(runtime, "c", 10, **options).groups[0].images
        yield [management.get_image(runtime, "c", id, **options) for id in expected]
        yield [management.edit_metadata(runtime, "c", id, {}, **options) for id in expected]

    for images in described(with_source=True):
        assert {image.id: image.source for image in images} == expected
    assert {image.source for images in described() for image in images} == {None}


def test_a_source_follows_its_file_and_keeps_its_spelling(sqlite_service, tmp_path):
    photos = write_files(tmp_path / "photos", {"1.jpg": 1, os.fsdecode(b"caf\xe9.jpg"): 2})
    ids = list(imported(sqlite_service, photos)[1].values())
    (photos / "1.jpg").rename(photos / "e\u0301.jpg")
    imported(sqlite_service, photos)
    sources = [management.get_image(sqlite_service.runtime, "c", id, with_source=True).source for id in ids]
    assert [Path(source).read_bytes() for source in sources] == [jpeg(1), jpeg(2)]


@pytest.mark.parametrize(
    ("root", "location"), [(b"s3://b/p", "s3://b/p/a/1.jpg"), (b"/", "/a/1.jpg"), (b"C:/", "C:/a/1.jpg")]
)
def test_a_location_under_each_kind_of_root(root, location):
    assert SourceFile(root, b"a/1.jpg", FileStat(1, 1)).location == location


def test_vectors_are_read_by_pages(service):
    service.create("vectors", dimensions=2)
    assert list_vectors(service.runtime, "c", None, 5).vectors.shape == (0, 2)
    service.put({str(n): [1, n] for n in range(12)}, lambda id: {"odd": int(id) % 2 == 1})
    ok(service.http.delete(f"{C}/images/3"), 204)

    first = list_vectors(service.runtime, "c", {"odd": True}, 3)
    last = list_vectors(service.runtime, "c", {"odd": True}, 3, int(first.next_cursor))
    assert (first.ids, last.ids, last.next_cursor) == (["1", "5", "7"], ["9", "11"], "")
    assert np.vstack([first.vectors, last.vectors])[:, 1].tolist() == [1, 5, 7, 9, 11]
