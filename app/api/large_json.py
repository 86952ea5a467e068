"""Parsing a large JSON body in pieces.

The parser holds the interpreter's lock until it returns, so in one step it would stop every other call, even
from a thread of its own.
"""

import re
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

PIECE_BYTES = 256 * 1024

_LIST_OPENING = re.compile(rb'[ \t\r\n]*\{[ \t\r\n]*"(\w+)"[ \t\r\n]*:[ \t\r\n]*\[')
_LIST_CLOSING = re.compile(rb"\][ \t\r\n]*\}[ \t\r\n]*\Z")
_BETWEEN_OBJECTS = re.compile(rb"\}\s*(,)\s*\{")


def parse_in_pieces(body: bytes) -> Any:
    """As `from_json`. What is cut up is a list of objects in a body's only field, as in a batch."""
    opening = _LIST_OPENING.match(body)
    if opening and (closing := _LIST_CLOSING.search(body, max(opening.end(), len(body) - 64))):
        items, start = _leading_items(body, opening.end())
        with suppress(ValueError):  # the whole is parsed below, for an error that names the right place
            return {opening[1].decode(): items + from_json(b"[%b]" % body[start : closing.start()])}
    return from_json(body)


def _leading_items(body: bytes, start: int) -> tuple[list[Any], int]:
    """The items from `start` on, and where the rest begins.

    A cut is guessed. One inside a string or a nested value leaves a piece that does not parse, and a later one
    is tried; so a piece that does parse was cut between two items.
    """
    items: list[Any] = []
    size = PIECE_BYTES
    while cut := _BETWEEN_OBJECTS.search(body, start + size):
        try:
            items += from_json(b"[%b]" % body[start : cut.start(1)])
            start, size = cut.end(1), PIECE_BYTES
        except ValueError:
            size = 2 * (cut.end() - start)
    return items, start
