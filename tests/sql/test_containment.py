"""A query reads only its tables, stays within its limits, and stops when told to."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.pipelines import Feed, transformer, wait_for_status
from support.product import children, has_ended, python_file, read_if_there, run_errors, wait_until

ENDLESS = "select sum(hash(range)) as n from range(1000000000000000)"
ENDLESS_TRANSFORMER = ENDLESS + ", src.t"


@pytest.mark.parametrize(
    "query",
    [
        "from read_csv('{file}')",
        "from main.READ_TEXT('{file}')",
        "from '{file}'",
        "from glob('{folder}/*')",
        "select (select content from read_blob('{file}'))",
        "with unused as (from read_json('{file}')) select 1",
        "from range((select count(*) from sniff_csv('{file}')))",
        "describe from read_csv('{file}')",
        "from query('select 1')",
        "from query_table('duckdb_tables')",
        "from tablecast_input(0)",
        "from duckdb_settings()",
        "from information_schema.tables",
        "from pg_catalog.pg_settings",
        "show tables",
        "select current_setting('temp_directory')",
        "select ('temp_directory').current_setting()",
        "select list_transform(['threads'], lambda x: CURRENT_SETTING(x))",
        "select getenv('HOME')",
        "select json_serialize_plan('select 1')",
        "select pg_get_viewdef(1)",
    ],
)
def test_a_query_cannot_name_anything_but_its_tables(shared_tc, query):
    file = shared_tc.put("private.csv", "word\nhidden\n")
    result = shared_tc("sql", query.format(file=file, folder=file.parent), code=1)
    assert "is not allowed" in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    "query",
    [
        "from duckdb_tables",
        "from main.sqlite_master",
        "with a as (from pg_settings), pg_settings as (select 1) from a",
        "with recursive pg_settings as (from pg_settings union from pg_settings) from pg_settings",
    ],
)
def test_the_views_of_duckdbs_catalog_do_not_exist(shared_tc, query):
    assert "There is no table" in shared_tc("sql", query, code=5).stderr


@pytest.mark.parametrize(
    "statement",
    [
        "copy (select 1) to '{file}'",
        "select 1; copy (select 1) to '{file}'",
        "attach '{file}'",
        "create table t as select 1",
        "set threads = 1",
        "pragma version",
        "load json",
        "explain analyze set threads = 1",
    ],
)
def test_only_a_select_runs(shared_tc, statement):
    file = shared_tc.folder / "written"
    assert "Only one SELECT is allowed" in shared_tc("sql", statement.format(file=file), code=1).stderr
    assert not file.exists()


def test_a_function_of_an_extension_loads_nothing(shared_tc):
    assert "exists in the excel extension" in shared_tc("sql", "select excel_text(1, '0')", code=1).stderr


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("select 1" + " + 1" * 5000, "nested over 1000 levels"),
        ("select " + "(select " * 5000 + "1" + ")" * 5000, "nested over 1000 levels"),
        ("select " + "[" * 50_000 + "]" * 50_000, "nested over 1000 levels"),
        ("from src.t" + ", src.t" * 20_000, "nested over 1000 levels"),
        (
            "with c0 as (from src.t)" + "".join(f", c{n + 1} as (from c{n})" for n in range(2000)) + " from c2000",
            "1000",
        ),
        ("select '" + "x" * 300_000 + "'", "A query may hold 256 KiB"),
        ("select range(-1000000, 1000000) from src.t", "For rows, write FROM range(...)"),
    ],
    ids=["sum", "subqueries", "lists", "joins", "ctes", "size", "range"],
)
def test_a_query_past_a_limit_is_refused(shared_tc, query, message):
    pid = shared_tc.json("server", "start")["pid"]
    assert message in shared_tc.apply({"w/q.sql": query}, code=1).stderr
    assert shared_tc.pid() == pid


def test_a_large_query_spills_and_what_cannot_fit_fails_alone(tc):
    tc.put("home/settings.yaml", "sql_memory_mb: 64\nsql_spill_mb: 100\n")
    held = "with big as materialized (select hash(range) as h from range({})) select count(h) as n from big"
    assert tc.json("sql", held.format(12_000_000)) == [{"n": 12_000_000}]
    for query in [held.format(10**9), "select len(list(range)) from range(100000000)"]:
        assert "a query may use 64 MiB, and spill 100 MiB" in tc("sql", query, code=1).stderr
    assert tc.json("sql", "select 1 as n") == [{"n": 1}]
    assert [file for file in (tc.home / "scratch").rglob("*") if file.is_file() and file.stat().st_size > 1 << 16] == []


def test_time_is_limited_by_the_function_or_else_by_the_server(tc):
    tc.put("home/settings.yaml", "sql_timeout_seconds: 1\n")
    feed = Feed(tc)
    tc.apply(feed.files | {"w/a.sql": ENDLESS_TRANSFORMER, "w/b.sql": "-- timeout: 0.1\n" + ENDLESS_TRANSFORMER})
    errors = run_errors(feed.publish(1, code=8))
    assert "w/a.sql: Timed out: it ran past its timeout of 1 s" in errors
    assert "w/b.sql: Timed out: it ran past its timeout of 0.1 s" in errors
    assert "timeout of 1 s" in tc("sql", ENDLESS, code=1).stderr


def sql_workers(pid):
    return [child for child, name in children(pid).items() if name == "tablecast-sql"]


def facts(stat):
    return read_if_there(stat).rpartition(")")[2].split() or ["X", *"0" * 11]


def is_working(pid):
    """The server, or any of its SQL workers."""
    return any(
        facts(stat)[0] == "R" for each in [pid, *sql_workers(pid)] for stat in Path(f"/proc/{each}/task").glob("*/stat")
    )


@contextmanager
def endless_query(tc, query=ENDLESS):
    tc("sql", "select 1")
    pid = tc.pid()
    wait_until(lambda: not is_working(pid))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(["tablecast", "sql", query, "-o", "csv"], env=tc.environment, **pipes) as client:
        try:
            yield client, pid
        finally:
            client.kill()


def wait_until_busy(pid):
    def ticks():
        return sum(int(facts(f"/proc/{worker}/stat")[11]) for worker in sql_workers(pid))

    start = ticks()
    wait_until(lambda: ticks() > start + 30)


def test_canceling_a_plan_stops_its_query(tc):
    feed = Feed(tc)
    tc.apply(feed.files | {"w/slow.sql": ENDLESS_TRANSFORMER})
    plan, pid = feed.start(1), tc.pid()
    wait_until_busy(pid)
    tc("plan", "cancel", plan)
    wait_for_status(tc, plan, "w/slow", "canceled")
    wait_until(lambda: not is_working(pid))


def test_a_query_stops_when_its_client_goes_away(shared_tc):
    with endless_query(shared_tc) as (_, pid):
        wait_until_busy(pid)
    wait_until(lambda: not is_working(pid))


def test_rows_arrive_before_the_query_ends(shared_tc):
    with endless_query(shared_tc, "from range(1000000000000000)") as (client, pid):
        assert [client.stdout.readline() for _ in range(3)] == ["range\n", "0\n", "1\n"]
    wait_until(lambda: not is_working(pid))


def test_stopping_the_server_stops_its_queries(tc):
    with endless_query(tc) as (client, pid):
        wait_until_busy(pid)
        tc("server", "stop")
        assert "The query was stopped" in client.stderr.read()
    assert has_ended(pid)


def test_duckdb_is_started_by_the_first_query_and_never_in_the_server(tc):
    pid = tc.json("server", "start")["pid"]
    assert sql_workers(pid) == []
    tc("sql", "select 1")
    [worker] = sql_workers(pid)
    assert "libduckdb" not in Path(f"/proc/{pid}/maps").read_text()
    assert "TABLECAST" not in Path(f"/proc/{worker}/environ").read_text()
    tc.kill()
    wait_until(lambda: has_ended(worker))


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [
        ("sql_memory_mb: 128", "length(repeat('x', 2000000000))", "a query may use 128 MiB"),
        ("sql_timeout_seconds: 1", "levenshtein(repeat('ab', 2000000), repeat('ba', 2000000))", "timeout of 1 s"),
    ],
)
def test_one_value_that_duckdb_cannot_interrupt_meets_the_limits(tc, setting, value, message):
    tc.put("home/settings.yaml", setting)
    pid = tc.json("server", "start")["pid"]
    assert message in tc("sql", f"select {value}", code=1).stderr
    assert tc.json("sql", "select 1 as n") == [{"n": 1}]
    assert tc.pid() == pid


def test_a_query_whose_worker_dies_fails_alone(shared_tc):
    with endless_query(shared_tc) as (client, pid):
        wait_until_busy(pid)
        for worker in sql_workers(pid):
            os.kill(worker, signal.SIGKILL)
        assert "The SQL worker died, with signal 9" in client.stderr.read()
    assert shared_tc.json("sql", "select 1 as n") == [{"n": 1}]


def test_a_run_reports_where_its_time_went_and_its_memory(tc):
    feed = Feed(tc)
    slow = python_file(transformer("slow", ["src/t"], "import time\ntime.sleep(0.2)\nreturn a"))
    tc.apply(feed.files | {"w/q.sql": "select len(list(range)) as n from range(5000000), src.t", "w/f.py": slow})
    runs = {run["function"]: tc.json("trx", "get", run["id"]) for run in feed.publish(1)["runs"]}
    assert list(runs["w/q"]["seconds"]) == ["waiting", "reading", "computing", "writing", "committing"]
    assert all(seconds > 0 for run in runs.values() for seconds in run["seconds"].values())
    assert runs["w/slow"]["seconds"]["computing"] >= 0.2
    assert runs["w/q"]["peak_memory_bytes"] > 30_000_000 and runs["w/slow"]["peak_memory_bytes"] > 0
    assert re.search(r"computing: +\d+\.\d ms.*memory: +\d+ MiB", tc("trx", "get", runs["w/q"]["id"]).stdout, re.S)
