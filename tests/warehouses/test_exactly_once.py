"""Each batch lands once in every warehouse, whatever is lost, late or killed."""

import json
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest

from support.endpoints import unique
from support.fault_proxy import answer, lose_reply, lose_request
from support.product import run_errors, wait_until


def ids(warehouse, table):
    return [row[0] for row in warehouse(f"select id from {table} order by id")]


@pytest.mark.parametrize(
    "fault",
    [lose_reply, lose_request, answer(429, retry_after=1), answer(503), answer(401)],
    ids=["lost reply", "lost request", "throttled", "unavailable", "expired token"],
)
def test_a_fault_at_the_commit_leaves_the_batch_once(shared_tc, emulated, fault):
    outlet = emulated.outlet(shared_tc, table := unique())
    emulated.proxy.on(emulated.applying(table), fault)
    outlet.send({"id": [1, 2]})
    assert ids(emulated, table) == [1, 2]
    assert emulated.leftovers() == []


@pytest.mark.parametrize("arrives", ["before the crash", "after the next attempt"])
def test_a_commit_that_outlives_its_server_lands_once(tc, emulated, arrives):
    outlet = emulated.outlet(tc, table := unique())
    held, killed = [], threading.Event()

    def hold(exchange):
        if arrives == "before the crash":
            exchange.pass_on()
        held.append(exchange)
        killed.wait(60)

    emulated.proxy.on(emulated.applying(table), hold)
    outlet.start({"id": [1]})
    wait_until(lambda: held, seconds=60)
    tc.kill()
    killed.set()
    assert tc.json("plan", "monitor", outlet.plan["id"])["status"] == "succeeded"
    if arrives != "before the crash":
        held[0].pass_on()
    outlet.send({"id": [2]})
    assert ids(emulated, table) == [1, 2]
    assert emulated.leftovers() == []


def test_a_ledger_that_is_ahead_of_a_restored_server_holds_the_function(tc, emulated):
    outlet = emulated.outlet(tc, table := unique())
    outlet.send({"id": [1]})
    tc("server", "stop")
    shutil.copytree(tc.home, tc.folder / "backup", symlinks=True)
    outlet.send({"id": [2]})
    tc("server", "stop")
    shutil.rmtree(tc.home)
    (tc.folder / "backup").rename(tc.home)
    assert "is ahead of this server" in run_errors(outlet.send({"id": [2]}, code=8))
    assert ids(emulated, table) == [1, 2]


def test_settling_asks_the_ledger_that_was_written_and_never_makes_one(shared_tc, emulated):
    table, ledger, aside, other = unique(), unique("ledger"), unique("ledger"), unique("ledger")
    outlet = emulated.outlet(shared_tc, table, connection=emulated.connection(ledger=ledger), options="retries=0")
    emulated.land_unseen(outlet, table, {"id": [1]})
    outlet.connect(emulated.connection(ledger=other))

    def recover(code):
        return run_errors(shared_tc.json("plan", "recover", outlet.plan["id"], code=code))

    emulated(f"create table {aside} as select * from {ledger}")
    emulated(f"drop table {ledger}")
    assert "is gone, or hidden from this login" in recover(8)
    assert not emulated.has_table(ledger)
    emulated(f"create table {ledger} as select * from {aside} where false")
    assert "no longer has this subscriber's row" in recover(8)
    emulated(f"insert into {ledger} select * from {aside}")
    recover(0)
    assert (ids(emulated, table), emulated.has_table(other), emulated.leftovers()) == ([1], False, [])


def test_an_intent_that_names_no_ledger_is_settled_in_the_connections(tc, emulated):
    outlet = emulated.outlet(tc, table := unique(), options="retries=0")
    emulated.land_unseen(outlet, table, {"id": [1]})
    tc("server", "stop")
    with closing(sqlite3.connect(tc.home / "catalog.db")) as catalog, catalog:
        notes = json.loads(catalog.execute("select notes from intents").fetchone()[0])
        del notes["ledger"]
        catalog.execute("update intents set notes = ?", [json.dumps(notes).encode()])
    outlet.send({"id": [2]})
    assert ids(emulated, table) == [1, 2]


def test_a_run_that_takes_a_half_written_ones_place_appends_nothing_twice(shared_tc, emulated):
    first, second = unique(), unique()
    outlet = emulated.outlet(shared_tc, [first, second], "transactional=False")

    def drop_first(exchange):
        emulated(f"drop table {second}")
        return exchange.pass_on()

    emulated.proxy.on(emulated.applying(second), drop_first)
    shared_tc("plan", "cancel", outlet.send({"id": [1]}, {"id": [7]}, code=8)["id"])
    assert f"added rows to '{first}' before it failed" in run_errors(outlet.send({"id": [2]}, {"id": [8]}, code=8))
    assert ids(emulated, first) == [1]
    emulated(f"delete from {first} where true")
    shared_tc("fn", "state", outlet.function, "--new-history")
    shared_tc("plan", "recover", outlet.plan["id"])
    assert (ids(emulated, first), ids(emulated, second)) == ([1, 2], [7, 8])
