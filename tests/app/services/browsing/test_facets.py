"""Counting a collection's fields, values and folders."""

import json

import pytest

from likelens.app.services.browsing import facets
from tests.support.service import C, ok, refused

METADATA = {
    "a": {"path": "2024/a.jpg", "colour": "red", "tags": ["x", "y", "x"], "size": 1},
    "b": {"path": "2024/trip/b.jpg", "colour": "Red ", "tags": ["x"], "size": 1.0},
    "c": {"path": "2024-old/c.jpg", "colour": "dark red", "size": True, "nested": {"a": 1}},
    "d": {"path": "d.jpg", "colour": "dark red", "size": "1", "nothing": None},
}


@pytest.fixture
def count(sqlite_service):
    sqlite_service.create("vectors", dimensions=2)
    sqlite_service.put({id: [1, at] for at, id in enumerate(METADATA)}, METADATA.get)
    return lambda **query: ok(sqlite_service.http.get(f"{C}/facets", params=query))


def pairs(values):
    return [(each["value"], each["count"]) for each in values]


def test_each_count_is_what_a_filter_on_that_value_lets_pass(count, sqlite_service):
    def passing(filter):
        return ok(sqlite_service.http.get(f"{C}/images", params={"filter": json.dumps(filter)}))["total"]

    found = count()
    fields = [(field["name"], field["count"], field["distinct"]) for field in found["fields"]]
    assert fields == [("colour", 4, 3), ("path", 4, 4), ("size", 4, 3), ("tags", 2, 2), ("nested.a", 1, 1)]
    for field in found["fields"]:
        assert all(passing({field["name"]: value}) == size for value, size in pairs(field["values"]))
    assert pairs(found["folders"]) == [("2024", 2), ("2024-old", 1), ("2024/trip", 1)]
    assert all(passing({"path": {"prefix": f"{name}/"}}) == size for name, size in pairs(found["folders"]))


def test_a_filter_a_field_and_a_text_narrow_it(count, sqlite_service):
    found = count(filter='{"tags": "x"}', field="colour")
    assert (found["total"], [field["count"] for field in found["fields"]], found["folders"]) == (2, [2], [])
    [near] = count(field="colour", contains=" RED")["fields"]
    assert pairs(near["values"]) == [("Red ", 1), ("red", 1), ("dark red", 2)]
    assert pairs(count(field="colour", limit=1)["fields"][0]["values"]) == [("dark red", 2)]
    assert count(field="unknown")["fields"] == count(filter='{"colour": "green"}')["fields"] == []
    refused(sqlite_service.http.get(f"{C}/facets", params={"filter": '{"a": {"near": 1}}'}), 422, "near")


def test_it_follows_deletions_and_says_when_it_has_counted_a_sample(count, sqlite_service, monkeypatch):
    ok(sqlite_service.http.delete(f"{C}/images/a"), 204)
    monkeypatch.setattr(facets, "MAX_COUNTED", 2)
    found = count(field="path")
    assert (found["total"], found["counted"]) == (3, 2)
    assert pairs(found["fields"][0]["values"]) == [("2024/trip/b.jpg", 1), ("d.jpg", 1)]
