"""Signing in, the cookie's protections, and what is served without an API key."""

import time

import pytest
from fastapi.testclient import TestClient

from likelens.app.services.auth import tickets
from tests.support.service import ADMIN_KEY, Service, bearer, ok, refused

OWN = {"Sec-Fetch-Site": "same-origin"}


def browser_of(service, url="http://photos.lan:8000"):
    return TestClient(service.http.app, base_url=url)


def sign_in(browser, key=ADMIN_KEY, **headers):
    response = browser.post("/v1/session", headers=bearer(key) | headers)
    ok(response, 204)
    return response.headers["set-cookie"]


def new_key(service):
    return ok(service.http.post("/v1/admin/keys", json={"role": "search"}), 201)


def test_the_cookie_works_until_its_key_is_revoked(service):
    key, browser = new_key(service), browser_of(service)
    cookie = sign_in(browser, key["key"])
    assert key["key"] not in cookie and key["key"][3:12].encode().hex() not in cookie
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and "Secure" not in cookie
    assert ok(browser.get("/v1/me", headers=OWN))["id"] == key["id"]
    refused(browser.get("/v1/admin/keys", headers=OWN), 403, "role")
    ok(service.http.delete(f"/v1/admin/keys/{key['id']}"), 204)
    refused(browser.get("/v1/me", headers=OWN), 401, "revoked")


def test_the_cookie_outlives_a_restart_but_not_a_change_of_the_configured_key(sqlite_service):
    cookie = {"Cookie": sign_in(browser_of(sqlite_service)).partition(";")[0], **OWN}
    sqlite_service.restart()
    ok(browser_of(sqlite_service).get("/v1/me", headers=cookie))
    changed = Service(data_dir=sqlite_service.settings.data_dir, admin_key="another-admin-key-of-the-tests")
    refused(browser_of(changed).get("/v1/me", headers=cookie), 401)
    changed.stop()


def test_signing_out_leaves_a_service_on_another_port_signed_in(sqlite_service):
    browser, other = browser_of(sqlite_service), "http://photos.lan:8001/v1"
    sign_in(browser)
    ok(browser.post(f"{other}/session", headers=bearer(new_key(sqlite_service)["key"])), 204)
    assert ok(browser.get("/v1/me", headers=OWN))["role"] == "admin"
    ok(browser.delete("/v1/session", headers=OWN), 204)
    refused(browser.get("/v1/me", headers=OWN), 401)
    assert ok(browser.get(f"{other}/me", headers=OWN))["role"] == "search"


def test_the_cookie_is_secure_under_https_even_if_that_ends_at_a_proxy(sqlite_service):
    assert "Secure" in sign_in(browser_of(sqlite_service, "https://photos.lan"))
    assert "Secure" in sign_in(browser_of(sqlite_service, "http://photos.lan"), Origin="https://photos.lan")


def test_the_cookie_is_accepted_only_from_the_same_origin(sqlite_service):
    browser = browser_of(sqlite_service)
    sign_in(browser)
    for headers in ({"Origin": "http://photos.lan:8000"}, {"Referer": "http://photos.lan:8000/"}):
        ok(browser.get("/v1/me", headers=headers))
    ok(browser.get("/v1/me", headers={"Sec-Fetch-Site": "none"}))
    for headers in (
        {},
        {"Origin": "null"},
        {"Origin": "http://photos.lan:3000"},
        {"Origin": "http://photos.lan:80001"},
        {"Referer": "http://other.lan/photos.lan:8000/"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "none"},
    ):
        refused(browser.post("/v1/collections", json={"name": "c"}, headers=headers), 403, "own page")
    ok(browser.get("/v1/me", headers=bearer(ADMIN_KEY) | {"Origin": "http://other.lan"}))


@pytest.mark.parametrize("stored", [False, True])
def test_a_ticket_has_one_purpose_and_expires(sqlite_service, monkeypatch, stored):
    secret, browser = new_key(sqlite_service)["key"] if stored else ADMIN_KEY, browser_of(sqlite_service)
    link, session = (tickets.issue(sqlite_service.runtime, kind, secret) for kind in ("link", "session"))

    def enter(ticket):
        return browser.post("/v1/session", headers={"Authorization": f"Ticket {ticket}"})

    refused(browser.get("/v1/me", headers=bearer(link)), 401)
    refused(browser.get("/v1/me", headers={"Authorization": f"Ticket {link}"}), 401)
    refused(browser.get("/v1/me", headers={"Cookie": f"likelens-8000={link}", **OWN}), 401)
    id, expiry, sealed = link.split(".")
    for wrong in (
        session,
        f"{id}.{int(expiry) + 1}.{sealed}",
        f"other.{expiry}.{sealed}",
        link[:-1],
        "..",
        "",
    ):
        refused(enter(wrong), 401)
    ok(enter(link), 204)

    monkeypatch.setattr(time, "time", lambda: int(expiry) + 1)
    refused(enter(link), 401, "expired")
    ok(browser.get("/v1/me", headers=OWN))


def test_static_files_need_no_key_and_no_other_file_is_served(sqlite_service):
    browser = browser_of(sqlite_service)
    for path, kind in (
        ("/", "text/html"),
        ("/web/swagger-ui.css", "text/css"),
        ("/web/main.js", "text/javascript"),
    ):
        response = browser.get(path)
        assert response.headers["content-type"].startswith(kind)
        assert "default-src 'none'" in response.headers["content-security-policy"]
        assert browser.get(path, headers={"If-None-Match": response.headers["etag"]}).status_code == 304
    for path in (
        "/web/%2e%2e/settings.py",
        "/web/%2e%2e/web.js",
        "/web/none.js",
        "/web/",
        "/web/%00.js",
        "/web/__init__.py",
    ):
        refused(browser.get(path), 404)
