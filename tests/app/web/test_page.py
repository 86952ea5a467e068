"""Browsing, searching and marking, in Chromium."""

import math
import re

import pytest
from playwright.sync_api import expect

from likelens import Client, NotFound, Upload
from tests.support.browser import (
    FORMULA,
    MARKUP,
    PHONE,
    check_access,
    export,
    go,
    open_search,
    press,
    settle,
    shown,
    stored_search,
    visit,
)
from tests.support.pictures import COLOURS, PATTERNS, jpeg
from tests.support.service import ADMIN_KEY, bearer, eventually

ODD_ID = f"a/b?c#{MARKUP}"
ODD = {"path": f"{MARKUP}.jpg", "colour": "red", FORMULA: FORMULA, "note": '-1+1,"x"\nä', "price": -5}
PICTURE = {"name": "query.jpg", "mimeType": "image/jpeg", "buffer": jpeg(999, "blue", "bars")}


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url, ADMIN_KEY) as connected:
        yield connected
        for collection in connected.collections():
            connected.delete_collection(collection.name)


@pytest.fixture(scope="module")
def photos(client):
    made = client.create_collection("default")
    kinds = [(colour, pattern) for colour in COLOURS for pattern in PATTERNS] * 2
    made.add(jpeg(500, "red", "discs"), ODD_ID, ODD)
    made.add_many(
        Upload(jpeg(at, colour, pattern), f"{colour}-{at}", {"colour": colour, "number": at})
        for at, (colour, pattern) in enumerate(kinds)
    )
    return made


@pytest.fixture(scope="module")
def points(client):
    """Vectors on a spiral that ends at the origin, so that their order by distance from p259 is known."""
    made = client.create_collection("points", "vectors", dimensions=2, normalise=False)
    spiral = [[(259 - at) * math.cos(at), (259 - at) * math.sin(at)] for at in range(260)]
    made.put_vectors([f"p{at}" for at in range(260)], spiral)
    return made


@pytest.fixture
def page(browser, server, photos):
    with visit(browser, server) as opened:
        yield opened


def test_marks_rank_again_in_place_and_outlive_a_reload(page, photos):
    go(page, "/")
    page.get_by_label("Find similar: red-0").click()
    search = stored_search(page, photos)
    first = shown(page)
    assert first == photos.search(like="red-0", k=60).ids

    wanted = next(id for id in first[:8] if not id.startswith("red") and id != ODD_ID)
    page.get_by_label(f"Relevant: {wanted}", exact=True).click()
    eventually(lambda: shown(page) != first)
    assert shown(page).index(wanted) == first.index(wanted)
    assert [id for id in shown(page) if id != wanted] == photos.resume(search.search_id, k=60).ids
    expect(page.locator(".learned")).to_contain_text(re.compile(r"What it has learned.*Colour\d+%"))
    check_access(page)

    page.reload()
    expect(page.locator(".minis.relevant li")).to_have_count(1)
    assert wanted not in shown(page)
    page.get_by_label(f"Take back the mark on {wanted}").click()
    eventually(lambda: not photos.search_info(search.search_id).relevant)
    press(page, "Undo")
    eventually(lambda: photos.search_info(search.search_id).relevant == [wanted])
    offered = photos.resume(search.search_id, suggest=3).suggestions[0]
    page.get_by_label(f"Suggestion {offered.metadata.get('path', offered.id)} is irrelevant").click()
    eventually(lambda: photos.search_info(search.search_id).irrelevant == [offered.id])


def test_a_search_is_deleted(page, photos):
    go(page, "/")
    page.get_by_label("Find similar: red-0").click()
    search = stored_search(page, photos)
    press(page, "Delete search")
    press(page, "Delete")
    expect(page).to_have_url(re.compile("/browse/"))
    with pytest.raises(NotFound):
        photos.search_info(search.search_id)


