"""Searching by keywords, alone and beside a vector, on both databases."""

import random

import numpy as np
import pytest

from likelens.app.services.backup.exporting import export
from likelens.app.services.backup.restoring import RestoreOptions, restore
from likelens.app.services.check.checking import check
from tests.support.drawings import scene
from tests.support.library import imported, sql
from tests.support.pictures import saved, write_files
from tests.support.postgres import place_in
from tests.support.service import C, Service, ids, ok, refused

ITEMS = {
    "long": {"caption": "On a grey morning a boat that was once red left the old harbour for good"},
    "apart": {"title": "Red house", "keywords": ["boat", "Ålesund"]},
    "phrase": {"title": "A red boat at dawn"},
    "whole": {"title": "Red Boat"},
    "plural": {"title": "Boats", "width": 4032},
    "b": {"number": "INV-2019.0042/b", "maker": {"names": [{"last": "Dvořák"}]}},
    "a": {"number": "INV-2019.0042/a", "year": 1921.0},
    "other": {"number": "INV-0042.2019/b", "note": "Straße in Łódź, see INV-2019.0042/b"},
    "file": {"path": "2019/trip/DSC0042.JPG", "taken": "2019-06-01T12:00:00"},
    "kyoto": {"title": "京都の寺"},
    "tokyo": {"title": "東京タワーと都市", "note": "हिन्दी किताब ΟΔΌΣ"},
    "1921": {"note": 'NOT near(this) OR "that" * l\'eau \0'},
    "--": {},
}
EXPECTED = {
    "red boat": ["whole", "phrase", "apart", "long"],
    "BOAT": ["apart", "whole", "phrase", "long", "plural"],
    "INV-2019.0042/b": ["b", "other"],
    "inv 2019 0042 a": ["a"],
    "2019.0042": ["b", "a", "other"],
    "INV-2019.0099": [],
    "alesund": ["apart"],
    "DVORAK": ["b"],
    "strasse lodz": ["other"],
    "dsc0042.jpg": ["file"],
    "DSC_0042": ["file"],
    "2019-06-01": ["file"],
    "1921": ["1921", "a"],
    "4032": [],
    "harb": ["long"],
    "unicorn dawn red": ["phrase", "long", "apart", "whole"],
    "京都": ["kyoto"],
    "タワー": ["tokyo"],
    "किताब οδος": ["tokyo"],
    "NOT near(this)": ["1921"],
    '"that" OR': ["1921"],
    "l'eau:* & !": ["1921"],
    "* \\ ' \"": [],
    "--": ["--"],
    "a unicorn": [],
    "title": [],
}


def found(service, keywords, **options):
    return ids(service.search(keywords=keywords, **options))


def fill(service):
    service.create("vectors", dimensions=2)
    service.put({id: [1, n] for n, id in enumerate(ITEMS)}, ITEMS.get)


def test_alone_they_rank_by_match(service):
    fill(service)
    assert {keywords: found(service, keywords) for keywords in EXPECTED} == EXPECTED
    results = service.search(keywords="red boat", explain=True, suggest=1)["results"]
    assert [each["score"] for each in results] == [0.9, 0.75, 0.65, 0.55]
    assert results[2]["matched"] == {"keywords": "boat", "title": "Red house"}
    assert results[0]["explanation"]["groups"] == [{"group": "keywords", "measure": "match", "part": 0.9}]
    assert found(service, "red boat", min_score=0.7) == ["whole", "phrase"]
    assert found(service, "boat " * 300 + "x" * 400)[0] == "apart"
    refused(service.http.post(f"{C}/search", json={"keywords": "boat", "measure": "l1"}), 422, "keywords")


def test_every_write_keeps_the_index_right(service, tmp_path):
    service.create()
    photos = write_files(tmp_path / "photos", {"heron.jpg": 1, "otter.jpg": 2, "stoat.jpg": 3})
    imported(service, photos)
    [heron], [otter] = found(service, "heron"), found(service, "otter.jpg")
    ok(service.http.patch(f"{C}/images/{heron}", json={"metadata": {"title": "grey"}}))
    assert found(service, "grey") == [heron]
    ok(service.http.patch(f"{C}/images/{heron}", json={"metadata": {"title": "white"}}))
    (photos / "otter.jpg").rename(photos / "mink.jpg")
    (photos / "stoat.jpg").rename(tmp_path / "stoat.jpg")
    imported(service, photos)
    assert [found(service, each) for each in ("grey", "white", "mink", "stoat")] == [[], [heron], [otter], []]
    (tmp_path / "stoat.jpg").rename(photos / "stoat.jpg")
    imported(service, photos)
    assert len(found(service, "stoat")) == 1

    ok(service.http.post("/v1/collections", json={"name": "v", "features": "vectors", "dimensions": 2}), 201)
    assert ok(service.http.post("/v1/collections/v/search", json={"keywords": "mink"}))["results"] == []
    sql(service, "DELETE FROM image_terms")
    assert [(fault.kind, fault.repaired) for fault in check(service.runtime, repair=True).faults] == [
        ("keywords", True)
    ]
    assert found(service, "mink") == [otter]
    ok(service.http.delete(f"{C}/images/{otter}"), 204)
    assert found(service, "mink") == []
    ok(service.http.delete(C), 204)
    with service.runtime.database.read() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM image_terms").scalar() == 0


