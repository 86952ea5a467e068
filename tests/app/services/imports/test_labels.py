import pytest

from likelens.app.services.imports import reading
from likelens.app.services.imports.labels import apply_labels, read_labels
from likelens.app.services.lenses.pair_files import read_pairs
from likelens.core.errors import BadInput
from tests.support.library import by_path, imported, listed, spy
from tests.support.pictures import write_files
from tests.support.service import ids

FILES = {"1.jpg": 1, "a/1.jpg": 2, "a/Cafe\u0301.jpg": 3, "a/2.jpg": 4, "b/2.jpg": 5}


@pytest.fixture
def label(sqlite_service, tmp_path):
    """Apply a file, and return the rows that matched nothing and each labelled image's own fields."""
    photos = write_files(tmp_path / "photos", FILES)
    imported(sqlite_service, photos)

    def apply(text, encoding="utf-8", folder=photos):
        summary = apply_labels(
            sqlite_service.runtime, "c", read_labels(text.encode(encoding), "labels.csv"), folder
        )
        own = {
            path: {name: value for name, value in image["metadata"].items() if name not in image["file"]}
            for path, image in by_path(sqlite_service).items()
        }
        unmatched = {row["line"]: row["reason"] for row in summary.unmatched}
        return unmatched, {path: fields for path, fields in own.items() if fields}

    return apply


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_a_spreadsheet_saves_it(label, encoding):
    text = (
        "Inventory 2024;;;\r\n;;;\r\nTitle;Path;Price;Code\r\n"
        '"Süß; klein";C:\\Users\\me\\Photos\\A\\café.JPG;1,5;007\r\n'
        "Two;C:\\Users\\me\\Photos\\1.jpg;20;120\r\n;;;\r\n"
    )
    assert label(text, encoding) == (
        {},
        {
            "a/Café.jpg": {"Title": "Süß; klein", "Price": 1.5, "Code": "007"},
            "1.jpg": {"Title": "Two", "Price": 20, "Code": "120"},
        },
    )


def test_rows_that_match_nothing_several_or_twice_are_reported(label):
    unmatched, fields = label(
        "file,n\n./a/1.jpg,1\nlost/1.jpg,2\n2.jpg,3\nCafé.jpg,4\na\\1.jpg,5\n,6\nphotos/b/2.jpg,7\n"
    )
    assert fields == {"a/1.jpg": {"n": 1}, "a/Café.jpg": {"n": 4}, "b/2.jpg": {"n": 7}}
    causes = {3: "No image", 4: "2 images", 6: "Line 2", 7: "No image"}
    assert unmatched.keys() == causes.keys() and all(causes[line] in unmatched[line] for line in causes)


def test_labels_can_be_edited_and_filtered_on_and_outlive_a_move(
    label, sqlite_service, tmp_path, monkeypatch
):
    extracted = spy(monkeypatch, reading, "read_pages")
    label("path,year,note\n1.jpg,1999,old\na/2.jpg,2005,x\n")
    (tmp_path / "photos/a").rename(tmp_path / "photos/c")
    _, found = imported(sqlite_service, tmp_path / "photos")
    assert label("path,note\n1.jpg,\n")[1] == {
        "1.jpg": {"year": 1999},
        "c/2.jpg": {"year": 2005, "note": "x"},
    }
    page = sqlite_service.search(like=[found["b/2.jpg"]], filter={"year": {"gte": 2000}})
    assert (ids(page), extracted) == ([found["c/2.jpg"]], [])


def test_a_path_that_two_folders_have_means_the_one_being_imported(label, sqlite_service, tmp_path):
    other = write_files(tmp_path / "other", {"1.jpg": 9})
    imported(sqlite_service, other)
    assert label("path,n\n1.jpg,1\n/mnt/photos/1.jpg,2\n", folder=other)[0] == {}
    assert [i["metadata"]["n"] for i in listed(sqlite_service) if "n" in i["metadata"]] == [2, 1]


def test_a_row_means_the_subfolder_that_was_given_or_the_folder_that_it_names(
    label, sqlite_service, tmp_path
):
    imported(sqlite_service, write_files(tmp_path / "dogs", {"9.jpg": 9}))
    assert label("path,n\n1.jpg,1\n", folder=tmp_path / "photos/a") == ({}, {"a/1.jpg": {"n": 1}})
    unmatched, fields = label("path,n\ndogs/1.jpg,2\ndogs/9.jpg,3\n")
    assert (list(unmatched), fields) == ([2], {"a/1.jpg": {"n": 1}, "9.jpg": {"n": 3}})


def test_a_row_for_a_file_that_is_not_there_does_not_land_in_another_folder(label, sqlite_service, tmp_path):
    same_name = write_files(tmp_path / "old/photos", {"scans/2.jpg": 9})
    imported(sqlite_service, same_name)
    rows = ["1.jpg", "photos/1.jpg", same_name / "1.jpg", "2.jpg", tmp_path / "photos/a/1.jpg"]
    for folder in (same_name, same_name / "scans"):
        unmatched, fields = label("path,n\n" + "".join(f"{row},1\n" for row in rows), folder=folder)
        assert (list(unmatched), fields.keys()) == ([2, 3, 4], {"scans/2.jpg", "a/1.jpg"})


