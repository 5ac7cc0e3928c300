"""A database that hangs is given up, and one that is at work is awaited."""

from contextlib import closing

import pytest

from support.databases import pgbouncer_server
from support.endpoints import sql_inlet, sql_outlet, unique
from support.hanging_proxy import HangingProxy
from support.product import run_errors, wait_until

IDLE = "was silent for 2 seconds, and is not working on the request"
UNREACHABLE = "was silent for 2 seconds, and does not answer a second connection either"


@pytest.fixture(params=["postgres", "pgbouncer", "mysql", "mariadb"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def proxy(server):
    with closing(HangingProxy(server.port)) as proxy:
        yield proxy


def through(proxy, server, role="Dest", silence="2s"):
    return server.connection(role, uri=server.uri(proxy.port) + "?sslmode=disable", silence_timeout=silence)


def ids(database, table):
    return [id for (id,) in database(f"select id from {table} order by id")]


def sleep(server, seconds):
    return (
        f"select 1 as n from pg_sleep({seconds})" if server.system == "postgres" else f"select 1 + sleep({seconds}) n"
    )


def test_a_load_that_hangs_fails_and_frees_its_locks(shared_tc, server, proxy):
    outlet = sql_outlet(shared_tc, server, table := unique(), connection=through(proxy, server), options="retries=0")
    outlet.send({"id": [1], "text": ["a"]})
    proxy.hang_at(b"a-row-of-the-load")
    # More than the sockets hold, so that the send blocks.
    plan = outlet.send({"id": [2] * 300, "text": ["a-row-of-the-load" * 3_000] * 300}, code=8)
    assert IDLE in run_errors(plan)
    server(f"alter table {table} add column other int")
    assert ids(server, table) == [1]


@pytest.mark.parametrize("server", ["postgres", "mysql", "mariadb"], indirect=True)
@pytest.mark.parametrize("commits", [False, True], ids=["request", "reply"])
def test_a_commit_that_hangs_lands_once(shared_tc, server, proxy, commits):
    outlet = sql_outlet(shared_tc, server, table := unique(), connection=through(proxy, server))
    outlet.send({"id": [1]})
    proxy.hang_at(b"COMMIT\0" if server.system == "postgres" else b"\x03COMMIT", passes_it_on=commits)
    outlet.send({"id": [2]})
    assert IDLE in outlet.log()
    assert ids(server, table) == [1, 2]


@pytest.mark.parametrize("server", ["postgres", "mysql"], indirect=True)
def test_a_session_that_outlives_a_hang_is_ended_before_settling(shared_tc, server, proxy):
    outlet = sql_outlet(shared_tc, server, table := unique(), connection=through(proxy, server), options="retries=0")
    outlet.send({"id": [1]})
    proxy.hang_at(b"COMMIT\0" if server.system == "postgres" else b"\x03COMMIT", everything=True)
    plan = outlet.send({"id": [2]}, code=8)
    assert UNREACHABLE in run_errors(plan) + outlet.log()
    proxy.recover()
    shared_tc("plan", "recover", plan["id"])
    assert "did not land" in outlet.log()
    assert ids(server, table) == [1, 2]


def test_a_query_whose_reply_hangs_fails(shared_tc, server, proxy):
    connection = through(proxy, server, "Src")
    inlet = sql_inlet(shared_tc, server, "select 1 as marked", connection=connection, options="retries=0")
    proxy.hang_at(b"TO STDOUT" if server.system == "postgres" else b"marked", passes_it_on=True)
    assert IDLE in inlet.refuse()


def test_a_long_silent_statement_is_awaited(shared_tc, server):
    connection = server.connection("Src", silence_timeout="1s")
    inlet = sql_inlet(shared_tc, server, sleep(server, 4), connection=connection, options="retries=0")
    assert inlet.read()[0].rows() == [(1,)]


@pytest.mark.parametrize("server", ["postgres", "mysql", "mariadb"], indirect=True)
@pytest.mark.parametrize("connections", [1, 5])
def test_it_is_awaited_for_an_account_with_no_rights_or_no_second_connection(shared_tc, server, connections):
    user = unique("user")
    if server.system == "postgres":
        server(f"create user {user} password 'weak-password' connection limit {connections}")
    else:
        server(f"create user {user} identified by 'weak-password' with max_user_connections {connections}")
        server(f"grant select on shop.* to {user}")
    connection = server.connection("Src", silence_timeout="1s", credentials={"user": user, "password": "weak-password"})
    inlet = sql_inlet(shared_tc, server, sleep(server, 4), connection=connection, options="retries=0")
    assert inlet.read()[0].rows() == [(1,)]


def test_it_is_awaited_when_it_holds_a_poolers_only_session(shared_tc, postgres):
    with pgbouncer_server(postgres, default_pool_size=1) as pooler:
        connection = pooler.connection("Src", silence_timeout="1s")
        inlet = sql_inlet(shared_tc, pooler, sleep(pooler, 6), connection=connection, options="retries=0")
        assert inlet.read()[0].rows() == [(1,)]


@pytest.mark.parametrize("server", ["postgres"], indirect=True)
def test_a_hang_behind_a_pooler_is_not_taken_for_a_full_pool(shared_tc, server, proxy):
    with pgbouncer_server(type(server)(proxy.port)) as pooler:
        connection = pooler.connection("Src", silence_timeout="2s")
        inlet = sql_inlet(shared_tc, pooler, "select 1 as marked", connection=connection, options="retries=0")
        proxy.hang_at(b"marked", everything=True)
        assert UNREACHABLE in inlet.refuse()


@pytest.mark.parametrize("server", ["postgres", "mysql"], indirect=True)
def test_a_hung_run_can_be_canceled_and_its_session_is_ended_later(shared_tc, server, proxy):
    outlet = sql_outlet(shared_tc, server, table := unique(), connection=through(proxy, server, silence="1h"))
    outlet.send({"id": [1], "text": ["a"]})
    proxy.hang_at(b"a-row-of-the-load", everything=True)
    outlet.start({"id": [2], "text": ["a-row-of-the-load"]})
    wait_until(proxy.has_hung)
    shared_tc("plan", "cancel", outlet.plan["id"])
    wait_until(lambda: shared_tc.json("plan", "get", outlet.plan["id"])["status"] == "canceled")
    proxy.recover()
    outlet.send({"id": [3], "text": ["c"]})
    server(f"alter table {table} add column other int")
    assert ids(server, table) == [1, 2, 3]


@pytest.mark.parametrize("silence", ["0s", "soon", "8d"])
def test_a_bad_silence_timeout_is_refused(shared_tc, postgres, silence):
    refusal = sql_outlet(shared_tc, postgres, "t", connection=postgres.connection(silence_timeout=silence), code=1)
    assert "'silence_timeout' must be a time from 1s to 7d" in refusal.applied.stderr
