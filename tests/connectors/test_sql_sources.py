"""Snapshots, bound values and result types of the SQL sources."""

from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest

from support.endpoints import sql_inlet, unique
from support.product import run_warnings, wait_until


def running(server, query_start):
    sessions = {
        "mysql": "information_schema.processlist where info",
        "postgres": "pg_stat_activity where state = 'active' and replace(query, 'COPY (', '')",
    }
    return server(f"select 1 from {sessions[server.system]} like '{query_start}%'")


@pytest.mark.parametrize(("transactional", "rows_seen"), [(True, 1), (False, 2)])
def test_queries_share_one_snapshot(shared_tc, server, transactional, rows_seen):
    server(f"create table {(table := unique())} (id int)", f"insert into {table} values (1)")
    wait = (
        "select get_lock('gate', 60) as held"
        if server.system == "mysql"
        else "select pg_advisory_lock(1)::text as held"
    )
    inlet = sql_inlet(shared_tc, server, [wait, f"select * from {table}"], f"transactional={transactional}")
    with closing(server.connect()) as gate:
        gate.cursor().execute(wait)
        plan = shared_tc.json("fn", "trigger", inlet.function, "--no-wait")
        wait_until(lambda: running(server, wait[:15]))
        server(f"insert into {table} values (2)")
    shared_tc("plan", "monitor", plan["id"])
    assert inlet.frame("slot1").height == rows_seen


def test_only_real_parameters_are_bound(shared_tc, database):
    own_syntax = {
        "sqlite": "'\\' as [:no], 1 as `:nor`",
        "mysql": "'\\\\' as `:no`, # it's :not\n 1 as `:nor`",
        "postgres": 'E\'\\\\\' as ":no", /* /* */ :not */ cardinality((array[$x$\':not$x$])[1:one::int]) as ":nor" '
        "from (select 1 as one) as t",
    }
    query = f"select :a as a, ':b''s' as b, -- :c's\n /* :d */ :a as again, {own_syntax[database.system]}; -- done"
    text = "'); drop table t; -- \\ :a"
    [read] = sql_inlet(shared_tc, database, query, f"initial_values={{'a': {text!r}}}").read()
    assert read.rows() == [(text, ":b's", text, "\\", 1)]


def test_bound_values_keep_their_types(shared_tc, server):
    values = {
        "big": 2**63 - 1,
        "huge": 2**70,
        "tiny": Decimal("-1.5E-9"),
        "round": Decimal("12E+3"),
        "ratio": 0.1 + 0.2,
        "day": date(2026, 1, 30),
        "moment": datetime(2026, 1, 30, 12, 34, 56, 1),
    }
    query = f"select {', '.join(f':{name} as {name}_value' for name in values)} where :nothing is null and :yes"
    listed = repr(values | {"nothing": None, "yes": True}).replace("datetime.", "")
    [read] = sql_inlet(
        shared_tc, server, query.replace(" where", " from (select 1) as one where"), f"initial_values={listed}"
    ).read()
    assert [Decimal(value) if isinstance(value, str) else value for value in read.row(0)] == list(values.values())


def test_a_bound_time_keeps_its_microseconds(shared_tc, database):
    stamp = {"sqlite": "timestamp", "mysql": "timestamp(6)", "postgres": "timestamptz"}[database.system]
    database(f"create table {(table := unique())} (id int, at {stamp})")
    settings = "initial_values={'since': datetime(2026, 1, 1, tzinfo=timezone(timedelta(hours=5.5)))}"
    body = "ctx.set_attr('since', frames[0].max_for('at')['at'])"
    inlet = sql_inlet(shared_tc, database, f"select * from {table} where at > :since", settings, body=body)
    for id in (1, 2, 3):
        database(f"insert into {table} values ({id}, '2026-01-30 12:34:56.12345{id}')")
        assert inlet.read()[0]["id"].to_list() == [id]


def test_an_empty_result_has_its_types(shared_tc, database):
    columns = "id bigint, name varchar(9), price decimal(10,2), day date, ratio double precision"
    database(f"create table {(table := unique())} ({columns})")
    [read] = sql_inlet(shared_tc, database, f"select * from {table}").read()
    assert (read.height, read.dtypes) == (0, [pl.Int64, pl.String, pl.Decimal(10, 2), pl.Date, pl.Float64])


