"""The main flows once in Firefox. Playwright cannot drive Debian's, so Mozilla's client does."""

import csv
import socket

import pytest
from marionette_driver import By, Wait
from marionette_driver.errors import StaleElementException
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from tests.dashboard.pages import LINK
from tests.dashboard.streams import levels
from tests.programs import program

_SAVE_TO_FOLDER = 2


class Firefox:
    def __init__(self, client):
        self.client = client

    def until(self, condition, what):
        wait = Wait(self.client, 30, 0.05, ignored_exceptions=StaleElementException)
        return wait.until(lambda _: condition(), message=what)

    def shown(self, selector, text=""):
        """Wait for a visible element that has this text."""

        def find():
            found = self.client.find_elements(By.CSS_SELECTOR, selector)
            return next((one for one in found if text in one.text and one.is_displayed()), None)

        return self.until(find, f"no {selector} shows {text!r}")

    def press(self, text):
        self.shown("button:not([aria-disabled=true])", text).click()

    def drag(self, selector, *shares):
        area = self.client.find_elements(By.CSS_SELECTOR, selector)[-1]
        start, end = (round((share - 0.5) * area.rect["width"]) for share in shares)
        mouse = self.client.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(start, 0, origin=area).pointer_down()
        mouse.pointer_move(end, 0, origin=area).pointer_up().perform()


@pytest.fixture
def firefox(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    client = Marionette(
        bin=program("firefox-esr", "firefox"),
        port=port,
        headless=True,
        gecko_log=str(tmp_path / "firefox.log"),
        prefs={
            "browser.download.folderList": _SAVE_TO_FOLDER,
            "browser.download.dir": str(tmp_path),
        },
    )
    try:
        client.start_session()
        client.set_window_rect(width=1280, height=900)
        yield Firefox(client)
    finally:
        client.cleanup()


def test_a_file_is_brought_read_corrected_forked_saved_and_deleted(firefox, empty, tmp_path):
    values = levels(0, 50, 0, 70, 90, stay=60).round(4).tolist()
    rows = [f"01/02/2027 {t // 60:02}:{t % 60:02},{value}" for t, value in enumerate(values)]
    (tmp_path / "Größe.csv").write_text("\n".join(["time,flow", *rows]))
    firefox.client.navigate(f"{empty.url}/{LINK}")
    firefox.shown("#drop")
    firefox.client.find_element(By.ID, "file").send_keys(str(tmp_path / "Größe.csv"))
    firefox.press("Day first")
    firefox.shown("#title", "Größe.csv")
    firefox.shown("#period", "2027-02-01 00:00 to 2027-02-01 04:59")
    firefox.shown("#series").send_keys(Keys.END)
    firefox.shown("#series .tooltip strong", str(values[-1]))

    firefox.drag("#series .u-over", 0.22, 0.38)
    firefox.press("Name it…")
    firefox.shown("dialog input").send_keys("busy", Keys.ENTER)
    firefox.shown("#legend", "busy")
    for action, count in [("Forget", "3"), ("Merge", "2")]:
        firefox.press(f"{action}…")
        firefox.shown("#dialog-confirm").click()
        firefox.shown("#count-now", count)

    firefox.press("Download CSV")
    saved = tmp_path / "Grosse.csv"
    firefox.until(lambda: saved.exists() and saved.stat().st_size, "nothing was saved")
    assert [float(row["value"]) for row in csv.DictReader(saved.read_text().splitlines())] == values

    firefox.press("Try fewer states…")
    firefox.press("Make the fork")
    firefox.shown("#tags", "at most 1 state")
    firefox.press("Delete…")
    firefox.shown("#dialog-confirm").click()
    firefox.shown("#fleet-note", "1 stream")
    firefox.shown("#fleet-axis", "02:00")
    firefox.shown("#streams a", "Größe.csv").click()
    firefox.shown("#events", "New state")
