"""The fields of a description, in the one form that they have whichever source gave them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeAlias

Fields: TypeAlias = dict[str, Any]

NAMES = ("title", "caption", "keywords", "rating", "creator", "taken")
MAX_CAPTION, MAX_LINE, MAX_KEYWORDS = 4_000, 500, 200
"""Characters of a caption, or of all keywords together; of any other text; and the number of keywords."""

_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufeff]")
_CAMERA_TEXT = re.compile(
    r"(\w+ ){0,2}DIGITAL ?(STILL )?CAMERA|SONY DSC|DCIM[\\/].*|Created with GIMP|default|dav|cof|mde|sdr|oznor"
)
"""What cameras and programs put where a caption belongs."""
_TIME = re.compile(r"(\d{4})(?:[-:]?(\d\d)(?:[-:]?(\d\d)(?:[T ]?(\d\d):?(\d\d)(?::?(\d\d))?)?)?)?(?!\d)")


def fields(
    *,
    title: Sequence[str] = (),
    caption: Sequence[str] = (),
    keywords: Sequence[str] = (),
    rating: Sequence[str] = (),
    creator: Sequence[str] = (),
    taken: Sequence[str] = (),
) -> Fields:
    """Clean a source's texts. All keywords and creators count; of the others, the first that is usable."""
    found = {
        "title": _first(map(_line, _written(title))),
        "caption": _first(_clean(text, MAX_CAPTION) for text in _written(caption)),
        "keywords": _keywords(keywords),
        "rating": _first(map(_rating, rating)),
        "creator": "; ".join(_keywords(creator))[:MAX_LINE],
        "taken": _first(map(_time, taken)),
    }
    return {name: value for name, value in found.items() if value not in (None, "", [])}


def merged(sources: Iterable[Mapping[str, Any]]) -> Fields:
    """Take each field from the first source that has it. A later time stands if it only adds precision."""
    found: Fields = {}
    for source in sources:
        for name, value in source.items():
            if name not in found or (name == "taken" and value.startswith(found[name])):
                found[name] = value
    return found


def legacy_text(data: bytes) -> str:
    """Decode EXIF's or IPTC's text, which is UTF-8 if it can be, and else in the code page of older programs."""
    data = data.partition(b"\0")[0]
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def _written(texts: Iterable[str]) -> Iterable[str]:
    return (text for text in texts if not _CAMERA_TEXT.fullmatch(text.strip()))


def _first(values: Iterable[Any]) -> Any:
    return next((value for value in values if value not in (None, "")), None)


def _clean(text: str, most: int) -> str:
    text = _CONTROLS.sub("", re.sub(r"\r\n?", "\n", text.strip()[: 2 * most]))
    return unicodedata.normalize("NFC", text)[:most].strip()


def _line(text: str) -> str:
    return " ".join(_clean(text, MAX_LINE).split())


def _keywords(texts: Sequence[str]) -> list[str]:
    kept, room = [], MAX_CAPTION
    for keyword in dict.fromkeys(filter(None, map(_line, texts[:MAX_KEYWORDS]))):
        if (room := room - len(keyword)) >= 0:
            kept.append(keyword)
    return kept


def _rating(text: str) -> float | None:
    """Parse stars: -1 for rejected, 0 for unrated, or up to 5."""
    try:
        stars = float(text)
    except ValueError:
        return None
    return (int(stars) if stars.is_integer() else stars) if -1 <= stars <= 5 else None


def _time(text: str) -> str | None:
    """Spell a time in ISO 8601, by the local clock. A year, a month or a day alone stays one."""
    found = _TIME.match(text.strip())
    numbers = [int(part) for part in found.groups() if part] if found else []
    if len(numbers) > 1 and 0 in numbers[1:3]:  # IPTC's way to say that the month or the day is unknown
        numbers = numbers[: numbers.index(0, 1)]
    try:
        year, month, day, hour, minute, second = numbers + [0, 1, 1, 0, 0, 0][len(numbers) :]
        return datetime(year, month, day, hour, minute, second).isoformat()[
            : {1: 4, 2: 7, 3: 10}.get(len(numbers))
        ]
    except ValueError:
        return None
