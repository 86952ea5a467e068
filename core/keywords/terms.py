"""The terms under which an image is indexed.

They are made here, not by the database, so that every database finds the same. A term is a letter for its kind and
then its words. The kind says how good a match is, so ranking needs nothing but the keys that have each term.
Changing any of this needs a migration that indexes the images again.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from likelens.core.keywords.folding import fold

NAME, VALUE = "n", "v"
"""All the words of an id or a file name, and of any other value."""
SHORT, MEDIUM, LONG = "s", "m", "l"
"""A word of a value that has up to 3, up to 10, and more words."""
PAIR = "p"
"""Two words that follow each other."""
MOST_WORDS = 32
"""A query's further words are ignored, so a longer value has no term as a whole."""
FILE_NAME = "file_name"
"""The field of an upload's file info that holds its name."""

_MEASUREMENTS = frozenset({"width", "height", "file_size"})
_WORD_CHARACTERS = 40
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U0001f300-\U0001faff\U00020000-\U0003ffff"
)
"""Thai, Lao, Burmese, Khmer, Japanese, Chinese, Korean and emoji, in which each character counts as a word."""
_INDIC = "\u0900-\u0963\u0966-\u0dff"
_SPLIT = r"[a-z]++(?=[0-9]++(?![^\W_]))|[0-9]++(?=[a-z]++(?![^\W_]))"
"""The first half of `dsc0042` or `42b`. A hash, which mixes letters and digits further, stays one word."""
_WORDS = re.compile(rf"[{_UNSPACED}]|{_SPLIT}|(?:[^\W_{_UNSPACED}]|[{_INDIC}])+")
_ASCII_WORDS = re.compile(rf"{_SPLIT}|[a-z0-9]+")
UNSPACED = re.compile(f"[{_UNSPACED}]")
_EXTENSION = re.compile(r"\.[A-Za-z3][A-Za-z0-9]{1,4}")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:")


def words_of(text: str) -> list[str]:
    """Split text into folded words, without punctuation."""
    words: list[str] = (_ASCII_WORDS if text.isascii() else _WORDS).findall(fold(text))
    return (
        words if text.isascii() and len(text) <= _WORD_CHARACTERS else [w[:_WORD_CHARACTERS] for w in words]
    )


def is_code(text: str) -> bool:
    """Tell whether text is spelt like a file name, or like an inventory number of several parts."""
    is_number = " " not in text and any(map(str.isdigit, text)) and len(words_of(text)) > 2
    return is_number or bool(_EXTENSION.fullmatch(text, max(text.rfind("."), 1)))


def joined(words: Sequence[str]) -> str:
    """Join words into the text of one term. Many long ones are hashed."""
    text = "_".join(words)
    if len(words) > 2 and len(text) > _WORD_CHARACTERS:
        return "_" + hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
    return text


def texts_in(value: Any) -> Iterator[str]:
    """Yield a value's strings and numbers as text, from any depth. A time gives its day."""
    if isinstance(value, str):
        yield value[:10] if _TIME.match(value) else value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value).removesuffix(".0")


def with_file_name(metadata: dict[str, Any], file_info: Mapping[str, Any] | None) -> dict[str, Any]:
    """Add the name that a file was uploaded under to its metadata, for keywords to search."""
    return {FILE_NAME: file_info[FILE_NAME]} | metadata if file_info and FILE_NAME in file_info else metadata


def searched_fields(metadata: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the fields that keywords search: all but the file's measurements."""
    return (item for item in metadata.items() if item[0] not in _MEASUREMENTS)


def terms_of(scope: str, images: Iterable[tuple[str, Mapping[str, Any]]]) -> list[str]:
    """Return the terms of each image, given its id and metadata, with spaces between. Each starts with `scope`."""

    @cache
    def of_text(text: str) -> str:
        return _terms(scope, text, VALUE)

    found = []
    for id, metadata in images:
        terms = [_terms(scope, id, NAME)]
        for _, value in searched_fields(metadata):
            if value != id:
                terms += map(of_text, texts_in(value))
        found.append(" ".join(filter(None, terms)))
    return found


def _terms(scope: str, text: str, whole: str) -> str:
    if text.isdigit() and text.isascii():  # the most common id, by a short cut
        return scope + whole + text[:_WORD_CHARACTERS]
    words = words_of(text)
    terms = [whole + joined(words)] if 0 < len(words) <= MOST_WORDS else []
    if len(words) > 1:
        kind = SHORT if len(words) <= 3 else MEDIUM if len(words) <= 10 else LONG
        terms += [kind + word for word in words]
    if len(words) > 2:
        terms += [f"{PAIR}{first}_{second}" for first, second in pairwise(words)]
    if (dot := text.rfind(".")) > 0 and _EXTENSION.fullmatch(text, dot):
        start = max(text.rfind("/"), text.rfind("\\")) + 1
        names = words_of(text[start:]), words_of(text[start:dot])
        terms += [NAME + joined(name) for name in names if 0 < len(name) <= MOST_WORDS]
    return scope + f" {scope}".join(dict.fromkeys(terms)) if terms else ""
