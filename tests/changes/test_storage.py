import time

import polars as pl
import pytest

from support.pipelines import Feed, Gate, history, transformer, wait_for_status
from support.product import python_file, wait_until

pytestmark = pytest.mark.usefixtures("loose_files")


def stored(tc):
    return {file.name: file.stat().st_size for file in (tc.home / "store").iterdir()}


def numbers(tc, table):
    return [version["number"] for version in tc.versions(table)]


def files_of(tc, version):
    files = tc.json("table", "versions", version, "--files")[0]["files"]
    return [tc.bucket.fetch(file, tc.folder) if file.startswith("s3://") else file for file in files]


def test_the_same_rows_in_the_same_order_add_no_bytes(tc):
    feed = Feed(tc)
    # Its files differ from run to run, though its rows do not.
    body = """
ctx.set_attr("cut", cut := ctx.get_attr("cut", 0) + 1)
return concat([a.head(cut).select(m="n"), a.slice(cut).select(m="n")])"""
    tc.apply(feed.files | {"w/f.py": python_file(transformer("f", ["src/t"], body))})
    feed.publish(1, 2, 3, 4)
    before = stored(tc)
    feed.publish(1, 2, 3, 4)
    assert stored(tc) == before
    feed.publish(1, 2, 4, 3)
    assert history(tc, "w/f") == [[(1,), (2,), (3,), (4,)]] * 2 + [[(1,), (2,), (4,), (3,)]]


@pytest.mark.also_on_s3
def test_appending_compacts_small_files_and_never_rewrites_the_large_one(tc):
    feed = Feed(tc)
    tc.apply(feed.files | {"w/f.py": python_file(transformer("all", ["all", "src/t"], "return concat([a, b])"))})
    feed.publish(*range(10_000))
    large = files_of(tc, "w/all")
    for n in range(10_000, 10_060):
        feed.publish(n)
    files = files_of(tc, "w/all@HEAD")
    assert files[:1] == large and len(files) < 20
    assert pl.read_parquet(files)["n"].to_list() == list(range(10_060))
    assert pl.read_parquet(files_of(tc, "w/all@HEAD~45"))["n"].to_list() == list(range(10_015))
    tc("collection", "update", "w", "--keep", 1)
    tc("table", "update", "src/t", "--keep", 1)
    tc("server", "gc")
    assert len(stored(tc)) < 20
    assert tc.data("w/all") == [(n,) for n in range(10_060)]


def test_files_are_made_on_demand_where_the_store_has_no_plain_ones(tc):
    feed = Feed(tc)
    steps = python_file(
        transformer("empty", ["src/t"], "return a.head(0)"),
        transformer("times", ["src/t"], "return a.select((col('n') * 1000).cast(pl.Time))"),
    )
    tc.apply(feed.files | {"w/f.py": steps})
    feed.publish(1)
    assert pl.read_parquet(files_of(tc, "w/empty")).schema == {"n": pl.Int64}
    assert pl.read_parquet(files_of(tc, "w/times"))["n"].cast(pl.Int64).to_list() == [1000]
    assert tc.json("server", "gc")["files"] == 2


def test_gc_keeps_everything_by_default_and_then_follows_retention(tc):
    feed = Feed(tc)
    tc.apply(feed.files)
    for n in range(1, 6):
        feed.publish(n)
    listed = [version["files"] for version in tc.json("table", "versions", "src/t", "--files")]
    assert tc.json("server", "gc")["versions"] == 0
    assert [pl.read_parquet(files).item() for files in listed] == [1, 2, 3, 4, 5]
    tc("collection", "update", "src", "--keep", 2)
    tc("table", "update", "src/t", "--keep", 4)
    before = sum(stored(tc).values())
    removed = tc.json("server", "gc")
    assert removed.items() >= {"versions": 1, "files": 1, "environments": 0}.items()
    assert removed["bytes"] == before - sum(stored(tc).values())
    for keep, left in (("1h", [2, 3, 4, 5]), ("inherit", [4, 5]), ("1s", [5])):
        time.sleep(1.1 if keep == "1s" else 0)
        tc("table", "update", "src/t", "--keep", keep)
        tc("server", "gc")
        assert numbers(tc, "src/t") == left
    assert "gc removed it" in tc("table", "data", "src/t@HEAD^", code=5).stderr
    assert "is not a retention" in tc("table", "update", "src/t", "--keep", 0, code=1).stderr


