"""Back, slow answers, signing in as another, and outages."""

import signal

from playwright.sync_api import expect

from tests.support.browser import (
    back,
    choose_files,
    click,
    delayed,
    follow,
    go,
    ids_in,
    open_search,
    press,
    reload,
    settle,
    shown,
    stored_search,
    until,
    visit,
)
from tests.support.pictures import jpeg
from tests.support.service import ForkedServer


def test_back_closes_the_viewer_and_finds_a_search_as_it_was_left(page, points):
    open_search(page, points, like="0")
    address, marked = page.url, shown(page)[50]
    click(page.get_by_label(f"Relevant: {marked}", exact=True))
    for close in (back, lambda _: page.keyboard.press("Escape")):
        click(page.get_by_label(f"Open {marked}", exact=True))
        press(page, "Next")
        close(page)
        expect(page.get_by_role("dialog")).to_have_count(0)
        expect(page).to_have_url(address)

    click(page.get_by_label(f"Open {marked}", exact=True))
    before = shown(page), page.evaluate("scrollY")
    press(page, "Find similar")
    assert stored_search(page, points).like == [marked]
    back(page)
    assert (page.url, shown(page)[: len(before[0])], page.evaluate("scrollY")) == (address, *before)
    press(page, "Undo")
    assert not list(points.marks())

    click(page.get_by_label(f"Open {marked}", exact=True))
    reload(page)
    assert ids_in(page, ".viewer") == [marked]
    press(page, "Close")
    expect(page).to_have_url(address)


def test_back_keeps_an_uploads_whole_picture_and_a_slow_search_pulls_nobody_back(page, photos):
    go(page, "/")
    choose_files(page, "Search by picture", {"query.jpg": jpeg(50, size=(600, 400))})
    stored_search(page, photos)
    for name in ("Choose a region", "Region", "Search this region"):
        press(page, name)
    click(page.get_by_label("Find similar: red-0"))
    back(page)
    press(page, "Change the region")
    expect(page.locator(".canvas img")).to_have_js_property("naturalWidth", 600)
    expect(page.locator(".region")).to_be_visible()
    back(page)

    with delayed(page, "**/default/search") as calls:
        page.get_by_label("Find similar: red-1").click()
        until(page, lambda: calls)
        page.get_by_role("link", name="Lenses").click()
        expect(page.get_by_role("heading", name="Lenses")).to_be_visible()
    settle(page)
    assert "/lenses/" in page.url


def test_a_search_key_does_not_land_on_the_admins_last_view(browser, server, client, photos):
    client.create_collection("private")
    admin, searcher = (
        client.create_key("leaves", "admin"),
        client.create_key("arrives", collections=["default"]),
    )
    with visit(browser, server, admin.key) as page:
        go(page, "/#/keys/private")
        client.revoke_key(admin.id)
        page.get_by_label("Key", exact=True).fill(searcher.key)
        press(page, "Sign in")
        assert len(shown(page)) == 6


def test_a_hang_and_a_stop_are_shown_and_recovered_from(browser, tmp_path):
    with (
        ForkedServer(tmp_path / "log", "--no-worker", data_dir=tmp_path / "data") as server,
        visit(browser, server) as page,
    ):
        server.create()
        for at in range(3):
            server.upload(jpeg(at), f"image-{at}")
        server.http.post("/v1/admin/collections/c/retrain")
        go(page, "/#/jobs")
        server.process.send_signal(signal.SIGSTOP)
        expect(page.locator(".outage")).to_contain_text("does not answer")
        expect(page.get_by_role("row", name="Retraining")).to_contain_text("unknown")
        server.process.send_signal(signal.SIGCONT)
        expect(page.get_by_role("row", name="Retraining")).to_contain_text("queued")

        go(page, f"/#/search/c/{(search := server.search(like=['image-0'])['search_id'])}")
        uploader, late = page.context.new_page(), page.context.new_page()
        go(uploader, "/#/upload/c")
        with delayed(late, "**/thumbnail?*") as calls:
            late.goto("/", wait_until="commit")
            until(late, lambda: len(calls) == 3)
            server.kill()
        expect(late.get_by_text("No preview")).to_have_count(3)
        click(page.get_by_label("Relevant: image-1", exact=True))
        expect(page.locator(".outage")).to_contain_text("cannot be reached")
        follow(page, "Duplicates")
        expect(page.get_by_role("alert")).to_contain_text("could not be loaded")
        choose_files(uploader, "Choose pictures", {"a.jpg": jpeg(9)})
        expect(uploader.get_by_text("Waiting: 0 of 1 file stored")).to_be_visible()

        server.start_again()
        expect(page.get_by_text("No duplicates")).to_be_visible()
        expect(page.locator(".banner, .toast")).to_have_count(0)
        expect(uploader.get_by_text("1 of 1 file stored", exact=True)).to_be_visible()
        expect(late.locator(".tile img")).to_have_count(4)
        assert server.http.get(f"/v1/collections/c/searches/{search}").json()["relevant"] == ["image-1"]
