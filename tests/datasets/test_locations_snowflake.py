"""What is particular to a location on Snowflake: streams, no locks, no keys and no triggers."""

import json

import pytest

from support.bulk import Bulk
from support.datasets import ORDER, Dataset
from support.fault_proxy import answer, lose_reply, lose_request
from support.product import wait_until
from support.snowflake_location import ACCOUNTS, SnowflakeLocation

EVENTS = {"enableEvents": True}
COMMIT = r"BEGIN TRANSACTION.*MERGE INTO"
DRAIN = r"BEGIN TRANSACTION.*METADATA"
in_the_emulator = pytest.mark.parametrize("emulated", ["snowflake"], indirect=True)


@pytest.fixture(params=ACCOUNTS)
def shop(request, shared_tc):
    return Dataset(shared_tc, SnowflakeLocation(request.getfixturevalue(request.param)))


def heard(shop):
    rows = [event for event in shop.events(shop.notes) if event["event"].startswith("Object")]
    return [(event["event"].removeprefix("Object").removesuffix("Event"), event["body"]["id"]) for event in rows]


def statuses(shop):
    return {key: row["status"] for key, row in shop.table().items()}


def test_capture_is_hourly_and_gives_each_object_its_net_change(shop):
    shop.define(location=EVENTS)
    assert shop.get()["capture"]["interval_seconds"] == 3600
    for key in "abc":
        shop.create(id=key, status="new")
    shop.sql("""delete from "Order" where id = 'c'""")
    shop.capture()
    shop("PATCH", "/Order/a", {"status": "paid"})
    shop.sql("""update "Order" set total = 3 where id = 'a'""", """update "Order" set id = 'd' where id = 'b'""")
    shop.capture()
    assert heard(shop) == [("Created", "a"), ("Created", "b"), ("Deleted", "b"), ("Created", "d"), ("Updated", "a")]
    body = shop.events(shop.notes)[-1]["body"]
    assert (body["before"]["status"], body["after"]) == ("new", shop("GET", "/Order/a").body)
    assert statuses(shop) == {"a": "paid", "d": "new"}


def test_extreme_values_are_read_sorted_and_captured_exactly(shop):
    values = {
        "number": [None, -1.7976931348623157e308, 0.0, 5e-324, 0.30000000000000004],
        "string": ["", "it's \\ ? $$", "🙂:5", "-", None],
        "datetime": ["0001-01-01T00:00:00Z", "1969-12-31T23:59:59.999999Z", "9999-12-31T23:59:59Z", None, None],
        "binary": ["", "AP8K", None, None, None],
        "json": [{"b": 1, "a": 2**64 - 1}, "text", None, None, None],
    }
    shop.define({"Thing": {kind: kind for kind in values}}, location=EVENTS)
    given = [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]
    shop("POST", "/", {"batch": {"actions": [{"create": {"schema": "Thing", "data": data}} for data in given]}})
    query = "/Thing?sort=number&count=3&query=version==1"
    first = shop("GET", query).body
    items = first["items"] + shop("GET", f"{query}&paging={first['paging']}").body["items"]
    assert repr([{kind: item[kind] for kind in values} for item in items]) == repr(given)
    shop.capture()
    assert {event["body"]["id"]: event["body"]["after"] for event in shop.events(shop.notes)} == {
        item["id"]: item for item in items
    }


def test_streams_are_drained_when_the_interval_is_up(shop):
    shop.define(source="all", location={"captureInterval": "1s"})
    shop.sql("""insert into "Order" (id, status) values ('o', 'new')""")
    assert [event["body"]["id"] for event in shop.wait_for(shop.subs, 1)] == ["o"]
    shop.tc("collection", "delete", "--name", shop.name, "--confirm", "delete")
    assert shop.sql("SHOW STREAMS LIKE '%'") == []
    assert sorted(shop.location.schema.tables()) == ["_tablecast_state", "order"]


def test_a_stale_stream_stops_capture_until_a_person_goes_on(shop):
    shop.define(ORDER | {"Item": {}}, location=EVENTS)
    shop.create(id="lost", status="new")
    shop.create("Item", id="kept")
    shop.sql('CREATE OR REPLACE TABLE "Order" AS SELECT * FROM "Order"')
    for _ in range(2):
        assert "of 'Order' is stale" in shop.capture(code=6).stderr
    wait_until(lambda: shop.get()["state"] == "stopped")
    assert f"tablecast dataset capture {shop.name} --full" in shop.get()["error"]
    shop.apply(ORDER | {"Item": {"name": "string"}}, location=EVENTS, code=None)
    assert "is stale" in shop.capture(code=6).stderr
    assert heard(shop) == []

    shop.capture("--full")
    shop.create(id="later", status="new")
    shop.capture()
    assert heard(shop) == [("Created", "kept"), ("Created", "later")]
    assert set(shop.table()) == {"lost", "later"}


def test_capture_can_be_turned_on_and_off(shop):
    shop.define()
    shop.sql("""insert into "Order" (id, status) values ('before', 'new')""")
    shop.apply(location=EVENTS)
    shop.create(id="during", status="new")
    shop.apply()
    shop.create(id="after", status="new")
    shop.capture()
    assert heard(shop) == [("Created", "during")]
    assert [event["body"]["id"] for event in shop.events(shop.subs)] == ["after"]
    assert set(shop.table()) == {"before", "during", "after"}
    assert shop.sql("SHOW STREAMS LIKE '%'") == []


