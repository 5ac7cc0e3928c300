"""Slots and publications: whose they are, and what becomes of them."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from support.product import connection_file, python_file, unused_port, wait_until
from support.streams import OLD, OP, PostgresCapture

TABLE = "create table {t} (id int primary key, v text)"


@pytest.fixture
def capture(postgres_capture):
    return postgres_capture


def publications(capture):
    return [name for (name,) in capture.sql(f"select pubname from pg_publication where pubname ~ '^{capture.name}'")]


@pytest.fixture
def prepared(capture):
    """With a slot and a publication that the user made."""
    capture.sql(TABLE, "insert into {t} values (1, 'before')", f"create publication {capture.name} for table {{t}}")
    capture.sql(f"select pg_create_logical_replication_slot('{capture.name}', 'pgoutput')")
    yield capture
    capture.remove()
    capture.lose_log()
    capture.sql(f"drop publication {capture.name}")


def test_deleting_the_function_drops_what_it_made(capture):
    capture.sql(TABLE)
    capture.start()
    assert capture.slot() and publications(capture)
    capture.tc("fn", "delete", capture.function, "--confirm", "delete")
    wait_until(lambda: not capture.slot() and not publications(capture))


def test_another_slot_needs_a_snapshot_and_replaces_the_old_one(capture):
    capture.sql(TABLE)
    capture.start()
    capture.apply(replication_slot=capture.name + "_new")
    assert "another replication slot" in capture.error()
    assert capture.slot()
    capture.snapshot_again()
    assert not capture.slot()
    assert publications(capture) == [capture.name + "_new"]


@pytest.mark.parametrize(("start_from", "ids"), [("full", [1, 2, 3]), ("head", [2, 3]), ("tail", [3])])
def test_a_slot_of_the_users_is_read_from_the_right_place_and_kept(prepared, start_from, ids):
    prepared.sql("insert into {t} values (2, 'held')")
    prepared.start(start_from=start_from)
    prepared.sql("insert into {t} values (3, 'after')")
    assert prepared.ops(len(ids)) == [("i", n) for n in ids]
    prepared.snapshot_again()
    prepared.sql("delete from {t} where id = 1")
    assert prepared.ops(len(ids) + 5)[len(ids) :] == [("t", None), ("i", 1), ("i", 2), ("i", 3), ("d", 1)]
    prepared.remove()
    assert publications(prepared)
    assert prepared.sql("select slot_name from pg_replication_slots where slot_name ~ 'capture|tablecast'") == [
        (prepared.name,)
    ]


def test_changes_logged_without_old_rows_give_what_is_known(prepared):
    prepared.sql("update {t} set v = 'new'", "update {t} set id = 2", "delete from {t}")
    prepared.start(start_from="head")
    assert [(row[OP], row["id"], row["v"], row[OLD + "id"], row[OLD + "v"]) for row in prepared.changes(4)] == [
        ("u", 1, "new", 1, None),
        ("d", 1, None, 1, None),
        ("i", 2, "new", None, None),
        ("d", 2, None, 2, None),
    ]


def test_a_large_value_that_was_not_logged_stops_the_stream(prepared):
    prepared.sql("update {t} set v = (select string_agg(md5(n::text), '') from generate_series(1, 999) n)")
    prepared.sql("update {t} set id = 2")
    prepared.apply(start_from="head")
    assert "without REPLICA IDENTITY FULL" in prepared.error()


def test_head_refuses_a_slot_that_is_older_than_its_publication(prepared):
    prepared.apply(start_from="head", publication_name="missing")
    assert "cannot give what the slot" in prepared.error()


@pytest.mark.parametrize(
    "change",
    [
        "drop table {t}",
        "set table {t} (id)",
        "set table {t} where (id > 5)",
        "set (publish = 'insert')",
    ],
)
def test_a_publication_that_leaves_something_out_is_refused_with_its_cure(prepared, change):
    prepared.sql(f"alter publication {prepared.name} {change}")
    prepared.apply()
    cure = prepared.error().partition("Run: ")[2]
    assert prepared.sql("select relreplident from pg_class where relname = '{t}'") == [("d",)]
    prepared.sql(cure)
    prepared.tc.trigger(prepared.function)
    assert prepared.ops(1) == [("i", 1)]


@pytest.mark.parametrize(
    ("statements", "cause"),
    [
        (["select pg_replication_slot_advance('NAME', pg_current_wal_lsn())"], "past this stream's"),
        (
            [
                "select pg_drop_replication_slot('NAME')",
                "select pg_create_logical_replication_slot('NAME', 'pgoutput')",
            ],
            "past this stream's",
        ),
        (["alter publication NAME drop table {t}", "alter publication NAME add table {t}"], "changed or replaced"),
        (["drop publication NAME"], "changed or replaced"),
    ],
)
def test_changes_that_were_taken_away_are_never_skipped(capture, statements, cause):
    capture.sql(TABLE)
    capture.start(mirror=True)
    capture.disable()
    capture.wait_until_slot_is_free()
    capture.sql("insert into {t} values (1, 'a')", *(text.replace("NAME", capture.name) for text in statements))
    capture.enable()
    assert cause in capture.error()
    capture.snapshot_again()
    capture.sql("insert into {t} values (2, 'b')")
    capture.wait_for_mirror([(1, "a"), (2, "b")])


def test_an_invalidated_slot_is_made_anew_by_a_snapshot(capture):
    capture.sql(TABLE)
    capture.start(mirror=True)
    capture.disable()
    capture.sql("alter system set max_slot_wal_keep_size = 0", "select pg_reload_conf()")
    try:
        fill = ["insert into {t} values (1, 'a') on conflict (id) do update set v = 'a'", "select pg_switch_wal()"]
        wait_until(lambda: capture.sql(*fill, "checkpoint") or capture.slot("wal_status") == [("lost",)])
    finally:
        capture.sql("alter system reset max_slot_wal_keep_size", "select pg_reload_conf()")
    capture.enable()
    assert "invalidated" in capture.error()
    capture.snapshot_again()
    capture.wait_for_mirror([(1, "a")])


@contextmanager
def no_free_slot(capture):
    free = "current_setting('max_replication_slots')::int - (select count(*) from pg_replication_slots)"
    capture.sql(f"select pg_create_physical_replication_slot('filler' || n) from generate_series(1, {free}) n")
    try:
        yield
    finally:
        capture.sql("select pg_drop_replication_slot(slot_name) from pg_replication_slots where slot_name ~ '^filler'")


def test_with_no_free_slot_an_altered_table_costs_a_mirror_a_snapshot_of_all(capture):
    capture.sql(TABLE, "create table {u} (id int primary key)", "insert into {t} values (1, 'a')")
    capture.start(["t", "u"], mirror=True)
    with no_free_slot(capture):
        capture.sql("alter table {t} add n int default 7", "insert into {u} values (1)")
        capture.wait_until_copied()
        capture.wait_until_copied("u")
        assert capture.snapshots("u") == 2


def test_with_no_free_slot_changes_wait_for_one(capture):
    capture.sql(TABLE, "create table {u} (id int primary key)", "insert into {t} values (1, 'a')")
    capture.start(["t", "u"])
    capture.disable()
    with no_free_slot(capture):
        capture.sql("alter table {t} add n int default 7", "insert into {u} values (1)", "delete from {u}")
        capture.enable()
        assert "ALTER SYSTEM SET max_replication_slots" in capture.error()
    capture.tc.trigger(capture.function)
    assert capture.ops(2, "u") == [("i", 1), ("d", 1)]
    capture.wait_until_copied()


def test_with_no_free_slot_a_mirror_on_the_users_slot_waits_for_one(prepared):
    prepared.start(mirror=True)
    with no_free_slot(prepared):
        prepared.sql("alter table {t} add n int default 7")
        assert "ALTER SYSTEM SET max_replication_slots" in prepared.error()
    prepared.tc.trigger(prepared.function)
    prepared.wait_for_mirror([(1, "before", 7)])


def test_a_table_that_was_unlogged_for_a_while_is_read_again(capture):
    capture.sql(TABLE, "create schema {s}", "alter table {t} set schema {s}")
    capture.sql("create publication {p} for tables in schema {s}")
    table = f"{capture['s']}.{capture['t']}"
    capture.start(mirror=True, source_tables=[table], publication_name=capture["p"])
    capture.disable()
    capture.sql(
        f"alter table {table} set unlogged", f"insert into {table} values (1, 'a')", f"alter table {table} set logged"
    )
    capture.enable()
    capture.wait_for_mirror([(1, "a")])
    capture.remove()
    capture.sql("drop publication {p}", "drop schema {s} cascade")


def test_another_database_is_noticed(capture):
    capture.sql(TABLE, f"create database {capture.name}")
    with closing(capture.database.connect(capture.name)) as other:
        other.execute(TABLE.format_map(capture))
    capture.start()
    capture.apply(connection={"uri": capture.database.uri().replace("/shop", f"/{capture.name}")})
    assert "another database" in capture.error()
    capture.start()


def move_to_another_database(capture):
    capture.sql(f"create database {capture.name}")
    with closing(capture.database.connect(capture.name)) as other:
        other.execute(TABLE.format_map(capture))
    uri = capture.database.uri().replace("/shop", f"/{capture.name}")
    capture.apply(connection={"uri": uri}, replication_slot=f"{capture.name}_new")
    assert "another database" in capture.error()
    assert capture.slot()


@pytest.mark.parametrize("ending", ["snapshot_again", "remove"])
def test_the_slot_of_an_earlier_connection_is_dropped(capture, ending):
    capture.sql(TABLE)
    capture.start()
    move_to_another_database(capture)
    getattr(capture, ending)()
    wait_until(lambda: not capture.slot())
    wait_until(lambda: not capture.sql(f"select 1 from pg_publication where pubname = '{capture.name}'"))


def test_a_slot_that_is_out_of_reach_is_named(capture):
    capture.sql(TABLE, f"create role {capture.name} superuser login password 'soon gone'")
    capture.start(connection={"credentials": {"user": capture.name, "password": "secret:soon gone"}})
    move_to_another_database(capture)
    capture.sql(f"alter role {capture.name} nologin")
    capture.snapshot_again()
    statement = f"SELECT pg_drop_replication_slot('{capture.name}');"
    wait_until(lambda: f"There, run: {statement}" in (capture.tc.home / "tablecastd.log").read_text())
    capture.sql(statement)


def test_another_address_of_the_same_database_keeps_the_slot(capture):
    capture.sql(TABLE)
    capture.start(mirror=True)
    capture.start(mirror=True, connection={"uri": capture.database.uri().replace("postgresql:", "postgres:")})
    capture.sql("insert into {t} values (1, 'a')")
    capture.wait_for_mirror([(1, "a")])


def test_two_functions_cannot_name_one_slot(capture):
    capture.sql(TABLE)
    capture.start()
    second = PostgresCapture(capture.tc, capture.database)
    error = second.apply(replication_slot=capture.name, code=6).stderr
    second.remove()
    assert capture.function in error and second.function in error and "replication slot" in error


def test_another_server_keeps_off_an_idle_slot(capture, tc):
    capture.sql(TABLE)
    capture.start()
    capture.disable()
    capture.sql("insert into {t} values (1, 'a')")
    tc.apply(capture.files(publication_name="another"))
    error = wait_until(lambda: tc.json("fn", "get", capture.function)["stream"]["error"])
    assert "belong to another stream" in error
    capture.enable()
    assert capture.ops(1) == [("i", 1)]


def test_the_slot_moves_on_while_only_another_database_writes(capture):
    capture.sql(TABLE, f"create database {capture.name}")
    capture.start()
    with closing(capture.database.connect(capture.name)) as other:
        other.execute("select pg_logical_emit_message(true, 'x', repeat('x', 1000000)) from generate_series(1, 200)")
    [(end,)] = capture.sql("select pg_current_wal_lsn()::text")
    wait_until(lambda: capture.slot(f"confirmed_flush_lsn >= '{end}'") == [(True,)])
    assert capture.history() == []


def test_only_what_is_stored_is_confirmed_and_the_source_can_still_shut_down(capture):
    capture.sql(TABLE)
    capture.start(batch="batch_min_secs=600")
    [(inserted,)] = capture.sql("insert into {t} values (1, 'a') returning pg_current_wal_insert_lsn()::text")
    wait_until(lambda: capture.status()["pending_rows"] == 1)
    time.sleep(2)  # It confirms once a second.
    assert capture.slot(f"confirmed_flush_lsn <= '{inserted}'") == [(True,)]
    capture.database.restart()
    assert capture.ops(1) == [("i", 1)]


def test_a_snapshot_that_is_killed_starts_again_and_joins_the_log_under_writes(capture):
    rows = 300_000
    capture.sql(TABLE, f"insert into {{t}} select -n, md5(n::text) from generate_series(1, {rows}) n")
    written, done = itertools.count(), threading.Event()

    def write():
        with closing(capture.database.connect()) as connection:
            while not done.wait(0.001):
                connection.execute(f"insert into {capture['t']} values ({next(written)})")

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            capture.apply(
                body=f"return t.select(n=pl.len(), total=col('id').cast(pl.Int64).sum(), op=col({OP!r}).max())"
            )
            pid = capture.tc.pid()
            wait_until(lambda: capture.slot("confirmed_flush_lsn is not null") == [(True,)])
            capture.tc.kill(pid)
            wait_until(lambda: len(capture.tc.versions(f"{capture.name}/t")) > 2)
        finally:
            done.set()
    writer.result()

    def sums():
        batches = [version[0] for version in capture.history()]
        assert {batch["op"] for batch in batches} == {"i"}
        return [(sum(batch["n"] for batch in batches), sum(batch["total"] for batch in batches))]

    wait_until(lambda: sums() == capture.sql("select count(*), sum(id) from {t}"))


def test_a_lost_key_does_not_keep_the_server_from_starting(tc):
    stream = """
        from tablecast.conn.postgres import PostgresCdcStreamSrc
        @stream_publisher(PostgresCdcStreamSrc(["t"], "same_slot", "tail"), ["t"])
        def follow(t):
            return t
    """
    files = {}
    for name in "ab":
        spec = {"uri": f"postgresql://127.0.0.1:{unused_port()}/{name}", "credentials": {"user": "u", "password": "p"}}
        files[f"{name}/conn.yaml"] = connection_file("postgres:PostgresCdcStreamSrc", **spec)
        files[f"{name}/follow.py"] = python_file(stream)
    tc.apply(files)
    tc("server", "stop")
    (tc.home / "secret.key").unlink()
    changes = tc.json("apply", "project")["changes"]
    assert [(change["action"], change["kind"]) for change in changes] == [("update", "connection")] * 2
