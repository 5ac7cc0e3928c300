"""A value arrives exactly, or the run fails and names the table, column and row."""

import json
import math
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from support.endpoints import sql_inlet, sql_outlet, unique

MOMENTS = [datetime.min, datetime.max, datetime(1969, 12, 31, 23, 59, 59, 500_000)]
STRUCT = pl.Struct({"n": pl.Int64, "text": pl.String})
EXTREMES = {
    "boolean": (pl.Boolean, [True, False, True]),
    **{
        f"i{bits}": (getattr(pl, f"Int{bits}"), [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, 0])
        for bits in (8, 16, 32, 64)
    },
    **{f"u{bits}": (getattr(pl, f"UInt{bits}"), [0, 2**bits - 1, 1]) for bits in (8, 16, 32, 64)},
    "f32": (pl.Float32, [3.4028234663852886e38, 1e-45, 1.2345678]),
    "f64": (pl.Float64, [-1.7976931348623157e308, 5e-324, 0.1 + 0.2]),
    "decimal": (
        pl.Decimal(38, 18),
        [Decimal("2418474.1033662776"), Decimal(f"-{'9' * 20}.{'9' * 18}"), Decimal("1e-18")],
    ),
    "string": (pl.String, ["", "\\N\t😀", "007"]),
    "binary": (pl.Binary, [b"", bytes(range(256)), b"\\N"]),
    "date": (pl.Date, [date.min, date.max, date(1969, 12, 31)]),
    "time": (pl.Time, [time.min, time.max, time(12, 0, 0, 1000)]),
    "naive": (pl.Datetime("us"), MOMENTS),
    "zoned": (pl.Datetime("us", "UTC"), [moment.replace(tzinfo=UTC) for moment in MOMENTS]),
    "duration": (pl.Duration("us"), [timedelta(microseconds=-1), timedelta(hours=838), timedelta(hours=-30.5)]),
}


@pytest.fixture(params=["sqlite", "mysql", "mysql_inserts", "postgres"])
def database(request):
    if request.param != "mysql_inserts":
        yield request.getfixturevalue(request.param)
        return
    mysql = request.getfixturevalue("mysql")
    mysql("set global local_infile = off")
    yield mysql
    mysql("set global local_infile = on")


def frame_of(columns):
    return pl.DataFrame(pl.Series(name, [*values, None], dtype) for name, (dtype, values) in columns.items())


def round_trip(tc, database, frame, settings="", table=None):
    table = table or unique()
    sql_outlet(tc, database, table).send(frame.with_row_index("position"))
    return sql_inlet(tc, database, f"select * from {table} order by position", settings).read()[0].drop("position")


