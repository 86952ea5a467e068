from playwright.sync_api import expect

from likelens.app.cli.serving import download
from tests.support.browser import back, check_access, open_search, reload, settle, shown, stored_search
from tests.support.pictures import jpeg


def test_words_are_weighed_and_steered_away_from(page, client):
    download("siglip2")  # or the first upload might wait for it past the client's patience
    photos = client.create_collection("default", "siglip2")
    for id in ("red-discs", "blue-discs", "green-discs", "red-bars"):
        photos.add(jpeg(1, *id.split("-")), id)
    open_search(page, photos, like="green-discs")
    away, weight = page.get_by_label("Steer away from"), page.get_by_label("Weight of the words")
    expect(weight).to_have_count(0)

    def send(control, key):
        before = page.url
        control.press(key)
        expect(page).not_to_have_url(before)
        settle(page)

    away.fill("blue")
    send(away, "Enter")
    expect(away).to_be_focused()
    assert shown(page)[0] == "red-discs"
    send(weight, "ArrowRight")
    expect(weight).to_be_focused()
    check_access(page)

    page.get_by_role("searchbox").fill("stripes")
    send(page.get_by_role("searchbox"), "Enter")
    reload(page)
    search = stored_search(page, photos)
    assert (search.text, search.options["unlike_text"], search.options["text_weight"]) == (
        "stripes",
        "blue",
        0.6,
    )
    back(page)
    back(page)
    expect(weight).to_have_value("0.5")
    expect(away).to_have_value("blue")
