"""`schema_overrides` and `exclude_columns`."""

import io
import re
import sqlite3
from contextlib import closing

import pyarrow.parquet as pq
import pytest

from support.product import python_file, wait_until
from support.remains import files_with
from support.streams import OLD, OP, PostgresCapture, Python

SECRET = "hunter2-hunter2"
USERS = "create table {t} (id int primary key, secret varchar(40), v int)"
# A type, a value as SQL, and its override.
POSTGRES_VALUES = [
    ("timestamptz", "'infinity'", "pl.String"),
    ("timestamptz", "'2026-01-02 03:04:05.5+01'", "pl.String"),
    ("date", "'-infinity'", "pl.String"),
    ("interval", "'1 month 2 days'", "pl.String"),
    ("numeric(8,2)", "'NaN'", "pl.String"),
    ("numeric", "1.25", "pl.Decimal(10, 3)"),
    ("time", "'24:00'", "pl.Duration('us')"),
    ("int[]", "array[array[1, 2], array[3, 4]]", "pl.List(pl.List(pl.Int64))"),
    ("int[]", "'[0:1]={1,2}'", "pl.String"),
    ("bytea", "'ab'", "pl.String"),
    ("text", "'12'", "pl.Int16"),
    ("boolean", "true", "pl.String"),
]
MYSQL_VALUES = [
    ("time(3)", "'-838:02:03.450'", "pl.Duration('us')"),
    ("time(3)", "'-01:02:03.450'", "pl.String"),
    ("time", "'100:00:00'", "pl.String"),
    ("date", "'2025-00-15'", "pl.String"),
    ("datetime(2)", "'0000-00-00'", "pl.String"),
    ("datetime(6)", "'2026-01-02 03:04:05.000006'", "pl.String"),
    ("timestamp(1) null", "'2026-01-02 03:04:05.6'", "pl.String"),
    ("timestamp null", "0", "pl.String"),
    ("tinyint(1)", "1", "pl.Boolean"),
    ("varbinary(9)", "'ab'", "pl.String"),
    ("binary(2)", "'12'", "pl.Int16"),
    ("decimal(50,2)", "1.25", "pl.Decimal(10, 3)"),
    ("bit(9)", "300", "pl.String"),
    ("float", "0.1", "pl.String"),
]


def test_every_override_is_the_same_by_query_snapshot_and_log(capture):
    is_postgres = isinstance(capture, PostgresCapture)
    corpus = dict(zip("abcdefghijklmn", POSTGRES_VALUES if is_postgres else MYSQL_VALUES, strict=False))
    overrides = {name: Python(override) for name, (_, _, override) in corpus.items()}

    def insert(id):
        values = ", ".join(value for _, value, _ in corpus.values())
        capture.database(
            *["set sql_mode = ''"] * (not is_postgres), f"insert into {capture['t']} values ({id}, {values})"
        )

    capture.sql("create table {t} (id int primary key, " + ", ".join(f"{n} {c[0]}" for n, c in corpus.items()) + ")")
    insert(1)
    capture.start(schema_overrides={capture["t"]: overrides})
    insert(2)
    capture.sql("delete from {t} where id = 2")
    source, out = f"{capture.database.prefix}Src", f"{capture.name}_out"
    query = f"""
        from tablecast.conn.{capture.database.system} import {source}
        @publisher({source}(["select * from {capture["t"]}"], schema_overrides={overrides!r}), ["t"])
        def read(t):
            return t
    """
    capture.tc.apply({f"{out}/conn.yaml": capture.database.connection("Src"), f"{out}/read.py": python_file(query)})
    capture.tc.trigger(f"{out}/read")
    (queried,) = capture.tc.json("table", "data", f"{out}/t")
    loaded, logged, deleted = capture.changes(3)
    assert None not in queried.values()
    for name in corpus:
        assert queried[name] == loaded[name] == logged[name] == deleted[OLD + name], corpus[name]
    assert capture.tc.schema(f"{out}/t").items() <= capture.tc.schema(f"{capture.name}/t").items()


