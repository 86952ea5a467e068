"""Random filters against a plain evaluator, on both indexes; and the filters that are refused."""

import json
import operator
import random
from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pytest

from likelens.app.index.filters.clauses import AnyOf, KeySet
from likelens.app.index.filters.parsing import parse_filter
from likelens.app.index.qdrant import filters as qdrant_filters
from likelens.app.services.check.checking import check
from likelens.core.errors import BadInput
from tests.support.library import sql
from tests.support.service import C, ids, ok, refused

SCALARS = [None, True, 0, 1, 2.5, "", "Café", "cafe au lait", "boat", "Sailboat", "1"]
FIELDS = ["a", "b", "a.b", "a.b.a", "b.a", "$$a", "$$a.b"]
PLAIN = str.maketrans("é", "e")


def random_value(rng, depth):
    kind = rng.choice(["scalar", "scalar", "list", "object"] if depth else ["scalar"])
    if kind == "list":
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    return random_object(rng, depth - 1) if kind == "object" else rng.choice(SCALARS)


def random_object(rng, depth):
    return {name: random_value(rng, depth) for name in ("a", "b", "a.b", "$a") if rng.random() < 0.55}


def random_filter(rng, depth=2):
    name = rng.choice([*FIELDS, "$id", "$id", "$added", *["$or", "$or", "$and"] * depth])
    if name in ("$or", "$and"):
        wanted = [random_filter(rng, depth - 1) for _ in range(rng.randint(1, 3))]
    elif name == "$added":
        wanted = {rng.choice(["gte", "lte", "gt", "lt"]): rng.choice(["2024-02", "2024-02-29", "2024-03-01"])}
    else:
        values = [f"n{rng.randrange(130)}" for _ in range(3)] if name == "$id" else rng.sample(SCALARS, 3)
        text = rng.choice(["n1", "7"] if name == "$id" else ["CAFE", "boat", "é", ""])
        ranges = [{"gte": text}] if name == "$id" else [{"gte": 1}, {"lt": "c"}]
        wanted = rng.choice(
            [values[0], {"in": values}, {"not_in": values}, {"contains": text}, {"prefix": text}, *ranges]
        )
    return {name: wanted} | (random_filter(rng, depth) if rng.random() < 0.2 else {})


def items(value):
    return value if isinstance(value, list) else [value]


def found_at(fields, name):
    """List what stands at a dotted name."""
    if name in fields:
        return [fields[name]]
    inside = [(own, item) for own in fields if name.startswith(f"{own}.") for item in items(fields[own])]
    return [v for own, item in inside if isinstance(item, dict) for v in found_at(item, name[len(own) + 1 :])]


def values_at(image, name):
    if name == "$id":
        return [image["id"]]
    return [
        item
        for value in found_at(image["metadata"], name.removeprefix("$")) or [None]
        for item in items(value)
    ]


def holds(value, test, operand):
    if test == "in":
        return any(value == each and isinstance(value, bool) == isinstance(each, bool) for each in operand)
    if type(value) not in ((str,) if isinstance(operand, str) else (int, float)):
        return False
    if test == "contains":
        return operand.lower().translate(PLAIN) in value.lower().translate(PLAIN)
    return (
        value.startswith(operand)
        if test == "prefix"
        else getattr(operator, test.replace("te", "e"))(value, operand)
    )


def passes(image, given):
    def entry(name, wanted):
        if name in ("$or", "$and"):
            return (any if name == "$or" else all)(passes(image, each) for each in wanted)
        [(test, operand)] = (wanted if isinstance(wanted, dict) else {"in": [wanted]}).items()
        values = [image["added"][: len(operand)]] if name == "$added" else values_at(image, name)
        return any(holds(value, test.removeprefix("not_"), operand) for value in values) != (test == "not_in")

    return all(entry(*each) for each in given.items())


def fill(service, rng, count):
    """The images were added six hours apart, from the middle of February 2024."""
    service.create("vectors", dimensions=4)
    metadata = {f"n{n}": random_object(rng, 3) for n in range(count)}
    service.put({id: [rng.gauss(0, 1) for _ in range(4)] for id in metadata}, metadata.get)
    start = datetime(2024, 2, 15, tzinfo=UTC).timestamp()
    sql(service, "UPDATE images SET added = :start + (key - 1) * 21600", start=start)
    return [ok(service.http.get(f"{C}/images/{id}")) for id in metadata]


def listed(service, given):
    page = ok(service.http.get(f"{C}/images", params={"filter": json.dumps(given), "limit": 200}))
    assert page["total"] == len(page["items"])
    return [image["id"] for image in page["items"]]


