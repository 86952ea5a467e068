"""The OpenAPI document describes every call, parameter and field, with examples that are valid."""

import pytest
from jsonschema import Draft202012Validator

from likelens.app.api.openapi import example_of
from tests.app.api.test_access import NEEDS, SERVICE_WIDE
from tests.support.service import Service, ok


@pytest.fixture(scope="module")
def document(tmp_path_factory):
    service = Service(data_dir=tmp_path_factory.mktemp("openapi"))
    first = ok(service.http.get("/openapi.json"))
    assert ok(service.http.get("/openapi.json")) == first
    service.stop()
    return first


def operations(document):
    return {each["operationId"]: each for methods in document["paths"].values() for each in methods.values()}


def fields(document):
    """Yield the name, description and schema of every field and parameter."""
    problem = operations(document)["health"]["responses"]["4XX"]["content"]["application/problem+json"]
    for model, schema in (document["components"]["schemas"] | {"Problem": problem["schema"]}).items():
        for name, field in schema.get("properties", {}).items():
            yield f"{model}.{name}", field.get("description"), field
    for call, operation in operations(document).items():
        for parameter in operation.get("parameters", []):
            yield f"{call}({parameter['name']})", parameter.get("description"), parameter["schema"]


def is_valid(example, schema, document):
    validator = Draft202012Validator(schema | {"components": document["components"]})
    return example is not None and validator.is_valid(example)


def test_every_call_has_a_description_its_role_and_an_example(document):
    roles = {call: role for role, calls in NEEDS.items() for call in calls.split()}
    for call, operation in operations(document).items():
        *description, access, example = operation["description"].split("\n\n")
        assert all(description), call
        assert (f"the role `{roles[call]}`" if call in roles else "no API key") in access, call
        assert ("not limited" in access) == (call in SERVICE_WIDE), call
        assert "curl -X" in example and "None" not in example, call
        assert ("requestBody" in operation) == any(
            flag in example for flag in (" -d ", " -F ", " --data-")
        ), call


def test_every_field_and_parameter_has_a_description(document):
    assert [name for name, description, _ in fields(document) if not description] == []


def test_every_field_and_parameter_has_a_valid_example(document):
    models = document["components"]["schemas"]
    invalid = [
        name
        for name, _, schema in fields(document)
        if not is_valid(example_of(schema, models), schema, document)
    ]
    assert invalid == []


def test_every_json_body_has_a_valid_example(document):
    invalid = [
        call
        for call, operation in operations(document).items()
        for message in (operation.get("requestBody", {}), *operation["responses"].values())
        if (body := message.get("content", {}).get("application/json"))
        and not is_valid(body.get("example"), body["schema"], document)
    ]
    assert invalid == []
