import io
import re
import struct
import time

import numpy as np
import pillow_heif
import pytest
from imagecodecs import brotli_encode
from PIL import PngImagePlugin

from likelens.core.descriptions.embedded import read_embedded
from likelens.core.descriptions.sidecars import find_sidecars, read_sidecar
from likelens.core.errors import BadInput
from tests.support.descriptions import exif, iptc_resource, takeout, with_iptc, xmp
from tests.support.pictures import draw, saved

SAID = {"caption": "Märkte", "keywords": ["market", "fruit"], "rating": 4, "taken": "2015-06-07T08:09:10"}
PACKET = xmp(**SAID | {"taken": "2015-06-07T08:09:10.25+02:00"})
ARTIST = exif({315: "Ada"})
PICTURE = draw(1, size=(32, 32))


def read(data):
    return read_embedded(io.BytesIO(data))


def box(name, content):
    return struct.pack(">I", len(content) + 8) + name + content


def png(**texts):
    info = PngImagePlugin.PngInfo()
    for name, text in texts.items():
        info.add_itxt(name, text, zip=True)
    return saved(PICTURE, "PNG", pnginfo=info, exif=ARTIST)


def psd():
    resources = (
        iptc_resource((80, b"Ada")) + b"8BIM\x04\x24\x02ab\0" + struct.pack(">I", len(PACKET)) + PACKET
    )
    return b"8BPS\0\x01" + bytes(24) + struct.pack(">I", len(resources)) + resources


def heic():
    data = io.BytesIO()
    pillow_heif.from_pillow(PICTURE).save(data, xmp=PACKET, exif=ARTIST)
    return data.getvalue()


JXL = box(b"JXL ", b"\r\n\x87\n") + box(b"Exif", bytes(4) + ARTIST[6:])
JP2 = box(b"jP  ", b"\r\n\x87\n") + box(b"uuid", b"JpgTiffExif->JP2" + ARTIST[6:])
BY_ADA = xmp(**SAID, more="<dc:creator><rdf:Seq><rdf:li>Ada</rdf:li></rdf:Seq></dc:creator>")
FILES = {
    **{
        kind: lambda kind=kind: saved(PICTURE, kind, xmp=PACKET, exif=ARTIST)
        for kind in ("JPEG", "WEBP", "AVIF")
    },
    "PNG": lambda: png(**{"XML:com.adobe.xmp": PACKET.decode()}),
    "PNG of ImageMagick": lambda: png(**{"Raw profile type xmp": f"\nxmp\n {len(PACKET)}\n{PACKET.hex()}\n"}),
    "PNG of ExifTool": lambda: png(**{"Raw profile type xmp": f"\nXMP profile\n 1234\n{PACKET.hex()}\n"}),
    "TIFF": lambda: saved(PICTURE, "TIFF", tiffinfo={700: PACKET, 315: "Ada"}),
    "BigTIFF": lambda: saved(PICTURE, "TIFF", tiffinfo={700: PACKET, 315: "Ada"}, big_tiff=True),
    "GIF": lambda: saved(PICTURE, "GIF")[:-1] + b"!\xff\x0bXMP DataXMP" + BY_ADA + bytes(range(255, -1, -1)),
    "JPEG XL": lambda: JXL + box(b"brob", b"xml " + brotli_encode(PACKET)),
    "JPEG 2000": lambda: JP2 + box(b"uuid", bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + PACKET),
    "RAF": lambda: b"FUJIFILM".ljust(84) + struct.pack(">I", 88) + saved(PICTURE, xmp=PACKET, exif=ARTIST),
    "PDF": lambda: saved(PICTURE, "PDF", author="Ada", title=None) + b"%" + PACKET,
    "PSD": psd,
    "HEIC": heic,
}


@pytest.mark.parametrize("kind", FILES)
def test_each_format_gives_its_fields(kind):
    assert read(FILES[kind]()) == SAID | {"creator": "Ada"}


@pytest.mark.parametrize("kind", sorted(FILES.keys() - {"AVIF", "HEIC", "PDF"}))
def test_damage_anywhere_raises_nothing(kind):
    data, rng = np.frombuffer(FILES[kind](), np.uint8), np.random.default_rng(0)
    for _ in range(100):
        damaged = data[: rng.choice([len(data), rng.integers(20, len(data))])].copy()
        damaged[rng.integers(8, rng.choice([min(200, len(damaged)), len(damaged)]), 4)] = rng.choice(
            [0, 1, 255], 4
        )
        assert isinstance(read(damaged.tobytes()), dict)


def test_a_pdf_gives_the_xmp_that_its_catalogue_names_and_not_that_of_a_picture_within():
    def stream(number, caption):
        packet = re.sub(rb"application/pdf|pdf/1.3", b"", PACKET).replace("Märkte".encode(), caption)
        return b"\n%d 0 obj\n<<>>stream\n%b\nendstream endobj" % (number, packet)

    data = saved(PICTURE, "PDF") + b"\n1 0 obj\n<</Metadata 90 0 R /Type /Catalog>> endobj"
    assert read(data + stream(90, b"Own") + stream(190, b"Other"))["caption"] == "Own"


