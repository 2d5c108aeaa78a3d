import pytest
from playwright.sync_api import expect, sync_playwright

from tests.programs import program

expect.set_options(timeout=20_000)


# Playwright holds the thread's event loop, so it must end before other folders' tests begin.
@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens an address. The test fails on a script error, a blocked load or a foreign request."""
    faults, contexts = [], []

    def note(message):
        # The browser also logs each 4xx, which the page expects and handles.
        if message.type == "error" and "status of 4" not in message.text:
            faults.append(message.text)

    def open_page(server, address="", **options):
        options = {"viewport": {"width": 1280, "height": 900}, "locale": "en-US", **options}
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", note)
        page.on("request", lambda sent: sent.url.startswith(server.url) or faults.append(sent.url))
        page.goto(f"{server.url}/{address}")
        return page

    open_page.faults = faults
    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
