"""PostgreSQL through PgBouncer in transaction mode, beside a client that leaves its own state in the sessions."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from threading import Event

import pytest

from support.databases import USER, PgBouncer, Postgres, pgbouncer_server
from support.datasets import Dataset, Location
from support.endpoints import sql_inlet, sql_outlet, unique
from support.product import wait_until
from support.streams import PostgresCapture

LEFT_BEHIND = {
    "search_path": "elsewhere",
    "synchronous_commit": "off",
    "session_replication_role": "replica",
    "default_transaction_read_only": "on",
    "default_transaction_isolation": "serializable",
    "extra_float_digits": "-5",
    "IntervalStyle": "iso_8601",
    "lock_timeout": "1ms",
    "role": "pg_read_all_stats",
}
# PgBouncer itself sets the name of each client's application.
STATE = """select array(select name || '=' || setting from pg_settings where source = 'session'
    and name <> 'application_name' order by name), current_user,
    array(select relname from pg_class where relnamespace = pg_my_temp_schema()),
    array(select name from pg_prepared_statements), array(select objid from pg_locks where locktype = 'advisory'
    and pid = pg_backend_pid())"""


@pytest.fixture(scope="module")
def one_session(postgres):
    with pgbouncer_server(postgres, default_pool_size=1) as pooler:
        yield pooler


@pytest.fixture
def new_database(postgres, one_session):
    """The same database, directly and through the pool."""
    postgres(f"create database {(name := unique('pooled'))}")
    return Postgres(postgres.port, name), PgBouncer(one_session.port, name)


def leave_state(pooled, table):
    pooled(
        "discard all",
        f"create temporary table {table} (id bigint, ratio float8)",
        *(f"set {name} = '{value}'" for name, value in LEFT_BEHIND.items()),
    )
    return pooled(STATE)


def test_sources_and_destinations_neither_take_state_nor_leave_any(shared_tc, new_database):
    direct, pooled = new_database
    direct(
        "create table t (id bigint primary key, ratio float8)",
        "alter table t add durability text default current_setting('synchronous_commit')",
        f"alter database {direct.name} set standard_conforming_strings = off",
        f"alter database {direct.name} set synchronous_commit = off",
    )
    before = leave_state(pooled, "t")
    outlet = sql_outlet(shared_tc, pooled, "t", "'merge', merge_cfg=[MergeCfg(on=['id'], op_column=None)]")
    outlet.send({"id": [1, 2], "ratio": [0.5, 0.5]})
    outlet.send({"id": [2], "ratio": [1 / 3]})
    assert direct("select * from t order by id") == [(1, 0.5, "on"), (2, 1 / 3, "on")]
    assert pooled(STATE) == before

    query = (
        r"select ratio::text, '\' as slash, '2026-01-30'::timestamptz as at, current_user::text from t where id = :id"
    )
    [frame] = sql_inlet(shared_tc, pooled, query, "initial_values={'id': 2}").read()
    assert frame.rows() == [(str(1 / 3), "\\", datetime(2026, 1, 30, tzinfo=UTC), USER)]
    assert pooled(STATE) == before


def test_a_location_neither_takes_state_nor_leaves_any(shared_tc, one_session):
    location = Location(one_session)
    leave_state(location.database, '"Order"')
    shop = Dataset(shared_tc, location).define()
    before = leave_state(location.database, '"Order"')  # An apply may cut a query short, which ends the session.
    shop.create(id="a", status="new")
    assert shop.transact([{"id": "b", "status": "new"}])["status"] == "SUCCESS"
    assert shop.transact([{"id": "b", "total": 1}, {"id": "b", "status": "paid"}], "PATCH")["status"] == "SUCCESS"
    assert [(row["id"], row["status"]) for row in shop("GET", "/Order").body["items"]] == [("a", "new"), ("b", "paid")]
    wait_until(lambda: shop.table().get("b", {}).get("total") == 1)
    assert location.database(STATE) == before


def test_a_bulk_transaction_and_single_writes_share_one_session(shared_tc, one_session):
    shop, ended = Dataset(shared_tc, Location(one_session)).define(), Event()

    def write():
        while not ended.is_set():
            shop.create(status="single")

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            report = shop.transact([{"id": f"b{number}", "status": "bulk"} for number in range(5_000)])
        finally:
            ended.set()
        writer.result()
    assert (report["status"], report["counts"]["created"]) == ("SUCCESS", 5_000)


def test_reads_get_their_own_columns_among_other_clients(shared_tc, pgbouncer):
    shop, ended = Dataset(shared_tc, Location(pgbouncer)).define(), Event()
    created = shop.create(id="a", status="new", total=7)

    def prepare_others():
        with closing(shop.database.connect()) as connection:
            while not ended.wait(0.001):
                connection.execute("select %s::float8, now()", [1.5])

    with ThreadPoolExecutor(8) as pool:
        neighbours = [pool.submit(prepare_others) for _ in range(2)]
        try:
            replies = list(pool.map(lambda _: shop("GET", "/Order/a").body, range(150)))
        finally:
            ended.set()
    assert replies == [created] * 150
    assert [neighbour.result() for neighbour in neighbours] == [None, None]


def test_the_poolers_own_faults_pass_and_its_refusals_do_not(shared_tc, postgres):
    with pgbouncer_server(postgres, default_pool_size=1, client_idle_timeout=1, query_wait_timeout=1) as pooler:
        shop = Dataset(shared_tc, Location(pooler)).define()
        shop.create(id="a", status="new")
        assert shop("GET", "/Order/a").status == 200
        wait_until(lambda: pooler.log.read_text().count("closing because: client_idle_timeout") >= 2)
        assert shop("GET", "/Order/a").status == 200
        shop.create(id="b", status="new")

        with closing(shop.database.connect()) as holder:
            holder.execute("begin")
            status, body = shop("GET", "/Order/a")
        assert (status, "query_wait_timeout" in body["message"]) == (503, True)

        wrong = pooler.connection("Src", credentials={"user": USER, "password": "wrong"})
        assert "authentication failed" in sql_inlet(shared_tc, pooler, "select 1", connection=wrong).check(1)
        shop.delete()


@pytest.mark.parametrize("pool_mode", ["transaction", "session"])
def test_change_capture_asks_for_a_direct_connection(shared_tc, postgres, pool_mode):
    with pgbouncer_server(postgres, pool_mode=pool_mode) as pooler:
        capture = PostgresCapture(shared_tc, pooler)
        capture.sql("create table {t} (id int primary key)")
        capture.apply()
        assert "connection pooler" in capture.error()
        assert "connection pooler" in shared_tc("connection", "check", capture.name, code=1).stderr
        assert pooler("select current_setting('row_security'), count(*) from pg_locks where locktype = 'advisory'") == [
            ("on", 0)
        ]
        capture.remove()
        assert "connection pooler" in Dataset(shared_tc, Location(pooler)).apply(source="all", code=1).stderr
