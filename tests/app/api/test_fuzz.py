"""Fuzzing: requests generated from the OpenAPI document, and generated cursors."""

import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.support.library import fill
from tests.support.pictures import jpeg
from tests.support.service import ADMIN_KEY, C, bearer, ids, ok

CHECKS = (not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance)
NO_HEALTH_CHECKS = {"suppress_health_check": list(HealthCheck)}


def real_values(service):
    """Return values that exist. Half of the requests use them, since generated names only get a 404."""
    fill(service, 4)
    ok(service.http.post("/v1/collections", json={"name": "v", "features": "vectors", "dimensions": 1}), 201)
    page = ok(service.http.post(f"{C}/search/upload", files={"file": jpeg(0)}))
    service.feedback(page, relevant=["1"])
    return {
        "name": "c",
        "id": "0",
        "lens": "default",
        "search_id": page["search_id"],
        "like": ["2"],
        "file": jpeg(7),
    }


def test_no_call_gets_a_500_or_an_answer_outside_the_schema(service):
    real, reached = real_values(service), set()
    schema = schemathesis.openapi.from_asgi("/openapi.json", service.http.app)
    operations = [result.ok() for result in schema.get_all_operations()]
    operations.sort(key=lambda operation: (operation.method == "delete", -len(operation.path)))
    for operation in operations:
        cases = st.one_of(
            [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]
        )

        @settings(max_examples=settings().max_examples // 5, **NO_HEALTH_CHECKS)
        @given(cases, st.booleans())
        def call(case, as_generated):
            for values in () if as_generated else (case.path_parameters, case.body):
                if isinstance(values, dict):
                    values.update({name: real[name] for name in values if name in real})
            if not as_generated and case.path.endswith("/vectors"):
                case.path_parameters["name"] = "v"
            response = case.call(headers=bearer(ADMIN_KEY))
            case.validate_response(response, checks=CHECKS)
            if response.status_code < 300:
                reached.add(case.operation.label)

        call()
    assert len(reached) > len(operations) / 2


def test_a_cursor_is_a_real_one_or_is_refused(service):
    fill(service, 4)
    page = service.search(like=["0"], k=1)
    service.feedback(service.search(like=["0"]), relevant=["1", "2"])
    real = page["next_cursor"]
    of_marks = ok(service.http.get(f"{C}/marks", params={"limit": 1}))["next_cursor"]
    pieces = [real, of_marks, *real.split("."), ".", "0", "9" * 19, "-1", "²", "٣", "%", "'", " ", "\0"]
    spliced = st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=4).map("".join)

    @settings(max_examples=2 * settings().max_examples, **NO_HEALTH_CHECKS)
    @given(spliced | st.integers(0, len(real)).map(lambda end: real[:end]))
    def follow(cursor):
        response = service.http.post(f"{C}/search", json={"cursor": cursor})
        if cursor == real:
            assert set(ids(ok(response))) < {"1", "2", "3"} - set(ids(page))
        else:
            assert response.status_code in (404, 422), response.text
        for listing in ("images", "marks", "duplicates"):
            assert service.http.get(f"{C}/{listing}", params={"cursor": cursor}).status_code in (200, 422)

    follow()
