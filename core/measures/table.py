"""The one table of measures: those built in, those that installed packages offer, and those registered."""

import re
from functools import cache

import numpy as np

from likelens.core.errors import BadInput, Unavailable
from likelens.core.measures import elementwise as each
from likelens.core.measures import spaces, whole
from likelens.core.measures.measure import Measure, Parameter

ENTRY_POINT_GROUP = "likelens.measures"
"""An installed package adds a measure, to servers too, with an entry point that names a `Measure`."""


def _exponent(symbol: str, value: float) -> Parameter:
    """The paper searches -5 to 5 in tenths but reports 7 for tracking, so halves carry on to 10."""
    tenths = (*range(-100, -50, 5), *range(-50, 50), *range(50, 101, 5))
    return Parameter(symbol, value, -10, 10, tuple(tenth / 10 for tenth in tenths))


_ORDER = Parameter("p", 3, 0.1, 20, (0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3, 4, 6))
_SCALE = Parameter("a", 1, 1e-9, 1e9, tuple(float(f"{10 ** (step / 8):.2g}") for step in range(-24, 25)))

BUILT_IN = (
    Measure("l1", each.absolute, estimator=each.median, scipy_name="cityblock"),
    Measure("l2", each.squared, estimator=each.arithmetic_mean, root=np.sqrt, scipy_name="sqeuclidean"),
    Measure(
        "linf", whole.chebyshev, elementwise=False, estimator=whole.chebyshev_mean, scipy_name="chebyshev"
    ),
    Measure("minkowski", each.minkowski, root=each.minkowski_root, parameter=_ORDER),
    Measure("cosine", whole.cosine, elementwise=False, estimator=whole.cosine_mean),
    Measure("chi-square", each.chi_square, space=spaces.non_negative),
    Measure(
        "intersection",
        whole.intersection,
        elementwise=False,
        estimator=whole.intersection_mean,
        space=spaces.non_negative,
    ),
    Measure("quadratic", whole.quadratic, elementwise=False, root=np.sqrt),
    Measure(
        "mahalanobis",
        lambda x, m: each.squared(x, m).sum(axis=-1),
        elementwise=False,
        estimator=each.arithmetic_mean,
        root=np.sqrt,
        space=spaces.unit_covariance,
        scipy_name="sqeuclidean",
    ),
    Measure(
        "mahalanobis-diagonal",
        each.squared,
        estimator=each.arithmetic_mean,
        root=np.sqrt,
        space=spaces.unit_variance,
        scipy_name="sqeuclidean",
    ),
    Measure("cauchy", each.cauchy, parameter=_SCALE),
    Measure("harmonic", each.harmonic, estimator=each.harmonic_mean, space=spaces.positive),
    Measure("geometric", each.geometric, estimator=each.geometric_mean, space=spaces.positive),
    Measure(
        "generalised-harmonic-1",
        each.generalised_harmonic_1,
        estimator=each.generalised_harmonic_1_mean,
        space=spaces.positive,
        parameter=_exponent("p", 1.5),
    ),
    Measure(
        "generalised-harmonic-2",
        each.generalised_harmonic_2,
        estimator=each.generalised_harmonic_2_mean,
        space=spaces.positive,
        parameter=_exponent("q", 1.6),
    ),
    Measure(
        "generalised-geometric",
        each.generalised_geometric,
        estimator=each.generalised_geometric_mean,
        space=spaces.positive,
        parameter=_exponent("r", 1.5),
    ),
    Measure("correlation", whole.correlation, elementwise=False, estimator=whole.correlation_mean),
    Measure("census", whole.census, elementwise=False, estimator=whole.census_mean),
)


def measure_names() -> list[str]:
    """List the names of all measures."""
    return list(_table())


def get_measure(label: str) -> Measure:
    """Look up a measure by a name such as "l1", or a name and a parameter such as "minkowski:3"."""
    name, colon, value = (part.strip() for part in label.lower().partition(":"))
    if name not in _table():
        raise BadInput(f"There is no measure {name!r}. Choose from: {', '.join(measure_names())}.")
    if not colon:
        return _table()[name]
    try:
        number = float(value)
    except ValueError:
        raise BadInput(f"The parameter in {label!r} must be a number, as in 'minkowski:3'.") from None
    return _table()[name].at(number)


def register_measure(measure: Measure) -> None:
    """Add a measure for the rest of this process."""
    _add(_table(), measure)


def _add(table: dict[str, Measure], measure: Measure) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", measure.name):
        raise BadInput(f"Name the measure {measure.name!r} in lower-case letters, digits and hyphens.")
    if table.setdefault(measure.name, measure) is not measure:
        raise BadInput(f"There is a measure named {measure.name!r} already; choose another name.")


@cache
def _table() -> dict[str, Measure]:
    from importlib.metadata import entry_points

    table = {measure.name: measure for measure in BUILT_IN}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            measure = entry.load()
            if not isinstance(measure, Measure):
                raise TypeError("it is not a Measure")
            _add(table, measure)
        except Exception as error:
            raise Unavailable(
                f"The plugged-in measure {entry.name} ({entry.value}) does not load: {error}. "
                "Repair or uninstall its package."
            ) from error
    return table
