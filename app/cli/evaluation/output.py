"""What every `likelens eval` command shows: progress on standard error, results on standard output."""

import json
import shutil
import sys
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from likelens.app.cli.terminal import print_table, progressing
from likelens.core.errors import BadInput, Unavailable

if TYPE_CHECKING:
    from likelens.core.arrays import Progress
    from likelens.core.evaluation.results import Report, Result

PLOTS = Path("likelens-plots")
Folder = Annotated[
    Path, typer.Argument(exists=True, file_okay=False, help="One set, or a folder with several inside.")
]
Plots = Annotated[Path, typer.Option(file_okay=False, help="The folder that the plots are written to.")]
Seed = Annotated[int, typer.Option(min=0, help="Fixes every random choice.")]


def require_extra() -> None:
    """Fail with advice unless the evaluation extra is installed."""
    if not find_spec("matplotlib"):
        raise Unavailable("The experiments need an extra: install likelens[evaluation].")


def run_experiment(
    doing: str,
    experiment: Callable[["Progress"], "Report"],
    plots: Path,
    as_json: bool,
    *,
    curves: bool = False,
) -> None:
    """Run an experiment with a progress bar, print its results and save its plots."""
    from threadpoolctl import threadpool_limits

    require_extra()
    # The matrices are small, so more threads only wait for each other; and one gives the same sums anywhere.
    with threadpool_limits(1), progressing(doing) as progress:
        report = experiment(progress)
    print_results(report.results, as_json)
    if curves and not as_json:
        print_curves(report.results)
    try:
        plots.mkdir(parents=True, exist_ok=True)
        for name, picture in report.pictures.items():
            (plots / f"{name}.png").write_bytes(picture)
    except OSError as error:
        raise BadInput(
            f"Cannot write the plots to {plots}: {error.strerror}. Choose a folder with --plots."
        ) from error
    typer.echo(f"Plots are in {plots}", err=True)


def print_results(results: Sequence["Result"], as_json: bool) -> None:
    """Print JSON, or a table for each metric with a row for each method and a column for each dataset."""
    if as_json:
        typer.echo(json.dumps({"results": [result.to_dict() for result in results]}, allow_nan=False))
        return
    for metric in dict.fromkeys(result.metric for result in results):
        _print_cells(metric, {(r.method, r.dataset): _cell(r) for r in results if r.metric == metric})


def print_curves(results: Sequence["Result"]) -> None:
    """Print a table for each dataset, with a row for each method that has a curve and a column for each x."""
    for dataset in dict.fromkeys(result.dataset for result in results):
        curves = {r.method: r.curve for r in results if r.dataset == dataset and r.curve}
        cells = {
            (method, f"{x:g}"): f"{curve.y[curve.x.index(x)]:.1f}" if x in curve.x else ""
            for x in sorted({x for curve in curves.values() for x in curve.x})
            for method, curve in curves.items()
        }
        for curve in list(curves.values())[:1]:
            _print_cells(f"{dataset}: {curve.y_name} by {curve.x_name}", cells)


def _print_cells(metric: str, cells: dict[tuple[str, str], str]) -> None:
    """Print the cells in as many tables as it takes for no line to wrap."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 240
    methods = list(dict.fromkeys(method for method, _ in cells))
    room = width - max(map(len, [metric, *methods]))
    pages: list[list[str]] = []
    left = 0
    for dataset in dict.fromkeys(dataset for _, dataset in cells):
        needed = 2 + max(len(dataset), *(len(cells.get((method, dataset), "")) for method in methods))
        if needed > left:
            pages.append([])
            left = room
        pages[-1].append(dataset)
        left -= needed
    for datasets in pages:
        rows = ([method, *(cells.get((method, dataset), "") for dataset in datasets)] for method in methods)
        print_table([metric, *datasets], rows, figures=True)
        print()


def _cell(result: "Result") -> str:
    digits = 2 if result.metric.endswith("_percent") else 3
    text = f"{result.value:.{digits}f}"
    if result.interval:
        text += f" ±{(result.interval[1] - result.interval[0]) / 2:.{digits - 1}f}"
    return f"({result.parameter}) {text}" if result.parameter else text
