"""`likelens eval feedback`: what marks and lenses would do for the user's own labelled pictures."""

from functools import cache, partial
from typing import TYPE_CHECKING, Annotated

import typer

from likelens.app.cli.evaluation.output import (
    PLOTS,
    Folder,
    Plots,
    Seed,
    require_extra,
    run_experiment,
)
from likelens.app.cli.terminal import AsJson, progressing

if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

    from likelens.core.arrays import Progress
    from likelens.core.evaluation.feedback.protocol import Task
    from likelens.core.evaluation.results import Report

MOST_IMAGES = 100_000


def feedback(
    folder: Folder,
    features: Annotated[
        str, typer.Option(help="siglip2, dinov2, siglip, classic, shape or onnx:NAME.")
    ] = "dinov2",
    label: Annotated[
        list[str] | None,
        typer.Option(
            help="A column of labels.csv, or a combination such as object+style. Repeatable. "
            "Default: every column, and the first two together."
        ),
    ] = None,
    queries: Annotated[int, typer.Option(min=1, help="Searches for each label.")] = 40,
    pages: Annotated[int, typer.Option(min=1, help="Pages marked in each search.")] = 3,
    marks: Annotated[int, typer.Option(min=1, help="Results on a page.")] = 20,
    likes_only: Annotated[bool, typer.Option("--likes-only", help="Mark no result as irrelevant.")] = False,
    wrong: Annotated[float, typer.Option(min=0, max=0.5, help="The share of marks that are wrong.")] = 0.0,
    lenses: Annotated[bool, typer.Option(help="Also train a lens, and score new queries with it.")] = True,
    images: Annotated[
        int, typer.Option(min=4, max=250_000, help="A larger set is sampled down to this.")
    ] = MOST_IMAGES,
    seed: Seed = 0,
    plots: Plots = PLOTS,
    as_json: AsJson = False,
) -> None:
    """Simulate a user who marks results by the labels: a labels.csv with `path`, or a folder a class."""

    def experiment(progress: "Progress") -> "Report":
        from likelens.core.evaluation.feedback.benchmark import run_feedback
        from likelens.core.evaluation.feedback.protocol import Marking

        return run_feedback(tasks, Marking(pages, marks, likes_only, wrong), queries, seed, lenses, progress)

    require_extra()
    tasks = load_tasks(folder, features, label or (), images, seed)
    run_experiment("Searching", experiment, plots, as_json)


def load_tasks(
    folder: "Path", features: str, labels: "Sequence[str]" = (), images: int = MOST_IMAGES, seed: int = 0
) -> list["Task"]:
    import numpy as np

    from likelens.app.settings import Settings
    from likelens.core.evaluation.feedback.datasets import features_of, find_labelled
    from likelens.core.features.catalogue import layout_of, open_extractor

    options = Settings().model_options()
    tasks: list[Task] = []
    layout, extractor = layout_of(features, options), cache(partial(open_extractor, features, options))
    for whole in find_labelled(folder, labels):
        found = whole.sample(images, np.random.default_rng(seed))
        with progressing(f"Describing {found.folder.name}") as progress:
            tasks += found.tasks(features_of(found, layout, extractor, options.cache_dir, progress), layout)
    return tasks
