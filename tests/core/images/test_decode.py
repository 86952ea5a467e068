import csv
import io
import struct
import subprocess
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from tempfile import SpooledTemporaryFile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageDraw
from PIL.ExifTags import IFD, Base

from likelens.core.errors import BadInput, TooLarge, UnreadableImage
from likelens.core.images.budget import Budget
from likelens.core.images.decode import Crop, decode, thumbnail
from likelens.core.images.shrink import shrink
from likelens.core.images.srgb import resizable
from tests.support.drawings import saved, scene

PHOTO = scene(0)
Turn = Image.Transpose
STORED_AS = {
    2: Turn.FLIP_LEFT_RIGHT,
    3: Turn.ROTATE_180,
    4: Turn.FLIP_TOP_BOTTOM,
    5: Turn.TRANSPOSE,
    6: Turn.ROTATE_90,
    7: Turn.TRANSVERSE,
    8: Turn.ROTATE_270,
}


def gap(first, second):
    small = [
        np.asarray(one.convert("RGB").resize((60, 80), Image.Resampling.BOX), float)
        for one in (first, second)
    ]
    return np.abs(small[0] - small[1]).mean()


def tags(values):
    exif = Image.Exif()
    exif.update(values)
    return exif


def run(code, *arguments):
    return subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True
    ).stdout


def test_every_ordinary_way_of_saving_a_photo(real_data):
    folder = real_data / "image-forms"
    for row in csv.DictReader((folder / "expected.csv").read_text().splitlines()):
        file = io.BytesIO((folder / row["file"]).read_bytes())
        if row["expected"] == "refuse":
            with pytest.raises(UnreadableImage):
                decode(file, 256)
        else:
            picture = decode(file, 256)
            assert picture.width < picture.height, row["file"]
            assert gap(picture.pixels, Image.open(folder / row["expected"])) <= float(row["tolerance"]), row[
                "file"
            ]


def test_camera_files(real_data):
    found = {
        path.name: decode(io.BytesIO(path.read_bytes()), 256) for path in (real_data / "camera").iterdir()
    }
    assert {min(picture.pixels.size) for picture in found.values()} == {247, 252, 256}  # two at an eighth
    phone = found["iphone_hdr_NO.jpg"]
    assert (phone.width, phone.camera, phone.taken) == (3264, "Apple iPhone 6", "2015-04-10T20:12:23")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_and_crop(kind, orientation):
    stored = PHOTO.transpose(STORED_AS[orientation]) if orientation > 1 else PHOTO
    file = saved(
        stored,
        kind,
        exif=tags({Base.Orientation: orientation}),
        **({} if kind == "TIFF" else {"quality": 95}),
    )
    whole, part = decode(file, 256), decode(file, 256, Crop(0.1, 0.5, 0.3, 0.4))
    assert (whole.width, whole.height, whole.format) == (320, 240, kind)
    assert gap(Image.open(io.BytesIO(thumbnail(whole))), PHOTO) < 4
    assert part.pixels.size == (96, 96)
    assert gap(part.pixels, PHOTO.crop((32, 120, 128, 216))) < 4


def test_a_small_crop_of_a_big_jpeg_keeps_its_resolution():
    big = Image.new("RGB", (3200, 2400))
    big.paste(PHOTO, (1600, 1200))
    part = decode(saved(big, "JPEG", quality=95), 256, Crop(0.5, 0.5, 0.1, 0.1))
    assert part.pixels.size == PHOTO.size
    assert gap(part.pixels, PHOTO) < 2


@pytest.mark.parametrize("box", [(0, 0, 0, 1), (0.5, 0, 0.6, 1), (-0.1, 0, 0.5, 1), (0, float("nan"), 1, 1)])
def test_a_crop_must_lie_in_the_picture(box):
    with pytest.raises(BadInput, match="fractions"):
        Crop(*box)


@given(
    st.sampled_from([(1, 1), (1, 3000), (5000, 2), (37, 53), (900, 700)]),
    st.sampled_from(["JPEG", "PNG"]),
    st.floats(0, 0.999),
    st.floats(1e-6, 1),
)
def test_any_shape_and_crop_gives_bounded_pixels(size, kind, start, share):
    length = share * (1 - start)
    picture = decode(saved(Image.new("RGB", size, "red"), kind), 64, Crop(start, start, length, length))
    assert (picture.width, picture.height) == size
    assert 1 <= min(picture.pixels.size) <= 64 and max(picture.pixels.size) <= 256
    assert gap(Image.open(io.BytesIO(thumbnail(picture))), Image.new("RGB", (1, 1), "red")) < 2


