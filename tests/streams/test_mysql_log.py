"""What else a binary log may hold: each is followed, or stops the stream by name."""

from contextlib import closing

import pytest

from support.product import wait_until
from support.streams import OP, TX

TABLE = "create table {t} (id int primary key, v varchar(20))"
MEND = "tablecast fn trigger --full"


def test_head_starts_with_the_oldest_change_that_is_left(binlog):
    binlog.sql(TABLE, "insert into {t} values (1, 'a')")
    binlog.lose_log()
    binlog.sql("insert into {t} values (2, 'b')", "alter table {t} add n int", "insert into {t} values (3, 'c', 4)")
    binlog.start(start_from="head")
    assert [(row["id"], row.get("n")) for row in binlog.changes(2)] == [(2, None), (3, 4)]


def test_an_idle_table_outlives_the_logs_that_others_filled(binlog):
    binlog.sql(TABLE, "create database {other}", "create table {other}.t (body longtext)")
    binlog.start()
    binlog.sql(*["insert into {other}.t values (repeat('x', 1000000))"] * 10, "drop database {other}")
    binlog.disable()
    binlog.enable()
    binlog.wait_until_following()
    binlog.lose_log()
    binlog.sql("insert into {t} values (1, 'a')")
    assert binlog.ops(1) == [("i", 1)]
    assert len(binlog.history()) == 1


def test_savepoints_compression_and_xa_elsewhere_are_followed(binlog):
    binlog.sql(TABLE, "create table {other} (id int primary key)")
    binlog.start()
    undone = ["savepoint s", "insert into {t} values (9, 'x')", "rollback to s"]
    binlog.sql("begin", "insert into {t} values (1, 'a')", *undone, "commit")
    binlog.sql("xa start 'a'", "insert into {t} values (2, 'b')", "xa end 'a'", "xa commit 'a' one phase")
    with closing(binlog.database.connect()) as other:
        for statement in ("xa start 'b'", f"insert into {binlog['other']} values (1)", "xa end 'b'", "xa prepare 'b'"):
            other.cursor().execute(statement)
        binlog.sql("insert into {t} values (3, 'c')")
        binlog.changes(3)
        binlog.tc.kill()
        other.cursor().execute("xa commit 'b'")
    setting = "global log_bin_compress" if binlog.is_mariadb else "binlog_transaction_compression"
    many = ", ".join(f"({n}, 'the same text')" for n in range(4, 3000))
    padded = f"truncate /* {'x' * 300} */ {{t}}"
    binlog.sql(f"set {setting} = on", f"insert into {{t}} values {many}", padded, f"set {setting} = off")
    assert binlog.ops(3000) == [*(("i", n) for n in range(1, 3000)), ("t", None)]


def test_tagged_gtids_are_followed_and_resumed(mysql_capture):
    capture = mysql_capture
    capture.sql(TABLE)
    capture.start()
    capture.sql("set gtid_next = 'automatic:job'", "insert into {t} values (1, 'a')")
    assert capture.changes(1)[0][TX].endswith(":job:1")
    capture.tc.kill()
    capture.sql("set gtid_next = 'automatic:job'", "insert into {t} values (2, 'b')")
    assert capture.ops(2) == [("i", 1), ("i", 2)]


