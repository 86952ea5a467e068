import operator
from itertools import compress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from likelens.app.index.filters.columns import Column
from likelens.app.index.filters.parsing import OPERATORS, parse_filter
from likelens.core.errors import BadInput

scalars = st.sampled_from([None, True, False, 0, 1, 1.0, 2.5, -3, "", "1", "a", "ab", "b"])
values = scalars | st.lists(scalars, max_size=3) | st.just({"a": 1})
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from([*OPERATORS, "x"]), inner),
    max_leaves=6,
)


def passing(column, wanted):
    masks = [Column(column).passing(condition) for condition in parse_filter({"field": wanted})]
    return [all(flags) for flags in zip(*masks, strict=True)]


def items(value):
    return value if isinstance(value, list) else [value]


@given(st.lists(values), st.lists(scalars))
def test_in_and_not_in_agree_with_plain_python(column, listed):
    def same(a, b):
        return a == b and isinstance(a, bool) == isinstance(b, bool)

    expected = [any(same(item, each) for item in items(value) for each in listed) for value in column]
    assert passing(column, {"in": listed}) == expected
    assert passing(column, {"not_in": listed}) == [not flag for flag in expected]


@given(st.lists(values), st.sampled_from(["gte", "lte", "gt", "lt"]), st.sampled_from([1, 0.5, "a"]))
def test_ranges_compare_numbers_with_numbers_and_text_with_text(column, name, bound):
    compare = getattr(operator, name.replace("te", "e"))
    kinds = (str,) if isinstance(bound, str) else (int, float)
    expected = [
        any(type(item) in kinds and compare(item, bound) for item in items(value)) for value in column
    ]
    assert passing(column, {name: bound}) == expected


def test_a_date_as_a_bound_takes_in_its_whole_day():
    taken = ["2019-12-31T23:59:59", "2020-01-01T00:00:00", "2020-12-31T20:00:00", "2021-01-01T00:00:00", None]
    assert passing(taken, {"gte": "2020-01-01", "lte": "2020-12-31"}) == [False, True, True, False, False]


@pytest.mark.parametrize("bound", ["2024-06-01T12:00:00Z", "2024-06-01 14:00+02:00", "2024-06-01T12:00"])
def test_times_compare_as_instants(bound):
    before = ["2024-06-01T13:00:00+02:00", "2024-06-02T00:30:00+13:00", "2024-06-01", "2024-06-01T11:59:59"]
    same = ["2024-06-01T07:00:00-05:00", "2024-06-01T12:00:00.000Z"]
    after = ["2024-06-01T08:00:00-0500", "2024-06-01 12:00:01 UTC", "2024-06-01T12:00:00.5Z"]
    column = [*before, *same, *after, "unknown", 5, None]
    for name, expected in {"lt": before, "lte": before + same, "gte": same + after, "gt": after}.items():
        assert list(compress(column, passing(column, {name: bound}))) == expected


def test_prefix_finds_a_folder_with_all_below_it():
    assert passing(["a/1.jpg", "a/b/2.jpg", "ab/3.jpg", 7], {"prefix": "a/"}) == [True, True, False, False]


@given(anything)
def test_any_json_is_a_filter_or_is_refused_by_name(wanted):
    try:
        conditions = parse_filter({"field": wanted})
    except BadInput as error:
        assert "'field'" in str(error)
    else:
        assert all(len(Column([1, "a", None, [2]]).passing(each)) == 4 for each in conditions)


def test_too_many_values_are_refused():
    with pytest.raises(BadInput, match="50,000"):
        parse_filter({"field": {"in": list(range(50_001))}})