def test_time_and_camera_are_read_and_nothing_else_is_passed_on():
    exif = tags({Base.Make: "NIKON CORPORATION", Base.Model: "NIKON D70\0junk"})
    exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = "2021:03:04 05:06:07"
    exif.get_ifd(IFD.GPSInfo).update({1: "N", 2: (48.0, 51.0, 30.0)})
    picture = decode(saved(scene(0, (1600, 400)), "JPEG", exif=exif, comment="private"), 256)
    assert (picture.taken, picture.camera, picture.media_type) == (
        "2021-03-04T05:06:07",
        "NIKON D70",
        "image/jpeg",
    )
    small = Image.open(io.BytesIO(thumbnail(picture)))
    assert small.size == (384, 96)
    assert not picture.pixels.info and not small.getexif() and "comment" not in small.info


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damaged_tags_do_not_fail_the_image():
    exif = tags({Base.Make: "Maker", Base.Model: "A long model name", Base.Orientation: 1})
    exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = "0000:00:00 00:00:00"
    whole = exif.tobytes()
    for length in range(7, len(whole) + 1, 3):
        picture = decode(saved(PHOTO, "JPEG", exif=whole[:length]), 256)
        assert gap(picture.pixels, PHOTO) < 4 and picture.taken is None


@pytest.mark.parametrize(("ink", "ground"), [("black", "white"), ("white", "black")])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_shape_on_transparency_stays_visible(mode, ink, ground):
    clear, expected = Image.new("RGBA", (400, 400), (0, 0, 0, 0)), Image.new("RGB", (400, 400), ground)
    for picture in (clear, expected):
        ImageDraw.Draw(picture).ellipse((50, 50, 300, 300), ink)
    assert gap(decode(saved(clear.convert(mode)), 256).pixels, expected) < 2


@pytest.mark.parametrize(
    ("dtype", "top", "kind"),
    [
        ("<u2", 65535, "PNG"),
        (">u2", 65535, "TIFF"),
        ("f4", 1, "TIFF"),
        ("f4", 4000, "TIFF"),
        ("i4", 10**6, "TIFF"),
    ],
)
def test_deep_grey_matches_eight_bits(dtype, top, kind):
    ramp = np.tile(np.arange(256), (20, 1))
    picture = decode(saved(Image.fromarray((ramp * (top / 255)).astype(dtype)), kind), 256)
    assert np.array_equal(np.asarray(picture.pixels)[..., 1], ramp)


