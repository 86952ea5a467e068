import io
import random
import struct
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from likelens.core.errors import BadInput, TooLarge, UnreadableImage
from likelens.core.images.decode import Crop, decode, open_picture
from likelens.core.images.limits import MAX_PAGES
from likelens.core.images.readers import webp
from likelens.core.images.readers.helpers import in_helper
from tests.support.drawings import scene
from tests.support.formats import dng, float24, pages, psd, tiff
from tests.support.pictures import saved

PHOTO = scene(0)
GREY = PHOTO.convert("L")
RGB, LUMA = np.asarray(PHOTO), np.asarray(GREY)
CMYK = np.asarray(PHOTO.convert("CMYK"))
LAB = np.asarray(PHOTO.convert("LAB"))
ITU_LAB = np.rint(np.dstack([LAB[..., 0], (LAB[..., 1:].view("i1") - [-85, -75]) / [170, 200] * 255]))
ITU_LAB = ITU_LAB.clip(0, 255).astype("u1")
SOLID = np.zeros_like(LUMA)
SOLID[40:200, 60:260] = 255
CUT_OUT = Image.composite(PHOTO, Image.new("RGB", PHOTO.size, "white"), Image.fromarray(SOLID))
INDEXED = PHOTO.quantize(64)
BLACK_AND_WHITE = GREY.convert("1", dither=Image.Dither.NONE)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
BGR_PROFILE = SRGB.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


def deep(samples, bits=16):
    return np.rint(samples * ((2**bits - 1) / 255)).astype("u2" if bits <= 16 else "u4")


def planar(samples):
    return np.ascontiguousarray(np.moveaxis(samples, 2, 0))


def gap(first, second):
    small = [
        np.asarray(each.convert("RGB").resize((80, 60), Image.Resampling.BOX)) for each in (first, second)
    ]
    return np.abs(small[0] - small[1].astype(float)).mean()


def read(data, side=256, crop=None, page=None):
    return decode(io.BytesIO(data), side, crop, page)


def pages_of(data):
    with open_picture(io.BytesIO(data)) as file:
        return [file.decode(64, page=page) for page in file.pages]


