"""SQL transformers on tables that are large enough to be kept up to date. The differential test checks their rows."""

import shutil

import polars as pl
import pytest

from support.changing_table import ChangingTable, refresh_of, run_of, stored_bytes
from support.pipelines import Feed
from support.product import run_errors

ROWS = 100_000
FOLLOWED = {
    "filtered": "select id, v * 2 as w from src.t where v < 5",
    "totals": "select v, count(*) as n, sum(id) as s, avg(id / 3) as a from src.t group by v",
    "buyers": "select v, count(distinct g) as n, count(*) as m from src.t group by v",
    "extremes": "select g, max(v) as m from src.t group by g",
    "joined": "select a.id, b.v from src.t a left join src.t b on a.g = b.id",
    "latest": "from src.t qualify row_number() over (partition by g order by v desc) = 1",
    "orphans": "select id from src.t a where not exists (from src.t b where b.g = a.id)",
    "computed": "select a.id, b.v from src.t a join src.t b on a.id + 1 = b.id * 2",
    "top": "select g, sum(v) as s from src.t group by g order by s desc limit 3",
    "chained": "select m, count(*) as n from extremes group by m",
}


def differs(tc, name, query):
    return tc.json(
        "sql", "--coll", "w", f"(from w.{name} except all ({query})) union all (({query}) except all from w.{name})"
    )


@pytest.mark.also_on_s3
def test_each_construct_costs_only_the_change_through_a_kill_gc_and_a_backup(tc, store_kind):
    tc.put("home/settings.yaml", "inline_kb: 0\nupkeep_seconds: 0\n")
    table = ChangingTable(tc)
    tc.apply(table.files | {f"w/{name}.sql": query for name, query in FOLLOWED.items()})
    tc("collection", "update", "src", "--keep", 1)
    assert refresh_of(table.fill(ROWS), "w/totals") == "it has kept nothing from an earlier run"

    def restore():
        tc("server", "backup", tc.folder / "backup")
        tc("server", "stop")
        shutil.rmtree(tc.home)
        tc("server", "restore", tc.folder / "backup", "--resume")

    steps = [tc.kill, lambda: tc("server", "gc"), lambda: shutil.rmtree(tc.home / "store/hashes")]
    for number, step in enumerate(steps + [restore] * (store_kind == "folder"), start=1):
        step()
        before = stored_bytes(tc)
        plan = table.send(("u", number, 7, 99), ("d", 100 + number, None, None), ("i", ROWS + number, None, None))
        assert {refresh_of(plan, f"w/{name}") for name in FOLLOWED} == {"incremental"}
        assert stored_bytes(tc) - before < 40_000 or store_kind != "folder"
    assert not [name for name, query in FOLLOWED.items() if differs(tc, name, query)]
    assert tc.data("w/top")[0] == (7, "306" if store_kind != "folder" else "405")
    tc("server", "verify")


def test_a_full_run_says_why(tc):
    table = ChangingTable(tc)
    queries = {
        "w/sums.sql": FOLLOWED["totals"],
        "w/told.sql": "-- refresh: full\nfrom src.t",
        "w/dated.sql": "select id, now() as seen from src.t",
        "w/highest.sql": "select max(v) as m from src.t",
        "w/wide.sql": "select v % 2 as odd, max(id) as m from src.t group by all",
        "w/small.sql": "select sum(n) as n from sums",
    }
    tc.apply(table.files | queries)
    table.fill(ROWS)
    plan = table.send(("u", 1, 1, 2))
    assert {name: refresh_of(plan, name.removesuffix(".sql")) for name in queries} == {
        "w/sums.sql": "incremental",
        "w/told.sql": "its file says refresh: full",
        "w/dated.sql": "it uses now(), which differs from run to run",
        "w/highest.sql": "the change may reach any row, through an aggregate over all rows",
        "w/wide.sql": "the change reaches a large part of the rows",
        "w/small.sql": "its inputs are small",
    }
    assert [tc.json("fn", "get", name)["refresh"] for name in ["w/sums", "w/dated"]] == ["incremental", "full"]
    assert refresh_of(tc.json("fn", "trigger", "w/sums", "--full"), "w/sums") == "a full run was asked for"
    tc.apply({"w/sums.sql": FOLLOWED["totals"] + " having n > 0"})
    assert refresh_of(table.send(("u", 1, 1, 3)), "w/sums") == "its query or an input's columns changed"
    everything = pl.select(_op=pl.lit("u"), id=pl.int_range(ROWS), g=pl.lit(0, pl.Int64), v=pl.lit(11, pl.Int64))
    assert refresh_of(table.publish(everything), "w/sums") == "'src/t' was replaced, or a large part of it changed"
    assert refresh_of(table.send(("u", 1, 1, 4)), "w/sums") == "incremental"
    assert not differs(tc, "sums", FOLLOWED["totals"])


@pytest.mark.parametrize(
    ("query", "construct"),
    [
        ("select random() from src.t", "random()"),
        ("from src.t where current_date > date '2020-01-01'", "current_date"),
        ("select age(make_timestamp(id)) from src.t", "age() of one time"),
        ("with recursive r as (from src.t union from r) from r", "recursion"),
        ("select g, list(v) from src.t group by g", "list() with no ORDER BY"),
        ("from src.t limit 5", "LIMIT with no ORDER BY"),
        ('from src."t@NEW"', "'src/t@NEW', which is not one version"),
    ],
)
def test_apply_refuses_to_promise_what_cannot_be(shared_tc, query, construct):
    refusal = shared_tc.apply(
        ChangingTable(shared_tc).files | {"w/q.sql": "-- refresh: incremental\n" + query}, code=1
    ).stderr
    assert "w/q.sql: It cannot be refreshed incrementally" in refusal and construct in refusal