def test_xmp_outranks_iptc_which_outranks_exif_field_by_field():
    tags = {270: "From EXIF", 315: "Zoë".encode(), 40091: "Titré\0".encode("utf-16-le"), 18246: 2}
    block = exif(tags | {40094: "a;b\0".encode("utf-16-le")}, {36867: "2001:02:03 04:05:06"})
    expected = {
        "title": "Titré",
        "caption": "From EXIF",
        "keywords": ["a", "b"],
        "rating": 2,
        "creator": "Zoë",
    }
    expected["taken"] = "2001-02-03T04:05:06"
    assert read(saved(PICTURE, exif=block)) == expected
    records = (120, "Café".encode("cp1252")), (25, "東京".encode()), (25, b"x"), (55, b"20010203")
    expected |= {"caption": "Café", "keywords": ["東京", "x"]}  # the day alone says less than EXIF
    assert read(with_iptc(saved(PICTURE, exif=block), *records)) == expected
    all_three = with_iptc(saved(PICTURE, exif=block, xmp=xmp("From XMP", taken="1965")), *records)
    assert read(all_three) == expected | {"caption": "From XMP", "taken": "1965"}
    assert read(with_iptc(saved(PICTURE, exif=block, xmp=PACKET[:-90]), *records)) == expected


def test_what_no_person_wrote_about_this_picture_is_left_out():
    nested = "<xap:Pantry><rdf:Description><dc:title>Another</dc:title></rdf:Description></xap:Pantry>"
    block = exif({270: "OLYMPUS DIGITAL CAMERA  ", 315: "  "}, {37510: b"ASCII\0\0\0filter: 0; mode: 8"})
    assert read(saved(PICTURE, exif=block, xmp=xmp(rating="nan", taken="0000-00-00", more=nested))) == {}


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.xmp", lambda: b'<!DOCTYPE a [<!ENTITY e SYSTEM "a.txt"><!ENTITY f "&e;&e;">]><a>&f;</a>'),
        ("a.xmp", lambda: b"<a>" * 2_000_000),
        ("a.xmp", lambda: b'<a xmlns="%b">%b</a>' % (b"u" * 4_000_000, b"<b/>" * 100_000)),
        ("a.xmp", lambda: b'<?xml version="1.0" encoding="none"?><a/>'),
        ("a.xmp", lambda: bytes(9 << 20)),
        ("a.json", lambda: b"[" * 2_000_000),
    ],
)
def test_a_hostile_sidecar_is_refused_quickly(name, make):
    started = time.process_time()
    with pytest.raises(BadInput):
        read_sidecar(name.encode(), make(), b"a.jpg", {})
    assert time.process_time() - started < 3


def test_long_texts_are_cut():
    found = read_sidecar(b"a.xmp", xmp("é" * 100_000, map(str, range(9_000))), b"a.jpg", {})
    assert (len(found["caption"]), len(found["keywords"])) == (4_000, 200)


LONG = "Screenshot_20240101-101010_A Long Name Of An App"
NAMES = {
    "a.JPG": ["a.jpg.XMP", "A.xmp", "a.JPG.json"],
    "a.cr2": ["A.xmp"],
    "b.jpg": ["b.jpg.supplemental-metadata.json"],
    "b(1).jpg": ["b.jpg.supplemental-metadata(1).json"],
    "b(2).jpg": [],
    "b-edited.jpg": ["b.jpg.supplemental-metadata.json"],
    "b-edited(1).jpg": ["b.jpg.supplemental-metadata(1).json"],
    "b(1)-bearbeitet.jpg": ["b.jpg.supplemental-metadata(1).json"],
    "c(1).jpg": ["c(1).jpg.suppl.json"],
    "d.jpg": ["d.jpg..json"],
    "e(1).jpg": ["e.jpg(1).json"],
    "f.png": ["f.json"],
    "g.heic": ["g.heic.json"],
    "g-edited.jpg": ["g.heic.json"],
    "Cafe\u0301.jpg": ["CAFÉ.xmp"],
    f"{LONG}.jpg": [f"{LONG[:46]}.json", f"{LONG[:46]}(1).json"],
    f"{LONG[:47]}(1).jpg": [f"{LONG[:46]}(1).json"],
    f"{'x' * 43}.jpeg": [f"{'x' * 43}.jp.json"],
    "other/a.JPG": [],
}


def test_sidecars_are_found_by_all_their_names():
    paths = {name.encode() for file, sidecars in NAMES.items() for name in (file, *sidecars)}
    found = {
        file.decode(): [each.decode() for each in sidecars] for file, sidecars in find_sidecars(paths).items()
    }
    assert found == {file: sidecars for file, sidecars in NAMES.items() if sidecars}


def test_takeout_gives_its_time_unless_the_picture_has_it_by_its_own_clock():
    def said(data, picture="a.jpg", **embedded):
        return read_sidecar(b"a.json", data, picture.encode(), embedded)

    assert said(takeout("a.jpg", "Hi")) == {"caption": "Hi", "taken": "2010-06-01T12:00:00"}
    assert said(takeout("a.jpg"), taken="2010-06-01T17:30:00") == {}
    assert said(takeout("a.jpg"), taken="2020-01-01T12:00:00") == {"taken": "2010-06-01T12:00:00"}
    assert said(takeout("a.jpg", [], "1e999")) == said(b'{"description": "A mask"}') == said(b"[]") == {}
    assert said(takeout(f"{LONG} 1.jpg", "Hi"), f"{LONG} 2.jpg") == {}
    assert said(takeout(f"{LONG} 1.jpg", "Hi"), f"{LONG[:47]}.jpg")["caption"] == "Hi"
