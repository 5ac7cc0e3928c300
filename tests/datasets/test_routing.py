"""Who hears of a change: the table of docs/datasets.md, rules, and deferred capture."""

from datetime import datetime, timedelta

import pytest

from support.datasets import ORDER, Dataset
from support.product import wait_until
from support.snowflake_location import ACCOUNTS, also_on_snowflake

STARTED, COMPLETED, CREATED = "TransactionStartedEvent", "TransactionCompletedEvent", "ObjectCreatedEvent"
DEFERRED = {"enableEvents": True, "captureInterval": "1h"}


def write_by_each_api(shop):
    shop.create(id="rest", status="new")
    shop("POST", "/_graphql", {"query": 'mutation { createOrder(id: "graphql", data: {status: "new"}) { id } }'})
    shop("POST", "/_lambda", {"operation": "create", "schema": "Order", "id": "lambda", "data": {"status": "new"}})


def write_by_each_path(shop):
    write_by_each_api(shop)
    assert shop.transact([{"id": "bulk", "status": "new"}])["status"] == "SUCCESS"
    shop.sql("""insert into "Order" (id, status) values ('sql', 'new')""")


UNITARY = ["rest", "graphql", "lambda"]
EVERY = [*UNITARY, "bulk", "sql"]


def names(shop, topic):
    return [event["event"] for event in shop.events(topic)]


def ids(shop, topic, name):
    return [event["body"]["id"] for event in shop.events(topic) if event["event"] == name]


@also_on_snowflake
def test_without_enable_events_only_unitary_writes_reach_subscriptions(shared_tc, location):
    shop = Dataset(shared_tc, location)
    assert shop.apply().stderr == ""
    write_by_each_path(shop)
    shop.wait_for(shop.subs, len(UNITARY))  # With no capture asked for.
    assert names(shop, shop.notes) == [STARTED, COMPLETED]
    shop.capture()
    assert ids(shop, shop.subs, "subscription") == UNITARY
    assert names(shop, shop.notes) == [STARTED, COMPLETED]
    reloaded = {"sql"} if location.type == "snowflake" else set()  # There a bulk change loads the table again.
    assert set(shop.table()) - reloaded == {*UNITARY, "bulk"}


def test_with_enable_events_every_row_is_notified_when_captured(shared_tc, capturing):
    check_deferred_notifications(Dataset(shared_tc, capturing))


@pytest.mark.parametrize("location", ACCOUNTS, indirect=True)
def test_with_enable_events_snowflake_notifies_every_row_when_captured(shared_tc, location):
    check_deferred_notifications(Dataset(shared_tc, location))


def check_deferred_notifications(shop):
    assert "Subscriptions are suppressed" in shop.apply(location=DEFERRED).stderr
    write_by_each_path(shop)
    assert names(shop, shop.notes) == [STARTED, COMPLETED]
    assert shop.table() == {}
    for _ in range(2):
        shop.capture()
        assert names(shop, shop.notes) == [STARTED, COMPLETED] + [CREATED] * len(EVERY)
    assert ids(shop, shop.notes, CREATED) == EVERY
    assert shop.events(shop.subs) == []
    assert set(shop.table()) == set(EVERY)


@pytest.mark.parametrize("enable_events", [False, True])
def test_source_all_hears_each_path_once(shared_tc, capturing, enable_events):
    shop = Dataset(shared_tc, capturing)
    assert shop.apply(source="all", location={"enableEvents": enable_events}).stderr == ""
    write_by_each_path(shop)
    shop.wait_for(shop.subs, len(EVERY))
    shop.capture()
    assert ids(shop, shop.subs, "subscription") == EVERY
    assert ids(shop, shop.notes, CREATED) == (EVERY if enable_events else [])


def test_bodies_show_both_sides(shared_tc, capturing):
    shop = Dataset(shared_tc, capturing)
    shop.define(source="all", rules=[{"context": {"team": [1, "a"]}}], location={"enableEvents": True})
    first = shop.create(id='é "1"', status="new")
    second = shop("POST", "/", {"update": {"schema": "Order", "id": first["id"], "data": {"status": "paid"}}}).body
    shop.sql('delete from "Order"')
    sides = [(None, first), (first, second), (second, None)]
    bodies = [{"schema": "Order", "id": first["id"], "before": before, "after": after} for before, after in sides]
    assert [event["body"] for event in shop.wait_for(shop.subs, 3)] == [
        body | {"operation": operation, "context": {"team": [1, "a"]}}
        for body, operation in zip(bodies, ["CREATE", "UPDATE", "DELETE"], strict=True)
    ]
    assert [(event["event"], event["body"]) for event in shop.events(shop.notes)] == [
        (CREATED, bodies[0] | {"version": None}),
        ("ObjectUpdatedEvent", bodies[1] | {"version": 1}),
        ("ObjectDeletedEvent", bodies[2] | {"version": 2}),
    ]


