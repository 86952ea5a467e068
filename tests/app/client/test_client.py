"""The Python API, which must behave the same on a data folder and against a server."""

import base64
import io
import os
from datetime import date

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image

import likelens
from likelens import Upload
from tests.support.pictures import draw, jpeg, saved, write_files
from tests.support.service import ADMIN_KEY


def test_from_a_picture_through_feedback_to_results(client, tmp_path):
    photos = client.create_collection("default")
    colours = ["red", "blue"] * 18
    outcomes = photos.add_many(
        Upload(jpeg(at, colour), str(at), {"colour": colour}) for at, colour in enumerate(colours)
    )
    assert [outcome.status for outcome in outcomes] == [201] * 36
    picture = draw(99, "red")
    picture.save(path := tmp_path / "query.png")
    results = photos.search(path, k=36)
    for same in (str(path), path.read_bytes(), io.BytesIO(path.read_bytes()), picture):
        assert photos.search(same, k=36).ids == results.ids
    assert photos.search(path, crop=(0, 0, 0.5, 0.5))[0].score != results[0].score

    red, blue = ([r for r in results if r.metadata["colour"] == colour] for colour in ("red", "blue"))
    better = results.feedback(relevant=red[:3], irrelevant=blue[0], k=5, explain=True)
    assert [r.metadata["colour"] for r in better] == ["red"] * 5
    assert sum(part["part"] for part in better[0].explanation["groups"]) == pytest.approx(
        better[0].score, abs=1e-3
    )
    assert sum(better.learned["groups"].values()) == pytest.approx(1)
    assert [r.id for r in better.all()] == photos.resume(results.search_id).ids
    assert len(list(better.all())) == 32

    offered = better.feedback(unmark=blue[0].id, suggest=2).suggestions
    assert len(offered) == 2 and not set(offered.ids) & {r.id for r in red[:3]}
    assert {mark.image_id for mark in photos.marks()} == {r.id for r in red[:3]}
    assert photos.delete_marks(search_id=results.search_id) == 3


def test_images_under_awkward_ids_and_in_a_notebook(client):
    photos, awkward = client.create_collection("default"), "a/../b?c#<i>%20/thumbnail"
    photos.add(jpeg(1), awkward, {"day": date(2024, 7, 1), "old": 1})
    good, bad = photos.add_many([jpeg(1), b"no picture"])
    assert (good.error, bad.status) == (None, 422)
    assert photos.edit(awkward, {"old": None}).metadata == {"day": "2024-07-01"}
    assert photos.original(awkward) == jpeg(1)
    assert sum(map(len, photos.image(awkward, vector=True).features.values())) == photos.info().dimensions

    html = photos.search(like=good.id)[:1]._repr_html_()
    assert base64.b64encode(photos.thumbnail(awkward)).decode() in html
    assert "&lt;i&gt;" in html and "<i>" not in html and ADMIN_KEY not in html

    [group] = photos.duplicates()
    assert group.exact and {image.id for image in group.images} == {awkward, good.id}
    photos.dismiss_duplicates(group.images)
    assert list(photos.duplicates()) == []
    photos.delete_images(awkward)
    assert [image.id for image in photos.images()] == [good.id]
    with pytest.raises(likelens.BadRequest):
        client.delete_collection("..")


def test_a_pillow_image_keeps_its_orientation_in_any_mode(client):
    photos, exif = client.create_collection("default"), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for mode in ("RGB", "CMYK"):
        sideways = Image.open(io.BytesIO(saved(draw(1, size=(96, 72)).convert(mode), exif=exif)))
        assert photos.add(sideways).file["width"] == 72


def test_vectors_pages_and_lenses(client, tmp_path):
    rng, kinds = np.random.default_rng(0), np.arange(620) % 4
    vectors = np.c_[np.eye(4)[kinds], rng.normal(size=(620, 12))].astype(np.float32)
    points = client.create_collection("points", "vectors", dimensions=16)
    points.put_vectors(map(str, range(620)), vectors, ({"kind": kind} for kind in kinds))
    assert [image.id for image in points.images()] == list(map(str, range(620)))
    assert len(list(points.images({"kind": 1}))) == 155
    results = points.search(vector=vectors[7], k=3)
    assert results[0].id == "7" and "<img" not in results._repr_html_()
    with pytest.raises(ValueError, match="2 ids, 620 vectors"):
        points.put_vectors(["a", "b"], vectors)

    assert points.retrain("kinds", field="kind").wait(60)["went_live"]
    assert points.lenses()[1].versions[0].version == 1
    assert points.roll_back("kinds").live == 0
    (pairs := tmp_path / "pairs.csv").write_text("first,second,similar\n0,4,1\n0,1,0\n")
    assert not points.retrain_from_pairs(pairs).wait(60)["went_live"]
    points.delete_lens("kinds")
    assert [(lens.name, lens.pairs) for lens in points.lenses()] == [("default", 2)]


