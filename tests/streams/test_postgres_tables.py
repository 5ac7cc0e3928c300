"""Values, partitions, DDL and grants."""

import re

import pytest

from support.databases import PASSWORD, postgres_server
from support.product import python_file, wait_until
from support.streams import OLD, OP, PostgresCapture

TABLE = "create table {t} (id int primary key, v text)"
PARTITIONED = [
    "create table {t} (id int primary key, v text) partition by range (id)",
    "create table {low} partition of {t} for values from (0) to (10)",
    "create table {high} (v text, id int not null)",
    "alter table {t} attach partition {high} for values from (10) to (20)",
    "insert into {t} values (1, 'a'), (11, 'b')",
]
TYPES = [
    "create type mood as enum ('sad', 'très bien')",
    "create domain price as numeric(8,2) check (value > 0)",
    "create domain address as inet",
    "create type pair as (n int, at timestamptz)",
    "create type host as (ip inet, seen date)",
]
# A type, a value as SQL, and as `table data` shows it.
CORPUS = [
    ("boolean", "true", True),
    ("smallint", "-32768", -32768),
    ("integer", "2147483647", 2147483647),
    ("bigint", "9007199254740993", 9007199254740993),
    ("real", "0.1", 0.1),
    ("double precision", "0.30000000000000004", 0.30000000000000004),
    ("numeric(38,18)", "2418474.1033662776", "2418474.103366277600000000"),
    ("numeric(65,30)", "1.1", "1.1" + "0" * 29),
    ("numeric", "'NaN'", "NaN"),
    ("numeric", "-1.50", "-1.50"),
    ("money", "-12.34", "-12.34"),
    ("text", "'é \"😀\\'", 'é "😀\\'),
    ("varchar(5)", "''", ""),
    ("char(3)", "'a'", "a  "),
    ("name", "'n'", "n"),
    ('"char"', "'c'", "c"),
    ("bytea", "'\\x00ff'", ...),
    ("date", "'2026-01-02'", "2026-01-02"),
    ("time", "'23:59:59.999999'", "23:59:59.999999"),
    ("timetz", "'12:00+05:30'", "12:00:00+05:30"),
    ("timestamp", "'1969-12-31 23:59:59.5'", ...),
    ("timestamptz", "'2026-01-30 12:34:56-05'", ...),
    ("interval", "'1 day -0.5 seconds'", ...),
    ("uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ("json", "'[1,  2.50]'", "[1,  2.50]"),
    ("jsonb", "'[1,  2.50]'", "[1, 2.50]"),
    ("xml", "'<a>é</a>'", "<a>é</a>"),
    ("inet", "'10.0.0.1'", "10.0.0.1/32"),
    ("cidr", "'10.0.0.0/8'", "10.0.0.0/8"),
    ("macaddr", "'08:00:2b:01:02:03'", "08:00:2b:01:02:03"),
    ("bit(3)", "'101'", "101"),
    ("varbit", "'10'", "10"),
    ("point", "'(0.30000000000000004,2)'", "(0.30000000000000004,2)"),
    ("tsvector", "'a b'", "'a' 'b'"),
    ("oid", "7", "7"),
    ("pg_lsn", "'1/A'", "1/A"),
    ("aclitem", "'app=r/app'", "app=r/app"),
    ("tstzrange", "'[2026-01-02 00:00-05,)'", '["2026-01-02 05:00:00+00",)'),
    ("int4multirange", "int4multirange(int4range(1, 3))", "{[1,3)}"),
    ("mood", "'très bien'", "très bien"),
    ("price", "1.5", "1.50"),
    ("address", "'::1'", "::1/128"),
    ("pair", "row(1, '2026-01-02 00:00+00')", ...),
    ("host", "row('10.0.0.1', '2026-01-02')", "(10.0.0.1,2026-01-02)"),
    ("int[]", "array[1, null]", [1, None]),
    ("text[]", "array[]::text[]", []),
    ("mood[]", "array['sad'::mood]", ["sad"]),
    ("price[]", "array[2::price]", ["2.00"]),
    ("inet[]", "array['10.0.0.1'::inet, null]", ["10.0.0.1/32", None]),
    ("money[]", "array[1::money]", ["$1.00"]),
    ("bigint generated always as (c1 * 2) stored", "default", -65536),
]


@pytest.fixture
def capture(postgres_capture):
    return postgres_capture


def login(name):
    return {"credentials": {"user": name, "password": f"secret:{PASSWORD}"}}


def test_every_type_is_the_same_by_query_snapshot_and_log(capture):
    role, names = capture.name, [f"c{i}" for i in range(len(CORPUS))]
    columns = ", ".join(f"{name} {kind}" for name, (kind, _, _) in zip(names, CORPUS, strict=True))
    capture.sql(*TYPES, f"create table {{t}} (id int primary key, {columns})")
    odd = ["datestyle = 'SQL, DMY'", "timezone = 'Asia/Kolkata'", "extra_float_digits = -3", "bytea_output = escape"]
    odd += ["intervalstyle = sql_standard", "client_encoding = latin1", "standard_conforming_strings = off"]
    capture.sql(
        f"create role {role} login superuser password '{PASSWORD}'", *(f"alter role {role} set {s}" for s in odd)
    )
    values = ", ".join(value for _, value, _ in CORPUS)
    capture.sql(f"insert into {{t}} values (1, {values})", "insert into {t} (id) values (2)")
    capture.start(connection=login(role))
    capture.sql(f"insert into {{t}} values (3, {values})", "insert into {t} (id) values (4)")
    capture.sql("update {t} set id = id where id = 1")

    def cells(row, prefix=""):
        return [row[prefix + name] for name in names]

    loaded, loaded_nulls, logged, logged_nulls, updated = capture.changes(5)
    assert cells(loaded) == cells(logged) == cells(updated) == cells(updated, OLD)
    assert cells(loaded_nulls) == cells(logged_nulls) == [None] * len(names)
    assert cells(logged) == [
        cell if shown is ... else shown for cell, (*_, shown) in zip(cells(logged), CORPUS, strict=True)
    ]

    query = f"""
        from tablecast.conn.postgres import PostgresSrc
        @publisher(PostgresSrc(["select * from {capture["t"]} where id = 1"]), ["t"])
        def read(t):
            return t
    """
    capture.tc.apply({"query/conn.yaml": capture.database.connection("Src"), "query/read.py": python_file(query)})
    capture.tc.trigger("query/read")
    assert cells(capture.tc.json("table", "data", "query/t")[0]) == cells(logged)
    assert capture.tc.schema("query/t").items() <= capture.tc.schema(f"{capture.name}/t").items()


def test_many_values_that_the_server_casts_keep_their_rows(capture):
    capture.sql("create table {t} (id int primary key, ip inet, m money)", "create table {u} (id int)")
    capture.start(["t", "u"])
    fill = "insert into {t} select n, '10.0.0.0'::inet + n, nullif(n % 3, 0) from generate_series(0, 9999) n"
    capture.sql("begin", fill, "insert into {u} values (1)", "delete from {t} where id = 1", "commit")
    assert [(row["id"], row["ip"], row["m"]) for row in capture.changes(10_001)] == [
        (n, f"10.0.{n // 256}.{n % 256}/32", f"{n % 3}.00" if n % 3 else None) for n in [*range(10_000), 1]
    ]


def test_a_value_that_no_frame_holds_is_named(capture):
    capture.sql("create table {t} (id int primary key, due date)")
    capture.start(mirror=True)
    capture.sql("insert into {t} values (1, 'infinity')")
    assert f"Table '{capture['t']}', column 'due'" in capture.error()
    capture.sql("update {t} set due = null")
    capture.snapshot_again()
    capture.wait_for_mirror([(1, None)])


def test_odd_names_stay_names(capture):
    capture.sql('''create schema "Odd's"''', """create table "Odd's"."a.""b" ("I d" int primary key)""")
    capture.tc.apply(capture.files(publication_name='It\'s "odd", too', source_tables=['''Odd's."a.""b"''']))
    capture.wait_until_following()
    capture.sql("""insert into "Odd's"."a.""b" values (1)""")
    assert capture.changes(1)[0]["I d"] == 1


def test_a_mirror_follows_a_rewritten_column(capture):
    capture.sql(TABLE, "insert into {t} values (1, '5')")
    capture.start(mirror=True)
    capture.sql("alter table {t} alter v type text using v || '0'")
    capture.wait_for_mirror([(1, "50")])
    capture.sql("alter table {t} alter v type int using v::int", "insert into {t} values (2, 6)")
    capture.wait_for_mirror([(1, 50), (2, 6)])


def test_changes_keep_the_columns_of_their_time(capture):
    capture.sql("create table {t} (id int primary key, n int)")
    capture.start()
    capture.disable()
    capture.sql("insert into {t} values (1, 5)", "alter table {t} alter n type bigint, add v text")
    capture.sql("insert into {t} values (2, 5000000000, 'a')")
    capture.enable()
    assert [(row["n"], row.get("v")) for row in capture.changes(2)][:2] == [(5, None), (5_000_000_000, "a")]


def test_a_renamed_table_stops_the_stream_and_loses_nothing(capture):
    capture.sql(TABLE)
    capture.start()
    capture.sql("alter table {t} rename to {u}")
    assert f"There is no table '{capture['t']}'" in capture.error()
    capture.sql("insert into {u} values (1, 'a')")
    capture.start(source_tables=[capture["u"]])
    assert capture.ops(1) == [("i", 1)]


def test_a_replaced_table_stops_a_stream_that_takes_no_snapshots(capture):
    capture.sql(TABLE)
    capture.start(start_from="tail")
    capture.sql("begin", "drop table {t}", TABLE, "insert into {t} values (2, 'b')", "commit")
    assert "replaced by another" in capture.error()
    capture.snapshot_again()
    capture.sql("insert into {t} values (3, 'c')")
    capture.wait_until_copied()


def test_a_table_added_without_a_snapshot_is_refused(capture):
    capture.sql(TABLE, "create table {u} (id int)")
    capture.start(start_from="tail")
    capture.apply(["t", "u"], start_from="tail")
    assert "was not followed before" in capture.error()


def test_partitions_give_their_tables_changes(capture):
    capture.sql(*PARTITIONED)
    capture.start()
    capture.sql("update {t} set id = 12 where id = 1", "update {t} set v = 'c' where id = 11", "truncate {t}")
    capture.changes(6)
    capture.sql("begin", "create table {new} partition of {t} default", "insert into {t} values (30, 'd')", "commit")
    assert [(row[OP], row["id"], row["v"], row[OLD + "v"]) for row in capture.changes(7)[2:]] == [
        ("d", 1, "a", "a"),
        ("i", 12, "a", None),
        ("u", 11, "c", "b"),
        ("t", None, None, None),
        ("i", 30, "d", None),
    ]


def test_unread_changes_of_a_dropped_partition_are_not_skipped(capture):
    capture.sql(*PARTITIONED)
    capture.start(start_from="tail")
    capture.disable()
    capture.sql("insert into {t} values (2, 'c')", "drop table {low}")
    capture.enable()
    assert "since dropped or detached" in capture.error()


@pytest.mark.parametrize(
    ("statements", "cause"),
    [
        (["create table {t} (id int primary key, n int generated always as (id) virtual)"], "virtual generated"),
        ([TABLE, "create publication {theirs} for table {t} (id)"], "column list"),
        ([TABLE.replace("table", "unlogged table", 1)], "not in the log"),
    ],
)
def test_a_table_that_capture_would_break_is_left_alone(capture, statements, cause):
    capture.sql(*statements, "insert into {t} (id) values (1)")
    capture.apply()
    assert cause in capture.error()
    assert capture.sql("update {t} set id = 2 returning id") == [(2,)]
    assert not capture.slot()


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("alter table {t} add n int generated always as (id) virtual", "virtual generated"),
        ("create publication {theirs} for table {t} (id)", "column list"),
    ],
)
def test_what_breaks_a_captured_table_later_is_named(capture, statement, cause):
    capture.sql(TABLE)
    capture.start()
    capture.sql(statement)
    assert cause in capture.error()


