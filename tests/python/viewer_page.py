"""What the viewer's tests do with its page and its server."""

import json
import os
import time
from urllib.request import Request, urlopen

from playwright.sync_api import expect


def picture(page, name):
    """With RECORDMILL_SCREENSHOTS, a folder gets pictures of the page."""
    folder = os.environ.get("RECORDMILL_SCREENSHOTS")
    if folder and page.context.browser.browser_type.name == "chromium":
        page.screenshot(path=f"{folder}/{name}.png")


def row(page, key, nth=0):
    return page.locator("#tree li", has=page.locator(f'.key:text-is("{key}")')).nth(nth)


def expect_lit(page, text, after=""):
    """Waits until this is lit in the raw text, directly after `after`."""
    script = """([text, after]) => {
        const lit = [...document.querySelectorAll("#raw .lit")];
        if (!lit.length) return false;
        const range = new Range();
        range.setStart(document.getElementById("raw"), 0);
        range.setEndBefore(lit[0]);
        return lit.map((piece) => piece.textContent).join("") === text && range.toString().endsWith(after);
    }"""
    for _ in range(200):
        if page.evaluate(script, [text, after]):
            return
        time.sleep(0.1)
    raise AssertionError(f"{page.locator('#raw .lit').all_text_contents()} is lit, not {text!r}")


def choose(page, name, text):
    """It types, since Firefox tells of no change in a box that was filled."""
    page.locator(f"#choices [name={name}]").press("Control+a")
    page.keyboard.press("Delete")
    page.keyboard.type(text)
    page.keyboard.press("Tab")


def open_path(page, path):
    page.get_by_label("Path of a file").fill(str(path))
    page.keyboard.press("Enter")


def download(page, button, path):
    with page.expect_download() as started:
        page.get_by_role("button", name=button).click()
    started.value.save_as(path)


def expect_summary(page, text):
    expect(page.locator("#summary")).to_contain_text(text)


class ServerTab:
    """Asks a viewer as its page does."""

    def __init__(self, address):
        self.address = address
        self.session = {"number": 0}
        self.session = self.ask("open", file=self.ask("status")["first_file"])["session"]
        self.wait()

    def ask(self, route, **parameters):
        body = json.dumps({"tab": "test", "session": self.session["number"], **parameters})
        headers = {"content-type": "application/json"}
        with urlopen(Request(self.address + route, body.encode(), headers)) as answer:
            return json.load(answer)

    def wait(self):
        while not self.session["is_done"]:
            time.sleep(0.02)
            self.session = self.ask("status")["session"]


def hold_answers(page, route):
    """Holds back the page's requests to a route, until the test calls `answer()` in the page."""
    page.evaluate(
        """(held) => {
            const send = fetch;
            const gate = new Promise((resolve) => (window.answer = resolve));
            window.fetch = async (route, options) => {
                if (route === held) await gate;
                return send(route, options);
            };
        }""",
        route,
    )