def test_jobs_report_progress_and_failure(client, tmp_path):
    photos, shares = client.create_collection("default", "classic"), []
    folder = write_files(tmp_path / "trip", {"a.jpg": 1, "b.jpg": 2})
    job = photos.import_folder(folder)
    assert job.wait(60, progress=shares.append)["added"] == 2 and client.jobs() == [client.job(job.id).info()]
    assert shares == sorted(shares) and shares[-1] == 1
    (folder / "a.jpg").unlink()
    with pytest.raises(likelens.JobFailed, match="cannot be read"):
        photos.change_features("shape").wait(60)
    assert client.create_collection("default", exist_ok=True).info().count == 2


def test_imported_images_have_their_labels_and_name_their_files(client, tmp_path):
    photos = client.collection()
    first, second = (write_files(tmp_path / str(seed), {"IMG_1.jpg": seed, "x.jpg": 9}) for seed in (1, 2))
    (labels := tmp_path / "labels.csv").write_text("path,kind\nIMG_1.jpg,cat\nnone.jpg,dog\n")
    at_once = photos.sync_folder(first, labels=labels, exclude=["x.*"])
    as_job = photos.import_folder(second, labels=labels, exclude=["x.*"]).wait(60)
    assert at_once | {"folder": str(second)} == as_job
    assert (as_job["added"], as_job["labels"]["matched"], len(as_job["labels"]["unmatched"])) == (1, 1, 1)
    photos.add(jpeg(3), "uploaded")
    files = [str(first / "IMG_1.jpg"), str(second / "IMG_1.jpg")]
    assert [image.source for image in photos.images()] == [*files, None]
    found = photos.search(files[1], filter={"kind": "cat"}).to_pandas()
    assert list(found["source"]) == files[::-1] and list(found["path"]) == ["IMG_1.jpg"] * 2


def test_keys(client):
    key = client.create_key("reader", collections=("a",))
    assert key.key not in repr(key) and key.key not in str(client.keys())
    client.revoke_key(key.id)
    listed = client.keys()[-1]
    assert (listed.id, listed.collections) == (key.id, ["a"]) and listed.revoked


def test_errors_have_the_same_class_and_status(client, tmp_path):
    photos, points = (
        client.create_collection("default"),
        client.create_collection("v", "vectors", dimensions=2),
    )
    photos.add(jpeg(1), "a")
    for call, error, status, words in [
        (lambda: client.create_collection("default"), likelens.Conflict, 409, "already"),
        (
            lambda: client.create_collection("default", "shape", exist_ok=True),
            likelens.Conflict,
            409,
            "already",
        ),
        (lambda: client.collection("nowhere").info(), likelens.NotFound, 404, "nowhere"),
        (lambda: client.collection("a b").info(), likelens.BadRequest, 422, "name: String should match"),
        (lambda: client.job("none").wait(), likelens.NotFound, 404, "no job"),
        (lambda: client.jobs(0), likelens.BadRequest, 422, "limit"),
        (lambda: client.create_key("k", "boss"), likelens.BadRequest, 422, "^role"),
        (lambda: photos.search(b"text"), likelens.BadRequest, 422, "not a picture"),
        (lambda: photos.search(like="a", k=0), likelens.BadRequest, 422, "^k: "),
        (lambda: photos.search(like="a", kk=1), likelens.BadRequest, 422, "^kk: "),
        (lambda: photos.search(like="a", filter={"x": {"near": 1}}), likelens.BadRequest, 422, "near"),
        (lambda: photos.search(text="a dog"), likelens.Conflict, 409, "siglip"),
        (lambda: photos.resume("none"), likelens.NotFound, 404, "no search"),
        (lambda: photos.image(""), likelens.BadRequest, 422, "id"),
        (lambda: photos.edit("a", {"x": "y" * 70_000}), likelens.BadRequest, 413, "limit"),
        (lambda: photos.edit("a", {"x": float("nan")}), likelens.BadRequest, 422, "finite"),
        (lambda: photos.delete_marks(), likelens.BadRequest, 422, "which marks"),
        (lambda: photos.import_folder(tmp_path / "none"), likelens.NotFound, 404, "no folder"),
        (
            lambda: photos.import_folder(tmp_path, labels=tmp_path / "no.csv"),
            likelens.NotFound,
            404,
            "no file",
        ),
        (lambda: photos.sync_folder(tmp_path, exclude="*.png"), likelens.BadRequest, 422, "exclude"),
        (lambda: photos.sync_folder(tmp_path, prun=True), likelens.BadRequest, 422, "prun"),
        (lambda: photos.put_vectors(["a"], [[1, 2]]), likelens.Conflict, 409, "upload pictures"),
        (lambda: points.put_vectors(["a"], [[1, 2, 3]]), likelens.BadRequest, 422, "3 dimensions"),
        (lambda: points.put_vectors("ab", [[1, 2], [1]]), likelens.BadRequest, 422, "differ in length"),
        (lambda: points.put_vectors(["a"], [["1", "2"]]), likelens.BadRequest, 422, "rows of numbers"),
        (lambda: points.put_vectors(["a"], [[1, np.nan]]), likelens.BadRequest, 422, "'a' holds NaN"),
        (lambda: points.search(vector=np.array([1, np.nan])), likelens.BadRequest, 422, "finite"),
    ]:
        with pytest.raises(error, match=words) as caught:
            call()
        assert (caught.value.status, caught.value.detail) == (status, str(caught.value))