def test_an_upload_is_found_by_the_name_of_its_file(service):
    service.create("classic")
    names = {"a": "C:\\scans\\Fjörd 0042.png", "b": "blob", "c": "x" * 300 + ".png"}
    for id, name in names.items():
        ok(service.http.post(f"{C}/images", files={"file": (name, saved(scene(0)))}, data={"id": id}), 201)
    [result] = service.search(keywords="fjord 0042.PNG")["results"]
    assert (result["id"], result["metadata"], result["matched"]) == ("a", {}, {"file_name": "Fjörd 0042.png"})
    assert found(service, "blob") == []
    ok(service.http.patch(f"{C}/images/a", json={"metadata": {"title": "Boat"}}))
    assert found(service, "fjord boat") == ["a"] and not check(service.runtime, repair=False).faults


def test_a_marked_search_and_the_index_survive_an_archive(sqlite_service, tmp_path):
    fill(sqlite_service)
    page = sqlite_service.feedback(sqlite_service.search(keywords="boat"), relevant=["whole"])
    export(sqlite_service.runtime, tmp_path / "all.tar", ())
    other = Service(data_dir=tmp_path / "other")
    restore(other.runtime, tmp_path / "all.tar", RestoreOptions())
    assert ids(other.feedback(page)) == ids(page)
    assert ok(other.http.get(f"{C}/searches/{page['search_id']}"))["keywords"] == "boat"
    assert found(other, "dvorak") == ["b"]
    other.stop()


@pytest.fixture
def clusters(shortlisting):
    """Four clusters of 75. Half of each is `common`; only the first 20 images have a title."""
    rng = np.random.default_rng(0)
    vectors = np.eye(8)[np.arange(300) % 4] + 0.1 * rng.normal(size=(300, 8))

    def metadata(id):
        n = int(id)
        fields = {
            "kind": n % 4,
            "number": f"A.{n // 10}.{n % 10}",
            "note": "common" if n % 8 < 4 else "plain",
        }
        if n > 240 and n % 2:
            fields |= {"path": "scans/ledger.pdf", "shelf": "MS-12.b", "made": f"{1700 + n}-06-01"}
        return fields | ({"title": "Zebulon's bird" if n == 13 else "A bird"} if n < 20 else {})

    shortlisting.create("vectors", dimensions=8)
    shortlisting.put({str(n): vector for n, vector in enumerate(vectors)}, metadata)
    return shortlisting


def test_beside_a_picture_what_identifies_comes_first_and_a_common_word_only_nudges(clusters):
    for keywords, wanted in {"zebulon": "13", "a.2.1": "21", "2": "2"}.items():
        assert found(clusters, keywords, like=["0"])[0] == wanted
    for keywords in ("ledger.pdf", "ms-12.B"):
        assert set(found(clusters, keywords, like=["0"], k=30)) == set(map(str, range(241, 300, 2)))
    years = {"made": {"gt": "1941", "lte": "1943"}, "$added": {"gte": "2020", "lte": "2999"}}
    assert found(clusters, "ledger", filter=years) == ["243"]
    assert found(clusters, "unicorn", like=["0"]) == ids(clusters.search(like=["0"]))
    assert found(clusters, "zebulon", like=["0"], filter={"kind": 0})[0] != "13"
    page = clusters.search(like=["0"], keywords="plain", k=20, explain=True)
    assert {each["metadata"]["kind"] for each in page["results"]} == {0}
    assert sum("matched" in each for each in page["results"]) > sum(
        int(id) % 8 == 4 for id in ids(clusters.search(like=["0"]))
    )
    for each in page["results"]:
        assert sum(part["part"] for part in each["explanation"]["groups"]) == pytest.approx(
            each["score"], abs=1e-4
        )

    page = clusters.search(like=["0"], keywords="bird", k=100)
    results = page["results"]
    while page["next_cursor"]:
        page = clusters.search(cursor=page["next_cursor"])
        results += page["results"]
    assert sorted(int(each["id"]) for each in results) == list(range(1, 300))
    assert [each["score"] for each in results] == sorted((each["score"] for each in results), reverse=True)


def test_alone_they_take_filters_pages_groups_and_marks(clusters):
    page = clusters.search(keywords="common", filter={"kind": {"gte": 2}, "$id": {"contains": "9"}}, k=3)
    rest = clusters.search(cursor=page["next_cursor"], k=100)
    assert ids(page) + ids(rest) == [str(n) for n in range(300) if n % 8 in (2, 3) and "9" in str(n)]
    assert found(clusters, "common", group_by="kind") == ["0", "1", "2", "3"]

    page = clusters.search(keywords="bird")
    disliked = ids(clusters.feedback(page, irrelevant=["0", "4"]))
    assert len(disliked) == 18 and set(disliked[-3:]) == {"8", "12", "16"}
    taught = [int(id) for id in ids(clusters.feedback(page, relevant=["1", "5"]))]
    assert set(taught[:3]) == {9, 13, 17} and {n % 4 for n in taught} == {1}


def test_any_text_finds_itself_and_the_same_on_both_databases(sqlite_service, postgres, tmp_path):
    rng = random.Random(0)
    pieces = [*"'\"\\*:&|!()_-./ \t^+", *"aß0٣²İǅ京한ｶ😀ﷺ\u0301\u093f", "AND", "NEAR", "boat", "x" * 50]
    texts = {str(n): "".join(rng.choices(pieces, k=rng.randint(1, 12))) + " boat" for n in range(100, 160)}
    other, answers = Service(**place_in(tmp_path, postgres)), []
    for service in (sqlite_service, other):
        service.create("vectors", dimensions=2)
        service.put({id: [1, int(id)] for id in texts}, lambda id: {"note": texts[id]})
        assert all(id in found(service, text, k=60) for id, text in texts.items())
        answers.append([service.search(keywords=f"{text[1:7]} b")["results"] for text in texts.values()])
    other.stop()
    assert answers[0] == answers[1]
