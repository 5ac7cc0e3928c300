"""Single objects on every location: values, validation, versions, and writes that share a commit."""

import base64
import random
import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from support.datasets import Dataset
from support.snowflake_location import also_on_snowflake

EVERY_TYPE = {
    "text": "string",
    "count": "integer",
    "ratio": "number",
    "price": "decimal(38,10)",
    "flag": "boolean",
    "day": "date",
    "at": "datetime",
    "blob": "binary",
    "doc": "json",
}
SCHEMAS = {"Thing": EVERY_TYPE, "Order": {"status": "string!", "total": "integer"}}

KEPT = {
    "text": ["", " padded ", 'it\'s \\ "quoted" ? %s \t\r\n\x1a', "🙂 ñ \ufffd", "NULL", "007", "é" * 70_000],
    "count": [0, -(2**63), 2**63 - 1],
    "ratio": [0.1, 5e-324, -2.2250738585072014e-308, 1.7976931348623157e308, 1 / 3, 1e22, 3.0],
    "price": ["0.0000000000", "-0.0000000001", "9" * 28 + "." + "9" * 10, "-" + "9" * 28 + "." + "9" * 10],
    "flag": [True, False],
    "day": ["0001-01-01", "0300-03-01", "1582-10-10", "2024-02-29", "9999-12-31"],
    "at": ["0001-01-01T00:00:00Z", "1969-12-31T23:59:59.999999Z", "2026-03-08T02:30:00.250Z", "9999-12-31T23:59:59Z"],
    "blob": ["", base64.b64encode(bytes(range(256))).decode()],
    "doc": [{"b": 1, "a": [None, 0.1, 2**64 - 1, "\0"]}, "text", 5, [], False],
}
RESPELLED = [
    ("price", 12.5, "12.5000000000"),
    ("price", "-0", "0.0000000000"),
    ("count", 5.0, 5),
    ("ratio", -0.0, 0.0),
    ("at", "2026-01-30 12:00+05:30", "2026-01-30T06:30:00Z"),
    ("at", "2026-01-30", "2026-01-30T00:00:00Z"),
]
REFUSED = {
    "text": [5, True, ["a"], "a\0b"],
    "count": ["5", 1.5, 2**63, True],
    "ratio": ["1.5", "NaN"],
    "price": ["0.00000000001", "1" + "0" * 28, "1e3", "", "abc", True],
    "flag": [1, "true"],
    "day": ["2026-02-30", "0000-01-01", "2026-01-30T12:00:00Z", 20260130],
    "at": ["2026-01-30T24:00:00Z", "2026-01-30T12:00:00.0000001Z", "9999-12-31T23:00:00-05:00", "noon"],
    "blob": ["not base64!", 5],
    "id": ["", "x" * 256, "é" * 128, 5],
    "txet": ["a"],
}


@pytest.fixture
def shop(shared_tc, location):
    return Dataset(shared_tc, location).define(SCHEMAS)


def test_every_value_comes_back_exactly_from_the_table_and_the_outbox(shop):
    cases = [(name, value, value) for name, values in KEPT.items() for value in values] + RESPELLED
    written = []
    for name, given, expected in cases:
        created = shop.create("Thing", **{name: given})
        assert repr(created[name]) == repr(expected)
        assert repr(shop("GET", f"/Thing/{created['id']}").body) == repr(created)
        written.append(created)
    assert [repr(event["body"]["after"]) for event in shop.wait_for(shop.subs, len(cases))] == [*map(repr, written)]
    shop.capture()
    table = shop.table("Thing")
    for created in written:
        for name in ("text", "count", "ratio", "price", "flag", "day", "at"):
            assert table[created["id"]][name] == created[name]


def test_a_bad_value_is_refused_by_its_name(shop):
    for name, values in REFUSED.items():
        for value in values:
            status, body = shop("POST", "/Thing", {name: value})
            assert (status, f"'{name}'" in body["message"]) == (400, True), (value, body)
    assert "Did you mean 'text'?" in shop("POST", "/Thing", {"txet": "a"}).body["message"]
    assert shop("POST", "/Order", {"total": 1}).body["message"] == "'status' is required"
    assert shop("GET", "/Thing").body["items"] == shop("GET", "/Order").body["items"] == []


