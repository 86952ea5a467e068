"""Real Chromium on the page of a real server."""

import csv
import os
import re
import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.service import ADMIN_KEY, PATIENCE, bearer, eventually

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_PATIENCE = 1_000 * PATIENCE
INSTRUMENTS = """{
    window.callsUnderWay = 0;
    const counted = (work) => function (...given) {
        window.callsUnderWay++;
        return work.apply(this, given).finally(() => window.callsUnderWay--);
    };
    window.fetch = counted(window.fetch.bind(window));
    Response.prototype.text = counted(Response.prototype.text);
}"""
COME_TO_REST = """async () => {
    const ends = (animation) => animation.effect.getComputedTiming().endTime !== Infinity;
    const isBusy = () => window.callsUnderWay || document.getAnimations().some(ends)
        || document.querySelector(".held, [aria-busy], main[inert]") || !document.querySelector("#app h1");
    for (let calm = 0, start = Date.now(); calm < 3; calm = isBusy() ? 0 : calm + 1) {
        if (Date.now() - start > 5000) return false;
        await new Promise((resolve) => setTimeout(resolve, 12));
    }
    return true;
}"""
BACK = """() => new Promise((resolve) => {
    addEventListener("hashchange", () => resolve(), { once: true });
    history.back();
})"""

MARKUP = "<img src=x onerror=alert(1)>"
FORMULA = '=HYPERLINK("x","y")'
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}


def require_program(advice, *names):
    path = next(filter(None, map(shutil.which, names)), None)
    if not path:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{names[0]} is not on PATH; try: {advice}")
    return path


@contextmanager
def chromium():
    """Prefer the headless shell: it is the same engine without a browser's own windows, at half the cost."""
    names = ("chromium-headless-shell", "chromium", "chromium-browser")
    path = require_program("apt-get install chromium-headless-shell", *names)
    expect.set_options(timeout=_PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


@contextmanager
def visit(browser, server, key=ADMIN_KEY, **options):
    """A tab, signed in unless `key` is None.

    In any tab of its window, an uncaught error, a breach of the policy or a call to another host fails the test.
    """
    options = {"viewport": {"width": 1200, "height": 700}, "reduced_motion": "reduce", **options}
    context = browser.new_context(base_url=f"{server.url}/", **options)
    context.set_default_timeout(_PATIENCE)
    context.add_init_script(INSTRUMENTS)
    if key:
        assert context.request.post("v1/session", headers=bearer(key)).status == 204
    faults, own = [], (f"{server.url}/", "blob:", "data:")

    def on_dialog(dialog):
        if dialog.type != "beforeunload":
            faults.append(dialog.message)
        dialog.accept()

    context.on("weberror", lambda event: faults.append(event.error.stack or event.error.message))
    context.on("dialog", on_dialog)
    context.on(
        "console", lambda line: re.search("Content.Security.Policy", line.text) and faults.append(line.text)
    )
    page = context.new_page()
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    try:
        yield page
    finally:
        context.close()
        assert not faults


def settle(page):
    """Wait until the page has drawn every answer, and everything in it takes clicks and keys."""
    eventually(lambda: page.evaluate(COME_TO_REST), pause=0)


def catch_up(page):
    """Have the page read the service's state, as it does when the user comes back to it, and draw that."""
    page.evaluate("dispatchEvent(new Event('focus'))")
    settle(page)


def go(page, address):
    page.goto(address)
    settle(page)


def reload(page):
    page.reload()
    settle(page)


def back(page):
    """Press the browser's Back."""
    page.evaluate(BACK)
    settle(page)


def click(control):
    settle(control.page)
    control.click()
    settle(control.page)


def press(scope, name):
    click(scope.get_by_role("button", name=name, exact=True))


def follow(page, name):
    """Go to a view by the navigation."""
    click(page.locator("nav").get_by_role("link", name=name, exact=True))


def middle(control):
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def ids_in(page, selector):
    return page.locator(selector).evaluate_all("all => all.map(each => each.dataset.id)")


def shown(page):
    """The ids in the grid."""
    settle(page)
    return ids_in(page, ".tile")


def open_search(page, collection, **query):
    results = collection.search(**query)
    go(page, f"/#/search/{collection.name}/{results.search_id}")
    expect(page.locator(".panel")).to_be_visible()
    return results


def stored_search(page, collection):
    """The search that the page shows, as the service has it."""
    expect(page.locator(".panel")).to_be_visible()
    settle(page)
    return collection.search_info(re.search(r"/search/\w+/(\w+)", page.url)[1])


def choose_files(page, button, files):
    """`files` go from name to bytes, or are a folder."""
    with page.expect_file_chooser() as chooser:
        press(page, button)
    if isinstance(files, dict):
        files = [{"name": name, "mimeType": "image/jpeg", "buffer": data} for name, data in files.items()]
    chooser.value.set_files(files)


@contextmanager
def delayed(page, pattern):
    """Keep the calls that match on their way until the block ends, as a slow link would. Yields a list of them."""
    waiting = []
    page.route(pattern, lambda route: waiting.append(route))
    yield waiting
    for route in waiting:
        route.continue_()
    page.unroute(pattern)


def until(page, condition):
    """Do what `eventually` does, and meanwhile handle the browser's events."""
    return eventually(lambda: page.evaluate("0") or condition())


def export(page, within=None):
    """Press Export, in the page or in a part of it, and return the rows of the CSV file."""
    press(page.locator(within) if within else page, "Export")
    return download(page, "Download")


def download(page, button):
    """Press a button, and return the rows of the CSV file that it saves."""
    with page.expect_download() as saved:
        press(page, button)
    with saved.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def check_access(page):
    """No serious findings of axe, and nothing wider than the window."""
    settle(page)
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    found = page.evaluate(
        "axe.run({resultTypes: ['violations'], preload: false}).then(all => all.violations)"
    )
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert not [(each["id"], [node["html"] for node in each["nodes"][:3]]) for each in serious]
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
