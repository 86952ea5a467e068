import json

import pytest
from typer.testing import CliRunner

from likelens.app.cli.evaluation.commands import app
from likelens.core.errors import BadInput
from likelens.core.evaluation.cache import cached_arrays
from likelens.core.evaluation.details import gallery
from likelens.core.evaluation.details.dataset import read_boxed_set
from tests.support.pictures import textured

HEADER = "path,x,y,width,height\n"


@pytest.fixture
def folder(tmp_path):
    """Two stamps in three scenes each. The last two scenes have them at under a tenth."""
    folder, labels, boxes = tmp_path / "stamps", ["path,stamp"], []
    folder.mkdir()
    for number in range(6):
        scene, side = textured(number, (320, 320)), (160, 96)[number > 3]
        scene.paste(textured(100 + number % 2, (200, 200)).resize((side, side)), (32, 64))
        scene.save(folder / f"{number}.jpg")
        labels.append(f"{number}.jpg,{'AB'[number % 2]}")
        boxes.append(f"{number}.jpg,0.1,0.2,{side / 320},{side / 320}")
    (folder / "labels.csv").write_text("\n".join(labels))
    (folder / "boxes.csv").write_text(HEADER + "\n".join(boxes))
    (folder / "queries.csv").write_text(HEADER + "\n".join(boxes[:2]))
    return folder


def test_it_reports_each_method_and_follows_the_labels(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("likelens.core.evaluation.details.benchmark.PAGE", 1)
    # Models stay in the usual cache, and what is extracted here stays out of it.
    monkeypatch.setattr(
        gallery, "cached_arrays", lambda *given: cached_arrays(*given[:4], tmp_path, given[5])
    )
    (tmp_path / "more").mkdir()
    textured(50).save(tmp_path / "more" / "other.png")

    def run(*options):
        words = ["details", str(folder), "--features", "dinov2", "--json", *options]
        results = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)["results"]
        return {(each["dataset"], each["method"], each["metric"]): each["value"] for each in results}

    found = run("--halves", "--distractors", str(tmp_path / "more"))
    assert {dataset for dataset, _, _ in found} == {"stamps", "stamps, even labels", "stamps, odd labels"}
    assert {method for _, method, _ in found} == {"whole", "sift", "regions", "detail", "detail after marks"}
    expected = {"map": 1, "map_small": 1, "boxed_percent": 100, "verified_percent": 100}
    assert {metric: found["stamps", "detail", metric] for metric in expected} == expected
    assert (found["stamps", "sift", "map"], found["stamps", "detail", "wrongly_verified_percent"]) == (1, 0)

    (folder / "labels.csv").write_text("path,stamp\n" + "\n".join(f"{n}.jpg,{'ABBABA'[n]}" for n in range(6)))
    found = run("--no-sift")
    assert found["stamps", "detail", "map"] < 0.6
    assert found["stamps", "detail", "wrongly_verified_percent"] == 100


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("queries.csv", HEADER + "0.jpg,32,64,160,160", "queries.csv, line 2: .*fractions"),
        ("queries.csv", HEADER + "9.jpg,0,0,1,1", "line 2.*no file '9.jpg'"),
        ("queries.csv", HEADER, "no rows"),
        ("boxes.csv", "path,x,y\n0.jpg,0,0", "no column 'width'"),
        ("labels.csv", "path,stamp\n0.jpg,A\n0.jpg,B", "line 3.*another label"),
        ("labels.csv", "path,stamp\n0.jpg,A", "labels.csv does not list"),
        (
            "labels.csv",
            "path,stamp\n" + "\n".join(f"{n}.jpg,{n}" for n in range(6)),
            "another picture has too",
        ),
        ("labels.csv", "path,stamp,year\n0.jpg,A,1900", "--label: stamp, year"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(folder, name, text, message):
    (folder / name).write_text(text)
    with pytest.raises(BadInput, match=message):
        read_boxed_set(folder)
