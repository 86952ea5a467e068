"""Real Chromium on the page of a real server."""

import os
import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.app.service import ADMIN_KEY, bearer

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_PATIENCE = 30_000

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


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def shown(page):
    """The ids in the grid."""
    return page.locator(".tile").evaluate_all("tiles => tiles.map(tile => tile.dataset.id)")


def check_access(page):
    """No serious findings of axe, and nothing wider than the window."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    found = page.evaluate(
        "axe.run({resultTypes: ['violations'], preload: false}).then(all => all.violations)"
    )
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert not [(each["id"], [node["html"] for node in each["nodes"][:3]]) for each in serious]
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
