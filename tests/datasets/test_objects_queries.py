"""Sorting and paging give, on every location, the answer of a plain model."""

import base64
import random
from datetime import datetime
from decimal import Decimal
from urllib.parse import urlencode

import pytest

from support.datasets import Dataset

LONG = "x" * 3_000  # Past what MySQL sorts by, and what a paging token holds.
FIELDS = {
    "text": ("string", ["", "a", "A", "a ", "a\t", "é", "z", "🙂", "\uffff", LONG + "b", LONG + "a"], str.encode),
    "count": ("integer", [-(2**63), -1, 0, 2**53, 2**53 + 1], int),
    "ratio": ("number", [-1.5, 0.0, 5e-324, 0.1, 0.30000000000000004, 0.3], float),
    "price": ("decimal(30,2)", ["-10", "-9.5", "0", "9.5", "10", "1" * 27 + ".01", "1" * 27 + ".02"], Decimal),
    "flag": ("boolean", [True, False], bool),
    "day": ("date", ["0001-01-01", "1969-12-31", "2026-01-30"], str),
    "at": ("datetime", ["1969-12-31T23:59:59.5Z", "2026-01-30T12:00Z", "2026-01-30T12:00:00.000001Z"], None),
    "blob": ("binary", ["", "AA==", "/w==", "AAA="], base64.b64decode),
}
FILTERS = {
    "": lambda _: True,
    "count > 9007199254740992": lambda item: item["count"] == 2**53 + 1,
    "text in ['a', 'é'] and ratio is not null": lambda item: item["text"] in ("a", "é") and item["ratio"] is not None,
    "price >= 9.5 && flag": lambda item: item["price"] is not None and Decimal(item["price"]) >= 9.5 and item["flag"],
    "id like '%7'": lambda item: item["id"].endswith("7"),
}


@pytest.fixture
def shop(shared_tc, location):
    properties = {name: type for name, (type, _, _) in FIELDS.items()}
    return Dataset(shared_tc, location).define({"Thing": properties | {"doc": "json"}})


def create_all(shop, objects):
    actions = [{"create": {"schema": "Thing", "data": data}} for data in objects]
    status, created = shop("POST", "/", {"batch": {"actions": actions}})
    assert status == 200, created
    return created


def page(shop, **parameters):
    return shop("GET", "/Thing?" + urlencode({name: value for name, value in parameters.items() if value}))


def all_pages(shop, **parameters):
    paging, items = None, []
    while True:
        status, body = page(shop, paging=paging, **parameters)
        assert status == 200, body
        items += body["items"]
        if not (paging := body["paging"]):
            return items
        assert len(body["items"]) == parameters["count"]


def in_order(items, keys):
    items = sorted(items, key=lambda item: item["id"].encode())
    for name, direction in reversed(keys):
        value = FIELDS[name][2] or datetime.fromisoformat
        items.sort(key=lambda item: () if item[name] is None else (value(item[name]),), reverse=direction == "desc")
    return items


def test_pages_follow_the_model(shop):
    chance = random.Random(5)
    objects = create_all(
        shop,
        [
            {"id": f"o{i}"} | {name: chance.choice([None, *values]) for name, (_, values, _) in FIELDS.items()}
            for i in range(90)
        ],
    )
    sorts = [[]] + [[(name, direction)] for name in FIELDS for direction in ("asc", "desc")]
    sorts += [[(name, chance.choice(["asc", "desc"])) for name in chance.sample([*FIELDS], 3)] for _ in range(15)]
    for number, keys in enumerate(sorts * 2):
        query = "" if number < len(sorts) else chance.choice([*FILTERS][1:])
        sort, count = ",".join(map(":".join, keys)), 3 if query else 13
        expected = in_order(filter(FILTERS[query], objects), keys)
        assert all_pages(shop, query=query, sort=sort, count=count) == expected, (query, sort)
    assert [item["id"] for item in all_pages(shop, sort="id:desc", count=40)] == sorted(
        (item["id"] for item in objects), reverse=True
    )


def test_writes_between_pages_move_no_other_object(shop):
    create_all(shop, [{"id": id, "count": 1} for id in "bcde"])
    first = page(shop, sort="count", count=2).body
    assert shop("DELETE", "/Thing/c").status == 204
    create_all(shop, [{"id": "a", "count": 1}])
    second = page(shop, sort="count", count=2, paging=first["paging"]).body
    assert ([item["id"] for item in second["items"]], second["paging"]) == (["d", "e"], None)


def test_a_bad_query_is_refused_with_its_cause(shared_tc):
    shop = Dataset(shared_tc).define({"Thing": {"text": "string", "doc": "json"}})
    create_all(shop, [{"id": id, "text": LONG + id} for id in "ab"])
    token = page(shop, count=1).body["paging"]
    for parameters, cause in [
        ({"sort": "txet"}, "Did you mean 'text'?"),
        ({"sort": "text:up"}, "field:desc"),
        ({"sort": "text,text:desc"}, "twice"),
        ({"sort": "doc"}, "JSON has no order"),
        ({"count": 1001}, "1000"),
        ({"paging": "nonsense"}, "paging token"),
        ({"paging": token[:-2]}, "paging token"),
        ({"paging": token, "sort": "text"}, "paging token"),
    ]:
        status, body = page(shop, **parameters)
        assert (status, cause in body["message"]) == (400, True), body

    token = page(shop, sort="text", count=1).body["paging"]
    shop("PATCH", "/Thing/a", {"text": "z"})
    assert page(shop, sort="text", paging=token).status == 409


def test_a_page_of_large_objects_is_cut_short(shared_tc):
    shop = Dataset(shared_tc).define({"Thing": {"text": "string"}}, rules=[{"operations": ["DELETE"]}])
    rows = ", ".join(f"('o{i}', hex(zeroblob(1900000)))" for i in range(10))
    shop.sql(f'insert into "Thing" (id, text) values {rows}')
    first = page(shop, count=10).body
    second = page(shop, count=10, paging=first["paging"]).body
    assert len(first["items"]) == 8
    assert [item["id"] for item in first["items"] + second["items"]] == [f"o{i}" for i in range(10)]
