"""Faults that users of other image search tools have reported, each as a small input with the right result."""

import io
import os
import struct
import zlib

import numpy as np
import onnx
import pytest
from PIL import Image, ImageCms, ImageDraw

from likelens.app.services.imports import reading
from tests.support.library import imported, mark, spy, trained
from tests.support.pictures import draw, jpeg, saved, write_files
from tests.support.service import C, Service, ids, ok, refused

OTHERS = {f"other{seed}.jpg": seed for seed in range(6)}


@pytest.fixture
def photos(tmp_path):
    return tmp_path / "photos"


def nearest(service, found, path, count=1):
    paths = {id: name for name, id in found.items()}
    return {paths[id] for id in ids(service.search(like=[found[path]], k=count))}


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_every_orientation_is_one_picture_and_cut_off_tags_still_import(sqlite_service, photos):
    upright, turn, files = draw(20, size=(320, 240)), Image.Transpose, {}
    stored_as = [
        None,
        turn.FLIP_LEFT_RIGHT,
        turn.ROTATE_180,
        turn.FLIP_TOP_BOTTOM,
        turn.TRANSPOSE,
        turn.ROTATE_90,
        turn.TRANSVERSE,
        turn.ROTATE_270,
    ]
    for orientation, way in enumerate(stored_as, 1):
        exif = Image.Exif()
        exif[0x0112] = orientation
        files[f"{orientation}.jpg"] = saved(upright if way is None else upright.transpose(way), exif=exif)
    cut = {"cut.jpg": saved(draw(21), exif=exif.tobytes()[:-9])}
    counts, found = imported(sqlite_service, write_files(photos, files | cut | OTHERS))
    assert counts == {"added": 15}
    [group] = ok(sqlite_service.http.get(f"{C}/duplicates"))["groups"]
    assert {image["metadata"]["path"] for image in group["images"]} == set(files)
    for path in files:
        small = Image.open(io.BytesIO(sqlite_service.http.get(f"{C}/images/{found[path]}/thumbnail").content))
        assert np.abs(np.asarray(small, float) - np.asarray(upright)).mean() < 6


def test_shapes_on_transparency_are_nearest_their_copies_on_white(sqlite_service, photos):
    files = {}
    for ground, colour in (("clear", (0, 0, 0, 0)), ("white", "white")):
        circle, cross = (Image.new("RGBA", (200, 200), colour) for _ in range(2))
        ImageDraw.Draw(circle).ellipse((40, 40, 160, 160), "black")
        for bar in ((90, 20, 110, 180), (20, 90, 180, 110)):
            ImageDraw.Draw(cross).rectangle(bar, "black")
        files |= {f"circle-{ground}.png": saved(circle, "PNG"), f"cross-{ground}.png": saved(cross, "PNG")}
    _, found = imported(sqlite_service, write_files(photos, files | OTHERS))
    for shape in ("circle", "cross"):
        assert nearest(sqlite_service, found, f"{shape}-clear.png") == {f"{shape}-white.png"}


def test_sixteen_bit_grey_matches_eight(sqlite_service, photos):
    ramp = np.tile(np.arange(256), (100, 1))
    files = {
        "8.png": saved(Image.fromarray(ramp.astype("u1")), "PNG"),
        "16.png": saved(Image.fromarray((257 * ramp).astype("<u2")), "PNG"),
        "16.tif": saved(Image.fromarray((257 * ramp).astype(">u2")), "TIFF"),
    }
    _, found = imported(sqlite_service, write_files(photos, files | OTHERS))
    results = sqlite_service.search(like=[found["8.png"]], k=2)["results"]
    assert {r["metadata"]["path"]: round(r["score"], 3) for r in results} == {"16.png": 1, "16.tif": 1}


