"""A user's table of labelled rows, and its encoding as numbers, fitted on the training rows alone."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from likelens.core.arrays import Indices, Mask, Matrix
from likelens.core.errors import BadInput
from likelens.core.tabular.numerals import is_missing, is_numeral
from likelens.core.tabular.tables import Table

MAX_CATEGORIES = 64
"""A column of text gets an indicator for each of this many of its commonest values."""
MIN_ROWS = 10
CLIP = 1e6
"""Standardised values are cut off here, so that an outlier cannot overflow."""


@dataclass(frozen=True)
class LabelledTable:
    """A table of features with a class for each row."""

    name: str
    values: Matrix
    """(rows, features): numbers, with NaN where missing, or else the numbers of categories."""
    categorical: Mask
    labels: Indices
    classes: tuple[str, ...]

    def against_rest(self, chosen: str) -> "LabelledTable":
        """Merge all classes but the chosen one. A table without that class is unchanged."""
        if chosen not in self.classes or len(self.classes) == 2:
            return self
        labels = (self.labels != self.classes.index(chosen)).astype(np.int64)
        return replace(self, labels=labels, classes=(chosen, "rest"))


@dataclass(frozen=True)
class Encoded:
    """Training and test rows as numbers."""

    train: Matrix
    test: Matrix
    sources: Indices
    """For each column, the feature that it came from."""


def read_labelled_table(
    name: str, table: Table, label: str | None = None, ignored: Sequence[str] = (), exact_text: bool = False
) -> LabelledTable:
    """Parse a table whose label is the column `label`, or else one called "class", or else the last.

    "Yes" beside "yes" may be a typo or another category, so it is refused unless `exact_text` is set.
    """
    if len(table.rows) < MIN_ROWS:
        raise BadInput(f"{table.name} has {len(table.rows)} rows; the experiment needs {MIN_ROWS} or more.")
    named = table.position(label) if label else table.find("class")
    target = len(table.header) - 1 if named is None else named
    skipped = {target, *(table.find(title) for title in ignored)}
    features = [at for at, title in enumerate(table.header) if title and at not in skipped]
    if not features:
        raise BadInput(
            f"{table.name} has no column besides the label. Separate columns by commas or semicolons."
        )
    texts = _categories(table, target, exact_text)
    if named is None and _looks_like_data(table, target):
        raise BadInput(f"{table.name} starts with data. Add a header row, with 'class' above the labels.")
    for row, text in enumerate(texts):
        if text in ("", "?"):
            raise table.fault(row, target, "the class is missing; fill it in or remove the row")
    classes, labels = np.unique(texts, return_inverse=True)
    if not 2 <= len(classes) <= len(texts) / 2:
        raise BadInput(
            f"{table.name}, column {table.header[target]!r}: {len(classes)} classes in {len(texts)} rows. It "
            "needs two classes or more, each with several rows. Name the column of classes with --label."
        )
    categorical = np.array([not table.is_numeric(at) for at in features])
    columns = [
        np.unique(
            ["" if is_missing(text) else text for text in _categories(table, at, exact_text)],
            return_inverse=True,
        )[1]
        if is_text
        else np.array(table.numbers(at))
        for at, is_text in zip(features, categorical, strict=True)
    ]
    return LabelledTable(
        name, np.array(columns, dtype=np.float64).T, categorical, labels, tuple(classes.tolist())
    )


def encode(data: LabelledTable, train: Mask) -> Encoded:
    """Encode the table as numbers, fitting on the training rows alone.

    Numbers are standardised, with the median where missing; those with two values become 0 and 1. Categories are
    one-hot encoded, and missing is one of them. Columns that are constant in training are dropped.
    """
    columns, sources = [], []
    for feature, values in enumerate(data.values.T):
        known = values[train & ~np.isnan(values)]
        distinct, counts = np.unique(known, return_counts=True)
        if len(distinct) < 2:
            continue
        if data.categorical[feature]:
            made = [values == category for category in distinct[np.argsort(-counts)[:MAX_CATEGORIES]]]
        else:
            filled = np.where(np.isnan(values), np.median(known), values)
            shift, scale = (
                (distinct[0], np.ptp(distinct)) if len(distinct) == 2 else (known.mean(), known.std())
            )
            made = [np.clip((filled - shift) / scale, -CLIP, CLIP)]
        columns += made
        sources += [feature] * len(made)
    if not columns:
        raise BadInput(
            f"{data.name}: no column varies among the training rows, so there is nothing to compare."
        )
    matrix = np.array(columns, dtype=np.float64).T
    return Encoded(matrix[train], matrix[~train], np.array(sources))


def _categories(table: Table, column: int, exact_text: bool) -> list[str]:
    texts = [unicodedata.normalize("NFKC", text) for text in table.texts(column)]
    usual: dict[str, str] = {}
    for text, _ in () if exact_text else Counter(texts).most_common():
        other = usual.setdefault(text.casefold().removesuffix(".") or text, text)
        if other != text and not is_missing(text):
            cause = f"{text!r} is nearly {other!r}; spell them alike, or keep them apart with --exact-text"
            raise table.fault(texts.index(text), column, cause)
    return texts


def _looks_like_data(table: Table, target: int) -> bool:
    """Whether the header's last title is one of the labels under it, or all its titles are measurements."""
    numbered = table.header == tuple(map(str, range(len(table.header))))
    return not numbered and (
        table.header[target] in table.texts(target) or all(map(is_numeral, table.header))
    )
