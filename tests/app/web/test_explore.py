"""Sorting in Browse, the groups, and the map."""

import numpy as np
import openpyxl
from playwright.sync_api import expect

from tests.support.browser import (
    back,
    catch_up,
    check_access,
    click,
    follow,
    go,
    open_search,
    press,
    reload,
    settle,
    shown,
    until,
)


def test_browse_sorts_and_keeps_its_order_over_a_reload(page, photos):
    go(page, "/")
    page.get_by_label("Sort by").select_option("newest")
    expect(page.locator(".tile").first).to_have_attribute("data-id", "blue-2")
    page.get_by_label("Sort by").select_option("random")
    expect(page.get_by_role("button", name="Shuffle")).to_be_visible()
    order = shown(page)
    reload(page)
    assert shown(page) == order and len(order) == 6


def test_groups_open_and_a_lasso_on_the_map_selects(page, client):
    kinds = np.arange(90) % 3
    points = client.create_collection("points", "vectors", dimensions=20)
    vectors = np.eye(20)[kinds] + 0.05 * np.random.default_rng(0).normal(size=(90, 20))
    points.put_vectors(map(str, range(90)), vectors, ({"kind": ["<b>ant", "bee", "cat"][at]} for at in kinds))
    go(page, "/")
    follow(page, "Explore")
    click(page.locator(".clusters a", has_text="<b>ant").first)
    assert {int(id) % 3 for id in shown(page)} == {0}
    back(page)
    click(page.get_by_role("link", name="Map"))
    expect(page.get_by_label("Colour by").locator("option")).to_have_count(2)
    expect(page.get_by_label("Colour by").locator(":checked")).to_have_text("Colour by group")
    page.get_by_label("Colour by").select_option(label="Colour by kind")
    expect(page.locator(".legend .muted")).to_have_text(["33%"] * 3)
    click(page.locator(".legend button", has_text="bee"))
    expect(page.get_by_text("30 of 90 vectors")).to_be_visible()

    press(page, "Lasso (L, or hold Shift)")
    box = page.locator("canvas").bounding_box()
    page.mouse.move(box["x"] + 8, box["y"] + 8)
    page.mouse.down()
    for across, down in ((1, 0), (1, 1), (0, 1)):
        page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
    page.mouse.up()
    expect(page.get_by_text("30 selected")).to_be_visible()
    check_access(page)
    press(page, "Delete")
    press(page.get_by_role("dialog"), "Delete")
    assert {image.metadata["kind"] for image in points.images()} == {"<b>ant", "cat"}

    back(page)
    # A new layout drops the selection.
    until(page, lambda: not any(job.state in ("queued", "running") for job in client.jobs()))
    catch_up(page)
    page.locator("canvas").focus()
    page.keyboard.press("Enter")
    expect(page.get_by_text("60 selected")).to_be_visible()
    settle(page)
    reload(page)
    expect(page.locator("aside .tile")).to_have_count(60)

    open_search(page, points, like="0")
    press(page, "Map")
    expect(page.locator(".ramp")).to_be_visible()
    expect(page.get_by_label("Colour by").locator(":checked")).to_have_text("Colour by the search's scores")


def test_a_search_whose_tag_is_gone_opens_without_its_filter_and_exports(page, photos):
    photos.save_album("best", ["red-0", "red-1", "blue-0"])
    search_id = photos.search(like="red-0", filter={"$tag": "best"}).feedback("red-1").search_id
    photos.delete_tag("best")
    go(page, f"/#/search/default/{search_id}")
    click(page.get_by_role("link", name="Open without the filter"))
    press(page, "Export")
    page.locator("[name=format]").select_option("xlsx")
    with page.expect_download() as download:
        press(page, "Download")
    with download.value.path().open("rb") as file:
        ids = [row[0] for row in openpyxl.load_workbook(file).active.values]
    assert ids[:3] == ["id", "red-0", "red-1"] and len(ids) == 7
