"""The main journey, twice in a row: in Firefox, and in Chromium on Postgres behind a proxy, across a restart."""

from likelens import Client
from tests.support.browser import BACK, chromium, visit
from tests.support.pictures import jpeg
from tests.support.proxy import https_proxy
from tests.support.service import ADMIN_KEY, ForkedServer, eventually
from tests.support.tabs import ChromiumTab, firefox_tab

DROP = """(files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, bytes] of files) dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    dispatchEvent(new DragEvent("drop", { dataTransfer }));
}"""
IDS = "(selector) => [...document.querySelectorAll(selector)].map((each) => each.dataset.id)"


class Journey:
    def __init__(self, tab, client):
        self.tab, self.client, self.trips = tab, client, client.collection("trips")

    def press(self, name, within="", times=1):
        self.tab.settle()
        self.tab.click(f"{within}//*[self::button or self::a][.='{name}' or @aria-label='{name}']", times)
        self.tab.settle()

    def shown(self, selector=".tile"):
        self.tab.settle()
        return self.tab.evaluate(IDS, selector)

    def take(self, url, between):
        self.tab.open(f"{url}/")
        self.tab.type("//input[@type='password']", ADMIN_KEY)
        self.press("Sign in")
        self.press("New collection")
        self.tab.type("//input[@name='name']", "trips")
        self.tab.type("//select[@name='features']", "classic")
        self.press("Create")
        for first in (0, 5):
            self.upload(range(first, first + 5))
            self.search_and_mark(f"{first}.jpg")
            self.edit_and_delete()
            if not first:
                between()
        assert (self.trips.info().count, len(list(self.trips.marks()))) == (8, 4)
        self.tab.click("//button[.='Sign out']")
        self.tab.type("//input[@type='password']", "signed out")

    def upload(self, seeds):
        self.press("Upload", "//nav")
        self.tab.evaluate(DROP, [[f"{seed}.jpg", list(jpeg(seed))] for seed in seeds])
        self.tab.wait_for(f"//ul[@class='minis large']//img[@alt='{seeds[-1]}.jpg']")
        self.press("Browse", "//nav")
        assert self.shown() == [image.id for image in self.trips.images()]
        eventually(lambda: self.tab.evaluate("() => document.querySelector('.tile img').naturalWidth"))

    def search_and_mark(self, name):
        tab = self.tab
        self.press(f"Find similar: {name}", times=2)
        tab.wait_for("//aside")
        search, liked = tab.evaluate("() => location.hash").rpartition("/")[2], self.shown()[1]
        path = self.trips.image(liked).metadata["path"]
        self.press(f"Relevant: {path}")
        self.press(f"Open {path}")
        tab.press("ArrowRight")
        tab.press("n")
        disliked = self.shown(".viewer")
        tab.evaluate(BACK)
        tab.settle()
        tab.reload()
        assert self.shown() == self.trips.resume(search, k=60).ids
        saved = self.trips.search_info(search)
        assert (saved.relevant, saved.irrelevant) == ([liked], disliked)

    def edit_and_delete(self):
        marked = {mark.image_id for mark in self.trips.marks()}
        doomed = self.trips.image(next(id for id in self.shown() if id not in marked))
        self.press(f"Open {doomed.metadata['path']}")
        self.press("Edit", "//dialog")
        self.press("Add a field")
        self.tab.type("//input[@aria-label='Name']", "verdict")
        self.tab.type("//textarea[@aria-label='Value']", "blurred")
        self.press("Save")
        self.tab.wait_for("//dd[.='blurred']")
        self.press("Delete", "//dialog")
        self.press("Delete", "//dialog//form")
        assert doomed.id not in self.shown(".tile, .viewer")
        self.tab.evaluate(BACK)
        assert self.shown() == [image.id for image in self.trips.images()]


def test_in_firefox(tmp_path):
    with (
        firefox_tab(tmp_path) as tab,
        ForkedServer(tmp_path / "log", "--no-worker", data_dir=tmp_path / "data") as server,
        Client(server.url, ADMIN_KEY) as client,
    ):
        Journey(tab, client).take(server.url, between=tab.reload)


def test_on_postgres_behind_a_slow_https_proxy_with_a_prefix(postgres, tmp_path):
    def restart():
        server.kill()
        tab.wait_for("//*[@class='banner outage'][contains(., '502')]")
        server.start_again()
        tab.wait_for("//body[not(.//*[@class='banner outage'])]")
        [cookie] = page.context.cookies()
        assert (cookie["secure"], cookie["path"]) == (True, "/our/photos/v1")

    place = {"data_dir": tmp_path / "data", "database_url": postgres.new_database()}
    with (
        chromium() as browser,
        ForkedServer(tmp_path / "log", "--no-worker", **place) as server,
        Client(server.url, ADMIN_KEY) as client,
        https_proxy(server.url, "/our/photos", tmp_path, latency=0.03) as proxy,
        visit(browser, proxy, key=None, ignore_https_errors=True) as page,
    ):
        Journey(tab := ChromiumTab(page), client).take(proxy.url, between=restart)
