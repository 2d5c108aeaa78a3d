"""One stream's page, in a real browser."""

import csv
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import PALETTE, PHONE, point, ribbon, swipe
from tests.dashboard.streams import MARKUP, MIDNIGHT, levels, patch, post, read


@pytest.fixture(scope="module")
def three_states(server):
    return post(server, levels(0, 20, 0, 40))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_card_shows_the_stream_and_a_label_has_one_colour(
    visit, server, three_states, scheme
):
    page = visit(server, f"#stream={three_states}", color_scheme=scheme)
    expect(page.locator("#count-now")).to_have_text("3")
    expect(page.locator("#state-now")).to_contain_text("State 3")
    expect(page.locator("#state-rows tr")).to_have_count(3)
    expect(page.locator("#transitions td")).to_have_count(9)
    expect(page.locator("#posterior")).to_contain_text("3 states")
    expect(page.locator("#forecast-note")).to_contain_text("within 30 steps")
    expect(page.locator("#events")).to_contain_text("New state")
    assert ribbon(page.locator("#series"), 0.1, 0.35, 0.6, 0.85) == [1, 2, 1, 3]
    second = bytes.fromhex(PALETTE["states"][1][1:])
    for card in ("#legend", "#state-rows", "#transitions", "#events"):
        badge = page.locator(f"{card} .badge", has_text="2").first
        expect(badge).to_have_css("background-color", "rgb({}, {}, {})".format(*second))


def test_new_values_appear_without_disturbing_a_name_being_typed(visit, server):
    stream = post(server, levels(0))
    page = visit(server, f"#stream={stream}")
    page.get_by_label("Name of state 1").press_sequentially("idl")
    post(server, levels(30), stream)
    expect(page.locator("#count-now")).to_have_text("2")
    expect(page.locator("#length")).to_have_text("400")
    page.keyboard.type("e\n")
    expect(page.locator("#legend")).to_contain_text("idle")
    assert server.http.get(f"/v1/streams/{stream}/states").json()["states"][0]["name"] == "idle"


def test_zoom_by_dragging_by_button_and_to_an_event(visit, server, three_states):
    page = visit(server, f"#stream={three_states}")
    shown = page.locator("#range")
    expect(shown).to_have_text("t = 0 to 799")
    box = page.locator("#series .u-over").last.bounding_box()
    page.mouse.move(box["x"] + 0.3 * box["width"], box["y"] + 50)
    expect(page.locator("#series .tooltip")).to_contain_text("State 2")
    page.mouse.down()
    page.mouse.move(box["x"] + 0.45 * box["width"], box["y"] + 50)
    page.mouse.up()
    expect(shown).to_have_text("t = 240 to 359")
    assert ribbon(page.locator("#series"), 0.02, 0.98) == [2, 2]
    page.get_by_label("Later").click()
    expect(shown).to_have_text("t = 300 to 419")
    page.get_by_role("button", name="All", exact=True).click()
    expect(shown).to_have_text("t = 0 to 799")
    page.get_by_label("Zoom in").click()
    expect(shown).to_have_text("t = 400 to 799")
    page.locator("#events button", has_text="New state").filter(has_text="State 2").last.click()
    expect(shown).to_have_text(re.compile(r"t = (9\d|10\d) to (29|30)\d"))  # around 200


def test_hindsight_leaves_nothing_unconfirmed(visit, server, three_states):
    page = visit(server, f"#stream={three_states}")
    with page.expect_request(re.compile("overview.*smoothed=true")):
        page.get_by_role("button", name="Hindsight").click()
    expect(page.get_by_role("button", name="Hindsight", pressed=True)).to_be_visible()
    expect(page.locator("#legend bdi")).to_have_text(["State 1", "State 2", "State 3"])


def test_names_stay_text(visit, server):
    values = np.column_stack([levels(0, 20), levels(5, 5)[::-1]])
    stream = post(server, values, columns=[MARKUP, "flow"])
    patch(server, stream, "states/2", name=MARKUP)
    patch(server, stream, tags={"name": MARKUP, "<i>": MARKUP})
    page = visit(server, f"#stream={stream}")
    page.locator("#series .u-over").last.hover()
    for part in (
        "state-now",
        "legend",
        "column-choice",
        "series",
        "state-rows",
        "events",
        "series .tooltip",
        "transitions",
        "forecast-note",
    ):
        expect(page.locator(f"#{part}")).to_contain_text(MARKUP)
    expect(page.locator("#title")).to_have_text(MARKUP)
    page.get_by_role("link", name=f"<i>={MARKUP}").click()
    expect(page.locator("#streams bdi")).to_have_text([MARKUP])
    expect(page.locator("#filters")).to_contain_text(MARKUP)
    expect(page.locator("b, i:not(.ring), img[src=x]")).to_have_count(0)


