import json
import sqlite3
from contextlib import closing

import pytest
import standardwebhooks

from support.datasets import Api, Dataset
from support.pipelines import Feed, Gate, transformer
from support.product import python_file, wait_until
from support.remains import files_with
from support.topics import Receiver

SECRET = "whsec_" + "c2VjcmV0" * 4


def failures(tc, count, *flags):
    wait_until(lambda: len(tc.json("topic", "read", "_failures", *flags)) >= count)
    return tc.json("topic", "read", "_failures", *flags)


def broken_pipeline(tc, options="", body="raise ValueError('no good')"):
    feed = Feed(tc)
    tc.apply(feed.files | {"w/f.py": python_file(transformer("f", ["src/t"], body, options))})
    return feed


def topic_file(tc, **spec):
    return tc.put("alerts.yaml", json.dumps({"kind": "topicDef", "apiVersion": "1.0", "spec": spec}))


def test_a_held_run_fails_once_and_the_plans_behind_it_add_nothing(tc):
    gate = Gate(tc)
    feed = broken_pipeline(tc, "on_failure='hold'", gate.fail_if_shut + "return a")
    first, second = feed.publish(1, code=8), feed.publish(2, code=8)
    tc("plan", "recover", first["id"], code=8)
    gate.open()
    tc("plan", "recover", second["id"])
    feed.publish(3)
    gate.shut()
    last = feed.publish(4, code=8)

    events = failures(tc, 4)
    assert [(event["event"], event["body"]["plan"]) for event in events] == [
        ("RunFailedEvent", first["id"]),
        ("PlanFailedEvent", first["id"]),
        ("RunFailedEvent", last["id"]),
        ("PlanFailedEvent", last["id"]),
    ]
    assert all(event["body"]["function"] == "w/f" and "gate is shut" in event["body"]["error"] for event in events)
    expected = {"project": "default", "trx": first["runs"][1]["id"], "started_by": "src/load", "cause": "manual"}
    assert events[0]["body"].items() >= (expected | {"code": "user_code", "attempts": 1}).items()

    tc("project", "create", "other")
    assert failures(tc, 0, "-P", "other") == []
    tc("run", "project", "-P", "other", code=8)
    assert [event["body"]["project"] for event in failures(tc, 2, "-P", "other")] == ["other", "other"]
    assert len(failures(tc, 4)) == 4


def test_a_kill_on_either_side_of_the_append_neither_loses_nor_doubles(tc):
    feed = broken_pipeline(tc)
    pid = tc.pid()
    with closing(sqlite3.connect(tc.home / "events.db")) as events:
        events.execute("BEGIN IMMEDIATE")  # The append waits for this.
        plan = feed.publish(1, code=8)
        with closing(sqlite3.connect(tc.home / "catalog.db")) as catalog:
            notes = wait_until(lambda: catalog.execute("SELECT * FROM failures WHERE batch IS NOT NULL").fetchall())
        tc.kill(pid)
    assert [event["body"]["plan"] for event in failures(tc, 2)] == [plan["id"]] * 2

    tc("server", "stop")
    with closing(sqlite3.connect(tc.home / "catalog.db")) as catalog, catalog:
        # As a kill just after the append would have left them.
        catalog.executemany(f"REPLACE INTO failures VALUES ({', '.join('?' * len(notes[0]))})", notes)
    later = feed.publish(2, code=8)
    assert [event["body"]["plan"] for event in failures(tc, 4)] == [plan["id"]] * 2 + [later["id"]] * 2


def test_failures_reach_a_webhook_whose_address_stays_secret(tc):
    feed = broken_pipeline(tc)
    with Receiver() as receiver:
        tc.environment["HOOK"] = receiver.url + "/hidden-path"
        file = topic_file(tc, topic={"webhook": "$secret:HOOK", "secret": SECRET, "retention": "30d"})
        topic = tc.json("topic", "configure", "_failures", "--file", file)
        assert (topic["kind"], topic["retention"]) == ("webhook", "30d")
        tc.kill()
        Dataset(tc).define()
        plan = feed.publish(1, code=8)
        wait_until(lambda: len(receiver.requests) == 2)
        sent = [standardwebhooks.Webhook(SECRET).verify(each.body, each.headers) for each in receiver.requests]
    assert [(event["type"], event["source"], event["subject"]) for event in sent] == [
        ("RunFailedEvent", "/plans", plan["runs"][1]["id"]),
        ("PlanFailedEvent", "/plans", plan["id"]),
    ]
    assert "no good" in sent[0]["data"]["error"]
    assert not files_with(tc, "hidden-path")
    assert tc.json("topic", "configure", "_failures", "--reset")["kind"] == "log"


@pytest.mark.parametrize(
    ("name", "spec", "message"),
    [
        ("audit", {}, "defined in dataset files"),
        ("_failures", {"topic": "audit"}, "name is always _failures"),
        ("_failures", {"topic": {"webhook": "http://127.0.0.1:1", "id": "x"}}, "name is always _failures"),
        ("_failures", {"topik": {}}, "Did you mean 'topic'?"),
        ("_failures", {"topic": {"retention": "soon"}}, "'retention' must be"),
    ],
)
def test_a_bad_configuration_is_refused(shared_tc, name, spec, message):
    status, error = Api(shared_tc)("PUT", f"/api/v1/projects/default/topics/{name}", {"spec": spec})
    assert (status, message in error["message"]) == (400, True), error


def test_no_dataset_writes_to_it(shared_tc):
    refusal = Dataset(shared_tc).apply(notifications={"enabled": True, "topic": "_failures"}, code=1)
    assert "is the project's own" in refusal.stderr