UNREADABLE = {
    "binlog_format": ["set binlog_format = statement", "update {t} set v = 'b'"],
    "binlog_row_image": ["set binlog_row_image = minimal", "update {t} set v = 'b'"],
    "binlog_row_metadata": [
        "set global binlog_row_metadata = minimal",
        "update {t} set v = 'b'",
        "set global binlog_row_metadata = full",
    ],
    "XA PREPARE": ["xa start 'x'", "update {t} set v = 'b'", "xa end 'x'", "xa prepare 'x'", "xa commit 'x'"],
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_what_the_log_does_not_show_stops_the_stream_until_a_new_snapshot(binlog, cause):
    binlog.sql(TABLE, "insert into {t} values (1, 'a')")
    binlog.start(mirror=True)
    binlog.sql(*UNREADABLE[cause])
    assert cause in binlog.error()
    assert MEND in binlog.error()
    assert binlog.rows() == [{"id": 1, "v": "a"}]
    binlog.snapshot_again()
    binlog.wait_for_mirror([(1, "b")])


def test_rows_that_were_logged_and_rolled_back_are_never_published(binlog):
    """MySQL's GTIDs forbid a mix with MyISAM, so only MariaDB logs them."""
    binlog.sql(TABLE, "create table {m} (id int) /*M! engine=myisam */")
    binlog.start()
    undone = ["savepoint s", "insert into {t} values (2, 'b')", "insert into {m} values (1)", "rollback to s"]
    binlog.sql("begin", "insert into {t} values (1, 'a')", *undone, "commit")
    if binlog.is_mariadb:
        assert "ROLLBACK" in binlog.error()
        binlog.snapshot_again()
    assert [change for change in binlog.ops(1) if change[0] == "i"] == [("i", 1)]


def test_partial_json_is_named(mysql_capture):
    capture = mysql_capture
    capture.sql("create table {t} (id int primary key, j json)", "insert into {t} values (1, json_array(1, uuid()))")
    capture.start()
    capture.sql("set binlog_row_value_options = partial_json", "update {t} set j = json_set(j, '$[0]', 2)")
    assert "PARTIAL_JSON" in capture.error()


def test_a_cascade_is_followed_where_it_is_logged_and_refused_elsewhere(binlog):
    binlog.sql("create table {p} (id int primary key)", "insert into {p} values (1), (2), (3)")
    key = "constraint {key} foreign key (p) references {p} (id) on delete cascade on update cascade"
    binlog.sql(f"create table {{t}} (id int primary key, p int, {key})", "insert into {t} values (1, 1), (2, 2)")
    binlog.apply(mirror=True)
    if binlog.is_mariadb:
        assert f"The foreign key '{binlog['key']}'" in binlog.error()
    else:
        binlog.wait_until_following()
        binlog.sql("delete from {p} where id = 1", "update {p} set id = 5 where id = 2")
        binlog.wait_for_mirror([(2, 5)])


def test_a_mirror_follows_ddl_with_no_later_change(binlog):
    binlog.sql("create table {t} (id int primary key, v varchar(20)) partition by hash (id) partitions 2")
    binlog.sql("insert into {t} values (1, 'long'), (2, 'b')")
    binlog.start(mirror=True)
    binlog.sql("set sql_mode = ''", "alter table {t} modify v varchar(1)")
    binlog.wait_for_mirror([(1, "l"), (2, "b")])
    binlog.sql("alter table {t} truncate partition p0")
    binlog.wait_for_mirror([(1, "l")])
    binlog.sql("create table {new} (id int primary key, n int)", "insert into {new} values (7, 8)")
    binlog.sql("rename table {t} to {old}, {new} to {t}", "insert into {old} values (3, 'x')")
    binlog.wait_for_mirror([(7, 8)])
    binlog.sql("drop table {t}")
    assert f"{binlog['t']}' doesn't exist" in binlog.error()
    assert binlog.rows() == [{"id": 7, "n": 8}]


def test_a_stream_with_no_snapshots_goes_on_past_a_new_type_a_new_table_and_a_swap(binlog):
    binlog.sql(TABLE)
    binlog.start(start_from="tail")
    binlog.sql("alter table {t} modify id bigint", "insert into {t} values (5000000000, 'a')")
    binlog.changes(1)
    binlog.disable()
    binlog.sql("drop table {t}", "create table {t} (id bigint primary key) select 2 as id")
    binlog.enable()
    assert binlog.ops(3) == [("i", 5_000_000_000), ("t", None), ("i", 2)]
    binlog.sql("create table {new} like {t}", "insert into {new} values (3)", "rename table {t} to {old}, {new} to {t}")
    wait_until(lambda: "renamed, swapped or dropped part of it" in binlog.warnings())
    binlog.snapshot_again()
    assert [(row[OP], row["id"]) for row in binlog.rows()] == [("t", None), ("i", 3)]


def test_a_cascade_that_came_and_went_unseen_leaves_no_wrong_row(binlog):
    binlog.sql("create table {p} (id int primary key)", "create table {t} (id int primary key, p int)")
    binlog.sql("insert into {p} values (1), (2)", "insert into {t} values (1, 1), (2, 2)")
    binlog.start()
    binlog.disable()
    binlog.sql("alter table {t} add constraint {key} foreign key (p) references {p} (id) on delete cascade")
    binlog.sql("delete from {p} where id = 1", "alter table {t} drop foreign key {key}")
    binlog.enable()
    binlog.wait_until_copied()


def test_a_statement_that_may_reach_a_table_indirectly_stops_the_stream(binlog):
    binlog.sql(
        TABLE, "create table {plain} (id int)", "create table {other} (id int)", "create view {v} as select * from {t}"
    )
    binlog.sql("create trigger {copy} after insert on {other} for each row insert into {t} values (new.id, 'a')")
    binlog.start(mirror=True)
    binlog.sql("set binlog_format = statement", "insert into {plain} values (1)")
    assert "binlog_format was not ROW" in wait_until(binlog.warnings)
    for name, way, values in (("other", "a trigger on", "(1)"), ("v", "the view", "(2, 'b')")):
        binlog.sql("set binlog_format = statement", f"insert into {binlog[name]} values {values}")
        assert f"{way} 'shop.{binlog[name]}'" in binlog.error()
        binlog.snapshot_again()
        binlog.wait_until_copied()


def test_odd_names_and_hidden_columns(binlog):
    table = f"`{binlog.name} é``.x`"
    binlog.sql(f"create table {table} (`a``b` int not null, v int, unique (`a``b`))")
    if not binlog.is_mariadb:
        binlog.sql(f"create index computed on {table} ((v + 1))")
    binlog.start(source_tables=[f"shop.{table}"], mirror=True)
    binlog.sql(f"insert into {table} values (1, 2)")
    binlog.wait_for_mirror([(1, 2)])
    binlog.database("set names latin1", f"truncate {table}".encode("latin1"))
    binlog.wait_for_mirror([])
    assert len(binlog.history()) == 3
