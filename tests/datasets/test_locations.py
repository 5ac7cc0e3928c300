"""A location's tables: direct SQL, migration, ownership and lost connections."""

from contextlib import closing

import pytest

from support.databases import PASSWORD
from support.datasets import Dataset, Location
from support.product import wait_until
from support.proxy import CommitProxy
from support.snowflake_location import also_on_snowflake

ORDER = {"status": "string!", "total": "integer"}


@pytest.fixture
def shop(shared_tc, location):
    return Dataset(shared_tc, location).define()


def test_direct_sql_needs_only_the_id_and_properties(shop):
    api_time = shop.create(status="new")["created"]
    shop.sql("""insert into "Order" (id, status) values ('o', 'new')""")
    inserted = shop("GET", "/Order/o").body
    assert (inserted["version"], inserted["total"], inserted["updated"]) == (1, None, inserted["created"])
    assert api_time[:13] <= inserted["created"][:13] <= shop.create(status="new")["created"][:13]

    shop.sql("""update "Order" set updated = '2020-01-01 00:00:00', version = 5 where id = 'o'""")
    shop.sql("""update "Order" set total = 3 where id = 'o'""")
    updated = shop("GET", "/Order/o").body
    assert (updated["version"], updated["total"], updated["created"]) == (6, 3, inserted["created"])
    assert updated["updated"] > "2021"

    assert shop("PATCH", "/Order/o", {"status": "paid"}).body["version"] == 7
    shop.capture()
    assert shop.table()["o"]["total"] == 3
    shop.sql("""delete from "Order" where id = 'o'""")
    assert shop("GET", "/Order/o").status == 404


@also_on_snowflake
def test_a_definition_grows_in_place(shop):
    old = shop.create(id="o", status="new", total=1)
    shop.apply({"Order": {"due": "date", "total": "integer!", "status": "string"}, "Item": {"name": "string!"}})
    assert shop("GET", "/Order/o").body == old | {"due": None}
    shop.create(id="p", total=2, due="2026-01-30")
    shop.create("Item", id="i", name="pen")
    assert shop("POST", "/Order", {}).status == 400
    shop.capture()
    assert {id: (row["status"], row["due"]) for id, row in shop.table().items()} == {
        "o": ("new", None),
        "p": (None, "2026-01-30"),
    }
    assert [event["body"]["id"] for event in shop.events(shop.subs)] == ["o", "p", "i"]


@also_on_snowflake
def test_a_change_that_would_lose_data_is_refused_by_name(shop):
    kept = [shop.create(id="a", status="new", total=1), shop.create(id="b", status="new")]
    for schemas, name in [
        ({"Order": {"status": "string!"}}, "total"),
        ({"Order": ORDER | {"total": "string"}}, "total"),
        ({"Order": ORDER | {"total": "integer!"}}, "total"),
        ({"Order": ORDER | {"due": "date!"}}, "due"),
        ({"Item": ORDER}, "Order"),
        ({"Order": ORDER, "sqlite_master": ORDER}, "sqlite_master"),
    ]:
        result = shop.apply(schemas, code=None)
        assert (result.returncode != 0, f"'{name}'" in result.stderr) == (True, True), result.stderr
    assert shop("GET", "/Order").body["items"] == kept


@also_on_snowflake
def test_a_property_without_values_can_change_or_go(shared_tc, location):
    shop = Dataset(shared_tc, location).define({"Order": ORDER | {"nite": "json", "due": "integer"}})
    shop.create(id="a", status="new")
    shop.apply({"Order": ORDER | {"note": "string", "due": "date"}})
    patched = shop("PATCH", "/Order/a", {"note": "n", "due": "2026-01-30"}).body
    assert "nite" not in patched
    assert shop.wait_for(shop.subs, 2)[1]["body"]["after"] == shop("GET", "/Order/a").body == patched


def test_a_migration_that_was_cut_short_is_finished(shared_tc, mysql):
    shop = Dataset(shared_tc, Location(mysql)).define({"Order": ORDER, "Item": ORDER})
    shop.sql('alter table "Order" drop column total', 'drop table "Item"')
    shop.apply({"Order": ORDER | {"note": "string"}, "Item": ORDER})
    assert shop.create(status="new", total=1)["total"] == shop.create("Item", status="new", total=1)["total"] == 1


def test_mysql_refuses_a_decimal_that_it_would_round(shared_tc, mysql):
    refusal = Dataset(shared_tc, Location(mysql)).apply({"Order": {"rate": "decimal(38,31)"}}, code=1)
    assert "Property 'rate' cannot be a decimal(38,31)" in refusal.stderr


