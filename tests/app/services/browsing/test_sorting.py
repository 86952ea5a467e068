"""Listing images in each order."""

import pytest

from tests.support.service import C, ok, refused

TAKEN = [
    "2020-05-01T10:00:00",
    None,
    "2021",
    "2020-05-01T10:00:00",
    "2020-05-01T12:30:00+03:00",
    "soon",
    "1950-02",
]


def page(service, **query):
    listed = ok(service.http.get(f"{C}/images", params=query))
    return [image["id"] for image in listed["items"]], listed["next_cursor"]


@pytest.fixture
def dated(sqlite_service):
    sqlite_service.create("vectors", dimensions=2)
    vectors = {str(at): [1, at] for at in range(len(TAKEN))}
    sqlite_service.put(vectors, lambda id: {"taken": TAKEN[int(id)], "odd": int(id) % 2})
    return sqlite_service


def test_each_order(dated):
    assert page(dated, sort="newest")[0] == list("6543210")
    assert page(dated, sort="taken")[0] == list("2034615")
    assert page(dated, sort="taken", filter='{"odd": 1}')[0] == list("315")
    ok(dated.http.patch(f"{C}/images/5", json={"metadata": {"taken": "2024-01-01"}}))
    assert page(dated, sort="taken")[0] == list("5203461")
    shuffles = [page(dated, sort="random", seed=seed)[0] for seed in (0, 1, 2, 0)]
    assert len(set(map(tuple, shuffles))) == 3 and sorted(shuffles[1]) == list("0123456")
    refused(dated.http.get(f"{C}/images", params={"sort": "taken", "cursor": "3"}), 422, "another `sort`")


@pytest.mark.parametrize("sort", ["newest", "taken", "random"])
def test_pages_neither_repeat_nor_skip_while_images_come_and_go(dated, sort):
    expected, seen, cursor = page(dated, sort=sort)[0], [], "0"
    while cursor:
        found, cursor = page(dated, sort=sort, limit=2, cursor=cursor)
        seen += found
        ok(dated.http.delete(f"{C}/images/{found[-1]}"), 204)
        dated.put({f"new-{len(seen)}": [1, 1]}, lambda id: {"taken": "2030"})
    assert [id for id in seen if "new" not in id] == expected and len(set(seen)) == len(seen)
