"""Tags in the page: saving a search, sharpening, reviewing, albums, and tags on a picture."""

from playwright.sync_api import expect

from tests.support.browser import (
    MARKUP,
    back,
    check_access,
    click,
    follow,
    go,
    ids_in,
    open_search,
    press,
    reload,
    settle,
    shown,
)


def test_a_search_becomes_a_tag_that_is_sharpened_and_reviewed(page, points):
    results = open_search(page, points, like=["0", "4"])
    press(page, "Save as tag")
    page.get_by_label("Name").fill(MARKUP)
    press(page, "Save")
    expect(page.locator(".callout")).to_contain_text("more, between")
    click(page.get_by_role("link", name="Sharpen"))
    asked = ids_in(page, ".questions li")
    page.keyboard.press("y")
    page.keyboard.press("n")
    press(page, "No to the rest")
    stored = points.search_info(results.search_id)
    assert (stored.relevant, sorted(stored.irrelevant)) == (asked[:1], sorted(asked[1:]))
    press(page, "Next images")
    assert not set(asked) & set(ids_in(page, ".questions li"))

    follow(page, "Tags")
    expect(page.locator(".saved")).to_contain_text("1 relevant, 19 irrelevant")
    press(page, "New tag")
    page.get_by_label("Start from").select_option("kind")
    settle(page)
    page.locator("[name=value]").select_option("1")
    press(page, "Create")
    assert points.tag("1").relevant == 60
    follow(page, "Tags")
    check_access(page)
    press(page, "Review several")
    for box in page.locator("dialog [type=checkbox]").all():
        box.check()
    press(page, "Review")
    reload(page)
    page.keyboard.press("1")
    check_access(page)
    first = ids_in(page, ".questions li")[0]
    assert [(tag.name, tag.applies) for tag in points.tags_of(first)] == [("1", True), (MARKUP, False)]
    skipped = ids_in(page, ".questions li")
    press(page, "Next images")
    assert len({*skipped, *ids_in(page, ".questions li")}) == 40


def test_a_selection_becomes_an_album_that_shows_on_its_pictures_and_filters(page, photos):
    go(page, "/#/browse/default")
    press(page, "Select")
    for id in ("red-0", "blue-1"):
        press(page, f"Select {id}")
    press(page, "Tag")
    page.get_by_label("Name").fill("to print")
    press(page, "Save")
    press(page, "Done")
    press(page, "Open red-0")
    press(page.locator(".on-image"), "to print")
    assert shown(page) == ["red-0", "blue-1"]
    press(page, "Open blue-1")
    press(page, "It is to print")
    back(page)
    assert shown(page) == ["red-0"]

    follow(page, "Tags")
    press(page, "Delete to print")
    press(page, "Delete")
    assert photos.tags() == []
