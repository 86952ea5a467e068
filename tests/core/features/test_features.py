import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from likelens.core.errors import BadInput
from likelens.core.features import classic, colour, texture
from likelens.core.features.catalogue import (
    FEATURE_SETS,
    ModelOptions,
    layout_of,
    open_extractor,
    open_text_encoder,
)
from tests.support.drawings import scene


def flat(shade):
    return Image.new("RGB", (64, 64), shade)


def stripes(period):
    row = (np.arange(128) // (period // 2) % 2 * 255).astype(np.uint8)
    return Image.fromarray(np.tile(row, (128, 1))).convert("RGB")


@pytest.mark.parametrize("name", FEATURE_SETS)
def test_a_layout_needs_no_download(name, tmp_path):
    layout = layout_of(name, ModelOptions(tmp_path))
    assert layout.space.startswith(f"{name}/")
    assert all(sum(group.parts) in (0, group.size) for group in layout.groups)
    assert not list(tmp_path.iterdir())


def test_wrong_names_say_what_would_work(tmp_path):
    with pytest.raises(BadInput, match="dinov2, siglip"):
        open_extractor("clip", ModelOptions(tmp_path))
    with pytest.raises(BadInput, match="siglip"):
        open_text_encoder("dinov2", ModelOptions(tmp_path))


@given(st.integers(1, 300), st.integers(1, 300), st.integers(0, 255), st.integers(0, 255))
def test_any_picture_fills_the_layout_with_finite_numbers(width, height, first, second):
    values = np.random.default_rng(0).integers(min(first, second), max(first, second) + 1, (height, width, 3))
    picture = Image.fromarray(values.astype(np.uint8))
    vector, groups = classic.extract(picture), classic.describe(picture)
    assert (
        vector.dtype == np.float32 and vector.shape == (classic.LAYOUT.width,) and np.isfinite(vector).all()
    )
    for name, columns in classic.LAYOUT.columns.items():
        np.testing.assert_allclose(vector[columns], groups[name], rtol=1e-6)
    assert np.sum(groups["colour"] ** 2) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    ("shade", "lab"),
    [("white", (100, 0, 0)), ("red", (53.24, 80.09, 67.20)), ("blue", (32.30, 79.19, -107.86))],
)
def test_moments_start_with_the_published_lab_values(shade, lab):
    moments = classic.describe(flat(shade))["colour_moments"]
    np.testing.assert_allclose(100 * moments, [*lab, 0, 0, 0, 0, 0, 0], atol=0.05)


def test_the_histogram_separates_colours_and_not_shades_of_one():
    def overlap(first, second):
        return classic.describe(flat(first))["colour"] @ classic.describe(flat(second))["colour"]

    assert overlap((200, 30, 30), (205, 36, 30)) > 0.95
    assert max(overlap("black", other) for other in ("navy", "grey", "white", "maroon")) < 0.01


def test_subject_colour_ignores_the_backdrop():
    described = []
    for backdrop in ("white", "green"):
        picture = Image.new("RGB", (240, 240), backdrop)
        ImageDraw.Draw(picture).rectangle((80, 80, 159, 159), "red")
        described.append(classic.describe(picture))
    assert described[0]["subject_colour"] @ described[1]["subject_colour"] > 0.95
    assert described[0]["colour"] @ described[1]["colour"] == pytest.approx(1 / 9, abs=0.01)


def test_the_layout_follows_a_mirror():
    straight, mirrored = (
        colour.layout(colour.to_lab(picture)).reshape(3, 4, 4)
        for picture in (scene(2, (96, 96)), scene(2, (96, 96)).transpose(Image.Transpose.FLIP_LEFT_RIGHT))
    )
    np.testing.assert_allclose(straight, mirrored[:, :, ::-1], atol=1e-3)
    assert np.abs(straight - mirrored).max() > 0.1


@pytest.mark.parametrize(("period", "level"), [(2, 0), (4, 1), (8, 2), (16, 3)])
def test_stripes_fill_one_wavelet_band(period, level):
    expected = np.zeros((4, 2, 3))
    expected[level, :, 0] = 1
    np.testing.assert_allclose(texture.wavelet(texture.to_grey(stripes(period))), expected.ravel(), atol=1e-6)


def test_gradients_distinguish_directions():
    for picture, direction in [(stripes(16), 0), (stripes(16).transpose(Image.Transpose.ROTATE_90), 4)]:
        overall, by_cell = texture.gradients(texture.to_grey(picture))
        np.testing.assert_allclose(overall.reshape(3, 2, 8)[:, 0, direction], 1)
        assert np.sum(by_cell.reshape(16, 8)[:, direction] ** 2) == pytest.approx(1)