def test_a_change_of_id_is_a_deletion_and_a_creation(shared_tc, capturing):
    shop = Dataset(shared_tc, capturing).define(source="all")
    shop.create(id="a", status="new")
    shop.sql("""update "Order" set id = 'b'""")
    shop.capture()
    heard = [(event["body"]["operation"], event["body"]["id"]) for event in shop.events(shop.subs)]
    assert heard == [("CREATE", "a"), ("DELETE", "a"), ("CREATE", "b")]
    assert set(shop.table()) == {"b"}


def test_each_rule_that_matches_makes_an_event(shared_tc):
    shop = Dataset(shared_tc)
    rules = [
        {"schemas": ["Order"], "filter": "status == 'paid'", "context": "either side"},
        {"schemas": ["Order"], "filter": "before.status != 'paid' && after.status == 'paid'", "context": "entering"},
        {"operations": ["DELETE"], "context": "deleted"},
        {"schemas": ["Customer"], "topic": f"{shop.name}_customers"},
    ]
    shop.define(ORDER | {"Customer": {"name": "string"}}, rules)
    shop.create(id="o", status="new")
    for status in ("paid", "sent", "lost"):
        shop("PATCH", "/Order/o", {"status": status})
    shop.create("Customer", id="c")
    shop("DELETE", "/Customer/c")
    shop.capture()
    heard = [(event["body"]["id"], event["body"]["context"]) for event in shop.events(shop.subs)]
    assert heard == [("o", "either side"), ("o", "entering"), ("o", "either side"), ("c", "deleted")]
    assert [event["body"]["operation"] for event in shop.events(f"{shop.name}_customers")] == ["CREATE", "DELETE"]


def test_what_is_not_enabled_sends_nothing(shared_tc):
    shop = Dataset(shared_tc)
    shop.define(
        notifications={"enabled": False, "topic": shop.notes},
        subscriptions={"enabled": False, "topic": shop.subs, "source": "all", "subscriptions": [{}]},
    )
    write_by_each_path(shop)
    shop.capture()
    assert shop.events(shop.notes) == shop.events(shop.subs) == []
    assert not shop.get()["capture"]["enabled"]


def test_a_capture_comes_by_itself_when_it_is_due(shared_tc, capturing):
    shop = Dataset(shared_tc, capturing).define(location=DEFERRED | {"captureInterval": "1s"})
    for count in (1, 2):
        shop.create(status="new")
        assert len(shop.wait_for(shop.notes, count)) == count
    wait_until(lambda: len(shop.table()) == 2)


def test_the_interval_counts_across_a_restart(tc):
    shop = Dataset(tc).define(location=DEFERRED)
    capture = shop.get()["capture"]
    assert datetime.fromisoformat(capture["next"]) - datetime.fromisoformat(capture["last"]) == timedelta(hours=1)
    shop.create(status="new")
    shop.kill_server()
    wait_until(lambda: shop.get()["state"] == "following")
    assert shop.get()["capture"] == capture
    assert shop.events(shop.notes) == []
    shop.capture()
    assert names(shop, shop.notes) == [CREATED]


def test_pending_changes_are_routed_by_the_definition_that_they_were_made_under(shared_tc, capturing):
    shop = Dataset(shared_tc, capturing).define()
    shop.create(id="plain", status="new")
    shop.apply(location=DEFERRED)
    shop.create(id="captured", status="new")
    shop.apply()
    shop.create(id="plain again", status="new")
    shop.capture()
    assert ids(shop, shop.subs, "subscription") == ["plain", "plain again"]
    assert ids(shop, shop.notes, CREATED) == ["captured"]
    assert len(shop.table()) == 3


def test_a_new_snapshot_loses_no_pending_event(shared_tc, capturing):
    shop = Dataset(shared_tc, capturing).define(location=DEFERRED)
    shop.create(id="before", status="new")
    shop.capture("--full")
    assert set(shop.table()) == {"before"}
    shop.create(id="after", status="new")
    shop.capture()
    assert ids(shop, shop.notes, CREATED) == ["before", "after"]


def test_a_context_is_not_read_as_a_switch(shared_tc):
    shop = Dataset(shared_tc)
    file = shop.file(rules=[{"context": {"enabled": "Maybe"}}]).replace('"Maybe"', "Maybe")
    shop.apply(files={f"{shop.name}/dataset.yaml": file})
    shop.create(status="new")
    assert shop.wait_for(shop.subs, 1)[0]["body"]["context"] == {"enabled": "Maybe"}
