"""The web console in Chromium. Each test also proves that its pages called no other address and broke no policy."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support.product import unused_port

BROWSERS = ["chromium", "chromium-browser", "google-chrome"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE_MS = 30_000
expect.set_options(timeout=PATIENCE_MS)


class Console:
    def __init__(self, tc, page):
        self.tc, self.page = tc, page
        self.url = tc.json("server", "status")["url"]
        self.requests, self.faults = [], []
        self.is_logged_in = False
        page.set_default_timeout(PATIENCE_MS)
        page.on("request", lambda request: self.requests.append(request))
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))
        page.on("console", self._note)

    def _note(self, message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    def open(self, place):
        """Follows a deep link, as the server's owner unless someone has logged in."""
        if not self.is_logged_in:
            self.page.goto(self.tc.json("ui", "--no-browser")["url"])
            expect(self.button("Log out")).to_be_visible()
            self.is_logged_in = True
        self.page.goto(f"{self.url}/#/{place}")

    def log_in(self, user, password):
        self.page.get_by_label("User").fill(user)
        self.page.get_by_label("Password").fill(password)
        self.page.keyboard.press("Enter")
        self.is_logged_in = True

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def region(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def card(self, function):
        return self.page.locator(f"article[aria-label='{function}']")

    def rows(self, grid):
        return self.region(grid).locator("tbody tr")

    def column(self, grid, index):
        return self.rows(grid).locator(f"td:nth-child({index + 1})")

    def fact(self, name):
        return self.page.locator(f"dt:text-is('{name}') + dd")

    def shows(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def titled(self, title):
        expect(self.page.get_by_role("heading", level=1)).to_have_text(title)

    def has_status(self, function, status):
        expect(self.card(function)).to_have_attribute("data-status", status)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    assert program, f"The console's tests need one of {BROWSERS} on PATH. On Debian: apt-get install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def console(browser, shared_tc):
    if shared_tc("server", "status", code=None).returncode:
        shared_tc("server", "start", "--port", unused_port())  # Another test could take the usual one in a restart.
    with browser.new_context(viewport={"width": 1440, "height": 900}, locale="en-US") as context:
        console = Console(shared_tc, context.new_page())
        yield console
    assert [request.url for request in console.requests if not request.url.startswith(f"{console.url}/")] == []
    assert console.faults == []
