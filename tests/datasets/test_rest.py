"""The REST routes: what they make of HTTP and JSON. The rules of objects themselves are tested with their locations."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal
from threading import Barrier
from urllib.parse import quote, urlencode

import pytest

from support.endpoints import unique
from support.product import wait_until

MEBIBYTE = 1 << 20


def test_an_objects_life(api):
    made = api("POST", "/Order", {"status": "new", "total": 5})
    path = "/Order/" + made.ok(201)["id"]
    assert made.headers["Location"] == api.path + path
    assert api("GET", path).ok() == made.json
    assert "conflict" in api("POST", "/Order", {"id": made.json["id"], "status": "new"}).text
    assert api("PATCH", path + "?version=1", {"status": "paid"}).ok()["total"] == 5
    for method, body in [("PATCH", {}), ("PUT", {"status": "late"}), ("DELETE", None)]:
        api(method, path + "?version=1", body).refusal(409)
    replaced = api("PUT", path, {"status": "sent"}).ok()
    assert (replaced["total"], replaced["version"]) == (None, 3)
    assert api("DELETE", path + "?version=3").ok(204) is None
    for method, body in [("GET", None), ("PATCH", {}), ("DELETE", None)]:
        assert made.json["id"] in api(method, path, body).refusal(404)


@pytest.mark.parametrize("key", ["a/b", "100%", "%2F", "a b+c", "née 🙂", "what?#", "two\nlines", "..", "_graphql"])
def test_an_id_may_hold_anything(api, key):
    made = api("POST", "/Order", {"id": key, "status": "new"})
    path = "/Order/" + quote(key, safe="")
    assert made.headers["Location"] == api.path + path
    assert api("PATCH", path, {"total": 1}).ok()["id"] == key


def test_listing(api):
    status = unique("s")
    for total in range(5):
        api("POST", "/Order", {"status": status, "total": total}).ok(201)
    asked = {"query": f"status == '{status}' && total > 0", "sort": "status, total:desc", "count": 3}
    first = api("GET", "/Order?" + urlencode(asked)).ok()
    rest = api("GET", "/Order?" + urlencode(asked | {"paging": first["paging"]})).ok()
    assert [item["total"] for item in first["items"] + rest["items"]] == [4, 3, 2, 1]
    assert rest["paging"] is None
    assert api("POST", "/", {"query": {"schema": "Order"} | asked}).ok()["items"] == first["items"]


def test_structured_requests(api):
    target = {"schema": "Order", "id": unique()}

    def update(**fields):
        return api("POST", "", {"update": target | fields})

    update(data={"status": "a"}).refusal(404)
    assert update(data={"status": "a", "total": 1}, mode="create").ok()["version"] == 1
    assert update(data={"status": "b"}).ok()["total"] == 1
    assert update(data={"status": "c"}, mode="MERGE", version=2).ok()["total"] == 1
    assert update(data={"status": "d"}, mode="Replace").ok()["total"] is None
    api("POST", "/", {"create": target | {"data": {"status": "e"}}}).refusal(409)
    assert api("POST", "/", {"read": target}).ok()["status"] == "d"
    assert api("POST", "/", {"delete": target | {"version": 4}}).ok()["status"] == "d"
    api("POST", "/", {"read": target}).refusal(404)


def test_a_batch_answers_by_name_and_is_atomic(api):
    one, other = ({"schema": "Order", "id": unique()} for _ in range(2))
    actions = {
        "z": {"create": one | {"data": {"status": "new"}}},
        "a": {"update": one | {"data": {"total": 2}, "version": 7}},
        "missing": {"read": other},
    }
    assert "Action 'a'" in api("POST", "/", {"batch": {"actions": actions}}).refusal(409)
    assert not api.has(one["id"])
    actions["a"]["update"]["version"] = 1
    results = api("POST", "/", {"batch": {"actions": actions}}).ok()
    assert [(name, found and found["version"]) for name, found in results.items()] == [
        ("z", 1),
        ("a", 2),
        ("missing", None),
    ]


@pytest.mark.parametrize(
    ("field", "sent", "stored"),
    [
        ("exact", "2418474.1033662776", "2418474.103366277600000000"),
        ("exact", "12345678901234567890.123456789012345678", "12345678901234567890.123456789012345678"),
        ("exact", "99999999999999999999", "99999999999999999999.000000000000000000"),
        ("exact", "-1.5e-7", "-0.000000150000000000"),
        ("exact", "1.2345678901234567891E+19", "12345678901234567891.000000000000000000"),
        ("whole", "9223372036854775807", 2**63 - 1),
        ("whole", "-9223372036854775808", -(2**63)),
        ("real", "1234567890123456800", Decimal("1234567890123456800")),
        ("real", "0.10000000000000001", Decimal("0.1")),
        ("doc", '{"n": [18446744073709551615, 0.1, 1e300]}', {"n": [2**64 - 1, Decimal("0.1"), Decimal("1e300")]}),
    ],
)
def test_numbers_arrive_exactly(api, field, sent, stored):
    made = api("POST", "/Sample", f'{{"{field}": {sent}}}').ok(201)
    assert api("GET", f"/Sample/{made['id']}").ok()[field] == stored


@pytest.mark.parametrize(
    ("field", "sent"),
    [
        ("exact", "0.1000000000000000001"),
        ("exact", "1e-999999999999"),
        ("whole", "9223372036854775808"),
        ("whole", "-9223372036854775809"),
        ("whole", "1.0000000000000000001"),
        ("whole", "9007199254740993.0"),
        ("real", "18446744073709551617"),
        ("real", "9007199254740993"),
        ("real", "1e-400"),
        ("text", "18446744073709551617"),
        ("doc", '{"n": [18446744073709551617]}'),
        ("doc", "0.1234567890123456789"),
    ],
)
def test_a_number_that_would_change_is_refused(api, field, sent):
    assert field in api("POST", "/Sample", f'{{"{field}": {sent}}}').refusal(400)


def creation(**fields):
    return {"create": {"schema": "Order", "id": "never", "data": {"status": "new"}} | fields}


def batch(**actions):
    return {"batch": {"actions": actions}}


REFUSALS = [
    ("POST /Order", '{"id": "never", "status": ', 400, "Malformed JSON at byte"),
    ("POST /Order", '{"id": "never", "status": "a"} {}', 400, "Malformed JSON at byte"),
    ("POST /Order", b'{"id": "never", "status": "a"}\0x', 400, "not UTF-8"),
    ("POST /Order", b'{"id": "never", "status": "\xe9"}', 400, "not UTF-8"),
    ("POST /Order", '{"id": "never", "status": "a"}'.encode("utf-16"), 400, "not UTF-8"),
    ("POST /Order", '{"id": "never", "status": "\\ud800"}', 400, "Malformed JSON"),
    ("POST /Order", '{"id": "never", "status": "a", "st\\u0061tus": "b"}', 400, "'status' appears twice"),
    ("POST /Order", '{"id": "never", "status": "a", "total": 1e999}', 400, "out of range"),
    ("POST /Order", "", 400, "empty"),
    ("POST /Order", [], 400, "Expected an object"),
    ("POST /Order", "[" * 101, 413, "nested over 100"),
    ("POST /Order", {"id": "never", "status": 1}, 400, "status"),
    ("POST /Order", {"id": "never", "status": "a", "totl": 1}, 400, "totl"),
    ("POST /Order", {f"k{number}": 0 for number in range(200_000)}, 400, "k0"),
    ("POST /Ordr", {"id": "never"}, 404, "Did you mean 'Order'?"),
    ("PUT /Order/never?versoin=1", {"status": "a"}, 400, "Did you mean 'version'?"),
    ("PUT /Order/never?version=", {"status": "a"}, 400, "'version' is empty"),
    ("PUT /Order/never?version=1&version=2", {"status": "a"}, 400, "more than once"),
    ("PUT /Order/never?version=one", {"status": "a"}, 400, "whole number"),
    ("PUT /Order/%FF", {"status": "a"}, 400, "not UTF-8"),
    ("DELETE /Order/never", {"version": 1}, 400, "'version' is not supported"),
    ("DELETE /Order/", None, 404, "no route"),
    ("GET /Order?query=" + "x" * 9000, None, 414, "A URL may hold"),
    ("POST /", {}, 400, "exactly one"),
    ("POST /", creation() | {"read": {}}, 400, "exactly one"),
    ("POST /", {"craete": {}}, 400, "Did you mean 'create'?"),
    ("POST /", {"create": 1}, 400, "'create' must be an object"),
    ("POST /", creation(version=1), 400, "'version' is not supported"),
    ("POST /", creation(data=None), 400, "'data' is required"),
    ("POST /", {"update": creation(mode="upsert")["create"]}, 400, "MERGE, REPLACE or CREATE"),
    ("POST /", {"update": creation(version=2**70)["create"]}, 400, str(2**70)),
    ("POST /", {"batch": {}}, 400, "'actions' must be"),
    ("POST /", batch(a=creation(), b={"query": {"schema": "Order"}}), 400, "Action 'b': A batch cannot hold"),
    ("POST /", batch(**{f"a{number}": creation() for number in range(1001)}), 413, "1000 actions"),
    ("POST /_transactions", {"actions": [], "contxt": 1}, 400, "contxt"),
    ("GET /_transactions/none", None, 404, "none"),
]


@pytest.mark.parametrize(("route", "body", "status", "cause"), REFUSALS, ids=[case[-1] for case in REFUSALS])
def test_bad_input_is_named_and_changes_nothing(api, route, body, status, cause):
    assert cause in api(*route.split(), body).refusal(status)
    assert not api.has("never")


def test_a_byte_order_mark_and_a_range_are_passed_over(api):
    assert api("POST", "/Order", '\ufeff{"status": "a"}\r\n', {"Range": "bytes=9000-"}).ok(201)["status"] == "a"


@pytest.mark.parametrize("expecting", [{}, {"Expect": "100-continue"}])
def test_a_large_body_is_refused_before_it_is_sent(api, expecting):
    reply = api("POST", "/Order", headers={"Content-Length": str(16 * MEBIBYTE + 1)} | expecting)
    assert reply.refusal(413) == "A request may hold 16 MiB"


def test_a_large_body_in_chunks_is_refused(api):
    assert api("POST", "/Order", iter([b" " * (16 * MEBIBYTE + 1)])).refusal(413) == "A request may hold 16 MiB"


def test_a_token_is_needed(api):
    api("POST", "/Order", {"id": "never", "status": "a"}, {"Authorization": "Bearer wrong"}).refusal(401)
    assert not api.has("never")


def test_a_connection_outlasts_many_requests_and_their_errors(api):
    with closing(api.connect()) as connection:
        connection.connect()
        first = connection.sock
        for _ in range(300):
            api.send(connection, "GET", "/Order/never").refusal(404)
        assert connection.sock is first


def test_clients_that_connect_together_are_all_served_at_once(api):
    everyone = Barrier(64)

    def write(total):
        with closing(api.connect()) as connection:
            connection.connect()
            first = connection.sock
            for _ in range(2):
                everyone.wait(60)
                assert api.send(connection, "POST", "/Order", {"status": "a", "total": total}).ok(201)["total"] == total
            return connection.sock is first

    with ThreadPoolExecutor(64) as pool:
        assert all(pool.map(write, range(64)))


def test_a_transaction(api):
    key = unique()
    api.dataset.tc.put(api.dataset.drop / "rest/Order/rows.json", json.dumps({"id": key, "status": "bulk"}))
    action = {"operation": "UPSERT", "locationUri": (api.dataset.drop / "rest").as_uri(), "format": "JSON"}
    started = api("POST", "/_transactions", {"actions": [action]})
    path = "/_transactions/" + started.ok(202)["id"]
    assert started.headers["Location"] == api.path + path
    wait_until(lambda: api("GET", path).ok()["status"] == "SUCCESS")
    assert api.has(key)
