"""Real Chromium on the page of a real server."""

import os
import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.service import ADMIN_KEY, PATIENCE, bearer, eventually

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_PATIENCE = 1_000 * PATIENCE
_COUNT_CALLS = """{
    window.callsUnderWay = 0;
    const counted = (work) => function (...given) {
        window.callsUnderWay++;
        return work.apply(this, given).finally(() => window.callsUnderWay--);
    };
    window.fetch = counted(window.fetch);
    Response.prototype.text = counted(Response.prototype.text);
}"""
_IS_AT_REST = """async () => {
    const ends = (animation) => animation.effect.getComputedTiming().endTime !== Infinity;
    for (let frame = 0; frame < 2; frame++) {
        await new Promise(requestAnimationFrame);
        if (window.callsUnderWay || document.getAnimations().some(ends)) return false;
    }
    return true;
}"""

MARKUP = "<img src=x onerror=alert(1)>"
FORMULA = '=HYPERLINK("x","y")'


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("Chromium is not on PATH; on Debian: apt-get install chromium")
    expect.set_options(timeout=_PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


@contextmanager
def visit(browser, server, key=ADMIN_KEY, **options):
    """A tab, signed in unless `key` is None. Script errors, broken policy and calls elsewhere fail the test."""
    options = {"viewport": {"width": 1200, "height": 700}, "reduced_motion": "reduce", **options}
    context = browser.new_context(base_url=server.url, **options)
    context.set_default_timeout(_PATIENCE)
    context.add_init_script(_COUNT_CALLS)
    if key:
        assert context.request.post("/v1/session", headers=bearer(key)).status == 204
    page, faults = context.new_page(), []
    own = (f"{server.url}/", "blob:", "data:")
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    yield page
    context.close()
    assert not faults


def settle(page):
    """Wait until the page has drawn every answer. A later one could take away the focus or a button in mid-click."""
    eventually(lambda: page.evaluate(_IS_AT_REST), pause=0)


def go(page, address):
    page.goto(address)
    settle(page)


def press(scope, name):
    button = scope.get_by_role("button", name=name, exact=True)
    settle(button.page)
    button.click()
    settle(button.page)


def shown(page):
    """The ids in the grid."""
    settle(page)
    return page.locator(".tile").evaluate_all("tiles => tiles.map(tile => tile.dataset.id)")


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
