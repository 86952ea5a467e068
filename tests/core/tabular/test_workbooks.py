import io
from datetime import date, datetime

import pytest
from openpyxl import Workbook

from likelens.core.errors import BadInput, TooLarge
from likelens.core.tabular import workbooks
from likelens.core.tabular.cell_values import fields_of
from likelens.core.tabular.paths import read_file_table
from likelens.core.tabular.tables import read_table


def saved(workbook):
    data = io.BytesIO()
    workbook.save(data)
    return data.getvalue()


def sheet_of(*rows):
    workbook = Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


def fields(data, notes=None, lists=(), **options):
    table, column = read_file_table(data, "t", **options)
    return list(fields_of(table, column, [] if notes is None else notes, lists))


def test_a_workbook_gives_real_dates_numbers_and_codes():
    workbook = sheet_of(
        ["Inventory"],
        [],
        [None, "Datei", "day", "at", "weight", "count", "code", "sold", "typed"],
        [None, "1.jpg", date(2024, 1, 2), datetime(2024, 1, 2), 1.234, 3.0, 7, True, date(2024, 5, 1)],
        [None, 2, None, datetime(2024, 1, 2, 3, 4, 5), 0.1 + 0.2, 1234567, 120, False, "31.05.2024"],
    )
    workbook.active["G4"].number_format = "000"
    workbook.active["XFD9"] = "A stray note"
    workbook.create_sheet("Read me", 0).append(["About", "this file"])
    table, column = read_file_table(saved(workbook), "t", "datei")
    assert (table.texts(column), table.lines) == (["1.jpg", "2"], (4, 5))
    assert [list(row.values()) for row in fields_of(table, column, [])] == [
        ["2024-01-02", "2024-01-02T00:00:00", 1.234, 3, "007", True, "2024-05-01"],
        [None, "2024-01-02T03:04:05", 0.3, 1234567, "120", False, "2024-05-31"],
    ]


def test_a_text_with_a_comma_does_not_change_a_workbooks_numbers():
    notes = []
    data = saved(sheet_of(["path", "n"], ["1.jpg", 1.234], ["2.jpg", "2,5"]))
    assert (fields(data, notes), len(notes)) == ([{"n": "1.234"}, {"n": "2,5"}], 1)


def test_a_damaged_or_huge_workbook_is_refused(monkeypatch):
    data = saved(sheet_of(*[["a", "b"]] * 9))
    for damaged in (data[:-40], b"\xd0\xcf\x11\xe0" + bytes(500)):
        with pytest.raises(BadInput, match="Save it as"):
            read_table(damaged)
    for limit in ("MAX_CELLS", "MAX_UNPACKED_BYTES"):
        monkeypatch.setattr(workbooks, limit, 10)
        with pytest.raises(TooLarge):
            read_table(data)


def test_cells_hold_lists():
    text = (
        "path\tKeywords\tpeople\tsizes\tpandas\tnote\n"
        "1\ta, b\tDoe, Jane; Roe, Rick\t[1, 2.5]\t['x', \"it's\"]\t[1]\n"
        "2\t7\tSmith, Al\t[]\t['y']\ta; b\n"
    )
    assert [list(row.values()) for row in fields(text.encode(), lists=["People"])] == [
        [["a", "b"], ["Doe, Jane", "Roe, Rick"], [1, 2.5], ["x", "it's"], "[1]"],
        [["7"], ["Smith, Al"], None, ["y"], "a; b"],
    ]


@pytest.mark.parametrize(
    ("encoding", "title"), [("windows-1252", "Süß €"), ("cp1251", "Ёж"), ("shift_jis", "表")]
)
def test_a_named_encoding_and_path_column_are_used(encoding, title):
    data = f"Liste;\r\n{title};path\r\n1.jpg;{title}\r\n".encode(encoding)
    assert fields(data, column=title, encoding=encoding) == [{"path": title}]
    for options, message in (({}, "--encoding"), ({"encoding": "base64"}, "not an encoding")):
        with pytest.raises(BadInput, match=message):
            fields(data, **options)
    with pytest.raises(BadInput, match=r"no column 'Bild'.*--path-column"):
        fields(data, column="Bild", encoding=encoding)
