import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont, ImageOps

from likelens.core.images import copy_detection, fingerprint
from likelens.core.images.copy_confirmation import same_picture
from likelens.core.images.decode import decode
from likelens.core.retrieval import copies
from tests.support.drawings import saved, scene


def prints(pictures):
    rows = [np.frombuffer(fingerprint.fingerprint(picture), np.uint8) for picture in pictures]
    return np.array(rows, np.uint8).reshape(-1, fingerprint.SIZE)


class InMemory(list):
    def confirm(self, first, second):
        pairs = zip(first, second, strict=True)
        return np.array([not self or same_picture(self[one], self[other]) for one, other in pairs], bool)

    def areas(self, rows):
        return [self[row].width * self[row].height if self else 0 for row in rows]


def groups(pictures):
    return [group.tolist() for group in copies.copy_groups(prints(pictures), InMemory(pictures))]


def resaved(picture, scale=1, quality=60):
    return decode(saved(ImageOps.scale(picture, scale), "JPEG", quality=quality), 256).pixels


@given(st.integers(0, 1000), st.sampled_from(Image.Transpose), st.floats(0.3, 2), st.integers(30, 95))
def test_a_rotated_resized_recompressed_copy_is_found(seed, turn, scale, quality):
    copy = resaved(scene(seed).transpose(turn), scale, quality)
    assert groups([scene(seed + 1), scene(seed), scene(seed + 2), copy]) == [[1, 3]]


def test_a_slight_tilt_or_crop_is_a_copy_and_a_detail_is_not():
    photo = scene(7)
    changed = [
        photo.rotate(2, Image.Resampling.BICUBIC),
        photo.crop((8, 6, 312, 234)),
        photo.crop((0, 0, 200, 150)),
    ]
    assert groups([photo, *changed]) == [[0, 1, 2]]


def test_the_same_product_in_another_colour_is_no_copy():
    def shirt(shade):
        picture = Image.new("RGB", (120, 160), "white")
        ImageDraw.Draw(picture).polygon(
            [(10, 30), (110, 30), (90, 70), (90, 140), (30, 140), (30, 70)], shade
        )
        return picture

    equally_bright = [(150, 60, 60), (40, 115, 60), (70, 70, 200)]
    shirts = [shirt(shade) for shade in [*equally_bright, "black", "grey"]]
    assert groups([*shirts, resaved(shirts[0], 0.5)]) == [[0, 5]]


def test_pages_that_share_a_layout_are_no_copies():
    def page(seed):
        rng, picture = random.Random(seed), Image.new("RGB", (310, 440), "white")
        text = "\n".join("".join(rng.choices("etaoinshrdlmw   ", k=48)) for _ in range(26))
        ImageDraw.Draw(picture).text((30, 30), text, "black", ImageFont.load_default(11))
        return picture

    pages = [page(seed) for seed in range(8)]
    assert groups([*pages, resaved(pages[2], 0.7)]) == [[2, 8]]


def test_a_copy_is_found_among_pages_that_the_fingerprints_confuse():
    def bill(seed):
        rng, picture = random.Random(seed), Image.new("RGB", (200, 280), "white")
        pen = ImageDraw.Draw(picture)
        pen.rectangle((10, 10, 90, 50), "navy")
        pen.text((20, 100), "".join(rng.choices("0123456789", k=20)), "black", ImageFont.load_default(11))
        return picture

    bills = [bill(seed) for seed in range(16)]
    assert groups([*bills, *(resaved(each, 0.8, 40) for each in bills[:5])]) == [
        [n, 16 + n] for n in range(5)
    ]


def test_the_next_shot_of_a_burst_is_no_copy():
    def shot(step):
        picture = scene(3)
        ImageDraw.Draw(picture).ellipse((150 + step, 100, 164 + step, 114), "black", "white")
        return picture

    shots = [shot(step) for step in (0, 5, 10)]
    assert copy_detection.are_copies(prints(shots[:1]), prints(shots[1:2]))
    assert groups([*shots, resaved(shots[1], 0.7)]) == [[1, 3]]


def test_blank_pictures_match_only_their_own_shade_and_shape():
    greys = [Image.new("RGB", (40, 30), (level,) * 3) for level in range(256)]
    others = [Image.new("RGB", size, "white") for size in [(80, 60), (30, 30), (300, 10)]]
    assert groups(greys + others) == [[255, 256]]


def test_many_versions_of_one_picture_make_one_group():
    versions = [resaved(scene(8), scale, quality) for scale in (0.3, 0.5, 1) for quality in range(60, 80, 2)]
    assert groups([scene(9), *versions]) == [list(range(1, 31))]


@pytest.mark.parametrize("count", [0, 1, 2])
def test_too_few_to_match(count):
    assert groups([scene(seed) for seed in range(count)]) == []


def test_comparisons_grow_with_the_pictures_and_not_with_their_pairs(monkeypatch):
    rng, compared = np.random.default_rng(0), []
    noise = prints(Image.fromarray(rng.integers(0, 256, (12, 12, 3), np.uint8)) for _ in range(2000))
    blanks = np.repeat(prints([Image.new("RGB", (9, 9))]), 20_000, axis=0)

    def counting(first, second):
        compared.append(len(first))
        return copy_detection.are_copies(first, second)

    monkeypatch.setattr(copies, "are_copies", counting)
    found = copies.copy_groups(np.concatenate([noise, noise[5:6], blanks]), InMemory())
    assert [group.tolist() for group in found] == [[5, 2000], list(range(2001, 22_001))]
    assert sum(compared) <= 4 * 2001
