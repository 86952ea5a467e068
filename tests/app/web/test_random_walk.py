"""A seeded random walk over the page's controls, with changes from elsewhere in between.

After each step the page must show what the server has, and the server must have the marks that were given.
LIKELENS_TEST_WALKS=20 takes more and longer walks.
"""

import json
import os
import random
import re
from urllib.parse import parse_qs

import pytest

from likelens import Upload
from tests.support.browser import back, catch_up, go, ids_in, reload, settle
from tests.support.pictures import jpeg

WALKS = int(os.environ.get("LIKELENS_TEST_WALKS", 0))
COLOURS = ("red", "blue")
# What ends the walk, opens a file chooser or leaves the page.
AVOIDED = (
    "Sign out|API docs|Search by picture|Choose |Original|Export|Skip to|^Collections|^Keys|Delete search"
)
CONTROLS = """(avoided) => {
    const scope = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document;
    const nameOf = (control) => control.ariaLabel ?? control.textContent;
    const isUsable = (control) => control.checkVisibility() && !control.disabled && control.ariaDisabled !== "true";
    window.controls = [...scope.querySelectorAll("button, a")].filter(
        (control) => isUsable(control) && !control.closest(".messages") && !RegExp(avoided).test(nameOf(control)),
    );
    return window.controls.map((control) => ({
        name: nameOf(control),
        isNavigation: Boolean(control.closest("nav")),
        image: Object.values(control.closest("[data-id], [data-suggestion], [data-marked]")?.dataset ?? {})[0],
    }));
}"""


class Walk:
    def __init__(self, page, photos, seed):
        self.page, self.photos, self.random = page, photos, random.Random(seed)
        self.marks = {}
        """What the user has given, by search and image."""
        self.undo = {}
        self.log = []

    @property
    def search(self):
        return (found := re.search(r"#/search/default/(\w+)", self.page.url)) and found[1]

    def step(self):
        steps = {self.use_a_control: 16, self.go_back: 2, self.reload: 0.5, self.change_elsewhere: 3}
        [step] = self.random.choices(list(steps), list(steps.values()))
        self.log.append(step.__name__)
        step()
        catch_up(self.page)
        self.compare()

    def use_a_control(self):
        for box in self.page.locator(".sheet :is(input[required], textarea, [list]):enabled").all():
            if not box.input_value() and not self.page.locator(".choice").count():
                box.fill(self.random.choice(("colour", *COLOURS)))
        settle(self.page)
        controls = self.page.evaluate(CONTROLS, AVOIDED)
        # Each kind of control is as likely as any other, however many there are of it. Searching and marking more so.
        kinds = [re.sub(r":.*| \S*\d.*", "", control["name"]) for control in controls]
        weights = [
            (4 if re.search("elevant|similar|Suggestion", kind) else 0.3 if control["isNavigation"] else 1)
            / kinds.count(kind)
            for kind, control in zip(kinds, controls, strict=True)
        ]
        [at] = self.random.choices(range(len(controls)), weights)
        self.log.append(controls[at]["name"])
        self.expect_marks(controls[at]["name"], controls[at].get("image"))
        self.page.evaluate_handle(f"controls[{at}]").as_element().click()
        settle(self.page)

    def expect_marks(self, name, image):
        before = self.marks.setdefault(self.search, {})
        history, after = self.undo.setdefault(self.search, []), dict(before)
        if name == "Undo":
            after |= history.pop()
        elif name == "Clear all marks":
            history.append(before)
            after = {}
        elif found := re.match(r"Take back|(Relevant|Irrelevant)|Suggestion .* is (\w+)", name):
            wanted = (found[1] or found[2] or "").lower() or None
            history.append({image: before.get(image)})
            after[image] = None if before.get(image) == wanted else wanted
        self.marks[self.search] = {id: mark for id, mark in after.items() if mark}

    def go_back(self):
        if self.page.evaluate("navigation.currentEntry.index"):
            back(self.page)

    def reload(self):
        reload(self.page)
        self.undo.clear()

    def change_elsewhere(self):
        ids, colour = [image.id for image in self.photos.images()], self.random.choice(COLOURS)
        action = self.random.choice(("add", "edit", "delete")) if len(ids) > 6 else "add"
        if action == "add":
            self.photos.add(
                jpeg(self.random.randrange(30), colour), f"new-{len(self.log)}", {"colour": colour}
            )
        elif action == "edit":
            self.photos.edit(self.random.choice(ids), {"colour": colour})
        else:
            self.photos.delete_images([self.random.choice(ids)])

    def compare(self):
        page, photos = self.page, self.photos
        images = {image.id: image for image in photos.images()}
        self.marks = {s: {id: m for id, m in own.items() if id in images} for s, own in self.marks.items()}
        stored = {
            (m.search_id, m.image_id): "relevant" if m.relevant else "irrelevant" for m in photos.marks()
        }
        assert stored == {
            (search, id): mark for search, own in self.marks.items() for id, mark in own.items()
        }
        assert not page.locator("[data-unsaved], .banner, .notice[role=alert]").count()
        for id in ids_in(page, ".viewer[data-id]"):
            assert str(images[id].metadata.get("colour", "")) in page.locator(".viewer").inner_text()

        options, tiles = parse_qs(page.url.partition("?")[2]), ids_in(page, ".tile")
        info = self.search and photos.search_info(self.search)
        filter = (
            json.loads(options["filter"][0]) if "filter" in options else info and info.options.get("filter")
        )
        passing = [image.id for image in photos.images(filter)]
        if "#/browse/" in page.url:
            assert tiles == passing
        elif "#/duplicates/" in page.url:
            assert ids_in(page, ".copy") == [
                image.id for group in photos.duplicates() for image in group.images
            ]
        elif info:
            marks = self.marks.get(self.search, {})
            on_tiles = page.locator(".tile").evaluate_all("all => all.map(tile => tile.dataset.mark)")
            assert on_tiles == [marks.get(id, "") for id in tiles]
            assert set(
                page.locator("[data-marked]").evaluate_all("all => all.map(it => it.dataset.marked)")
            ) == set(marks)
            ranked = photos.resume(
                self.search, k=60, filter=filter or {}, collapse_copies=options.get("copies") == ["collapse"]
            )
            assert set(ranked.ids) <= set(tiles) <= set(passing) and len(set(tiles)) == len(tiles)


@pytest.mark.parametrize("seed", range(WALKS or 1))
def test_the_page_agrees_with_the_server_after_every_step(page, client, seed):
    photos = client.create_collection("default")
    photos.add_many(
        Upload(jpeg(at % 8, COLOURS[at % 2]), f"image-{at}", {"colour": COLOURS[at % 2]}) for at in range(10)
    )
    go(page, "/")
    walk = Walk(page, photos, seed)
    try:
        for _ in range(100 if WALKS else 40):
            walk.step()
    finally:
        print(*walk.log, sep="\n")
