"""The built-in log, and the ways to read it."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from support.product import wait_until
from support.topics import TOPICS, Feed


def seqs(events):
    return [event["seq"] for event in events]


def next_message(reply):
    """The fields of the next server-sent event. Nothing at the stream's end."""
    fields = {}
    while line := reply.readline().decode():
        if line == "\n" and fields:
            return fields
        if line != "\n" and not line.startswith(":"):
            name, _, value = line.rstrip("\n").partition(": ")
            fields[name] = value
    return None


def test_a_topic_exists_from_apply(feed):
    assert feed.to_log().read() == []
    expected = {"kind": "log", "status": "ok", "retention": "7d", "events": 0, "lag": None}
    assert feed.tc.json("topic", "get", feed.name).items() >= expected.items()
    assert feed.name in feed.tc("topic", "list").stdout
    assert "Did you mean" in feed.tc("topic", "read", feed.name + "x", code=5).stderr
    assert "delivers to nobody" in feed.cli("resend", code=6).stderr
    assert {file.stat().st_mode & 0o777 for file in feed.tc.home.glob("events.db*")} == {0o600}


def test_read_goes_through_every_page(feed):
    feed.to_log()
    for _ in range(3):
        feed.write(800, note='a "line"\nand é')
    events = feed.read()
    assert seqs(events) == list(range(1, 2401))
    assert [event["body"]["id"] for event in events] == [str(n) for n in range(1, 2401)]
    assert len({event["id"] for event in events}) == 2400
    assert (events[0]["event"], events[0]["body"]["after"]["note"]) == ("subscription", 'a "line"\nand é')
    assert feed.read("--after", 2398) == events[-2:]
    assert feed.read("--after", 9999) == []
    page = feed.http("GET", feed.route("/events?after=5&limit=2"))
    assert (seqs(page["events"]), page["next"]) == ([6, 7], 7)


def test_a_page_of_large_events_is_short(feed):
    feed.to_log().write(4, note="x" * 3_000_000)
    assert seqs(feed.http("GET", feed.route("/events"))["events"]) == [1, 2]
    assert seqs(feed.read()) == [1, 2, 3, 4]


def test_the_deepest_value_can_be_read(feed):
    deep = json.loads("[" * 98 + "]" * 98)
    feed.to_log().http("POST", f"/data/default/{feed.name}/Order", {"extra": deep}, status=201)
    assert wait_until(feed.read)[0]["body"]["after"]["extra"] == deep


def test_writers_at_once_leave_no_gap(shared_tc):
    feeds = [Feed(shared_tc) for _ in range(3)]
    for feed in feeds:
        feed.subscribe(topic=feeds[0].name)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda feed: feed.http("POST", f"/data/default/{feed.name}/Order", {}, 201), feeds * 40))
    feeds[0].await_report(last=120)
    events = feeds[0].read()
    assert seqs(events) == list(range(1, 121))
    assert len({event["body"]["id"] for event in events}) == 120


@pytest.mark.parametrize("query", ["after=-1", "after=x", "limit=0", "limit=1001", "wait=soon", "from=1"])
def test_a_bad_parameter_is_named(feed, query):
    assert query.split("=")[0] in feed.to_log().http("GET", feed.route(f"/events?{query}"), status=400)["message"]


def test_a_long_poll_ends_with_an_event_or_its_time(feed):
    assert feed.to_log().http("GET", feed.route("/events?after=0&wait=1")) == {"events": [], "next": 0}
    with closing(feed.open("GET", feed.route("/events?wait=60"))) as waiting:
        feed.write()
        assert seqs(json.load(waiting.getresponse())["events"]) == [1]


def test_a_stream_resumes_from_the_last_event_id(feed):
    feed.to_log().write(3, extra={"text": "two\r\nlines"})
    with closing(feed.open("GET", feed.route("/stream?after=0"), headers={"Last-Event-ID": "2"})) as stream:
        reply = stream.getresponse()
        assert reply.headers["Content-Type"] == "text/event-stream"
        messages = [next_message(reply)]
        feed.write()
        messages.append(next_message(reply))
    assert [message["id"] for message in messages] == ["3", "4"]
    assert [json.loads(message["data"]) for message in messages] == feed.read("--after", 2)
    feed.http("GET", feed.route("/stream"), status=400, headers={"Last-Event-ID": "x"})
    feed.http("GET", f"{TOPICS}/none/stream", status=404)


def test_follow_prints_events_as_they_come(feed):
    feed.to_log().write(2)
    command = ["tablecast", "topic", "read", feed.name, "--after", "1", "--follow", "-o", "json"]
    with subprocess.Popen(command, env=feed.tc.environment, stdout=subprocess.PIPE) as follower:
        try:
            assert json.loads(follower.stdout.readline())["seq"] == 2
            feed.write()
            assert json.loads(follower.stdout.readline())["seq"] == 3
        finally:
            follower.kill()


def test_listeners_are_capped_and_free_their_places_when_they_go(tc):
    feed = Feed(tc).to_log()

    def try_to_listen():
        with closing(feed.open("GET", feed.route("/stream"))) as stream:
            return stream.getresponse().status

    streams = [feed.open("GET", feed.route("/stream")) for _ in range(256)]
    replies = [stream.getresponse() for stream in streams]
    assert "256 clients" in feed.http("GET", feed.route("/events?wait=5"), status=503)["message"]
    assert try_to_listen() == 503
    feed.write()
    assert {next_message(reply)["id"] for reply in replies} == {"1"}
    for stream in streams[1:]:
        stream.close()
    wait_until(lambda: try_to_listen() == 200)

    tc("server", "stop")
    assert json.loads(next_message(replies[0])["data"])["message"] == "The server is stopping"
    assert next_message(replies[0]) is None
    streams[0].close()


def test_a_reader_behind_retention_is_told(feed):
    feed.to_log(retention="3").write(1000)
    feed.await_report(events=3)
    assert seqs(feed.read()) == seqs(feed.read("--after", 997)) == [998, 999, 1000]
    message = "Retention has dropped events 6 to 997. To go on without them, read after 997"
    assert message in feed.cli("read", "--after", 5, code=6).stderr
    assert feed.http("GET", feed.route("/stream?after=5"), status=409)["message"] == message


def test_numbers_and_ids_outlive_a_kill_and_an_emptied_log(tc):
    feed = Feed(tc).to_log()
    feed.write(3)
    before = feed.read()
    feed.restart()
    assert feed.read() == before
    feed.to_log(retention="1s").await_report(events=0)
    feed.to_log(retention="all").restart()
    feed.write()
    assert seqs(feed.read()) == [4]


def test_a_topic_that_no_dataset_names_can_still_be_read(feed):
    feed.to_log().write()
    feed.apply({})
    assert feed.report()["status"] == "retired"
    assert seqs(feed.read()) == [1]


def test_an_idle_server_sleeps(tc, receiver):
    Feed(tc).to_log().write()
    Feed(tc).to_outside(webhook=receiver.url).write()
    tasks = Path(f"/proc/{tc.pid()}/task")

    def ticks():
        return sum(map(int, (tasks.parent / "stat").read_text().rpartition(")")[2].split()[11:13]))

    def is_still():
        before = ticks()
        time.sleep(1.2)
        return ticks() == before

    assert wait_until(is_still)