def test_a_vectors_columns_can_be_chosen(visit, server):
    stream = post(server, np.random.default_rng(0).normal(size=(60, 6)), columns=list("abcdef"))
    page = visit(server, f"#stream={stream}")
    captions = page.locator("#series .caption")
    expect(captions).to_have_text(list("abcd"))
    for name in "fb":
        page.locator("#column-choice").get_by_role("button", name=name).click()
    expect(captions).to_have_text(list("acdf"))


def test_a_vector_opens_on_the_columns_that_part_its_states(visit, server):
    values = np.random.default_rng(1).normal(size=(400, 8))
    values[200:, [2, 5, 6, 7]] += [10, 10, 30, 10]
    page = visit(server, f"#stream={post(server, values, columns=list('abcdefgh'))}")
    expect(page.locator("#series .caption")).to_have_text(list("cfgh"))
    expect(page.locator("#forecast-column option:checked")).to_have_text("g")


def test_the_address_holds_the_zoom_the_mode_and_the_columns(visit, server):
    stream = post(server, np.column_stack([levels(0, 20)] * 2), columns=["a & b", "c"])
    page = visit(server, f"#stream={stream}")
    for name in ("Hindsight", "Zoom in", "c"):
        page.get_by_role("button", name=name, exact=True).click()
    expect(page.locator("#range")).to_have_text("t = 200 to 399")
    page.get_by_label("Earlier").click()
    other = visit(server, page.url.rpartition("/")[2])
    expect(other.locator("#range")).to_have_text("t = 100 to 299")
    expect(other.locator("#series .caption")).to_have_text(["a & b"])
    expect(other.locator("#mode-note")).to_contain_text("Hindsight: the past is labelled again")


def test_a_value_shows_in_full_by_mouse_by_keyboard_and_by_a_tap_that_stays(visit, server):
    values = np.round(levels(25, stay=50), 4)
    values[[20, 48]] = 25.1033, 24.000071
    stream = post(server, values)
    page = visit(server, f"#stream={stream}", **PHONE)
    figure = page.locator("#series .tooltip strong")
    page.mouse.move(*point(page, "#series", 20.5 / 50))
    expect(figure).to_have_text("25.1033")
    page.mouse.move(0, 0)
    expect(figure).to_be_hidden()

    page.locator("#series").focus()
    for key in ("End", "ArrowLeft"):
        page.keyboard.press(key)
    expect(figure).to_have_text("24.000071")
    page.keyboard.press("Escape")
    expect(figure).to_be_hidden()

    page.touchscreen.tap(*point(page, "#series", 20.5 / 50))
    post(server, [25.0], stream)
    expect(page.locator("#length")).to_have_text("51")
    expect(figure).to_be_visible()
    expect(figure).to_have_text("25.1033")
    page.locator("#title").tap()
    expect(figure).to_be_hidden()


def test_the_forecasts_tooltip_has_its_median_and_intervals(visit, server, three_states):
    page = visit(server, f"#stream={three_states}")
    page.mouse.move(*point(page, "#forecast", 62.5 / 90))
    tooltip = page.locator("#forecast .tooltip")
    expect(tooltip).to_contain_text("3 steps ahead")
    figures = re.search(r"Median: (.+)\n50%: (.+) to (.+)\n90%: (.+) to (.+)", tooltip.inner_text())
    asked = ["0.5", "0.25", "0.75", "0.05", "0.95"]
    steps = read(server, three_states, "forecast", horizon=30, quantiles=",".join(asked))["steps"]
    expected = [steps[2]["quantiles"][level] for level in asked]
    assert list(map(float, figures.groups())) == pytest.approx(expected, abs=0.01)


def test_a_phone_cuts_no_figure(visit, server):
    stream = post(server, levels(*range(1000, 9000, 1000), stay=1039), start=MIDNIGHT, step=1)
    page = visit(server, f"#stream={stream}", **PHONE)
    expect(page.locator("#count-now")).to_have_text("8")
    overflow = "(table) => table.scrollWidth - table.parentElement.clientWidth"
    assert page.locator("#states").evaluate(overflow) <= 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("#transitions td").first).to_be_empty()
    page.locator("#transitions td").nth(1).tap()
    expect(page.locator("#transition-note")).to_have_text(re.compile(r"State 1 → State 2: .+%"))


