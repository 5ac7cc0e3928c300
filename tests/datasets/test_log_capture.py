"""Change capture from the log of a PostgreSQL or MySQL location."""

import random
import re
from contextlib import closing

import pytest

from support.databases import PASSWORD
from support.datasets import ORDER, Dataset, Location
from support.product import wait_until
from support.streams import MySQLCapture

EVENTS = {"enableEvents": True}
DEFERRED = EVENTS | {"captureInterval": "1h"}
THING = {
    "count": ("integer", -(2**63)),
    "ratio": ("number", 0.1 + 0.2),
    "price": ("decimal(38,18)", "2418474.103366277600000000"),
    "flag": ("boolean", True),
    "day": ("date", "0001-01-01"),
    "at": ("datetime", "9999-12-31T23:59:59.999999Z"),
    "blob": ("binary", "AP+A"),
    "doc": ("json", {"b": [1, None], "a": "é"}),
    "text": ("string", "🙂 '\\\"\n"),
}


def heard(shop):
    return [(event["event"], event["body"].get("id")) for event in shop.events(shop.notes)]


def made_in(shop):
    """The replication slots and publications in its database."""
    slots = "select slot_name from pg_replication_slots where database = current_database()"
    return shop.sql(f"{slots} union all select pubname from pg_publication")


def lose_log(shop):
    if shop.location.type == "mysql":
        return MySQLCapture(shop.tc, shop.database).lose_log()
    wait_until(
        lambda: not shop.sql("select 1 from pg_replication_slots where database = current_database() and active")
    )
    return shop.sql(f"select pg_drop_replication_slot('{made_in(shop)[0][0]}')")


def test_every_type_is_the_same_by_api_log_and_snapshot(shared_tc, logged):
    shop = Dataset(shared_tc, logged).define(
        {"Thing": {name: kind for name, (kind, _) in THING.items()}}, location=EVENTS
    )
    full = shop.create("Thing", id="full", **{name: value for name, (_, value) in THING.items()})
    empty = shop.create("Thing", id="empty")
    shop.sql("""update "Thing" set count = 1 where id = 'full'""")
    sides = [(event["body"]["before"], event["body"]["after"]) for event in shop.wait_for(shop.notes, 3)]
    assert sides == [(None, full), (None, empty), (full, shop("GET", "/Thing/full").body)]
    shop.capture()
    by_log = shop.table("Thing")
    shop.capture("--full")
    assert shop.table("Thing") == by_log


def test_a_large_value_survives_an_update_of_another_column(shared_tc, logged):
    shop = Dataset(shared_tc, logged).define(location=EVENTS)
    large = random.Random(1).randbytes(50_000).hex()
    shop.create(id="o", status=large)
    shop.sql('update "Order" set total = 1')
    body = shop.wait_for(shop.notes, 2)[1]["body"]
    assert body["before"]["status"] == body["after"]["status"] == large


def test_a_truncate_is_one_event_and_empties_the_table(shared_tc, logged):
    shop = Dataset(shared_tc, logged).define(source="all", location=EVENTS)
    shop.create(id="1", status="new")
    shop.sql('truncate table "Order"', """insert into "Order" (id, status) values ('3', 'new')""")
    shop.capture()
    assert heard(shop) == [("ObjectCreatedEvent", "1"), ("SchemaTruncatedEvent", None), ("ObjectCreatedEvent", "3")]
    assert [event["event"] for event in shop.events(shop.subs)][1] == "SchemaTruncatedEvent"
    assert set(shop.table()) == {"3"}


def test_events_are_in_the_order_of_commits(shared_tc, logged):
    shop = Dataset(shared_tc, logged).define(location=EVENTS)
    insert = f"insert into {shop.database.quote('Order')} (id, status) values (%s, 'new')"
    with closing(shop.database.connect()) as connection:
        slow = connection.cursor()
        for key, ending in (("undone", "rollback"), ("slow", "commit")):
            slow.execute("begin")
            slow.execute(insert, [key])
            shop.create(id=f"during {key}", status="new")
            slow.execute(ending)
    shop.capture()
    assert [key for _, key in heard(shop)] == ["during undone", "during slow", "slow"]


def test_a_bulk_update_shows_both_sides(shared_tc, logged):
    shop = Dataset(shared_tc, logged).define(source="all")
    old = shop.create(id="o", status="new")
    shop.transact([{"id": "o", "status": "paid"}])
    body = shop.wait_for(shop.subs, 2)[1]["body"]
    assert (body["operation"], body["before"], body["after"]) == ("UPDATE", old, shop("GET", "/Order/o").body)


