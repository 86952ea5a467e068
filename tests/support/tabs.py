"""One small interface over a tab of Chromium and a tab of Firefox, so that both can take the same journey.

Elements are named by XPath. Playwright cannot drive Debian's Firefox, so geckodriver does.
"""

import re
import subprocess
from contextlib import contextmanager

from tests.support.browser import COME_TO_REST, INSTRUMENTS, require_program
from tests.support.service import PATIENCE, connect, eventually, ok

_ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
_KEYS = {"ArrowRight": "\ue014"}
_PREFERENCES = {
    "app.update.enabled": False,
    "app.shield.optoutstudies.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "nimbus.rollouts.enabled": False,
    "toolkit.telemetry.enabled": False,
    "ui.prefersReducedMotion": 1,
    "ui.primaryPointerCapabilities": 6,  # a mouse, which a headless Firefox lacks
}


class Tab:
    def settle(self):
        eventually(lambda: self.evaluate(COME_TO_REST), pause=0)

    def wait_for(self, xpath):
        exists = "(xpath) => document.evaluate(`boolean(${xpath})`, document).booleanValue"
        eventually(lambda: self.evaluate(exists, xpath))
        self.settle()


class ChromiumTab(Tab):
    def __init__(self, page):
        self.page, self.open, self.reload = page, page.goto, page.reload
        self.evaluate, self.press = page.evaluate, page.keyboard.press

    def click(self, xpath, times=1):
        self.page.locator(xpath).click(click_count=times)

    def type(self, xpath, text):
        self.page.locator(xpath).press_sequentially(text)


class FirefoxTab(Tab):
    def __init__(self, http, session):
        self.post = lambda path, **body: ok(http.post(f"/session/{session}/{path}", json=body))["value"]

    def open(self, url):
        self.post("url", url=url)

    def reload(self):
        self.post("refresh")

    def evaluate(self, function, argument=None):
        script = f"if (!('callsUnderWay' in window)) {INSTRUMENTS}; return ({function})(...arguments)"
        return self.post("execute/sync", script=script, args=[argument])

    def press(self, key):
        actions = [{"type": kind, "value": _KEYS.get(key, key)} for kind in ("keyDown", "keyUp")]
        self.post("actions", actions=[{"type": "key", "id": "keyboard", "actions": actions}])

    def click(self, xpath, times=1):
        element = self.post("element", using="xpath", value=xpath)
        self.evaluate("(element) => element.scrollIntoView({ block: 'nearest' })", element)
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")] * times
        actions = [{"type": "pointerMove", "origin": element, "x": 0, "y": 0}, *presses]
        self.post("actions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}])

    def type(self, xpath, text):
        self.post(f"element/{self.post('element', using='xpath', value=xpath)[_ELEMENT]}/value", text=text)


@contextmanager
def firefox_tab(folder):
    """An uncaught error in a page's script fails the test."""
    binary = require_program("apt-get install firefox-esr", "firefox-esr", "firefox")
    geckodriver = require_program("micromamba install -c conda-forge geckodriver", "geckodriver")
    options = {"binary": binary, "args": ["-headless"], "prefs": _PREFERENCES}
    wanted = {
        "moz:firefoxOptions": options,
        "timeouts": dict.fromkeys(("implicit", "script"), 1_000 * PATIENCE),
    }
    log = folder / "firefox.log"
    command = [geckodriver, "--host", "127.0.0.1", "--port", "0", "--profile-root", folder]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as driver:
        try:
            address = eventually(lambda: re.search(r"Listening on (\S+)\n", log.read_text()))[1]
            with connect(f"http://{address}", {}) as http:
                started = ok(http.post("/session", json={"capabilities": {"alwaysMatch": wanted}}))["value"]
                try:
                    yield FirefoxTab(http, started["sessionId"])
                finally:
                    http.delete(f"/session/{started['sessionId']}")
        finally:
            driver.kill()
    assert not re.findall(r"JavaScript error: http.*", log.read_text())
