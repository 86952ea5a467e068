"""Maps of odd collections, lassos, and the names of groups."""

import numpy as np
import pytest
from matplotlib.path import Path

from likelens.core.maps.atlas import Atlas, chart
from likelens.core.maps.lasso import inside
from likelens.core.maps.names import labels_of, names_by_labels, names_by_words, vocabulary


@pytest.mark.parametrize(
    ("size", "width", "spread"), [(1, 3, 1), (2, 1, 1), (19, 40, 1), (20, 1, 1), (70, 30, 0)]
)
def test_any_collection_gets_a_map_whose_groups_hold_every_image(size, width, spread):
    rows = (1 + spread * np.random.default_rng(0).normal(size=(size, width))).astype(np.float32)
    keys = np.arange(size)
    made = chart(keys, keys, lambda some: (some, rows[some]), np.ones(width, np.float32))
    atlas = Atlas.from_bytes(made.to_bytes())
    assert ((atlas.places >= 0) & (atlas.places <= 1)).all() and len(np.unique(atlas.places, axis=0)) == size
    sizes = np.histogram(atlas.leaves, atlas.tree.cut(atlas.leaves.astype(int), 5))[0]
    assert sizes.sum() == size and sizes.all() and len(sizes) == (min(5, size) if spread else 1)


def test_a_lasso_holds_what_matplotlib_says_and_has_no_hole_where_it_loops():
    rng = np.random.default_rng(0)
    places, turns = rng.uniform(-1, 1, (2_000, 2)), np.linspace(0, 2 * np.pi, 30, endpoint=False)
    star = np.c_[np.cos(turns), np.sin(turns)] * rng.uniform(0.2, 1, (30, 1))
    expected = Path(star).contains_points(places)
    assert expected.any() and (inside(places, star) == expected).all()
    assert (inside(places, np.r_[star, star][::-1]) == expected).all()


def test_labels_are_short_words_and_name_the_groups_that_they_set_apart():
    metadata = {
        "path": "2019/sea_side/a.jpg",
        "keywords": ["Ålesund", 3],
        "sku": "n0144",
        "caption": "x" * 50,
    }
    assert labels_of(metadata) == {"sea side", "Ålesund"}
    shares = [{"trip": 1, "cat": 0.9}, {"trip": 1, "cat": 0.1, "dog": 0.5}]
    assert names_by_labels(shares) == ["cat", None]


def test_mixed_groups_and_those_with_the_same_best_word_get_a_second():
    means = np.array([[1, 0.9, 0, 0], [1, 0, 0.9, 0], [0, 0, 0, 1]])
    names = names_by_words(list(means[:, None]), [{}] * 3, ["a dog", "snow", "a beach", "a car"], np.eye(4))
    assert names == ["dog, snow", "dog, beach", "car"]
    mixed = np.eye(4)[[0, 0, 0, 3, 3]]
    assert names_by_words([mixed], [{}], ["a dog", "snow", "a beach", "a car"], np.eye(4)) == ["dog, car"]
    assert len(set(vocabulary())) == len(vocabulary()) > 200
