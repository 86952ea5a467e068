"""`likelens eval`: the papers' experiments and the feedback benchmark, on the user's own files."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from likelens.app.cli.evaluation.details import details
from likelens.app.cli.evaluation.feedback import feedback
from likelens.app.cli.evaluation.output import PLOTS, Folder, Plots, Seed, run_experiment
from likelens.app.cli.terminal import AsJson
from likelens.core.errors import BadInput

if TYPE_CHECKING:
    from likelens.core.evaluation.classification.tabular import LabelledTable

app = typer.Typer(help="Run an experiment on your own files.", no_args_is_help=True)

Files = Annotated[
    list[Path],
    typer.Argument(exists=True, dir_okay=False, metavar="FILE.csv...", help="Tables with a header row."),
]
Splits = Annotated[int, typer.Option(min=1, help="Random splits to average over.")]
Colour = Annotated[bool, typer.Option("--colour", help="Compare templates in colour, not in grey.")]
Label = Annotated[str | None, typer.Option(help="The column of classes. Default: 'class', or else the last.")]
Ignore = Annotated[list[str] | None, typer.Option(help="A column to leave out, such as an id. Repeatable.")]
ExactText = Annotated[bool, typer.Option("--exact-text", help="Take 'Yes' and 'yes' as two categories.")]
AgainstRest = Annotated[
    str | None,
    typer.Option(metavar="CLASS", help="In each table that has this class, merge all the others into one."),
]


@app.command()
def uci(
    files: Files,
    label: Label = None,
    ignore: Ignore = None,
    against_rest: AgainstRest = None,
    exact_text: ExactText = False,
    splits: Splits = 10,
    seed: Seed = 0,
    plots: Plots = PLOTS,
    as_json: AsJson = False,
) -> None:
    """Classify tables with traditional measures, AdaBoost and the boosted distances; a fifth trains."""
    from likelens.core.evaluation.classification.uci import run_uci

    tables = _read_tables(files, label, ignore or [], against_rest, exact_text)
    run_experiment("Classifying", lambda progress: run_uci(tables, splits, seed, progress), plots, as_json)


@app.command()
def selection(
    files: Files,
    label: Label = None,
    ignore: Ignore = None,
    against_rest: AgainstRest = None,
    exact_text: ExactText = False,
    splits: Splits = 10,
    seed: Seed = 0,
    plots: Plots = PLOTS,
    as_json: AsJson = False,
) -> None:
    """Compare greedy and exhaustive feature selection with boosting, by the number of features."""
    from likelens.core.evaluation.classification.selection import run_selection

    tables = _read_tables(files, label, ignore or [], against_rest, exact_text)
    run_experiment(
        "Selecting",
        lambda progress: run_selection(tables, splits, seed, progress),
        plots,
        as_json,
        curves=True,
    )


@app.command()
def stereo(
    folder: Folder,
    colour: Colour = False,
    points: Annotated[int, typer.Option(min=1, help="Test points in each scene.")] = 800,
    seed: Seed = 0,
    plots: Plots = PLOTS,
    as_json: AsJson = False,
) -> None:
    """Match templates between left.png and right.png of each scene, and draw a disparity map."""
    from likelens.core.evaluation.matching.scenes import find_scenes
    from likelens.core.evaluation.matching.stereo import run_stereo

    scenes = find_scenes(folder)
    run_experiment(
        "Matching", lambda progress: run_stereo(scenes, colour, points, seed, progress), plots, as_json
    )


@app.command()
def tracking(
    folder: Folder, colour: Colour = False, seed: Seed = 0, plots: Plots = PLOTS, as_json: AsJson = False
) -> None:
    """Follow the points of points.csv through the pictures in frames/, and draw the tracks."""
    from likelens.core.evaluation.matching.clips import find_clips
    from likelens.core.evaluation.matching.tracking import run_tracking

    clips = find_clips(folder)
    run_experiment("Tracking", lambda progress: run_tracking(clips, colour, seed, progress), plots, as_json)


@app.command("small-sample")
def small_sample(
    folder: Folder,
    train: Annotated[int, typer.Option(min=4, help="Pictures to train on; at most half of a set.")] = 200,
    splits: Splits = 10,
    seed: Seed = 0,
    plots: Plots = PLOTS,
    as_json: AsJson = False,
) -> None:
    """Classify raw pixels from few examples, against PCA, LDA and NDA. Each class is a folder."""
    from likelens.core.evaluation.classification.small_sample import run_small_sample
    from likelens.core.evaluation.folders import find_classes

    sets = find_classes(folder)
    run_experiment(
        "Classifying",
        lambda progress: run_small_sample(sets, train, splits, seed, progress),
        plots,
        as_json,
        curves=True,
    )


@app.command()
def shapes(folder: Folder, seed: Seed = 0, plots: Plots = PLOTS, as_json: AsJson = False) -> None:
    """Retrieve silhouettes with eight measures, two descriptors and boosting. Each class is a folder."""
    from likelens.core.evaluation.classification.shapes import run_shapes
    from likelens.core.evaluation.folders import find_classes

    sets = find_classes(folder)
    run_experiment("Retrieving", lambda progress: run_shapes(sets, seed, progress), plots, as_json)


app.command()(feedback)
app.command()(details)


def _read_tables(
    files: list[Path], label: str | None, ignored: list[str], against_rest: str | None, exact_text: bool
) -> list["LabelledTable"]:
    from likelens.core.evaluation.classification.tabular import read_labelled_table
    from likelens.core.tabular.tables import read_table

    for name, count in Counter(file.stem for file in files).items():
        if count > 1:
            raise BadInput(f"{count} of the files are called {name}, and results go by name. Rename one.")
    tables = {
        file.stem: read_table(file.read_bytes(), file.name, columns=[label] if label else [])
        for file in files
    }
    for title in ignored:
        if all(table.find(title) is None for table in tables.values()):
            raise BadInput(f"No table has the column {title!r} that --ignore names.")
    sets = [read_labelled_table(name, table, label, ignored, exact_text) for name, table in tables.items()]
    if against_rest is None:
        return sets
    if all(against_rest not in data.classes for data in sets):
        raise BadInput(
            f"No table has the class {against_rest!r}. The first has {', '.join(sets[0].classes[:20])}."
        )
    return [data.against_rest(against_rest) for data in sets]