def test_tables_have_one_owner(shared_tc, server):
    location = Location(server)
    location.database("create table ledger (id int)")
    first, second = Dataset(shared_tc, location).define(), Dataset(shared_tc, location)
    first.create(id="o", status="new")
    assert "no dataset created" in second.apply({"ledger": ORDER}, code=6).stderr
    refusal = second.apply(code=6).stderr
    assert "belongs to another dataset" in refusal

    neighbour = Dataset(shared_tc, location).define({"Item": ORDER})
    neighbour.create("Item", id="i", status="new")
    assert [event["body"]["id"] for event in neighbour.wait_for(neighbour.subs, 1)] == ["i"]

    location.database(refusal.partition("by running: ")[2])
    second.apply()
    assert second("PATCH", "/Order/o", {"total": 1}).body["version"] == 2
    assert first("PATCH", "/Order/o", {"total": 2}).status == 409


def test_a_deleted_dataset_leaves_its_objects_to_the_next(shared_tc, server):
    shop = Dataset(shared_tc, Location(server)).define()
    created = shop.create(id="o", status="new")
    shared_tc("collection", "delete", "--name", shop.name, "--confirm", "delete")
    shop.apply()
    assert shop("GET", "/Order/o").body == created
    shop.capture()
    assert list(shop.table()) == ["o"]


@pytest.fixture
def proxied(shared_tc, server):
    location = Location(server)
    with closing(CommitProxy(server.port)) as proxy:
        location.fields["uri"] = location.database.uri(proxy.port) + "?sslmode=disable"
        shop = Dataset(shared_tc, location).define()
        shop.capture()
        yield shop, proxy


@pytest.mark.parametrize("commits", [False, True], ids=["before", "after"])
def test_a_connection_lost_at_commit_writes_once(proxied, commits):
    shop, proxy = proxied
    lost = []
    proxy.at_next_commit(lambda commit: lost.append(commits and commit.pass_on()))
    assert shop.create(id="o", status="new")["version"] == 1
    assert lost
    shop.capture()
    assert [event["body"]["id"] for event in shop.events(shop.subs)] == ["o"]


def test_a_commit_whose_fate_cannot_be_learned_says_so(shared_tc, postgres):
    location = Location(postgres)
    with closing(CommitProxy(postgres.port)) as proxy:
        location.fields["uri"] = location.database.uri(proxy.port) + "?sslmode=disable"
        shop = Dataset(shared_tc, location).define()
        shop.capture()

        def commit_and_refuse_logins(commit):
            commit.pass_on()
            postgres(f"alter database {location.database.name} allow_connections false")

        proxy.at_next_commit(commit_and_refuse_logins)
        status, body = shop("POST", "/Order", {"id": "o", "status": "new"})
        postgres(f"alter database {location.database.name} allow_connections true")
        assert (status, "may or may not" in body["message"], PASSWORD in body["message"]) == (503, True, False)
        assert shop("GET", "/Order/o").status == 200


def test_idle_connections_that_were_cut_are_replaced(shared_tc, postgres):
    shop = Dataset(shared_tc, Location(postgres)).define()
    shop.create(id="a", status="new")
    assert shop("GET", "/Order/a").status == 200
    postgres(f"select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = '{shop.database.name}'")
    assert shop("GET", "/Order/a").status == 200
    shop.create(id="b", status="new")
    assert [event["body"]["id"] for event in shop.wait_for(shop.subs, 2)] == ["a", "b"]


def test_reads_do_not_wait_for_a_writer(shop):
    shop.create(id="o", status="new")
    with closing(shop.database.connect()) as connection:
        cursor = connection.cursor()
        cursor.execute("begin")
        cursor.execute(f"update {shop.database.quote('Order')} set status = 'held'")
        assert shop("GET", "/Order/o").body["status"] == shop("GET", "/Order").body["items"][0]["status"] == "new"


def test_the_outbox_keeps_nothing_that_is_durable(shop):
    shop.create(id="o", status="new")
    assert shop("DELETE", "/Order/o").status == 204
    listing = {
        "embedded": "select name from sqlite_schema where name",
        "postgres": "select tablename from pg_tables where tablename",
        "mysql": "select table_name from information_schema.tables where table_schema = database() and table_name",
    }
    [(outbox,)] = shop.sql(listing[shop.location.type] + " like '_tablecast_outbox%'")
    wait_until(lambda: shop.sql(f"select count(*), count(schema_name) from {outbox}") == [(1, 0)])
    assert len(shop.events(shop.subs)) == 2
