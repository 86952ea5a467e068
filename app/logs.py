"""Logging for `serve` and `worker`: one JSON object per line, without secrets or the server's paths."""

import logging
import re
import traceback
from datetime import UTC, datetime
from typing import Any

import orjson

from likelens.app import tracing

_PATH = re.compile(r"""'/[^']*'|"/[^"]*"|(?<![\w.:/}])/[^\s'"]+""")


def log_as_json(level: str) -> None:
    """Send the log to standard error as JSON. Other libraries are logged from warnings up."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("likelens").setLevel(level.upper())


class JsonFormatter(logging.Formatter):
    """A formatter of JSON lines. Pass further fields as `extra={"fields": {...}}`."""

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
    """Return an error's type and first line. Further lines of a database error may quote stored values."""
    first_line = str(error).strip().partition("\n")[0]
    return _without_paths(f"{type(error).__name__}: {first_line[:500]}")


def _without_paths(text: str) -> str:
    return _PATH.sub("<path>", text.encode(errors="replace").decode())