def test_escape_cancels_a_name_and_no_control_drops_the_focus(visit, server):
    stream = post(server, levels(0, stay=40))
    page = visit(server, f"#stream={stream}")
    name = page.get_by_label("Name of state 1")
    name.press_sequentially("idle\n")
    expect(page.locator("#legend")).to_contain_text("idle")
    page.keyboard.type(" or not")
    page.keyboard.press("Escape")
    expect(name).to_have_value("idle")
    expect(name).to_be_focused()
    zoom = page.get_by_label("Zoom in")
    for _ in range(2):
        zoom.press("Enter")
    expect(zoom).to_be_disabled()
    expect(zoom).to_be_focused()
    assert read(server, stream)["state_name"] == "idle"


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return list(csv.DictReader(download.value.path().read_text().splitlines()))


def test_the_whole_stream_and_its_hours_are_downloaded(visit, server):
    values = levels(0, 20, stay=54_000)  # longer than the longest page
    page = visit(server, f"#stream={post(server, values, start=MIDNIGHT + 3600, step=1)}")
    rows = downloaded(page, "Download CSV")
    assert [float(row["value"]) for row in rows] == values.tolist()
    assert (rows[-1]["state"], rows[54_000]["smoothed_state"]) == ("2", "2")
    rows = downloaded(page, "Hours by state")
    hours = [(row["start"][:10], row["state"], float(row["seconds"]) / 3600) for row in rows]
    assert hours == [
        ("2027-01-01", "1", pytest.approx(15, abs=0.01)),
        ("2027-01-01", "2", pytest.approx(8, abs=0.01)),
        ("2027-01-02", "2", pytest.approx(7, abs=0.01)),
    ]


def test_a_streams_zone_seasons_and_inputs_are_followed(visit, server):
    setpoint = np.random.default_rng(1).uniform(0, 50, 240)
    values = np.column_stack([setpoint, 2 * setpoint + levels(0, stay=240)])
    settings = {"timezone": "America/Denver", "period": "1d", "inputs": ["set"]}
    stream = post(server, values, start=MIDNIGHT, step=1800, columns=["set", "flow"], **settings)
    page = visit(server, f"#stream={stream}")
    expect(page.locator("#subtitle")).to_contain_text("a season of 1d · given set")
    expect(page.locator("#forecast-column option:checked")).to_have_text("flow")
    expect(page.locator("#state-rows .pairs bdi")).to_have_text(["flow"])
    first = downloaded(page, "Hours by state")[0]
    assert (first["start"], first["hours"]) == ("2026-12-31T00:00:00-07:00", "7.0")


def test_a_stream_is_deleted_only_after_asking(visit, server):
    stream = post(server, [1, 2, 3])
    page = visit(server, f"#stream={stream}")
    page.get_by_role("button", name="Delete…").click()
    expect(page.get_by_role("dialog")).to_contain_text("3 values")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert read(server, stream)["t"] == 2
    page.get_by_role("button", name="Delete…").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page).to_have_url(f"{server.url}/#")
    assert server.http.get(f"/v1/streams/{stream}").status_code == 404


@pytest.mark.parametrize(
    ("values", "settings", "shown"),
    [
        ([7] * 50, {"family": "counts"}, "7"),
        ([MARKUP] * 50, {}, MARKUP),
        ([True] * 50, {}, "true"),
        ([1.7e308, -1.7e308] * 5 + [1e300] * 40, {}, "1E300"),
        ([1e12 + n % 2 for n in range(10)] + [1e12 + 0.25] * 40, {}, "1,000,000,000,000.25"),
        ([None] * 50, {}, "t = 2"),
    ],
    ids=["counts", "symbols", "booleans", "huge", "offset", "missing"],
)
def test_each_kind_of_value_is_drawn(visit, server, values, settings, shown):
    page = visit(server, f"#stream={post(server, values, **settings)}")
    page.locator("#series .u-over").last.hover()
    expect(page.locator("#series .tooltip")).to_contain_text(shown)


def test_a_stream_is_followed_from_empty_to_deleted(visit, server):
    stream = post(server, [])
    page = visit(server, f"#stream={stream}")
    expect(page.locator("#range")).to_have_text("no values yet")
    post(server, ["up"], stream)
    expect(page.locator("#range")).to_have_text("t = 0 to 0")
    server.http.delete(f"/v1/streams/{stream}").raise_for_status()
    expect(page.locator("#trouble")).to_contain_text(stream)
    expect(page.locator("#stream")).to_be_hidden()


def test_a_phone_zooms_by_finger_and_needs_no_sideways_scrolling(visit, server, three_states):
    page = visit(server, f"#stream={three_states}", **PHONE)
    swipe(page, "#series", 0.25, 0.4, 0.5)
    expect(page.locator("#range")).to_have_text("t = 200 to 399")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
