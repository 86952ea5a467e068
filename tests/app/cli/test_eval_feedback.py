import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from likelens.app.cli.evaluation.commands import app
from likelens.core.errors import BadInput
from likelens.core.evaluation.feedback.datasets import find_labelled


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("LIKELENS_CACHE_DIR", str(tmp_path / "cache"))

    def run(folder, *options):
        words = [
            "feedback",
            str(folder),
            "--features",
            "classic",
            "--plots",
            str(tmp_path / "plots"),
            "--json",
        ]
        outcome = CliRunner().invoke(app, [*words, *options], catch_exceptions=False)
        return {
            (r["dataset"], r["method"], r["metric"]): r["value"]
            for r in json.loads(outcome.stdout)["results"]
        }

    return run


def draw_cloths(folder, count):
    """Striped one way or another, in one of four colours; a folder for each colour."""
    rng, lines = np.random.default_rng(0), ["path,colour,stripes"]
    colours = {"red": (200, 60, 60), "rose": (200, 90, 110), "blue": (60, 60, 200), "teal": (60, 130, 170)}
    for number in range(count):
        name, stripes = list(colours)[number % 4], number // 4 % 3
        y, x = np.mgrid[:32, :32]
        shade = 0.75 + 0.25 * np.sin((x, y, x + y)[stripes] * rng.uniform(0.5, 1.5))
        pixels = shade[..., None] * (colours[name] + rng.normal(0, 6, 3))
        (folder / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / name / f"{number}.png")
        lines.append(f"{name}/{number}.png,{name},{stripes}")
    return "\n".join(lines)


def test_feedback_is_measured_for_each_label_against_the_baselines(run, tmp_path):
    folder = tmp_path / "cloths"
    (folder / "labels.csv").write_text(draw_cloths(folder, 144))
    found = run(
        folder, "--label", "colour", "--label", "stripes", "--queries", "4", "--marks", "8", "--no-lenses"
    )
    methods = {method for _, method, _ in found}
    assert {
        "boosted",
        "paper",
        "l1",
        "l2",
        "average_vector, all features",
        "RBF SVM, all features",
    } <= methods
    after = {method: found["mean", method, "mAP after 3 pages"] for method in methods}
    assert after["boosted"] > max(0.9, after["no feedback"] + 0.1)
    assert found["mean", "no feedback", "mAP after 1 page"] == after["no feedback"]
    assert (tmp_path / "plots/feedback-cloths by stripes.png").read_bytes().startswith(b"\x89PNG")


def test_a_small_folder_of_classes_runs_both_protocols(run, tmp_path):
    draw_cloths(tmp_path / "cloths", 24)
    found = run(tmp_path / "cloths", "--queries", "3", "--pages", "1")
    assert found["cloths", "boosted", "mAP after 1 page"] > found["cloths", "no feedback", "mAP after 1 page"]
    assert {("cloths", "lens", f"{subjects} subjects: mAP") for subjects in ("taught", "untaught")} <= set(
        found
    )


@pytest.mark.parametrize("lead", ["", "C:\\Users\\me\\Cloths\\", "./cloths/"])
def test_labels_are_read_as_an_import_reads_them(tmp_path, lead):
    folder, table = tmp_path / "cloths", tmp_path / "cloths/labels.csv"
    header, *rows = draw_cloths(folder, 12).splitlines()
    table.write_text("\n".join([header, *rows]))
    [clean] = find_labelled(folder, ["colour"])
    saved = ["File,colour,stripes", *(lead + row.upper().replace("/", "\\") for row in rows), "0.png,RED,0"]
    table.write_text("\n".join(saved))
    [found] = find_labelled(folder, ["colour"])
    assert (found.files, found.labels["cloths by colour"].tolist()) == (clean.files, [0, 1, 2, 3] * 3)
    for row, cause in {"0.png,blue,0": "line 15.*line 2 gives", "99.png,red,0": "line 15.*no file"}.items():
        table.write_text("\n".join([*saved, row]))
        with pytest.raises(BadInput, match=cause):
            find_labelled(folder)
