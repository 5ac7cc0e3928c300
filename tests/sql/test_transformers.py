import pytest

from support.pipelines import Feed, history, transformer
from support.product import python_file, run_errors, run_statuses


def function(tc, name):
    return tc.json("fn", "get", name)


def test_a_chain_of_sql_files_runs_on_each_commit(tc):
    feed = Feed(tc)
    tc.apply(
        feed.files
        | {
            "w/big.sql": "-- The large ones.\n-- Note: from 2 on\nselect n from src.t where n >= 2;",
            "w/total.sql": "select sum(n)::bigint as n from big",
        }
    )
    feed.publish(1, 2, 3)
    feed.publish(1)
    assert history(tc, "w/big") == [[(2,), (3,)], []]
    assert history(tc, "w/total") == [[(5,)], [(None,)]]
    big = function(tc, "w/big")
    assert (big["kind"], big["description"], big["line"]) == ("transformer", "The large ones.\nNote: from 2 on", 3)
    assert tc.json("apply", "project")["changes"] == []


def test_lists_are_concatenated_and_an_absent_version_is_empty(tc):
    feed = Feed(tc)
    tc.apply(
        feed.files
        | {
            "w/added.sql": 'from src.t except from src."t@HEAD^" order by n',
            "w/recent.sql": 'from "src/t@HEAD~1..HEAD"',
            "w/unseen.sql": '-- trigger_by: []\nfrom src."t@NEW"',
        }
    )
    for numbers in [(1, 2), (2, 3), (4,)]:
        feed.publish(*numbers)
    tc.trigger("w/unseen")
    tc.trigger("w/unseen")
    assert history(tc, "w/added") == [[(1,), (2,)], [(3,)], [(4,)]]
    assert tc.data("w/recent") == [(2,), (3,), (4,)]
    assert history(tc, "w/unseen") == [[(1,), (2,), (2,), (3,), (4,)], []]
    assert tc.schema("w/unseen") == {"n": "int64"}


def test_no_batch_is_lost_while_another_input_has_no_version(tc):
    feed, late = Feed(tc), Feed(tc, "late")
    tc.apply(feed.files | late.files | {"w/both.sql": 'select a.n * b.n as n from src."t@NEW" a, late.t b order by 1'})
    plan = feed.publish(1)
    assert tc.versions("w/both") == []
    assert "'late/t' has no version" in tc("plan", "logs", plan["id"]).stdout
    feed.publish(2)
    late.publish(10)
    assert history(tc, "w/both") == [[(10,), (20,)]]


def test_a_query_can_build_on_its_own_table_from_the_first_run(tc):
    feed = Feed(tc)
    counts = """select day, sum(seen)::bigint as seen
                from (select day, seen from counts union all select day, 1 from src."t@NEW")
                group by day order by day"""
    tc.apply(feed.files | {"w/log.sql": 'from log union all from src."t@NEW"', "w/counts.sql": counts})
    feed.publish_csv("day,n\na,1\na,2\n")
    feed.publish_csv("day,n\nb,3\na,4\n")
    assert tc.data("w/log") == [("a", 1), ("a", 2), ("b", 3), ("a", 4)]
    assert history(tc, "w/counts") == [[("a", 2)], [("a", 3), ("b", 1)]]


@pytest.mark.also_on_s3
def test_keys_changes_and_change_triggers_work_as_in_python(tc):
    feed = Feed(tc)
    tc.apply(
        feed.files
        | {
            "w/keyed.sql": "-- keys: [id]\nfrom src.t",
            "w/delta.sql": 'select id, name, _op from "keyed@CHANGES" where id < 10 order by id',
            "w/names.sql": "-- trigger_by: {on: change}\nselect name from keyed where name <> 'same' order by 1",
        }
    )
    steady = "".join(f"{n},same\n" for n in range(10, 5000))
    for rows in ["1,a\n2,b\n", "2,b\n1,a\n", "1,A\n3,c\n"]:
        feed.publish_csv("id,name\n" + rows + steady)
    assert tc.data("w/delta") == [(1, "A", "u"), (2, "b", "d"), (3, "c", "i")]
    assert history(tc, "w/names") == [[("a",), ("b",)], [("A",), ("c",)]]
    assert run_statuses(feed.publish_csv("id,name\n1,a\n1,b\n", code=8))["w/keyed"] == "failed"


