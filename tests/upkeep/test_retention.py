"""Retention enforces itself, and takes plans, runs and logs along."""

import json
import time
from datetime import UTC, datetime

import pytest

from support.mixed_load import COUNTER
from support.pipelines import Feed, Gate, sink_rows, sqlite_sink, transformer
from support.product import python_file, run_statuses, wait_until
from support.storage import Client, catalog_value

TABLES = ("plans", "runs", "logs", "versions", "run_inputs", "files", "file_contents", "file_sources", "schemas")


def project_file(**spec):
    return {"tablecast.yaml": json.dumps({"kind": "projectDef", "apiVersion": "1.0", "spec": spec}, indent=1)}


def numbers(tc, table):
    return [version["number"] for version in tc.versions(table)]


def sizes(tc):
    tc("server", "gc")
    return {table: catalog_value(tc, f"select count(*) from {table}") for table in TABLES}


def test_nothing_is_removed_unless_a_retention_is_set_and_then_it_needs_no_command(tc):
    tc.put(tc.home / "settings.yaml", "upkeep_seconds: 1\n")
    tc.apply({"src/f.py": python_file(COUNTER)})
    Client(tc).trigger("src/count", times=5)
    tc("server", "gc")
    assert len(tc.versions("src/t")) == len(tc.json("plan", "list")) == 5

    assert "update project default" in tc.apply(project_file(keep=2)).stdout
    wait_until(lambda: numbers(tc, "src/t") == [4, 5] and len(tc.json("plan", "list")) == 2)
    tc.apply(project_file(keep="1s"))
    wait_until(lambda: numbers(tc, "src/t") == [5])


def test_the_catalog_stops_growing(tc):
    functions = [
        transformer("total", ["total", "t"], "print('a line')\nreturn b"),
        transformer("pivot", ["t"], "return a.rename({'n': f'n{a.extract_one()[\"n\"]}'})"),
        transformer("never", ["t"], "return None"),
        transformer("skipped", ["never"]),
        transformer("broken", ["t"], "raise ValueError"),
    ]
    sink = sqlite_sink(tc, ["src/t"], "'sync', keys={'sink': ['n']}")
    tc.apply({"src/f.py": python_file(COUNTER, *functions)} | sink | project_file(keep=3))
    client, seen = Client(tc), []
    for _ in range(3):
        client.trigger("src/count", times=15, status="failed")
        wait_until(lambda: catalog_value(tc, "select count(*) from failures") == 0)
        seen.append(sizes(tc))
    assert seen[1] == seen[2]
    assert seen[2]["plans"] == 3
    assert sink_rows(tc) == [(45,)]
    tc("server", "verify")


def test_a_plan_stays_while_any_of_its_versions_does(tc):
    files = {"src/f.py": python_file(COUNTER), "marts/m.sql": "select n + 1 as n from src.t"}
    tc.apply(files | project_file(collections={"src": {"keep": 1}}))
    Client(tc).trigger("src/count", times=4)
    assert sizes(tc)["plans"] == 4
    (read,) = tc.json("table", "lineage", "marts/m@INITIAL~1")["inputs"]
    assert (read["number"], read["removed"]) == (2, True)

    tc("table", "update", "marts/m", "--keep", 1)
    assert sizes(tc)["plans"] == 1


def test_plans_that_made_nothing_go_too(tc):
    silent = COUNTER.replace("return pl.DataFrame({", "return None and pl.DataFrame({")
    tc.apply({"src/f.py": python_file(silent)} | project_file(keep=1))
    Client(tc).trigger("src/count", times=110)
    assert sizes(tc)["plans"] == 100
    tc.apply(project_file(keep="1s"))
    wait_until(lambda: sizes(tc)["plans"] == 1)


def test_a_function_remembers_what_it_saw_after_the_plans_are_gone(tc):
    rarely = transformer("rare", ["t"], "return a if a.extract_one()['n'] == 1 else None")
    tc.apply({"src/f.py": python_file(COUNTER, rarely)} | sqlite_sink(tc, ["src/rare"]) | project_file(keep=1))
    client = Client(tc)
    for _ in range(3):
        plan = client.trigger("src/count", times=3)
        tc("server", "gc")
    assert run_statuses(plan)["out/write"] == "skipped"
    assert sink_rows(tc) == [(1,)]


