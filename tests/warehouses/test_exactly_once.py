"""Each batch lands once in every warehouse, whatever is lost, late or killed."""

import shutil
import threading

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
