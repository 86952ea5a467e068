"""The docs' widget, as printed, on a second origin, with a key from the Keys view."""

import re
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser import go

GUIDE = (Path(__file__).parents[3] / "docs/guide/widget.md").read_text()


@contextmanager
def site(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as served:
        threading.Thread(target=served.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{served.server_port}"
        served.shutdown()


def test_the_widget_shows_pictures_on_the_keys_site_alone(browser, server, page, photos, client, tmp_path):
    with site(tmp_path) as shop, site(tmp_path) as stranger, browser.new_context() as window:
        go(page, "#/keys")
        page.get_by_role("button", name="New key").click()
        page.get_by_label("Role").select_option("public")
        for label, text in {
            "Name": "shop",
            "Sites": shop,
            "Fields": "colour",
            "Filter": '{"colour": "red"}',
        }.items():
            page.get_by_role("textbox", name=label).first.fill(text)
        page.get_by_role("button", name="Create").click()
        key = page.get_by_label("The new key").input_value()
        page.keyboard.press("Escape")
        page.get_by_role("button", name="Let it teach").click()
        page.get_by_role("dialog").get_by_role("button", name="Let it teach").click()
        expect(page.get_by_text("public, teaches")).to_be_visible()

        [widget] = re.findall(r"```html\n(.*?)```", GUIDE, re.DOTALL)
        widget = widget.replace("https://photos.example.org", server.url).replace("PUBLIC_KEY", key)
        (tmp_path / "index.html").write_text(widget.replace("PRODUCT_ID", "red-0"))
        tab = window.new_page()
        tab.goto(shop)
        expect(tab.get_by_role("img")).to_have_count(2)
        shown = tab.evaluate(
            "Promise.all([...document.images].map((each) => each.decode().then(() => each.alt)))"
        )
        assert sorted(shown) == ["red-1", "red-2"]
        with tab.expect_event("pageerror") as failure:
            tab.goto(stranger)
        assert "Failed to fetch" in failure.value.message
    client.revoke_key(client.keys()[-1].id)
