"""Each mark lands on the picture that the user meant, and is stored."""

from playwright.sync_api import expect

from likelens import Upload
from tests.support.browser import (
    back,
    click,
    delayed,
    follow,
    go,
    ids_in,
    middle,
    open_search,
    press,
    reload,
    settle,
    shown,
    until,
    visit,
)
from tests.support.pictures import jpeg
from tests.support.service import ADMIN_KEY, bearer


def stored(collection):
    return {mark.image_id: mark.relevant for mark in collection.marks()}


def test_stepping_through_the_viewer_marks_each_result_once(page, points):
    open_search(page, points, like="0")
    click(page.locator(".tile .open").first)
    seen = []
    for step in range(24):
        seen += ids_in(page, ".viewer")
        page.keyboard.press("y")
        if step % 6 == 5:
            settle(page)  # so that new rankings arrive on the way
        page.keyboard.press("ArrowRight")
    [last] = ids_in(page, ".viewer")
    for _ in range(4):
        page.keyboard.down("n")  # a key that is held repeats
    page.keyboard.up("n")
    settle(page)
    assert (len(set(seen)), stored(points)) == (24, dict.fromkeys(seen, True) | {last: False})

    page.mouse.move(400, 300)
    page.keyboard.press("Escape")
    settle(page)
    assert ids_in(page, ".tile:hover") not in ([], [last])
    page.keyboard.press("y")
    settle(page)
    assert stored(points) == dict.fromkeys([*seen, last], True)


def test_a_correction_reaches_the_same_picture_while_others_move(browser, server, points):
    with visit(browser, server, reduced_motion="no-preference") as page:
        open_search(page, points, like="0")
        # In the very frame in which tiles start to move, try the pointer and a click on each of them.
        page.evaluate("""() => new MutationObserver((records) => {
            for (const element of records.flatMap((record) => [...record.addedNodes])) {
                if (!element.matches?.(".tile, [data-suggestion].held") || !element.getAnimations().length) continue;
                const { x, y, width, height } = element.getBoundingClientRect();
                window.moved = true;
                window.wasHit ||= element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
                element.querySelector(".yes").click();
            }
        }).observe(document.body, { childList: true, subtree: true })""")
        expected = {}
        for item, name in ((".tile >> nth=5", "data-id"), ("[data-suggestion] >> nth=1", "data-suggestion")):
            target = page.locator(item)
            expected[target.get_attribute(name)] = False
            right, wrong = (middle(target.locator(kind)) for kind in (".no", ".yes"))
            with page.expect_response("**/feedback"):
                page.mouse.click(*wrong)
            page.wait_for_function("() => !document.querySelector('[aria-busy]')")
            page.mouse.click(*right)
            settle(page)
        assert (stored(points), page.evaluate("[window.moved, window.wasHit]")) == (expected, [True, False])

        page.mouse.dblclick(*middle(page.locator("[data-marked]").first))
        settle(page)
        assert len(stored(points)) == 1


def test_marks_wait_through_failures_other_views_and_a_reload(page, points):
    def lose_the_answer(route):
        route.fetch(headers=route.request.headers | bearer(ADMIN_KEY))
        route.abort()

    open_search(page, points, like="0")
    first, second, third = shown(page)[:3]
    page.route("**/marks", lose_the_answer, times=1)
    click(page.get_by_label(f"Relevant: {first}", exact=True))
    page.route("**/marks", lambda route: route.abort())
    press(page, "Undo")
    for id in (second, third):
        click(page.get_by_label(f"Irrelevant: {id}", exact=True))
    expect(page.locator(".banner")).to_contain_text("3 marks not saved yet")
    assert (set(ids_in(page, ".tile[data-unsaved]")), stored(points)) == (
        {first, second, third},
        {first: True},
    )

    follow(page, "Lenses")
    reload(page)
    expect(page.locator(".banner")).to_contain_text("3 marks not saved yet")
    points.delete_images([third])
    page.unroute("**/marks")
    expect(page.locator(".toast")).to_contain_text("1 mark could not be saved")
    expect(page.locator(".banner")).to_have_count(0)
    assert stored(points) == {second: False}

    back(page)
    with delayed(page, "**/marks") as calls:
        page.get_by_label(f"Relevant: {(last := shown(page)[0])}", exact=True).click()
        until(page, lambda: calls)
        page.get_by_role("link", name="Browse").click()
    until(page, lambda: stored(points) == {second: False, last: True})


def test_a_double_click_settles_one_group_and_confirms_nothing(page, client):
    photos = client.create_collection("default")
    photos.add_many(Upload(jpeg(at // 2), f"copy-{at}") for at in range(6))
    go(page, "/#/duplicates/default")
    for name in ("Not duplicates", "Keep 1, delete 1"):
        page.mouse.move(*middle(page.get_by_role("button", name=name).first))
        page.mouse.down()
        page.mouse.up()
        settle(page)
        # The second click, at its worst: late, and on whatever would do the most harm.
        worst = page.get_by_role("button", name="Delete" if "delete" in name else name, exact=True)
        page.mouse.move(*middle(worst.first))
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        settle(page)
        assert (len(list(photos.duplicates())), photos.info().count) == (2, 6)
    press(page, "Delete")
    expect(page.locator(".page > .groups > li")).to_have_count(1)


def test_a_mark_that_is_refused_costs_no_other(browser, server, client, points):
    with visit(browser, server, client.create_key("second").key) as page:
        results = points.search(like="0")
        go(page, f"/#/search/points/{results.search_id}")
        *given, taken = shown(page)[:3]
        results.feedback(irrelevant=taken)  # by another key, so the page may not overwrite it
        with delayed(page, "**/marks"):
            for id in (*given, taken):
                page.get_by_label(f"Relevant: {id}", exact=True).click()
        expect(page.locator(".toast")).to_contain_text("1 mark could not be saved")
        assert stored(points) == dict.fromkeys(given, True) | {taken: False}