@pytest.mark.also_on_s3
def test_gc_spares_what_cursors_selectors_and_running_attempts_need(tc):
    feed, gate = Feed(tc), Gate(tc)
    manual = "trigger_by=[]"
    steps = python_file(
        transformer("first", ["src/t@INITIAL"], options=manual),
        transformer("changes", ["src/t@CHANGES"], options=manual),
        transformer("new", ["src/t@NEW"], "return concat(a)", manual),
        transformer("slow", ["src/t@HEAD^"], gate.wait + "return a.select(m='n')", manual),
    )
    tc.apply(feed.files | {"w/f.py": steps})
    tc("collection", "update", "src", "--keep", 1)
    for n in range(1, 10):
        feed.publish(n)
        if function := {3: "w/changes", 8: "w/new"}.get(n):
            tc.trigger(function)
        if n == 7:
            running = tc.json("fn", "trigger", "w/slow", "--no-wait")["id"]
    tc("server", "gc")
    assert numbers(tc, "src/t") == [1, 3, 6, 7, 8, 9]
    gate.open()
    wait_for_status(tc, running, "w/slow", "committed")
    for function in ("first", "changes", "new"):
        tc.trigger(f"w/{function}")
    assert [tc.data(f"w/{table}") for table in ("slow", "first", "changes", "new")] == [
        [(6,)],
        [(1,)],
        [(3, "d"), (9, "i")],
        [(9,)],
    ]


def test_gc_frees_deleted_tables_and_orphans_but_not_files_that_others_share(tc):
    feed = Feed(tc)
    tc.apply(feed.files | {"w/f.py": python_file(transformer("copy", ["src/t"]))})
    feed.publish(1)
    tc("fn", "delete", "w/copy", "--confirm", "delete")
    feed.publish(2)
    orphan, content = f"{'A' * 26}.parquet", "left by a killed attempt"
    tc.bucket.put(f"files/{orphan}", content) if tc.bucket else tc.put(f"home/store/{orphan}", content)
    tc("collection", "delete", "src", "--confirm", "delete")
    assert tc.json("server", "gc")["files"] == 2
    tc.kill()
    assert tc.data("w/copy") == [(1,)]


def test_lineage_names_the_run_the_code_the_inputs_and_the_readers(tc):
    feed = Feed(tc)
    steps = python_file(transformer("pair", ["src/t@HEAD^,HEAD"], "return concat(a)"), transformer("end", ["pair"]))
    tc.apply(feed.files | {"w/f.py": steps})
    feed.publish(1)
    plan = feed.publish(2)
    code = tc.json("fn", "get", "w/pair")["code_version"]
    tc.apply({"w/f.py": steps + "# Changed since.\n"})
    lineage = tc.json("table", "lineage", "w/pair")
    assert lineage["run"] == {
        "function": "w/pair",
        "trx": plan["runs"][1]["id"],
        "plan": plan["id"],
        "code_version": code,
    }
    assert [version["version"] for version in lineage["inputs"]] == [version["id"] for version in tc.versions("src/t")]
    assert [(run["function"], run["outputs"][0]["number"]) for run in lineage["readers"]] == [("w/end", 2)]
    assert tc("table", "lineage", "src/t@INITIAL").stdout.count("read by") == 2


def test_gc_removes_unpacked_code_that_no_function_or_attempt_uses(tc):
    feed, gate = Feed(tc), Gate(tc)

    def apply(mark, body="return a"):
        tc.apply(feed.files | {"w/f.py": python_file(transformer("f", ["src/t"], body)), "w/mark.txt": mark})

    def unpacked():
        return sorted(file.read_text() for file in (tc.home / "scratch").glob("*/w/mark.txt"))

    apply("old")
    apply("running", f"print('began')\n{gate.wait}return a.with_columns(mark=lit(open('mark.txt').read()))")
    plan = feed.start(1)
    wait_until(lambda: "began" in tc("plan", "logs", plan).stdout)
    apply("new")
    tc("server", "gc")
    assert unpacked() == ["new", "running"]
    gate.open()
    wait_for_status(tc, plan, "w/f", "committed")
    tc("server", "gc")
    assert (tc.data("w/f"), unpacked()) == ([(1, "running")], ["new"])
