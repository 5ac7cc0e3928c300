"""GraphQL's execution, limits and transport. Its validation is compared with graphql-js in test_graphql_clients.py."""

from decimal import Decimal
from urllib.parse import urlencode

import pytest

from support.data_api import DataApi
from support.endpoints import unique

NEVER = 'createOrder(id: "never", data: {status: "a"}) { id }'
STRICT = "application/graphql-response+json"


def test_an_objects_life(api):
    key = unique()
    create = "mutation($id: ID!, $data: OrderInput!) { createOrder(id: $id, data: $data) { id version } }"
    assert api.data(create, id=key, data={"status": "new", "total": 5}) == {"createOrder": {"id": key, "version": 1}}
    update = """mutation($id: ID!, $version: Int, $status: String = "paid", $total: Long, $mode: UpdateMode) {
        it: updateOrder(id: $id, version: $version, mode: $mode,
            data: {status: $status, total: $total}) { status total }
    }"""
    assert api.data(update, id=key, version=1)["it"] == {"status": "paid", "total": 5}
    assert api.data(update, id=key, total=None)["it"] == {"status": "paid", "total": None}
    assert api.data(update, id=key, total=str(2**63 - 1))["it"]["total"] == 2**63 - 1
    assert api.data(update, id=key, status="sent", mode="REPLACE")["it"] == {"status": "sent", "total": None}
    assert api.data("mutation($id: ID!) { deleteOrder(id: $id) { version } }", id=key) == {
        "deleteOrder": {"version": 5}
    }
    assert api.data("query($id: ID!) { getOrder(id: $id) { id } }", id=key) == {"getOrder": None}


def test_listing(api):
    status = unique("s")
    api.data(
        "mutation {"
        + "".join(f'm{n}: createOrder(data: {{status: "{status}", total: {n}}}) {{ id }}' for n in range(3))
        + "}"
    )
    query = """query($filter: String, $next: String) {
        listOrder(filter: $filter, sort: "total:desc", limit: 2, nextToken: $next) { items { total } nextToken } }"""
    first = api.data(query, filter=f"status == '{status}'")["listOrder"]
    assert first["items"] == [{"total": 2}, {"total": 1}]
    rest = api.data(query, filter=f"status == '{status}'", next=first["nextToken"])
    assert rest == {"listOrder": {"items": [{"total": 0}], "nextToken": None}}


def test_every_scalar_goes_both_ways(api):
    fields = "{ text whole real exact flag day moment bytes doc }"
    literal = """{text: "é", whole: -9223372036854775808, real: 1.5, exact: 12345678901234567890.123456789012345678,
        flag: true, day: "2026-01-30", moment: "2026-01-30T17:34:56.25Z", bytes: "AP8=", doc: {a: [1, $n, null]}}"""
    made = api.data(f"mutation($n: String) {{ createSample(data: {literal}) {fields} }}", n="x")
    assert made["createSample"] == {
        "text": "é",
        "whole": -(2**63),
        "real": Decimal("1.5"),
        "exact": "12345678901234567890.123456789012345678",
        "flag": True,
        "day": "2026-01-30",
        "moment": "2026-01-30T17:34:56.250Z",
        "bytes": "AP8=",
        "doc": {"a": [1, "x", None]},
    }
    again = f"mutation($data: SampleInput!) {{ createSample(data: $data) {fields} }}"
    assert api.data(again, data=made["createSample"] | {"real": 1.5}) == made
    assert api.data(again, data={"exact": 10**19 * 5 + 1})["createSample"]["exact"][:21] == "50000000000000000001."
    assert "cannot be held exactly" in api.graphql(again, data={"doc": [2**70]}).ok()["errors"][0]["message"]


@pytest.mark.parametrize(
    ("literal", "value"),
    [
        (r'"\"\\\/\b\f\n\r\t\u00e9\uD83D\uDE42\u{1F642}"', '"\\/\b\f\n\r\té🙂🙂'),
        ('"""\r\n    one\r\n      \\n two \\"""\r\n\r\n    three\n  """', 'one\n  \\n two """\n\nthree'),
        ('"""  first\n   second"""', "  first\nsecond"),
        ('""""""', ""),
    ],
)
def test_strings(api, literal, value):
    assert (
        api.data(f"mutation {{ createSample(data: {{text: {literal}}}) {{ text }} }}")["createSample"]["text"] == value
    )


