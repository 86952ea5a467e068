"""The papers' figures, as PNG files in memory."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Matrix
from likelens.core.evaluation.results import Result
from likelens.core.measures.fit import Fit

_MARKERS = "os^vD<>PX"


def curves(experiment: str, results: Sequence[Result], *, log_x: bool = False) -> dict[str, bytes]:
    """Plot every method's curve, for each dataset. A curve of one point is drawn as a horizontal line."""
    pictures = {}
    for dataset in dict.fromkeys(result.dataset for result in results if result.curve):
        figure = _figure(9, 5)
        axes = figure.subplots()
        lines = {r.method: r.curve for r in results if r.dataset == dataset and r.curve}
        for number, (method, curve) in enumerate(lines.items()):
            style = _style(method, number)
            axes.plot(curve.x, curve.y, label=method, markersize=4, **style)
            if len(curve.x) == 1:
                axes.axhline(curve.y[0], color=style["color"], linestyle=":", linewidth=1)
            axes.set(title=dataset, xlabel=_words(curve.x_name), ylabel=_words(curve.y_name))
        if log_x:
            axes.set_xscale("log")
        else:
            axes.locator_params(axis="x", integer=True)
        axes.grid(alpha=0.3)
        figure.legend(loc="outside right upper", fontsize="small")
        pictures[re.sub(r"[/\\]", "-", f"{experiment}-{dataset}")] = _png(figure)
    return pictures


def dots(results: Sequence[Result], metric: str) -> bytes:
    """Plot a row for each dataset, with a dot for each method."""
    shown = [result for result in results if result.metric == metric]
    datasets = list(dict.fromkeys(result.dataset for result in shown))
    methods = list(dict.fromkeys(result.method for result in shown))
    figure = _figure(10, max(5, 0.5 * len(datasets) + 1))
    axes = figure.subplots()
    for number, method in enumerate(methods):
        own = [result for result in shown if result.method == method]
        heights = [datasets.index(r.dataset) + 0.6 * (number / len(methods) - 0.5) for r in own]
        axes.plot([r.value for r in own], heights, linestyle="", label=method, **_style(method, number))
    axes.set(xlabel=_words(metric), yticks=range(len(datasets)), yticklabels=datasets)
    axes.set_yticks(np.arange(len(datasets) + 1) - 0.5, minor=True)
    axes.grid(axis="y", which="minor", alpha=0.5)
    axes.invert_yaxis()
    figure.legend(loc="outside right upper", fontsize="small")
    return _png(figure)


def histograms(dataset: str, fits: Sequence[Fit]) -> bytes:
    """Plot Figures 3 and 5: the true and the estimated differences, for L1, L2, Cauchy and the best other fit."""
    usual = [fit for fit in fits if fit.measure.name in ("l1", "l2", "cauchy")]
    others = [fit for fit in fits if fit.measure.name not in ("l1", "l2", "cauchy")]
    figure = _figure(9, 6)
    panels = figure.subplots(2, 2, sharex=True, sharey=True).ravel()
    for axes, fit in zip(panels, [*usual, min(others, key=lambda fit: fit.chi_square)], strict=True):
        # Pixels differ by whole numbers, so the bins between them are empty.
        share = np.maximum(fit.true, fit.estimated)
        shown = share > share.max() / 200
        axes.plot(fit.differences[shown], fit.true[shown], "k--", linewidth=1, label="true matches")
        axes.plot(fit.differences[shown], fit.estimated[shown], linewidth=1, label="matches found")
        axes.set_title(f"{fit.measure.label}, chi-square {fit.chi_square:.4f}", fontsize="medium")
    panels[0].legend(fontsize="small")
    figure.suptitle(dataset)
    figure.supxlabel("difference in level")
    figure.supylabel("share of the pixels")
    return _png(figure)


def disparities(left: NDArray[np.uint8], truth: Matrix, found: Matrix) -> bytes:
    """Plot the left image beside its true and its estimated disparities."""
    figure = _figure(15, 4.5)
    panels = figure.subplots(1, 3)
    panels[0].imshow(left.squeeze(), cmap="gray")
    for axes, values in zip(panels[1:], (truth, found), strict=True):
        image = axes.imshow(values, vmin=np.nanmin(truth), vmax=np.nanmax(truth), interpolation="nearest")
    for axes, title in zip(panels, ("left", "true disparity", "boosted, not smoothed"), strict=True):
        axes.set(title=title, xticks=[], yticks=[])
    figure.colorbar(image, ax=panels, label="pixels", shrink=0.8)
    return _png(figure)


def tracks(frame: NDArray[np.uint8], truth: Matrix, found: Mapping[str, Matrix]) -> bytes:
    """Plot each method's tracks (frames, points, 2) over `frame`, the last one."""
    figure = _figure(5 * len(found), 5)
    low, high = truth.min(axis=(0, 1)) - 15, truth.max(axis=(0, 1)) + 15
    for axes, (method, track) in zip(figure.subplots(1, len(found)), found.items(), strict=True):
        axes.imshow(frame.squeeze(), cmap="gray")
        for path, colour, label in ((truth, "lime", "true"), (track, "red", "tracked")):
            axes.plot(path[..., 0], path[..., 1], color=colour, linewidth=0.8)
            axes.plot(*path[-1].T, "o", color=colour, markersize=3, label=label)
        axes.set(title=method, xlim=(low[0], high[0]), ylim=(high[1], low[1]), xticks=[], yticks=[])
        axes.legend(fontsize="small", loc="lower left")
    return _png(figure)


def _style(method: str, number: int) -> dict[str, Any]:
    if method == "boosted":
        return {"color": "black", "marker": "*", "linewidth": 2.5, "zorder": 3}
    return {"color": f"C{number}", "marker": _MARKERS[number % len(_MARKERS)], "linewidth": 1}


def _words(name: str) -> str:
    return name.replace("_percent", " (%)").replace("_px", " (pixels)").replace("_", " ")


def _figure(width: float, height: float) -> Any:
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), dpi=100, layout="constrained")


def _png(figure: Any) -> bytes:
    saved = io.BytesIO()
    figure.savefig(saved, format="png")
    return saved.getvalue()
