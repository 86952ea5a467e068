"""Descriptions and examples of fields, for the OpenAPI document."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field, PlainSerializer

SEARCH_ID = "6955b900c5e2f7a41d09b3c86e1f"


def doc(description: str, *examples: Any, **constraints: Any) -> Any:
    """Describe and constrain a field inside `Annotated`. Models, enumerations and booleans need no example."""
    return Field(description=description, examples=list(examples) or None, **constraints)


def example(body: dict[str, Any]) -> ConfigDict:
    """Give a model an example of its own, where the examples of its fields do not make a valid whole."""
    return ConfigDict(json_schema_extra={"examples": [body]})


Created = Annotated[float, doc("When it was created, in seconds since 1970.", 1767225600.0)]
NextCursor = Annotated[
    str | None, doc("Send it as `cursor` to get the next page. Null on the last page.", "100")
]


def escape_undecodable(path: str) -> str:
    r"""Write the bytes of a file name that are not UTF-8 like `\xe9`, since JSON cannot hold them."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


Source = Annotated[
    str | None,
    PlainSerializer(escape_undecodable, str | None, when_used="json-unless-none"),
    doc("The file that an imported image is read from. For admin keys only.", "/photos/2024/IMG_1.jpg"),
]