ALPHA = {"extrasamples": ["unassalpha"]}
PALETTE = np.zeros((3, 256), "u2")
PALETTE[:, :64] = np.reshape(INDEXED.getpalette()[:192], (64, 3)).T * 257
WHITE_CORNER = np.where(SOLID[..., None], deep(RGB), 65535).astype("u2")
KINDS = {
    "TIFF tiled": (lambda: tiff(RGB, tile=(48, 64), compression="lzw", predictor=True), PHOTO),
    "TIFF planar": (lambda: tiff(planar(RGB), photometric="rgb", rowsperstrip=7), PHOTO),
    "TIFF planar tiles": (lambda: tiff(planar(deep(RGB)), photometric="rgb", tile=(32, 32)), PHOTO),
    "BigTIFF": (lambda: tiff(deep(RGB), bigtiff=True, byteorder=">", compression="zstd"), PHOTO),
    "TIFF JPEG tiles": (lambda: tiff(RGB, compression="jpeg", tile=(64, 64)), PHOTO),
    "TIFF WebP": (lambda: tiff(RGB, compression="webp"), PHOTO),
    "TIFF JPEG 2000": (lambda: tiff(RGB, compression="jpeg2000"), PHOTO),
    "TIFF YCbCr": (lambda: saved(PHOTO.convert("YCbCr"), "TIFF"), PHOTO),
    "TIFF WhiteIsZero": (lambda: tiff(65535 - deep(LUMA), photometric="miniswhite"), GREY),
    "TIFF 10 in 16": (lambda: tiff(deep(LUMA, 10)), GREY),
    "TIFF colour 12 in 16": (lambda: tiff(deep(RGB, 12)), PHOTO),
    "TIFF 14 in 16": (lambda: tiff(deep(RGB, 14)), PHOTO),
    "TIFF dark": (lambda: tiff(deep(LUMA // 20)), Image.fromarray(LUMA // 20)),
    "TIFF dark 16": (lambda: tiff(deep(RGB / 5.5)), Image.fromarray((RGB / 5.5).astype("u1"))),
    "TIFF highlights": (lambda: tiff(np.where(RGB.max() > RGB, RGB / 255, 40), photometric="rgb"), PHOTO),
    "TIFF 24-bit floats": (lambda: float24(RGB / 255), PHOTO),
    "TIFF ITU Lab": (lambda: tiff(ITU_LAB, photometric="itulab"), PHOTO),
    "TIFF Lab fractions": (
        lambda: tiff(LAB / 256, photometric="cielab", extratags=[(341, "d", 1, 1.0)]),
        PHOTO,
    ),
    "TIFF packed 12": (lambda: tiff(deep(LUMA, 12), bitspersample=12), GREY),
    "TIFF 32": (lambda: tiff(deep(RGB, 32), photometric="rgb"), PHOTO),
    "TIFF half floats": (lambda: tiff((RGB / 255).astype("f2"), photometric="rgb"), PHOTO),
    "TIFF doubles": (lambda: tiff(LUMA / 255, compression="zlib", predictor=True), GREY),
    "TIFF signed": (lambda: tiff(LUMA.astype("i2") * 9 - 500), ImageOps.autocontrast(GREY)),
    "TIFF bands": (
        lambda: tiff(np.dstack([LUMA] * 5), photometric="minisblack", planarconfig="contig"),
        GREY,
    ),
    "TIFF bits": (lambda: tiff(~np.asarray(BLACK_AND_WHITE), photometric="miniswhite"), BLACK_AND_WHITE),
    "TIFF fax": (lambda: saved(BLACK_AND_WHITE, "TIFF", compression="group4"), BLACK_AND_WHITE),
    "TIFF palette": (lambda: tiff(INDEXED, photometric="palette", colormap=PALETTE), INDEXED),
    "TIFF CMYK 16": (lambda: tiff(deep(CMYK), photometric="separated"), PHOTO),
    "TIFF CMYK alpha": (
        lambda: tiff(np.dstack([CMYK, SOLID]), photometric="separated", planarconfig="contig", **ALPHA),
        CUT_OUT,
    ),
    "TIFF Lab 16": (lambda: tiff(LAB.astype("u2") << 8, photometric="cielab"), PHOTO),
    "TIFF ICC Lab": (lambda: tiff(LAB ^ np.uint8([0, 128, 128]), photometric="icclab"), PHOTO),
    "TIFF float alpha": (lambda: tiff(np.dstack([RGB, SOLID]) / 255, photometric="rgb", **ALPHA), CUT_OUT),
    "TIFF premultiplied": (
        lambda: tiff(np.dstack([RGB & SOLID[..., None], SOLID]), extrasamples=["assocalpha"]),
        CUT_OUT,
    ),
    "TIFF grey alpha": (lambda: tiff(deep(np.dstack([LUMA, SOLID])), **ALPHA), CUT_OUT.convert("L")),
    "TIFF spare channel": (lambda: tiff(np.dstack([RGB, SOLID]), extrasamples=["unspecified"]), PHOTO),
    "TIFF profile": (lambda: tiff(RGB[..., ::-1], iccprofile=BGR_PROFILE), PHOTO),
    "PNG 12 in 16": (lambda: imagecodecs.png_encode(deep(LUMA, 12)), GREY),
    "PNG colour 10 in 16": (lambda: imagecodecs.png_encode(deep(RGB, 10)), PHOTO),
    "JPEG2000": (lambda: saved(PHOTO, "JPEG2000", tile_size=(100, 100)), PHOTO),
    "JPEG2000 codestream": (lambda: saved(GREY, "JPEG2000", no_jp2=True), GREY),
    "JPEG2000 alpha": (lambda: saved(Image.fromarray(np.dstack([RGB, SOLID])), "JPEG2000"), CUT_OUT),
    "JPEG2000 16": (lambda: imagecodecs.jpeg2k_encode(WHITE_CORNER), CUT_OUT),
    "JPEG2000 16 lossy": (lambda: imagecodecs.jpeg2k_encode(WHITE_CORNER, 50, reversible=False), CUT_OUT),
    "JPEG2000 12": (lambda: imagecodecs.jpeg2k_encode(deep(LUMA, 12), bitspersample=12), GREY),
    "JPEG2000 12 in 16": (lambda: imagecodecs.jpeg2k_encode(deep(RGB, 12)), PHOTO),
    "JXL": (lambda: imagecodecs.jpegxl_encode(RGB, distance=1, effort=1), PHOTO),
    "JXL alpha": (lambda: imagecodecs.jpegxl_encode(np.dstack([RGB, SOLID]), effort=1), CUT_OUT),
    "JXL in linear light": (
        lambda: imagecodecs.jpegxl_encode(deep(255 * (RGB / 255) ** 2.2), effort=1),
        PHOTO,
    ),
    "JXL of a JPEG": (
        lambda: imagecodecs.jpegxl_encode_jpeg(
            saved(Image.fromarray(RGB[..., ::-1]), icc_profile=BGR_PROFILE, quality=95)
        ),
        PHOTO,
    ),
    "PSD": (lambda: psd(planar(RGB), 3), PHOTO),
    "PSD 16": (lambda: psd(planar(deep(RGB)), 3, packed=False), PHOTO),
    "PSD large format": (lambda: psd(LUMA[None], 1, version=2, layers=2), GREY),
    "PSD CMYK": (lambda: psd(planar(255 - CMYK), 4), PHOTO),
    "PSD Lab": (lambda: psd(planar(LAB ^ np.uint8([0, 128, 128])), 9), PHOTO),
    "PSD transparent": (lambda: psd(planar(np.dstack([RGB, SOLID])), 3, layers=-1), CUT_OUT),
    "PSD selection": (lambda: psd(planar(np.dstack([RGB, SOLID])), 3, layers=1), PHOTO),
    "JPEG unended": (lambda: saved(PHOTO, quality=95)[:-2], PHOTO),
    "JPEG unended, progressive": (lambda: saved(PHOTO, quality=95, progressive=True)[:-2], PHOTO),
    "JPEG unended, trailer": (lambda: saved(PHOTO, quality=95)[:-2] + b"\xff\xda\0\x08SEFT" * 9, PHOTO),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_looks_right_whole_shrunk_and_cropped_and_is_refused_when_cut(kind):
    write, expected = KINDS[kind]
    whole = read(data := write())
    assert (whole.width, whole.height, whole.page) == (320, 240, None) and whole.format in kind
    assert gap(whole.pixels, expected) < 2.5
    assert gap(read(data, 30).pixels, expected.convert("RGB").resize((40, 30), Image.Resampling.HAMMING)) < 10
    assert gap(read(data, 256, Crop(0.1, 0.5, 0.3, 0.4)).pixels, expected.crop((32, 120, 128, 216))) < 3.5
    with pytest.raises(UnreadableImage, match="damaged"):
        read(data[: len(data) * 3 // 5])


def test_damaged_files_give_a_picture_or_a_cause():
    chance = random.Random(0)
    kinds = ("TIFF tiled", "TIFF JPEG tiles", "JPEG2000", "JXL", "PSD")
    for whole in [dng(PHOTO), pages([PHOTO] * 2, "PDF"), *(KINDS[kind][0]() for kind in kinds)]:
        for _ in range(8):
            data = bytearray(whole)
            data[chance.randrange(4, 400)] = chance.randrange(256)
            try:
                assert read(data, 32).pixels.mode == "RGB"
            except BadInput as error:
                assert str(error).endswith(".")


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_that_lacks_more_than_its_end_marker_is_refused(options):
    data = saved(PHOTO, **options)
    for end in (len(data) - 40, data.rindex(b"\xff\xda"), data.rfind(b"\xff\xd3") % (len(data) - 99)):
        with pytest.raises(UnreadableImage):
            read(data[:end])


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_raw_is_developed_at_its_true_size_and_upright(orientation):
    stored = PHOTO.rotate({1: 0, 3: 180, 6: 90, 8: 270}[orientation], expand=True)
    picture = read(dng(stored, orientation))
    assert (picture.width, picture.height, picture.format, picture.camera) == (320, 240, "RAW", "Maker Model")
    assert picture.taken == "2020-01-02T03:04:05"
    assert np.corrcoef(np.asarray(picture.pixels).ravel(), RGB.ravel())[0, 1] > 0.9


def test_a_large_preview_stands_for_the_sensor_until_a_crop_needs_more():
    data = dng(PHOTO.resize((1280, 960)), preview=Image.new("RGB", (640, 480), "blue"))
    whole, part = read(data), read(data, 256, Crop(0, 0, 0.2, 0.2))
    assert (whole.width, whole.height) == (1280, 960)
    assert gap(whole.pixels, Image.new("RGB", (1, 1), "blue")) < 2 and part.pixels.size == (256, 192)
    assert gap(read(data[:-1_000]).pixels, whole.pixels) > 50  # only the preview is cut short
    with pytest.raises(UnreadableImage, match="damaged"):
        read(data[: len(data) // 2])


@pytest.mark.parametrize("kind", ["TIFF", "PDF"])
def test_pages_come_in_order_also_to_many_threads(kind):
    scenes = [scene(seed) for seed in range(3)]
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(pages_of, [data := pages(scenes, kind)] * 4):
            assert [(each.page, each.pages) for each in found] == [(1, 3), (2, 3), (3, 3)]
            assert all(gap(each.pixels, wanted) < 8 for each, wanted in zip(found, scenes, strict=True))
    assert gap(read(data, 96, Crop(0.1, 0.5, 0.3, 0.4), 2).pixels, scenes[1].crop((32, 120, 128, 216))) < 6
    with pytest.raises(BadInput, match="no page 4"):
        read(data, page=4)


def test_levels_thumbnails_and_masks_are_not_pages():
    half, quarter, other = PHOTO.reduce(2), PHOTO.reduce(4), scene(1)
    reduced, mask = {"subfiletype": 1}, (SOLID > 0, {"subfiletype": 4, "photometric": "mask"})
    for data in [
        tiff(PHOTO, (half, reduced), (quarter, reduced), mask),
        tiff((PHOTO, {"subifds": 2}), (half, reduced), (quarter, reduced)),
        tiff(PHOTO, half, quarter, tile=(32, 32)),
        tiff((quarter, reduced), PHOTO),
    ]:
        [picture] = pages_of(data)
        assert (picture.width, picture.page) == (320, None) and gap(picture.pixels, PHOTO) < 8
    assert [each.width for each in pages_of(tiff(PHOTO, (half, reduced), other.reduce(2), other))] == [
        320,
        160,
        320,
    ]


def test_a_webp_that_is_too_large_for_pillow_is_read_with_its_tags(monkeypatch):
    monkeypatch.setattr(webp, "MAX_DECODING_BYTES", 0)
    (exif := Image.Exif())[274] = 6
    stored = Image.fromarray(np.dstack([RGB[..., ::-1], SOLID])).rotate(90, expand=True)
    picture = read(saved(stored, "WEBP", lossless=True, method=0, exif=exif, icc_profile=BGR_PROFILE))
    assert picture.width == 320 and gap(picture.pixels, CUT_OUT) < 2.5


def test_pages_that_were_cut_off_are_not_passed_over():
    data = tiff(PHOTO, scene(1))
    with pytest.raises(UnreadableImage, match="ends before this page"):
        pages_of(data[: RGB.size + 300])


def test_too_many_pages_are_refused():
    with pytest.raises(TooLarge, match="2,000 pages"):
        pages_of(tiff(np.zeros((MAX_PAGES + 1, 2, 2), "u1"), photometric="minisblack"))


def test_a_master_is_read_in_bands_or_from_its_levels():
    tile = zlib.compress(np.full((1024, 1024), 200, "u1").tobytes())

    def master(side, *levels):
        with tifffile.TiffWriter(data := io.BytesIO()) as writer:
            tiles = iter([tile] * (side // 1024) ** 2)
            writer.write(tiles, shape=(side, side), dtype="u1", tile=(1024, 1024), compression="zlib")
            for level in levels:
                writer.write(level, subfiletype=1)
        return data.getvalue()

    assert read(master(12 * 1024)).pixels.getextrema() == ((200, 200),) * 3
    pyramid = master(32 * 1024, np.full((512, 512), 50, "u1"))
    assert (read(pyramid).width, read(pyramid).pixels.getpixel((9, 9))) == (32768, (50, 50, 50))
    assert read(pyramid, 256, Crop(0.5, 0.5, 0.01, 0.01)).pixels.getpixel((9, 9)) == (200, 200, 200)
    with pytest.raises(TooLarge, match="1,500 megapixels"):
        read(master(40 * 1024))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_decoder_cannot_take_more_memory_than_the_header_made_likely():
    data = tiff(RGB, compression="jpeg", rowsperstrip=240)
    with pytest.raises(TooLarge, match="1,024 MiB"):
        read(data.replace(struct.pack(">BHH", 8, 240, 320), struct.pack(">BHH", 8, 60_000, 60_000)))


@pytest.mark.parametrize(("function", "cause"), [("spin", "more than 0.5 seconds"), ("crash", "crashed")])
def test_a_decoder_that_hangs_or_crashes_ends_only_its_helper(function, cause):
    with in_helper(io.BytesIO(tiff(RGB, RGB)), 0.5) as call:
        with pytest.raises(Exception, match=cause):
            call(f"tests.support.misbehaving:{function}")
        assert call("likelens.core.images.readers.tiff:count_pages") == 2


def test_field_files(real_data):
    folder = real_data / "field-files"
    reference = Image.open(folder / "reference.png")
    for name in "no-end-marker.jpg lab16.tif cmyk-alpha.tif rgb-float32.tif master.jp2 layers.psd".split():  # noqa: SIM905
        assert gap(read((folder / name).read_bytes()).pixels, reference) < 2.5, name
    assert gap(read((folder / "twelve-bit.tif").read_bytes()).pixels, reference.convert("L")) < 2.5
    sizes = {
        "canon.dng": [(1224, 816)],
        "kodak.kdc": [(768, 512)],
        "bench-oriented.jxl": [(606, 500)],
        "five-pages.tif": [(224, 224)] * 5,
        "four-pages.pdf": [(2480, 3508)] * 4,
    }
    assert {
        name: [(p.width, p.height) for p in pages_of((folder / name).read_bytes())] for name in sizes
    } == sizes
    with pytest.raises(UnreadableImage, match="password"):
        read((folder / "password.pdf").read_bytes())
