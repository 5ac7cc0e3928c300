"""Input far past docs/limits.md is refused by a server that the kernel ends if it takes much memory or time."""

import gzip
import json
import os
import resource
from pathlib import Path
from urllib.parse import quote

import pytest

from support.datasets import Dataset, dataset_file
from support.pipelines import Feed, transformer
from support.product import Product, connection_file, python_file, run_errors

MORE_MEMORY = 1 << 30
MORE_SECONDS = 10
DEEP = 100_000
FRAGMENTS = "".join(f"fragment F{n} on Order {{ ...F{n + 1} ...F{n + 1} }}" for n in range(25))
PARAMETERS = ",".join(f"a{n}" for n in range(5000))
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


def graphql(query):
    return "POST", "/_graphql", {"query": query}


def query(text):
    return "POST", "/", {"query": {"schema": "Order", "query": text}}


def function(*arguments, **options):
    return {"c/f.py": python_file(transformer("f", *arguments, **options))}


REQUESTS = {
    "nested JSON": (("POST", "/Order", b"[" * DEEP), "100"),
    "a large object": (("POST", "/Order", {"status": "x" * (17 << 20)}), "16 MiB"),
    "a long URL": (("GET", "/Order?query=" + quote("x" * 9000), None), "URL"),
    "a long batch": (("POST", "/", {"batch": {"actions": {str(n): {} for n in range(5000)}}}), "1000"),
    "many actions": (("POST", "/_transactions", {"actions": [{}] * 5000}), "100"),
    "a long filter": (query("total = 1 or " * DEEP + "true"), "65536"),
    "a nested filter": (query("(" * 30_000 + "true" + ")" * 30_000), "64"),
    "many negations": (query("!" * 60_000 + "true"), "64"),
    "much arithmetic": (query("total" + " * 9" * 10_000 + " > 0"), "100"),
    "a large exponent": (query("total < 1e999999999"), "400"),
    "a long pattern": (query("status like '" + "%a" * 10_000 + "'"), "255"),
    "a long document": (graphql("{" + "__typename " * DEEP + "}"), "256"),
    "nested selections": (graphql("{a" * DEEP), "32"),
    "nested literals": (graphql("{getOrder(id: " + "[" * DEEP), "100"),
    "doubling fragments": (graphql('{getOrder(id: "a") {...F0}}' + FRAGMENTS + "fragment F25 on Order {id}"), "10000"),
}
PROJECTS = {
    "a long name": ({"c/" + "n" * 65 + ".sql": "select 1 as n"}, "64"),
    "many inputs": (
        {"c/f.py": python_file(f"@transformer(['src/t'] * 5000, ['f'])\ndef f({PARAMETERS}): pass")},
        "1000",
    ),
    "a long range": (function(["src/t@HEAD~999999999..HEAD"]), "10000"),
    "many retries": (function(["src/t"], options="retries=10**6"), "100"),
    "many files": (function(["src/t"]) | {f"c/data/{n}.txt": "" for n in range(5001)}, "5000"),
    "a long query": ({"c/q.sql": "select 1" + " + 1" * DEEP}, "256"),
    "a nested query": ({"c/q.sql": "select " + "(" * DEEP + "1" + ")" * DEEP}, "deep"),
    "nested YAML": ({"c/c.yaml": "kind: datasetDef\nspec: " + "[" * DEEP + "]" * DEEP}, "100"),
    "doubling aliases": ({"c/c.yaml": "kind: datasetDef\n" + ALIASES}, "aliases"),
    "many schemas": ({"c/c.yaml": dataset_file({f"S{n}": {"a": "string"} for n in range(5000)})}, "200"),
    "many fields": ({"c/c.yaml": connection_file("sqlite:SQLiteDest", **{f"f{n}": 1 for n in range(5000)})}, "200"),
}
FILES = {
    "many columns": (",".join(f"c{n}" for n in range(DEEP)) + "\n", "16384"),
    "an endless row": (gzip.compress(b'n\n"') + gzip.compress(b"x" * (10 << 20)) * 20, "500"),
}


@pytest.fixture(scope="module")
def uncapped(tmp_path_factory):
    tc = Product(tmp_path_factory.mktemp("limits"))
    tc.apply(Feed(tc).files)
    shop = Dataset(tc).define()
    tc("sql", "select 1")
    yield tc, shop
    tc("server", "stop", code=None)


@pytest.fixture
def capped(uncapped):
    pid = uncapped[0].pid()
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    seconds = sum(map(int, ticks)) // os.sysconf("SC_CLK_TCK")
    memory = int(Path(f"/proc/{pid}/statm").read_text().split()[5]) * resource.getpagesize()
    resource.prlimit(pid, resource.RLIMIT_CPU, (seconds + MORE_SECONDS, resource.RLIM_INFINITY))
    resource.prlimit(pid, resource.RLIMIT_DATA, (memory + MORE_MEMORY, resource.RLIM_INFINITY))
    yield uncapped
    assert uncapped[0].pid() == pid


def names(message, limit):
    return limit in message.replace(",", "") and len(message) < 5000


@pytest.mark.parametrize("case", REQUESTS)
def test_a_request(capped, case):
    request, limit = REQUESTS[case]
    status, body = capped[1](*request)
    assert (400 <= status < 500 or "errors" in body) and names(json.dumps(body), limit), body


@pytest.mark.parametrize("case", PROJECTS)
def test_a_project(capped, case):
    files, limit = PROJECTS[case]
    for name, content in files.items():
        capped[0].put(f"{case}/{name}", content)
    assert names(message := capped[0]("apply", case, code=1).stderr, limit), message[:500]


@pytest.mark.parametrize("case", FILES)
def test_a_file(capped, case):
    content, limit = FILES[case]
    capped[0].put("src-data/t.csv", content)
    assert names(message := run_errors(capped[0].trigger("src/load", code=8)), limit), message[:500]


def test_a_key_that_every_row_repeats(capped):
    tc = capped[0]
    tc.put("src-data/t.csv", "n\n1\n")
    tc.put("repeats/repeats/q.sql", "-- keys: [n]\nselect n from src.t, range(15_000_000)")
    tc("apply", "repeats")
    assert "Rows 1 and 2 have the same key" in run_errors(tc.trigger("src/load", code=8))
