"""When things happened, in a real browser."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import point, written
from tests.dashboard.streams import MARKUP, MIDNIGHT, levels, post, read


@pytest.fixture(scope="module")
def day(server):
    """A value a minute, with changes at 07:15, 14:30 and 21:45."""
    return post(server, levels(0, 20, 0, 20, stay=435), start=MIDNIGHT)


def test_every_card_speaks_in_times(visit, server, day):
    page = visit(server, f"#stream={day}")
    expect(page.locator("#period")).to_have_text("2027-01-01 00:00 to 2027-01-02 04:59")
    expect(page.locator("#state-rows tr").nth(1)).to_contain_text(
        re.compile(r"\d+ h( \d+ min)?2027-01-01 07:15")
    )
    expect(page.locator("#stay")).to_contain_text("7 h 14 min since 2027-01-01 21:45")
    expect(page.locator("#forecast-note")).to_contain_text("within 30 steps (about 30 min)")
    assert {"06:00", "12:00", "Jan 2"} <= set(written(page, "#series"))
    assert {"12:00", "Jan 2"} <= set(written(page, "#staircase"))
    assert {"04:30", "05:00", "05:20"} <= set(written(page, "#forecast"))


def test_an_event_is_dated_by_its_onset_in_the_chosen_zone(visit, server, day):
    page = visit(server, f"#stream={day}", timezone_id="Asia/Kolkata")
    birth = page.locator("#events button", has_text="New state").first
    expect(birth).to_contain_text(re.compile(r"^2027-01-01 07:15.*confirmed \d+ min later"))
    page.get_by_role("button", name="Local").click()
    expect(birth).to_contain_text("2027-01-01 12:45")
    page.reload()
    expect(page.locator("#subtitle")).to_contain_text("up to 2027-01-02 10:29 UTC+5:30")


@pytest.mark.parametrize(
    ("start", "step", "period", "tick"),
    [
        (0, 0.25, "0 s to 24.75 s", "10 s"),
        (-631_152_000, 86_400, "1950-01-01 to 1950-04-10", "1950"),
        (MIDNIGHT, 0.02, "2027-01-01 00:00 to 2027-01-01 00:00:01.980", "00:00:01.000"),
    ],
    ids=["elapsed", "days before 1970", "milliseconds"],
)
def test_times_are_written_as_they_were_meant(visit, server, start, step, period, tick):
    page = visit(server, f"#stream={post(server, levels(0, stay=100), start=start, step=step)}")
    expect(page.locator("#period")).to_have_text(period)
    assert tick in written(page, "#series")
    page.mouse.move(*point(page, "#series", 0.001))
    expect(page.locator("#series .tooltip")).to_contain_text(period.partition(" to ")[0])


def test_the_pace_allows_for_values_with_no_time(visit, server):
    times = [None if t % 5 else MIDNIGHT + 60 * t for t in range(101)]
    body = {"values": levels(0, stay=101).tolist(), "times": times}
    server.http.post("/v1/streams/every-fifth/observations", json=body).raise_for_status()
    page = visit(server, "#stream=every-fifth")
    expect(page.locator("#forecast-note")).to_contain_text("(about 30 min)")


def test_a_chosen_event_is_marked_and_framed_even_in_a_short_stream(visit, server):
    page = visit(server, f"#stream={post(server, levels(0, 50, stay=40))}")
    page.locator("#events button", has_text="Change").click()
    expect(page.locator("#range")).to_have_text(re.compile(r"t = 3\d to [56]\d"))
    page.reload()
    expect(page.locator("#events [aria-pressed=true]")).to_contain_text("t = 40Change")
    picture = "(canvas) => canvas.toDataURL()"
    marked = page.locator("#series canvas").last.evaluate(picture)
    page.goto(re.sub(r"&event=\d+", "", page.url))
    expect(page.locator("#events [aria-pressed=true]")).to_have_count(0)
    assert page.locator("#series canvas").last.evaluate(picture) != marked


def test_older_events_are_reached_and_filtered(visit, server):
    stream = post(server, levels(*[0, 50] * 35, stay=60), start=MIDNIGHT)
    total = read(server, stream)["last_event_id"]
    assert 50 < total <= 100
    page = visit(server, f"#stream={stream}&start=90&end=210")
    rows = page.locator("#events button")
    expect(rows).to_have_count(50)
    page.get_by_role("button", name="Older events").click()
    expect(rows).to_have_count(total)
    expect(page.get_by_role("button", name="Older events")).to_be_disabled()
    page.get_by_label("Type of event").select_option("New state")
    expect(rows).to_have_text([re.compile("01:00New state"), re.compile("New state")])
    page.get_by_label("Type of event").select_option("Change")
    page.get_by_label("Only the stretch in view").check()
    expect(rows).to_have_text([re.compile("03:00Change"), re.compile("02:00Change")])


def test_an_event_of_an_unknown_type_is_shown_by_its_text(visit, server, day):
    event = {"t": 9, "onset": 5, "time": MIDNIGHT + 540, "state": 1}
    events = [
        event | {"id": 2, "type": "season_found", "text": MARKUP},
        event | {"id": 1, "type": "state_pinned"},
    ]
    page = visit(server, "#add")
    page.route("**/events?*", lambda route: route.fulfill(json={"events": events, "next": None}))
    page.goto(f"{server.url}/#stream={day}")
    expect(page.locator("#events button")).to_contain_text(
        [f"2027-01-01 00:05Season found{MARKUP}", "State pinned1State 1"]
    )
    expect(page.get_by_label("Type of event")).to_contain_text("Season found")


def test_each_kind_of_event_says_what_happened(visit, server):
    values = np.random.default_rng(0).normal([5, 100], 0.01, (300, 2))
    values[100:200, 1] += 30
    values[250, 0] = 9
    stream = post(server, values, start=MIDNIGHT, columns=["flow", "heat"])
    page = visit(server, f"#stream={stream}")
    rows, events = page.locator("#events button"), read(server, stream, "events")["events"]
    expect(rows).to_have_count(len(events))
    titles = rows.evaluate_all("(rows) => rows.map((row) => row.title)")
    assert titles == [event["text"] for event in reversed(events)]
    expect(rows.first).to_have_text(re.compile(r"^2027-01-01 04:10Anomaly.*flow was 9, expected 5"))
    birth = rows.filter(has_text="New state").first
    expect(birth).to_contain_text("01:40New state1State 1 → 2State 2 · heat from 100 to 130")


def test_a_split_is_a_new_label_and_not_a_new_state(visit, server):
    page = visit(server, f"#stream={post(server, levels(*[0, 5, 10] * 70, stay=1))}")
    expect(page.locator("#events button", has_text="Split")).to_have_count(2)
    expect(page.locator("#events button", has_text="New label")).to_have_count(2)
    expect(page.locator("#events button", has_text="New state")).to_have_count(1)


def test_a_drift_shows_both_of_its_levels(visit, server):
    values = levels(0, stay=6000) + np.linspace(0, 12, 6000)
    stream = post(server, values, half_life=100)
    [*_, drift] = read(server, stream, "events", type="state_drifted")["events"]
    page = visit(server, f"#stream={stream}")
    page.get_by_label("Type of event").select_option("Drift")
    row = page.locator("#events button", has_text="Drift").first
    shown = re.search(r"State \d · from (\S+) to ([\d.]+)", row.text_content())
    assert list(map(float, shown.groups())) == pytest.approx(
        [drift["before"], drift["after"]], 0.01
    )


def test_a_stay_is_timed_by_the_clock_however_few_values_it_has(visit, server):
    steps = np.tile(np.repeat([600, 6], 60), 3)  # a meter that reports often while it runs
    body = {"values": levels(*[0, 20] * 3, stay=60), "times": MIDNIGHT + np.cumsum(steps) - steps}
    body = {key: array.tolist() for key, array in body.items()}
    server.http.post("/v1/streams/on-change/observations", json=body).raise_for_status()
    page = visit(server, "#stream=on-change")
    expect(page.locator("#state-rows tr").first).to_contain_text(re.compile(r"9[89][.\d]*%310 h"))
    expect(page.locator("#states-note")).to_be_hidden()


def test_a_seasonal_state_says_that_its_sd_leaves_the_season_out(visit, server):
    values = levels(0, stay=480) + 10 * np.sin(np.arange(480) * np.pi / 12)
    page = visit(server, f"#stream={post(server, values, period=24)}")
    expect(page.locator("#states-note")).to_contain_text("leave the season out")
