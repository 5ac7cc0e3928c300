"""Settings, grants, the snapshot's place in the log, and a source that is no longer the same."""

import itertools
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from support.databases import PASSWORD
from support.product import wait_until
from support.streams import OLD, OP, TX, MySQLCapture

TABLE = "create table {t} (id int primary key, v varchar(20))"


def check(capture, code, **changes):
    capture.tc.apply({f"{capture.name}/conn.yaml": capture.database.connection("CdcStreamSrc", **changes)})
    result = capture.tc("connection", "check", capture.name, code=code)
    return result.stdout + result.stderr


def test_a_server_with_no_log_is_told_all_that_it_lacks(shared_tc, mysql):
    capture = MySQLCapture(shared_tc, mysql)
    refusal = check(capture, 1)
    for remedy in ("log_bin is OFF", "SET PERSIST binlog_row_metadata = 'FULL'"):
        assert remedy in refusal
    capture.remove()


def test_the_statements_that_it_names_are_enough(binlog):
    binlog.sql(TABLE, f"create user {binlog.name} identified by '{PASSWORD}'")
    binlog.sql(f"grant insert on shop.* to {binlog.name}", "insert into {t} values (1, 'a')")
    binlog.sql("set global binlog_row_image = minimal", "set global binlog_format = mixed")
    login = {"credentials": {"user": binlog.name, "password": f"secret:{PASSWORD}"}}
    try:
        checked = re.findall(r"Run: (.*?)(?:, and put .*)?$", check(binlog, 1, **login), re.MULTILINE)
        binlog.apply(connection=login)
        remedies = re.findall(r"Run: (.*?)(?:, and put .*)?$", binlog.error(), re.MULTILINE)
        assert len(checked) == len(remedies) == 5
        assert checked[:4] == remedies[:4]
        binlog.sql(*(remedy.replace("PERSIST", "GLOBAL") for remedy in remedies))
        assert "can be followed" in check(binlog, 0, **login)
    finally:
        binlog.sql("set global binlog_row_image = full", "set global binlog_format = row")
    binlog.snapshot_again()
    binlog.sql("insert into {t} values (2, 'b')")
    assert binlog.ops(2) == [("i", 1), ("i", 2)]


def test_the_steps_that_turn_gtids_on_are_enough(mysql_capture):
    capture = mysql_capture
    capture.sql(*(f"set global gtid_mode = {mode}" for mode in ("on_permissive", "off_permissive", "off")), TABLE)
    capture.sql(*check(capture, 1).partition("Run: ")[2].replace("PERSIST", "GLOBAL").split(";"))
    capture.start()
    capture.sql("insert into {t} values (1, 'a')")
    assert capture.ops(1) == [("i", 1)]


def test_each_table_that_cannot_be_followed_is_named(binlog):
    binlog.sql("create table {a} (id int) engine=myisam", "create view {b} as select 1 as id")
    binlog.apply(["a", "b", "c"])
    for cause in (f"{binlog['a']}` ENGINE=InnoDB", f"{binlog['b']}` is not a plain table", binlog["c"]):
        assert cause in binlog.error()


@contextmanager
def busy(capture, statements, writers=3):
    """Each writer runs `statements(writer, round)` again and again."""
    done, rounds = threading.Event(), [0] * writers

    def write(writer):
        with closing(capture.database.connect()) as connection:
            while not done.wait(0.005):
                for statement in statements(writer, rounds[writer]):
                    connection.cursor().execute(statement.format_map(capture))
                rounds[writer] += 1

    with ThreadPoolExecutor(writers) as pool, closing(capture.database.connect()) as holder:
        if not capture.is_mariadb:  # A reserved id looks like a commit in progress, so no moment is quiet.
            holder.cursor().execute("set gtid_next = '11111111-1111-1111-1111-111111111111:1'")
        futures = [pool.submit(write, writer) for writer in range(writers)]
        try:
            wait_until(lambda: all(rounds))
            yield
        finally:
            done.set()
    for future in futures:
        future.result()


