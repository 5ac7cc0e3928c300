"""A cursor gives each new or changed row once, however late it commits."""

import random
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from support.databases import PASSWORD, postgres_server, postgres_standby
from support.endpoints import sql_inlet, unique
from support.product import python_file, run_warnings, wait_until


@pytest.fixture(params=["sqlite", "mysql", "mariadb", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["mysql", "mariadb", "postgres"])
def server(request):
    return request.getfixturevalue(request.param)


def new_table(database, columns, *rows):
    database(f"create table {(table := unique())} ({columns})")
    if rows:
        database(f"insert into {table} values {', '.join(rows)}")
    return table


def follow(tc, database, table, cursor="'id', lookback='0s'", settings="", **options):
    return sql_inlet(tc, database, f"select * from {table}", f"cursor=Cursor({cursor}), {settings}", **options)


def ids(inlet):
    return sorted(inlet.read()[0]["id"])


def settle(inlet):
    """Runs until the floor of a cursor with no lookback has caught up, which must give nothing."""
    assert ids(inlet) == ids(inlet) == []


def rewrite(inlet, database, queries, settings):
    """Changes the source of an inlet with one output, which takes the last slot."""
    parameters = ", ".join(f"slot{slot}" for slot in range(len(queries)))
    code = f"""
        from tablecast.conn.{database.system} import *

        @publisher({database.prefix}Src({queries!r}, {settings}), ["slot0"])
        def move({parameters}):
            return slot{len(queries) - 1}
    """
    inlet.put(f"{inlet.collection}/move.py", python_file(code))
    inlet.apply()


def numbers(count):
    return f"with recursive n(i) as (select 1 union all select i + 1 from n where i < {count}) select"


def test_new_and_changed_rows_come_once(shared_tc, database):
    table = new_table(database, "id int primary key, at int, v text", "(1, 10, 'a')", "(2, 20, 'b')", "(3, null, 'c')")
    inlet = follow(shared_tc, database, table, "'at', keys=['id'], lookback='0s'")
    [first] = inlet.read()
    assert (first.columns, first.height) == (["id", "at", "v"], 3)
    settle(inlet)
    assert inlet.frame("slot0").schema == first.schema

    database(f"update {table} set at = 20 where id = 1", f"insert into {table} values (4, 20, 'tie'), (5, null, 'e')")
    assert ids(inlet) == [1, 4, 5]
    for value in ("changed", "b"):
        database(f"update {table} set v = '{value}' where id in (2, 3)")
        assert sorted(inlet.read()[0].rows()) == [(2, 20, value), (3, None, value)]
    assert run_warnings(inlet.plan) == []


KINDS = [
    ("sqlite", "real", ["0.1", "0.2", "0.30000000000000004"]),
    ("sqlite", "timestamp", [f"'2020-01-30T12:00:00.{n}'" for n in (1, 25, 3)]),
    ("sqlite", "date", ["'2020-01-30'", "'2020-01-31'", "'2020-02-01'"]),
    ("mysql", "bigint unsigned", [str(2**64 - n) for n in (3, 2, 1)]),
    ("mysql", "decimal(30,10)", [f"12345678901234567890.000000000{n}" for n in (1, 2, 3)]),
    ("mysql", "timestamp(6) null", [f"'2020-01-30 12:00:00.00000{n}'" for n in (1, 2, 3)]),
    ("mysql", "varchar(9)", ["'a'", "'B''s'", "'c'"]),
    ("mariadb", "datetime(6)", [f"'2020-01-30 12:00:00.00000{n}'" for n in (1, 2, 3)]),
    ("mariadb", "date", ["'2020-01-30'", "'2020-01-31'", "'2020-02-01'"]),
    ("postgres", "numeric", ["9.5", "10", "10.001"]),
    ("postgres", "timestamptz", [f"'2020-01-30 12:00:00.00000{n}+05'" for n in (1, 2, 3)]),
    ("postgres", "timestamp", [f"'2020-01-30 12:00:00.00000{n}'" for n in (1, 2, 3)]),
    ("postgres", "uuid", [f"'0190000{n}-0000-7000-8000-000000000000'" for n in (1, 2, 3)]),
    ("pgbouncer", "date", ["'2020-01-30'", "'2020-01-31'", "'2020-02-01'"]),
]


@pytest.mark.parametrize(("system", "kind", "values"), KINDS, ids=[f"{system}-{kind}" for system, kind, _ in KINDS])
def test_each_kind_of_column(shared_tc, request, system, kind, values):
    database, (low, middle, high) = request.getfixturevalue(system), values
    table = new_table(database, f"id int, at {kind}", f"(1, {low})", f"(2, {middle})")
    inlet = follow(shared_tc, database, table, "'at', keys=['id'], lookback='0s'")
    assert ids(inlet) == [1, 2]
    assert ids(inlet) == []
    # The first lies at the floor, which shows that the older rows are no longer read.
    database(f"insert into {table} values (3, {low}), (4, {middle}), (5, {high})")
    assert ids(inlet) == [4, 5]


def test_lookback_covers_a_value_that_was_taken_early(shared_tc, database):
    table = new_table(database, "id int", "(1)", "(3)", "(5)")
    inlet = follow(shared_tc, database, table, "'id', keys=['id']")
    assert ids(inlet) == [1, 3, 5]
    settle(inlet)
    database(f"insert into {table} values (0), (2), (6)")
    assert ids(inlet) == [0, 2, 6]


def test_the_floor_rises_when_lookback_has_passed(shared_tc, sqlite):
    table = new_table(sqlite, "id int", "(2)", "(4)")
    inlet = follow(shared_tc, sqlite, table, "'id', lookback=timedelta(seconds=1)")
    assert ids(inlet) == [2, 4]
    sqlite(f"insert into {table} values (1)")
    time.sleep(1)
    assert ids(inlet) == [1]
    sqlite(f"insert into {table} values (0), (3)")
    assert ids(inlet) == [3]


def reader_of(server, table):
    """A connection whose login may only read that table."""
    if server.system == "mysql":
        server(f"create user {table} identified by '{PASSWORD}'", f"grant select on {table} to {table}")
    else:
        server(f"create role {table} login password '{PASSWORD}'", f"grant select on {table} to {table}")
    return server.connection("Src", credentials={"user": table, "password": f"secret:{PASSWORD}"})


@pytest.mark.parametrize("has_few_rights", [False, True])
def test_an_open_transaction_holds_the_floor_past_lookback(shared_tc, server, has_few_rights):
    table = new_table(server, "id int primary key", "(1)")
    inlet = follow(shared_tc, server, table, connection=reader_of(server, table) if has_few_rights else None)
    with closing(server.connect()) as slow:
        slow.cursor().execute("begin")
        slow.cursor().execute(f"insert into {table} values (2)")
        # More than the first window takes when nothing is open.
        server(f"insert into {table} values {', '.join(f'({id})' for id in range(3, 10_010))}")
        assert len(ids(inlet)) == 10_008
        settle(inlet)
        slow.cursor().execute("commit")
    time.sleep(0.1)  # For how long InnoDB keeps its list of transactions.
    assert ids(inlet) == [2]
    server(f"insert into {table} values (0), (20000)")
    assert ids(inlet) == [20000]


def test_a_postgres_transaction_counts_before_its_first_write(shared_tc, postgres):
    table = new_table(postgres, "id int, at timestamptz default now()")
    inlet = follow(
        shared_tc, postgres, table, "'at', keys=['id'], lookback='0s'", connection=reader_of(postgres, table)
    )
    with closing(postgres.connect()) as slow:
        slow.execute("begin")
        postgres(f"insert into {table} values (2)", f"insert into {table} values (3)")
        assert ids(inlet) == [2, 3]
        settle(inlet)
        slow.execute(f"insert into {table} values (1); commit")
    assert ids(inlet) == [1]


def test_random_writers_lose_and_repeat_nothing(shared_tc, server):
    chance, clock = random.Random(7), iter(range(1, 10_000))
    table = new_table(server, "id int primary key, at int")
    inlet = follow(shared_tc, server, table, "'at', keys=['id'], lookback='0s'", connection=reader_of(server, table))
    published = []
    with closing(server.connect()) as a, closing(server.connect()) as b, closing(server.connect()) as c:
        writers = {a.cursor(): [], b.cursor(): [], c.cursor(): []}  # With the rows that each alone writes.
        for writer in writers:
            writer.execute("begin")
        for _ in range(12):
            for writer, own in chance.choices(list(writers.items()), k=6):
                at = next(clock)
                if own and chance.random() < 0.4:
                    writer.execute(f"update {table} set at = {at} where id = {chance.choice(own)}")
                else:
                    writer.execute(f"insert into {table} values ({at}, {at})")
                    own.append(at)
                if chance.random() < 0.3:
                    writer.execute("commit")
                    writer.execute("begin")
            published += inlet.read()[0].rows()
        for writer in writers:
            writer.execute("commit")
    published += inlet.read()[0].rows()
    assert len(set(published)) == len(published)
    assert sorted(dict(published).items()) == server(f"select * from {table} order by id")


def test_a_value_far_ahead_hides_no_later_row(shared_tc, postgres):
    rows = ["(1, now())", "(2, '2999-01-01')", "(3, '2999-01-02')", "(1000000, 'infinity')"]
    table = new_table(postgres, "id int, at timestamptz", *rows)
    as_text = "schema_overrides={'at': pl.String}"
    by_time = follow(shared_tc, postgres, table, "'at', keys=['id'], lookback='0s'", as_text)
    by_id = follow(shared_tc, postgres, table, settings=as_text)
    for inlet in (by_time, by_id):
        assert len(ids(inlet)) == 4
        settle(inlet)
    postgres(f"insert into {table} values (4, now()), (5, '-infinity')")
    assert ids(by_time) == ids(by_id) == [4, 5]
    assert "Column 'at', row 4: " in follow(shared_tc, postgres, table).refuse()


def test_a_clock_that_is_put_back_loses_no_row(shared_tc, database):
    kind = "datetime" if database.system == "mysql" else "timestamp"
    times = [f"'2025-11-02 {time}:00'" for time in ("00:50", "01:30", "01:55", "01:05")]
    table = new_table(database, f"id int, at {kind}", *(f"({id}, {times[id]})" for id in range(3)))
    inlet = follow(shared_tc, database, table, "'at', keys=['id'], lookback='0s'")
    assert ids(inlet) == [0, 1, 2]
    settle(inlet)
    database(f"insert into {table} values (3, {times[3]})")
    assert ids(inlet) == [3]


@pytest.mark.parametrize("system", ["mysql", "mariadb"])
@pytest.mark.parametrize("kind", ["datetime not null", "timestamp null"])
def test_a_zero_date_counts_as_no_value(shared_tc, request, system, kind):
    database = request.getfixturevalue(system)
    table = new_table(database, f"id int, at {kind}, index (at)", "(1, '2020-01-01')", "(2, '2020-01-02')")
    inlet = follow(shared_tc, database, table, "'at', keys=['id'], lookback='0s'")
    assert ids(inlet) == [1, 2]
    settle(inlet)
    database("set sql_mode = ''", f"insert into {table} values (3, '0000-00-00')")
    assert ids(inlet) == [3]
    settle(inlet)
    assert not any("server changed" in warning for warning in run_warnings(inlet.plan))


@pytest.mark.parametrize("system", ["mysql", "mariadb"])
def test_mysql_reads_the_window_by_its_index(shared_tc, request, system):
    database = request.getfixturevalue(system)
    rows = [f"({id}, '{datetime(2020, 1, 1) + timedelta(seconds=id)}', 'x')" for id in range(20_000)]
    table = new_table(database, "id int primary key, at timestamp null, v text, index (at)", *rows)
    inlet = follow(shared_tc, database, table, "'at', keys=['id'], lookback='0s'")
    assert len(ids(inlet)) == 20_000
    assert ids(inlet) == []

    def rows_read():
        return sum(int(count) for _, count in database("show global status like 'Handler_read%'"))

    before = rows_read()
    assert ids(inlet) == []
    assert rows_read() - before < 5_000


def test_after_the_first_run_a_large_table_is_read_only_near_its_end(shared_tc, postgres):
    table = new_table(postgres, "id int primary key, at timestamptz")
    start = datetime.now(UTC) - timedelta(days=30)
    postgres(
        f"insert into {table} select i, timestamptz '{start}' + i * interval '1s' from generate_series(1, 60000) i",
        f"create index on {table} (at); analyze {table}",
    )
    inlet = follow(shared_tc, postgres, table, "'at', keys=['id'], lookback='4h'")
    assert len(ids(inlet)) == 60_000
    postgres(f"update {table} set id = -id where id in (45500, 45700)")
    assert ids(inlet) == [-45_700]


def test_ties_past_what_is_remembered_are_counted(shared_tc, sqlite):
    table = new_table(sqlite, "id int, batch int")
    sqlite(f"insert into {table} {numbers(500_001)} i, 1 from n")
    inlet = follow(shared_tc, sqlite, table, "'batch', keys=['id']")
    assert inlet.read()[0].height == 500_001
    sqlite(f"insert into {table} values (-1, 2)")
    assert ids(inlet) == [-1]
    sqlite(f"insert into {table} values (-2, 1)")
    assert "1 row arrived with 'batch' at or below 1" in inlet.refuse()

    sqlite(f"update {table} set batch = null")
    assert "Too many rows have no 'batch'" in follow(shared_tc, sqlite, table, "'batch'").refuse()
    sqlite(f"drop table {table}")


def test_a_list_gives_each_query_its_own(shared_tc, database):
    table = new_table(database, "id int, v int", "(1, 1)", "(2, 2)")
    queries = [f"select * from {table} where v >= :least order by id; -- a comment", f"select id from {table}"]
    inlet = sql_inlet(shared_tc, database, queries, "cursor=[Cursor('id'), None], initial_values={'least': 2}")
    assert [frame.height for frame in inlet.read()] == [1, 2]
    assert [frame.height for frame in inlet.read()] == [0, 2]


def test_a_changed_query_goes_on_only_over_the_same_rows(shared_tc, database):
    table = new_table(database, "id int, v int", "(1, 1)", "(2, 2)")
    other = new_table(database, "id int, v int", "(1, 10)", "(2, 20)")
    inlet, cursor = follow(shared_tc, database, table), "Cursor('id', lookback='0s')"
    assert ids(inlet) == [1, 2]
    settle(inlet)
    database(f"alter table {table} add w int default 7", f"insert into {table} values (3, 3, 3)")
    assert ids(inlet) == [3]

    rewrite(inlet, database, [f"select id from {other}", f"select * from {table}"], f"cursor={cursor}")
    assert (ids(inlet), run_warnings(inlet.plan)) == ([], [])
    rewrite(inlet, database, [f"select * from {table}"], f"cursor={cursor}")
    assert ids(inlet) == []
    rewrite(inlet, database, [f"select v, id from {table}"], "cursor=Cursor('id', keys=['v'])")
    assert ids(inlet) == []
    assert "The query or the connection has changed. The cursor goes on" in run_warnings(inlet.plan)[0]

    rewrite(inlet, database, [f"select v, id from {table}"], "cursor=Cursor('v')")
    assert "The cursor was on 'id'" in inlet.refuse()
    shared_tc("plan", "cancel", inlet.plan["id"], code=None)
    rewrite(inlet, database, [f"select * from {other}"], f"cursor={cursor}")
    assert "its newest rows are not those that the cursor last read" in inlet.refuse()
    shared_tc("plan", "cancel", inlet.plan["id"], code=None)
    shared_tc("fn", "update", "--coll", inlet.collection, "--name", "move", "--reset-state")
    assert ids(inlet) == [1, 2]


def test_an_edited_query_keeps_its_cursor_among_plain_ones(shared_tc, sqlite):
    table = new_table(sqlite, "id int, v int", "(1, 1)", "(2, 2)")
    inlet, cursor = follow(shared_tc, sqlite, table), "Cursor('id', lookback='0s')"
    assert ids(inlet) == [1, 2]
    rewrite(inlet, sqlite, ["select 1 as a", f"select id, v from {table}"], f"cursor=[None, {cursor}]")
    assert ids(inlet) == []
    sqlite(f"insert into {table} values (3, 3)")
    rewrite(inlet, sqlite, [f"select v, id from {table}"], f"cursor={cursor}")
    assert ids(inlet) == [3]


def test_a_standby_shows_the_newest_open_transaction(shared_tc):
    settings = ["--fsync=off", "--wal-level=logical"]
    with postgres_server(*settings) as primary, postgres_standby(primary, *settings) as standby:

        def wait_for_rows(count):
            [(place,)] = primary("select pg_current_wal_lsn()::text")
            wait_until(lambda: standby(f"select pg_last_wal_replay_lsn() >= '{place}'") == [(True,)])
            assert standby(f"select count(*) from {table}") == [(count,)]

        table = new_table(primary, "id int", "(1)")
        wait_for_rows(1)
        inlet = follow(shared_tc, standby, table)
        assert ids(inlet) == [1]
        with closing(primary.connect()) as older, closing(primary.connect()) as newer:
            older.execute(f"begin; insert into {table} values (3)")
            newer.execute(f"begin; insert into {table} values (2)")
            older.execute("commit")
            wait_for_rows(2)
            assert ids(inlet) == [3]
            settle(inlet)
            newer.execute("commit")
        wait_for_rows(3)
        assert ids(inlet) == [2]


def test_another_database_is_refused_and_a_copy_is_followed(shared_tc, sqlite, tmp_path):
    table = new_table(sqlite, "id int, v int", "(1, 1)", "(2, 2)")
    inlet = follow(shared_tc, sqlite, table)
    assert ids(inlet) == [1, 2]
    settle(inlet)
    for name, rows in {"other": "(1, 5), (2, 6)", "copy": "(1, 1), (2, 2), (3, 3)"}.items():
        moved = type(sqlite)(tmp_path / f"{name}.db")
        moved(f"create table {table} (id int, v int)", f"insert into {table} values {rows}")
        inlet.connect(moved.connection("Src"))
        if name == "other":
            assert "--reset-state" in inlet.refuse()
    assert ids(inlet) == [3]


def test_what_a_cursor_cannot_follow_is_pointed_out(shared_tc, sqlite):
    table = new_table(sqlite, "id int, code text, data blob", *(f"({n}, '{n}', x'00')" for n in (8, 9, 10)))
    assert "is text, in which 8 sorts after 10" in follow(shared_tc, sqlite, table, "'code'").refuse()
    assert "'data' is binary" in follow(shared_tc, sqlite, table, "'data'").refuse()
    assert "Did you mean 'code'?" in follow(shared_tc, sqlite, table, "'id', keys=['cod']").refuse()
    assert "missing" in follow(shared_tc, sqlite, table, "'missing'").refuse()

    restless = sql_inlet(shared_tc, sqlite, f"select id, random() as r from {table}", "cursor=Cursor('id')")
    assert ids(restless) == ids(restless)
    assert "Leave a column such as now() out" in run_warnings(restless.plan)[0]

    refilled = follow(shared_tc, sqlite, table)
    assert ids(refilled) == [8, 9, 10]
    settle(refilled)
    sqlite(f"delete from {table}", f"insert into {table} (id) values (1)")
    assert ids(refilled) == []
    assert "The highest 'id' has fallen to 1" in run_warnings(refilled.plan)[0]
    sqlite(f"insert into {table} (id) values (2)")
    assert "New rows have 'id' at or below 9" in refilled.refuse()


def test_an_override_that_mends_a_run_repeats_no_row(shared_tc, postgres):
    table = new_table(postgres, "id int, at timestamptz, wait interval", "(1, '2020-01-01 00:00:00.5', '1 day')")
    inlet = follow(shared_tc, postgres, table, "'at', keys=['id']")
    assert ids(inlet) == [1]
    postgres(f"insert into {table} values (2, 'infinity', '1 month')")
    settings = "cursor=Cursor('at', keys=['id']), schema_overrides={'at': pl.String, 'wait': pl.String}"
    rewrite(inlet, postgres, [f"select * from {table}"], settings)
    assert ids(inlet) == [2]


@pytest.mark.parametrize(
    ("cursor", "message"),
    [
        ("'id'", "'cursor' takes Cursor("),
        ("[Cursor('id'), None]", "one entry for each query"),
        ("Cursor('id', lookback='soon')", "'lookback' must be a duration"),
        ("Cursor('id', keys='id')", "'keys'"),
        ("Cursor('')", "'column' must name"),
    ],
)
def test_bad_cursors_are_refused_at_registration(shared_tc, sqlite, cursor, message):
    assert message in sql_inlet(shared_tc, sqlite, "select 1 as id", f"cursor={cursor}", code=1).applied.stderr
