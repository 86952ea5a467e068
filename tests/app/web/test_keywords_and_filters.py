from playwright.sync_api import expect

from tests.support.browser import check_access, click, go, press, reload, shown


def type_in(page, words):
    page.get_by_role("searchbox").fill(words)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name=words)).to_be_visible()


def test_the_search_field_finds_keywords_and_shows_where(page, photos):
    photos.edit("blue-1", {"title": "<b>Harbour</b> of Ålesund", "number": "INV-2019.0042/b"})
    go(page, "/")
    type_in(page, "alesund")
    reload(page)
    expect(page.get_by_role("searchbox")).to_have_value("alesund")
    expect(page.locator(".tile .matched")).to_have_text(["title <b>Harbour</b> of Ålesund"])
    check_access(page)
    click(page.locator(".tile .yes"))
    expect(page.locator(".tile")).to_have_count(6)

    page.get_by_label("Find similar: red-0").click()
    expect(page.get_by_role("heading", name="Similar")).to_be_visible()
    type_in(page, "INV-2019.0042/b")
    assert shown(page)[0] == "blue-1" and len(shown(page)) == 5
    page.get_by_label("Open blue-1").click()
    expect(page.get_by_role("dialog")).to_contain_text("Your keywords")


def test_the_filter_form_offers_alternatives_ids_dates_and_nested_fields(page, photos):
    def add(field, test, value, join=None):
        press(page, "Filter")
        page.get_by_label("Field").fill(field)
        page.get_by_label("Test").select_option(test)
        page.get_by_label("Value").fill(value)
        if join:
            page.get_by_label("Combine").select_option(join)
        press(page, "Apply")

    photos.edit("blue-1", {"maker": {"name": "Dvořák"}})
    go(page, "/")
    add("maker.name", "contains", "dvorak")
    expect(page.locator(".tile")).to_have_count(1)
    add("$id", "is", "red-2", "or")
    expect(page.locator(".tile")).to_have_count(2)
    add("$added", "is at least", "yesterday")
    expect(page.get_by_role("dialog")).to_contain_text("is no time")
    page.get_by_label("Value").fill("2020-01")
    press(page, "Apply")
    expect(page.locator(".chip")).to_have_text(
        ["maker.name contains dvorak, or id is red-2", "date added is at least 2020-01"]
    )
    page.get_by_label("Remove the filter: maker.name").click()
    expect(page.locator(".tile")).to_have_count(6)
