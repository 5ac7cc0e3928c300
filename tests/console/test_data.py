"""Tables, queries and topics."""

import json
import re

import pytest
from playwright.sync_api import expect

from support import topics
from support.pipelines import Feed, transformer
from support.product import connection_file, python_file, wait_until

HOSTILE = """<img src=//127.0.0.1:1/x onerror=alert(1)></pre><script>alert(2)</script>"'&amp;"""


@pytest.fixture(scope="module")
def versions(shared_tc):
    """Three versions of src/t, with the key id. Its column _op has the name that a diff would give its own."""
    feed = Feed(shared_tc, options="keys={'t': ['id']}")
    shared_tc.apply(feed.files | {"w/copy.py": python_file(transformer("copy", ["src/t"]))})
    feed.publish_csv("id,_op\n1,ant\n2,bee\n")
    feed.publish_csv("id,_op\n" + "".join(f"{n},name {n}\n" for n in range(1, 451)))
    feed.publish_csv("id,_op,legs\n2,wasp,6\n9007199254740993,cat,\n")
    return [version["id"] for version in shared_tc.versions("src/t")]


def test_rows_schema_and_versions(console, versions):
    console.open("default/tables")
    console.link("src/t").click()
    expect(console.column("Rows", 1)).to_have_text(["2", "9007199254740993"])
    expect(console.column("Rows", 3)).to_have_text(["6", "null"])
    console.link("Schema").click()
    expect(console.rows("Schema")).to_have_text(["1idint64key", "2_opstring", "3legsint64"])

    console.link("Versions").click()
    expect(console.column("Versions", 3)).to_have_text(["\N{MINUS SIGN}448", "+448", ""])
    bars = console.page.get_by_role("figure").get_by_role("link")
    expect(bars).to_have_count(3)
    heights = [bar.locator("span").bounding_box()["height"] for bar in bars.all()]
    assert heights[0] == heights[2] < heights[1] / 50

    console.link("v2").click()
    console.button("Last page").click()
    expect(console.rows("Rows").first).to_have_text("401401name 401")
    console.page.reload()
    # A key that comes before the browser has drawn the grid scrolls nothing.
    wait_until(lambda: console.region("Rows").press("End") or console.region("Rows").evaluate("box => box.scrollTop"))
    expect(console.rows("Rows").last).to_have_text("450450name 450")

    console.open("default/tables/src/t?version=INITIAL")
    expect(console.column("Rows", 2)).to_have_text(["ant", "bee"])


def test_any_two_versions_can_be_compared(console, versions):
    console.open("default/tables/src/t?tab=diff")
    console.shows("449 deleted")
    console.shows("of 451 changes")
    seen = []
    for first in (1, 103, 203, 303, 403):
        expect(console.column("Changed rows", 0).first).to_have_text(str(first))
        seen.append(console.column("Changed rows", 2).nth(5).inner_text())
        if first < 403:
            console.button("Next page").click()
    assert len(set(seen)) == 5
    expect(console.region("Changed rows").get_by_role("table")).to_have_attribute("aria-rowcount", "50")
    console.page.get_by_label("From", exact=True).select_option(versions[0])
    console.shows("The column legs (int64) was added.")
    expect(console.rows("Changed rows")).to_have_count(3)
    assert sorted(row.locator("td").all_text_contents()[1:] for row in console.rows("Changed rows").all()) == [
        ["deleted", "1", "ant", "null"],
        ["inserted", "9007199254740993", "cat", "null"],
        ["updated", "2", "bee → wasp", "null → 6"],
    ]
    expect(console.region("Changed rows").locator("del")).to_have_text(["bee", "null"])
    console.page.get_by_label("To", exact=True).select_option(versions[0])
    console.shows("The rows are the same")


def test_lineage_leads_from_version_to_version(console, versions):
    console.open(f"default/tables/src/t?tab=lineage&version={versions[1]}")
    expect(console.region("Made by")).to_contain_text("src/load")
    console.region("Read by").get_by_role("link", name="450 rows").click()
    console.titled("w/copy")
    expect(console.region("Made from").get_by_role("link")).to_have_text("src/tv2450 rows")


