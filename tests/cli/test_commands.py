"""Each command against a real server that runs the project which `init` writes."""

import shlex
import sqlite3
from contextlib import closing

import polars as pl
import pytest

from support.product import connection_file, python_file
from support.terminal import Terminal

TOTALS = [("Ada", 165), ("Grace", 80), ("Linus", 60)]


def copier(name):
    return python_file(f"""
        @transformer(input_tables=["reports/totals"], output_tables=["{name}"], trigger_by=[])
        def {name}(totals):
            return totals
    """)


@pytest.fixture(scope="module")
def tc(shared_tc):
    next_command = shared_tc("init", "my shop").stdout.splitlines()[-1]
    shared_tc(*shlex.split(next_command)[1:])
    return shared_tc


def test_the_starter_project_delivers_and_then_has_no_changes(tc):
    with closing(sqlite3.connect(tc.folder / "my shop/warehouse.db")) as database:
        assert database.execute("select * from totals").fetchall() == TOTALS
    assert tc("apply", "my shop").stdout == "No changes\n"
    again = tc.json("run", "my shop")
    assert (again["changes"], [plan["status"] for plan in again["plans"]]) == ([], ["succeeded"])


@pytest.mark.parametrize("output", ["table", "json", "yaml", "csv"])
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("project list", "default"),
        ("project get default", "default"),
        ("collection list", "sqlite:SQLiteDest"),
        ("collection get warehouse", "warehouse.db"),
        ("connection types", "base_path"),
        ("connection check --coll warehouse", "warehouse.db"),
        ("fn list reports", "sum_orders"),
        ("fn get shop/load_orders", "publisher"),
        ("fn state shop/load_orders", "cursors"),
        ("fn trigger reports/sum_orders", "warehouse/write_totals"),
        ("table list", "totals"),
        ("table schema reports/totals", "customer"),
        ("table versions reports/totals", "plan"),
        ("table data reports/totals", "Grace"),
        ("plan list", "succeeded"),
        ("trx list", "committed"),
        ("server status", "127.0.0.1"),
    ],
)
def test_every_format(tc, line, expected, output):
    assert expected in tc(*line.split(), "-o", output).stdout


@pytest.mark.parametrize(
    "line",
    [
        "table data reports/totals@INITIAL",
        "table data --coll reports --name totals",
        "-c reports -P default table data totals@HEAD",
        "table -n totals data --coll=reports",
    ],
)
def test_ways_to_name_a_table(tc, line):
    assert [tuple(row.values()) for row in tc.json(*line.split())] == TOTALS


def test_a_mistyped_name_suggests_the_nearest(tc):
    assert "Did you mean" in tc("table", "data", "reports/totls", code=5).stderr


def test_paging_and_downloads(tc):
    assert tc.json("table", "data", "reports/totals", "--offset", 1, "--len", 1) == [{"customer": "Grace", "total": 80}]
    for name, read in {"t.parquet": pl.read_parquet, "t.CSV": pl.read_csv}.items():
        tc("table", "download", "reports/totals", "--file", name)
        assert read(tc.folder / name).rows() == TOTALS


def test_every_template_validates(tc):
    types = [entry["type"] for entry in tc.json("connection", "types") if entry["fields"]]
    assert "sqlite:SQLiteDest" in types
    for name in types:
        for output in ("table", "json"):
            file = tc.put("template.yaml", tc("connection", "template", name, "-o", output).stdout)
            if name == "bigquery:BigQueryDest":  # No placeholder can pass for a key file.
                assert "a service account's key file" in tc("connection", "validate", file, code=1).stderr
            else:
                tc("connection", "validate", file)
    assert "Did you mean 'SQLiteDest'?" in tc("connection", "template", "SQLightDest", code=5).stderr


def test_a_collection_from_creation_to_a_typed_confirmation(tc):
    first, second = (tc.put(f"{name}.yaml", connection_file("sqlite:SQLiteDest", path=f"{name}.db")) for name in "ab")
    tc("collection", "create", "--name", "old", "--conn-file", first, "--description", "text")
    tc("collection", "create", "old", code=6)
    tc("collection", "update", "--description=", "old", "--conn-file", second, "--new-name", "new")
    changed = tc.json("collection", "get", "new")
    assert (changed["description"], changed["connection"]["fields"]) == ("", {"path": str(tc.folder / "b.db")})

    for answer, code, code_of_get in [("y", 1, 0), ("delete", 0, 5)]:
        terminal = Terminal(tc, "collection", "delete", "new")
        terminal.wait_for("Type 'delete'")
        terminal.type(answer + "\n")
        assert terminal.finish() == code
        tc("collection", "get", "new", code=code_of_get)


def test_a_function_from_registration_to_deletion(tc):
    path = f"{tc.put('loose/single/f.py', copier('f'))}::f"
    tc("collection", "create", "single")
    tc("fn", "register", "--coll", "single", "--path", path)
    tc("fn", "update", "--coll", "single", "--path", path, "--new-name", "g")
    assert [tc.json("fn", verb, "single/g")["enabled"] for verb in ("disable", "enable")] == [False, True]

    tc("fn", "state", "single/g", "--set", f"big={2**70}", "--set", "day=2026-01-30", "--set", "gone=1")
    kept = tc.json("fn", "state", "single/g", "--unset", "gone")["attributes"]
    assert kept == {"big": {"$int": str(2**70)}, "day": "2026-01-30"}
    tc("fn", "update", "single/g", "--reset-state")
    assert tc.json("fn", "state", "single/g")["attributes"] == {}

    tc("fn", "delete", "single/g", "--confirm", "delete")
    tc("table", "delete", "single/f", "--confirm", "delete")
    assert tc.json("fn", "list", "single") == tc.json("table", "list", "single") == []


def test_a_dry_run_and_an_unconfirmed_prune_change_nothing(tc):
    def collections():
        return [collection["name"] for collection in tc.json("collection", "list", "-P", "pruned")]

    tc("project", "create", "unnamed")
    tc("project", "update", "unnamed", "--new-name", "pruned")
    tc("collection", "create", "dropped", "-P", "pruned")
    files = {"added/conn.yaml": connection_file("sqlite:SQLiteDest", path="a.db")}
    assert "create collection added" in tc.apply(files, "-P", "pruned", "--dry-run").stdout
    assert "Would delete collection dropped" in tc.apply(files, "-P", "pruned", "--prune", code=2).stderr
    assert collections() == ["dropped"]
    tc.apply(files, "-P", "pruned", "--prune", "--confirm", "delete")
    assert collections() == ["added"]
    tc("project", "delete", "pruned", "--confirm", "delete")
    tc("project", "get", "pruned", code=5)