def test_overrides_convert_exactly_or_fail(shared_tc, database):
    database(
        f"create table {(table := unique())} (id bigint, code varchar(9))", f"insert into {table} values (1, '1.5')"
    )
    queries = [f"select * from {table} order by id", f"select id from {table}"]
    settings = "schema_overrides=[{'id': pl.Int8, 'code': pl.Decimal(4, 2)}, {'id': pl.String}]"
    inlet = sql_inlet(shared_tc, database, queries, settings)
    first, second = inlet.read()
    assert (first.dtypes, first.rows(), second.rows()) == ([pl.Int8, pl.Decimal(4, 2)], [(1, Decimal("1.5"))], [("1",)])
    database(f"insert into {table} values (128, '1')")
    assert "Column 'id', row 2: 128 does not fit int8: it is out of range" in inlet.refuse()
    assert (
        "Did you mean 'code'?" in sql_inlet(shared_tc, database, queries, "schema_overrides={'cod': pl.Int8}").refuse()
    )


def test_a_mysql_sum_is_a_number(shared_tc, mysql):
    mysql(f"create table {(table := unique())} (n bigint)", f"insert into {table} values ({2**63 - 1}), ({2**63 - 1})")
    assert sql_inlet(shared_tc, mysql, f"select sum(n) as total from {table}").read()[0].item() == 2**64 - 2


def test_mysql_dates_that_do_not_exist_are_null_with_one_warning(shared_tc, mysql):
    table = unique()
    rows = "('0000-00-00', '2025-00-15 01:02:03'), ('2025-02-30', '2025-01-15')"
    mysql(
        "set sql_mode = 'ALLOW_INVALID_DATES'",
        f"create table {table} (day date, at datetime)",
        f"insert into {table} values {rows}",
    )
    inlet = sql_inlet(
        shared_tc, mysql, [f"select * from {table}"] * 2, "schema_overrides=[None, {'day': pl.String, 'at': pl.String}]"
    )
    typed, text = inlet.read()
    assert typed.rows() == [(None, None), (None, datetime(2025, 1, 15))]
    assert text.row(0) == ("0000-00-00", "2025-00-15 01:02:03")
    [warning] = run_warnings(inlet.plan)
    assert "Read 3 impossible dates as null" in warning


@pytest.mark.parametrize(
    ("system", "expression", "reason", "override", "kept"),
    [
        ("mysql", "cast('-838:59:59' as time)", "before 24:00:00", "Duration('us')", timedelta(hours=-839, seconds=1)),
        ("postgres", "time '24:00'", "before 24:00:00", "Duration('us')", timedelta(days=1)),
        ("postgres", "interval '1 month'", "months", "String", "1 mon"),
        ("postgres", "timestamp 'infinity'", "infinite", "String", "infinity"),
        ("postgres", "'NaN'::numeric(5,2)", "not a plain number", "String", "NaN"),
        ("postgres", "array[[1], [2]]", "not a plain number", "List(pl.List(pl.Int8))", [[1], [2]]),
    ],
)
def test_a_value_that_its_natural_type_cannot_hold(shared_tc, request, system, expression, reason, override, kept):
    database, query = request.getfixturevalue(system), f"select {expression} as odd"
    error = sql_inlet(shared_tc, database, query).refuse()
    assert "Column 'odd', row 1: " in error
    assert reason in error
    assert sql_inlet(shared_tc, database, query, f"schema_overrides={{'odd': pl.{override}}}").read()[0].rows() == [
        (kept,)
    ]


def test_sqlite_types_follow_all_the_values_where_nothing_is_declared(shared_tc, sqlite):
    sqlite(f"create table {(table := unique())} (loose, mixed numeric, at datetime, id integer)")
    sqlite(f"insert into {table} values (1, 1, '2026-01-30T12:00:00+01:00', 1), (1.5, 'a', null, 'two')")
    queries = [f"select loose, mixed, at, null as nothing_, 1 + 1 as two from {table}", f"select at from {table}"]
    read, typed = sql_inlet(
        shared_tc, sqlite, queries, "schema_overrides=[None, {'at': pl.Datetime('us', 'UTC')}]"
    ).read()
    assert read.rows() == [(1.0, "1", "2026-01-30T12:00:00+01:00", None, 2), (1.5, "a", None, None, 2)]
    assert typed.row(0) == (datetime(2026, 1, 30, 11, tzinfo=UTC),)
    assert (
        "Column 'id', row 2: \"two\" does not fit int64"
        in sql_inlet(shared_tc, sqlite, f"select id from {table}").refuse()
    )


def test_a_query_that_is_wrong_fails_and_changes_nothing(shared_tc, database):
    database(f"create table {(table := unique())} (id int)", f"insert into {table} values (1)")
    for query, message in [
        (f"drop table {table}", "Query 1"),
        (f"delete from {table} returning id", "Query 1"),
        (f"select missing from {table}", "missing"),
        (f"select id, id from {table}", "Two columns are named 'id'"),
        (f"select id from {table} where id > :since", ":since has no value"),
    ]:
        assert message in sql_inlet(shared_tc, database, query).refuse()
    assert database(f"select * from {table}") == [(1,)]