def test_an_object_has_a_largest_size(shop):
    half = "\\" * (2 << 20)
    shop.create("Thing", id="large", text=half)
    assert shop("PATCH", "/Thing/large", {"doc": half}).status == 413
    assert shop("PATCH", "/Thing/large", {"text": half + half[1000:]}).body["version"] == 2


@also_on_snowflake
def test_ids_compare_by_their_bytes(shop):
    ids = ["a", "A", "a ", "á", "ss", "ß", "x" * 255, "?", "%", "a'b"]
    for number, id in enumerate(ids):
        shop.create(id=id, status="new", total=number)
    assert [shop("GET", f"/Order/{quote(id)}").body["total"] for id in ids] == list(range(len(ids)))
    assert [item["id"] for item in shop("GET", "/Order").body["items"]] == sorted(ids, key=str.encode)
    assert uuid.UUID(shop.create(status="new")["id"]).variant == uuid.RFC_4122


@also_on_snowflake
def test_versions_guard_each_kind_of_write(shop):
    first = shop.create(id="o", status="new", total=1)
    assert shop("POST", "/Order", {"id": "o", "status": "again"}).status == 409
    second = shop("PUT", "/Order/o?version=1", first | {"status": "paid"}).body
    assert (second["version"], second["created"], second["total"]) == (2, first["created"], 1)
    for method in ("PUT", "PATCH", "DELETE"):
        status, body = shop(method, "/Order/o?version=1", None if method == "DELETE" else {"status": "stale"})
        assert (status, body["message"]) == (409, 'Order "o" is at version 2, not 1')
    assert shop("PUT", "/Order/o", {"id": "other", "status": "x"}).status == 400
    assert shop("PATCH", "/Order/o", {"status": None}).status == 400
    assert shop("PATCH", "/Order/o", {"total": None}).body["status"] == "paid"
    assert shop("PUT", "/Order/absent?version=1", {"status": "x"}).status == 409
    assert shop("PATCH", "/Order/absent", {}).status == 404
    assert shop("DELETE", "/Order/o?version=3").status == 204
    assert shop("GET", "/Order/o").status == 404


@also_on_snowflake
def test_a_batch_sees_its_own_writes_and_fails_whole(shop):
    def batch(*actions):
        return shop("POST", "/", {"batch": {"actions": {f"step{i}": action for i, action in enumerate(actions)}}})

    order = {"schema": "Order", "id": "o"}
    create, update = {"create": order | {"data": {"status": "a"}}}, {"update": order | {"data": {"total": 1}}}
    status, body = batch(create, update, create)
    assert (status, "step2" in body["message"]) == (409, True)
    assert shop("GET", "/Order/o").status == 404
    results = batch(create, update, {"delete": order}, {"read": order}, create).body
    assert [result and result["version"] for result in results.values()] == [1, 2, 2, None, 1]
    operations = [event["body"]["operation"] for event in shop.wait_for(shop.subs, 4)]
    assert operations == ["CREATE", "UPDATE", "DELETE", "CREATE"]


def test_no_increment_is_lost_among_clients_and_direct_sql(shop):
    shop.create(id="n", status="counter", total=0)
    database = shop.database

    def increment(number):
        if number % 4 == 0:
            return database(f"update {database.quote('Order')} set total = total + 1")
        while True:
            seen = shop("GET", "/Order/n").body
            status, body = shop("PATCH", f"/Order/n?version={seen['version']}", {"total": seen["total"] + 1})
            assert status in (200, 409), body
            if status == 200:
                return None

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(increment, range(60)))
    final = shop("GET", "/Order/n").body
    assert (final["total"], final["version"]) == (60, 61)


def test_a_write_that_the_database_refuses_fails_alone(shop):
    shop.sql('create unique index one_total on "Order" (total)')
    totals = random.Random(1).choices(range(40), k=120)
    with ThreadPoolExecutor(16) as pool:
        statuses = list(pool.map(lambda total: shop("POST", "/Order", {"status": "x", "total": total}).status, totals))
    assert (statuses.count(201), statuses.count(409)) == (len(set(totals)), len(totals) - len(set(totals)))
    shop.capture()
    assert sorted(event["body"]["after"]["total"] for event in shop.events(shop.subs)) == sorted(set(totals))