def test_a_version_whose_files_differ_in_physical_type_reads_as_one(tc):
    feed = Feed(tc)
    mixed = transformer("mixed", ["clock"], "return concat([a, a.with_columns(at=pl.time(0, 0, 0, 2))])")
    clock = "select time '00:00:00.000001' as \"at\" from src.t"
    tc.apply(feed.files | {"w/clock.sql": clock, "w/mixed.py": python_file(mixed), "w/copy.sql": "from mixed"})
    feed.publish(1)
    assert tc.data("w/copy") == [("00:00:00.000001",), ("00:00:00.000002",)]


def test_an_error_names_the_line_and_an_update_resumes_the_run(tc):
    feed = Feed(tc)
    tc.apply(feed.files)
    tc("collection", "create", "w")
    tc("fn", "register", "--coll", "w", "--path", tc.put("w/total.sql", "select\n  sum(m)::int as n\nfrom SRC.T"))
    plan = feed.publish(1, 2, code=8)
    assert run_statuses(plan)["w/total"] == "failed"
    assert 'w/total.sql:2: Binder Error: Referenced column "m" not found' in run_errors(plan)
    tc("fn", "update", "--coll", "w", "--path", tc.put("w/total.sql", "select sum(n)::int as n from src.t"))
    tc("plan", "monitor", plan["id"])
    assert tc.data("w/total") == [(3,)]


def test_tables_that_differ_only_in_case_are_never_confused(tc):
    twins = python_file("""
        from tablecast.conn.dev import Data, DataGenSrc
        @publisher(DataGenSrc([Data({"n": [1]}), Data({"n": [2]})]), ["twin", "Twin"])
        def load(a, b):
            return a, b
    """)
    tc.apply({"w/load.py": twins, "w/copy.sql": "from Twin"})
    tc.trigger("w/load")
    assert tc.data("w/copy") == [(2,)]
    for query, message in [("from TWIN", "could be w.Twin or w.twin"), ("from twin a, Twin b", "differ only in case")]:
        assert message in tc.apply({"w/copy.sql": query}, code=1).stderr
        assert message in tc("sql", query, code=1).stderr


@pytest.fixture(scope="module")
def feed(shared_tc):
    feed = Feed(shared_tc)
    shared_tc.apply(feed.files | Feed(shared_tc, "other").files | {"w/near.sql": "from src.t"})
    return feed


@pytest.mark.parametrize(
    ("query", "inputs"),
    [
        ('from SRC."T", Near, w.near as again', ["src/t", "near"]),
        ("with near as (from src.t) from NEAR", ["src/t"]),
        ("with near as (from near) from near", ["near"]),
        ("with a as (from near), near as (from src.t) from a, near", ["near", "src/t"]),
        ("with t as (select 1) from t, src.t as u", ["src/t"]),
        ("from (with near as (select 1) from near) as a, near", ["near"]),
        ("with recursive r as (from src.t union select n + 1 from r where n < 9) from r", ["src/t"]),
        ("with recursive near as (from near union from near) from near", ["near"]),
        ("select (select max(n) from other.t) from src.t where n in (from near)", ["other/t", "src/t", "near"]),
        ("from range((select count(*) from src.t)) order by (select 1 from near)", ["src/t", "near"]),
        ("pivot src.t on n in (1, 2)", ["src/t"]),
        ("select 'from near' /* from other.t */ from src.t -- , near", ["src/t"]),
        ('from "near@NEW", src."t@HEAD^", src.t a, src."t@HEAD" b', ["near@NEW", "src/t@HEAD^", "src/t"]),
    ],
)
def test_inputs_are_found_by_the_parser(feed, query, inputs):
    feed.tc.apply({"w/q.sql": query})
    assert function(feed.tc, "w/q")["inputs"] == inputs


SAVED = "-- retries: 7\nselect 'é\n𝄞' as text from src.t ; ;\n-- the end\n"