def test_the_keyboard_alone_searches_marks_undoes_and_chooses_a_region(page, photos):
    go(page, "/")
    expect(page.locator(".tile")).to_have_count(25)
    for key in ("ArrowRight", "ArrowRight", "s"):
        page.keyboard.press(key)
    search = stored_search(page, photos)
    assert search.like == ["red-0"]

    best = shown(page)[0]
    for key in ("ArrowRight", "y", "ArrowDown", "n", "ArrowRight", "n", "z"):
        page.keyboard.press(key)
        settle(page)
    [rejected] = page.locator("[data-mark=irrelevant]").evaluate_all("all => all.map(t => t.dataset.id)")
    eventually(
        lambda: (s := photos.search_info(search.search_id)).relevant + s.irrelevant == [best, rejected]
    )

    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("Why it matched.*Marked relevant"))
    check_access(page)
    expect(page.locator(".canvas")).to_have_attribute("style", re.compile("ratio"))
    page.get_by_role("button", name="Region", exact=True).press("Enter")
    for key in ("ArrowLeft", "Shift+ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("Change the region")).to_be_visible()
    crop = stored_search(page, photos).options["crop"]
    assert crop == pytest.approx({"x": 0.225, "y": 0.25, "width": 0.5, "height": 0.525})


def test_a_picked_picture_and_a_box_dragged_on_it(page, photos):
    go(page, "/")
    with page.expect_file_chooser() as chooser:
        press(page, "Search by picture")
    chooser.value.set_files(PICTURE)
    stored_search(page, photos)
    assert shown(page) == photos.search(PICTURE["buffer"], k=60).ids

    press(page, "Choose a region")
    expect(page.locator(".canvas")).to_have_attribute("style", re.compile("ratio"))
    box = page.locator(".canvas").bounding_box()
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 0.5 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 0.1 * box["width"], box["y"] + box["height"] + 15)
    page.mouse.up()
    press(page, "Search this region")
    expect(page.get_by_text("Change the region")).to_be_visible()
    crop = stored_search(page, photos).options["crop"]
    assert crop == pytest.approx({"x": 0.1, "y": 0.5, "width": 0.5, "height": 0.5}, abs=0.01)


def test_dropped_and_pasted_files_and_what_cannot_be_searched(page, photos):
    hand_over = """([type, bytes]) => {
        const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(bytes)], "file.jpg"));
        const Kind = type === "drop" ? DragEvent : ClipboardEvent;
        document.body.dispatchEvent(new Kind(type, {dataTransfer: data, clipboardData: data, bubbles: true}));
    }"""
    go(page, "/")
    page.get_by_role("searchbox").fill("a striped thing")
    page.keyboard.press("Enter")
    press(page, "Search by what they show")
    expect(page.get_by_role("dialog")).to_contain_text("Turn on words in default?")
    press(page, "Cancel")
    page.evaluate(hand_over, ["drop", list(b"no picture")])
    expect(page.locator(".toast")).to_contain_text("not a picture")

    for way, colour, picture in (("drop", "green", 3), ("paste", "blue", 6)):
        page.evaluate(hand_over, [way, list(jpeg(picture, colour, "discs"))])
        expect(page.locator(".tile").first).to_have_attribute("data-id", f"{colour}-{picture}")


def test_searching_by_words_twice_in_a_row(page, photos):
    """The collection has no text model, so the network layer makes a search by vector look like one by words."""
    texts = {}

    def start(route):
        results = photos.search(vector=[1.0] * photos.info().dimensions, k=1)
        texts[results.search_id] = route.request.post_data_json["text"]
        route.fulfill(json={"search_id": results.search_id})

    def describe(route):
        search = route.fetch(headers=bearer(ADMIN_KEY)).json()
        route.fulfill(json=search | {"text": texts[search["search_id"]]})

    def list_collections(route):
        items = route.fetch(headers=bearer(ADMIN_KEY)).json()["items"]
        route.fulfill(json={"items": [each | {"reads_text": True} for each in items]})

    page.route("**/v1/collections", list_collections)
    page.route("**/default/search", start)
    page.route("**/default/searches/*", describe)
    go(page, "/")
    for words in ("a red thing", "a blue thing"):
        page.get_by_role("searchbox").fill(words)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name=words).or_(page.locator(".toast"))).to_contain_text(words)
        settle(page)
    page.unroute_all(behavior="ignoreErrors")


