"""Signing in, uploads, duplicates and the admin's views, in Chromium."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from likelens import Client, Unauthenticated, Upload
from tests.support.browser import MARKUP, back, check_access, click, go, press, reload, shown, visit
from tests.support.pictures import draw, jpeg, saved
from tests.support.service import ADMIN_KEY, ForkedServer


@pytest.fixture(scope="module")
def server(browser, folder, tmp_path_factory):
    """A new one, whose printed link is still valid and which has no keys or jobs."""
    own = tmp_path_factory.mktemp("admin")
    with ForkedServer(own / "log", data_dir=own / "data", import_roots=folder) as running:
        yield running


def test_the_printed_link_and_the_form_sign_in(browser, server):
    link = re.search(r"http\S+#ticket=\S+", server.log.read_text())[0]
    with visit(browser, server, key=None) as page:
        go(page, link)
        expect(page.get_by_text("No collections yet")).to_be_visible()
        assert "ticket" not in page.url
        assert page.evaluate("document.cookie + Object.keys(localStorage)") == ""
        page.get_by_role("button", name="Sign out").click()  # which loads the page anew
        expect(page.get_by_label("Key", exact=True)).to_be_focused()

        go(page, link)
        expect(page.get_by_role("alert")).to_contain_text("expired or is incomplete")
        page.get_by_label("Key").fill("wrong")
        press(page, "Sign in")
        expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
        check_access(page)
        page.get_by_label("Key").fill(f" {ADMIN_KEY} ")
        press(page, "Sign in")
        expect(page.get_by_text("No collections yet")).to_be_visible()
    assert ADMIN_KEY not in server.log.read_text()


def test_a_page_on_another_port_cannot_use_the_cookie(page, server, client, tmp_path):
    client.create_collection("default")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        tab = page.context.new_page()
        tab.goto(f"http://127.0.0.1:{other.server_port}/")
        target = f"{server.url}/v1/admin/collections/default/retrain"
        with tab.expect_response(target) as answer:
            tab.evaluate(
                "url => fetch(url, {method: 'POST', mode: 'no-cors', credentials: 'include'})", target
            )
        status = answer.value.status
        tab.close()
        other.shutdown()
    assert (status, client.jobs()) == (403, [])


def test_a_collection_is_made_filled_and_deleted(page, client, folder):
    go(page, "/")
    press(page, "New collection")
    page.get_by_label("Name").fill("my trips")
    press(page, "Create")
    expect(page.get_by_role("alert")).to_contain_text("No spaces")
    page.get_by_label("Name").fill("trips")
    page.get_by_label("Features").select_option("classic")
    press(page, "Create")
    expect(page.get_by_text("No images yet")).to_be_visible()
    client.collection("trips").add(jpeg(7), "arrives")
    expect(page.locator(".tile")).to_have_count(1)
    client.collection("trips").add(jpeg(8), "later")
    expect(page.locator(".tile")).to_have_count(2)

    page.get_by_role("link", name="Upload").click()
    files = {f"{at}.jpg": jpeg(at) for at in range(10, 20)} | {f"{MARKUP}.jpg": b"text", ".DS_Store": b"x"}
    with page.expect_file_chooser() as chooser:
        press(page, "Choose pictures")
    chooser.value.set_files([{"name": n, "mimeType": "image/jpeg", "buffer": b} for n, b in files.items()])
    expect(page.get_by_role("heading", name="10 of 11 files stored", exact=True)).to_be_visible()
    expect(page.get_by_role("row", name=MARKUP)).to_contain_text("not a picture")
    assert [
        image.metadata["path"] for image in client.collection("trips").images() if image.metadata
    ] == list(files)[:10]
    check_access(page)

    page.get_by_role("link", name="Collections").click()
    press(page, "Import into trips")
    page.get_by_label("Folder on the server").fill("nowhere")
    press(page, "Import")
    expect(page.get_by_role("alert")).to_contain_text("no folder 'nowhere'")
    press(page, "trip")
    press(page, "Import")
    expect(page.get_by_role("row", name=f"Import of {folder}/trip")).to_contain_text(
        "2 added. 1 file skipped"
    )
    check_access(page)

    page.get_by_role("link", name="Collections").click()
    expect(page.get_by_role("row", name="trips")).to_contain_text("14")
    check_access(page)
    press(page, "Delete trips")
    page.get_by_label("Type its name to confirm").fill("trips")
    press(page, "Delete")
    expect(page.get_by_text("No collections yet")).to_be_visible()
    assert client.collections() == []


def test_duplicates_are_hidden_deleted_or_dismissed(page, client):
    photos, large = client.create_collection("default"), draw(1, size=(320, 240))
    pictures = {"small": saved(large.resize((160, 120))), "large": saved(large), "a": jpeg(2), "b": jpeg(2)}
    photos.add_many(Upload(data, id) for id, data in (pictures | {"query": jpeg(3)}).items())
    go(page, f"/#/search/default/{photos.search(like='query').search_id}")
    expect(page.locator(".tile")).to_have_count(4)
    press(page, "Hide copies")
    expect(page.locator(".tile")).to_have_count(2)
    assert len({"a", "b"} & set(shown(page))) == 1

    page.get_by_role("link", name="Duplicates").click()
    near, exact = (page.locator(".card", has_text=kind) for kind in ("Near copies", "Identical files"))
    expect(near.get_by_label("Keep large")).to_be_checked()
    check_access(page)
    press(near, "Keep 1, delete 1")
    press(page, "Delete")
    press(exact, "Not duplicates")
    expect(page.get_by_text("No duplicates")).to_be_visible()
    assert [image.id for image in photos.images()] == ["large", "a", "b", "query"]
    page.get_by_text("Dismissed", exact=True).click()
    press(page, "Undo")
    expect(exact).to_be_visible()


def test_a_lens_is_trained_searched_through_and_rolled_back(page, points):
    go(page, "/#/lenses/points")
    press(page, "New lens")
    page.get_by_label("Name").fill("kinds")
    page.get_by_label("Also learn from a field").select_option("kind")
    press(page, "Create")
    expect(page.locator(".callout")).to_contain_text("Version 1 is live")
    figures = points.lenses()[1].versions[0].report["held_out"]
    expect(page.get_by_role("row", name="live")).to_contain_text(
        f"{figures['live']:.3f} → {figures['new']:.3f}"
    )
    expect(page.get_by_role("row", name="live")).to_contain_text("the field kind of 240 images")
    expect(page.get_by_role("row", name="live")).not_to_contain_text("marks")
    check_access(page)

    page.get_by_label("Lens", exact=True).select_option("kinds")
    reload(page)
    page.get_by_role("searchbox").fill("0")
    page.keyboard.press("Enter")
    expect(page.locator(".panel")).to_be_visible()
    assert shown(page)[:20] == points.search(like="0", lens="kinds").ids != points.search(like="0").ids

    click(page.locator(".tile .yes").first)
    assert [mark.lens for mark in points.marks()] == ["kinds"]

    back(page)
    press(page, "Roll back: version 0 of kinds")
    expect(page.get_by_label("Put live: version 1 of kinds")).to_be_visible()
    expect(page.locator(".callout")).to_have_count(0)

    press(page, "Retrain kinds")
    expect(page.get_by_label("Also learn from a field")).to_have_value("kind")
    expect(page.get_by_role("option", name="serial: different for each image")).to_be_attached()
    page.get_by_label("Also learn from a field").select_option("No field")
    press(page, "Retrain")
    expect(page.locator(".callout")).to_contain_text("Nothing changed")
    assert (points.lenses()[1].live, points.lenses()[1].field) == (0, None)

    points.search(like="1", lens="kinds").feedback(relevant=["5", "9"])
    press(page, "Delete kinds")
    assert "their 3 marks" in page.get_by_role("dialog").inner_text()
    press(page, "Delete")
    expect(page.locator(".callout, [data-lens=kinds], .lens-picker select")).to_have_count(0)


def test_a_lens_is_made_from_a_file_of_pairs(page, client):
    points = client.create_collection("points", "vectors", dimensions=2)
    points.put_vectors("abc", [[1, 0], [1, 1], [0, 1]])
    go(page, "/#/lenses/points")
    press(page, "New lens")
    page.get_by_label("Name").fill("paired")
    pairs = {"name": "pairs.csv", "mimeType": "text/csv", "buffer": b"first,second,similar\na,b,1\na,c,0\n"}
    page.get_by_label("And from labelled pairs").set_input_files(pairs)
    press(page, "Create")
    expect(page.get_by_text("Learns from 2 labelled pairs")).to_be_visible()


def test_a_key_is_shown_once_and_revoked(page, server, client):
    client.create_collection("default")
    go(page, "/#/keys")
    press(page, "New key")
    page.get_by_label("Name").fill(MARKUP)
    page.get_by_label("Role").select_option("write")
    page.get_by_role("checkbox", name="default").check()
    press(page, "Create")
    with Client(server.url, page.get_by_label("The new key").input_value()) as other:
        assert (other.me().name, other.me().role, other.me().collections) == (MARKUP, "write", ["default"])
        press(page, "Done")
        expect(page.get_by_role("row", name=MARKUP)).to_contain_text(f"{other.me().prefix}…")
        press(page, f"Revoke {MARKUP}")
        page.get_by_label("Also delete the marks that it gave").check()
        press(page, "Revoke")
        expect(page.get_by_text("It gave 0 marks, now deleted")).to_be_visible()
        expect(page.get_by_role("row", name=MARKUP)).to_contain_text("revoked")
        with pytest.raises(Unauthenticated):
            other.me()
    press(page, "Light or dark")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    check_access(page)
