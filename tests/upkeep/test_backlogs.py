"""A destination that is down or slow holds up nothing else, and catches up by itself."""

import pytest

from support.datasets import Dataset
from support.mixed_load import COUNTER
from support.pipelines import Feed, Gate, sink_rows, sqlite_sink, transformer
from support.product import python_file, run_statuses, wait_until
from support.storage import Client, catalog_value

COMMITS = 60


def backlog(tc, function="out/write"):
    return tc.json("fn", "get", function)["backlog"]


def deliveries(tc):
    return catalog_value(tc, "select sum(deliveries) from function_states")


@pytest.mark.parametrize(("source", "most"), [("src/t", COMMITS), ("src/t@NEW", 3)], ids=["each_commit", "cursor"])
def test_a_backlog_lands_once_and_in_order_across_a_kill(tc, source, most):
    gate = Gate(tc)
    tc.apply({"src/f.py": python_file(COUNTER)} | sqlite_sink(tc, [source], body=gate.fail_if_shut + "return a"))
    last = Client(tc).trigger("src/count", times=COMMITS, status="failed")
    assert backlog(tc) == COMMITS
    assert {plan["status"] for plan in tc.json("plan", "list", "--limit", COMMITS)} == {"failed"}
    assert run_statuses(last)["out/write"] == "held"
    assert [event["event"] for event in tc.json("topic", "read", "_failures")] == ["RunFailedEvent", "PlanFailedEvent"]

    tc.kill()
    gate.open()
    assert backlog(tc) == COMMITS
    tc("plan", "recover", last["id"])
    assert sink_rows(tc) == [(n,) for n in range(1, COMMITS + 1)]
    assert backlog(tc) == 0
    assert deliveries(tc) <= most


def test_a_destination_that_comes_back_gets_its_last_version_with_no_command(tc):
    feed = Feed(tc)
    files = sqlite_sink(tc, ["src/t"], "'replace'", "import os\nassert os.path.exists(GATE) or os._exit(1)\nreturn a")
    gate = Gate(tc)
    tc.apply(feed.files | {name: text.replace("GATE", repr(str(gate.file))) for name, text in files.items()})
    feed.publish(1, code=8)
    gate.open()
    wait_until(lambda: backlog(tc) == 0)
    assert sink_rows(tc) == [(1,)]


def test_a_subscriber_that_hangs_pauses_neither_a_dataset_nor_its_other_readers(tc):
    gate, dataset = Gate(tc), Dataset(tc)
    table = f"{dataset.name}/Order"
    files = sqlite_sink(tc, [f"{table}@CHANGES"], body=gate.wait + "return a.select('id')")
    dataset.define(files=files | {"marts/n.sql": f'select count(*) as n from "{table}"'})
    for number in range(1, 26):
        dataset.create(id=f"o{number}", status="new")
        tc("dataset", "capture", dataset.name)
    wait_until(lambda: tc.data("marts/n") == [(25,)])
    assert dataset.get()["state"] == "following"

    gate.open()
    wait_until(lambda: backlog(tc) == 0)
    assert sorted(sink_rows(tc)) == sorted((f"o{number}",) for number in range(1, 26))
    assert deliveries(tc) <= 3


def test_a_held_transformer_pauses_no_schedule(tc):
    gate = Gate(tc)
    scheduled = COUNTER.replace('["t"])', '["t"], trigger_by=CronTrigger("@every 1s"))')
    log = transformer("log", ["log", "t"], gate.fail_if_shut + "return concat([a, b])")
    tc.apply({"src/f.py": python_file(scheduled, log)})
    Client(tc).trigger("src/count", times=20, status="failed")
    held = backlog(tc, "src/log")
    wait_until(lambda: backlog(tc, "src/log") > held + 1)
    assert tc.json("fn", "get", "src/count")["paused"] is None

    tc("fn", "disable", "src/count")
    wait_until(lambda: not tc.json("plan", "list", "--status", "running"))  # The last tick's runs go on.
    gate.open()
    tc("plan", "recover", tc.json("plan", "list")[0]["id"])
    wait_until(lambda: backlog(tc, "src/log") == 0)
    assert tc.data("src/log") == [(n,) for n in range(1, len(tc.versions("src/t")) + 1)]


def test_deleting_a_function_ends_its_backlog(tc):
    tc.apply({"src/f.py": python_file(COUNTER)} | sqlite_sink(tc, ["src/t"], body="raise ValueError"))
    client = Client(tc)
    client.trigger("src/count", times=30, status="failed")
    tc("fn", "delete", "out/write", "--confirm", "delete")
    assert {plan["status"] for plan in tc.json("plan", "list", "--limit", 30)} == {"canceled"}
    client.trigger("src/count")


def test_one_connection_takes_only_its_share_of_the_runs(tc):
    gate, feed, other = Gate(tc), Feed(tc), Feed(tc, "other")
    tc.put(tc.home / "settings.yaml", "max_runs: 3\nmax_runs_per_connection: 2\nwarm_workers: 3\n")
    files = sqlite_sink(tc, ["src/t"], body=gate.wait + "return a")
    for number in range(3):
        files[f"out/write{number}.py"] = files["out/write.py"].replace("def write", f"def write{number}")
    tc.apply(feed.files | other.files | files)
    plan = feed.start(1)
    other.publish(2)
    assert sorted(run_statuses(tc.json("plan", "get", plan)).values()) == [
        "committed",
        *["running"] * 2,
        *["waiting"] * 2,
    ]
    gate.open()
    wait_until(lambda: tc.json("plan", "get", plan)["status"] == "succeeded")