def test_fragments_aliases_and_directives_keep_the_order_asked(api):
    api("PUT", "/Order/7", {"status": "new", "total": 1}).ok()
    document = """
        query Other { __typename }
        query Chosen($no: Boolean!) {
          getOrder(id: 7) { total @include(if: $no) ...Parts kind: __typename }
          getOrder(id: 7) { ... @skip(if: $no) { total } ... on Order @skip(if: true) { version } id }
        }
        fragment Parts on Order { state: status id }"""
    reply = api("POST", "/_graphql", {"query": document, "operationName": "Chosen", "variables": {"no": False}})
    assert reply.text == '{"data":{"getOrder":{"state":"new","id":"7","kind":"Order","total":1}}}'
    assert "operationName" in api.graphql(document).refusal(400)


def test_mutations_run_in_order_and_fail_apart(api):
    reply = api.graphql(
        """mutation($id: ID!) {
          a: createOrder(id: $id, data: {status: "a"}) { version }
          b: updateOrder(id: $id, version: 9, data: {}) { version }
          c: updateOrder(id: $id, version: 1, data: {total: 1}) { version }
        }""",
        id=unique(),
    ).ok()
    assert reply["data"] == {"a": {"version": 1}, "b": None, "c": {"version": 2}}
    [error] = reply["errors"]
    assert error.pop("message")
    assert error == {"locations": [{"line": 3, "column": 11}], "extensions": {"code": "conflict"}, "path": ["b"]}


def test_a_null_spreads_to_the_nearest_optional_field(api):
    api("PUT", "/Order/worn", {"status": "worn"}).ok()
    api.dataset.sql(f"""update "Order" set version = {2**31} where id = 'worn'""")
    reply = api.graphql("""{ listOrder(filter: "id == 'worn'") { items { id v: version } } __typename }""").ok()
    assert reply["data"] == {"listOrder": None, "__typename": "Query"}
    assert [error["path"] for error in reply["errors"]] == [["listOrder", "items", 0, "v"]]


@pytest.mark.parametrize(
    ("query", "variables", "message", "place"),
    [
        ('{\r\n  getOrder(id: "é🙂") { statsu } }', {}, "Order has no field 'statsu'. Did you mean 'status'?", (2, 24)),
        ("# note\n{ getOrder(id: 1) { id }", {}, "Syntax error: expected a name, but the document ends", (2, 25)),
        ("{ getOrder { id } }", {}, "getOrder needs 'id', of type ID!", (1, 3)),
        (
            "query($id: String!) { getOrder(id: $id) { id } }",
            {},
            "The variable $id is declared as String!, but used where ID! is expected",
            (1, 7),
        ),
        (
            "mutation($d: OrderInput!) { createOrder(data: $d) { id } }",
            {"d": {"total": 1.5}},
            "The variable $d: 'total': Expected a value of type Long, not 1.5",
            (1, 10),
        ),
        ("subscription { order }", {}, "GraphQL subscriptions are not supported. Read a topic instead", (1, 1)),
    ],
)
def test_errors_say_what_and_where(api, query, variables, message, place):
    reply = api.graphql(query, **variables)
    assert reply.refusal(400) == message
    assert tuple(reply.json["errors"][0]["locations"][0].values()) == place
    assert "data" not in reply.json


def doubling(levels):
    steps = "".join(f"fragment F{n} on Mutation {{ ...F{n + 1} ...F{n + 1} }}" for n in range(levels))
    return f"mutation {{ ...F0 }} {steps} fragment F{levels} on Mutation {{ {NEVER} }}"


def chain(links):
    steps = "".join(f"fragment F{n} on Mutation {{ ...F{n + 1} }}" for n in range(links))
    return f"mutation {{ ...F0 }} {steps} fragment F{links} on Mutation {{ {NEVER} }}"


