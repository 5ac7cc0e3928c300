"""What every database's change feed does."""

import random
import string
from contextlib import closing

import pytest

from support.databases import Sqlite
from support.pipelines import Gate, sqlite_sink
from support.product import wait_until
from support.streams import OLD, OP, TX

TABLE = "create table {t} (id int primary key, v varchar(20))"


def test_a_snapshot_is_followed_by_each_change_with_its_old_values(capture):
    capture.sql(TABLE, "insert into {t} values (1, 'a')")
    capture.start()
    capture.sql(
        "insert into {t} values (2, 'b')", "update {t} set v = 'c' where id = 1", "delete from {t} where id = 2"
    )
    changes = capture.changes(4)
    assert [(row[OP], row["id"], row["v"], row[OLD + "v"]) for row in changes] == [
        ("i", 1, "a", None),
        ("i", 2, "b", None),
        ("u", 1, "c", "a"),
        ("d", 2, "b", "b"),
    ]
    assert changes[0][TX] == "snapshot"
    assert len({row[TX] for row in changes}) == 4


def test_apply_changes_takes_captured_changes_as_they_are(capture):
    capture.sql(TABLE, "insert into {t} values (1, 'a'), (2, 'b')")
    capture.start(body="import tablecast\nreturn tablecast.apply_changes(t)", batch="keys={'t': ['id']}")
    capture.sql("update {t} set id = 3 where id = 1", "update {t} set v = 'c'", "delete from {t} where id = 2")
    capture.wait_for_mirror([(3, "c")])
    capture.sql("alter table {t} add column w int", "insert into {t} values (5, 'e', 1)")

    def failures():
        runs = capture.tc.json("trx", "list")
        return [run for run in runs if (run["function"], run["status"]) == (capture.function, "failed")]

    (failed,) = wait_until(failures)
    assert "Column 'w' is not in the table" in failed["error"]
    capture.snapshot_again()
    capture.tc("plan", "cancel", failed["plan"])
    capture.wait_for_mirror([(3, "c", None), (5, "e", 1)])
    capture.sql("truncate table {t}", "insert into {t} values (4, null, 2)")
    capture.wait_for_mirror([(4, None, 2)])


def test_tail_leaves_out_what_was_there(capture):
    capture.sql(TABLE, "insert into {t} values (1, 'a')")
    capture.start(start_from="tail")
    capture.sql("insert into {t} values (2, 'b')")
    assert capture.ops(1) == [("i", 2)]


def test_a_changed_key_is_a_delete_and_an_insert(capture):
    capture.sql(TABLE, "insert into {t} values (1, 'a')")
    capture.start()
    capture.sql("update {t} set id = 2")
    assert capture.ops(3) == [("i", 1), ("d", 1), ("i", 2)]


@pytest.mark.parametrize("mirror", [False, True])
def test_a_large_value_survives_an_update_of_another_column(capture, mirror):
    text = "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=100_000))
    capture.sql(f"create table {{t}} (id int primary key, n int, body {capture.long_text})")
    capture.start(mirror=mirror)
    capture.sql("begin", f"insert into {{t}} values (1, 0, '{text}')", "update {t} set n = 1", "commit")
    wait_until(lambda: [row["n"] for row in capture.rows()][-1:] == [1])
    capture.sql("update {t} set n = 2")
    wait_until(lambda: [row["n"] for row in capture.rows()] == [2])
    assert {row["body"] for version in capture.history() for row in version} == {text}


@pytest.mark.parametrize("mirror", [False, True])
def test_a_truncate_and_the_order_of_the_log_reach_a_destination(capture, mirror):
    tc = capture.tc
    capture.sql(TABLE)
    capture.start(mirror=mirror)
    destination = Sqlite(tc.folder / f"{capture.name}.db")
    merge = f"'merge', merge_cfg=[MergeCfg(on=['id'], op_column={OP!r})]"
    options, columns = ("'sync', keys={'sink': ['id']}", ["id", "v"]) if mirror else (merge, ["id", "v", OP])
    sink = sqlite_sink(tc, [f"{capture.name}/t"], options, f"return a.select({columns})")
    code = sink["out/write.py"].replace("import SQLiteDest", "import MergeCfg, SQLiteDest")
    tc.apply({f"{capture.name}_out/conn.yaml": destination.connection(), f"{capture.name}_out/write.py": code})

    def wait_for(rows):
        wait_until(lambda: destination.has_table("sink") and destination("select * from sink") == rows)

    capture.sql("insert into {t} values (1, 'a'), (2, 'b')")
    wait_for([(1, "a"), (2, "b")])
    capture.sql("truncate table {t}", "insert into {t} values (3, 'c')")
    wait_for([(3, "c")])
    # All with one time, so that only the log tells their order.
    inserted_then_deleted = ["insert into {t} values (4, 'd')", "delete from {t} where id = 4"]
    deleted_then_inserted = ["delete from {t} where id = 3", "insert into {t} values (3, 'e')"]
    capture.sql("begin", *inserted_then_deleted, *deleted_then_inserted, "commit")
    wait_for([(3, "e")])


def test_changes_to_other_tables_make_no_version(capture):
    capture.sql(TABLE, "create table {other} (id int primary key)")
    capture.start()
    capture.sql(*(f"insert into {{other}} values ({n})" for n in range(20)), "insert into {t} values (1, 'a')")
    capture.changes(1)
    assert [len(rows) for rows in capture.history()] == [1]


