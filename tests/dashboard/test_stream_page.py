"""One stream's page, in a real browser."""

import json
import re
from importlib.resources import files

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.dashboard.streams import levels, post

PALETTE = json.loads((files("sohmm.service.dashboard") / "static/palette.json").read_text())
MARKUP = "<img src=x><b>bold</b>"

# The colour at shares of the way along the ribbon above the series.
RIBBON = """(shares) => {
  const canvas = document.querySelector("#series canvas");
  const { offsetLeft, offsetWidth } = document.querySelector("#series .u-over");
  return shares.map((share) => {
    const x = (offsetLeft + share * offsetWidth) * devicePixelRatio;
    return [...canvas.getContext("2d").getImageData(x, 1, 1, 1).data.slice(0, 3)];
  });
}"""


def colour(label):
    return list(bytes.fromhex(PALETTE["states"][label - 1][1:]))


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
    assert page.evaluate(RIBBON, [0.1, 0.35, 0.6, 0.85]) == [colour(n) for n in (1, 2, 1, 3)]
    for card in ("#legend", "#state-rows", "#transitions", "#events"):
        badge = page.locator(f"{card} .badge", has_text="2").first
        expect(badge).to_have_css("background-color", "rgb({}, {}, {})".format(*colour(2)))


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
    expect(page.locator("#tooltip")).to_contain_text("State 2")
    page.mouse.down()
    page.mouse.move(box["x"] + 0.45 * box["width"], box["y"] + 50)
    page.mouse.up()
    expect(shown).to_have_text("t = 240 to 359")
    assert page.evaluate(RIBBON, [0.02, 0.98]) == [colour(2)] * 2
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
    server.http.patch(f"/v1/streams/{stream}/states/2", json={"name": MARKUP}).raise_for_status()
    page = visit(server, f"#stream={stream}")
    page.locator("#series .u-over").last.hover()
    for part in (
        "state-now",
        "legend",
        "column-choice",
        "series",
        "state-rows",
        "events",
        "tooltip",
    ):
        expect(page.locator(f"#{part}")).to_contain_text(MARKUP)
    page.get_by_label("Find a stream").evaluate("(box, id) => (box.value = id)", stream)
    expect(page.locator("#streams")).to_contain_text(MARKUP)
    expect(page.locator("b, img[src=x]")).to_have_count(0)


def test_a_vectors_columns_can_be_chosen(visit, server):
    stream = post(server, np.random.default_rng(0).normal(size=(60, 6)), columns=list("abcdef"))
    page = visit(server, f"#stream={stream}")
    captions = page.locator("#series .caption")
    expect(captions).to_have_text(list("abcd"))
    for name in "fb":
        page.locator("#column-choice").get_by_role("button", name=name).click()
    expect(captions).to_have_text(list("acdf"))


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
    expect(page.locator("#tooltip")).to_contain_text(shown)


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
    phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True}
    page = visit(server, f"#stream={three_states}", **phone)
    box = page.locator("#series .u-over").last.bounding_box()
    finger = page.context.new_cdp_session(page)
    for kind, shares in [("Start", [0.25]), ("Move", [0.4]), ("Move", [0.5]), ("End", [])]:
        points = [{"x": box["x"] + share * box["width"], "y": box["y"] + 50} for share in shares]
        finger.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    expect(page.locator("#range")).to_have_text("t = 200 to 399")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
