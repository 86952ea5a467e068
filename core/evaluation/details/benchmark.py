"""Each query's box ranks the other pictures, and those of its label are right."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
from PIL import Image

from likelens.core.arrays import Mask, Matrix, Progress, Vector
from likelens.core.evaluation.details.dataset import BoxedSet
from likelens.core.evaluation.details.gallery import DetailSearch, Gallery
from likelens.core.evaluation.feedback.protocol import average_precision
from likelens.core.evaluation.folders import read_picture
from likelens.core.evaluation.results import Result, averaged
from likelens.core.images.decode import Crop
from likelens.core.keypoints.codes import QUERY_SIDE
from likelens.core.threads import on_all_cores

SMALL = 0.1
"""A right picture is small if its largest box covers less than this share."""
MIN_OVERLAP = 0.5
PAGE = 20


def query_pictures(boxed: BoxedSet) -> list[Image.Image]:
    """Cut out the queries."""
    return [read_picture(boxed.files[number], QUERY_SIDE, box) for number, box in boxed.queries]


def run_details(
    boxed: BoxedSet, gallery: Gallery, baselines: Mapping[str, Matrix], halves: bool, progress: Progress
) -> list[Result]:
    """Search a gallery that starts with the set's files. `baselines` have a row of scores for each query.

    With `halves`, the labels at even and at odd places in sorted order are also reported apart.
    """
    names = sorted(set(boxed.labels) - {""})
    values = defaultdict[tuple[str, str, str], list[float]](list)
    pictures = query_pictures(boxed)

    def measure(at: int) -> list[tuple[str, str, float]]:
        own, others = boxed.queries[at][0], {name: scores[at] for name, scores in baselines.items()}
        return list(_measure(boxed, own, DetailSearch(gallery, pictures[at], [own]), others))

    for at, figures in enumerate(on_all_cores(measure, range(len(pictures)))):
        half = ("even", "odd")[names.index(boxed.labels[boxed.queries[at][0]]) % 2]
        for method, metric, value in figures:
            for dataset in (boxed.name, f"{boxed.name}, {half} labels")[: 1 + halves]:
                values[dataset, method, metric].append(value)
        progress(at / len(pictures))
    return [averaged(*key, found) for key, found in sorted(values.items(), key=lambda item: item[0][0])]


def overlap(one: Crop, other: Crop) -> float:
    """Compute the intersection of two boxes over their union."""
    width = min(one.x + one.width, other.x + other.width) - max(one.x, other.x)
    height = min(one.y + one.height, other.y + other.height) - max(one.y, other.y)
    shared = max(width, 0) * max(height, 0)
    return shared / (one.width * one.height + other.width * other.height - shared)


def _measure(
    boxed: BoxedSet, own: int, search: DetailSearch, baselines: Mapping[str, Vector]
) -> Iterator[tuple[str, str, float]]:
    """Yield the method, the metric and the value of each figure that one search has."""
    first, regions = search.ranked({}, {}), search.ranked({}, {}, verifying=False)
    ranked, right, small = np.zeros((3, len(first.scores)), bool)
    ranked[:], right[: len(boxed.labels)] = True, [label == boxed.labels[own] for label in boxed.labels]
    ranked[own] = right[own] = False
    small[
        [at for at, boxes in boxed.boxes.items() if max(box.width * box.height for box in boxes) < SMALL]
    ] = True

    def precision(method: str, metric: str, scores: Vector, among: Mask) -> Iterator[tuple[str, str, float]]:
        if right[among].any():
            yield method, metric, average_precision(scores[among], right[among])

    methods = {"whole": search.whole_scores(), **baselines, "regions": regions.scores, "detail": first.scores}
    for method, scores in methods.items():
        yield from precision(method, "map", scores, ranked)
        yield from precision(method, "map_small", scores, ranked & (small | ~right))

    if with_boxes := [at for at in boxed.boxes if right[at]]:
        for method, found in (("regions", regions), ("detail", first)):
            pairs = zip(with_boxes, found.boxes(with_boxes), strict=True)
            hits = [max(overlap(box, true) for true in boxed.boxes[at]) >= MIN_OVERLAP for at, box in pairs]
            yield method, "boxed_percent", 100 * float(np.mean(hits))
    is_right = right[list(first.proofs)]
    yield "detail", "verified_percent", 100 * is_right.sum() / right.sum()
    yield "detail", "wrongly_verified_percent", 100 * (not is_right.all())

    page = [at for at in np.argsort(-first.scores)[: PAGE + 1].tolist() if at != own][:PAGE]
    marks = dict(zip(page, first.boxes(page), strict=True))
    liked, disliked = (
        {at: box for at, box in marks.items() if right[at] == verdict} for verdict in (True, False)
    )
    ranked[page] = False
    yield from precision("detail", "map_unmarked", first.scores, ranked)
    yield from precision("detail after marks", "map_unmarked", search.ranked(liked, disliked).scores, ranked)
