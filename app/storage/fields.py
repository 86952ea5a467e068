"""The fields of an image as filters name them, with dots for those inside objects."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any


def flattened(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Add each nested field under its dotted name. A field whose own name has that dot comes first.

    One that several objects of a list have becomes a list of all their values.
    """
    found: dict[str, list[Any]] = defaultdict(list)
    for name, value in fields.items():
        for item in value if isinstance(value, list) else (value,):
            if isinstance(item, dict):
                for inner, nested in flattened(item).items():
                    found[f"{name}.{inner}"].append(nested)
    return {name: _joined(values) for name, values in found.items()} | dict(fields)


def field_value(metadata: Mapping[str, Any], file_info: Mapping[str, Any] | None, name: str) -> Any:
    """Look up a field in the metadata, or else in the file info. None if it is missing."""
    if name in metadata:
        return metadata[name]
    if "." not in name:
        return (file_info or {}).get(name)
    return flattened({own: value for own, value in metadata.items() if name.startswith(own)}).get(name)


def escaped(name: str) -> str:
    """Return a field's name as a filter takes it, which doubles a leading `$`."""
    return "$" + name if name.startswith("$") else name


def _joined(values: list[Any]) -> Any:
    if len(values) == 1:
        return values[0]
    return [item for value in values for item in (value if isinstance(value, list) else (value,))]