def test_colour_spaces():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_and_blue_swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    files = [
        saved(Image.merge("RGB", PHOTO.split()[::-1]), icc_profile=red_and_blue_swapped),
        saved(PHOTO, icc_profile=b"not a profile"),
        saved(PHOTO.convert("CMYK"), "JPEG", quality=95),
        saved(PHOTO.convert("LAB"), "TIFF"),
    ]
    assert [gap(decode(file, 256).pixels, PHOTO) < 2 for file in files] == [True] * 4


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "AVIF"])
def test_half_a_file_is_refused(kind):
    whole = saved(PHOTO, kind).getvalue()
    assert decode(io.BytesIO(whole), 256).media_type == f"image/{kind.lower()}"
    with pytest.raises(UnreadableImage, match="damaged"):
        decode(io.BytesIO(whole[: len(whole) // 2]), 256)


def test_other_files_are_refused_with_the_cause():
    for file, cause in [
        (io.BytesIO(), "empty"),
        (io.BytesIO(b"<html>"), "JPEG, PNG"),
        (saved(PHOTO, "EPS"), "JPEG"),
    ]:
        with pytest.raises(UnreadableImage, match=cause):
            decode(file, 256)


def test_a_file_that_is_spooled_in_memory_needs_no_disk(tmp_path):
    with SpooledTemporaryFile(1 << 20, dir=tmp_path / "missing") as file:
        PHOTO.save(data := io.BytesIO(), "JPEG")
        file.write(data.getvalue())
        assert decode(file, 32).width == PHOTO.width


def test_heic_with_and_without_its_extra(tmp_path):
    pillow_heif = pytest.importorskip("pillow_heif")
    pillow_heif.from_pillow(PHOTO).save(tmp_path / "a.heic", quality=90)
    with (tmp_path / "a.heic").open("rb") as file:
        assert gap(decode(file, 256).pixels, PHOTO) < 3
    without = """
import sys
sys.modules["pillow_heif"] = None
from likelens.core.images.decode import UnreadableImage, decode
try:
    decode(open(sys.argv[1], "rb"), 256)
except UnreadableImage as error:
    print(error)
"""
    assert "likelens[heic]" in run(without, tmp_path / "a.heic")


@pytest.mark.parametrize("side", [12_000, 20_000, 100_000])
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_too_many_pixels_are_refused_from_the_header_alone(side):
    png = bytearray(saved(PHOTO).getvalue())
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with pytest.raises(TooLarge, match="120 for other formats"):
        decode(io.BytesIO(png), 256)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize(
    ("mode", "size", "kind", "threads", "most_megabytes"),
    [("L", (16320, 12240), "JPEG", 1, 120), ("RGBA", (7000, 6000), "PNG", 6, 600)],
)
def test_big_pictures_need_little_memory(tmp_path, mode, size, kind, threads, most_megabytes):
    Image.new(mode, size, "white").save(tmp_path / "big", kind, compress_level=1)
    code = """
import sys
from concurrent.futures import ThreadPoolExecutor
from tempfile import SpooledTemporaryFile
from likelens.core.images.decode import decode
files = [open(sys.argv[1], "rb") for _ in range(int(sys.argv[2]))]
pictures = list(ThreadPoolExecutor(len(files)).map(lambda file: decode(file, 256), files))
print(pictures[0].width, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    width, peak_kilobytes = map(int, run(code, tmp_path / "big", str(threads)).split())
    assert width == size[0]
    assert peak_kilobytes < most_megabytes * 1024


def blank_webp(side):
    """A valid lossless WebP, in which a pixel takes no bits."""
    data = bytearray(saved(Image.new("RGB", (1, 1)), "WEBP", lossless=True).getvalue())
    data[21:25] = struct.pack("<I", (side - 1) * (1 + 2**14))
    return data


def enlarged(kind, side, **options):
    """A file whose header announces a square with this side."""
    data = saved(Image.new("RGB", (123, 123)), kind, **options).getvalue()
    code = {"JPEG": ">HH", "AVIF": ">II", "WEBP": "<HH", "TIFF": "<I"}[kind]
    old, new = (struct.pack(code, *[each] * (len(code) - 1)) for each in (123, side))
    return data.replace(old, new)


@pytest.mark.parametrize(
    "data",
    [
        blank_webp(10_900),
        enlarged("WEBP", 12_000),
        enlarged("JPEG", 14_000, progressive=True),
        enlarged("JPEG", 14_000).replace(
            b"\xff\xda\0\x0c\x03\x01\0\x02\x11\x03\x11", b"\xff\xda\0\x08\x01\x01\0"
        ),
        enlarged("AVIF", 8_000),
        enlarged("TIFF", 10_000, compression="tiff_deflate"),
    ],
    ids=[
        "lossless WebP",
        "WebP",
        "progressive JPEG",
        "JPEG with a scan a colour",
        "AVIF",
        "TIFF of one strip",
    ],
)
def test_what_would_exceed_the_memory_budget_is_refused_from_its_header(data):
    with pytest.raises(TooLarge, match="MiB of memory"):
        decode(io.BytesIO(data), 256)


@pytest.mark.skipif(sys.platform != "linux", reason="reads and limits the address space")
def test_running_out_of_memory_is_not_called_damage(tmp_path):
    (tmp_path / "webp").write_bytes(blank_webp(4_000))
    Image.new("L", (6_000, 6_000)).save(tmp_path / "jpeg", "JPEG", progressive=True)
    code = """
import resource, sys
from PIL import Image
from likelens.core.images.decode import decode
decode(open(sys.argv[1], "rb"), 8)
used = int(open("/proc/self/status").read().split("VmSize:")[1].split()[0]) * 1024
resource.setrlimit(resource.RLIMIT_AS, (used + 40 * 2**20, -1))
for file in sys.argv[1:]:
    try:
        decode(open(file, "rb"), 256)
    except Exception as error:
        print(type(error).__name__)
"""
    assert run(code, tmp_path / "jpeg", tmp_path / "webp").split() == ["MemoryError"] * 2


@pytest.mark.parametrize("mode", ["P", "CMYK", "RGBA"])
def test_shrinking_by_tiles_gives_the_pixels_of_shrinking_at_once(mode):
    picture, box = scene(0, (1500, 1100)).convert(mode), (7, 13, 1490, 1001)
    at_once = resizable(picture, None).crop(box).resize((96, 64), Image.Resampling.HAMMING, reducing_gap=2)
    assert shrink(picture, box, (96, 64)).tobytes() == at_once.tobytes()


def test_the_budget_runs_jobs_together_only_while_they_fit():
    budget, entered = Budget(1000), threading.Event()

    def job(size):
        with budget.take(size):
            entered.set()

    with ThreadPoolExecutor() as pool:
        with budget.take(600):
            pool.submit(job, 400).result(timeout=30)
            entered.clear()
            oversized = pool.submit(job, 5000)
            assert not entered.wait(0.05)
            pool.submit(job, 10).result(timeout=30)
        oversized.result(timeout=30)
