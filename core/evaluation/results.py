"""The figures that an experiment returns."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean, stdev
from typing import Any

MEAN = "mean"
"""The dataset under which a method's mean over all the datasets is given."""


@dataclass(frozen=True)
class Curve:
    """A line of a plot."""

    x_name: str
    y_name: str
    x: tuple[float, ...]
    y: tuple[float, ...]

    @classmethod
    def through(cls, x_name: str, y_name: str, x: Iterable[float], y: Iterable[float]) -> "Curve":
        return cls(x_name, y_name, tuple(map(float, x)), tuple(map(float, y)))


@dataclass(frozen=True)
class Result:
    """One figure: a method's value of a metric on a dataset."""

    dataset: str
    method: str
    metric: str
    value: float
    interval: tuple[float, float] | None = None
    """The 95% confidence interval of the value."""
    parameter: str | None = None
    """What was fitted or chosen for the method, such as "r=1.5"."""
    curve: Curve | None = None

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}


@dataclass(frozen=True)
class Report:
    """An experiment's figures and plots."""

    results: list[Result]
    pictures: dict[str, bytes]
    """PNG files, by name without the suffix."""


def averaged(dataset: str, method: str, metric: str, values: Iterable[float]) -> Result:
    """Average repeated measurements, with Student's interval when there are several."""
    from scipy.special import stdtrit

    found = [float(value) for value in values]
    result = Result(dataset, method, metric, fmean(found))
    if len(found) < 2:
        return result
    half = float(stdtrit(len(found) - 1, 0.975)) * stdev(found) / len(found) ** 0.5
    return replace(result, interval=(result.value - half, result.value + half))


def with_means(results: Sequence[Result]) -> list[Result]:
    """Append each method's mean for every metric that it has on all of several datasets."""
    datasets = {result.dataset for result in results}
    values: dict[tuple[str, str], list[float]] = {}
    for result in results:
        values.setdefault((result.method, result.metric), []).append(result.value)
    whole = {key: found for key, found in values.items() if len(found) == len(datasets) > 1}
    return [*results, *(Result(MEAN, *key, fmean(found)) for key, found in whole.items())]
