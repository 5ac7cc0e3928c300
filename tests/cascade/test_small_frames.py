"""From its second run on, a function with small tables gets and gives them inside messages. That must not show."""

import polars as pl
from polars.testing import assert_frame_equal

from support.frames import random_frame
from support.pipelines import Feed, history, transformer
from support.product import connection_file, python_file, run_errors

ROW_GROUP = 122_880


def pipeline(tc, collection, *functions):
    feed = Feed(tc, collection)
    tc.apply(feed.files | {f"{collection}/f.py": python_file(*functions)})
    return feed


def test_every_type_arrives_exactly(shared_tc):
    tc, source = shared_tc, shared_tc.folder / "data/t.parquet"
    load = """
        from tablecast.conn.localfile import LocalFileSrc
        @publisher(LocalFileSrc(["t.parquet"]), ["t"])
        def load(t: TableFrameSpec):
            return t.reverse()
    """
    steps = transformer("back", ["t"], "return a.reverse()"), transformer("tail", ["back"], "return a.slice(3)")
    source.parent.mkdir()
    connection = connection_file("localfile:LocalFileSrc", base_path=source.parent)
    tc.apply({"types/conn.yaml": connection, "types/f.py": python_file(load, *steps)})
    for seed, rows in enumerate([20, 20, 37, 3, 0, 1000, 9]):
        frame = random_frame(seed, rows).with_columns(nothing=None)
        frame.write_parquet(source)
        tc.trigger("types/load")
        tc("table", "download", "types/tail", "--file", f"{seed}.parquet")
        assert_frame_equal(pl.read_parquet(tc.folder / f"{seed}.parquet"), frame.slice(3), check_exact=True)
    tc("server", "verify")


def test_a_result_that_turns_out_large_is_whole_and_computed_once(shared_tc):
    body = """
count = a.select(col("n").map_elements(lambda n: print("computed") or n, pl.Int64))
return count.select(n=pl.int_ranges(0, col("n"))).explode("n")
"""
    feed = pipeline(shared_tc, "grows", transformer("f", ["t"], body))
    for rows in (1, 2 * ROW_GROUP + 1, 2, ROW_GROUP, 3):
        plan = feed.publish(rows)
        assert shared_tc("plan", "logs", plan["id"]).stdout.count("computed") == 1
        shared_tc("table", "download", "grows/f", "--file", f"{rows}.parquet")
        assert pl.read_parquet(shared_tc.folder / f"{rows}.parquet")["n"].to_list() == list(range(rows))


def test_the_same_rows_share_a_file_and_others_do_not(shared_tc):
    feed = pipeline(shared_tc, "same", transformer("f", ["t"], "return a.select(col('n') + 0)"))
    batches = [(1, 2), (1, 2), (2, 1), (2, 1), (2, 3)]
    for batch in batches:
        feed.publish(*batch)
    assert history(shared_tc, "same/f") == [[(n,) for n in batch] for batch in batches]
    files = [version["files"] for version in shared_tc.json("table", "versions", "same/f", "--files")]
    assert [files.index(each) for each in files] == [0, 0, 2, 2, 4]


def test_a_refused_value_or_a_late_error_names_its_place_and_commits_nothing(shared_tc):
    feed = pipeline(
        shared_tc,
        "bad",
        transformer("clock", ["t"], "return a.select(col('n').cast(pl.Time))"),
        transformer("ratio", ["t"], "return a.select(col('n').map_elements(lambda n: 1 // (n - 1), pl.Int64))"),
    )
    feed.publish(0)
    errors = run_errors(feed.publish(0, 1000, 1, code=8))
    assert "Table 'bad/clock': Column 'n', row 3" in errors
    assert "bad/f.py:" in errors and "ZeroDivisionError" in errors
    assert [len(shared_tc.versions(f"bad/{table}")) for table in ("clock", "ratio")] == [1, 1]
