"""Editing and selecting pictures, filters with counts, and uploads of folders."""

import re

from playwright.sync_api import expect

from tests.support.browser import (
    check_access,
    choose_files,
    click,
    download,
    export,
    follow,
    go,
    press,
    shown,
)
from tests.support.pictures import write_files


def test_an_edit_sends_only_what_changed_and_keeps_the_kinds_of_values(page, photos):
    photos.edit("red-0", {"year": "2019", "price": 5, "note": "two\r\nlines", "old": True})
    go(page, "/")
    click(page.get_by_label("Open red-0"))
    press(page, "Edit")
    photos.edit("red-0", {"colour": "set elsewhere"})
    page.get_by_label("Value of year").fill("2020")
    page.get_by_label("Value of price").fill("cheap")
    press(page, "Remove old")
    press(page, "Add a field")
    page.get_by_label("Name", exact=True).fill("tags")
    page.get_by_label("Value", exact=True).fill('["a", "b"]')
    page.get_by_label("Kind", exact=True).select_option("JSON")
    press(page, "Save")
    expect(page.locator(".sheet").get_by_role("alert")).to_contain_text("price takes a number")
    check_access(page)
    page.get_by_label("Value of price").fill("6.5")
    page.keyboard.press("Enter")
    expect(page.locator(".viewer")).to_contain_text("6.5")
    expected = {
        "colour": "set elsewhere",
        "year": "2020",
        "price": 6.5,
        "note": "two\r\nlines",
        "tags": ["a", "b"],
    }
    assert photos.image("red-0").metadata == expected
    press(page, "Edit")
    expect(page.get_by_label("Value of tags")).to_have_value("a, b")
    press(page, "Add a field")
    page.get_by_label("Name", exact=True).fill("keywords")
    page.get_by_label("Value", exact=True).fill("market, <b>fruit</b>,")
    press(page, "Save")
    expect(page.locator(".viewer .values").first.get_by_role("button")).to_have_text(
        ["market", "<b>fruit</b>"]
    )
    assert photos.image("red-0").metadata["keywords"] == ["market", "<b>fruit</b>"]


def test_many_pictures_are_selected_edited_exported_and_deleted(page, points):
    go(page, "/")
    press(page, "Select")
    click(page.get_by_label("Select 1", exact=True))
    page.get_by_label("Select 4", exact=True).click(modifiers=["Shift"])
    points.delete_images(["2"])
    expect(page.get_by_text("3 selected")).to_be_visible()
    press(page, "Edit")
    page.get_by_label("Name", exact=True).fill("kind")
    page.get_by_label("Value", exact=True).fill("7")
    press(page, "Save")
    assert [(row["id"], row["kind"]) for row in export(page, ".selection")] == [(id, "7") for id in "134"]
    press(page, "Delete")
    press(page.get_by_role("dialog"), "Delete")
    assert shown(page)[:3] == ["0", "5", "6"]

    press(page, "Select all")
    expect(page.get_by_text("236 selected")).to_be_visible()
    press(page, "Edit")
    page.get_by_label("Name", exact=True).fill("serial")
    page.get_by_label("Kind", exact=True).select_option("Remove")
    press(page, "Save")
    assert [field.name for field in points.facets().fields] == ["kind"]


def test_a_filter_offers_counts_hints_at_near_misses_and_takes_in_subfolders(page, photos):
    for id, path in {
        "red-0": "2024/a",
        "red-1": "2024/trip/b",
        "blue-0": "2024/trip/c",
        "blue-1": "2024-x/d",
    }.items():
        photos.edit(id, {"path": path})
    go(page, "/")
    for name in ("Filter", "folder 4", "2024 3"):
        press(page, name)
    expect(page.locator(".chip")).to_have_text("folder is 2024 or below")
    assert shown(page) == ["red-0", "red-1", "blue-0"]

    press(page, "Filter")
    page.get_by_label("Value").fill(" Red")
    for field, hint in (("Colour ", "Did you mean “colour”?"), ("colour", "Did you mean “red”?")):
        page.get_by_label("Field").fill(field)
        press(page, "Apply")
        expect(page.get_by_role("alert")).to_contain_text(hint)
    press(page, "red 2")
    expect(page.get_by_text("2 of 6 images")).to_be_visible()

    click(page.get_by_label("Open 2024/a"))
    photos.edit("red-0", {"colour": "green"})
    expect(page.locator(".tile")).to_have_count(1)
    press(page, "Next")
    expect(page.locator(".viewer")).to_have_attribute("data-id", "red-1")


def test_a_folder_goes_up_once_without_its_litter_and_every_refusal_is_listed(page, client, tmp_path):
    photos = client.create_collection("default")
    files = {"a.jpg": 1, "day/a.jpg": 2, ".Trashes/501/b.jpg": 3, "day/@eaDir/a.jpg/THUMB.jpg": 4}
    chosen = write_files(tmp_path / "card", files)
    go(page, "/#/upload/default")
    choose_files(page, "Choose a folder", chosen)
    expect(page.get_by_role("heading", name="2 of 2 files stored", exact=True)).to_be_visible()
    choose_files(
        page, "Choose a folder", write_files(chosen, {f"notes/{at}.txt": b"text" for at in range(201)})
    )
    expect(page.get_by_role("heading", name="2 of 203 files stored", exact=True)).to_be_visible()
    expect(page.get_by_text("2 already there")).to_be_visible()
    assert sorted(image.metadata["path"] for image in photos.images()) == ["card/a.jpg", "card/day/a.jpg"]
    press(page, "Show all 201")
    expect(page.locator("tbody tr")).to_have_count(201)
    assert len(download(page, "Save the list")) == 201


def test_imports_name_their_folders_and_can_prune(page, client, folder):
    photos = client.create_collection("default")
    write_files(folder, {"one/a.jpg": 1, "one/b.jpg": 2, "one/c.jpg": 3, "two/a.jpg": 1})
    for name in ("one", "two"):
        photos.import_folder(name).wait()
    go(page, "/#/duplicates/default")
    for name in ("one", "two"):
        expect(page.locator(".copy", has_text=f"In {folder}/{name}")).to_be_visible()

    (folder / "one/b.jpg").unlink()
    follow(page, "Collections")
    press(page, "Import into default")
    press(page, "one")
    for option in ("Prune", "Retry"):
        page.get_by_label(option).check()
    check_access(page)
    press(page, "Import")
    expect(page.get_by_role("row", name=f"Import of {folder}/one")).to_contain_text("1 removed")


def test_the_present_model_is_named_and_an_admin_can_turn_words_on(page, client):
    """The job would download a model, so its call ends at the network layer."""
    client.create_collection("default", "dinov2")
    asked = []
    page.route(
        "**/features", lambda route: asked.append(route.request.post_data_json) or route.fulfill(json={})
    )
    go(page, "/#/collections")
    press(page, "Features of default")
    expect(page.get_by_role("dialog")).to_contain_text("It has dinov2 now")
    for name in ("Cancel", "Turn on words in default", "Turn on words"):
        press(page, name)
    expect(page).to_have_url(re.compile("/jobs/"))
    assert asked == [{"features": "siglip2"}]
