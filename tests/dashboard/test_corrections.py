"""Mending states from the page, by mouse, finger and keyboard."""

import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import PHONE, point, ribbon, swipe
from tests.dashboard.streams import MARKUP, MIDNIGHT, levels, patch, post, read


@pytest.fixture
def pump(server):
    """State 3 is the rarest, and nearest to state 2."""
    return post(server, levels(0, 50, 0, 70, 50, stay=100), start=MIDNIGHT)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_a_merge_is_offered_for_the_rarest_state_and_marked_in_the_legend(visit, server, pump):
    patch(server, pump, "states/2", name=MARKUP)
    page = visit(server, f"#stream={pump}")
    button(page, "Merge…").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("option:checked")).to_contain_text(["State 3 (", f"2 {MARKUP} ("])
    dialog.get_by_label("Into").select_option("3")
    button(page, "Merge").click()
    expect(dialog.get_by_role("alert")).to_contain_text("itself")
    dialog.get_by_label("Into").select_option("2")
    button(page, "Merge").click()
    expect(page.locator("#count-now")).to_have_text("2")
    expect(button(page, "Merge…")).to_be_focused()
    expect(page.locator("#mode-note")).to_contain_text("Hindsight")
    assert ribbon(page.locator("#series"), 0.3, 0.7) == [2, 2]
    expect(page.locator("#state-rows tr").nth(2)).to_contain_text(f"merged into {MARKUP}")
    expect(page.locator("#events button").first).to_contain_text(f"Merge3State 3 → 2{MARKUP}")
    button(page, "Live").click()
    expect(page.locator("#legend .state").nth(2)).to_have_text(f"3State 3(merged into {MARKUP})")


def test_a_state_is_forgotten_by_keyboard_and_only_after_asking(visit, server, pump):
    page = visit(server, f"#stream={pump}")
    button(page, "Forget…").press("Enter")
    page.keyboard.press("Escape")
    assert read(server, pump)["state_count"] == 3
    for key in ("Enter", "ArrowUp", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#state-rows .badge")).to_have_text(["1", "3"])
    expect(page.locator("#events button").first).to_contain_text("Forgotten2State 2")
    button(page, "Live").press("Enter")
    expect(page.locator("#legend .state").nth(1)).to_have_text("2State 2(forgotten)")


def test_a_stretch_is_dragged_over_and_named(visit, server, pump):
    page = visit(server, f"#stream={pump}")
    expect(button(page, "Name it…")).to_be_disabled()
    page.mouse.move(*point(page, "#series", 0.62))
    page.mouse.down()
    page.mouse.move(*point(page, "#series", 0.78))
    page.mouse.up()
    expect(page.locator("#stretch-hint")).to_contain_text("80 values")
    button(page, "Name it…").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("05:10 UTC.*06:29 UTC"))
    page.keyboard.type("overload\n")
    expect(page.locator("#legend bdi")).to_have_text(["overload"])
    expect(page.locator("#events button").first).to_contain_text("Taught3overload")


def test_a_stretch_is_marked_by_keyboard_and_left_out(visit, server, pump):
    page = visit(server, f"#stream={pump}&start=298&end=402")
    expect(page.locator("#range")).to_have_text("t = 298 to 401")
    page.locator("#series").focus()
    for key in ("End", "ArrowLeft", "ArrowLeft", "Enter", "Home", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#range")).to_have_text("t = 299 to 399")
    button(page, "Leave it out…").press("Enter")
    page.keyboard.press("ArrowUp")
    expect(page.get_by_role("dialog")).to_contain_text("05:00 UTC")
    page.keyboard.press("Enter")
    expect(page.locator("#title")).to_have_text(f"{pump}-fork")
    expect(page.locator("#count-now")).to_have_text("2")
    expect(page.locator("#tags")).to_have_text("fork=without t 300 to 399")
    expect(page.locator("#events button").first).to_contain_text(f"forked from {pump}")
    values = read(server, f"{pump}-fork", "history")["value"]
    assert [t for t, value in enumerate(values) if value is None] == list(range(300, 400))


def test_a_phone_names_a_stretch_and_tries_fewer_states(visit, server, pump):
    post(server, [1], f"{pump}-fork")
    page = visit(server, f"#stream={pump}", **PHONE)
    swipe(page, "#series", 0.02, 0.1, 0.18)
    button(page, "Name it…").tap()
    page.get_by_role("dialog").get_by_label("Name").fill("idle")
    button(page, "Name it").tap()
    expect(page.get_by_label("Name of state 1")).to_have_value("idle")
    button(page, "Try fewer states…").tap()
    expect(page.get_by_label("New stream", exact=True)).to_have_value(f"{pump}-fork-2")
    assert page.get_by_role("dialog").evaluate("(box) => box.scrollWidth - box.clientWidth") == 0
    button(page, "Make the fork").tap()
    expect(page.locator("#title")).to_have_text(f"{pump}-fork-2")
    expect(page.locator("#count-now")).to_have_text("2")
    expect(page.get_by_label("Name of state 1")).to_have_value("idle")
    assert read(server, pump)["state_count"] == 3


def test_a_question_about_a_stream_ends_when_the_stream_is_made_again(visit, server, pump):
    page = visit(server, f"#stream={pump}")
    button(page, "Forget…").click()
    server.http.delete(f"/v1/streams/{pump}").raise_for_status()
    post(server, levels(0, 20, 40), pump)
    expect(page.locator("#length")).to_have_text("600")
    expect(page.get_by_role("dialog")).to_be_hidden()
