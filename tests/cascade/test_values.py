"""Values cross the store unchanged, or the run fails and says where."""

import pytest

from support.pipelines import transformer
from support.product import python_file, run_errors

PRELUDE = "import datetime as dt\nfrom decimal import Decimal\nfrom tablecast.conn.dev import *\n"


def publish(tc, name, series, code=0):
    source = f"""
        @publisher(DataGenSrc([Data({{"n": [1]}})]), ["t"])
        def make(unused):
            return pl.DataFrame({{"v": {series}}})
    """
    rewrite = transformer("again", ["t", "t"], "return concat([a, b.reverse().reverse()]).head(a.collect().height)")
    tc.apply({f"{name}/f.py": python_file(PRELUDE, source, rewrite)})
    return tc.trigger(f"{name}/make", code)


EXACT = {
    "int64": ("[-2**63, 2**63 - 1, None]", "int64", [-(2**63), 2**63 - 1, None]),
    "uint64": ("pl.Series([2**64 - 1], dtype=pl.UInt64)", "uint64", [2**64 - 1]),
    "floats": ("[0.1, 1e300, float('nan'), float('-inf'), 2.0]", "float64", [0.1, 1e300, "NaN", "-inf", 2.0]),
    "decimals": (
        "pl.Series([Decimal('-0.000000000000000001'), Decimal('9' * 20)], dtype=pl.Decimal(38, 18))",
        "decimal(38,18)",
        ["-0.000000000000000001", "9" * 20 + "." + "0" * 18],
    ),
    "text": (r"['', 'a\0\n\u2603\x22']", "string", ["", 'a\0\n☃"']),
    "binary": (r"[b'\x00\xff']", "binary", ["00ff"]),
    "dates": (
        "[dt.date(1, 1, 1), dt.date(2024, 2, 29), dt.date.max]",
        "date",
        ["0001-01-01", "2024-02-29", "9999-12-31"],
    ),
    "times": ("[dt.time(23, 59, 59, 999999)]", "time", ["23:59:59.999999"]),
    "nanos": ("pl.Series([-1]).cast(pl.Datetime('ns'))", "timestamp[ns]", ["1969-12-31T23:59:59.999999999"]),
    "zoned": (
        "pl.Series([dt.datetime(2026, 7, 1)]).dt.replace_time_zone('Europe/Madrid')",
        "timestamp[us, Europe/Madrid]",
        ["2026-06-30T22:00:00Z"],
    ),
    "durations": ("[dt.timedelta(seconds=-1.5)]", "duration[us]", ["-PT1.500S"]),
    "nested": ("[[{'a': 1}, None], [], None]", "list<struct<a: int64>>", [[{"a": 1}, None], [], None]),
    "nulls": ("[None]", "null", [None]),
}


@pytest.mark.parametrize("case", EXACT)
def test_a_value_arrives_exactly(shared_tc, case):
    series, type_name, values = EXACT[case]
    publish(shared_tc, case, series)
    assert shared_tc.schema(f"{case}/again") == {"v": type_name}
    assert shared_tc.data(f"{case}/again") == [(value,) for value in values]


@pytest.mark.parametrize(
    ("case", "series"),
    [
        ("nano_time", "pl.Series([0, 1000, 1001]).cast(pl.Time)"),
        ("zoned_nanos", "pl.Series([0, None, 1]).cast(pl.Datetime('ns', 'UTC'))"),
        ("nested_nanos", "pl.Series([[0], [], [0, 1]]).cast(pl.List(pl.Datetime('ns', 'UTC')))"),
    ],
)
def test_a_value_that_an_engine_would_cut_is_refused(shared_tc, case, series):
    assert f"Table '{case}/t': Column 'v', row 3" in run_errors(publish(shared_tc, case, series, code=8))


def test_generated_chunks_move_on_only_when_they_commit(shared_tc):
    source = """
        @publisher(DataGenSrc([Data({"n": [1, 2, 3]}, chunk_size=2)]), ["t"])
        def make(rows, ctx):
            assert ctx.get_attr("allowed")
            return rows
    """
    shared_tc.apply({"chunks/f.py": python_file(PRELUDE, source)})
    shared_tc.trigger("chunks/make", 8)
    shared_tc("fn", "state", "chunks/make", "--set", "allowed=true")
    for expected in ([(1,), (2,)], [(3,)], []):
        shared_tc.trigger("chunks/make")
        assert shared_tc.data("chunks/t") == expected