def test_a_property_becomes_required_while_its_stream_holds_older_nulls(shop):
    shop.define({"Item": {"name": "string"}, "Box": {}}, location=EVENTS)
    shop.create("Item", id="item")
    shop.create("Box", id="box")
    shop.capture()
    shop("PATCH", "/Item/item", {"name": "given"})
    shop("DELETE", "/Box/box")
    shop.apply({"Item": {"name": "string!"}, "Box": {"name": "string!"}}, location=EVENTS)
    shop.create("Box", id="later", name="new")
    shop.capture()
    assert heard(shop)[2:] == [("Updated", "item"), ("Deleted", "box"), ("Created", "later")]
    assert shop.events(shop.notes)[2]["body"]["before"]["name"] is None
    assert (set(shop.table("Box")), shop.table("Item")["item"]["name"]) == ({"later"}, "given")


def test_an_id_with_two_rows_is_refused_by_name(shop):
    shop.define()
    shop.create(id="o", status="new")
    shop.sql('insert into "Order" select * from "Order"')
    status, body = shop("PATCH", "/Order/o", {"total": 1})
    assert (status, 'several rows with the id "o"' in body["message"]) == (409, True)


def test_fields_of_the_destination_alone_are_refused(shop):
    assert "'ledger' has no use in a location" in shop.apply(location={"ledger": "deliveries"}, code=1).stderr


@in_the_emulator
def test_a_write_lands_once_whatever_happens_to_its_request(shared_tc, emulated):
    shop = Dataset(shared_tc, SnowflakeLocation(emulated)).define()
    shop.create(id="o", status="new")
    late = []

    def land_and_fail(exchange):
        exchange.pass_on()
        return answer(403)(exchange)

    def hold_back(exchange):
        late.append(exchange)
        return answer(408, {"message": "Timed out"})(exchange)

    for version, faults in enumerate([[lose_reply], [lose_request], [lose_request, land_and_fail], [hold_back]], 2):
        for fault in faults:
            emulated.proxy.on(COMMIT, fault)
        assert shop("PATCH", "/Order/o", {"total": version}).body["version"] == version
    late[0].path = late[0].path.replace("async=true", "async=false")
    assert b"Another writer came first" in late[0].pass_on()[2]
    shop.capture()
    assert [event["body"]["after"]["version"] for event in shop.events(shop.subs)] == [1, 2, 3, 4, 5]


@in_the_emulator
def test_direct_sql_just_before_a_commit_is_not_overwritten(shared_tc, emulated):
    bulk = Bulk(shared_tc, location=SnowflakeLocation(emulated))
    shop = bulk.dataset

    def first(statement):
        return lambda exchange: shop.sql(statement) and exchange.pass_on()

    shop.create(id="o", status="new")
    emulated.proxy.on(COMMIT, first('update "Order" set total = 7'))
    assert shop("PATCH", "/Order/o", {"status": "paid"}).body["total"] == 7
    emulated.proxy.on(COMMIT, first("""insert into "Order" (id, status) values ('p', 'sql')"""))
    assert shop("POST", "/Order", {"id": "p", "status": "api"}).status == 409

    emulated.proxy.on("BEGIN TRANSACTION.*_staged_", first("""insert into "Order" (id, status) values ('Q', 'sql')"""))
    counts = bulk.succeed(bulk.action("UPSERT", Order=[{"id": "Q", "status": "bulk"}]))["counts"]
    assert (counts["created"], counts["updated"]) == (0, 1)
    assert bulk.orders() == {"o": ("paid", 7, 2), "p": ("sql", None, 1), "Q": ("bulk", None, 2)}
    wait_until(lambda: not [name for name in shop.location.schema.tables() if "_work_" in name])


@in_the_emulator
def test_changes_drained_as_the_server_dies_are_told_once(tc, emulated):
    shop = Dataset(tc, SnowflakeLocation(emulated)).define(location=EVENTS)
    shop.create(id="o", status="new")

    def drain_and_kill(exchange):
        exchange.path = exchange.path.replace("async=true", "async=false")
        assert json.loads(exchange.pass_on()[2])["code"] == "090001"
        shop.kill_server()

    emulated.proxy.on(DRAIN, drain_and_kill)
    shop.capture(code=None)
    shop.capture()
    assert (heard(shop), statuses(shop)) == ([("Created", "o")], {"o": "new"})


@in_the_emulator
def test_a_snapshot_shows_the_table_as_its_stream_left_it(shared_tc, emulated):
    shop = Dataset(shared_tc, SnowflakeLocation(emulated)).define(location=EVENTS)
    shop.create(id="old", status="new")
    shop.capture()

    def write_first(exchange):
        shop.sql("""insert into "Order" (id, status) values ('brief', 'new')""", "update \"Order\" set status = 'x'")
        return exchange.pass_on()

    emulated.proxy.on("AS earlier", write_first)
    shop.capture("--full")
    shop.sql("""delete from "Order" where id = 'brief'""", "update \"Order\" set status = 'new'")
    shop.capture()
    assert (heard(shop), statuses(shop)) == ([("Created", "old")], {"old": "new"})