def test_a_transaction_across_tables_stays_whole_and_an_open_one_stays_out(capture):
    capture.sql(TABLE, "create table {u} (id int primary key)")
    capture.start(["t", "u"], batch="batch_max_rows=1")
    with closing(capture.database.connect()) as slow:
        slow.cursor().execute("begin")
        slow.cursor().execute(f"insert into {capture['t']} values (9, 'late')")
        capture.sql("begin", "insert into {t} values (8, 'never')", "rollback")
        capture.sql("begin", "insert into {t} values (1, 'a'), (2, 'b')", "insert into {u} values (1)", "commit")
        capture.changes(2)
        slow.cursor().execute("commit")
    capture.changes(3)
    assert [[row["id"] for row in rows] for rows in capture.history("t")] == [[1, 2], [9]]
    assert [[row["id"] for row in rows] for rows in capture.history("u")] == [[1], []]


@pytest.mark.parametrize(("limit", "sizes"), [("batch_max_rows=4", [4, 4, 4]), ("batch_max_bytes=1", [2] * 6)])
def test_a_batch_ends_with_the_transaction_that_fills_it(capture, limit, sizes):
    capture.sql(TABLE)
    capture.start(batch=f"batch_min_secs=600, {limit}")
    capture.sql(*(f"insert into {{t}} values ({n}, 'a'), ({n + 1}, 'b')" for n in range(0, 12, 2)))
    assert capture.ops(12) == [("i", n) for n in range(12)]
    assert [len(rows) for rows in capture.history()] == sizes


def test_a_waiting_batch_shows_as_lag_and_survives_a_kill(capture):
    capture.sql(TABLE)
    capture.start(batch="batch_min_secs=600")
    capture.sql("insert into {t} values (1, 'a'), (2, 'b')")
    wait_until(lambda: (status := capture.status())["pending_rows"] == 2 and status["lag_seconds"] > 1.5)
    capture.tc.kill()
    wait_until(lambda: capture.status()["pending_rows"] == 2)
    capture.tc.trigger(capture.function)
    assert capture.ops(2) == [("i", 1), ("i", 2)]


def test_a_failing_function_loses_nothing(capture):
    capture.sql(TABLE)
    gate = Gate(capture.tc, capture.name + "-gate")
    capture.start(body=gate.fail_if_shut + "return t")
    capture.sql("insert into {t} values (1, 'a')")
    wait_until(lambda: capture.status()["pending_rows"] == 1)
    capture.tc.trigger(capture.function, code=8)
    capture.sql("insert into {t} values (2, 'b')")
    capture.tc.kill()
    capture.apply()
    assert capture.ops(2) == [("i", 1), ("i", 2)]


def test_changes_made_while_it_is_down_come_once(capture):
    capture.sql(TABLE, "insert into {t} values (1, 'a')")
    capture.start()
    capture.sql("insert into {t} values (2, 'b')")
    capture.changes(2)
    capture.tc.kill()
    capture.sql("insert into {t} values (3, 'c')")
    capture.changes(3)
    capture.database.restart()
    capture.sql("insert into {t} values (4, 'd')")
    assert capture.ops(4) == [("i", n) for n in (1, 2, 3, 4)]


def test_changes_follow_added_and_dropped_columns(capture):
    capture.sql(TABLE)
    capture.start()
    capture.sql("alter table {t} add column n int", "insert into {t} values (1, 'a', 5)")
    assert capture.changes(1)[0]["n"] == 5
    capture.sql("alter table {t} drop column v", "insert into {t} values (2, 6)")
    last = capture.changes(2)[1]
    assert (last["n"], last.get("v")) == (6, None)


def test_a_mirror_gets_the_default_of_a_new_column(capture):
    capture.sql(TABLE, "insert into {t} values (1, 'a')")
    capture.start(mirror=True)
    capture.sql("alter table {t} add column n int default 7", "insert into {t} values (2, 'b', 8)")
    capture.wait_for_mirror([(1, "a", 7), (2, "b", 8)])


def test_an_added_table_is_loaded(capture):
    capture.sql(TABLE, "create table {u} (id int primary key)")
    capture.sql("insert into {t} values (1, 'a')", "insert into {u} values (5)")
    capture.start(mirror=True)
    capture.start(["t", "u"], mirror=True)
    capture.sql("insert into {u} values (6)")
    capture.wait_for_mirror([(5,), (6,)], "u")
    capture.wait_for_mirror([(1, "a")])
    assert capture.snapshots("t") == 1


def test_a_lost_log_stops_the_stream_until_a_new_snapshot(capture):
    capture.sql(TABLE, "insert into {t} values (1, 'a')")
    capture.start(mirror=True)
    capture.disable()
    capture.sql("insert into {t} values (2, 'b')")
    capture.lose_log()
    capture.sql("insert into {t} values (3, 'c')")
    capture.enable()
    command = capture.error().partition("run: tablecast ")[2].split()
    assert command == ["fn", "trigger", "--full", capture.function]
    assert capture.rows() == [{"id": 1, "v": "a"}]
    capture.tc(*command)
    capture.sql("insert into {t} values (4, 'd')")
    capture.wait_for_mirror([(1, "a"), (2, "b"), (3, "c"), (4, "d")])


def test_a_missing_table_or_key_is_named(capture):
    capture.apply(mirror=True)
    assert capture["t"] in capture.error()
    capture.sql("create table {t} (id int)")
    capture.disable()
    capture.enable()
    assert "primary key" in capture.error()


def test_a_mirror_must_start_from_a_snapshot(capture):
    assert "full" in capture.apply(start_from="tail", mirror=True, code=1).stderr
