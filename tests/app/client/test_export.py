"""Exports of tags, searches and filters, on both back ends."""

import csv
import io
import tarfile

import numpy as np
import openpyxl
import pyarrow.parquet as pq
import pytest
from PIL import Image

import likelens
from likelens.app import limits
from likelens.app.client.methods.saving import save_folders
from likelens.app.services.exports import entries, tables
from tests.support.formats import dng, pages
from tests.support.pictures import draw, jpeg, saved, write_files
from tests.support.service import C, bearer, ok, refused

ODD_CLASSES = ["../up", "/root", "a\\b", ".hidden", "Dog", "dog", "CON", "_unlabeled", "é" * 200, 7, None]
LOCAL = pytest.mark.parametrize("client", ["local"], indirect=True)


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def tree(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def points(client):
    """Sixty vectors of three kinds."""
    kinds = np.arange(60) % 3
    made = client.create_collection("points", "vectors", dimensions=6, normalise=False)
    vectors = np.eye(6)[kinds] + 0.05 * np.random.default_rng(0).normal(size=(60, 6))
    made.put_vectors(map(str, range(60)), vectors, ({"kind": int(kind)} for kind in kinds))
    return made


@LOCAL
def test_a_search_gives_its_examples_its_marks_and_its_ranking(points, tmp_path):
    results = points.search(like="0", unlike="1", filter={"kind": 0}).feedback("3", "2", k=5)
    points.export(tmp_path / "s.csv", search_id=results.search_id, k=5)
    rows = rows_of(tmp_path / "s.csv")
    assert [(row["id"], row["mark"], row["example"]) for row in rows[:4]] == [
        ("0", "relevant", "true"),
        ("1", "irrelevant", "true"),
        ("3", "relevant", "false"),
        ("2", "irrelevant", "false"),
    ]
    assert float(rows[0]["score"]) > float(rows[1]["score"])
    assert [(row["id"], float(row["score"])) for row in rows[4:]] == [
        (each.id, each.score) for each in results
    ]


@LOCAL
def test_a_tag_gives_its_decisions_and_vectors(points, tmp_path):
    search = points.search(like="0").feedback(["3", "6", "9", "1"], ["2", "4", "5", "7", "12"])
    points.save_tag("ants", search.search_id)
    members = {image.id for image in points.images({"$tag": "ants"})}
    points.export(tmp_path / "t.csv", tags="ants")
    assert {row["id"] for row in rows_of(tmp_path / "t.csv")} == members >= {"0", "1"}
    points.export(tmp_path / "t.parquet", tags="ants", rest=True, vectors=True)
    rows = {row["id"]: row for row in pq.read_table(tmp_path / "t.parquet").to_pylist()}
    assert len(rows) == 60 and {id for id, row in rows.items() if row["decision"]} == members
    assert rows["12"].items() >= {"score": 0, "mark": "irrelevant", "example": False, "kind": 0}.items()
    assert rows["0"]["example"] and [rows["20"]["vector"]] == list(
        points.image("20", vector=True).features.values()
    )
    colours = points.map(tag="ants")
    assert colours.values == pytest.approx([rows[id]["score"] for id in colours.ids], abs=1e-4)


@LOCAL
def test_fields_keep_their_kinds_and_text_stays_text(client, tmp_path, monkeypatch):
    monkeypatch.setattr(entries, "_BATCH_ROWS", 1)
    first = {"id": "x", "=n": -5, "note": " =1+1", "mixed": 1, "long": 2**60, "words": ["a"], "half": 1}
    second = {"note": 'é,"\n', "mixed": "one", "long": 0.5, "words": [], "half": 0.5, "late": {"a": [1]}}
    odd = client.create_collection("odd", "vectors", dimensions=2)
    odd.put_vectors(["@a", "b"], [[1, 0], [0, 1]], [first, second])
    odd.export(tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet").to_pydict() == {
        "id": ["@a", "b"],
        "metadata.id": ["x", None],
        "=n": [-5, None],
        "note": [" =1+1", 'é,"\n'],
        "mixed": ["1", "one"],
        "long": [str(2**60), "0.5"],
        "words": [["a"], []],
        "half": [1.0, 0.5],
        "late": [None, '{"a":[1]}'],
    }
    odd.export(tmp_path / "a.csv", images=["b", "gone", "@a"], vectors=True)
    other, one = rows_of(tmp_path / "a.csv")
    assert one.items() >= {"id": "'@a", "'=n": "-5", "note": "' =1+1", "vector": "[1.0,0.0]"}.items()
    assert other["note"] == second["note"]
    odd.export(tmp_path / "none.parquet", {"note": "none"})
    assert pq.read_table(tmp_path / "none.parquet").num_rows == 0


@LOCAL
def test_a_workbook_keeps_text_as_text(points, tmp_path, monkeypatch):
    fields = {"=a": "007", "b": "=1+1", "c": "3-4", "d": "#N/A", "long": 10**15 + 1, "bell": "a\x07"}
    points.edit("1", fields)
    points.export(tmp_path / "a.xlsx", images=["1"])
    titles, cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active.rows
    expected = fields | {"id": "1", "kind": 1, "long": "1000000000000001", "bell": "a\ufffd"}
    assert {title.value: cell.value for title, cell in zip(titles, cells, strict=True)} == expected
    assert [cell.value for cell in (*titles, *cells) if cell.data_type != "s"] == [1]
    monkeypatch.setattr(limits, "WORKBOOK_ROWS", 59)
    with pytest.raises(likelens.ClientError, match="59 rows"):
        points.export(tmp_path / "b.xlsx")


@LOCAL
def test_an_uploaded_query_is_an_example(client, tmp_path):
    photos = client.create_collection("photos")
    photos.add(jpeg(1), "one")
    search_id = photos.search(jpeg(1)).search_id
    photos.export(tmp_path / "a.parquet", search_id=search_id, vectors=True)
    query, found = pq.read_table(tmp_path / "a.parquet").to_pylist()
    assert (query["id"], query["example"], query["mark"], found["id"]) == (None, True, "relevant", "one")
    assert query["vector"] == pytest.approx(found["vector"], abs=1e-5)
    photos.export(tmp_path / "set", search_id=search_id)
    assert Image.open(tmp_path / "set/relevant/query.jpg").format == "JPEG"


def test_a_file_is_replaced_only_when_asked(points, tmp_path):
    target = tmp_path / "out" / "a.csv"
    for _ in range(2):
        points.export(target, {"kind": 0})
    with pytest.raises(likelens.Conflict, match="there already"):
        points.export(target)
    with pytest.raises(likelens.NotFound):
        points.export(target, tags="none", overwrite=True)
    assert len(rows_of(target)) == 20 and list(target.parent.iterdir()) == [target]
    points.export(target, overwrite=True)
    assert len(rows_of(target)) == 60
    for name, options in (("a.xls", {}), ("b.csv", {"links": True}), ("b", {"vectors": True})):
        with pytest.raises(likelens.BadRequest):
            points.export(tmp_path / name, **options)


def test_folders_are_safe_and_readable_and_a_second_run_changes_nothing(client, tmp_path):
    photos, out = client.create_collection("photos"), tmp_path / "out" / "set"
    for at, kind in enumerate(ODD_CLASSES):
        picture = saved(draw(at), ("GIF", "TIFF", "PNG")[at % 3])
        photos.add(picture, str(at), {"kind": kind, "path": "../same.gif"})
    classes = photos.export(out, class_by="kind")["classes"]
    written = tree(tmp_path / "out")
    assert len({name.casefold() for name in classes if name[0] != "."}) == len(written) == len(ODD_CLASSES)
    assert {"Dog", "7", "_unlabeled"} < classes.keys() == {path.name for path in out.glob("[!.]*")}
    for name, content in written.items():
        assert name.count("/") == 2
        assert Image.open(io.BytesIO(content)).format == {"jpg": "JPEG", "png": "PNG"}[name[-3:]]

    (out / "notes.txt").write_text("mine")
    assert photos.export(out, class_by="kind")["classes"] == classes
    written["set/notes.txt"] = b"mine"
    assert tree(tmp_path / "out") == written
    photos.edit("4", {"kind": "cat"})
    with pytest.raises(likelens.Conflict, match="Dog/same"):
        photos.export(out, class_by="kind")
    assert tree(tmp_path / "out") == written and len(list(out.iterdir())) == len(classes) + 2

    (out / "Dog/mine-0123456789ab.jpg").write_text("mine")
    with pytest.raises(likelens.Conflict, match="Dog/mine"):
        photos.export(out, class_by="kind", overwrite=True)
    (out / ".git").mkdir()
    (out / "Dog/mine-0123456789ab.jpg").rename(out / ".git/config")
    assert photos.export(out, class_by="kind", overwrite=True)["removed"] == 2
    assert len(list(out.glob("[Dd]og*"))) == len(list(out.glob("cat/*"))) == 1
    assert len(tree(tmp_path / "out")) == len(written) + 1


@LOCAL
def test_each_page_and_a_raw_file_become_a_picture(client, tmp_path):
    colours = [Image.new("RGB", (64, 48), colour) for colour in ("red", "blue")]
    files = {"scan.tif": pages(colours), "book.pdf": pages(colours, "PDF"), "shot.dng": dng(draw(1))}
    photos = client.collection("photos")
    photos.sync_folder(write_files(tmp_path / "photos", files))
    assert photos.export(tmp_path / "set", class_by="page", links=True)["classes"] == {
        "1": 2,
        "2": 2,
        "_unlabeled": 1,
    }
    for page, channel in (("1", 0), ("2", 2)):
        assert [
            np.argmax(Image.open(path).getpixel((9, 9))) for path in tmp_path.glob(f"set/{page}/*.jpg")
        ] == [channel] * 2
    assert [Image.open(path).format for path in tmp_path.glob("set/_unlabeled/*")] == ["JPEG"]


@LOCAL
@pytest.mark.parametrize("links", [False, True])
def test_what_pillow_would_misread_is_written_as_it_looks(client, tmp_path, links):
    picture, turned = draw(1).convert("L").convert("RGB"), Image.Exif()
    turned[0x0112] = 6
    (folder := tmp_path / "photos").mkdir()
    picture.save(folder / "plain.jpg", quality=95)
    picture.convert("RGBA").save(folder / "opaque.png")
    picture.transpose(Image.Transpose.ROTATE_90).save(folder / "turned.jpg", exif=turned, quality=95)
    Image.fromarray(np.asarray(picture)[..., 0].astype(np.uint16) * 257).save(folder / "deep.png")
    ink = Image.new("RGBA", picture.size)
    ink.putalpha(picture.convert("L").point(lambda level: 255 - level))
    ink.save(folder / "ink.png")
    client.collection("photos").sync_folder(folder)
    client.collection("photos").export(tmp_path / "set", links=links)
    written = {path.name.split("-")[0]: path for path in tmp_path.glob("set/*/*")}
    assert len(written) == 5
    for path in written.values():
        with Image.open(path) as read:
            assert np.abs(np.asarray(read.convert("RGB"), int) - np.asarray(picture)).mean() < 3
    for name in ("plain.jpg", "opaque.png"):
        path = written[name.split(".")[0]]
        assert (path.is_symlink(), path.read_bytes()) == (links, (folder / name).read_bytes())


def test_imported_files_are_linked_and_a_missing_one_is_reported(client, tmp_path):
    folder = write_files(tmp_path / "photos", {"a/1.jpg": 1, "b/1.jpg": 2, "b/2.jpg": 3})
    photos = client.collection("photos")
    photos.sync_folder(folder)
    ids = {image.metadata["path"]: image.id for image in photos.images()}
    photos.export(tmp_path / "a.csv")
    assert {row["source"] for row in rows_of(tmp_path / "a.csv")} == {str(folder / path) for path in ids}
    photos.save_album("best", [ids["a/1.jpg"], ids["b/2.jpg"]])
    (folder / "b/2.jpg").unlink()
    written = photos.export(tmp_path / "set", tags="best", rest=True, links=True)
    assert written["classes"] == {"best": 1, "not best": 1}
    assert [image["id"] for image in written["skipped"]] == [ids["b/2.jpg"]]
    assert [path.readlink() for path in sorted(tmp_path.glob("set/*/*"))] == [
        folder / "a/1.jpg",
        folder / "b/1.jpg",
    ]
    photos.export(tmp_path / "set", tags="best", overwrite=True)
    assert [path.is_symlink() for path in tmp_path.glob("set/*/*")] == [False]
    assert len(list(folder.glob("*/*"))) == 2


def test_a_search_key_gets_no_paths_no_originals_and_no_marks_of_others(sqlite_service, monkeypatch):
    sqlite_service.create()
    for seed in range(3):
        ok(sqlite_service.upload(jpeg(seed), str(seed), {f"own {seed}": seed}), 201)
    search_id = sqlite_service.feedback(sqlite_service.search(like=["0"]), irrelevant=["1"])["search_id"]
    headers = bearer(ok(sqlite_service.http.post("/v1/admin/keys", json={"role": "search"}), 201)["key"])

    def export(**body):
        return sqlite_service.http.post(f"{C}/export", json=body, headers=headers)

    monkeypatch.setattr(tables, "_MOST_FIELDS", 4)
    table = export(search_id=search_id).text
    assert "source" not in table and "irrelevant" not in table and '{""own 2"":2}' in table
    refused(export(format="tar", links=True), 403)
    refused(export(format="tar", class_by="none"), 422, "field")
    with tarfile.open(fileobj=io.BytesIO(export(format="tar", ids=["0"]).content)) as archive:
        assert [archive.extractfile(member).read() for member in archive] == [
            sqlite_service.http.get(f"{C}/images/0/preview").content
        ]


@pytest.mark.parametrize("name", ["../a.jpg", "/a.jpg", "a/../../b.jpg", "a\\..\\../b.jpg", "C:/a.jpg"])
def test_a_member_that_would_leave_the_folder_is_refused(tmp_path, name):
    with pytest.raises(likelens.ClientError, match="would not write"):
        save_folders(
            iter([tarfile.TarInfo(name).tobuf(), bytes(1024)]), tmp_path / "set", links=False, overwrite=False
        )
    assert not list(tmp_path.iterdir())
