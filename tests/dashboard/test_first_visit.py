"""The token, the empty page, a dropped file and the OpenAPI page, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.streams import levels, post
from tests.service.running import Server

TOKEN = "open+sesame"
LINK = "#token=open%2Bsesame"


@pytest.fixture(scope="module")
def closed_server(browser, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("closed") / "sohmm.db", TOKEN) as running:
        yield running


@pytest.fixture
def empty(closed_server):
    for stream in closed_server.http.get("/v1/streams").json()["streams"]:
        closed_server.http.delete(f"/v1/streams/{stream['id']}")
    return closed_server


def drop(page, name, text):
    files = page.evaluate_handle(
        """([name, text]) => {
          const transfer = new DataTransfer();
          transfer.items.add(new File([text], name));
          return transfer;
        }""",
        [name, text],
    )
    page.locator("#drop").dispatch_event("drop", {"dataTransfer": files})


def open_empty(visit, server):
    page = visit(server, LINK)
    expect(page.get_by_text("Drop a CSV")).to_be_visible()
    return page


def test_without_the_token_the_page_asks_for_it(visit, empty):
    post(empty, [1], "secret-pump")
    page = visit(empty)
    page.get_by_label("Token").fill("wrong ü")
    page.keyboard.press("Enter")
    expect(page.get_by_text("refused that token")).to_be_visible()
    expect(page.locator("body")).not_to_contain_text("secret-pump")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator("#title")).to_have_text("secret-pump")
    expect(page.get_by_label("Token")).to_be_hidden()


def test_the_link_opens_the_page_and_leaves_no_token_in_the_address(visit, empty):
    page = open_empty(visit, empty)
    assert "sesame" not in page.url
    page.reload()
    expect(page.locator("#curl-example")).to_contain_text(f"{empty.url}/v1/streams/")
    post(empty, levels(0, 20), "first")
    expect(page.locator("#title")).to_have_text("first")
    expect(page.locator("#streams a")).to_contain_text("2 states")


def test_a_dropped_file_becomes_a_new_stream(visit, empty):
    post(empty, [1], "Kuhlung-Mai")
    page = visit(empty, f"{LINK}&add")
    expect(page.get_by_text("Drop a CSV")).to_be_visible()
    drop(page, "Kühlung (Mai).csv", "\n".join(["level", *map(str, levels(0, 20))]))
    expect(page.locator("#title")).to_have_text("Kuhlung-Mai-2")
    expect(page.locator("#count-now")).to_have_text("2")
    assert empty.http.get("/v1/streams/Kuhlung-Mai").json()["t"] == 0


def test_several_columns_are_offered_as_a_choice(visit, empty):
    page = open_empty(visit, empty)
    drop(page, "pump.csv", "<b>flow</b>,heat,noise\n1,2,3\n4,5,6\n")
    for name in ("<b>flow</b>", "noise"):
        page.locator("#upload").get_by_label(name).check()
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#series .caption")).to_have_text(["<b>flow</b>", "noise"])
    assert empty.http.get("/v1/streams/pump/history").json()["value"] == [[1, 3], [4, 6]]


def test_an_ambiguous_file_says_why_and_takes_an_option(visit, empty):
    page = open_empty(visit, empty)
    text = b"date,level\n01/02/2027,1\n01/03/2027,2\n"
    page.locator("#file").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": text})
    expect(page.locator("#upload-status")).to_contain_text("date_order")
    assert empty.http.get("/v1/streams").json()["streams"] == []
    page.get_by_label("Options").fill("?date_order=dmy")
    page.keyboard.press("Enter")
    expect(page.locator("#subtitle")).to_contain_text("2027-03-01")


def test_search_finds_a_stream_beyond_the_list(visit, empty):
    streams = {f"pump-{number:03}": {"value": None} for number in range(105)}
    empty.http.post("/v1/observations", json={"streams": streams}).raise_for_status()
    page = visit(empty, LINK)
    expect(page.locator("#streams a")).to_have_count(100)
    page.get_by_label("Find a stream").fill("P-104")
    page.get_by_role("link", name="pump-104").click()
    expect(page.locator("#title")).to_have_text("pump-104")


def test_the_page_says_when_the_service_is_gone_and_recovers(visit, empty):
    page = open_empty(visit, empty)
    page.context.set_offline(True)
    expect(page.locator("#trouble")).to_contain_text("does not answer")
    page.context.set_offline(False)
    expect(page.locator("#trouble")).to_be_hidden()
    visit.faults[:] = [fault for fault in visit.faults if "DISCONNECTED" not in str(fault)]


def test_the_openapi_page_works_from_the_package_with_the_dashboards_token(visit, empty):
    page = open_empty(visit, empty)
    page.get_by_role("link", name="API").click()
    page.locator('.opblock-get [data-path="/v1/streams"]').click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response(lambda reply: "/v1/streams" in reply.url) as answer:
        page.get_by_role("button", name="Execute").click()
    assert answer.value.status == 200
