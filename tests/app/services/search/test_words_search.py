"""Searching by words, with the default model, through the Python API, REST and the command line."""

import json

import pytest

import likelens
from likelens.app.settings import Settings
from tests.support.drawings import reference_pictures
from tests.support.pictures import jpeg
from tests.support.service import C, Service, ids, ok, refused, run_cli

HOUSE = "a drawing of a house"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("words")


@pytest.fixture(scope="module")
def photos(folder):
    default = Settings.model_fields["features"].default
    with likelens.open(likelens.Settings(data_dir=folder, features=default)) as client:
        made = client.create_collection("c")
        for name, picture in reference_pictures().items():
            made.add(picture, name)
        for id in ("red-discs", "blue-discs", "red-bars", "blue-bars"):
            made.add(jpeg(1, *id.split("-")), id)
        yield made


def scores(results):
    return {result.id: pytest.approx(result.score, abs=1e-4) for result in results}


def test_a_new_collection_reads_words_and_one_cut_off_serves_words_and_pictures(photos):
    for query in (
        {"text": HOUSE},
        {"text": "Zeichnung eines Hauses"},
        {"picture": reference_pictures()["house"]},
    ):
        assert photos.search(**query, min_score=0.7).ids == ["house"]
    for text in ("a giraffe", "wkjhd fqpzo"):
        assert not photos.search(text=text, min_score=0.6).ids


def test_the_weight_and_the_words_to_steer_away_from(photos):
    query = {"like": "blue-discs", "text": "red"}
    assert photos.search(**query)[0].id == "red-discs"
    assert scores(photos.search(**query, text_weight=0)) == scores(photos.search(like="blue-discs"))
    assert scores(photos.search(**query, text_weight=1)).items() <= scores(photos.search(text="red")).items()
    for colour, other in (("red", "blue"), ("blue", "red")):
        assert photos.search(text="polka dots", unlike_text=other)[0].id == f"{colour}-discs"
        assert photos.search(keywords="bars", unlike_text=other)[0].id == f"{colour}-bars"


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"unlike_text": "red"}, "nothing to search by"),
        ({"text": "Red", "unlike_text": " red"}, "same words"),
        ({"text": "red", "unlike_text": "?"}, "no words"),
        ({"text": "red", "text_weight": 1.5}, "text_weight"),
        ({"vector": [1] * 768, "unlike_text": "red"}, "cannot be combined"),
        ({"like": "house", "unlike_text": "red", "measure": "l1"}, "boosted"),
    ],
)
def test_bad_words_are_refused(photos, query, cause):
    with pytest.raises(likelens.BadRequest, match=cause):
        photos.search(**query)


def test_a_search_keeps_its_words_over_pages_an_archive_and_a_change_of_features(photos, folder, tmp_path):
    steering = {"unlike_text": "stripes", "text_weight": 0.7}
    whole = photos.search(like="blue-discs", text="red", **steering)
    first = photos.search(like="blue-discs", text="red", k=2, **steering)
    assert scores(first.next_page()) == scores(whole[2:4])
    marked = whole.feedback(irrelevant="house")

    options = "--text", "red", "--unlike-text", "stripes", "--text-weight", 0.7
    printed = run_cli("search", "-c", "c", "--like", "blue-discs", *options, "--json", data_dir=folder)
    assert {each["id"]: each["score"] for each in json.loads(printed.stdout)["results"]} == scores(whole)

    assert run_cli("export", tmp_path / "all.likelens", data_dir=folder).returncode == 0
    assert run_cli("restore", tmp_path / "all.likelens", data_dir=tmp_path / "data").returncode == 0
    restored, again = Service(data_dir=tmp_path / "data"), {"search_id": whole.search_id}
    assert ok(restored.http.get(f"{C}/searches/{whole.search_id}"))["options"].items() >= steering.items()
    assert ids(ok(restored.http.post(f"{C}/feedback", json=again))) == marked.ids
    assert restored.job("features", features="classic")["state"] == "done"
    assert sorted(ids(ok(restored.http.post(f"{C}/feedback", json=again)))) == sorted(marked.ids)
    refused(restored.http.post(f"{C}/search", json={"like": ["house"], **steering}), 409, "do not read text")
    restored.stop()
