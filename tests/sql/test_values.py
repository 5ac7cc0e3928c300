"""Each way in which DuckDB was seen to change a value without a word."""

from datetime import UTC, datetime, time
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.frames import random_frame
from support.product import Product, connection_file, python_file, run_errors

LOAD = python_file("""
    from tablecast.conn.localfile import LocalFileSrc
    @publisher(LocalFileSrc(["t.parquet"]), ["t"])
    def load(t: TableFrameSpec):
        return t
""")


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    """Its data folder looks like a Hive partition of the column `a`, and its environment is far from UTC."""
    product = Product(tmp_path_factory.mktemp("values") / "a=9")
    product.environment |= {"TZ": "Asia/Bangkok", "LC_ALL": "th_TH.UTF-8"}
    folder = product.put("in/t.parquet", "").parent
    product.apply({"src/conn.yaml": connection_file("localfile:LocalFileSrc", base_path=folder), "src/load.py": LOAD})
    yield product
    product("server", "stop")


def publish(db, columns, code=0):
    pl.DataFrame(columns).write_parquet(db.folder / "in/t.parquet")
    return db.trigger("src/load", code)


def values(db, query):
    return [tuple(row.values()) for row in db.json("sql", query)]


def refusal(db, query):
    return db("sql", query, code=1).stderr


def test_every_type_comes_through_a_transformer_unchanged(tc):
    source = tc.put("in/t.parquet", "")
    random_frame(seed=4, rows=5000).write_parquet(source)
    tc.apply(
        {
            "src/conn.yaml": connection_file("localfile:LocalFileSrc", base_path=source.parent),
            "src/load.py": LOAD,
            "w/streamed.sql": "from src.t",
            "w/shuffled.sql": "from (from src.t where row % 3 = 0 union all from src.t where row % 3 > 0) order by row",
        }
    )
    tc.trigger("src/load")
    expected = tc.schema("src/t"), tc.data("src/t")
    for table in ["w/streamed", "w/shuffled"]:
        assert (tc.schema(table), tc.data(table)) == expected


def test_a_sum_of_big_integers_stays_exact(tc):
    source = tc.put("in/t.parquet", "")
    pl.DataFrame({"n": [2**63 - 1, 2**63 - 2]}).write_parquet(source)
    connection = connection_file("localfile:LocalFileSrc", base_path=source.parent)
    tc.apply({"src/conn.yaml": connection, "src/load.py": LOAD, "w/total.sql": "select sum(n) as n from src.t"})
    tc.trigger("src/load")
    assert (tc.schema("w/total"), tc.data("w/total")) == ({"n": "decimal(38,0)"}, [(str(2**64 - 3),)])
    tc.apply({"w/total.sql": "select n::hugeint * n * 2 as n from src.t"})
    assert "w/total.sql: Column 'n', row 1: A number may have 38 digits" in run_errors(tc.trigger("w/total", code=8))
    assert len(tc.versions("w/total")) == 1


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("timestamp '2026-01-03 00:00:01' - timestamp '2026-01-01'", "PT172801S"),
        ("to_microseconds(9000000000000000001)", "PT9000000000000.000001S"),
        ("'0f8fad5b-d9cb-469f-a165-70867728950e'::uuid", "0f8fad5b-d9cb-469f-a165-70867728950e"),
        ("""'{"a": 1.10}'::json""", '{"a": 1.10}'),
        ("map {'k': 1}", [{"key": "k", "value": 1}]),
        ("['b'::enum('a', 'b')]", ["b"]),
        ("[interval 1 second, null]::interval[2]", ["PT1S", None]),
        ("timestamptz '2026-01-30 12:00:00+05:30'::varchar", "2026-01-30 06:30:00+00"),
        ("year(timestamptz '2026-12-31 23:00:00')", 2026),
        ("timestamp_ns '2026-01-30 12:00:00.123456789'", "2026-01-30T12:00:00.123456789"),
        ("list_filter([date 'infinity', date '2026-01-30'], lambda d: isfinite(d))", ["2026-01-30"]),
    ],
)
def test_a_result_of_another_type_gets_an_exact_form(db, expression, expected):
    assert values(db, f"select {expression} as x") == [(expected,)]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("interval 1 month", "Column 'x', row 1: An interval with months"),
        ("{'in': [interval 1 year]}", "Column 'x', row 1: An interval with months"),
        ("to_days(2000000000)", "Column 'x', row 1: The interval is too long"),
        ("time '24:00:00'", "Column 'x', row 1: A time of day must lie before 24:00:00"),
        ("'12:00:00.123456789'::time_ns", "Column 'x', row 1: "),
        ("date 'infinity'", "Column 'x', row 1: An infinite date"),
        ("map {1: timestamptz '-infinity'}", "Column 'x', row 1: An infinite date"),
        ("timetz '12:00:00+05:30'", "Column 'x': A TIMETZ"),
        ("[1::uhugeint]", "Column 'x': A TIMETZ, UHUGEINT"),
        ("1::bignum", "Cast it"),
        ("'101'::bit", "Cast it"),
        ("union_value(a := 1)", "Cast it"),
        ("1::variant", "Cast it"),
    ],
)
def test_a_result_that_would_change_is_refused_by_column(db, expression, message):
    assert message in refusal(db, f"select {expression} as x")


