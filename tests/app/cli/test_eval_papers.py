"""Each experiment's command, on small files whose answers are known."""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter
from typer.testing import CliRunner

from likelens.app.cli.evaluation.commands import app
from likelens.core.errors import BadInput


@pytest.fixture
def run(tmp_path):
    def run(*arguments, as_json=True):
        words = [*map(str, arguments), "--plots", str(tmp_path / "plots"), *["--json"] * as_json]
        outcome = CliRunner().invoke(app, words, catch_exceptions=False)
        assert outcome.exit_code == 0, outcome.stderr
        if not as_json:
            return outcome.stdout
        return {(r["dataset"], r["method"], r["metric"]): r for r in json.loads(outcome.stdout)["results"]}

    return run


def plots(folder):
    return {path.stem for path in (folder / "plots").iterdir() if path.read_bytes().startswith(b"\x89PNG")}


def save(pixels, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.clip(pixels, 0, 255).astype(np.uint8)).save(path)


def texture(height, width):
    return 128 + 200 * gaussian_filter(np.random.default_rng(0).normal(size=(height, width)), 1).clip(
        -0.6, 0.6
    )


@pytest.fixture
def table(tmp_path):
    """Only the first column predicts the class."""
    noise = np.random.default_rng(0).normal(size=(90, 4))
    lines = [
        f"{at % 3 * 9 + a:.2f},{b:.2f},{c:.2f},{'xy?'[int(abs(d)) % 3]},{'abc'[at % 3]}"
        for at, (a, b, c, d) in enumerate(noise)
    ]
    (tmp_path / "easy.csv").write_text("\n".join(["signal,one,two,kind,class", *lines]))
    return tmp_path / "easy.csv"


def test_uci(run, table, tmp_path):
    german = tmp_path / "german.csv"
    german.write_text("Export\n\n" + table.read_text().replace(",", ";").replace(".", ","), encoding="utf-16")
    found = run("uci", table, german, "--splits", 2)
    errors = {method: r["value"] for (dataset, method, _), r in found.items() if dataset == "easy"}
    assert len(errors) == 17 and {"lens", "extra-trees"} < set(errors)
    assert (
        max(errors[method] for method in ("boosted", "paper", "b-l2", "adaboost-stumps", "rca"))
        < 5
        < errors["l2"]
    )
    assert all(found["german", method, "error_percent"]["value"] == errors[method] for method in errors)
    assert plots(tmp_path) == {"uci-errors"}
    with pytest.raises(BadInput, match="The first has a, b, c"):
        run("uci", table, "--against-rest", "z")


def test_selection(run, table, tmp_path):
    lines = [line.split() for line in run("selection", table, "--splits", 1, as_json=False).splitlines()]
    with_one_feature = {line[0]: line[1] for line in lines if len(line) == 5}
    assert {with_one_feature[method] for method in ("greedy-l1", "exhaustive-l2", "paper", "boosted")} == {
        "100.0"
    }
    assert plots(tmp_path) == {"selection-easy"}


def test_stereo_learns_a_change_of_exposure(run, tmp_path, monkeypatch):
    monkeypatch.setattr("likelens.core.learning.similarity.from_pairs.TREE_ROUNDS", 100)
    monkeypatch.setattr("likelens.core.evaluation.matching.distboost.ROUNDS", 5)
    scene, left = tmp_path / "scenes" / "wall", texture(48, 50)
    save(left, scene / "left.png")
    save(np.roll(left, -3, axis=1) * 0.4, scene / "right.png")
    save(np.full(left.shape, 12), scene / "disparity.png")
    with pytest.raises(BadInput, match="scale is unknown"):
        run("stereo", scene)
    (scene.parent / "scenes.csv").write_text("Scene;Scale\nwall;4\n")
    found = run("stereo", scene.parent, "--points", 60)
    hits = {method: r["value"] for (_, method, metric), r in found.items() if metric == "hit_percent"}
    assert hits["correlation"] == 100 and hits["boosted"] > 95 and hits["l2"] < 30
    assert {"paper", "distboost", "census"} < set(hits)
    assert (
        found["wall", "correlation", "chi_square"]["value"] == 0 < found["wall", "l2", "chi_square"]["value"]
    )
    assert found["wall", "cauchy", "hit_percent"]["parameter"].startswith("a=")
    assert plots(tmp_path) == {"stereo-hits", "stereo-wall-fits", "stereo-wall-disparity"}


def test_tracking_follows_a_known_motion(run, tmp_path, monkeypatch):
    monkeypatch.setattr("likelens.core.evaluation.matching.tracking.TRAINING_SEARCHES", 100)
    clip, lines = tmp_path / "pan", ["frame,point,x,y"]
    for step in range(3):
        save(np.roll(texture(40, 60), 2 * step, axis=1), clip / "frames" / f"{9 + step}.png")
        lines += [f"{step},{x},{x + 2 * step},20" for x in (10, 40)]
    (clip / "points.csv").write_text("\n".join(lines))
    found = run("tracking", clip)
    for method in ("l1", "generalised-geometric", "paper", "boosted"):
        assert found["pan", method, "tracking_distance_px"]["curve"]["y"] == [0, 0]
    assert plots(tmp_path) == {"tracking-pan", "tracking-pan-fits", "tracking-pan-tracks"}
    (clip / "points.csv").write_text("\n".join(lines[:-1]))
    with pytest.raises(BadInput, match="frame 2 lacks point '40'"):
        run("tracking", clip)


@pytest.fixture
def polygons(tmp_path):
    for corners in (3, 4, 5, 6):
        (folder := tmp_path / "sets" / "polygons" / str(corners)).mkdir(parents=True)
        for number in range(4):
            picture = Image.new("L", (90, 90))
            ImageDraw.Draw(picture).regular_polygon((45, 45, 40 + number / 2), corners, number, fill=255)
            picture.save(folder / f"{number}.png")
        (folder / "._0.png").write_bytes(b"left behind by a Mac")
    return tmp_path / "sets" / "polygons"


def test_shapes(run, polygons, tmp_path):
    found = run("shapes", polygons.parent)
    for dataset, method in (("fd", "l1"), ("gfd", "chi-square"), ("fd/held-out", "boosted")):
        assert found[f"polygons/{dataset}", method, "bullseye_percent"]["value"] == 100
        assert found[f"polygons/{dataset}", method, "average_precision_percent"]["curve"]["y"] == [100] * 10
    assert len(plots(tmp_path)) == 6


def test_small_sample(run, polygons, tmp_path):
    found = run("small-sample", polygons, "--splits", 1)
    for method in ("l2", "pca", "lda-shrunk", "nda", "boosted"):
        assert found["polygons", method, "error_percent"]["value"] == 0
    assert found["polygons", "boosted", "error_percent"]["curve"]["x"][-1] == 784
    (polygons / "3" / "cut.png").write_bytes(b"")
    with pytest.raises(BadInput, match=r"3/cut\.png: The file is empty"):
        run("small-sample", polygons)
    with pytest.raises(BadInput, match="a folder of pictures for each class"):
        run("small-sample", polygons / "3")


def test_on_real_data_boosted_beats_l2(run, real_data):
    found = run("uci", real_data / "uci" / "ionosphere.csv", "--splits", 3)
    assert (
        found["ionosphere", "boosted", "error_percent"]["value"]
        < 12
        < found["ionosphere", "l2", "error_percent"]["value"]
    )