def repeated(field, times):
    return " ".join(f"f{n}: {field}" for n in range(times))


TOO_LARGE = {
    "256 KiB": f"mutation {{ {NEVER} }}" + " " * 262_144,
    "Selections may be nested 32": "mutation" + "{ ... " * 20_000,
    "be nested 32 levels": chain(3000),
    "A value may be nested 100": "{ a(b: " + "[" * 100_000,
    "A type may be nested 32": "query($a: " + "[" * 100_000,
    "10000 fields": doubling(28),
    "1000 fields at its top level": f"mutation {{ {repeated(NEVER, 1001)} }}",
    "Introspection may nest": "{ __schema { types { fields { type { fields { type { fields { name } } } } } } } }",
    "255 characters": f"mutation {{ {'a' * 256}: {NEVER} }}",
    "counting each use": f"mutation($big: JSON) {{ {NEVER} {repeated('createSample(data: {doc: $big}) { id }', 40)} }}",
}


@pytest.mark.parametrize("cause", TOO_LARGE)
def test_limits_refuse_and_change_nothing(api, cause):
    body = {"query": TOO_LARGE[cause], "variables": {"big": "x" * (1 << 20)}}
    assert cause in api("POST", "/_graphql", body, {"Accept": "application/json"}).refusal(413)
    assert not api.has("never")


def test_a_reply_is_bounded_and_does_not_hide_a_change(api):
    api("PUT", "/Sample/big", {"text": "x" * (1 << 20)}).ok()
    fields = repeated("text", 70)
    assert "64 MiB" in api.graphql(f'{{ getSample(id: "big") {{ {fields} }} }}').refusal(413)
    reply = api.graphql(f'mutation {{ deleteSample(id: "big") {{ {fields} }} }}').ok()
    assert reply["data"] == {"deleteSample": None}
    assert reply["errors"][0]["message"].startswith("The change was made")
    assert not api.has("big", "Sample")


@pytest.mark.parametrize(
    ("accept", "status", "media_type", "fields"),
    [
        ("*/*", 400, "application/json", ["errors", "code", "message"]),
        ("application/json", 200, "application/json", ["errors"]),
        (f"application/json, {STRICT}", 400, STRICT, ["errors"]),
        (f"application/json, {STRICT};q=0.5", 200, "application/json", ["errors"]),
        ("text/html", 406, "application/json", ["errors", "code", "message"]),
    ],
)
def test_the_status_of_an_invalid_document_follows_the_media_type(api, accept, status, media_type, fields):
    reply = api("POST", "/_graphql", {"query": "{ nothing }"}, {"Accept": accept})
    assert (reply.status, reply.headers.get_content_type(), list(reply.json)) == (status, media_type, fields)
    assert reply.json["errors"][0]["extensions"] == {"code": "invalid"}


def test_get_reads_but_never_writes(api):
    asked = {"query": "query($n: String!) { __type(name: $n) { kind } }", "variables": '{"n": "Order"}'}
    assert api("GET", "/_graphql?" + urlencode(asked)).ok() == {"data": {"__type": {"kind": "OBJECT"}}}
    reply = api("GET", "/_graphql?" + urlencode({"query": f"mutation {{ {NEVER} }}"}))
    assert (reply.status, reply.headers["Allow"]) == (405, "POST")
    assert not api.has("never")


def test_a_body_that_is_no_request(api):
    assert "Did you mean 'variables'?" in api("POST", "/_graphql", {"query": "{a}", "variable": {}}).refusal(400)
    assert "Malformed JSON" in api("POST", "/_graphql", "{ __typename }").refusal(400)
    api("POST", "/_graphql", "{ __typename }", {"Content-Type": "application/graphql"}).refusal(415)


def test_the_types_follow_the_definition(shared_tc):
    api = DataApi(shared_tc, {"Note": {"title": "string"}})
    query = "{ listNote { items { body } } }"
    api.graphql(query).refusal(400)
    api.dataset.define({"Note": {"title": "string", "body": "string"}})
    assert api.data(query) == {"listNote": {"items": []}}