@pytest.mark.parametrize(
    ("cells", "values", "note"),
    [
        (["TRUE", "false", ""], [True, False, None], None),
        (["1.234,5", "n/a", "2"], [1234.5, None, 2], None),
        (["31/01/2024", "01/02/2024"], ["2024-01-31", "2024-02-01"], None),
        (["1/31/2024", "1/2/2024"], ["2024-01-31", "2024-01-02"], None),
        (["1.2.2024", ""], ["2024-02-01", None], None),
        (["1/1/2024", "1/2/2024"], ["1/1/2024", "1/2/2024"], "line 3, column 'x': '1/2/2024' could be"),
        (
            ["1900", "1950", "c. 1900"],
            ["1900", "1950", "c. 1900"],
            "line 4, column 'x': 'c. 1900' is not a number",
        ),
        (["cat", "dog", "5"], ["cat", "dog", "5"], None),
    ],
)
def test_a_column_gets_a_type_or_says_why_it_stays_text(cells, values, note):
    labels = read_labels("".join(["path;x\n", *(f"a.jpg;{cell}\n" for cell in cells)]).encode(), "labels.csv")
    assert [fields["x"] for fields in labels.fields] == values
    assert [note in each for each in labels.notes] == ([True] if note else [])


def test_a_file_without_paths_is_refused(label):
    with pytest.raises(BadInput, match="no column 'path'; its header is 'title', 'year'"):
        label("title,year\nx,1\n")


def test_pairs_name_images_by_id_or_path(service, tmp_path):
    _, found = imported(service, write_files(tmp_path / "photos", FILES))

    def read(rows):
        data = f"First;Second;Similar\n{rows}".encode()
        return read_pairs(service.runtime, service.runtime.collection("c"), data)

    assert read(f"1.jpg;a\\2.jpg;Yes\n{found['b/2.jpg']};1.jpg;0\n") == [(1, 3, True), (5, 1, False)]
    for rows, cause in {
        "1.jpg;2.jpg;1": "line 2.*2 images",
        "1.jpg;x;1": "no images",
        "1.jpg;a/1.jpg;maybe": "maybe",
    }.items():
        with pytest.raises(BadInput, match=cause):
            read(rows)


@pytest.mark.parametrize(
    ("cells", "values", "noted"),
    [
        (["1.10", "1.1"], ["1.10", "1.1"], True),
        (["1.10", "1.2"], [1.1, 1.2], False),
        (["12/31/2023 9:00", "1/2/2024 17:30"], ["2023-12-31T09:00:00", "2024-01-02T17:30:00"], False),
    ],
)
def test_a_column_is_typed_only_where_that_loses_nothing(cells, values, noted):
    labels = read_labels(
        ("path,x\n" + "".join(f"{n}.jpg,{cell}\n" for n, cell in enumerate(cells))).encode(), "t"
    )
    assert ([fields["x"] for fields in labels.fields], bool(labels.notes)) == (values, noted)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("path;x\na;1.250 €\nb;980 €", "could be 1.25 or 1250"),
        ("path;x\na;1.250\nb;980", "could be 1.25 or 1250"),
        ("path,x,y\na,1.250 €,0.5\nb,980 €,1", "could be 1.25 or 1250"),
        ("path;x\na;1.250 €\nb;9,80 €", [1250, 9.8]),
        ("path;x;y\na;1.250 €;0,5\nb;980 €;1", [1250, 980]),
        ("path;x;y\na;1.250;0,5\nb;0.75;1", [1.25, 0.75]),
        ("path,x\na,1.250\nb,980", [1.25, 980]),
        ('path,x\na,"$1,250"\nb,$9.80\nc,3', [1250, 9.8, 3]),
        ("path,x\na,$10\nb,€10", "different units"),
        ("path,x\na,12%\nb,15", "different units"),
        ("path,x\na,10€50\nb,3€\nc,4€", "not a number"),
        ('path,x\na,"3,7"\nb,4', "one number or a list"),
        ('path,x,y\na,1.250,"3,7"\nb,4,z', "could be 1.25 or 1250"),
        ('path,x\na,"3,7"\nb,"0,05"', [3.7, 0.05]),
    ],
)
def test_money_and_decimal_marks_give_the_right_value_or_text_with_a_note(text, values):
    labels = read_labels(text.encode(), "t")
    if isinstance(values, str):
        assert values in labels.notes[0]
        values = labels.table.texts("x")
    assert [fields["x"] for fields in labels.fields] == values


def test_a_column_named_like_a_built_in_field_is_stored_beside_it(label, sqlite_service):
    _, fields = label("file,width,folder,label_folder,height\na/1.jpg,30,Box 3,x,\n")
    assert fields == {"a/1.jpg": {"label_width": 30, "label_label_folder": "Box 3", "label_folder": "x"}}
    image = by_path(sqlite_service)["a/1.jpg"]
    assert image["metadata"].items() >= image["file"].items()


def test_the_row_of_a_file_that_has_left_does_not_go_to_its_namesake(label, sqlite_service, tmp_path):
    (tmp_path / "photos/1.jpg").unlink()
    imported(sqlite_service, tmp_path / "photos")
    assert label("path,n\n1.jpg,1\n") == ({2: "No image has this path."}, {})


def test_a_job_takes_the_options_of_the_labels(sqlite_service, tmp_path):
    table = "Größe;Datei;Farben\r\n3;1.jpg;rot, grün\r\n".encode("cp1252")
    write_files(tmp_path / "photos", {"1.jpg": 1, "l.csv": table})
    sqlite_service.create()
    how = {"path_column": "Datei", "list_columns": ["Farben"], "encoding": "windows-1252"}
    assert sqlite_service.job("import", folder=".", labels="l.csv", **how)["result"]["labels"]["matched"] == 1
    assert listed(sqlite_service)[0]["metadata"].items() >= {("Größe", 3)}
    assert listed(sqlite_service)[0]["metadata"]["Farben"] == ["rot", "grün"]


def test_a_row_of_units_leaves_numbers_numbers_and_accents_are_composed(label):
    unmatched, fields = label("path,weight,name\n,kg,\n1.jpg,2,Cafe\u0301\n")
    assert (list(unmatched), fields) == ([2], {"1.jpg": {"weight": 2, "name": "Café"}})