def test_new_properties_and_schemas_are_captured_and_other_columns_are_not(shared_tc, logged):
    shop = Dataset(shared_tc, logged).define(location=EVENTS)
    old = shop.create(id="o", status="new")
    shop.sql('alter table "Order" add column mine integer', 'update "Order" set mine = 1')
    assert set(shop.wait_for(shop.notes, 2)[1]["body"]["after"]) == set(old)
    shop.apply({"Item": {"name": "string"}, "Order": {"due": "date"} | ORDER["Order"]}, location=EVENTS)
    assert shop.table()["o"]["due"] is None
    shop.sql("""update "Order" set due = '2026-01-30'""", """insert into "Item" (id, name) values ('i', 'pen')""")
    shop.capture()
    update, item = (event["body"] for event in shop.events(shop.notes)[2:])
    assert (update["before"]["due"], update["after"]["due"], item["after"]["name"]) == (None, "2026-01-30", "pen")
    assert (shop.table()["o"]["due"], set(shop.table("Item"))) == ("2026-01-30", {"i"})


def test_capture_starts_from_the_tables_as_they_are(shared_tc, logged):
    shop = Dataset(shared_tc, logged).define()
    shop.sql("""insert into "Order" (id, status) values ('earlier', 'new')""")
    shop.apply(location=EVENTS)
    assert (set(shop.table()), heard(shop)) == ({"earlier"}, [])


def test_a_lost_log_stops_the_dataset_until_a_new_snapshot(shared_tc, logged):
    shop = Dataset(shared_tc, logged).define(location=DEFERRED)
    shop.create(id="lost", status="new")
    lose_log(shop)
    recipe = f"tablecast dataset capture {shop.name} --full"
    assert recipe in shop.capture(code=6).stderr
    assert recipe in wait_until(lambda: shop.get()["state"] == "stopped" and shop.get()["error"])
    shop.create(id="meanwhile", status="new")
    # Nor is it passed over by a change that needs a snapshot anyway.
    assert recipe in shop.apply({"Order": ORDER["Order"] | {"due": "date"}}, location=DEFERRED).stderr
    assert shop.table() == {}

    shop.capture("--full")
    shop.create(id="later", status="new")
    shop.capture()
    assert set(shop.table()) == {"lost", "meanwhile", "later"}
    assert heard(shop) == [("ObjectCreatedEvent", "later")]


@pytest.mark.parametrize("logged", ["postgres"], indirect=True)
def test_the_slot_moves_on_and_goes_with_capture_or_the_dataset(shared_tc, logged):
    shop = Dataset(shared_tc, logged).define(location=EVENTS)
    shop.create(status="new")
    [(end,)] = shop.sql("select pg_current_wal_lsn()::text")
    [(slot,), _] = made_in(shop)
    passed = f"select 1 from pg_replication_slots where slot_name = '{slot}' and confirmed_flush_lsn >= '{end}'"
    wait_until(lambda: shop.sql(passed))
    shop.apply()
    assert made_in(shop) == []
    shop.apply(location=EVENTS)
    assert len(made_in(shop)) == 2
    shop.delete()
    assert made_in(shop) == []


def test_apply_names_what_mysql_lacks_and_changes_nothing(shared_tc, mysql):
    shop = Dataset(shared_tc, Location(mysql))
    refusal = shop.apply(location=EVENTS, code=1).stderr
    assert "log_bin is OFF" in refusal
    assert "SET PERSIST binlog_row_metadata = 'FULL'" in refusal
    assert shop.sql("show tables") == []


@pytest.mark.parametrize("logged", ["postgres"], indirect=True)
def test_the_grants_that_apply_names_are_enough(shared_tc, logged):
    shop = Dataset(shared_tc, logged)
    shop.sql(f"create role {shop.name} login password '{PASSWORD}'", f"grant create on schema public to {shop.name}")
    location = EVENTS | {"credentials": {"user": shop.name, "password": f"secret:{PASSWORD}"}}
    statements = re.findall(r"[Rr]un: (.*);", shop.apply(location=location, code=1).stderr)
    assert [statement.split()[0] for statement in statements] == ["ALTER", "GRANT"]
    shop.sql(*statements)
    shop.apply(location=location)
    shop.create(id="o", status="new")
    assert shop.wait_for(shop.notes, 1)[0]["body"]["id"] == "o"
