"""The log of `serve` and `worker`: a JSON object a line, with no secrets and no paths of the server."""

import logging
import re
import traceback
from datetime import UTC, datetime
from typing import Any

import orjson

from likelens.app import tracing

_PATH = re.compile(r"""'/[^']*'|"/[^"]*"|(?<![\w.:/}])/[^\s'"]+""")


def log_as_json(level: str) -> None:
    """To standard error. Other libraries are heard from their warnings up."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("likelens").setLevel(level.upper())


class JsonLines(logging.Formatter):
    """Further fields are passed as `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": _without_paths(record.getMessage()),
        }
        if trace := tracing.current.get():
            line[f"{trace.kind}_id"] = trace.id
        line |= getattr(record, "fields", {})
        if record.exc_info and (error := record.exc_info[1]):
            line["error"] = describe(error)
            line["stack"] = [
                f"{frame.f_globals.get('__name__')}:{number} {frame.f_code.co_name}"
                for frame, number in traceback.walk_tb(error.__traceback__)
            ]
        return orjson.dumps(line).decode()


def describe(error: BaseException) -> str:
    """Its kind and its first line. The further lines of a database's error may quote stored values."""
    first_line = str(error).strip().partition("\n")[0]
    return _without_paths(f"{type(error).__name__}: {first_line[:500]}")


def _without_paths(text: str) -> str:
    return _PATH.sub("<path>", text.encode(errors="replace").decode())
