"""Request bodies: content types, form fields, query parameters and large batches."""

import asyncio
from codecs import BOM_UTF8

import pytest

from likelens.app import limits
from likelens.app.schemas.vectors import Vectors
from tests.app.api.test_sessions import OWN, browser_of, sign_in
from tests.support.library import fill, listed
from tests.support.pictures import jpeg
from tests.support.service import C, ids, ok, refused

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
TEXT = {"Content-Type": "text/plain;charset=UTF-8"}


def test_a_large_batch_is_validated_off_the_event_loop(sqlite_service, monkeypatch):
    def validate(body, real=Vectors.model_validate):
        with pytest.raises(RuntimeError):
            asyncio.get_running_loop()
        validated.append(len(body["items"]))
        return real(body)

    validated = []
    monkeypatch.setattr(Vectors, "model_validate", validate)
    sqlite_service.create("vectors", dimensions=256, normalise=False)
    assert sqlite_service.put({str(n): [n + 0.5] * 256 for n in range(1_000)})["added"] == 1_000
    assert validated == [1_000]
    stored = ok(sqlite_service.http.get(f"{C}/images/999?vector=true"))
    assert stored["features"]["embedding"] == [999.5] * 256


def test_a_key_needs_no_content_type_but_the_cookie_does(sqlite_service):
    sqlite_service.create("vectors", dimensions=2)
    http, browser = sqlite_service.http, browser_of(sqlite_service)
    sign_in(browser)
    batch = b'{"items": [{"id": "a&b=%20", "vector": [1, 0]}]}'
    for method, path, body in (
        ("PUT", f"{C}/vectors", batch),
        ("POST", f"{C}/search", b'{"vector": [1, 1]}'),
    ):
        for kind in ({}, FORM, TEXT):
            ok(http.request(method, path, content=body, headers=kind))
            refused(browser.request(method, path, content=body, headers=kind | OWN), 415, "application/json")
        ok(http.request(method, path, content=BOM_UTF8 + body))
        refused(http.request(method, path, content=b"k=1", headers=FORM), 400, "not JSON")
        refused(http.request(method, path, files={"file": body}), 415, "application/json")
        refused(http.request(method, path), 422)
    assert [image["id"] for image in listed(sqlite_service)] == ["a&b=%20"]


def test_a_field_of_json_may_come_as_a_file(sqlite_service):
    def send(path, **files):
        return sqlite_service.http.post(f"{C}/{path}", files=files)

    fill(sqlite_service, 3)
    assert ids(ok(send("search/upload", file=jpeg(1), options=BOM_UTF8 + b'{"k": 1}\r\n'))) == ["1"]
    ok(send("images", file=jpeg(3), metadata='{"é": 1}'.encode()), 201)
    ok(send("images/batch", files=jpeg(4), items=b'[{"metadata": {"b": 2}}]'))
    assert [image["metadata"] for image in listed(sqlite_service)[3:]] == [{"é": 1}, {"b": 2}]
    refused(send("search/upload", file=jpeg(1), options=jpeg(1)), 422, "`options` is not JSON")
    refused(send("search/upload", file=jpeg(1), options=b" " * (limits.BODY_BYTES + 1)), 413, "4 MiB")


def test_a_null_bound_leaves_its_end_of_a_range_open(sqlite_service):
    fill(sqlite_service, 4)
    for bounds, expected in (
        ({"gte": 2, "lte": None}, ["2", "3"]),
        ({"gt": None, "lt": None}, ["1", "2", "3"]),
    ):
        assert sorted(ids(sqlite_service.search(like=["0"], filter={"seed": bounds}))) == expected


def test_a_misspelt_field_of_a_form_is_refused_and_stores_nothing(sqlite_service):
    fill(sqlite_service, 1)
    for path, field, takes in (("images", "metdata", "metadata"), ("search/upload", "k", "options")):
        response = sqlite_service.http.post(f"{C}/{path}", files={"file": jpeg(1)}, data={field: "1"})
        refused(response, 422, repr(field), takes)
    assert sqlite_service.count() == 1


def test_a_misspelt_query_parameter_is_refused(sqlite_service):
    sqlite_service.create()
    refused(sqlite_service.http.get(f"{C}/images", params={"filtr": "{}"}), 422, "'filtr'", "filter")
    refused(sqlite_service.http.get(f"{C}/marks", params={"lense": "x"}), 422, "'lense'", "lens")
    ok(sqlite_service.http.get(f"{C}/marks", params={"lens": "default", "limit": 1}))
    for path in ("images", "facets", "marks"):
        ok(sqlite_service.http.get(f"{C}/{path}", params={"_": 1}))


def test_a_field_or_parameter_given_twice_is_refused(sqlite_service):
    sqlite_service.create()
    response = sqlite_service.http.post(f"{C}/images", files=[("file", jpeg(1)), ("file", jpeg(2))])
    refused(response, 422, "'file'", "more than once")
    assert sqlite_service.count() == 0
    response = sqlite_service.http.get(f"{C}/images", params=[("filter", '{"a": 1}'), ("filter", "{}")])
    refused(response, 422, "'filter'", "more than once")
