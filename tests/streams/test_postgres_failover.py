"""A standby that is promoted under a running stream."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psycopg
import pytest

from support.databases import PASSWORD, USER, postgres_server, postgres_standby
from support.product import wait_until
from support.proxy import CommitProxy
from support.streams import PostgresCapture

SETTINGS = ["--fsync=off", "--wal-level=logical"]


class Pair(PostgresCapture):
    """The stream's address leads to whichever server is the primary."""

    def __init__(self, tc, primary, standby, proxy):
        super().__init__(tc, primary)
        self.standby, self.proxy = standby, proxy
        self.sql("create table {t} (id int primary key)")
        self.start(connection={"uri": primary.uri(proxy.port)})

    def wait_until_slot_is_copied(self):
        def is_copied():
            self.sql("select pg_log_standby_snapshot()")
            self.standby("select pg_reload_conf()")  # It wakes the worker that copies slots.
            return self.standby("select 1 from pg_replication_slots where synced and not temporary")

        wait_until(is_copied, seconds=90)

    def promote(self):
        self.database.crash()
        assert self.standby("select pg_promote()") == [(True,)]
        self.database = self.standby

    def redirect(self):
        self.proxy.server_port = self.standby.port


@pytest.fixture
def pair(shared_tc):
    with (
        postgres_server(*SETTINGS) as primary,
        postgres_standby(primary, *SETTINGS) as standby,
        closing(CommitProxy(primary.port)) as proxy,
    ):
        pair = Pair(shared_tc, primary, standby, proxy)
        yield pair
        pair.remove()


def test_no_change_is_lost_or_doubled(pair):
    pair.sql("alter system set synchronized_standby_slots = 'standby'", "select pg_reload_conf()")
    pair.wait_until_slot_is_copied()

    def write(database, table):
        with suppress(psycopg.OperationalError), closing(database.connect()) as connection:
            for number in range(1, 100_000):
                connection.execute(f"insert into {table} select {number} from pg_sleep(0.005)")

    with ThreadPoolExecutor() as pool:
        pool.submit(write, pair.database, pair["t"])
        try:
            pair.changes(20)
        finally:
            pair.promote()
    pair.sql("insert into {t} values (-1)")
    pair.redirect()
    pair.sql("insert into {t} values (-2)")
    kept = [id for (id,) in pair.sql("select id from {t} where id > 0 order by id")]
    assert pair.ops(len(kept) + 2) == [("i", id) for id in [*kept, -1, -2]]

    pair.tc.kill()
    pair.sql("insert into {t} values (-3)")
    assert pair.ops(len(kept) + 3)[len(kept) :] == [("i", -1), ("i", -2), ("i", -3)]


def test_a_stream_that_was_ahead_of_the_standby_stops(pair):
    pair.sql("insert into {t} values (1)")
    pair.wait_until_slot_is_copied()
    wait_until(lambda: pair.standby(f"select id from {pair['t']}"))
    pair.standby("alter system set primary_conninfo = ''", "select pg_reload_conf()")
    wait_until(lambda: not pair.standby("select 1 from pg_stat_wal_receiver"))
    pair.sql("insert into {t} values (2)")
    assert pair.ops(2) == [("i", 1), ("i", 2)]

    pair.promote()
    pair.sql("insert into {t} values (3)", "select pg_switch_wal()", "insert into {t} values (4)")  # Past the stream.
    pair.redirect()
    assert "synchronized_standby_slots" in pair.error()
    pair.snapshot_again()
    assert pair.ops(6)[2:] == [("t", None), ("i", 1), ("i", 3), ("i", 4)]


def test_a_slot_of_its_own_becomes_a_failover_slot(postgres_capture):
    capture = postgres_capture
    capture.sql("create table {t} (id int primary key)")
    capture.start()
    assert capture.slot("failover") == [(True,)]
    capture.disable()
    capture.wait_until_slot_is_free()
    login = {"user": USER, "password": PASSWORD, "replication": "database", "autocommit": True}
    with psycopg.connect(capture.database.uri(), **login) as replication:
        replication.execute(f"ALTER_REPLICATION_SLOT {capture.name} (FAILOVER false)")
    capture.sql("insert into {t} values (1)")
    capture.enable()
    assert capture.ops(1) == [("i", 1)]
    assert capture.slot("failover") == [(True,)]