def test_snapshots_join_the_log_exactly_while_writers_write(binlog):
    binlog.sql("create table {t} (id varbinary(9) primary key, n int)", "insert into {t} values ('still', 0)")

    def statements(writer, n):
        yield f"insert into {{t}} values ('{writer}-{n}', 0)"
        yield f"update {{t}} set n = n + 1, id = '{writer}+{n}' where id = '{writer}-{n}'"
        yield f"delete from {{t}} where id = '{writer}+{n - 2}'"

    with busy(binlog, statements):
        binlog.apply(
            body=f"return t.with_columns(col('id', {OLD + 'id'!r}).cast(pl.String))", batch="batch_min_secs=0.2"
        )
        for _ in range(3):
            count = len(binlog.tc.versions(f"{binlog.name}/t"))
            wait_until(lambda count=count: len(binlog.tc.versions(f"{binlog.name}/t")) > count)
            binlog.snapshot_again()
    binlog.sql("insert into {t} values ('last', 0)")
    wait_until(lambda: [row["id"] for row in binlog.rows()][-1:] == ["last"])

    table = {}
    changes = binlog.changes(0)
    for row in changes:
        if row[OP] == "t":
            table.clear()
        elif row[OP] == "d":
            assert table.pop(row["id"]) == row["n"]
        else:
            assert row["id"] not in table
            table[row["id"]] = row["n"]
    assert table == dict(binlog.sql("select cast(id as char), n from {t}"))
    assert len(list(itertools.groupby(row[TX] == "snapshot" for row in changes))) > 2


def test_a_table_with_no_key_is_loaded_while_others_are_busy(binlog):
    binlog.sql("create table {t} (id int)", "create table {other} (id int)", "insert into {t} values (1), (1)")
    with busy(binlog, lambda *_: ["insert into {other} values (1)"]):
        binlog.start()
    binlog.sql("delete from {t} limit 1")
    assert binlog.ops(3) == [("i", 1), ("i", 1), ("d", 1)]


def reset(capture):
    capture.end_log_readers()
    capture.sql("reset master" if capture.is_mariadb else "reset binary logs and gtids")


@pytest.mark.parametrize("later_transactions", [0, 9])
def test_a_reset_log_is_not_taken_for_the_old_one(binlog, later_transactions):
    reset(binlog)
    binlog.sql(TABLE, "insert into {t} values (0, 'a')")
    binlog.start(mirror=True)
    binlog.disable()
    reset(binlog)
    binlog.sql("do sleep(1)" if binlog.is_mariadb else "do 0")  # MariaDB logs whole seconds.
    binlog.sql(*(f"insert into {{t}} values ({n + 1}, 'a')" for n in range(later_transactions)))
    binlog.enable()
    assert "was reset" in binlog.error()
    binlog.snapshot_again()
    binlog.wait_for_mirror([(n, "a") for n in range(later_transactions + 1)])


def test_it_resumes_after_transactions_from_other_servers(binlog):
    """As a promoted replica holds them."""
    foreign = ["set gtid_next = '22222222-2222-2222-2222-222222222222:{n}'"]
    if binlog.is_mariadb:
        foreign = ["set server_id = 7", "set gtid_domain_id = {n} - 1"]
    binlog.sql(TABLE)
    binlog.start()
    for n in (1, 2):
        binlog.sql(*(statement.format(n=n) for statement in foreign), f"insert into {{t}} values ({n}, 'a')")
        binlog.sql(f"insert into {{t}} values ({-n}, 'a')")
        binlog.changes(2 * n)
        binlog.tc.kill()
    binlog.sql("insert into {t} values (3, 'a')")
    assert binlog.ops(5) == [("i", n) for n in (1, -1, 2, -2, 3)]


def test_two_streams_share_a_source(binlog):
    other = MySQLCapture(binlog.tc, binlog.database)
    binlog.sql(TABLE)
    binlog.start()
    other.start(source_tables=[binlog["t"]])
    binlog.sql("insert into {t} values (1, 'a')")
    assert binlog.ops(1) == other.ops(1) == [("i", 1)]
    other.remove()