@pytest.mark.parametrize("mirror", [False, True])
def test_the_error_gives_the_line_with_which_the_stream_goes_on(capture, mirror):
    kind, value = ("date", "infinity") if isinstance(capture, PostgresCapture) else ("time", "25:00:00")
    capture.sql(f"create table {{t}} (id int primary key, v {kind})", "create table {u} (id int primary key)")
    capture.sql("insert into {t} values (1, null)", "insert into {u} values (1)")
    capture.start(["t", "u"], mirror=mirror)
    capture.sql(f"insert into {{t}} values (2, '{value}')", "insert into {u} values (2)")
    line = re.search(r"schema_overrides=(\{.*\})", capture.error())
    capture.apply(["t", "u"], mirror=mirror, schema_overrides=Python(line[1]))
    capture.wait_until_copied("u")
    assert [row["v"] for row in capture.rows()][-2:] == [None, value if kind == "date" else "PT90000S"]
    assert (capture.snapshots("t"), capture.snapshots("u")) == (2, 1)
    if not mirror:
        assert capture.ops(0) == [("i", 1), ("i", 2), ("t", None), ("i", 1), ("i", 2)]

    capture.apply(["t", "u"], mirror=mirror)
    assert line[0] in capture.error()


def test_infinite_values_that_were_read_as_text_go_back_into_their_types(postgres_capture):
    capture, out = postgres_capture, f"{postgres_capture.name}_out"
    capture.sql(
        "create table {t} (id int primary key, a date, b timestamptz, c numeric)", "create table {u} (like {t})"
    )
    capture.sql("insert into {t} values (1, 'infinity', '-infinity', 'NaN'), (2, '2026-01-02', now(), '-Infinity')")
    write = f"""
        from tablecast.conn.postgres import PostgresDest
        @subscriber(PostgresDest(["{capture["u"]}"], "replace"), ["{capture.name}/t"])
        def write(t):
            return t
    """
    files = capture.files(mirror=True, schema_overrides={capture["t"]: dict.fromkeys("abc", Python("pl.String"))})
    capture.tc.apply(
        files | {f"{out}/conn.yaml": capture.database.connection("Dest"), f"{out}/w.py": python_file(write)}
    )
    capture.sql("insert into {t} values (3, '-infinity', 'infinity', 'Infinity')")
    wait_until(lambda: capture.sql("select count(*) from (table {t} intersect table {u}) as both_have") == [(3,)])


def inlined_rows(capture):
    with closing(sqlite3.connect(capture.tc.home / "catalog.db")) as catalog:
        inlined = catalog.execute("select c.bytes from file_contents c join files on key = file where form = 1")
        return [row for (content,) in inlined for row in pq.read_table(io.BytesIO(content)).to_pylist()]


@pytest.mark.parametrize("mirror", [False, True])
def test_an_excluded_column_is_never_stored_under_any_name(capture, mirror):
    capture.sql(USERS, f"insert into {{t}} values (1, '{SECRET}', 0)")
    capture.start(mirror=mirror, exclude_columns={capture["t"]: ["secret"]})
    capture.sql(f"insert into {{t}} values (2, '{SECRET}', 0)", "update {t} set v = 1", "delete from {t} where id = 1")
    capture.wait_until_copied(columns="id, v")
    if mirror:
        diff = capture.tc.json("table", "diff", f"{capture.name}/t")
        assert diff["keys"] == ["id"]

    capture.disable()
    capture.sql("update {t} set v = 2", "alter table {t} rename column secret to hidden", "update {t} set v = 3")
    capture.enable()
    assert "'exclude_columns' names the column 'secret'" in capture.error()
    capture.apply(mirror=mirror, exclude_columns={capture["t"]: ["hidden"]})
    capture.wait_until_copied(columns="id, v")
    names = {name.removeprefix(OLD) for version in capture.history() for row in version for name in row}
    assert {name for name in names if not name.startswith("@")} == {"id", "v"}
    assert (rows := inlined_rows(capture)) and SECRET not in str(rows)
    assert not files_with(capture.tc, SECRET)


@pytest.mark.parametrize(
    ("options", "is_down"),
    [({}, False), ({}, True), ({"mirror": True}, False), ({"mirror": True}, True), ({"start_from": "tail"}, True)],
)
def test_an_excluded_column_cannot_hand_its_name_to_another(capture, options, is_down):
    table = capture["t"]
    capture.sql(USERS, f"insert into {{t}} values (1, '{SECRET}', 0)")
    capture.start(exclude_columns={table: ["secret"]}, **options)
    if is_down:
        capture.disable()
        capture.sql("alter table {t} add n int default 7", "alter table {t} rename column secret to moving")
        capture.sql(
            "update {t} set v = 1", "alter table {t} rename column moving to old", "alter table {t} add secret text"
        )
        capture.enable()
    elif isinstance(capture, PostgresCapture):
        capture.sql("alter table {t} rename column secret to old; alter table {t} add secret text")
    else:
        capture.sql("alter table {t} change SECRET old varchar(40), add secret text")
    capture.sql("update {t} set v = 2")
    assert "Add 'old' to 'exclude_columns'" in capture.error()
    capture.apply(exclude_columns={table: ["secret", "old"]}, **options)
    capture.wait_until_copied(columns="id, v")
    assert SECRET not in str(capture.history())