def test_data_frames_keep_fields_that_are_named_like_their_columns(client):
    points = client.create_collection("points", "vectors", dimensions=2)
    assert list(points.images().to_pandas().columns) == ["id"] and "relevant" in points.marks().to_pandas()
    fields = pd.DataFrame(
        {"id": [7, 8], "score": [0.5, None], "metadata.id": ["x", "y"], "source": ["s", "t"]}
    )
    points.put_vectors(["a", "b"], pd.Series(list(np.eye(2))), fields)
    assert points.image("b").metadata == {"id": 8, "metadata.id": "y", "source": "t"}
    results = points.search(vector=[1, 0], k=np.int64(1))
    assert results.to_pandas().to_dict("records") == [
        {"id": "a", "score": results[0].score, "source": "s"}
        | {"metadata.metadata.id": 7, "metadata.score": 0.5, "metadata.id": "x"}
    ]
    frame, images = results.all().to_pandas(), points.images()
    assert next(images).id == "a" and list(images.to_pandas()["id"]) == list(frame["id"]) == ["a", "b"]
    assert [image.id for image in images] == ["b"]
    results.feedback(relevant=frame[frame["source"] == "t"])
    assert points.search(like=frame.iloc[0], unlike=None).ids == ["b"]
    assert points.marks(lens=None).to_pandas()[["image_id", "relevant"]].values.tolist() == [["b", True]]


def test_vectors_come_back_bit_for_bit(client, tmp_path):
    matrix = np.random.default_rng(0).normal(size=(2_300, 5)).astype(np.float32)
    matrix[0, :2] = -0.0, 1e-42
    ids, points = [f"é/{row}" for row in range(2_300)], client.create_collection("p", "vectors", dimensions=5)
    assert points.vectors()[0] == [] and points.vectors()[1].shape == (0, 5)
    assert points.put_vectors([], []).added == 0
    metadata = [
        {"odd": row % 2, "text": "x" * 5_000 * (row < 1_000)} for row in range(2_300)
    ]  # over a form's limit
    assert points.put_vectors(ids, np.asfortranarray(matrix), metadata).added == 2_300
    for filter, rows in ((None, slice(None)), ({"odd": 1}, slice(1, None, 2))):
        found, vectors = points.vectors(filter)
        assert (
            found == ids[rows] and vectors.dtype == np.float32 and vectors.tobytes() == matrix[rows].tobytes()
        )

    np.save(tmp_path / "v.npy", matrix[:3])
    (tmp_path / "ids.txt").write_text("é/0\nx\ny\n")
    assert points.load_vectors(tmp_path / "v.npy", tmp_path / "ids.txt") == {
        "added": 2,
        "replaced": 1,
        "notes": [],
    }
    np.save(tmp_path / "v.npy", [[1.0], [np.inf]])
    with pytest.raises(likelens.BadRequest, match="infinity"):
        client.collection("new").load_vectors(tmp_path / "v.npy")
    assert [each.name for each in client.collections()] == ["p"]


def test_a_file_name_that_is_not_utf8_is_escaped_only_in_json(client, tmp_path):
    folder = write_files(tmp_path / "photos", {os.fsdecode(b"caf\xe9.jpg"): 1})
    photos = client.collection()
    photos.sync_folder(folder)
    results, escaped = photos.search(jpeg(1)), f"{folder}/caf\\xe9.jpg"
    expected = str(next(folder.iterdir())) if client.me().id == "local" else escaped
    assert results[0].source == next(photos.images()).source == results.to_pandas().source[0] == expected
    assert results.to_dict()["results"][0]["source"] == escaped
    assert results.to_dict()["next_cursor"] is None


def test_an_empty_id_gets_a_random_one(client):
    assert len(client.create_collection("default").add(jpeg(1), "").id) == 20