def test_every_scalar_type_comes_back_the_same(shared_tc, database):
    frame = frame_of(EXTREMES)
    # The columns that the database has no type of its own for, by the type they come back as.
    read_as = {
        "sqlite": {name: pl.Int64 for name in EXTREMES if name[1].isdigit()} | {"f32": pl.Float64, "f64": pl.Float64},
        "mysql": {"boolean": pl.Int8},
        "postgres": {"i8": pl.Int16, "u8": pl.Int16, "u16": pl.Int32, "u32": pl.Int64, "u64": pl.Decimal(20, 0)},
    }[database.system]
    overridden = {"sqlite": ["time", "naive", "zoned", "duration"], "mysql": ["zoned", "duration"], "postgres": []}
    overrides = ", ".join(f"{name!r}: pl.{frame.schema[name]!r}" for name in overridden[database.system])
    if database.system == "sqlite":
        frame = frame.with_columns(pl.col("u64") // 2)
    read = round_trip(shared_tc, database, frame, f"schema_overrides={{{overrides}}}")
    assert_frame_equal(read, frame.cast(read_as), check_exact=True)


def test_random_numbers_come_back_the_same(shared_tc, database):
    chance = random.Random(5)

    def decimal(scale):
        digits = "".join(chance.choice("0001239") for _ in range(chance.randint(1, 38)))
        return Decimal(f"{chance.choice('+-')}{digits}e-{scale}")

    columns = {f"d{scale}": (pl.Decimal(38, scale), [decimal(scale) for _ in range(500)]) for scale in (0, 1, 4, 7, 30)}
    columns["real"] = (pl.Float64, [math.ldexp(chance.uniform(-1, 1), chance.randint(-1070, 1023)) for _ in range(500)])
    assert_frame_equal(round_trip(shared_tc, database, frame_of(columns)), frame_of(columns), check_exact=True)


def test_lists_and_structs_become_json(shared_tc, database):
    columns = {
        "ragged": (pl.List(pl.List(pl.Int64)), [[[2**63 - 1], [], None], []]),
        "record": (STRUCT, [{"n": 1, "text": 'a"\\\t\n'}, {"n": None, "text": None}]),
    }
    read = round_trip(shared_tc, database, frame_of(columns))
    assert {name: [text and json.loads(text) for text in read[name]] for name in columns} == frame_of(columns).to_dict(
        as_series=False
    )


def test_postgres_arrays_composites_and_floats_that_are_not_finite(shared_tc, postgres):
    lists = {
        name: (pl.List(dtype), [[*values, None], []])
        for name, (dtype, values) in EXTREMES.items()
        if name[0] not in "ui"
    }
    lists["words"] = (pl.List(pl.String), [["NULL", "{a,b}", '"\\'], [" "]])
    assert_frame_equal(round_trip(shared_tc, postgres, frame_of(lists)), frame_of(lists), check_exact=True)

    floats = frame_of({"real": (pl.Float64, [math.nan, math.inf, -math.inf])})
    assert_frame_equal(round_trip(shared_tc, postgres, floats), floats)

    table = unique()
    postgres(
        f"create type {table}_pair as (n bigint, text text); create table {table} (position int, pair {table}_pair)"
    )
    pairs = frame_of({"pair": (STRUCT, [{"n": 1, "text": '(a,"\\)'}, {"n": None, "text": ""}])})
    assert_frame_equal(round_trip(shared_tc, postgres, pairs, table=table), pairs)


# A column's type, a value as SQL, and how it is read.
NATIVE = {
    "mysql": [
        ("mediumint unsigned", "16777215", pl.UInt32, 16777215),
        ("year", "2155", pl.Int16, 2155),
        ("bit(1)", "1", pl.Boolean, True),
        ("bit(64)", "~1", pl.UInt64, 2**64 - 2),
        ("decimal(6,2) zerofill", "1.5", pl.Decimal(6, 2), Decimal("1.50")),
        ("decimal(65,30)", f"-{'9' * 35}.{'1' * 30}", pl.String, f"-{'9' * 35}.{'1' * 30}"),
        ("char(3) character set latin1", "'é'", pl.String, "é"),
        ("binary(2)", "x'ff00'", pl.Binary, b"\xff\0"),
        ("text", "'a\\0b'", pl.String, "a\0b"),
        ("enum('a','it''s','b\\\\')", "'b\\\\'", pl.String, "b\\"),
        ("set('a','b','c')", "'c,a'", pl.String, "a,c"),
        ("json", "'{\"n\": 18446744073709551615}'", pl.String, '{"n": 18446744073709551615}'),
        (
            "timestamp null",
            "'2026-01-30 12:34:56'",
            pl.Datetime("us", "UTC"),
            datetime(2026, 1, 30, 17, 34, 56, tzinfo=UTC),
        ),
        ("point", "point(0, 0)", pl.Binary, b"\0\0\0\0\1\1\0\0\0" + bytes(16)),
    ],
    "postgres": [
        ("numeric", "0.000012300", pl.Decimal(38, 9), Decimal("0.0000123")),
        ("numeric(65,30)", f"-{'9' * 35}.{'1' * 30}", pl.String, f"-{'9' * 35}.{'1' * 30}"),
        ("numeric(3,-2)", "12300", pl.Decimal(5, 0), Decimal(12300)),
        ("char(3)", "'é'", pl.String, "é  "),
        ("uuid", f"'{UUID(int=2**127 + 10)}'", pl.String, str(UUID(int=2**127 + 10))),
        ("json", '\'{"b":1,  "a":1.10}\'', pl.String, '{"b":1,  "a":1.10}'),
        ("jsonb", "'[1.10]'", pl.String, "[1.10]"),
        ("temper", "'glad'", pl.String, "glad"),
        ("positive", "7", pl.Int32, 7),
        ("interval", "'1 day -00:00:00.5'", pl.Duration("us"), timedelta(days=1, seconds=-0.5)),
        (
            "timestamptz",
            "'2026-01-30 12:34:56'",
            pl.Datetime("us", "UTC"),
            datetime(2026, 1, 30, 17, 34, 56, tzinfo=UTC),
        ),
    ],
    "postgres as text": [
        ("money", "1234.5", pl.Decimal(19, 2), Decimal("1234.50")),
        ("inet", "'192.0.2.0/24'", pl.String, "192.0.2.0/24"),
        ("timetz", "'12:00+05:30'", pl.String, "12:00:00+05:30"),
        ("bit(3)", "B'101'", pl.String, "101"),
        ("int4range", "'[1,5)'", pl.String, "[1,5)"),
        ("macaddr[]", "'{08:00:2b:01:02:03}'", pl.List(pl.String), ["08:00:2b:01:02:03"]),
    ],
}


@pytest.mark.parametrize("group", NATIVE)
def test_native_types_are_read_and_written_back(shared_tc, request, group):
    database, columns, source, copy = request.getfixturevalue(group.split()[0]), NATIVE[group], unique(), unique()
    if group == "postgres":
        database("create type temper as enum ('sad', 'glad'); create domain positive as int check (value > 0)")
    definitions = ", ".join(f"c{n} {column[0]}" for n, column in enumerate(columns))
    database(f"create table {source} ({definitions})", f"create table {copy} ({definitions})")
    database(f"insert into {source} values ({', '.join(column[1] for column in columns)})")
    [read] = sql_inlet(shared_tc, database, f"select * from {source}").read()
    assert list(zip(read.dtypes, read.row(0), strict=True)) == [column[2:] for column in columns]
    sql_outlet(shared_tc, database, copy).send(read)
    assert database(f"select * from {copy}") == database(f"select * from {source}")


NOON = datetime(2026, 1, 30, 12)
# A column's type, a value that fits it, one that the database would change or refuse, and why.
ANY_SERVER = [
    ("smallint", 32767, 32768, "out of range"),
    ("bigint", 2.0, 2.5, "not a whole number"),
    ("bigint", "7", "007", "not a plain number"),
    ("decimal(5,2)", Decimal("1.250"), Decimal("1.255"), "rounded"),
    ("decimal(5,2)", 999.99, 1000.0, "out of range"),
    ("float4", 19.99, 16777217.0, "rounded"),
    ("float8", 2**53, 2**53 + 1, "rounded"),
    ("varchar(3)", "ééé", "abc ", "too long"),
    ("date", NOON.replace(hour=0), NOON, "time of day would be dropped"),
    ("date", "2024-02-29", "01/02/2026", "not a date"),
    ("time(3)", time(1, 2, 3, 4000), time(1, 2, 3, 4500), "fraction of a second"),
    ("timestamp(0)", NOON, NOON.replace(microsecond=600_000), "fraction of a second"),
]
NARROW = {
    "mysql": [
        *ANY_SERVER,
        ("int unsigned", 0, -1, "out of range"),
        ("year", 2026, 26, "out of range"),
        ("bit(3)", 7, 8, "out of range"),
        ("double", 1.0, math.nan, "no NaN"),
        ("double", 1.0, math.inf, "no infinity"),
        ("double(5,2)", 1.25, 1.255, "rounded"),
        ("char(3)", " a", "a ", "trailing spaces"),
        ("binary(2)", b"ab", b"a", "padded"),
        ("tinytext", "é" * 127, "é" * 128, "too long"),
        ("enum('a','b')", "a", "A", "not one of the labels"),
        ("set('a','b')", "a,b", "b,a", "in their order"),
        ("json", "[0.1]", "[0.12345678901234567891]", "rounded"),
        ("time", timedelta(hours=-838), timedelta(hours=839), "out of range"),
    ],
    "postgres": [
        *ANY_SERVER,
        ("text", "a", "a\0b", "U+0000"),
        ("boolean", 1, 2, "not true or false"),
        ("uuid", str(UUID(int=1)), "1", "not a UUID"),
        ("interval minute", timedelta(minutes=61), timedelta(seconds=61), "rounded"),
        ("smallint[]", [1], [1, 2**15], "out of range"),
    ],
    "sqlite": [
        ("integer", 2.0, 2.5, "not a whole number"),
        ("integer", Decimal(2**63 - 1), Decimal(2**63), "out of range"),
        ("real", 2**53, 2**53 + 1, "rounded"),
        ("real", math.inf, math.nan, "no NaN"),
        ("decimal(38,18)", Decimal("0.5"), Decimal("2418474.103366277612345678"), "rounded"),
        ("string", "seven", "007", "affinity"),
        ("numeric", "12", " 1e3", "affinity"),
    ],
}


@pytest.mark.parametrize("system", NARROW)
def test_a_narrower_column_changes_nothing_silently(shared_tc, request, system):
    database, table = request.getfixturevalue(system), unique()
    database(f"create table {table} ({', '.join(f'c{n} {case[0]}' for n, case in enumerate(NARROW[system]))})")
    outlet = sql_outlet(shared_tc, database, table)
    outlet.send({f"c{n}": [case[1]] for n, case in enumerate(NARROW[system])})
    for n, (_, good, bad, reason) in enumerate(NARROW[system]):
        error = outlet.refuse({f"c{n}": [good, bad]})
        assert f"Table '{table}': Column 'c{n}', row 2: " in error
        assert reason in error
    assert database(f"select count(*) from {table}") == [(1,)]


def test_nanoseconds_are_kept_or_refused(shared_tc, database):
    frame = pl.DataFrame({"at": [1_000, 1_001]}).cast(pl.Datetime("ns"))
    if database.system == "sqlite":
        assert round_trip(shared_tc, database, frame).rows() == [
            ("1970-01-01 00:00:00.000001",),
            ("1970-01-01 00:00:00.000001001",),
        ]
    else:
        assert "Column 'at', row 2: " in sql_outlet(shared_tc, database, unique()).refuse(frame)


@pytest.mark.parametrize("database", ["mysql", "mysql_inserts", "postgres"], indirect=True)
def test_what_only_the_server_can_refuse_also_names_its_row(shared_tc, database):
    table, is_mysql = unique(), database.system == "mysql"
    database(f"create table {table} (name {'text character set latin1' if is_mysql else 'inet'})")
    error = sql_outlet(shared_tc, database, table).refuse({"name": ["192.0.2.1"] * 40_000 + ["😀"]})
    assert ("`name` at row 40001" if is_mysql else "Row 40001, column name") in error.replace("'", "`")
    assert database(f"select * from {table}") == []


def test_zero_is_not_replaced_by_a_generated_key(shared_tc, server):
    key = "auto_increment" if server.system == "mysql" else "generated always as identity"
    server(f"create table {(table := unique())} (id bigint {key} primary key)")
    sql_outlet(shared_tc, server, table).send({"id": [0]})
    sql_outlet(shared_tc, server, table, "if_table_exists='merge', merge_cfg=[MergeCfg(['id'], None)]").send(
        {"id": [9]}
    )
    assert server(f"select * from {table} order by id") == [(0,), (9,)]
