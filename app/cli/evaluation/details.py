"""`likelens eval details`: how well detail search finds the things that the user has boxed."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from likelens.app.cli.evaluation.output import print_results
from likelens.app.cli.terminal import AsJson, progressing
from likelens.core.errors import BadInput, Unavailable

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from likelens.core.evaluation.details.gallery import Gallery


def details(
    folder: Annotated[
        Path,
        typer.Argument(
            exists=True, file_okay=False, help="Pictures with labels.csv, queries.csv and boxes.csv."
        ),
    ],
    features: Annotated[Literal["siglip2", "siglip", "dinov2"], typer.Option(help="The model.")] = "siglip2",
    label: Annotated[str | None, typer.Option(help="The column of labels.csv, if it has several.")] = None,
    distractors: Annotated[
        list[Path] | None,
        typer.Option(exists=True, file_okay=False, help="A folder of unrelated pictures to add. Repeatable."),
    ] = None,
    sift: Annotated[
        bool, typer.Option(help="Also match every pair by SIFT, as a baseline. It is slow.")
    ] = True,
    halves: Annotated[
        bool,
        typer.Option("--halves", help="Also report the labels at even and at odd places in sorted order."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Search by each box of queries.csv (path, x, y, width, height); pictures with its label are right."""
    from threadpoolctl import threadpool_limits

    from likelens.core.evaluation.details.benchmark import query_pictures, run_details
    from likelens.core.evaluation.details.dataset import read_boxed_set
    from likelens.core.evaluation.folders import files_within, is_picture

    if sift and not find_spec("cv2"):
        raise Unavailable(
            "The SIFT baseline needs an extra: install likelens[evaluation], or give --no-sift."
        )
    boxed = read_boxed_set(folder.resolve(), label)
    folders, seen = {folder.resolve(): boxed.files}, set(boxed.files)
    for place in dict.fromkeys(map(Path.resolve, distractors or ())):
        if not (files := [file.resolve() for file in files_within(place) if is_picture(file)]):
            raise BadInput(f"{place} holds no pictures to add as distractors.")
        folders[place] = [*folders.get(place, ()), *(file for file in files if file not in seen)]
        seen.update(files)

    baselines = {}
    with threadpool_limits(1):
        gallery = load_gallery(features, folders)
        if sift:
            from likelens.core.evaluation.details.sift import sift_scores

            with progressing("Matching by SIFT") as progress:
                baselines["sift"] = sift_scores(query_pictures(boxed), gallery.files, progress)
        with progressing("Searching") as progress:
            results = run_details(boxed, gallery, baselines, halves, progress)
    print_results(results, as_json)


def load_gallery(features: str, folders: "Mapping[Path, Sequence[Path]]") -> "Gallery":
    """Describe the files of each folder, or read them from the cache."""
    from likelens.app.settings import Settings
    from likelens.core.evaluation.details.gallery import Gallery, read_details
    from likelens.core.features.catalogue import open_extractor

    options = Settings().model_options()
    extractor, described = open_extractor(features, options), []
    for folder, files in folders.items():
        with progressing(f"Describing {folder.name}") as progress:
            described += read_details(extractor, folder, files, options.cache_dir, progress)
    return Gallery(extractor, [file for files in folders.values() for file in files], described)