@pytest.mark.parametrize(
    "content",
    [
        SAVED.encode("utf-8-sig"),
        SAVED.replace("\n", "\r\n").encode(),
        SAVED.replace("\n", "\r").encode(),
        SAVED.replace("\n", "\r\n").encode("utf-16"),
    ],
    ids=["mark", "crlf", "cr", "utf-16"],
)
def test_a_file_reads_the_same_however_it_was_saved(feed, content):
    feed.tc.apply({"w/q.sql": content})
    feed.publish(1)
    assert feed.tc.data("w/q") == [("é\n𝄞",)]
    assert function(feed.tc, "w/q")["retries"] == 7


def test_options_come_from_the_leading_comments(feed):
    options = (
        "/* a /* b */ */\n-- https://example.com\n--timeout: 1.5\n\n-- on_failure: hold\n-- trigger_by: [other.t]\n"
    )
    feed.tc.apply({"w/q.sql": options + "from src.t"})
    found = function(feed.tc, "w/q")
    assert (found["timeout"], found["on_failure"]) == (1.5, "hold")
    assert "other/t" in found["trigger"]
    feed.tc.apply({"w/q.sql": '-- trigger_by: {cron: "0 6 1 1 *", timezone: Europe/Madrid}\nfrom src.t'})
    assert "0 6 1 1 *" in function(feed.tc, "w/q")["trigger"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("select 'éééééééé'\n\nfro m src.t\n", 'w/q.sql:3: syntax error at or near "m"'),
        ("select n\nfrom\n", "w/q.sql:2: syntax error at end of input"),
        ("-- nothing", "w/q.sql:1: Expected one SELECT, but found 0 statements"),
        ("from src.t; from src.t", "found 2 statements"),
        ("delete from src.t", "w/q.sql:1: Only one SELECT is allowed"),
        ("pivot src.t on n", "A PIVOT must list its values"),
        ("select 1", "w/q.sql: A transformer must read at least one table"),
        ("from src.nope", "Dependency table 'src/nope' does not exist"),
        ('select n\nfrom src."t@TAIL"', "w/q.sql:2: Bad selector"),
        ("from src.t,\nread_csv('t.csv')", "w/q.sql:2: The function read_csv is not allowed"),
        ("from src.t where n = $1", "takes no parameters"),
        ("from src.t".encode("utf-16-be"), "w/q.sql:1: This is not UTF-8 text"),
        ("\nselect 'é' from src.t".encode("cp1252"), "w/q.sql:2: This is not UTF-8 text"),
        ("from src.t\0 where false", "w/q.sql:1: This is not UTF-8 text"),
        ("\n-- retrys: 1\nfrom src.t", "w/q.sql:2: 'retrys' is not an option. Did you mean 'retries'?"),
        ("-- Trigger_By: []\nfrom src.t", "Did you mean 'trigger_by'?"),
        ("-- materialized: view\nfrom src.t", "'materialized' is not an option. There are trigger_by, keys"),
        ("-- retries: 1\n-- retries: 2\nfrom src.t", "w/q.sql:2: 'retries' is given twice"),
        ("-- retries: many\nfrom src.t", "w/q.sql:1: retries: Expected a number"),
        ("-- timeout: 0\nfrom src.t", "timeout must be a number of seconds above 0"),
        ("-- keys: n\nfrom src.t", "w/q.sql:1: keys: Expected a list"),
        ("-- trigger_by: [src/t\nfrom src.t", "w/q.sql:1: trigger_by: "),
        ("-- trigger_by: {every: day}\nfrom src.t", "'every' is not supported"),
    ],
)
def test_a_bad_file_is_refused_by_place(feed, content, message):
    assert message in feed.tc.apply({"w/q.sql": content}, code=1).stderr


def test_the_name_of_the_file_must_suit_a_table(feed):
    path = feed.tc.put("loose/daily-total.sql", "from src.t")
    refusal = feed.tc("fn", "register", "--coll", "w", "--path", path, code=1).stderr
    assert "daily-total.sql: The file names its table: 'daily-total' is not a valid table name" in refusal


def test_an_unchanged_file_follows_a_table_that_now_has_its_spelling(tc):
    feed = Feed(tc)
    for name in ("orders", "Orders"):
        steps = python_file(transformer(name, ["src/t"]))
        tc.apply(feed.files | {"w/f.py": steps, "r/report.sql": "from w.Orders"}, "--prune", "--confirm", "delete")
        feed.publish(len(tc.versions("src/t")))
    assert history(tc, "r/report") == [[(0,)], [(1,)]]
