"""Locations on servers that time out, go down, fail over, or are set up as hosted ones are."""

from contextlib import contextmanager

import pytest

from support.databases import mariadb_server, postgres_server
from support.datasets import Dataset, Location
from support.endpoints import sql_outlet
from support.product import wait_until


@contextmanager
def globally(mysql, name, value):
    [(before,)] = mysql(f"select @@global.{name}")
    mysql(f"set global {name} = {value}")
    try:
        yield
    finally:
        mysql(f"set global {name} = {before}")


def test_mysql_that_requires_primary_keys(shared_tc, mysql):
    with globally(mysql, "sql_require_primary_key", 1):
        shop = Dataset(shared_tc, Location(mysql)).define()
        rows = [{"id": "a", "status": "new"}, {"id": "b", "status": "new"}, {"id": "a", "status": "again"}]
        for operation in ("INSERT_IGNORE", "UPSERT", "MERGE"):
            assert shop.transact(rows, operation)["error"] is None
        assert shop.transact([{"id": "a", "total": 1}, {"id": "a", "status": "paid"}], "PATCH")["error"] is None
        assert shop.transact([{"id": "b"}, {"id": "b"}], "DELETE")["error"] is None
    assert shop.sql('select id, status, total from "Order"') == [("a", "paid", 1)]


@pytest.mark.parametrize("system", ["mysql", "mariadb"])
def test_connections_that_were_idle_for_too_long_are_replaced_unseen(shared_tc, request, system):
    server = request.getfixturevalue(system)
    with globally(server, "wait_timeout", 1):
        shop = Dataset(shared_tc, Location(server)).define()
        shop.create(id="a", status="new")
        assert shop("GET", "/Order/a").status == 200
        wait_until(
            lambda: not server(f"select 1 from information_schema.processlist where db = '{shop.database.name}'")
        )
    assert shop("GET", "/Order/a").status == 200
    shop.create(id="b", status="new")
    assert shop.get()["state"] == "following"
    assert [event["body"]["id"] for event in shop.wait_for(shop.subs, 2)] == ["a", "b"]


@pytest.mark.parametrize("number", [1836, 3101, 4031])
def test_mysqls_passing_faults_are_not_the_clients(shared_tc, mysql, number):
    shop = Dataset(shared_tc, Location(mysql)).define()
    shop.sql(f"""create trigger fault before insert on "Order" for each row
        signal sqlstate 'HY000' set mysql_errno = {number}, message_text = 'not now'""")
    assert shop("POST", "/Order", {"status": "new"}).status == 503


def test_state_and_check_follow_the_database(shared_tc):
    with postgres_server("--fsync=off", "--wal-level=logical") as server:
        hourly = {"location": {"enableEvents": True, "captureInterval": "1h"}}
        shops = [Dataset(shared_tc, Location(server)).define(**options) for options in ({}, hourly)]

        def wait_for(state):
            wait_until(lambda: [shop.get()["state"] for shop in shops] == [state, state])

        wait_for("following")
        assert "Connected to PostgreSQL" in shared_tc("connection", "check", shops[0].name).stdout
        server.crash()
        wait_for("retrying")
        assert "Cannot connect" in shared_tc("connection", "check", shops[0].name, code=None).stderr
        server.start()
        wait_for("following")

        shops[0].sql('alter table "Order" rename to gone')
        assert "Schema 'Order'" in shared_tc("connection", "check", shops[0].name, code=1).stderr
        for shop in shops:
            shop.delete()


def test_a_failover_is_noticed_though_new_writes_have_used_the_lost_numbers(shared_tc, pgbouncer):
    shop = Dataset(shared_tc, Location(pgbouncer)).define()
    shop.create(id="kept", status="new")
    [(outbox,)] = shop.sql("select tablename from pg_tables where tablename like '_tablecast_outbox%'")
    wait_until(lambda: shop.sql(f"select count(schema_name) from {outbox}") == [(0,)])
    # So that the entry is still there to be replaced, trimming has no effect.
    shop.sql(
        *(
            f"create rule no_{verb} as on {verb} to {outbox} where {row}.made_by is {test} do instead nothing"
            for verb, row, test in [("delete", "old", "not null"), ("insert", "new", "null")]
        )
    )
    shop.create(id="lost", status="new")
    wait_until(lambda: "lost" in shop.table())
    shop.sql(
        "begin",
        """update "Order" set id = 'next' where id = 'lost'""",
        f"update {outbox} set a0 = replace(a0, 'lost', 'next'), made_at = '2030-01-01T00:00:00Z' where a0 is not null",
        "commit",
    )
    wait_until(lambda: set(shop.table()) == {"kept", "next"})


def test_mysql_before_8_0_17_is_named(shared_tc):
    with mariadb_server("--version=8.0.16") as old:  # It also lacks the collation, as that version does.
        assert "needs MySQL 8.0.17" in Dataset(shared_tc, Location(old)).apply(code=1).stderr
        merge = "'merge', merge_cfg=[MergeCfg(on=['id'], op_column=None)]"
        assert "needs MySQL 8.0.17" in sql_outlet(shared_tc, old, "t", merge).refuse({"id": ["a"]})
