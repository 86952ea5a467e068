"""Swagger UI at /docs, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import visit
from tests.support.service import ADMIN_KEY, ForkedServer, ok


@pytest.mark.parametrize("prefix", ["", "/behind/a-proxy"])
def test_the_reference_lists_every_call_and_tries_one_with_a_key(browser, tmp_path, prefix):
    def proxy(route):
        path = route.request.url.removeprefix(server.url)
        if path.startswith(f"{prefix}/"):
            route.fulfill(response=route.fetch(url=server.url + path.removeprefix(prefix)))
        else:
            route.fulfill(status=404)

    with (
        ForkedServer(tmp_path / "log", "--no-worker", data_dir=tmp_path / "data") as server,
        visit(browser, server, key=None) as page,
    ):
        paths = ok(server.http.get("/openapi.json"))["paths"]
        page.route("**/*", proxy)
        page.goto(f"{prefix}/docs")
        expect(page.locator(".opblock")).to_have_count(sum(map(len, paths.values())))
        page.get_by_role("button", name="Authorize", exact=True).click()
        page.locator(".modal-ux input").fill(ADMIN_KEY)
        page.get_by_role("button", name="Apply credentials").click()
        page.locator(".modal-ux").get_by_text("Close", exact=True).click()

        call = page.locator("[id$=create_collection].opblock")
        call.locator(".opblock-summary-method").click()
        expect(call).to_contain_text("Needs an API key with the role admin")
        call.get_by_role("button", name="Try it out").click()
        call.locator("textarea").fill('{"name": "tried", "features": "classic"}')
        call.get_by_role("button", name="Execute").click()
        expect(call.locator(".live-responses-table tbody .response-col_status")).to_have_text("201")
        ok(server.http.get("/v1/collections/tried"))
