"""Tables that are large enough for DuckDB's own reader and for several threads."""

import math
import random
from datetime import datetime, timedelta

import polars as pl
import pytest

from support.frames import random_frame
from support.product import Product, connection_file, python_file
from support.store_bucket import empty_cache

ROWS = 600_000
LOAD = python_file("""
    from tablecast.conn.localfile import LocalFileSrc
    @publisher(LocalFileSrc(["t.parquet"]), ["t"])
    def load(t: TableFrameSpec):
        return t
""")


def source(tc):
    return {
        "src/conn.yaml": connection_file("localfile:LocalFileSrc", base_path=tc.put("in/t.parquet", "").parent),
        "src/load.py": LOAD,
    }


def publish(tc, frame):
    frame.write_parquet(tc.folder / "in/t.parquet")
    return tc.trigger("src/load")


def values(tc, query):
    return [tuple(row.values()) for row in tc.json("sql", query)]


@pytest.fixture(scope="module")
def floats():
    chance = random.Random(5)
    return [chance.uniform(-1, 1) * 10 ** chance.randrange(-20, 20) for _ in range(ROWS)]


@pytest.fixture(scope="module")
def db(tmp_path_factory, floats):
    """Its data folder looks like a Hive partition of the column `g`."""
    tc = Product(tmp_path_factory.mktemp("large") / "g=9")
    tc.apply(source(tc))
    number = pl.col("id")
    rows = pl.DataFrame({"id": range(ROWS), "x": floats}).with_columns(
        g=number % 7,
        odd=pl.when(number == 400_000).then(math.nan).otherwise(1.0),
        span=(number * 1000 + (number == ROWS - 1)).cast(pl.Duration("ns")),
        whole=number.cast(pl.Duration("ms")),
    )
    publish(tc, rows)
    yield tc
    tc("server", "stop")


def test_every_type_comes_through_unchanged_whoever_wrote_the_file(tc):
    frame = random_frame(seed=4, rows=21_000)
    names = [name for name in frame.columns if name != "row"]
    copy = python_file("@transformer(['src/t'], ['t'])\ndef t(t):\n    return t.filter(col('row') >= 0)")
    tc.apply(source(tc) | {"polars/f.py": copy})
    publish(tc, frame)
    expected = tc.json("table", "data", "src/t", "--len", 300, "--offset", 20_000)
    for table in ["src.t", "polars.t"]:
        for name in names:
            quoted = name.replace('"', '""')
            found = tc.json("sql", f'select "{quoted}" from {table} where row >= 20000 and row < 20300')
            assert found == [{name: row[name]} for row in expected], (table, name)


def test_a_float_sum_is_exact_and_so_the_same_on_any_threads(db, floats):
    assert values(db, "select sum(x), avg(x) from src.t") == [(math.fsum(floats), math.fsum(floats) / ROWS)]
    assert values(db, "select sum(x) from src.t group by g order by g") == [
        (math.fsum(floats[g::7]),) for g in range(7)
    ]


@pytest.mark.parametrize(
    ("numbers", "total"),
    [
        ("1e308, 1e308, -1e308", 1e308),
        ("5e-324, 5e-324", 1e-323),
        ("9007199254740992, 1, 1e-300", 9007199254740994.0),
        ("1, 'inf'", "Infinity"),
        ("'-inf', 'inf'", "NaN"),
        ("null", None),
    ],
)
def test_a_float_sum_rounds_once(db, numbers, total):
    items = ", ".join(f"({number})::double" for number in numbers.split(", "))
    [(found,)] = values(db, f"select sum(x) from unnest([{items}]) t(x)")
    assert found == total or str(found).lower() in str(total).lower()


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("select id from src.t order by g desc limit 2", [(6,), (13,)]),
        (
            "select id from src.t qualify row_number() over (partition by g order by id // 500000) = 1 order by 1",
            [(g,) for g in range(7)],
        ),
        ("select arg_max(id, g) from src.t", [(599_997,)]),
        ("select distinct on (g) id from src.t where g < 2 order by g", [(0,), (1,)]),
        ("select first(id), last(id) from src.t group by g order by g limit 1", [(0, 599_998)]),
    ],
)
def test_ties_and_row_order_give_the_same_rows_each_time(db, query, rows):
    assert [values(db, query) for _ in range(3)] == [rows] * 3


def test_a_filter_keeps_its_inputs_order(db):
    assert values(db, "select id from src.t where id % 1000 = 3") == [(n,) for n in range(3, ROWS, 1000)]


def test_statistics_hide_no_nan_and_a_folder_name_sets_no_column(db):
    assert values(db, "select id, g from src.t where odd > 1") == [(400_000, 400_000 % 7)]
    assert values(db, "select isnan(max(odd)), count(*) from src.t") == [(True, ROWS)]


def test_durations_stay_exact_or_are_refused(db):
    assert values(db, "select whole from src.t where id = 1500") == [("PT1.500S",)]
    assert f"Column 'span', row {ROWS}: " in db("sql", "select max(span) from src.t", code=1).stderr


def test_an_error_on_any_thread_is_reported_as_it_is(db):
    query = "select case when id = 599000 then error('the real cause') else a.g end from src.t a"
    query += " join (select distinct g from src.t) using (g)"
    for _ in range(2):
        assert "the real cause" in db("sql", query, "-o", "csv", code=1).stderr


def test_explain_shows_the_plan_and_analyze_its_rows(db):
    plan = "\n".join(row["plan"] for row in db.json("sql", "explain select count(*) from src.t where id < 1234"))
    assert "src/t" in plan and "id<1234" in plan and "Total Time" not in plan
    analysis = db("sql", "-- why is it slow?\nEXPLAIN ANALYZE select sum(x) from src.t where id < 1234").stdout
    assert "Total Time" in analysis and "1,234 rows" in analysis and str(db.home) not in analysis
    assert "is not allowed" in db("sql", "explain analyze from read_text('x')", code=1).stderr
    assert "Only one SELECT" in db("sql", "explain analyze create table t as select 1", code=1).stderr
    db.put("explained/w/q.sql", "explain from src.t")
    assert "Only one SELECT" in db("apply", "explained", code=1).stderr


def test_a_lookup_reads_little_of_a_file_in_the_bucket(tc, bucket, bucket_proxy):
    bucket.attach(tc, endpoint=bucket_proxy.endpoint)
    tc.apply(source(tc))
    start = datetime(2026, 1, 1)
    publish(
        tc,
        pl.select(id=pl.int_range(2_000_000)).with_columns(
            noise=pl.col("id").hash(), moment=start + pl.duration(seconds="id")
        ),
    )
    tc("server", "stop")
    empty_cache(tc)
    assert values(tc, "select moment from src.t where id = 1500000") == [
        ((start + timedelta(seconds=1_500_000)).isoformat(),)
    ]
    assert not list((tc.home / "store").glob("*.parquet")), "it downloaded the file"
    assert 0 < bucket_proxy.count("GET .*/files/") < 10