def test_an_excluded_column_cannot_swap_names_with_another(capture):
    capture.sql(
        "create table {t} (id int primary key, secret text, v text)", f"insert into {{t}} values (1, '{SECRET}', '')"
    )
    capture.start(exclude_columns={capture["t"]: ["secret"]})
    if isinstance(capture, PostgresCapture):
        renames = "".join(f"alter table {{t}} rename {names};" for names in ("v to w", "secret to v", "w to secret"))
        capture.sql(renames + "update {t} set id = 2")
    else:
        capture.sql("alter table {t} rename column secret to v, rename column v to secret", "update {t} set id = 2")
    assert "Add 'v' to 'exclude_columns'" in capture.error()
    assert SECRET not in str(capture.history())


@pytest.mark.parametrize("is_replaced", [False, True])
def test_an_excluded_column_that_has_been_dropped_stays_out_of_unread_changes(capture, is_replaced):
    capture.sql(USERS, f"insert into {{t}} values (1, '{SECRET}', 0)")
    capture.start(exclude_columns={capture["t"]: ["secret"]})
    capture.disable()
    if is_replaced:
        capture.sql("alter table {t} rename column secret to old", "alter table {t} add secret text")
    capture.sql("update {t} set v = 1", f"alter table {{t}} drop {'old' if is_replaced else 'secret'}")
    capture.apply(exclude_columns={capture["t"]: ["secret"] * is_replaced})
    capture.enable()
    assert capture.ops(4) == [("i", 1), ("u", 1), ("t", None), ("i", 1)]
    assert SECRET not in str(capture.history())


def test_options_that_come_with_a_position_of_no_fingerprint_take_a_snapshot(tc, postgres):
    capture = PostgresCapture(tc, postgres)
    capture.sql(USERS, "insert into {t} values (1, 'a', 0)", "create table {u} (id int primary key, n numeric)")
    capture.start(["t", "u"])
    capture.disable()
    tc.kill()
    with closing(sqlite3.connect(tc.home / "catalog.db")) as catalog, catalog:
        [(position,)] = catalog.execute("select source_position from function_states where length(source_position) > 0")
        catalog.execute("update function_states set source_position = ?", [re.sub(rb"layouts;\S+", b"0", position)])
    options = {"exclude_columns": {capture["t"]: ["secret"]}}
    capture.apply(["t", "u"], **options)
    capture.enable()
    assert capture.ops(3) == [("i", 1), ("t", None), ("i", 1)]
    capture.disable()
    capture.sql("insert into {u} values (1, 1.5)")
    capture.enable()
    assert capture.ops(1, "u") == [("i", 1)]
    assert capture.warnings().count("give it pl.String") == 1
    capture.remove()


def test_a_column_that_is_no_longer_excluded_is_loaded(capture):
    capture.sql(USERS, "insert into {t} values (1, 'shown', 0)")
    capture.start(exclude_columns={capture["t"]: ["secret"]})
    capture.apply()
    capture.wait_until_copied()
    assert [row[OP] for row in capture.rows()] == ["t", "i"]


def test_what_the_options_name_must_be_there(capture):
    table = capture["t"]
    capture.sql(USERS)
    for options, refusal in [
        ({"exclude_columns": {"other": ["v"]}}, "'exclude_columns' names the table 'other'"),
        ({"schema_overrides": {"other": {}}}, "'schema_overrides' names the table 'other'"),
        ({"exclude_columns": {table: "secret"}}, "exclude_columns"),
        ({"exclude_columns": {table: ["v"]}, "schema_overrides": {table: {"v": Python("pl.String")}}}, "too"),
    ]:
        assert refusal in capture.apply(code=1, **options).stderr
    overrides = {table: {"w": Python("pl.String")}}
    capture.apply(mirror=True, exclude_columns={table: ["secrets", "id"]}, schema_overrides=overrides)
    error = capture.error()
    for refusal in ("names the column 'w'", "names the column 'secrets'", "Did you mean 'secret'", "its whole key"):
        assert refusal in error