def test_a_repeated_column_name_is_made_distinct_in_a_query_and_refused_in_a_transformer(db):
    publish(db, {"id": [1]})
    query = 'select *, 2 as id_1, 3 as "ID" from src.t a join src.t b on a.id = b.id'
    assert db.json("sql", query) == [{"id": 1, "id_2": 1, "id_1": 2, "ID_3": 3}]
    db.put("joined/w/both.sql", "-- trigger_by: []\n" + query)
    db("apply", "joined")
    assert "EXCLUDE (b.id), or join with USING (id)" in db("fn", "trigger", "w/both", code=8).stderr


def test_a_folder_name_sets_no_column_and_no_version_is_read_from_a_cache(db):
    for number in [1, 2]:
        publish(db, {"a": [number]})
        assert values(db, "from src.t") == [(number,)]


def test_a_decimal_over_38_digits_is_text(db):
    pq.write_table(pa.table({"d": pa.array([Decimal("1.10")], pa.decimal256(50, 2))}), db.folder / "in/t.parquet")
    db.trigger("src/load")
    assert values(db, "from src.t") == [("1.10",)]


def test_nanoseconds_of_a_duration_are_not_cut_off(db):
    publish(db, {"id": [1, 2], "span": pl.Series([5000, 5001], dtype=pl.Duration("ns"))})
    assert "Table 'src/t': Column 'span', row 2: " in refusal(db, "from src.t")
    assert values(db, "select id from src.t") == [(1,), (2,)]


def test_a_zoned_timestamp_keeps_its_instant(db):
    instant = pl.Series([datetime(2026, 1, 30, 12, 0, 0, 1, UTC)]).cast(pl.Datetime("ns", "Europe/Madrid"))
    publish(db, {"at": instant, "clock": [time(23, 59, 59, 999999)], "nothing": [None]})
    assert values(db, "from src.t") == [("2026-01-30T12:00:00.000001Z", "23:59:59.999999", None)]


def test_versions_with_differing_schemas_are_matched_by_name_and_widened(db):
    publish(db, {"n": [1], "old": ["a"]})
    publish(db, pl.DataFrame(schema={"n": pl.String}))
    publish(db, {"new": [True], "n": [1.5]})
    assert db.json("sql", 'from src."t@HEAD~2..HEAD"') == [
        {"n": 1.0, "old": "a", "new": None},
        {"n": 1.5, "old": None, "new": True},
    ]
    assert values(db, 'select old from src."t@HEAD~2..HEAD"') == [("a",), (None,)]


@pytest.mark.parametrize(
    ("older", "newer", "message"),
    [
        ({"n": [2**53 + 1]}, {"n": [1.5]}, "Table 'src/t': Column 'n', row 1: "),
        ({"n": [7]}, {"n": ["007"]}, "Column 'n' is int64 in one version and string in another"),
        ({"id": [1]}, {"ID": [2]}, "Columns 'id' and 'ID' differ only in case"),
    ],
)
def test_versions_that_do_not_fit_together_are_refused(db, older, newer, message):
    publish(db, older)
    publish(db, newer)
    assert message in refusal(db, 'from src."t@HEAD^,HEAD"')
