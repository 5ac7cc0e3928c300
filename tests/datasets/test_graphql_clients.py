"""graphql-js and graphql-http, as outside judges of our GraphQL."""

import fcntl
import hashlib
import json
import os
import random
import re
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from support.data_api import DataApi

CLIENTS = Path(__file__).parent / "graphql_clients"


@pytest.fixture(scope="module")
def node():
    """Installs the pinned packages once, in the cache that ./dev keeps."""
    manifest = (CLIENTS / "package.json").read_bytes()
    folder = Path(os.environ["NODE_PACKAGES"]) / hashlib.sha256(manifest).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            (folder / "package.json").write_bytes(manifest)
            subprocess.run(["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=folder, check=True)
            (folder / "installed").touch()

    def run(task, api, **fields):
        request = json.dumps({"task": task, "url": f"{api.url}/_graphql", "token": api.token} | fields)
        environment = os.environ | {"NODE_PATH": str(folder / "node_modules")}
        command = ["node", CLIENTS / "clients.cjs"]
        return json.loads(subprocess.check_output(command, input=request, env=environment, text=True, timeout=180))

    return run


def corpus():
    """Each line is a document, and after "=>" any variables."""
    lines = (line.partition(" => ") for line in (CLIENTS / "documents.txt").read_text().splitlines())
    return [{"query": query, "variables": json.loads(variables or "{}")} for query, _, variables in lines]


def assert_agreement(api, node, requests):
    """Returns how many were valid."""
    answers = node("answer", api, requests=requests)
    disagreements = []
    with closing(api.connect()) as connection:
        for request, theirs in zip(requests, answers, strict=True):
            ours = api.send(connection, "POST", "/_graphql", request)
            agrees = ours.status in ((200,) if theirs["isValid"] else (400, 413))
            if agrees and theirs["isValid"] and not re.search("Order[ ({]|Sample[ ({]", request["query"]):
                agrees = ours.json["data"] == theirs["data"]  # It reads no objects.
            if not agrees:
                disagreements.append((request, theirs, ours.text))
    assert disagreements == []
    return sum(answer["isValid"] for answer in answers)


def test_graphql_js_builds_a_client_schema(api, node):
    schema = re.sub(r"\s+", " ", re.sub(r'(?s)""".*?"""', "", node("print", api)))
    for part in [
        "type Order { id: ID! status: String! total: Long version: Int! created: DateTime! updated: DateTime! }",
        "input OrderInput { id: ID status: String total: Long }",
        "type OrderPage { items: [Order!]! nextToken: String }",
        "getOrder(id: ID!): Order",
        "listOrder( filter: String sort: [String!] limit: Int nextToken: String ): OrderPage",
        "updateOrder( id: ID! version: Int data: OrderInput! mode: UpdateMode = MERGE ): Order",
    ]:
        assert part in schema


def test_graphql_js_agrees_on_each_rule(api, node):
    assert assert_agreement(api, node, corpus()) > 30


def test_graphql_js_agrees_on_damaged_documents(api, node):
    choose = random.Random(5)
    # To graphql-js, the custom scalars of a client schema take any value.
    requests = [request for request in corpus() if not re.search(r"doc|total|\\", request["query"])]
    answers = node("answer", api, requests=requests)
    valid = [request for request, answer in zip(requests, answers, strict=True) if answer["isValid"]]
    token = re.compile(r'"[^"]*"|\.\.\.|\$?\w+|\S')
    words = [word for request in requests for word in token.findall(request["query"])]
    damaged = []
    for request in choose.choices(valid, k=3000):
        tokens = token.findall(request["query"])
        at = choose.randrange(len(tokens))
        tokens[at : at + choose.randrange(3)] = choose.sample(choose.choice([words, tokens]), choose.randrange(3))
        damaged.append(request | {"query": " ".join(tokens)})
    assert 100 < assert_agreement(api, node, damaged) < 2000


def test_the_graphql_http_audit(api, node):
    results = node("audit", api)
    assert sum(result["name"].startswith("MUST") for result in results) > 10
    assert [result["name"] for result in results if result["status"] != "ok"] == []


def test_names_that_graphql_has_a_use_for(shared_tc, node):
    names = ["Query", "Query_", "String", "Subscription", "Page", "PageInput", "PagePage"]
    api = DataApi(shared_tc, {name: {"__typename": "string", "x__typename": "string"} for name in names} | {"Bare": {}})
    types = re.findall(r"^type (\w+)", node("print", api), re.MULTILINE)
    assert {"Query", "Query_", "Query__", "String_", "Subscription_", "PagePage", "PagePage_"} < set(types)
    for name in names:
        mutation = (
            f'mutation {{ it: create{name}(data: {{x__typename_: "a", x__typename: "b"}}) {{ id x__typename_ }} }}'
        )
        made = api.data(mutation)["it"]
        stored = api("GET", f"/{name}/{made['id']}").ok()
        assert (made["x__typename_"], stored["__typename"], stored["x__typename"]) == ("a", "a", "b")
