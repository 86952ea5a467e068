"""Pages, and formats that a browser cannot show."""

from playwright.sync_api import expect

from tests.support.browser import click, go, shown, until
from tests.support.formats import pages
from tests.support.pictures import draw, write_files


def test_pages_show_their_numbers_and_any_can_be_the_query(page, photos, tmp_path):
    book = (
        write_files(tmp_path, {"book.pdf": pages([draw(seed) for seed in (31, 32, 33)], "PDF")}) / "book.pdf"
    )
    photos.add(book, "book", {"path": "book.pdf"})
    go(page, "/")
    expect(page.locator(".page-number:visible")).to_have_text(["p. 1", "p. 2", "p. 3"])
    with page.expect_file_chooser() as chooser:
        click(page.get_by_label("Search by picture"))
    chooser.value.set_files(book)
    page.get_by_label("Page of the file (1 to 3)").select_option("2")
    until(page, lambda: shown(page)[:1] == ["book~p2"])
    click(page.locator("button.query"))
    until(page, lambda: page.get_by_alt_text("Your picture").evaluate("it => it.naturalWidth > 0"))
    page.keyboard.press("Escape")
    click(page.get_by_label("Open book.pdf, page 2"))
    expect(page.get_by_role("heading", name="book.pdf, page 2")).to_be_visible()


def test_a_notice_stands_above_the_images_until_it_is_dismissed(page, photos):
    def with_notice(route):  # the server has the extra `heic`
        items = [
            each | {"notices": ["2 HEIC pictures were not imported. Get it with `make run EXTRAS=heic`."]}
            for each in route.fetch().json()["items"]
        ]
        route.fulfill(json={"items": items})

    page.route("**/v1/collections", with_notice)
    go(page, "/")
    expect(page.locator(".advice")).to_contain_text("make run EXTRAS=heic")
    click(page.locator(".advice").get_by_label("Dismiss"))
    page.reload()
    assert shown(page) and not page.locator(".advice").count()
