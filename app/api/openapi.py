"""Completing FastAPI's OpenAPI document: each call gets the role it needs and an example.

The role comes from the route's guard, and the example is put together from those of its parameters and fields.
"""

import json
import shlex
from typing import Any

from fastapi import FastAPI

Node = dict[str, Any]
"""An object in the OpenAPI document."""

DESCRIPTION = """Image search that learns what you mean by similar.

Send an API key as `Authorization: Bearer KEY`; `likelens keys admin` prints the admin key. Each of the roles
`public`, `search`, `write` and `admin` may do all that the one before it may. Errors are `application/problem+json`.
In the examples, `$URL` is the service's address and `$KEY` an API key."""


class DocumentedApi(FastAPI):
    """FastAPI, with the completed document at `/openapi.json`."""

    def openapi(self) -> Node:
        """Return the OpenAPI document, which is built at the first request for it."""
        document = super().openapi()
        if "securitySchemes" not in document["components"]:
            document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
            for path, operations in document["paths"].items():
                for method, operation in operations.items():
                    _complete(method, path, operation, document["components"]["schemas"])
        return document


def requires(role: str, *, service_wide: bool = False) -> Node:
    """Return the `openapi_extra` of a route that needs an API key with `role`."""
    return {"security": [{"key": [role]}], "x-service-wide": service_wide}


def example_of(schema: Node, models: Node) -> Any:
    """Return a schema's own example, or one put together from its parts. None if a part has none."""
    if values := schema.get("examples") or schema.get("enum"):
        return values[0]
    if "$ref" in schema:
        return example_of(models[schema["$ref"].rpartition("/")[2]], models)
    if "anyOf" in schema:
        return example_of(schema["anyOf"][0], models)
    if "properties" in schema:
        fields = {name: example_of(field, models) for name, field in schema["properties"].items()}
        return None if None in fields.values() else fields
    if "items" in schema:
        return None if (item := example_of(schema["items"], models)) is None else [item]
    return schema.get("default", schema.get("const", True if schema.get("type") == "boolean" else None))


def _complete(method: str, path: str, operation: Node, models: Node) -> None:
    successes = [response for status, response in operation["responses"].items() if status.startswith("2")]
    for message in (operation.get("requestBody", {}), *successes):
        if content := message.get("content", {}).get("application/json"):
            content.setdefault("example", example_of(content["schema"], models))
    access = "Needs no API key."
    if security := operation.get("security"):
        scope = ", not limited to some collections" if operation["x-service-wide"] else ""
        access = f"Needs an API key with the role `{security[0]['key'][0]}`{scope}."
    curl = _curl(method, path, operation, models)
    operation["description"] = f"{operation.get('description', '')}\n\n{access}\n\n```sh\n{curl}\n```"


def _curl(method: str, path: str, operation: Node, models: Node) -> str:
    values = {each["name"]: example_of(each["schema"], models) for each in operation.get("parameters", [])}
    lines = [
        f'curl -X {method.upper()} "$URL{path.format_map(values)}{operation.get("x-example-query", "")}"'
    ]
    if "security" in operation:
        lines.append('-H "Authorization: Bearer $KEY"')
    content = operation.get("requestBody", {}).get("content", {})
    if body := content.get("application/json"):
        lines.append(f"-d {shlex.quote(json.dumps(body['example']))}")
    elif body := content.get("multipart/form-data"):
        for name, value in (example_of(body["schema"], models) or {}).items():
            lines += [
                f"-F {shlex.quote(f'{name}={each}')}"
                for each in (value if isinstance(value, list) else [value])
            ]
    return " \\\n  ".join(lines)
