import numpy as np
import pytest
from PIL import Image, ImageDraw

from likelens.core.features.shape import LAYOUT, extract, fourier_descriptor, generic_fourier_descriptor

ARROW = np.array([(-1, -0.2), (0.2, -0.2), (0.2, -0.6), (1, 0), (0.2, 0.6), (0.2, 0.2), (-1, 0.3)])
HOUSE = np.array([(-0.7, 0.8), (-0.7, -0.2), (0, -1), (0.7, -0.2), (0.7, 0.8)])


def drawn(corners, scale=80, angle=0.0, centre=(128, 128), ink="white", ground="black"):
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    picture = Image.new("RGB", (256, 256), ground)
    ImageDraw.Draw(picture).polygon((scale * corners @ turn + centre).ravel().tolist(), fill=ink)
    return picture


@pytest.mark.parametrize(
    "change",
    [
        {"centre": (90, 170)},
        {"scale": 45},
        {"scale": 120},
        {"angle": 0.6},
        {"angle": 2.4},
        {"ink": "black", "ground": "white"},
        {"ink": (255, 0, 0), "ground": (0, 130, 0)},
    ],
)
def test_a_changed_copy_stays_far_nearer_than_another_shape(change):
    arrow, changed, house = (extract(p) for p in (drawn(ARROW), drawn(ARROW, **change), drawn(HOUSE)))
    for columns in LAYOUT.columns.values():
        assert np.abs(arrow - changed)[columns].sum() < np.abs(arrow - house)[columns].sum() / 6


def test_a_known_outline_has_its_known_harmonic():
    y, x = np.mgrid[-200:201, -200:201]
    flower = np.hypot(x, y) < 150 * (1 + 0.1 * np.cos(3 * np.arctan2(y, x)))
    assert fourier_descriptor(flower) == pytest.approx([0, 0, 0.05, 0, 0, 0, 0, 0, 0, 0], abs=0.003)
    assert generic_fourier_descriptor(flower)[1:9] == pytest.approx([0, 0, 0.05, 0, 0, 0, 0, 0], abs=0.003)
    assert generic_fourier_descriptor(flower)[0] == pytest.approx(1 / 1.1, abs=0.01)


def test_a_hole_shows_in_the_region_but_not_in_the_contour():
    holed = drawn(HOUSE)
    ImageDraw.Draw(holed).ellipse((108, 118, 148, 158), fill="black")
    change = np.abs(extract(holed) - extract(drawn(HOUSE)))
    assert change[:10].max() == 0 and change[10:].sum() > 0.5


def test_a_tightly_cropped_figure_is_still_the_figure():
    padded = Image.new("RGB", (200, 200))
    ImageDraw.Draw(padded).rounded_rectangle((50, 20, 149, 179), 20, fill="white")
    assert np.allclose(extract(padded.crop((50, 20, 150, 180))), extract(padded), atol=1e-5)


@pytest.mark.parametrize("box", [None, (5, 5, 5, 5), (2, 5, 8, 5)])
def test_blanks_dots_and_lines_are_finite(box):
    picture = Image.new("RGB", (11, 11), "white")
    if box:
        ImageDraw.Draw(picture).rectangle(box, fill="black")
    vector = extract(picture)
    assert vector.shape == (46,) and vector.dtype == np.float32 and np.isfinite(vector).all()
    assert vector.any() == bool(box)
