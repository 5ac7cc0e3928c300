"""What changes while nobody acts: a stream's lag, a schedule's pause, deliveries and the disk."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from support import topics
from support.endpoints import unique
from support.pipelines import Feed, Gate, transformer
from support.product import python_file, unused_port
from support.streams import PostgresCapture


@pytest.fixture(scope="module", autouse=True)
def filling_disk(shared_tc):
    """The server warns from four times its reserve down."""
    shared_tc.default_settings["disk_reserve_mb"] = shutil.disk_usage(shared_tc.folder).free // 2 >> 20


def test_a_stream_shows_its_lag_as_rows_come(console, postgres_capture):
    capture, gate = postgres_capture, Gate(console.tc, unique())
    gate.open()
    capture.sql("create table {t} (id int primary key)", "insert into {t} values (1)")
    capture.start(mirror=True, body=f"{gate.wait}return t")
    capture.wait_for_mirror([(1,)])
    console.open(f"default/functions/{capture.function}")
    expect(console.fact("Stream")).to_have_text("following")
    expect(console.fact("Lag")).to_have_text("none")

    gate.shut()
    capture.sql("insert into {t} values (2), (3), (4)")
    expect(console.fact("Pending")).to_have_text("3 rows")
    expect(console.fact("Lag")).to_have_text(re.compile(r"\d"))
    expect(console.column("Runs", 1)).to_have_text(["running", "committed"])
    for growing in (console.fact("Lag"), console.column("Runs", 3).first):
        expect(growing).not_to_have_text(growing.inner_text())
    gate.open()
    expect(console.fact("Pending")).to_have_text("0 rows")
    expect(console.fact("Lag")).to_have_text("none")
    expect(console.column("Runs", 1)).to_have_text(["committed", "committed"])

    console.open(f"default/tables/{capture.name}/t")
    expect(console.rows("Rows")).to_have_count(4)
    capture.sql("delete from {t} where id > 1")
    expect(console.column("Rows", 1)).to_have_text(["1"])


def test_a_stream_that_cannot_reach_its_source_is_not_shown_as_well(console, postgres):
    capture = PostgresCapture(console.tc, postgres)
    capture.apply(connection={"uri": f"postgres://127.0.0.1:{unused_port()}/shop"})
    console.open(f"default?fn={capture.function}")
    console.has_status(capture.function, "retrying")
    expect(console.fact("Lag")).to_have_text("unknown")
    console.open("default/attention")
    expect(console.region("Lag")).to_contain_text(capture.function)
    capture.disable()
    expect(console.region("Lag")).to_have_count(0)


def test_a_schedule_says_why_back_pressure_pauses_it(console):
    tc, gate, feed = (
        console.tc,
        Gate(console.tc, unique()),
        Feed(console.tc, "clock", "trigger_by=CronTrigger('@every 1s')"),
    )
    tc.apply(feed.files | {"clock/slow.py": python_file(transformer("slow", ["t"], f"{gate.wait}return a"))})
    reason = "3 of its plans are still moving"
    console.open("default/schedules")
    expect(console.rows("Schedules")).to_contain_text([f"{reason}paused"])
    console.link("clock/load").click()
    console.shows(f"Paused: {reason}")
    console.open("default/attention")
    expect(console.region("Lag")).to_contain_text(f"clock/loadpaused{reason}")
    gate.open()
    expect(console.page.get_by_text(reason)).to_have_count(0)
    tc("fn", "disable", "clock/load")


def test_attention_tells_of_the_disk_and_parked_events_and_its_buttons_mend_failures(console):
    tc, gate, lost, feed = console.tc, Gate(console.tc, unique()), Feed(console.tc, "lost"), Feed(console.tc, "off")
    fragile = transformer("fragile", ["t"], f"{gate.fail_if_shut}return a", "on_failure='hold'")
    tc.apply(lost.files | feed.files | {"off/steps.py": python_file(fragile)})
    feed.publish(1, code=8)
    tc("fn", "disable", "off/fragile")
    lost.file.unlink()
    tc.trigger("lost/load", code=8)
    with topics.Receiver() as receiver:
        receiver.answer = lambda request: 400
        topic = topics.Feed(tc).to_outside(webhook=receiver.url)
        topic.write()
        topic.await_report(parked=1)
    console.open("default/attention")
    console.shows("The server's disk is filling up")
    failures = console.region("Failures").get_by_role("listitem")
    expect(failures).to_contain_text(["lost/load", "off/fragile"])
    expect(console.region("Topics")).to_contain_text(re.compile(f"{topic.name}parked.*400"))

    gate.open()
    console.button("Enable").dblclick()
    expect(failures).to_contain_text(["lost/load"])
    expect(failures).to_have_count(1)
    assert len(tc.versions("off/fragile")) == 1
    lost.file.write_text("n\n1\n")
    console.button("Recover").dblclick()
    console.shows("succeeded")
    assert len(tc.versions("lost/t")) == 1
    console.page.go_back()
    expect(console.region("Topics")).to_be_visible()
    expect(failures).to_have_count(0)
    console.link("1 parked").click()
    expect(console.column("Events", 2)).to_contain_text(["400"])


def test_attention_says_when_it_leaves_errors_out(console):
    feed = Feed(console.tc, "many")
    console.tc.apply(
        feed.files | {"many/f.py": python_file(transformer("f", ["t"], "import uuid\nraise KeyError(uuid.uuid4())"))}
    )
    for number in range(20):
        feed.publish(number, code=8)
    console.open("default/attention")
    expect(console.region("Failures")).to_contain_text("many/f")
    expect(console.link("All its failed runs")).to_have_count(0)
    feed.publish(20, code=8)
    console.shows("only the newest 20 errors of many/f")
    console.link("All its failed runs").click()
    expect(console.region("Runs").get_by_role("table")).to_have_attribute("aria-rowcount", "22")