def test_all_that_is_missing_is_named_with_its_statement(tc):
    def run_cures(text):
        statements = re.findall(r"(?:ALTER|GRANT) [^;]*;", text)
        database(*statements)
        return len(statements)

    with postgres_server("--fsync=off") as database:
        capture = PostgresCapture(tc, database)
        capture.sql(TABLE, "insert into {t} values (1, 'a')", f"create role reader login password '{PASSWORD}'")
        capture.sql("alter system set max_replication_slots = 0", "alter system set max_wal_senders = 0")
        database.restart()
        capture.apply(connection=login("reader"))
        checked = tc("connection", "check", "--coll", capture.name, code=1).stderr
        assert all(line in capture.error() for line in re.findall(r"^- .*", checked, re.MULTILINE))
        assert run_cures(checked) == 5
        database.restart()
        assert "can capture changes" in tc("connection", "check", "--coll", capture.name).stdout

        capture.disable()
        capture.enable()
        assert "REPLICA IDENTITY FULL" in capture.error()
        assert run_cures(capture.error()) == 4
        tc.trigger(capture.function)
        wait_until(capture.rows)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"replication_slot": "Upper"}, "lower-case"),
        ({"start_from": "now"}, "full, head or tail"),
        ({"source_tables": ["a", "a"]}, "twice"),
        ({"publication_name": "p" * 64}, "63 bytes"),
    ],
)
def test_bad_options_are_refused_at_registration(capture, options, cause):
    assert cause in capture.apply(code=1, **options).stderr