def test_a_timeout_ends_the_query_in_the_database_too(shared_tc, database):
    endless = {
        "sqlite": "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n",
        "mysql": "select benchmark(1e12, sha2('a', 512))",
        "postgres": "select pg_sleep(600)::text",
    }[database.system]
    assert "timeout" in sql_inlet(shared_tc, database, endless, options="timeout=1").refuse()
    if database.system != "sqlite":
        wait_until(lambda: not running(database, endless[:15]))


@pytest.mark.parametrize(
    ("query", "settings", "message"),
    [
        ("select 1; select 2", "", "must be one statement"),
        ("-- nothing", "", "is empty"),
        ("select 'a", "", "is not closed"),
        ("select :a", "initial_values={'b': 1}", "no query has :b"),
        ("select :a", "initial_values={'a': [1]}", ":a cannot be bound"),
        ("select 1", "schema_overrides=[None, None]", "one entry for each query"),
    ],
)
def test_bad_options_are_refused_at_registration(shared_tc, sqlite, query, settings, message):
    assert message in sql_inlet(shared_tc, sqlite, query, settings, code=1).applied.stderr


def test_mysql_computed_bits_are_read_in_either_spelling(shared_tc, mysql):
    mysql(
        f"create table {(table := unique())} (a bit(1), b bit(8), c bit(64))", f"insert into {table} values (1, 200, 5)"
    )
    query = f"select coalesce(a, a) a, coalesce(b, b) b, greatest(c, c) c, (select b) d, b e from {table}"
    assert sql_inlet(shared_tc, mysql, query).read()[0].rows() == [(True, 200, 5, 200, 200)]
    assert "Add '+ 0'" in sql_inlet(shared_tc, mysql, f"select if(a, b, b) from {table}").refuse()


@pytest.mark.parametrize("system", ["mysql", "mariadb"])
def test_a_computed_bit_that_may_be_a_byte_or_a_digit_is_refused(shared_tc, request, system):
    database, table = request.getfixturevalue(system), unique()
    database(
        f"create table {table} (five bit(8), digit bit(8))",
        f"insert into {table} values (5, 53)",  # The byte 53 is the digit 5.
        f"create view {table}_view as select digit, coalesce(five, five) as computed from {table}",
    )
    assert sql_inlet(shared_tc, database, f"select digit, computed + 0 from {table}_view").read()[0].rows() == [(53, 5)]
    for query in (f"select computed from {table}_view", f"select coalesce(five, five) from {table}"):
        assert "Add '+ 0'" in sql_inlet(shared_tc, database, query).refuse()


@pytest.mark.parametrize("system", ["mysql", "mariadb"])
def test_mysql_changes_no_value_in_silence(shared_tc, request, system):
    database, table = request.getfixturevalue(system), unique()
    database(
        f"create table {table} (v mediumtext) engine = MyISAM",
        f"insert into {table} values (repeat('a', 900000)), (repeat('b', 900000))",
    )
    inlet = sql_inlet(shared_tc, database, [f"select group_concat(v) from {table}", "select cast('1x' as signed)"])
    assert len(inlet.read()[0].item()) == 1_800_001
    engine, cast = run_warnings(inlet.plan)
    assert f"Query 1: The table '{table}' uses MyISAM" in engine
    assert "Query 2: The server changed a value, or made it null: Truncated incorrect INTEGER value: '1x'" in cast
    assert "max_allowed_packet" in sql_inlet(shared_tc, database, f"select repeat(v, 1000) from {table}").refuse()


@pytest.mark.parametrize("refill", ["truncate {0}", "drop table {0}; create table {0} (id int)"])
def test_a_postgres_table_that_is_being_refilled_never_looks_empty(shared_tc, postgres, refill):
    postgres(f"create table {(table := unique())} (id int)", f"insert into {table} values (1)")
    inlet = sql_inlet(shared_tc, postgres, f"select * from {table}")
    with closing(postgres.connect()) as loader:
        loader.execute(f"begin; {refill.format(table)}; insert into {table} values (2)")
        plan = shared_tc.json("fn", "trigger", inlet.function, "--no-wait")
        wait_until(lambda: postgres("select 1 from pg_locks where not granted"))
        loader.execute("commit")
    shared_tc("plan", "monitor", plan["id"])
    assert inlet.frame("slot0").rows() == [(2,)]


def test_a_postgres_type_that_is_left_as_text_has_a_warning(shared_tc, postgres):
    query = "select '10.0.0.1'::inet as address, int4range(1, 5) as span, gen_random_uuid() as id"
    inlet = sql_inlet(shared_tc, postgres, query, "schema_overrides={'span': pl.String}")
    inlet.read()
    [warning] = run_warnings(inlet.plan)
    assert "Column 'address' is left as text, as no frame has the type inet" in warning
