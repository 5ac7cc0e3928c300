"""What each operation of a bulk transaction does, on every location."""

import pytest

from support.bulk import COMPLETED, EVERY_TYPE, STARTED, Bulk
from support.product import wait_until
from support.snowflake_location import also_on_snowflake


@pytest.fixture
def shop(shared_tc, location):
    return Bulk(shared_tc, location=location)


@also_on_snowflake
def test_each_operation(shop):
    first = shop("POST", "/Order", {"id": "a", "status": "new", "total": 1}).ok(201)

    def after(operation, *rows):
        counts = shop.succeed(shop.action(operation, Order=rows))["counts"]
        return {name: count for name, count in counts.items() if count and name != "read"}, shop.orders()

    assert after("UPSERT", {"id": "a", "status": "paid"}, {"id": "A", "status": "new", "total": 2, "version": 9}) == (
        {"created": 1, "updated": 1},
        {"a": ("paid", None, 2), "A": ("new", 2, 1)},
    )
    changed, made = (shop("GET", f"/Order/{key}").ok() for key in "aA")
    assert changed["created"] == first["created"]
    assert changed["updated"] == made["created"] == made["updated"] != first["updated"]
    assert after("INSERT_IGNORE", {"id": "a", "status": "x"}, {"id": "c", "status": "new"}) == (
        {"created": 1},
        {"a": ("paid", None, 2), "A": ("new", 2, 1), "c": ("new", None, 1)},
    )
    assert after("PATCH", {"id": "a", "total": 7}, {"id": "A", "status": "sent"}, {"id": "z", "total": 0}) == (
        {"updated": 2},
        {"a": ("paid", 7, 3), "A": ("sent", 2, 2), "c": ("new", None, 1)},
    )
    assert after("DELETE", {"id": "A", "anything": 1}, {"id": "z"}) == (
        {"deleted": 1},
        {"a": ("paid", 7, 3), "c": ("new", None, 1)},
    )
    assert after("MERGE", {"id": "c", "status": "lost"}, {"id": "d", "status": "new"}) == (
        {"created": 1, "updated": 1, "deleted": 1},
        {"c": ("lost", None, 2), "d": ("new", None, 1)},
    )
    wait_until(lambda: shop.versioned_orders() == shop.orders())
    assert after("MERGE") == ({"deleted": 2}, {})
    wait_until(lambda: shop.versioned_orders() == {})


@also_on_snowflake
def test_rows_that_share_an_id_count_in_order(shop):
    rows = [{"id": key, "status": status} for key, status in ["a1", "b2", "a3", "a4"]]
    shop.succeed(shop.action("UPSERT", Order=rows))
    shop.succeed(shop.action("INSERT_IGNORE", Order=[{"id": "c", "status": status} for status in "56"]))
    assert shop.orders() == {"a": ("4", None, 1), "b": ("2", None, 1), "c": ("5", None, 1)}
    patches = [{"id": "a", "total": 1}, {"id": "a", "total": 2}, {"id": "b"}, {"id": "a", "status": "7"}]
    shop.succeed(shop.action("PATCH", Order=patches), shop.action("DELETE", Order=[{"id": "c"}] * 2))
    assert shop.orders() == {"a": ("7", 2, 2), "b": ("2", None, 2)}


def test_a_large_change_reaches_the_versioned_table(shop):
    rows = [{"id": f"{number * 7919 % 10_007}", "status": "new"} for number in range(10_007)]
    assert shop.succeed(shop.action("UPSERT", Order=rows))["counts"]["created"] == len(rows)
    wait_until(lambda: len(shop.versioned_orders()) == len(rows))
    assert shop.succeed(shop.action("MERGE", Order=rows[:1]))["counts"]["deleted"] == len(rows) - 1
    wait_until(lambda: shop.versioned_orders() == {"0": ("new", None, 2)})


@also_on_snowflake
def test_a_failure_changes_nothing_and_is_announced(shop):
    shop("POST", "/Order", {"id": "a", "status": "new"}).ok(201)
    good = shop.action("MERGE", Order=[{"id": "b", "status": "new"}], Customer=[{"id": "c"}])
    bad = shop.action("UPSERT", Order=[{"id": "d", "status": "new"}, {"id": "e", "status": "new", "total": 1.5}])
    report = shop.transact(good, bad, context={"job": 7})
    assert report["status"] == "FAILURE"
    assert all(part in report["error"]["message"] for part in ["Action 2", "Order/rows.json", "line 2", "'total'"])
    assert (shop.orders(), shop.objects("Customer")) == ({"a": ("new", None, 1)}, [])
    body = {"id": report["id"], "datasetId": shop.name, "context": {"job": 7}}
    assert shop.events() == [(STARTED, body), (COMPLETED, body | {"status": "FAILURE", "error": report["error"]})]


def test_a_refusal_by_the_database_undoes_earlier_actions_and_exports(shop):
    shop("POST", "/Order", {"id": "a", "status": "new", "total": 1}).ok(201)
    shop.dataset.sql('create unique index totals on "Order" (total)')
    export = shop.action("EXPORT")
    clash = shop.action("UPSERT", Order=[{"id": "b", "status": "new", "total": 1}])
    assert "Action 3, Order" in shop.failure(shop.action("UPSERT", Customer=[{"id": "c"}]), export, clash)
    assert shop.objects("Customer") == []
    assert list(shop.folder(export).rglob("*")) == list(shop.drop.rglob(".*")) == []


SAMPLES = [
    {"id": "007", "text": "", "whole": -(2**63), "real": 0.1 + 0.2, "flag": False, "bytes": "", "doc": "text"},
    {"id": " x;y ", "text": 'a,"b"\r\n\t\\N😀 ', "real": 1.234, "exact": "-0.000000000000000001", "bytes": "AP8K"},
    {"id": "dates", "day": "1999-12-31", "moment": "2026-01-30T12:00:00.000001Z", "doc": {"a": [1, None, "é"]}},
    {"id": "large", "real": 1e300, "exact": "99999999999999999999.999999999999999999", "flag": True, "text": "null"},
    {"id": "nulls"},
]


@also_on_snowflake
def test_an_export_loads_back_unchanged(shared_tc, location):
    shop = Bulk(shared_tc, {"Sample": EVERY_TYPE, "Empty": {"name": "string"}}, location)
    for sample in SAMPLES:
        shop("POST", "/Sample", sample).ok(201)

    def properties():
        return [{name: item[name] for name in ["id", *EVERY_TYPE]} for item in shop.objects("Sample")]

    before = properties()
    for form in ["JSON", "CSV", "PARQUET"]:
        export = shop.action("EXPORT", form)
        assert shop.succeed(export)["counts"]["exported"] == len(SAMPLES)
        shop.succeed(shop.action("MERGE", Sample=[], Empty=[{"id": "stray"}]))
        shop.succeed(export | {"operation": "MERGE"})
        assert (properties(), shop.objects("Empty")) == (before, []), form


@pytest.mark.parametrize("export_first", [True, False])
@also_on_snowflake
def test_an_export_sees_the_actions_before_it(shop, export_first):
    export, load = shop.action("EXPORT"), shop.action("UPSERT", Order=[{"id": "a", "status": "new"}])
    shop.succeed(*([export, load] if export_first else [load, export]))
    assert (shop.folder(export) / "Order/export.jsonl").read_text().count('"id"') == (0 if export_first else 1)
