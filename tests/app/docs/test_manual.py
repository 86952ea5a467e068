"""The tables of settings, limits and metrics say what the code does."""

import re
from pathlib import Path

from likelens.app import limits
from likelens.app.settings import Settings
from likelens.core.images import decode

DOCS = Path(__file__).parents[3] / "docs"


def rows(page, name):
    """The cells of each row of a table, by the name in backticks that one of them holds alone."""
    lines = (
        line.strip("| ").split(" | ") for line in (DOCS / page).read_text().splitlines() if line[:1] == "|"
    )
    return {
        found[1]: cells for cells in lines for cell in cells if (found := re.fullmatch(f"`({name})`", cell))
    }


def test_every_setting_is_listed_with_its_default():
    listed = rows("operations.md", "LIKELENS_[A-Z0-9_]+")
    fields = {f"LIKELENS_{name.upper()}": field for name, field in Settings.model_fields.items()}
    assert listed.keys() == fields.keys()
    for name, field in fields.items():
        default = ",".join(field.default) if isinstance(field.default, tuple) else field.default
        if not field.default_factory:
            assert listed[name][1] == ("unset" if default in (None, "") else f"`{default}`"), name


def test_every_limit_is_listed_with_its_value():
    stated = {name: value for name, value in vars(limits).items() if name.isupper() and name != "MEBIBYTE"}
    stated |= {name: getattr(decode, name) for name in ("MAX_JPEG_PIXELS", "MAX_PIXELS")}
    units = {"": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "megapixels": 10**6}
    listed = {name: cells[1].partition(" ") for name, cells in rows("reliability.md", "[A-Z_]+").items()}
    assert {
        name: int(number.replace(",", "")) * units[unit] for name, (number, _, unit) in listed.items()
    } == stated


def test_every_metric_is_listed(sqlite_service):
    served = re.findall(r"# TYPE (likelens_\w+)", sqlite_service.http.get("/metrics").text)
    assert rows("operations.md", r"likelens_\w+").keys() == set(served)
