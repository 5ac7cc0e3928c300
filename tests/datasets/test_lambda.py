"""The Lambda gateway, reached through a lone copy of the handler, as AWS would run it. No live AWS is used."""

import json
import random
import runpy
import shutil
import subprocess
import sys
from contextlib import closing
from decimal import Decimal
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from support.checkout import CHECKOUT
from support.endpoints import unique
from support.fault_proxy import FaultProxy, answer
from support.product import unused_port, wait_until

HANDLER = CHECKOUT / "python/tablecast/aws_lambda.py"
CONTEXT = SimpleNamespace(get_remaining_time_in_millis=lambda: 60_000)


@pytest.fixture
def invoke(api, monkeypatch):
    monkeypatch.setenv("TABLECAST_DATASET_URL", api.url + "/")
    monkeypatch.setenv("TABLECAST_TOKEN", api.token)
    handler = runpy.run_path(HANDLER)["handler"]
    return lambda operation, **fields: handler({"operation": operation} | fields, CONTEXT)


def data(answer):
    assert answer["status"] == {"code": 200}, answer
    return answer["payload"]["data"]


def test_the_handler_needs_only_the_standard_library(tmp_path):
    shutil.copy(HANDLER, tmp_path)
    subprocess.run([sys.executable, "-E", "-S", "-c", "from aws_lambda import handler"], cwd=tmp_path, check=True)


def test_an_objects_life(api, invoke):
    order = {"schema": "Order", "id": unique("née/"), "dataset": {"id": api.dataset.name}}
    made = data(invoke("create", **order, data={"status": "new", "total": 2**62 + 1}))
    assert data(invoke("get", **order)) == made
    assert data(invoke("update", **order, version=1, data={"status": "paid"}))["total"] == 2**62 + 1
    assert invoke("delete", **order, version=1)["status"]["code"] == 409
    assert data(invoke("delete", **order))["status"] == "paid"
    assert invoke("get", **order)["status"]["code"] == 404


def test_a_batch_and_a_listing(invoke):
    status = unique("s")
    actions = [{"operation": "create", "schema": "Order", "data": {"status": status, "total": n}} for n in range(3)]
    refused = invoke(
        "batch", actions={"good": actions[0], "bad": {"operation": "delete", "schema": "Order", "id": "x"}}
    )
    assert (refused["status"]["code"], refused["message"][:12]) == (404, "Action 'bad'")
    assert data(invoke("batch", actions={"one": actions[0]}))["one"]["total"] == 0
    assert [made["total"] for made in data(invoke("batch", actions=actions[1:]))] == [1, 2]
    asked = {"schema": "Order", "filter": f"status == '{status}'", "sort": "total:desc", "limit": 2}
    first = data(invoke("list", **asked))
    rest = data(invoke("list", **asked, nextToken=first["nextToken"]))
    assert ([item["total"] for item in first["items"] + rest["items"]], rest["nextToken"]) == ([2, 1, 0], None)


def test_no_answer_is_past_lambdas_limit_and_a_write_that_commits_succeeds(invoke):
    def answer_to(operation, **fields):
        given = invoke(operation, **fields)
        assert len(json.dumps(given)) <= 6 * 2**20
        return given

    mark, keys = random.Random(1).getrandbits(60), [unique() for _ in range(3)]
    for key in keys:
        data(answer_to("create", schema="Sample", id=key, data={"text": "a" * 2_500_000, "whole": mark}))
    actions = {key: {"operation": "update", "schema": "Sample", "id": key, "data": {"flag": True}} for key in keys}
    written = answer_to("batch", actions=actions | {"none": {"operation": "get", "schema": "Sample", "id": "none"}})
    assert (written["payload"]["truncated"], data(written).pop("none")) == (True, None)
    assert [(item["id"], item["version"], "text" in item) for item in data(written).values()] == [
        (key, 2, False) for key in keys
    ]
    reads = [{"operation": "get", "schema": "Sample", "id": key} for key in keys]
    assert answer_to("batch", actions=reads)["status"]["code"] == 413

    listed, page = [], {"nextToken": ""}
    while page["nextToken"] is not None:
        page = data(answer_to("list", schema="Sample", filter=f"whole == {mark}", nextToken=page["nextToken"]))
        listed += [(item["id"], item["flag"], len(item["text"])) for item in page["items"]]
    assert listed == [(key, True, 2_500_000) for key in sorted(keys)]