def test_random_filters_agree_with_a_plain_evaluator(shortlisting):
    service, rng, sizes = shortlisting, random.Random(0), set()
    images = fill(service, rng, 120)
    for round in range(90):
        given = random_filter(rng)
        expected = [image["id"] for image in images if passes(image, given)]
        sizes.add(len(expected))
        assert listed(service, given) == expected, given
        if round % 3 == 0:
            assert sorted(ids(service.search(vector=[1, 0, 0, 0], k=200, filter=given))) == sorted(
                expected
            ), given
            wanted = {"ids": [image["id"] for image in images], "filter": given}
            found = ok(service.http.post(f"{C}/images/get", json=wanted))["items"]
            assert [image["id"] for image in found] == expected, given
    assert len(sizes) > 30
    assert check(service.runtime, repair=False).faults == []

    given = {"c": {"contains": "ORÁK"}}
    for name in ("Dvořák", "Smetana", "Horak"):
        ok(service.http.patch(f"{C}/images/n7", json={"metadata": {"c": name}}))
        assert listed(service, given) == ([] if name == "Smetana" else ["n7"])

    facets = {each["name"]: each for each in ok(service.http.get(f"{C}/facets"))["fields"]}
    for name in FIELDS:
        counts = Counter(text for image in images for text in set(map(json.dumps, values_at(image, name))))
        assert {json.dumps(each["value"]): each["count"] for each in facets[name]["values"]} == {
            text: counts[text] for text in map(json.dumps, SCALARS[1:]) if counts[text]
        }


@pytest.mark.parametrize("most_keys", [3, 100])
def test_sets_of_keys_work_inside_or(shortlisting, monkeypatch, most_keys):
    monkeypatch.setattr(qdrant_filters, "MOST_KEYS", most_keys)
    shortlisting.create("vectors", dimensions=2)
    shortlisting.put({str(n): [1, n] for n in range(1, 111)}, lambda id: {"n": int(id)})
    _, snapshot = shortlisting.runtime.indexes.snapshot(shortlisting.runtime.collection("c"))
    some, none = KeySet.of(np.array([9, 4, 500, 2])), KeySet.of(np.array([]))
    either = AnyOf(((some,), parse_filter({"n": {"gt": 108}}), (none,)))
    assert snapshot.listing((either,), 0, 200)[0].tolist() == [2, 4, 9, 109, 110]
    assert snapshot.listing((KeySet.of(some.keys, excluded=True),), 0, 3)[0].tolist() == [1, 3, 5]


def test_a_name_from_an_images_json_is_refused_unless_it_is_a_field(sqlite_service):
    service = sqlite_service
    service.create("vectors", dimensions=2)
    service.put({"a": [1, 0], "b": [0, 1]}, lambda id: {"rating": 5})
    for field, meant in {"id": "'$id'", "file.format": "'format'", "metadata.rating": "'rating'"}.items():
        body = {"vector": [1, 0], "filter": {"$or": [{field: {"not_in": ["a"]}}]}}
        refused(service.http.post(f"{C}/search", json=body), 422, meant)
    service.put({"c": [1, 1]}, lambda id: {"id": "a", "file": {"format": "x"}})
    assert ids(service.search(vector=[1, 0], filter={"id": "a", "file.format": "x"})) == ["c"]


def test_an_image_keeps_the_time_at_which_it_was_first_added(service):
    service.create("vectors", dimensions=2)
    service.put({"old": [1, 0]})
    between = datetime.now(UTC).isoformat()
    service.put({"old": [0, 1], "new": [1, 1]})
    ok(service.http.patch(f"{C}/images/old", json={"metadata": {"a": 1}}))
    assert listed(service, {"$added": {"gte": between}}) == ["new"]
    assert listed(service, {"$added": {"lt": between}}) == ["old"]
    assert "old" in listed(service, {"$added": ok(service.http.get(f"{C}/images/old"))["added"][:10]})
    refused(service.http.post(f"{C}/search", json={"like": ["old"], "filter": {"$ID": "new"}}), 422, "'$ID'")


def nested(depth):
    return {"$or": [nested(depth - 1)]} if depth else {"a": 1}


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"$or": [{"$not": 1}]}, "'\\$not'"),
        ({"$or": []}, "list of one or more"),
        ({"$or": {"a": 1}}, "list of one or more"),
        ({"a": {"b": 1}}, "with a dot"),
        ({"a": {"contains": 1}}, "a string"),
        ({"$id": 7}, "strings"),
        ({"$added": {"gte": "yesterday"}}, "no time"),
        ({"$added": "2024-13"}, "no time"),
        ({"$added": {"prefix": "2024"}}, "takes a date"),
        (nested(9), "8 deep"),
        ({"$or": [{}] * 300}, "256 entries"),
        ({"$or": [{f"f{n}": 1} for n in range(65)]}, "64 fields"),
    ],
)
def test_a_malformed_filter_is_refused_with_its_cause(given, words):
    with pytest.raises(BadInput, match=words):
        parse_filter(given)
