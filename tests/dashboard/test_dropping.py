"""Bringing a file, in a real browser."""

import os
import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import LINK, drop
from tests.dashboard.streams import MARKUP, levels, post, read
from tests.files.reading import workbook

LEVELS = "\n".join(["level", *map(str, levels(0, 20))])
UPLOADS = "**/file?*"


@pytest.fixture
def page(visit, empty):
    post(empty, [1], "Grosse-Marz")
    opened = visit(empty, LINK)
    expect(opened.locator("#streams li")).to_have_count(1)
    return opened


def ids(server):
    return [stream["id"] for stream in server.http.get("/v1/streams").json()["streams"]]


def press(page, name):
    page.locator("#upload").get_by_role("button", name=name).click()


def test_a_dropped_file_becomes_a_new_stream_under_its_real_name(page, empty):
    for name in ("Größe März.csv", "Давление.csv"):
        drop(page, name, LEVELS)
        expect(page.locator("#title")).to_have_text(name)
        expect(page.locator("#count-now")).to_have_text("2")
    assert ids(empty) == ["Grosse-Marz", "Grosse-Marz-2", "file"]
    assert read(empty, "Grosse-Marz")["t"] == 0


def test_one_question_after_another_is_answered_with_buttons(page, empty):
    drop(page, "pump.csv", f"date,{MARKUP},heat,noise\n01/02/2027,1,2,3\n01/03/2027,4,5,6\n")
    expect(page.locator("#upload-preview")).to_contain_text(f"01/03/2027{MARKUP}14")
    for name in (MARKUP, "noise"):
        page.locator("#upload").get_by_label(name).check()
    press(page, "Use these")
    expect(page.locator("#upload-status")).to_contain_text("01/02/2027")
    press(page, "Day first")
    expect(page.locator("#series .caption")).to_have_text([MARKUP, "noise"])
    expect(page.locator("#period")).to_have_text("2027-02-01 to 2027-03-01")
    assert read(empty, "pump", "history")["value"] == [[1, 3], [4, 6]]


def test_a_workbook_asks_for_its_sheet_and_can_be_started_over(page, empty):
    sheets = {"Flow": [["a", "b"], [5, 2], [3, 9]], "Heat": [["heat"], [70], [65.5]]}
    book = {"name": "plant.xlsx", "mimeType": "", "buffer": workbook(**sheets)}
    page.locator("#file").set_input_files(book)
    for name in ("Flow", "Start over", "Heat"):
        press(page, name)
    expect(page.locator("#series .caption")).to_have_text("heat")
    assert read(empty, "plant", "history")["value"] == [70, 65.5]


def test_a_long_table_opens_as_the_list_of_its_series(page):
    rows = [f"2027-01-01 00:{minute:02},{site},{minute}" for minute in range(9) for site in "ab"]
    for _ in range(2):
        drop(page, "sites.csv", "\n".join(["time,site,level", *rows]))
        page.locator("#upload").get_by_label("site", exact=True).check()
        press(page, "Use these")
        expect(page.locator("#streams li")).to_contain_text(["sites.csv · a", "sites.csv · b"])
    page.get_by_role("link", name="Streams").click()
    expect(page.locator("#fleet-note")).to_have_text("5 streams")


def test_a_long_file_shows_its_progress(page):
    page.evaluate("""() => {
      const line = document.getElementById("upload-status");
      window.said = [];
      new MutationObserver(() => said.push(line.textContent)).observe(line, { childList: true });
    }""")
    drop(page, "long.csv", "\n".join(["level", *map(str, levels(0, 20, stay=55_000).round(2))]))
    expect(page.locator("#length")).to_have_text("110,000")
    assert any(re.search(r"\d0,000 of 110,000 rows", text) for text in page.evaluate("said"))


def test_a_retry_after_a_lost_reply_makes_no_second_stream(page, empty):
    def lose(route):
        path = route.request.url.removeprefix(empty.url)
        empty.http.post(path, content=LEVELS).raise_for_status()
        route.abort()

    page.route(UPLOADS, lose, times=1)
    drop(page, "pump.csv", LEVELS)
    expect(page.locator("#upload-status")).to_contain_text("does not answer")
    press(page, "Try again")
    expect(page.locator("#length")).to_have_text("400")
    assert ids(empty) == ["Grosse-Marz", "pump"]


def test_a_second_drop_keeps_its_question_when_the_first_ends(page, empty):
    held = []
    page.route(UPLOADS, lambda route: held.append(route), times=1)
    with page.expect_request(UPLOADS):
        drop(page, "first.csv", LEVELS)
    drop(page, "second.csv", "flow,heat\n5,2\n3,9\n")
    expect(page.locator("#upload").get_by_label("heat")).to_be_visible()
    with page.expect_request_finished(lambda request: "first/file" in request.url):
        held[0].continue_()
    page.locator("#upload").get_by_label("heat").check()
    press(page, "Use these")
    expect(page.locator("#title")).to_have_text("second.csv")
    assert ids(empty) == ["Grosse-Marz", "first", "second"]


def test_a_file_that_was_saved_again_is_not_blamed_on_the_service(page, tmp_path):
    path = tmp_path / "pump.csv"
    path.write_text("date,level\n01/02/2027,1\n01/03/2027,2\n")
    page.locator("#file").set_input_files(path)
    expect(page.get_by_role("button", name="Day first")).to_be_visible()
    path.write_text("date,level\n2027-02-01,1\n2027-03-01,x2\n2027-04-01,3\n")
    os.utime(path, (0, 1e9))
    press(page, "Day first")
    expect(page.locator("#upload-status")).to_contain_text("changed since")
    for shown, mended in [("#upload-status", "x2"), ("#length", "400")]:
        with page.expect_file_chooser() as chooser:
            press(page, "Choose the file again")
        chooser.value.set_files(path)
        expect(page.locator(shown)).to_contain_text(mended)
        path.write_text(LEVELS)