def test_filters_from_the_form_and_from_a_pictures_details(page):
    go(page, "/")
    press(page, "Filter")
    page.get_by_label("Field").fill("number")
    page.get_by_label("Test").select_option("is at least")
    page.get_by_label("Value").fill("9")
    check_access(page)
    press(page, "Apply")
    expect(page.get_by_text("15 of 25 images")).to_be_visible()
    page.get_by_label("Open green-15").click()
    press(page, "green")
    expect(page.locator(".tile")).to_have_count(3)

    page.get_by_label("Find similar: green-15").click()
    expect(page.locator(".panel")).to_be_visible()
    assert sorted(shown(page)) == ["green-16", "green-17"]
    page.get_by_label("Remove the filter: number is at least 9").click()
    expect(page.locator(".tile")).to_have_count(5)
    page.get_by_label("Remove the filter: colour is green").click()
    expect(page.locator(".tile")).to_have_count(24)


def test_markup_stays_text_and_formulas_stay_out_of_the_export(page, photos):
    open_search(page, photos, like="red-0")
    page.get_by_label(f"Open {MARKUP}.jpg").click()
    viewer = page.get_by_role("dialog")
    expect(viewer.get_by_role("heading", name=f"{MARKUP}.jpg")).to_be_visible()
    expect(viewer.locator("dd", has_text=ODD_ID)).to_be_visible()
    expect(viewer.locator(".canvas img")).to_have_attribute("src", re.compile(r"/preview\?"))
    assert page.locator("img[src=x]").count() == 0
    press(viewer, "Relevant")
    page.keyboard.press("Escape")
    expect(viewer).to_have_count(0)

    example, marked, *ranked = export(page)
    assert (example["id"], example["example"], marked["example"]) == ("red-0", "true", "false")
    assert (marked["id"], marked["mark"], marked["price"]) == (ODD_ID, "relevant", "-5")
    assert (marked[f"'{FORMULA}"], marked["note"]) == (f"'{FORMULA}", f"'{ODD['note']}")
    expected = photos.resume(stored_search(page, photos).search_id, k=60)
    assert [(row["id"], float(row["score"])) for row in ranked] == [(r.id, r.score) for r in expected]


def test_scrolling_goes_on_and_a_mark_far_down_keeps_the_place(page, points):
    def scroll_to(count):
        eventually(lambda: page.evaluate("void scrollTo(0, 1e6)") or len(shown(page)) >= count)

    go(page, "/#/browse/points")
    scroll_to(260)
    assert shown(page) == [f"p{at}" for at in range(260)]
    page.get_by_label("Find similar: p259").click()
    expect(page.locator(".panel")).to_be_visible()
    scroll_to(150)
    before = shown(page)
    assert before == [f"p{258 - at}" for at in range(len(before))]

    tile = page.locator("[data-id=p150]")
    tile.hover()
    place = tile.bounding_box()
    page.keyboard.press("y")
    eventually(lambda: shown(page)[:120] != before[:120])
    assert (tile.bounding_box(), shown(page)[:80]) == (place, before[:80])
    scroll_to(259)
    assert sorted(shown(page)) == sorted(f"p{at}" for at in range(259))

    page.go_back()
    expect(page.get_by_role("heading", name="points")).to_be_visible()
    expect(page.locator("[data-id=p259]")).to_be_in_viewport()


def test_a_search_that_is_gone_says_so(page):
    go(page, "/#/search/default/gone")
    expect(page.get_by_role("alert")).to_contain_text("search again")


def test_a_dark_phone_with_a_key_that_may_only_search(browser, server, client, photos):
    key = client.create_key(MARKUP, "search", ["default"])
    with visit(browser, server, key.key, color_scheme="dark", **PHONE) as page:
        results = open_search(page, photos, like="red-0")
        page.locator(".tile .no").first.tap()
        eventually(lambda: photos.search_info(results.search_id).irrelevant == results.ids[:1])
        press(page, "1 mark")
        expect(page.locator(".minis.irrelevant")).to_be_visible()
        check_access(page)

        press(page, "Menu")
        links = page.locator("nav a.item")
        expect(links).to_have_text(["Browse", "Explore", "Tags", "Duplicates", "Lenses", "API docs"])
        links.first.tap()
        expect(page.get_by_text("25 images ·")).to_be_visible()
        page.get_by_label(f"Open {MARKUP}.jpg").tap()
        expect(page.locator(".canvas img")).to_have_attribute("src", re.compile(r"/preview\?"))
        expect(page.get_by_role("link", name="Original")).to_have_count(0)
        expect(page.get_by_role("button", name="Delete")).to_have_count(0)
        check_access(page)

        client.revoke_key(key.id)
        expect(page.get_by_role("alert")).to_contain_text("signed out")