def test_a_decimal_that_lambda_may_have_rounded_is_refused(invoke):
    def create(exact):
        return invoke("create", schema="Sample", data={"exact": exact})

    assert "Send decimals as strings" in create(json.loads("12345678901234567.89"))["message"]
    for exact in ["12345678901234567.89", 19.99]:
        assert Decimal(data(create(exact))["exact"]) == Decimal(str(exact))


def test_a_proxys_error_is_no_refusal(api, invoke, monkeypatch):
    with closing(FaultProxy(urlsplit(api.url).port)) as proxy:
        proxy.on("_lambda", lambda sent: sent.pass_on() and answer(504, {"message": "Timed out"})(sent))
        monkeypatch.setenv("TABLECAST_DATASET_URL", proxy.url + api.path)
        with pytest.raises(ConnectionError, match="status 504"):
            invoke("create", schema="Order", id=unique(), data={"status": "new"})


def test_creating_a_transaction_starts_it(api, invoke):
    key = unique()
    api.dataset.tc.put(api.dataset.drop / "one/Order/rows.json", json.dumps({"id": key, "status": "bulk"}))
    action = {"operation": "UPSERT", "locationUri": (api.dataset.drop / "one").as_uri(), "format": "JSON"}
    started = data(invoke("create", schema="Transaction", data={"actions": [action], "context": {"by": "test"}}))
    wait_until(lambda: data(invoke("get", schema="Transaction", id=started["id"]))["status"] == "SUCCESS")
    assert api.has(key)


@pytest.mark.parametrize(
    ("event", "status", "cause"),
    [
        ({}, 400, "'operation' is required"),
        ({"operation": "upsert"}, 400, "not 'upsert'"),
        ({"operation": "get", "schema": "Order"}, 400, "'id' is required"),
        ({"operation": "get", "schema": "Order", "id": "a", "expand": ["x"]}, 400, "'expand' is not supported"),
        ({"operation": "list", "schema": "Order", "dataset": {"id": "other"}}, 400, "not 'other'"),
        ({"operation": "list", "schema": "Ordr"}, 404, "Did you mean 'Order'?"),
        ({"operation": "delete", "schema": "Transaction", "id": "a"}, 400, "'create' and 'get'"),
        ({"operation": "batch", "actions": [{"operation": "list"}]}, 400, "cannot hold a 'list'"),
    ],
)
def test_a_refusal_has_its_status_in_both_places(api, event, status, cause):
    reply = api("POST", "/_lambda", event)
    assert cause in reply.refusal(status)
    assert reply.json["status"] == {"code": status, "message": reply.json["message"]}


def test_a_wrong_token_is_a_refusal(invoke, monkeypatch):
    monkeypatch.setenv("TABLECAST_TOKEN", "wrong")
    assert invoke("list", schema="Order")["status"]["code"] == 401


def test_a_malformed_token_is_not_quoted(invoke, monkeypatch):
    monkeypatch.setenv("TABLECAST_TOKEN", "two\nlines")
    with pytest.raises(ValueError, match=r"^Set the variable TABLECAST_TOKEN to one line of ASCII text$"):
        invoke("list", schema="Order")


def test_no_answer_is_an_error_of_the_function(invoke, monkeypatch):
    monkeypatch.setenv("TABLECAST_DATASET_URL", f"http://127.0.0.1:{unused_port()}/data/default/shop")
    with pytest.raises(ConnectionError):
        invoke("list", schema="Order")