def test_the_sql_box_asks_about_the_chosen_version(console, versions):
    console.open(f"default/tables/src/t?tab=sql&version={versions[1]}")
    query = console.page.get_by_label("Query")
    query.fill("select count(*) from t")
    query.press("Control+Enter")
    expect(console.column("Result", 1)).to_have_text(["450"])
    query.fill("select nothing_here from t")
    console.button("Run").click()
    expect(console.page.get_by_role("alert")).to_contain_text("nothing_here")

    query.fill("select sum(hash(range)) from range(1000000000000)")
    console.button("Run").click()
    console.button("Stop").click()
    query.fill("from range(5000)")
    console.button("Run").click()
    console.shows("The first 1,000 rows")


def test_a_result_goes_with_its_query_and_version_and_the_text_stays(console, versions):
    console.open(f"default/tables/src/t?tab=sql&version={versions[1]}")
    query = console.page.get_by_label("Query")
    query.fill("select count(*) from t")
    console.link("Schema").click()
    console.link("SQL").last.click()
    console.button("Run").click()
    expect(console.column("Result", 1)).to_have_text(["450"])
    console.page.get_by_label("Version", exact=True).select_option(versions[0])
    expect(console.region("Result")).to_have_count(0)
    console.button("Run").click()
    expect(console.column("Result", 1)).to_have_text(["2"])
    query.fill("select 1e5::double, [1e5::double], 1e300, 'one' || chr(10) || 'two'")
    expect(console.region("Result")).to_have_count(0)
    console.button("Run").click()
    expect(console.rows("Result").locator("td")).to_have_text(["1", "100000.0", "[100000.0]", "1e+300", "one↵two"])
    console.open("default/tables/src/t?tab=sql&query=select+7")
    expect(query).to_have_value("select 7")


def test_a_slow_version_does_not_show_the_rows_of_another(console, versions):
    console.open("default/tables/src/t")
    expect(console.rows("Rows")).to_have_count(2)
    held = []
    console.page.route("**/data?*", lambda route: held.append(route))
    console.page.get_by_label("Version", exact=True).select_option(versions[0])
    wait_until(lambda: console.page.evaluate("1") and held)  # Handlers run only during a call to the browser.
    expect(console.fact("Version")).to_have_text("v1")
    expect(console.region("Rows")).to_have_count(0)
    held[0].continue_()
    expect(console.column("Rows", 2)).to_have_text(["ant", "bee"])


def test_the_outcome_of_a_check_goes_when_the_connection_changes(console):
    tc, card = console.tc, console.region("db")
    console.open("default/connections")
    # The last two look the same, as both are masked.
    for path in (tc.folder / "one.db", f"secret:{tc.folder}/two.db", f"secret:{tc.folder}/three.db"):
        tc.put("checked/db/conn.yaml", connection_file("sqlite:SQLiteDest", path=path))
        tc("apply", "checked")
        expect(card).not_to_contain_text("Checked")
        card.get_by_role("button", name="Check").click()
        expect(card).to_contain_text("Checked")


def test_a_query_in_a_link_waits_to_be_run(console):
    console.open("default/sql?query=select+42")
    expect(console.page.get_by_label("Query")).to_have_value("select 42")
    console.button("Run").dblclick()  # The second click must not land on Stop.
    expect(console.column("Result", 1)).to_have_text(["42"])
    assert [request.method for request in console.requests if request.url.endswith("/sql")] == ["POST"]


def test_a_topic_shows_its_tail_as_it_grows(console):
    feed = topics.Feed(console.tc).to_log()
    console.open("default/topics")
    console.link(feed.name).click()
    console.shows("Waiting for events")
    feed.write(2)
    expect(console.column("Events", 0)).to_have_text(["2", "1"])
    console.button("Pause").click()
    feed.write(300, extra={"big": 12345678901234567890})
    expect(console.fact("Events")).to_have_text("302")
    expect(console.rows("Events")).to_have_count(2)
    console.button("Resume").click()
    console.button("302").click()
    expect(console.page.get_by_role("dialog")).to_contain_text('"big": 12345678901234567890')