def test_one_picture_in_three_colour_spaces(sqlite_service, photos):
    picture, srgb = draw(7, "red", size=(200, 150)), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
    wide = bytearray(srgb.tobytes())
    prophoto = {b"rXYZ": (0.7977, 0.2880, 0), b"gXYZ": (0.1352, 0.7119, 0), b"bXYZ": (0.0313, 0.0001, 0.8249)}
    for tag, primary in prophoto.items():
        [place] = struct.unpack_from(">I", wide, wide.index(tag) + 4)
        struct.pack_into(">3i", wide, place + 8, *(round(65536 * value) for value in primary))
    in_wide = ImageCms.profileToProfile(picture, srgb, io.BytesIO(wide))
    files = {
        "srgb.jpg": saved(picture, quality=98),
        "cmyk.jpg": saved(picture.convert("CMYK"), quality=98),
        "wide.jpg": saved(in_wide, quality=98, icc_profile=bytes(wide)),
    }
    decoy = {"wide-without-its-profile.jpg": saved(in_wide, quality=98)}
    _, found = imported(sqlite_service, write_files(photos, files | decoy | OTHERS))
    for path in files:
        assert nearest(sqlite_service, found, path, 2) == set(files) - {path}


def test_bad_files_are_named_and_good_ones_keep_their_own_paths(service, photos):
    header = bytearray(saved(Image.new("1", (8, 8)), "PNG"))
    struct.pack_into(">II", header, 16, 100_000, 100_000)
    struct.pack_into(">I", header, 29, zlib.crc32(header[12:29]))
    good = {"1-red.jpg": jpeg(1, "red"), "3-blue.jpg": jpeg(1, "blue"), "5-green.jpg": jpeg(1, "green")}
    bad = {"2-cut.jpg": jpeg(1, size=(400, 300))[:3_000], "4-empty.jpg": b"", "6-huge.png": bytes(header)}
    counts, found = imported(service, write_files(photos, good | bad))
    assert (counts["added"], service.count(), set(found)) == (3, 3, set(good))
    for entry, path, cause in zip(counts["skipped"], bad, ("truncated", "empty", "megapixels"), strict=True):
        assert entry["path"] == path and cause in entry["reason"]
    for path, data in good.items():
        best = ok(service.http.post(f"{C}/search/upload", files={"file": data}))["results"][0]
        assert (best["metadata"]["path"], best["score"]) == (path, pytest.approx(1, abs=1e-4))


def test_names_that_are_not_utf8_or_are_decomposed(service, photos):
    write_files(photos, {os.fsdecode(b"caf\xe9.jpg"): 1, "e\u0301te\u0301.jpg": 2})
    counts, found = imported(service, photos)
    assert (counts, set(found)) == ({"added": 2}, {"caf\ufffd.jpg", "\u00e9t\u00e9.jpg"})
    assert service.http.get(f"{C}/images/{found[min(found)]}/original").content == jpeg(1)
    assert imported(service, photos) == ({"unchanged": 2}, found)
    (photos / "e\u0301te\u0301.jpg").rename(photos / "\u00e9t\u00e9.jpg")
    assert imported(service, photos)[1] == found


def test_system_and_hidden_files_are_left_out(sqlite_service, photos):
    write_files(
        photos, {"a.jpg": 1, "._a.jpg": b"\0\5\26\7", ".Trashes/b.jpg": 2, "@eaDir/a.jpg/small.jpg": 1}
    )
    counts, found = imported(sqlite_service, photos)
    assert (counts, list(found)) == ({"added": 1}, ["a.jpg"])


def test_link_loops_and_dangling_links_do_not_hang_the_scan(sqlite_service, photos):
    write_files(photos, {"1.jpg": 1, "sub/2.jpg": 2, "../beside.jpg": 3})
    for link, target in {"sub/up": "..", "out": "..", "lost.jpg": "nowhere", "self": "self"}.items():
        (photos / link).symlink_to(target)
    counts, found = imported(sqlite_service, photos)
    assert set(found) == {"1.jpg", "sub/2.jpg"}
    assert [entry["path"] for entry in counts["skipped"]] == ["lost.jpg", "self"]


