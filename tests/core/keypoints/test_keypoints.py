"""Finding and verifying exact copies by their keypoints."""

import hashlib
import io
from dataclasses import astuple
from functools import cache
from importlib.resources import files

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from scipy import ndimage

from likelens.core.images.decode import Crop, decode, thumbnail
from likelens.core.keypoints.codes import KEYPOINT, KEYPOINT_SIDE, MAX_KEYPOINTS, is_keypoints
from likelens.core.keypoints.detection import blurred, gaussian
from likelens.core.keypoints.extraction import Query, extract_keypoints
from likelens.core.keypoints.inverted_file import MAX_PICTURES, InvertedFile
from likelens.core.keypoints.proofs import Proof, Prover
from likelens.core.keypoints.verification import verify
from tests.support.pictures import saved, textured

THING = textured(100, (240, 240))


def stored(picture):
    """The record, and what reads the thumbnail."""
    decoded = decode(io.BytesIO(saved(picture)), KEYPOINT_SIDE)
    return extract_keypoints(decoded.pixels), lambda: thumbnail(decoded)


@cache
def others():
    return [stored(textured(seed)) for seed in range(8)]


@pytest.mark.parametrize(
    ("size", "share", "angle"), [((256, 192), 0.05, 0), ((640, 480), 0.03, 130), ((900, 1600), 0.03, 90)]
)
def test_a_small_copy_comes_first_and_is_boxed(size, share, angle):
    scene, side = textured(50, size), round((share * size[0] * size[1]) ** 0.5)
    copy = THING.convert("RGBA").resize((side, side)).rotate(angle, Image.Resampling.BICUBIC, expand=True)
    scene.paste(copy, (size[0] // 2, size[1] // 4), copy)
    pictures, query = [*others(), stored(scene)], Query.of(THING)
    assert InvertedFile.build([record for record, _ in pictures]).votes(query).argmax() == len(others())
    *unrelated, proof = (verify(query, *picture) for picture in pictures)
    assert not any(unrelated)
    assert astuple(proof.box) == pytest.approx((0.5, 0.25, *np.divide(copy.size, size)), abs=0.012)


def test_a_small_copy_comes_before_pictures_that_share_most_of_it():
    wide, scene = textured(7, (400, 300)), textured(50, (640, 480))
    thing = wide.crop((0, 0, 300, 300))
    scene.paste(thing.resize((96, 96)), (300, 100))
    pictures, query = [stored(scene), stored(wide.crop((60, 0, 360, 300)))], Query.of(thing)
    assert InvertedFile.build([record for record, _ in pictures]).votes(query).argmax() == 0
    copy, shifted = (verify(query, *picture) for picture in pictures)
    assert copy.agreement > shifted.agreement


@pytest.mark.parametrize("angle", [0, 35])
def test_what_lies_around_a_plain_copy_does_not_count_against_it(angle):
    thing, scene = Image.new("RGBA", (240, 240), "white"), textured(50, (640, 480))
    thing.paste(THING.resize((110, 110)), (65, 65))
    copy = thing.resize((96, 96)).rotate(angle, Image.Resampling.BICUBIC, expand=True)
    scene.paste(copy, (300, 100), copy)
    assert verify(Query.of(thing), *stored(scene)).agreement > 0.85


def test_a_print_is_found_in_a_dim_photo_taken_askew():
    photo = textured(60, (900, 700))
    homography = (1.2, 0.35, -370, -0.25, 1.3, -150, 5e-4, -2e-4)
    seen = textured(3).convert("RGBA").transform(photo.size, Image.Transform.PERSPECTIVE, homography, 3)
    photo.paste(seen, (0, 0), seen)
    query = Query.of(photo.filter(ImageFilter.GaussianBlur(1)).point(lambda level: 20 + level // 2))
    proofs = {at: proof for at, picture in enumerate(others()) if (proof := verify(query, *picture))}
    assert list(proofs) == [3]
    assert astuple(proofs[3].box) == pytest.approx((0, 0, 1, 1), abs=0.03)


def test_pages_of_other_words_in_the_same_type_are_not_verified():
    def page(seed):
        rng, picture = np.random.default_rng(seed), Image.new("RGB", (600, 800), "white")
        words = ["the", "total", "is", "due", "on", "receipt", "of", "goods", "and", "may", "be", "paid"]
        lines = (" ".join(rng.choice(words, 12)) for _ in range(24))
        ImageDraw.Draw(picture).text((30, 30), "\n".join(lines), "black", ImageFont.load_default(26))
        return picture

    pages, query = [stored(page(seed)) for seed in range(6)], Query.of(page(0).crop((20, 200, 420, 500)))
    assert [verify(query, *each) is not None for each in pages] == [True] + 5 * [False]


def test_keypoints_do_not_verify_a_picture_whose_pixels_differ():
    (record, own), (_, other) = others()[:2]
    assert verify(Query.of(textured(0)), record, own).agreement > 0.9
    assert verify(Query.of(textured(0)), record, other) is None


@pytest.mark.parametrize("size", [(1, 1), (1680, 2), (9, 900), (17, 17), (300, 200)])
def test_blank_and_tiny_pictures_match_nothing(size):
    noise = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)
    assert extract_keypoints(Image.new("RGB", size, "red")) == b""
    for picture in (Image.new("RGB", size), Image.fromarray(noise)):
        assert is_keypoints(extract_keypoints(picture))
        assert verify(Query.of(picture), *others()[0]) is None
        assert verify(Query.of(THING), *stored(picture)) is None
        assert len(InvertedFile.build([]).votes(Query.of(picture))) == 0


def test_any_record_of_the_right_length_can_be_searched():
    rng, (record, read) = np.random.default_rng(0), others()[0]
    assert len(record) == MAX_KEYPOINTS * KEYPOINT.itemsize
    assert not is_keypoints(record[1:]) and not is_keypoints(2 * record)
    query = Query.of(textured(0))
    for frames in (rng.integers(0, 2**28, MAX_KEYPOINTS, np.uint64), np.uint64(0), np.uint64(2**28 - 1)):
        keypoints = np.frombuffer(record, KEYPOINT).copy()
        keypoints["entry"] = keypoints["entry"] % 2**36 | frames << 36
        assert verify(query, keypoints.tobytes(), read) is None


def test_joined_files_equal_one_that_is_built_at_once():
    records = [b"", *(record for record, _ in others()), b""]
    joined = InvertedFile.join([InvertedFile.build(part) for part in (records[:3], [], records[3:])])
    for name, array in vars(InvertedFile.build(records)).items():
        assert np.array_equal(vars(joined)[name], array)
    with pytest.raises(ValueError, match="holds 65536"):
        InvertedFile.build([b""] * (MAX_PICTURES + 1))


def test_the_blur_is_scipys():
    plane = np.random.default_rng(0).random((5, 40), np.float32)
    expected = ndimage.gaussian_filter(plane, 2, mode="nearest", truncate=3)
    assert blurred(plane, gaussian(2)) == pytest.approx(expected, abs=1e-5)


def test_the_vocabulary_is_the_one_of_stored_keypoints():
    """Another one needs a new name for the details' space."""
    data = (files("likelens.core.keypoints") / "vocabulary.safetensors").read_bytes()
    assert hashlib.sha256(data).hexdigest()[:16] == "1873b28ab22f6ee5"


def test_candidates_are_verified_once_and_only_as_far_as_needed():
    asked, true = [], {*range(5), 14, 90}

    def check(keys):
        asked.extend(keys)
        return {key: Proof(Crop(0, 0, 1, 1), 0.8) for key in keys if key in true}

    prover = Prover.of(np.arange(200), np.linspace(12, 2, 200), check)
    assert set(prover.best(None, np.array([0]), 20)) == true - {0, 90}
    assert set(prover.best(None, np.arange(12), 20)) == {14}
    assert asked == list(range(24))
    assert set(prover.best(np.arange(85, 200), np.array([]), 20)) == {90}
    assert (prover.trust([1], [7, 150]), prover.trust([], [1]), prover.trust([2, 3], [1])) == (1, 0.5, 0.75)


@pytest.mark.parametrize(("votes", "tried", "proven"), [(10, 12, {0}), (50, 60, {0, 40})])
def test_failures_end_the_search_for_proofs_early_only_among_weak_candidates(votes, tried, proven):
    asked = []

    def check(keys):
        asked.extend(keys)
        return {key: Proof(Crop(0, 0, 1, 1), 0.8) for key in keys if key in (0, 40, 90)}

    prover = Prover.of(np.arange(200), np.full(200, votes), check)
    assert set(prover.best(None, np.array([]), 20)) == proven and asked == list(range(tried))
