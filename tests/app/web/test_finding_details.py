import re

import pytest
from playwright.sync_api import expect

from likelens import Upload
from tests.support.browser import back, check_access, click, open_search, press, reload, shown, stored_search
from tests.support.scenes import PLACES, SHARE, holds_emblem, scene


def test_details_are_added_on_request_and_a_dragged_box_is_found_and_outlined(page, client):
    photos = client.create_collection("default", "dinov2")
    photos.add_many(Upload(scene(seed, PLACES.get(id)), id) for seed, id in enumerate([*"abc", *"xyz"]))
    open_search(page, photos, like="a")
    press(page, "Find inside")
    page.get_by_role("dialog").get_by_label("Features").select_option("")
    press(page, "Add details")
    expect(page.get_by_text("Added the details.")).to_be_visible()
    back(page)

    press(page, "Choose a region")
    expect(page.locator(".canvas")).to_have_attribute("style", re.compile("ratio"))
    canvas, (x, y) = page.locator(".canvas").bounding_box(), PLACES["a"]
    for offset, button in ((0, page.mouse.down), (SHARE, page.mouse.up)):
        page.mouse.move(
            canvas["x"] + (x + offset) * canvas["width"], canvas["y"] + (y + offset) * canvas["height"]
        )
        button()
    press(page, "Search this region")
    assert stored_search(page, photos).options["match"] == "detail"
    reload(page)
    assert set(shown(page)[:2]) == {"b", "c"}
    check_access(page)

    def outlined(holder):
        outer, inner = holder.bounding_box(), holder.locator(".found").bounding_box()
        sides = {"x": "width", "y": "height"}
        place = {at: (inner[at] - outer[at]) / outer[side] for at, side in sides.items()}
        return place | {side: inner[side] / outer[side] for side in sides.values()}

    on_tile = outlined(page.locator(".tile[data-id=b]"))
    assert holds_emblem("b", on_tile)
    click(page.locator(".tile[data-id=b] .open"))
    assert outlined(page.locator(".canvas")) == pytest.approx(on_tile, abs=0.01)
    back(page)

    press(page, "Find inside")
    assert "match" not in stored_search(page, photos).options
    expect(page.locator(".found")).to_have_count(0)
