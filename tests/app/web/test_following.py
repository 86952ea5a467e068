"""Every view follows the changes that are made elsewhere."""

from playwright.sync_api import expect

from tests.support.browser import (
    back,
    catch_up,
    choose_files,
    click,
    delayed,
    export,
    follow,
    go,
    open_search,
    press,
    shown,
    until,
)
from tests.support.pictures import jpeg


def test_browse_shows_what_changed_while_the_user_was_away_or_looking(page, photos):
    go(page, "/")
    follow(page, "Lenses")
    photos.delete_images(["red-0"])
    photos.add(jpeg(20), "new")
    photos.edit("red-1", {"path": "renamed.jpg"})
    back(page)
    assert shown(page) == ["red-1", "red-2", "blue-0", "blue-1", "blue-2", "new"]

    click(page.get_by_label("Open renamed.jpg"))
    photos.edit("red-1", {"colour": "crimson"})
    expect(page.get_by_role("dialog")).to_contain_text("crimson")
    photos.delete_images(["red-1"])
    catch_up(page)
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert shown(page) == [image.id for image in photos.images()]

    photos.add(jpeg(21, size=(40, 120)), "new")
    catch_up(page)
    until(
        page, lambda: page.locator("[data-id=new] img").evaluate("it => it.naturalWidth < it.naturalHeight")
    )


def test_a_search_follows_deletions_edits_and_another_tabs_marks(page, photos):
    results = open_search(page, photos, like="red-0", filter={"colour": "blue"})
    expect(page.get_by_text("Among 3 of 6 images")).to_be_visible()
    for id in ("blue-0", "blue-1"):
        click(page.get_by_label(f"Relevant: {id}", exact=True))
    photos.delete_images(["blue-0"])
    assert [(row["id"], row["mark"]) for row in export(page)] == [
        ("red-0", "relevant"),
        ("blue-1", "relevant"),
        ("blue-2", ""),
    ]

    other = page.context.new_page()
    go(other, page.url)
    click(other.get_by_label("Irrelevant: blue-2"))
    other.close()
    photos.edit("blue-1", {"colour": "green"})
    catch_up(page)
    expect(page.get_by_text("Among 1 of 5 images")).to_be_visible()
    expect(page.locator("[data-marked]")).to_have_count(2)
    assert shown(page) == ["blue-2"] == photos.search_info(results.search_id).irrelevant


def test_uploads_follow_deletions_and_never_reach_a_namesake(page, client, photos):
    go(page, "/#/upload/default")
    choose_files(page, "Choose pictures", {"a.jpg": jpeg(30), "b.jpg": jpeg(31)})
    expect(page.get_by_role("heading", name="2 of 2 files stored", exact=True)).to_be_visible()
    photos.delete_images(photos.images({"path": "a.jpg"}))
    catch_up(page)
    expect(page.locator(".card")).to_contain_text("1 of 2 files stored1 deleted since.")

    with delayed(page, "**/images/batch") as calls:
        choose_files(page, "Choose pictures", {f"{at}.jpg": jpeg(at) for at in range(10)})
        until(page, lambda: calls)
        client.delete_collection("default")
        namesake = client.create_collection("default")
    expect(page.locator(".toast")).to_contain_text("not uploaded: default has been deleted")
    expect(page.locator(".card")).to_be_hidden()
    assert namesake.info().count == 0


def test_a_delete_dialog_counts_what_is_there_now_and_closes_for_a_namesake(page, client):
    made = client.create_collection("default")
    go(page, "/#/collections")
    made.add(jpeg(1))
    press(page, "Delete default")
    assert "Its 1 image," in page.get_by_role("dialog").inner_text()
    made.add(jpeg(2))
    catch_up(page)
    assert "Its 2 images," in page.get_by_role("dialog").inner_text()
    client.delete_collection("default")
    client.create_collection("default")
    catch_up(page)
    expect(page.get_by_role("dialog")).to_have_count(0)
