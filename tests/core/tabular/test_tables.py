import csv
import io
import math

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from likelens.core.errors import BadInput
from likelens.core.tabular.tables import read_table

CLEAN = "File Name,size\ncafé.jpg,1.5\nb.jpg,1200\n"
SAVED = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows": CLEAN.replace("\n", "\r\n").encode(),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "German": "File Name;size\ncafé.jpg;1,5\nb.jpg;1.200\n".encode(),
    "separator hint": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "title rows": ("Export,\n,\n" + CLEAN).encode(),
    "Markdown": f"```csv\n{CLEAN}```\n".encode(),
    "comment": ("# made on Monday, by hand\n" + CLEAN).encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,\n").encode(),
    "empty columns": ",File Name,size,,\n,café.jpg,1.5,,\n,b.jpg,1200,,\n".encode(),
    "spaces and case": ' FILE_NAME , Size \n café.jpg , 1.5\n"b.jpg", "1,200"'.encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_table(form):
    table = read_table(SAVED[form])
    assert len(table.header) == 2
    assert table.texts("file name") == ["café.jpg", "b.jpg"]
    assert table.numbers("size") == [1.5, 1200]


words = st.text("abé猫Ж😀 ,;\"'\n", min_size=1, max_size=8).map(str.strip).filter(bool)


@example([("a", "b;\nc;\nd;\ne", "f")], ",")
@given(st.lists(st.tuples(words, words, words), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_what_csv_writes_is_read_back(rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("one", "two", "three"), *rows])
    assert read_table(text.getvalue().encode()).rows == tuple(rows)


def test_wanted_columns_mark_the_header_under_a_title_that_looks_like_one():
    table = read_table(b"Exported,Monday\n\npath,label\na.jpg,x\n", columns=["path"])
    assert (table.header, table.rows, table.lines) == (("path", "label"), (("a.jpg", "x"),), (4,))


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1 234,5", 1234.5),
        ("\u22122e3", -2000),
        ("0,125", 0.125),
        ("12%", 0.12),
        ("$3.50", 3.5),
        ("1.2340", 1.234),
        ("-$5", -5),
        ("($5)", -5),
        ("0,25-", -0.25),
        ("1'234.50", 1234.5),
    ],
)
def test_numbers_as_people_write_them(cell, value):
    assert read_table(f"a;b\n{cell};x\n".encode()).numbers("a") == [value]


def test_missing_values_and_categories():
    table = read_table(b"a,b\n?,2\nNA,3\n4,5more\n")
    assert [math.isnan(value) for value in table.numbers("a")] == [True, True, False]
    assert table.is_numeric("a") and not table.is_numeric("b")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"PK\x03\x04\x00\x00\x08\x00", "not a text file"),
        (b"a,b\n1,x\0\n", "line 2, after '1,x': there is a NUL"),
        (b"a,b\n1,2\n\n3,4,5\n6,7\n", "line 4: 3 cells where the header on line 1 has 2"),
        (b'a,b\n1,2\n3,"4\n5,6\n', "line 3: a quotation mark is opened and never closed"),
        (b"a,A\n1,2\n", "line 1: the header has 'a' 2 times"),
        (b"x,y\n1,2\n", "no column 'a'; its header is 'x', 'y'"),
        (b'a,b\n1,"two\nlines"\nabout 3,4\n', "line 4, column 'a': 'about 3' is not a number"),
        (b"a;b\n1,234;x\n", "line 2, column 'a': '1,234' could be 1234 or 1.234"),
        ("a,b\n1,Süß\n2,é\n3,x".encode() + b"\xa0\n", "line 4, after '3,x': the byte 0xa0 is not UTF-8"),
        ("a,b\r\n1,x\r\n2,café\r\n".encode("cp1252"), 'line 3, .*Windows-1252.*"CSV UTF-8"'),
        ("a,b\r1,Москва\r".encode("cp1251"), "line 2, .*0xcc"),
        ("a,b\n1,x\n2,y".encode("utf-16")[:-1], "line 3, .* is not UTF-16"),
        (b"a,b\n1e999,x\n", "too large"),
    ],
)
def test_a_fault_is_named_with_its_line(data, message):
    with pytest.raises(BadInput, match=message):
        read_table(data, columns=["a"]).numbers("a")