def test_a_time_among_removed_versions_never_reads_an_earlier_one(tc):
    tc.apply({"src/f.py": python_file(COUNTER, transformer("first", ["t@INITIAL"], options="trigger_by=[]"))})
    client = Client(tc)
    client.trigger("src/count", times=5)
    moment = datetime.now(UTC).isoformat()
    client.trigger("src/count", times=2)
    tc("table", "update", "src/t", "--keep", 1)
    tc("server", "gc")
    assert numbers(tc, "src/t") == [1, 7]
    for version in ("HEAD", "HEAD^"):
        assert "retention" in tc("table", "data", f"src/t@{version}", "--at", moment, code=None).stderr


def test_a_held_function_loses_nothing_to_retention(tc):
    gate = Gate(tc)
    sink = sqlite_sink(tc, ["src/t"], body=gate.fail_if_shut + "return a")
    tc.apply({"src/f.py": python_file(COUNTER)} | sink | project_file(keep=1))
    plan = Client(tc).trigger("src/count", times=30, status="failed")
    tc("server", "gc")
    gate.open()
    tc("plan", "recover", plan["id"])
    assert sink_rows(tc) == [(n,) for n in range(1, 31)]
    assert sizes(tc)["plans"] == 1


def test_the_most_specific_retention_applies(tc):
    def kept():
        return {collection["name"]: collection["keep"] for collection in tc.json("collection", "list")}

    files = Feed(tc, "a").files | Feed(tc, "b").files | Feed(tc, "c").files
    tc.apply(files | project_file(keep="90d", collections={"a": {"keep": "all"}}))
    tc("collection", "update", "b", "--keep", 5)
    assert "No changes" in tc.apply({}).stdout
    assert kept() == {"a": "all", "b": "5", "c": "90d"}

    tc.apply(project_file(collections={"a": {"keep": 7}, "b": {"keep": 6}}))
    assert kept() == {"a": "7", "b": "6", "c": "all"}
    tc("collection", "update", "a", "--new-name", "d")
    assert kept()["d"] == "7"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"keep": "soon"}, "tablecast.yaml:5: 'soon' is not a retention"),
        ({"keep": 0}, "tablecast.yaml:5: '0' is not a retention"),
        ({"keep": None}, "is not a retention"),
        ({"kep": 1}, "tablecast.yaml:5: 'kep' is not supported here. Did you mean 'keep'?"),
        ({"collections": ["src"]}, "'collections' must have lines"),
        ({"keep": 1, "collections": {"srcc": {"keep": "all"}}}, "There is no collection 'srcc'. Did you mean 'src'?"),
    ],
)
def test_a_bad_project_file_changes_nothing(tc, spec, message):
    assert message in tc.apply(Feed(tc).files | project_file(**spec), code=1).stderr
    assert tc.json("collection", "list") == []


def test_a_paused_server_expires_nothing_by_itself(tc):
    tc.apply({"src/f.py": python_file(COUNTER)})
    Client(tc).trigger("src/count", times=3)
    tc("server", "backup", tc.folder / "backup")
    tc("server", "stop")
    tc.environment["TABLECAST_HOME"] = str(tc.folder / "restored")
    tc("server", "restore", tc.folder / "backup")
    tc.put("restored/settings.yaml", "upkeep_seconds: 1\n")
    tc("table", "update", "src/t", "--keep", 1)
    time.sleep(2.5)
    assert numbers(tc, "src/t") == [1, 2, 3]
    tc("server", "resume")
    wait_until(lambda: numbers(tc, "src/t") == [3])


def test_the_files_that_an_older_catalog_does_not_name_stay_until_a_person_runs_gc(tc):
    feed = Feed(tc)
    tc.put(tc.home / "settings.yaml", "upkeep_seconds: 1\n")
    tc.apply(feed.files)
    tc("server", "backup", "backup")
    feed.publish(*range(30_000))
    wait_until((tc.home / "upkeep.mark").exists)
    tc("server", "stop")
    (tc.home / "catalog.db").write_bytes((tc.folder / "backup/catalog.db").read_bytes())

    for number in range(2):
        feed.publish(number)
        assert "older than the store" in wait_until(lambda: tc.json("server", "status")["storage"]["upkeep_error"])
        tc("server", "stop")
    assert len(list(tc.home.glob("store/*.parquet"))) == 1
    tc("server", "gc")
    assert list(tc.home.glob("store/*.parquet")) == []