def test_a_topic_shows_its_lag_and_resends_what_is_parked(console):
    with topics.Receiver() as receiver:
        receiver.answer = lambda request: 400 if request.seq == 1 else 410
        feed = topics.Feed(console.tc).to_outside(webhook=receiver.url)
        feed.write(3)
        console.open(f"default/topics/{feed.name}?tab=parked")
        expect(console.fact("Lag")).to_have_text("2 events")
        expect(console.column("Events", 0)).to_have_text(["1"])
        console.shows("stopped")
        receiver.answer = lambda request: 200
        console.button("Resend").click()
        expect(console.fact("Lag")).to_have_text("0 events")
        console.shows("No event is parked")


def test_parked_events_say_why_and_page_on_and_a_resend_says_that_it_failed(console):
    with topics.Receiver() as receiver:
        receiver.answer = lambda request: 400 if request.seq % 2 else 200  # Many in a row would bring pauses.
        feed = topics.Feed(console.tc).to_outside(webhook=receiver.url)
        feed.write(410)
        console.open(f"default/topics/{feed.name}?tab=parked")
        console.shows("200 of 205")
        expect(console.column("Events", 2).first).to_contain_text("400")
        console.button("Next page").click()
        expect(console.column("Events", 0)).to_have_text(["401", "403", "405", "407", "409"])
        receiver.answer = lambda request: 422
        console.button("Resend").click()
        expect(console.page.get_by_role("alert")).to_contain_text(re.compile("It failed again.*422"))
        receiver.answer = lambda request: 200
        console.button("Resend").click()
        console.shows("Sent again, and nothing is parked")


def test_hostile_text_stays_text(console):
    tc = console.tc
    source = Feed(tc, "evil")
    steps = python_file(f"""
        @transformer(["t"], ["__proto__"])
        def constructor(t):
            {HOSTILE!r}
            print({HOSTILE!r})
            return pl.DataFrame({{{HOSTILE!r}: [{HOSTILE!r}], "__proto__": ["javascript:alert(3)"]}})

        @transformer(["t"], ["never"])
        def thrower(t):
            print({HOSTILE!r})
            raise ValueError({HOSTILE!r})
    """)
    credentials = {"user": HOSTILE, "password": "secret:hunter2-hunter2"}
    connection = connection_file("mysql:MySQLDest", uri="mysql://127.0.0.1:1/db", credentials=credentials)
    odd = {"odd/conn.yaml": connection_file("sqlite:SQLiteDest", path=f"{tc.folder}/{HOSTILE.replace('/', '')}")}
    tc.apply(source.files | odd | {"evil/steps.py": steps, "out/conn.yaml": connection})
    plan = source.publish(1, code=8)["id"]
    feed = topics.Feed(tc).to_log()
    feed.write(note=HOSTILE)

    def stays_text(text=HOSTILE, times=1):
        expect(console.page.get_by_text(text).nth(times - 1)).to_be_visible()
        expect(console.page.locator("body script, img:not(.brand img), [href^=javascript]")).to_have_count(0)

    console.open("default?fn=evil/constructor")
    stays_text()
    console.open(f"default/plans/{plan}")
    stays_text(times=3)
    console.open("default/tables/evil/__proto__")
    stays_text(times=2)
    console.button("1").click()
    stays_text(times=4)
    console.page.keyboard.press("Escape")
    console.link("Schema").click()
    stays_text()
    console.link("Diff").click()
    expect(console.rows("Changed rows").locator("td")).to_have_text(["1", "inserted", HOSTILE, "javascript:alert(3)"])
    console.link("SQL").last.click()
    console.button("Run").click()
    stays_text(times=2)
    console.open(f"default/topics/{feed.name}")
    console.button("1").click()
    stays_text(json.dumps(HOSTILE))
    console.open("default/connections")
    stays_text(HOSTILE.replace("/", ""))
    expect(console.region("out")).to_contain_text("mysql://127.0.0.1:1/db")
    expect(console.page.locator("body")).not_to_contain_text("hunter2")
    console.open("default/tables/evil/<img src=x onerror=alert(4)>")
    console.titled("evil/<img src=x onerror=alert(4)>")
    expect(console.page).to_have_title(re.compile("^evil/<img"))
    stays_text("onerror")
