"""Another shot of the same subject is neither an edit nor a copy."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps
from scipy.ndimage import gaussian_filter, map_coordinates

from likelens.core.images.copy_confirmation import same_picture
from likelens.core.images.edit_detection import is_edit, is_edit_by_fingerprint, is_saved_again
from likelens.core.images.fingerprint import fingerprint
from tests.support.pictures import saved

NOISE = np.random.default_rng(0).normal(size=(120, 160))
SCENE = (128 + 150 * gaussian_filter(NOISE, 2.5) + 350 * gaussian_filter(NOISE, 7)).clip(0, 255)


def shot(motion=0.0):
    """The scene, with its parts moved against each other by up to so many pixels."""
    y, x = np.indices(SCENE.shape)
    moved = map_coordinates(SCENE, [y + motion * np.sin(x / 12), x + motion * np.sin(y / 12)], mode="nearest")
    return Image.fromarray(moved.clip(0, 255).astype(np.uint8)).convert("RGB")


def bill(amount):
    page = Image.new("RGB", (270, 384), "white")
    for line, text in enumerate([*["Rent and water for the month of May"] * 12, f"Total {amount}"]):
        ImageDraw.Draw(page).text((20, 20 + 25 * line), text, "black")
    return page


@pytest.mark.parametrize(
    "edit",
    [
        lambda picture: picture.rotate(3, Image.Resampling.BICUBIC),
        lambda picture: ImageEnhance.Contrast(picture.crop((31, 9, 150, 101))).enhance(1.3),
        lambda picture: ImageOps.scale(picture, 0.6),
    ],
)
def test_an_edit_is_told_from_the_same_edit_of_the_next_shot(edit):
    assert is_edit(saved(shot()), saved(edit(shot())))
    assert not is_edit(saved(shot()), saved(edit(shot(1.2))))


def test_another_bill_on_the_same_form_is_no_edit():
    one, other = bill("1180.00"), bill("4763.25")
    assert is_edit(saved(one), saved(ImageEnhance.Contrast(one).enhance(0.8)))
    assert not is_edit(saved(one), saved(other))
    assert not is_edit_by_fingerprint(fingerprint(one), fingerprint(other))
    for thumbnail in (saved(one), None):
        assert not is_saved_again(fingerprint(one), fingerprint(other), thumbnail, saved(other))


def test_a_frame_in_which_parts_have_moved_is_no_copy():
    assert same_picture(shot(), Image.open(io.BytesIO(saved(shot(), quality=30))))
    assert not same_picture(shot(), shot(0.8))
