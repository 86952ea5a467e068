"""Signing in, the cookie's protections, and what is served without an API key."""

import time
from concurrent.futures import ThreadPoolExecutor

from fastapi.testclient import TestClient

from likelens.app.services.auth import sign_ins
from likelens.app.services.auth.keys import authenticate
from likelens.app.services.auth.sign_ins import issue_token
from tests.support.library import sql
from tests.support.service import ADMIN_KEY, Service, bearer, ok, refused, run_cli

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


def enter(browser, link):
    return browser.post("/v1/session", headers={"Authorization": f"Ticket {link}"})


def test_a_link_works_once_for_one_purpose_and_expires(service, monkeypatch):
    browser, key = browser_of(service), authenticate(service.runtime, new_key(service)["key"])
    link, late, session = (issue_token(service.runtime, kind, key) for kind in ("link", "link", "session"))
    assert not any(each in repr(sql(service, "SELECT * FROM sign_ins")) for each in (link, session))
    refused(browser.get("/v1/me", headers=bearer(link)), 401)
    refused(browser.get("/v1/me", headers={"Authorization": f"Ticket {link}"}), 401)
    refused(browser.get("/v1/me", headers={"Cookie": f"likelens-8000={link}", **OWN}), 401)
    for wrong in (session, link[:-1], "", *(row[0] for row in sql(service, "SELECT sha256 FROM sign_ins"))):
        refused(enter(browser, wrong), 401)
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(enter, [browser] * 4, [link] * 4)
    assert sorted(answer.status_code for answer in answers) == [204, 401, 401, 401]

    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 15 * 60 + 1)
    refused(enter(browser, late), 401, "expired", "likelens keys link")
    assert ok(browser.get("/v1/me", headers=OWN))["id"] == key.id


def test_the_command_line_prints_a_link_for_a_running_service(sqlite_service):
    printed = run_cli(
        "keys", "link", "--url", "https://photos.lan/", data_dir=sqlite_service.settings.data_dir
    )
    address, _, link = printed.stdout.strip().partition("#ticket=")
    browser = browser_of(sqlite_service)
    ok(enter(browser, link), 204)
    assert (address, ok(browser.get("/v1/me", headers=OWN))["role"]) == ("https://photos.lan/", "admin")


def test_a_copy_of_the_cookie_ends_with_its_session_and_a_key_has_few_sessions(service, monkeypatch):
    def alive():
        return [browser_of(service).get("/v1/me", headers=each).status_code == 200 for each in cookies]

    monkeypatch.setattr(sign_ins, "TOKENS_A_KEY", 3)
    cookies = [{"Cookie": sign_in(browser_of(service)).partition(";")[0], **OWN} for _ in range(4)]
    assert alive() == [False, True, True, True]
    ok(browser_of(service).delete("/v1/session", headers=cookies[2]), 204)
    assert alive() == [False, True, False, True]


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
