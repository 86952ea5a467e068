"""A table's cells as metadata: numbers, dates, booleans and lists where a whole column holds them, and else text."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import product
from typing import Any

from likelens.core.errors import BadInput
from likelens.core.tabular.lists import lists_in
from likelens.core.tabular.numerals import decimal_marks, is_missing, is_numeral
from likelens.core.tabular.tables import Table

_CODE = re.compile(r"0\d|\+\d|\d{16}|\d+[eE]\d+$")
"""Digits that a number would change: postcodes, telephone numbers, long or lettered article numbers."""
_PAIR = re.compile(r"\d+,(0|[1-9]\d*)")
"""A number with a decimal comma, or a list of two."""
_DATE_FORMS = ("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%d-%b-%Y")
_CLOCK_FORMS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(T|$)")
_LIST_TITLES = ("keywords", "tags")
_BOOLEANS = {"true": True, "false": False}


def fields_of(
    table: Table, skip: int | None, notes: list[str], list_columns: Sequence[str] = ()
) -> Iterator[dict[str, Any]]:
    """Convert each row to metadata, without the column `skip`. An empty cell gives None.

    A column that looks typed but has to stay text adds a message to `notes`. The `list_columns` hold lists,
    as do those called keywords or tags.
    """
    lists = {*map(table.position, list_columns), *map(table.find, _LIST_TITLES)}
    columns = {
        title: _values(table, at, notes, at in lists)
        for at, title in enumerate(table.header)
        if at != skip and title
    }
    return ({title: values[row] for title, values in columns.items()} for row in range(len(table.rows)))


def _values(table: Table, column: int, notes: list[str], is_list_column: bool) -> list[Any]:
    texts = [unicodedata.normalize("NFC", text) for text in table.texts(column)]  # as filters are typed
    distinct = {text for text in texts if not is_missing(text)}
    if lists := lists_in(distinct, is_list_column=is_list_column):
        return [lists.get(text) or None for text in texts]
    try:
        if distinct and all(text.lower() in _BOOLEANS for text in distinct):
            return [_BOOLEANS.get(text.lower()) for text in texts]
        if 2 * sum(map(is_numeral, distinct)) > len(distinct) and not any(map(_CODE.match, distinct)):
            return _numbers(table, column)
        in_order = {text: text for text in distinct if _ISO_DATE.match(text)}  # a workbook's real dates
        if dates := _dates(table, column, distinct - in_order.keys()):
            return list(map((dates | in_order).get, texts))
    except BadInput as error:
        notes.append(f"{error} The column is kept as text, so filters on its ranges would mislead.")
    return [text or None for text in texts]


def _numbers(table: Table, column: int) -> list[int | float | None]:
    texts, numbers = table.texts(column), [_as_json_number(number) for number in table.numbers(column)]
    pairs = [text for text in texts if _PAIR.fullmatch(text) and decimal_marks([text])]
    if pairs and table.delimiter == "," and "," not in decimal_marks(set(texts).difference(pairs)):
        cause = f"{pairs[0]!r} could be one number or a list; write a number with a decimal point"
        raise table.fault(texts.index(pairs[0]), column, cause)
    spellings: dict[float, str] = {}
    for row, (text, number) in enumerate(zip(texts, numbers, strict=True)):
        if isinstance(number, float) and spellings.setdefault(number, text) != text:  # versions, for example
            raise table.fault(row, column, f"{text!r} and {spellings[number]!r} would become the same number")
    return numbers


def _as_json_number(number: float) -> int | float | None:
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _dates(table: Table, column: int, distinct: set[str]) -> dict[str, str]:
    """Convert each cell to ISO 8601, which sorts by time, if all are dates of one form."""
    parsed = []
    for day, clock in product(_DATE_FORMS, _CLOCK_FORMS):
        with suppress(ValueError):
            moments = {text: datetime.strptime(text, day + clock) for text in distinct}
            parsed.append({text: (at if clock else at.date()).isoformat() for text, at in moments.items()})
    if len(parsed) > 1 and parsed[0] != parsed[1]:
        one, other = parsed[:2]
        row, text = next((row, t) for row, t in enumerate(table.texts(column)) if one.get(t) != other.get(t))
        raise table.fault(row, column, f"{text!r} could be {one[text]} or {other[text]}; write it like these")
    return parsed[0] if parsed else {}