def test_files_with_one_stem_are_different_images(sqlite_service, photos):
    files = {"a/1.jpg": jpeg(1), "b/1.jpg": jpeg(2), "a/1.PNG": saved(draw(3), "PNG")}
    _, found = imported(sqlite_service, write_files(photos, files))
    assert {
        path: sqlite_service.http.get(f"{C}/images/{id}/original").content for path, id in found.items()
    } == files


@pytest.mark.parametrize("renamed", ["photos/trip", "photos"])
def test_a_renamed_folder_keeps_ids_and_marks(service, photos, renamed, monkeypatch):
    _, before = imported(service, write_files(photos, {"trip/1.jpg": 1, "trip/2.jpg": 2}))
    relevant = mark(service, before["trip/1.jpg"], before["trip/2.jpg"])
    extracted = spy(monkeypatch, reading, "read_pages")
    (photos.parent / renamed).rename(photos.parent / f"{renamed} 2020")
    counts, after = imported(service, photos if photos.exists() else photos.with_name("photos 2020"))
    assert (counts, list(after.values()), extracted) == ({"moved": 2}, list(before.values()), [])
    assert relevant() == [before["trip/2.jpg"]]
    assert service.http.get(f"{C}/images/{before['trip/1.jpg']}/original").content == jpeg(1)


def test_a_drive_that_goes_offline_and_returns_costs_nothing(service, photos, monkeypatch):
    _, found = imported(service, write_files(photos, OTHERS))
    opened = spy(monkeypatch, reading, "open_within")
    away = photos.rename(photos.with_name("away"))
    photos.mkdir()
    assert imported(service, photos) == ({"missing": 6}, found)
    assert service.http.get(f"{C}/images/{found['other0.jpg']}/thumbnail").status_code == 200
    away.replace(photos)
    assert (imported(service, photos), opened) == (({"unchanged": 6}, found), [])


def test_tied_scores_are_paged_once_each_across_a_retraining(sqlite_service):
    trained(sqlite_service)
    ok(sqlite_service.http.post("/v1/admin/collections/c/lenses/default/rollback"))
    sqlite_service.put({f"tie{n}": [1] * 12 for n in range(25)}, lambda id: {"tied": True})
    page = sqlite_service.search(like=["0"], k=10, filter={"tied": True})
    seen = ids(page)
    assert sqlite_service.job("retrain")["result"]["went_live"]
    while page["next_cursor"]:
        page = sqlite_service.search(cursor=page["next_cursor"])
        seen += ids(page)
    assert sorted(seen) == sorted(f"tie{n}" for n in range(25))


def test_another_model_of_the_same_size_is_never_mixed_in(tmp_path, photos):
    def install(pooling):
        graph = f"(float[n, 3, 8, 8] x) => (float[n, 3, 1, 1] y) {{ y = Global{pooling}Pool(x) }}"
        onnx.save(
            onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> m {graph}'), tmp_path / "m.onnx"
        )

    install("Average")
    service = Service(
        data_dir=tmp_path / "data", model_dir=tmp_path, import_roots=[write_files(photos, OTHERS)]
    )
    try:
        service.create("onnx:m")
        for seed in range(2):
            ok(service.upload(jpeg(seed), str(seed)), 201)
        install("Max")
        service.restart()
        refused(service.upload(jpeg(2)), 409, "Put the model back")
        refused(service.http.post(f"{C}/search/upload", files={"file": jpeg(2)}), 409, "Put the model back")
        assert service.job("import", folder=".")["state"] == "failed"
        assert ids(service.search(like=["0"])) == ["1"]
        assert service.job("features", features="onnx:m")["state"] == "done"
        best = ok(service.http.post(f"{C}/search/upload", files={"file": jpeg(1)}))["results"][0]
        assert (best["id"], best["score"]) == ("1", pytest.approx(1, abs=1e-4))
    finally:
        service.stop()
