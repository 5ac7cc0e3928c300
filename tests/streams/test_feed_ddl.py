"""DDL that changes rows with no trace in the log costs a snapshot of that table, and other DDL costs none."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support.product import wait_until
from support.streams import OP, TX, PostgresCapture

TABLE = "create table {t} (id int primary key, v varchar(20))"
ROWS = "insert into {t} values (1, '10'), (11, '20')"
PARTITIONS = [
    "create table {t} (id int primary key, v text) partition by range (id)",
    "create table {low} partition of {t} for values from (0) to (10)",
    "create table {high} partition of {t} for values from (10) to (20)",
]


def steps(capture):
    """Each changes the rows that are there, and no row change follows."""
    is_postgres = isinstance(capture, PostgresCapture)
    yield ["alter table {t} rename column v to w"]
    yield ["alter table {t} add n int default 7"]
    yield ["alter table {t} drop n"]
    yield ["alter table {t} add n int"]
    if is_postgres:
        yield ["alter table {t} alter w type varchar(20) using w || '5'"]
        yield ["alter table {t} alter w type int using w::int"]
        yield ["alter table {t} add serial_number serial"]
        swap = ["begin", "alter table {t} rename to {old}", "alter table {new} rename to {t}", "commit"]
    else:
        yield ["set sql_mode = ''", "alter table {t} modify w varchar(1)"]
        yield ["alter table {t} add twice int as (id * 2)"]
        yield ["alter table {t} add zero int not null"]
        swap = ["rename table {t} to {old}, {new} to {t}"]
    yield ["create table {new} (id int primary key, z int)", "insert into {new} values (5, 6)", *swap]


@pytest.mark.parametrize(("mirror", "is_down"), [(False, False), (False, True), (True, False), (True, True)])
def test_only_the_altered_table_is_read_again(capture, mirror, is_down):
    capture.sql(TABLE, ROWS, "create table {u} (id int primary key)")
    capture.start(["t", "u"], mirror=mirror)
    for n, statements in enumerate(steps(capture)):
        if is_down:
            capture.disable()
        capture.sql(f"insert into {{u}} values ({n})", *statements)
        if is_down:
            capture.enable()
        capture.wait_until_copied()
    capture.sql("insert into {t} values (6, 7)")
    capture.wait_until_copied()
    capture.wait_until_copied("u")
    assert capture.snapshots("u") == 1
    if not mirror:
        assert capture.ops(0, "u") == [("i", id) for id in range(n + 1)]


def test_ddl_that_changes_no_value_takes_no_snapshot(capture):
    capture.sql(TABLE, ROWS)
    capture.start()
    statements = ["alter table {t} add n int", "create index {i} on {t} (n)", "alter table {t} alter n set default 1"]
    statements += ["alter table {t} add constraint {c} check (id > 0)", "alter table {t} drop v"]
    if isinstance(capture, PostgresCapture):
        statements = ["alter table {t} alter v type text", *statements]
        capture.sql("vacuum full {t}", "insert into {t} values (2, 'b')")
        capture.changes(3)
        capture.disable()
        capture.enable()
        capture.wait_until_following()
    else:
        capture.sql("alter table {t} engine=InnoDB", "insert into {t} values (2, 'b')")
    capture.sql(*statements, "insert into {t} values (3, 4)")
    capture.changes(4)
    capture.tc.kill()
    capture.sql("alter table {t} add later int", "insert into {t} values (4, 5, 6)")
    assert capture.ops(5) == [("i", n) for n in (1, 11, 2, 3, 4)]
    assert not capture.warnings()


def test_changes_around_the_ddl_come_before_the_snapshot(capture):
    capture.sql(TABLE)
    capture.start()
    capture.disable()
    capture.sql("insert into {t} values (1, 'a')", "alter table {t} rename column v to w")
    capture.sql("insert into {t} values (2, 'b')")
    capture.enable()
    assert [(row[OP], row["id"], row.get("v"), row.get("w"), row[TX] == "snapshot") for row in capture.changes(5)] == [
        ("i", 1, "a", None, False),
        ("i", 2, None, "b", False),
        ("t", None, None, None, True),
        ("i", 1, None, "a", True),
        ("i", 2, None, "b", True),
    ]


def test_a_column_that_came_and_was_renamed_unseen_is_noticed(capture):
    capture.sql(TABLE, ROWS)
    capture.start()
    capture.disable()
    capture.sql("alter table {t} add a int", "update {t} set a = id", "alter table {t} rename column a to b")
    capture.enable()
    capture.wait_until_copied()


def test_a_stream_that_takes_no_snapshots_is_warned_with_no_later_change(capture):
    capture.sql(TABLE, ROWS)
    capture.start(start_from="tail")
    capture.sql("alter table {t} rename column v to w")
    warning = wait_until(capture.warnings)
    assert capture["t"] in warning and "fn trigger --full" in warning
    capture.sql("insert into {t} values (2, 'b')")
    assert capture.ops(1) == [("i", 2)]


@pytest.mark.parametrize("mirror", [False, True])
def test_a_snapshot_of_one_table_joins_the_log_exactly_under_writes_and_kills(capture, mirror):
    capture.sql(TABLE, "create table {u} (id int primary key)")
    capture.start(["t", "u"], mirror=mirror, batch="batch_min_secs=0.3")
    done = threading.Event()

    def write():
        with closing(capture.database.connect()) as connection:
            n = 0
            while not done.wait(0.005):
                n += 1
                for statement in ("begin", *(f"insert into {capture[name]} (id) values ({n})" for name in "tu")):
                    connection.cursor().execute(statement)
                connection.cursor().execute("commit")

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            for n in range(3):
                capture.sql(f"alter table {{t}} add n{n} int default {n}")
                if n == 1:
                    capture.tc.kill()
                wait_until(lambda n=n: any(row["id"] == 1 and row.get(f"n{n}") == n for row in capture.changes(0)))
        finally:
            done.set()
    writer.result()
    capture.wait_until_copied()
    capture.wait_until_copied("u")
    assert capture.snapshots("u") == 1
    if mirror:  # Every transaction adds a row to both.
        counts = [{v["plan"]: v["rows"] for v in capture.tc.versions(f"{capture.name}/{name}")} for name in "tu"]
        assert all(counts[0][plan] == rows for plan, rows in counts[1].items())
        return
    ids = [id for _, id in capture.ops(0, "u")]
    assert ids == list(range(1, len(ids) + 1))
    changes = capture.changes(0)
    assert [row["id"] for row in changes if row[TX] != "snapshot"] == ids
    present = set()
    for row in changes:
        assert row["id"] not in present
        present = set() if row[OP] == "t" else present | {row["id"]}


@pytest.mark.parametrize("mirror", [False, True])
def test_enum_labels_and_composite_types(postgres_capture, mirror):
    capture = postgres_capture
    capture.sql("create type {mood} as enum ('sad', 'ok')", "create type {pair} as (n int, m {mood})")
    capture.sql("create table {t} (id int primary key, m {mood})", "insert into {t} values (1, 'sad')")
    capture.sql("create table {u} (id int primary key, p {pair}[])")
    capture.sql("insert into {u} values (1, array[row(1, 'sad')::{pair}])")
    capture.start(["t", "u"], mirror=mirror)

    def wait_for_pair(pair):
        wait_until(lambda: any(row["id"] == 1 and row["p"] == [pair] for row in capture.rows("u")))

    capture.disable()
    capture.sql("alter type {mood} add value 'glad' before 'sad'", "insert into {t} values (2, 'glad')")
    capture.enable()
    capture.wait_until_copied()
    assert capture.snapshots() == 1
    capture.sql("alter type {mood} rename value 'sad' to 'blue'")
    capture.wait_until_copied()
    wait_for_pair({"n": 1, "m": "blue"})
    capture.disable()
    capture.sql("insert into {u} values (2, array[row(2, 'ok')::{pair}])")
    capture.sql("alter type {pair} drop attribute n, add attribute s text")
    capture.enable()
    wait_for_pair({"m": "blue", "s": None})
    assert capture.snapshots() == 2
    assert ("Left out changes" in capture.warnings()) == (not mirror)


@pytest.mark.parametrize("mirror", [False, True])
def test_postgres_partitions_that_come_and_go(postgres_capture, mirror):
    capture = postgres_capture
    capture.sql(*PARTITIONS, ROWS)
    capture.start(mirror=mirror)
    capture.sql("create table {new} partition of {t} for values from (20) to (30)", "insert into {t} values (21, 'c')")
    capture.wait_until_copied()
    assert capture.snapshots() == 1
    full = ["create table {full} (id int primary key, v text)", "insert into {full} values (31, 'd')"]
    attach = "alter table {t} attach partition {full} for values from (30) to (40)"
    detach = "alter table {t} detach partition {full}"
    for statements in (
        ["begin", *full, attach, "commit"],
        ["begin", detach, "update {full} set v = 'e'", attach, "commit"],
        ["truncate {low}"],
        ["begin", "insert into {t} values (12, 'f')", "drop table {high}", "commit"],
        [detach],
    ):
        capture.sql(*statements)
        capture.wait_until_copied()


def test_mysql_partitions_that_come_and_go(binlog):
    parts = "(partition low values less than (10), partition high values less than (20))"
    binlog.sql(f"{TABLE} partition by range (id) {parts}", ROWS)
    binlog.sql(TABLE.replace("{t}", "{full}"), "insert into {full} values (12, 'c')")
    binlog.start()
    binlog.sql(
        "alter table {t} add partition (partition new values less than (30))", "insert into {t} values (21, 'b')"
    )
    assert binlog.ops(3) == [("i", 1), ("i", 11), ("i", 21)]
    for change in ("exchange partition high with table {full}", "truncate partition new", "drop partition low"):
        binlog.sql("alter table {t} " + change)
        binlog.wait_until_copied()


def test_changes_that_the_new_type_cannot_hold_give_way_to_the_snapshot(postgres_capture):
    capture = postgres_capture
    capture.sql(TABLE)
    capture.start()
    capture.disable()
    retype = "alter table {t} alter v type int using length(v)"
    capture.sql("begin", "insert into {t} values (1, 'abc')", retype, "insert into {t} values (2, 5)", "commit")
    capture.enable()
    capture.wait_until_copied()
    assert "Left out 1 change from before" in capture.warnings()
