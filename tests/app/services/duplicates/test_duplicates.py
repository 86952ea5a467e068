import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from tests.support.drawings import saved, scene
from tests.support.library import imported, mark, sql
from tests.support.pictures import jpeg, write_files
from tests.support.service import C, ids, ok, refused


def groups(service):
    listed = ok(service.http.get(f"{C}/duplicates"))["groups"]
    return sorted(sorted(image["id"] for image in group["images"]) for group in listed)


def put(service, id, picture, metadata=None, scale=1, kind="JPEG", **options):
    data = saved(ImageOps.scale(picture, scale), kind, **options).getvalue()
    assert service.upload(data, id, metadata).is_success


def settle(service, keep, *delete):
    return service.http.post(f"{C}/duplicates/settle", json={"keep": keep, "delete": delete})


def dismiss(service, *images):
    ok(service.http.post(f"{C}/duplicates/dismiss", json={"ids": images}), 204)


def bill(number):
    page = Image.new("RGB", (930, 1315), "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(15)
    pen.rectangle((60, 60, 300, 140), "navy")
    pen.text((600, 90), f"Invoice {number}", "black", font)
    pen.text((60, 400), "Rent of the flat, with heating    950.00\n" * 6, "black", font)
    return page


def test_bills_that_differ_in_one_digit_are_neither_grouped_nor_collapsed(sqlite_service):
    service = sqlite_service
    service.create()
    for number in ("4113", "4118", "7250"):
        put(service, number, bill(number), kind="PNG")
    put(service, "copy", bill("4118"), scale=0.8, quality=60)
    put(service, "query", scene(1))
    assert groups(service) == [["4118", "copy"]]
    assert len(ids(service.search(like=["query"], collapse_copies=True))) == 3
    put(service, "tiny", bill("4118"), scale=0.1)  # which matches them all, and must not link them
    assert all(len({"4113", "4118", "7250"} & set(group)) == 1 for group in groups(service))


def test_shots_that_were_taken_at_different_times_are_no_copies(sqlite_service):
    sqlite_service.create()
    for id, second in {"first": 1, "second": 2}.items():
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"2024:06:01 12:00:0{second}"
        put(sqlite_service, id, scene(1), exif=exif)
    assert groups(sqlite_service) == []


def test_the_kept_image_gets_metadata_marks_pairs_and_searches(service):
    service.create()
    put(service, "big", scene(1), {"tags": ["a"], "title": "own"})
    put(service, "small", scene(1), {"tags": ["a", "b"], "title": "other", "stars": 5}, scale=0.6)
    put(service, "query", scene(2))
    relevant, by_copy = mark(service, "query", "small"), mark(service, "small", "query")
    pairs = {"file": b"first,second,similar\nsmall,query,0\nsmall,big,1\n"}
    ok(service.http.post("/v1/admin/collections/c/retrain/pairs", files=pairs), 202)
    dismiss(service, "small", "query")

    kept = ok(settle(service, "big", "small"))
    assert kept["metadata"] == {"tags": ["a", "b"], "title": "own", "stars": 5}
    assert ids(service.search(like=["query"], filter={"stars": 5})) == ["big"]
    assert (relevant(), by_copy(), groups(service)) == (["big"], ["query"], [])
    assert sorted(sql(service, "SELECT like_keys FROM searches")) == [("[1]",), ("[3]",)]
    assert sql(service, "SELECT first_key, second_key FROM pairs") == [(1, 3)]
    [dismissal] = ok(service.http.get(f"{C}/duplicates/dismissals"))["items"]
    assert {image["id"] for image in dismissal["images"]} == {"big", "query"}


@pytest.mark.parametrize("meanwhile", ["deleted", "replaced", "dismissed"])
def test_a_stale_settlement_deletes_nothing(sqlite_service, meanwhile):
    service = sqlite_service
    service.create()
    put(service, "big", scene(1))
    put(service, "small", scene(1), scale=0.6)
    assert groups(service) == [["big", "small"]]
    refused(settle(service, "big", "big", "small"), 422)
    if meanwhile == "deleted":
        ok(service.http.delete(f"{C}/images/big"), 204)
    elif meanwhile == "replaced":
        put(service, "big", scene(2))
    else:
        dismiss(service, "big", "small")
    refused(settle(service, "big", "small"), 409, "Nothing was deleted")
    ok(service.http.get(f"{C}/images/small"))


def test_images_that_were_dismissed_together_are_not_both_settled_away(sqlite_service):
    sqlite_service.create()
    for id in "abc":
        put(sqlite_service, id, scene(1))
    dismiss(sqlite_service, "b", "c")
    refused(settle(sqlite_service, "a", "b", "c"), 409, "dismissed")
    ok(settle(sqlite_service, "a", "b"))


def test_an_imported_copy_is_kept_only_while_its_file_is_there(sqlite_service, tmp_path):
    photos = write_files(tmp_path / "photos", {"a.jpg": 1})
    kept = imported(sqlite_service, photos)[1]["a.jpg"]
    ok(sqlite_service.upload(jpeg(1), "upload"), 201)
    (photos / "a.jpg").unlink()
    refused(settle(sqlite_service, kept, "upload"), 409, "cannot be read")
    assert "path" not in ok(settle(sqlite_service, "upload", kept))["metadata"]


def test_a_dismissal_holds_when_another_copy_arrives_and_can_be_undone(service):
    service.create()
    for id, scale in {"a": 1, "b": 0.8, "c": 0.6}.items():
        put(service, id, scene(1), scale=scale)
    dismiss(service, "a", "b", "c")
    dismiss(service, "a", "b", "c")
    put(service, "new", scene(1), scale=0.8)
    assert groups(service) == [["b", "new"]]
    dismiss(service, "b", "new")
    service.restart()
    assert groups(service) == []

    first = ok(service.http.get(f"{C}/duplicates/dismissals", params={"limit": 1}))
    second = ok(service.http.get(f"{C}/duplicates/dismissals", params={"cursor": first["next_cursor"]}))
    ok(service.http.post("/v1/collections", json={"name": "other"}), 201)
    assert sorted(len(each["images"]) for each in first["items"] + second["items"]) == [2, 3]
    for each in first["items"] + second["items"]:
        refused(service.http.delete(f"/v1/collections/other/duplicates/dismissals/{each['id']}"), 404)
        ok(service.http.delete(f"{C}/duplicates/dismissals/{each['id']}"), 204)
    assert groups(service) == [["a", "b", "c", "new"]]
