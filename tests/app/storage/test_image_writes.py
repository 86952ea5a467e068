"""An image that is written without an entry in the log of changes would never reach the index."""

import re
from pathlib import Path

import pytest

import likelens.app

WRITES_IMAGES = re.compile(
    r"""\bimages\s*\.(insert|update|delete)\(
      | \b(insert|update|delete)\(\s*(tables\.)?images\b
      | \b(insert\s+into|update|delete\s+from)\s+images\s*(\(|set\b|where\b|values\b|")
      | \bimages\s+as\s+\w+\s*(,|$)  # importing the table under another name would hide the above
    """,
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)


@pytest.mark.parametrize(
    "code", ["images.delete()", "sa.update(images)", "Insert(tables.images)", 'sa.text("DELETE FROM images")']
)
def test_each_way_of_writing_is_recognised(code):
    assert WRITES_IMAGES.search(code)


def test_only_one_module_writes_the_table_of_images():
    app = Path(likelens.app.__file__).parent
    sources = {path.relative_to(app).as_posix(): path.read_text("utf-8") for path in app.rglob("*.py")}
    with_sql = [name for name, code in sources.items() if "sqlalchemy" in code or "storage.tables" in code]
    assert [name for name in with_sql if WRITES_IMAGES.search(sources[name])] == [
        "storage/queries/content/image_writes.py"
    ]