def test_a_failed_run_leaves_the_state_and_the_next_catches_up(tc):
    table = ChangingTable(tc)
    query = "select g, sum(v::tinyint) as s from src.t group by g"
    tc.apply(
        table.files
        | {"w/q.sql": "-- keys: [g]\n" + query, "w/ids.sql": "-- keys: [g]\nselect g from src.t where id % 2 = 0"}
    )
    table.fill(ROWS)
    errors = run_errors(table.send(("u", 0, 1, 1000), ("u", 9, 4, 1), code=8))
    assert "w/q.sql:2: Conversion Error" in errors and "have the same key, g = 1" in errors
    plan = table.send(("u", 0, 0, 5))
    assert (refresh_of(plan, "w/q"), refresh_of(plan, "w/ids")) == ("incremental", "incremental")
    assert not differs(tc, "q", query)


def test_an_input_that_is_published_whole_is_compared_with_the_last(tc):
    table = ChangingTable(tc, "return rows", options="")
    tc.apply(table.files | {"w/q.sql": "select id, v + 1 as v from src.t"})
    rows = pl.select(id=pl.int_range(ROWS), v=pl.int_range(ROWS))
    table.publish(rows)
    run = run_of(table.publish(rows.filter(pl.col("id") != 5).reverse()), "w/q")
    assert (run["refresh"], run["rows"]) == ("incremental", 1)


def test_large_hidden_tables_are_not_kept_through_large_changes(tc):
    table = ChangingTable(tc)
    query = "select id // 2 as pair, max(v) as m from src.t group by 1"
    tc.apply(table.files | {"w/q.sql": query})
    table.fill(ROWS)
    everything = pl.select(_op=pl.lit("u"), id=pl.int_range(ROWS), g=pl.lit(0, pl.Int64))
    for value in (11, 12):
        run = run_of(table.publish(everything.with_columns(v=value)), "w/q")
        assert run["refresh_reason"] == "'src/t' was replaced, or a large part of it changed"
    reasons = [refresh_of(table.send(("u", 1, 1, value)), "w/q") for value in (13, 14)]
    assert reasons == ["it has kept nothing since a large change", "incremental"]
    assert not differs(tc, "q", query)


def test_hidden_tables_come_back_for_an_input_that_is_always_published_whole(tc):
    table = ChangingTable(tc, "return rows", options="")
    query = "select id // 2 as pair, max(v) as m from src.t group by 1"
    tc.apply(table.files | {"w/q.sql": query})

    def publish(value):
        return refresh_of(table.publish(pl.select(id=pl.int_range(ROWS)).with_columns(v=value)), "w/q")

    publish(pl.col("id"))
    assert publish(pl.col("id") + 1) == "'src/t' was replaced, or a large part of it changed"
    reasons = [publish(pl.col("id") + 1 + (pl.col("id") == row)) for row in (5, 7)]
    assert reasons == ["it has kept nothing since a large change", "incremental"]
    assert not differs(tc, "q", query)


def test_a_log_stores_only_its_new_rows_in_their_order(tc):
    feed = Feed(tc)
    tc.apply(feed.files | {"w/log.sql": 'from log union all from src."t@NEW"'})
    feed.publish(*range(20_000))
    first = tc.json("table", "versions", "w/log", "--files")[0]["files"]
    for numbers in [(2, 1), (1, 2)]:
        assert refresh_of(feed.publish(*numbers), "w/log") == "incremental"
    assert tc.json("table", "versions", "w/log", "--files")[-1]["files"][:1] == first
    assert [row["n"] for row in tc.json("sql", "from w.log offset 19999")] == [19_999, 2, 1, 1, 2]


def test_keys_can_be_added_as_their_last_repeat_goes(tc):
    table = ChangingTable(tc)
    tc.apply(table.files | {"w/q.sql": "select g, v from src.t where id % 2 = 0 or id = 1"})
    table.fill(ROWS)
    tc.apply({"w/q.sql": "-- keys: [g]\nselect g, v from src.t where id % 2 = 0"})
    table.send()
    assert tc.json("sql", "from w.q where g = 0") == [{"g": 0, "v": 0}]
    assert tc.data("w/q")[0] == (0, 0)


def test_queries_that_stages_or_copied_ctes_could_change(tc):
    table = ChangingTable(tc)
    gaps = "select make_timestamp(2026, 1, v + 1, 5, 0, 0) - timestamp '2026-01-01' as gap from src.t"
    queries = {
        "days": f"select date_part('day', gap) as d, n from (select gap, count(*) as n from ({gaps}) group by 1)",
        "tied": "select count(*) filter (g % 2 = 1) as n from (from src.t where id > 0 order by v limit 100)",
    }
    shadowed = """select id, a from log union all (with p as (unpivot t on g, v),
        t as (select id, sum(value)::bigint as a, 1 as g, 1 as v from p where id = 3 group by id)
        select id, a from t)"""
    tc.apply(table.files | {f"w/{name}.sql": query for name, query in queries.items()} | {"src/log.sql": shadowed})
    table.fill(ROWS)
    table.send(("u", 10, 6, 0))
    assert not [name for name, query in queries.items() if differs(tc, name, query)]
    assert tc.data("src/log") == [(3, 4)] * 2


def test_an_index_that_was_cut_short_is_built_again(tc, loose_files):
    table = ChangingTable(tc)
    tc.apply(table.files)
    table.fill(ROWS)
    table.send(("d", 5, None, None))
    tc("server", "stop")
    (index,) = (tc.home / "store/hashes").glob("*.index")
    index.write_bytes(index.read_bytes()[:1600])
    assert tc.json("sql", "select id from src.t where id between 4 and 6") == [{"id": 4}, {"id": 6}]
