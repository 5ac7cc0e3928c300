"""A restored or copied server reaches nothing outside until it is resumed."""

import json
import shutil
from contextlib import closing

import pytest

import tablecast
from support.access import Client
from support.bulk import Bulk
from support.datasets import Dataset, Location
from support.endpoints import sql_outlet, unique
from support.pipelines import Feed, sink_rows, sqlite_sink, transformer
from support.product import python_file, wait_until
from support.proxy import CommitProxy
from support.streams import PostgresCapture
from support.topics import Receiver
from tablecast.client import PausedWarning

PAUSED = "tablecast server resume"


def restore(tc, elsewhere, *flags):
    tc("server", "backup", "backup")
    tc("server", "stop")
    return elsewhere("server", "restore", "backup", *flags)


def is_paused(tc):
    return tc.json("server", "start")["paused"]


def test_subscribers_schedules_and_receivers_wait_across_restarts(tc, elsewhere):
    feed, clock = Feed(tc), Feed(tc, "clock", "trigger_by=CronTrigger('@every 1s')")
    broken = {"w/f.py": python_file(transformer("broken", ["src/t"], "raise ValueError", "trigger_by=[]"))}
    tc.apply(feed.files | clock.files | broken | sqlite_sink(tc, ["src/t@NEW"]))
    feed.publish(1)
    with Receiver() as receiver:
        topic = {"kind": "topicDef", "apiVersion": "1.0", "spec": {"topic": {"webhook": receiver.url}}}
        tc("topic", "configure", "_failures", "--file", tc.put("alerts.json", json.dumps(topic)))
        assert PAUSED in restore(tc, elsewhere).stderr

        feed.tc = elsewhere
        plan = feed.start(2)
        elsewhere.trigger("w/broken", code=8)
        wait_until(lambda: elsewhere.json("topic", "get", "_failures")["lag"] == 2)
        elsewhere.kill()
        ticks = [each["id"] for each in elsewhere.json("plan", "list")]
        waited = elsewhere("plan", "monitor", plan, "--timeout", 1.5, code=7)
        assert PAUSED in waited.stderr and "the server is paused" in waited.stdout
        assert [each["id"] for each in elsewhere.json("plan", "list")] == ticks
        assert elsewhere.json("fn", "get", "clock/load")["paused"] == "the server is paused"
        assert elsewhere.json("topic", "get", "_failures")["status"] == "paused"
        assert (sink_rows(tc), receiver.requests) == ([(1,)], [])

        owner = Client.owner(elsewhere)
        assert owner.anonymous("GET", "/healthz").ok() == {"status": "paused"}
        assert "tablecast_paused 1" in owner("GET", "/metrics").text
        assert PAUSED in elsewhere("table", "list", *owner.flags).stderr
        with pytest.warns(PausedWarning):
            tablecast.Client(home=elsewhere.home).tables()
        owner.add_user("ada", {"default": "admin"})("POST", "server/resume").refusal(403)

        assert elsewhere.json("server", "resume") == {"resumed": True}
        assert elsewhere("plan", "monitor", plan).stderr == ""
        assert sink_rows(tc) == [(1,), (2,)]
        wait_until(lambda: len(receiver.requests) == 2 and len(elsewhere.json("plan", "list")) > len(ticks))
    elsewhere.kill()
    assert elsewhere.json("server", "resume") == {"resumed": False}


def test_streams_slots_and_outside_datasets_are_left_alone(tc, elsewhere, postgres):
    kept, deleted = PostgresCapture(tc, postgres), PostgresCapture(tc, postgres)
    for capture in (kept, deleted):
        capture.sql("create table {t} (id int primary key)", "insert into {t} values (1)")
        capture.start()
    shop = Dataset(tc, Location(postgres)).define()
    shop.create(id="a", status="new")
    restore(tc, elsewhere)
    kept.tc = deleted.tc = shop.tc = elsewhere
    shop._api = None
    try:
        kept.sql("insert into {t} values (2)")
        deleted.remove()
        elsewhere.kill()
        assert PAUSED in shop("PUT", "/Order/b", {"status": "new"}).body["message"]
        assert "does not reach" in shop.capture(code=6).stderr
        assert "does not change" in shop.apply({"Order": {"status": "string!"}, "More": {}}, code=6).stderr
        shop.apply()
        assert (kept.status()["state"], shop.get()["state"]) == ("paused", "paused")
        assert (kept.slot("active"), deleted.slot("active")) == ([(False,)], [(False,)])
        sessions = f"from pg_stat_activity where datname = '{shop.database.name}'"
        assert postgres(f"select backend_type, query {sessions} and backend_type <> 'autovacuum worker'") == []

        elsewhere("server", "resume")
        assert [id for _, id in kept.ops(2)] == [1, 2]
        assert deleted.slot() == []
        shop.create(id="b", status="new")
        shop.capture()
        assert sorted(shop.table()) == ["a", "b"]
    finally:
        elsewhere("server", "resume")
        kept.remove()


def test_an_unsettled_delivery_is_settled_only_once_resumed(tc, elsewhere, postgres):
    postgres(f"create table {(table := unique())} (id bigint)")
    with closing(CommitProxy(postgres.port)) as proxy:
        connection = postgres.connection(uri=postgres.uri(proxy.port) + "?sslmode=disable")
        outlet = sql_outlet(tc, postgres, table, connection=connection, options="retries=0")

        def lose_the_reply(held):
            held.pass_on()
            proxy.is_down = True

        proxy.at_next_commit(lose_the_reply)
        plan = outlet.send({"id": [1]}, code=8)["id"]
        restore(tc, elsewhere)
        proxy.is_down = False
        assert "cannot ask whether" in elsewhere("plan", "cancel", plan, code=6).stderr
        elsewhere("plan", "recover", plan, "--timeout", 0.5, code=7)
        assert elsewhere.json("fn", "state", outlet.function)["unsettled_delivery"]
        elsewhere("server", "resume")
        elsewhere("plan", "monitor", plan)
    assert postgres(f"select id from {table}") == [(1,)]


def test_a_bulk_transaction_that_was_under_way_waits(tc, elsewhere):
    shop = Bulk(tc)
    export = shop.action("EXPORT")
    with closing(shop.dataset.database.connect()) as blocker:
        blocker.execute("begin immediate")
        key = shop.start(shop.action("UPSERT", Order=[{"id": "a", "status": "new"}]), export)
        restore(tc, elsewhere)
    shop.tc = shop.dataset.tc = elsewhere
    shop.dataset._api = None
    shop.dataset.create(id="b", status="new")
    shop.dataset.capture()
    assert PAUSED in shop("POST", "/_transactions", {"actions": [export]}).text
    assert (shop.report(key)["status"], list(shop.drop.rglob("export.*"))) == ("RUNNING", [])
    elsewhere("server", "resume")
    assert shop.wait(key)["status"] == "SUCCESS"
    assert sorted(shop.orders()) == ["a", "b"]


def test_a_copy_starts_paused_but_a_moved_folder_does_not(tc, elsewhere):
    assert restore(tc, elsewhere, "--resume").stderr == ""
    assert not is_paused(elsewhere)
    for source in (tc.home, tc.folder / "backup"):
        elsewhere("server", "stop")
        shutil.rmtree(elsewhere.home)
        shutil.copytree(source, elsewhere.home)
        assert is_paused(elsewhere)
    elsewhere("server", "stop")
    shutil.rmtree(elsewhere.home)
    tc.home.rename(elsewhere.home)
    assert not is_paused(elsewhere)
